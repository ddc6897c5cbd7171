"""Attention over a sequence whose shards are on the ranks of a `torch.distributed` group."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, Literal

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh

import swa
from swa._exchange import Exchange, intersect, locate
from swa._options import is_integer, read_layout, wrong_type

_NO_BOUND = 2**62


@dataclasses.dataclass(frozen=True)
class _Reach:
    """Which positions outside a run of rows those rows see."""

    length: int
    back: int
    ahead: int
    sinks: int
    causal: bool

    def earlier_sinks(self, rows: range) -> range:
        return range(min(self.sinks, rows.start) if rows else 0)

    def before(self, rows: range) -> range:
        first = max(rows.start - self.back, self.sinks)
        return range(min(first, rows.start) if rows else rows.start, rows.start)

    def after(self, rows: range) -> range:
        last = max(rows.stop + self.ahead, 0 if self.causal else self.sinks)
        return range(rows.stop, min(last, self.length) if rows else rows.stop)

    def find_interior(self, shard: range) -> range:
        """The rows that see nothing outside the shard but earlier sink tokens."""
        start = min(shard.start + self.back, shard.stop) if self.before(shard) else shard.start
        if not self.after(shard):
            return range(start, shard.stop)
        sees_later_sinks = not self.causal and self.sinks > shard.stop
        return range(start, start if sees_later_sinks else max(start, shard.stop - self.ahead))


def _gather_lengths(
    group: dist.ProcessGroup | None, k: Tensor, common: dict[str, int]
) -> list[int]:
    """Also checks what the ranks must agree on, lest one wait for a message that never comes."""
    own = torch.tensor([k.shape[1], *common.values()], device=k.device)
    gathered = [torch.empty_like(own) for _ in range(dist.get_world_size(group))]
    dist.all_gather(gathered, own, group)
    lengths, *columns = torch.stack(gathered, 1).tolist()
    for name, column in zip(common, columns, strict=True):
        if len(set(column)) > 1:
            raise ValueError(f"{name} is {column} on the ranks; expected the same on all")
    return list(lengths)


def _find_shards(
    group: dist.ProcessGroup | None, lengths: Sequence[int], own_length: int
) -> list[range]:
    rank, ranks = dist.get_rank(group), dist.get_world_size(group)
    if (
        len(lengths) != ranks
        or not all(is_integer(n) and n >= 0 for n in lengths)
        or lengths[rank] != own_length
    ):
        raise ValueError(
            f"'lengths' is {list(lengths)}; expected {ranks} lengths, with {own_length} at {rank}"
        )
    return list(itertools.starmap(range, itertools.pairwise([0, *itertools.accumulate(lengths)])))


def _unpack(buffer: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    by_batch = buffer.transpose(0, 1)
    return by_batch[..., :dim], by_batch[..., dim:]


def _attend_shard(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    group: dist.ProcessGroup | None,
    shards: list[range],
    reach: _Reach,
    options: dict[str, Any],
) -> Tensor:
    shard = shards[dist.get_rank(group)]

    # Every row sees the sinks of earlier shards, so those come first. They are few.
    exchange = Exchange(group, shards, lambda rows: [reach.earlier_sinks(rows)])
    k, v, sinks = exchange.start(k, v)
    sinks, k = exchange.finish(sinks, k)
    anchors = _unpack(sinks, k.shape[-1]) if len(sinks) else None

    def attend(rows: range, keys: range, k: Tensor, v: Tensor) -> Tensor:
        out: Tensor = swa.attention(
            q[:, locate(rows, shard)],
            k,
            v,
            q_start=rows.start - keys.start,
            sink_tokens=max(reach.sinks - keys.start, 0),
            anchors=anchors,
            **options,
        )
        return out

    # Dividing the rows, rather than the keys, leaves nothing to merge.
    exchange = Exchange(group, shards, lambda rows: [reach.before(rows), reach.after(rows)])
    k, v, halo = exchange.start(k, v)
    interior = reach.find_interior(shard)
    halo, middle = exchange.finish(halo, attend(interior, shard, k, v))

    before, after = reach.before(shard), reach.after(shard)
    early, late = (_unpack(x, k.shape[-1]) for x in halo.split([len(before), len(after)]))
    held = [(before, early), (shard, (k, v)), (after, late)]

    def attend_edge(rows: range) -> list[Tensor]:
        if not rows:
            return []
        first = shard.start if reach.sinks > shard.start else reach.before(rows).start
        keys = intersect(range(first, reach.after(rows).stop), range(before.start, after.stop))
        k_edge, v_edge = (
            torch.cat([pair[i][:, locate(keys, span)] for span, pair in held], 1) for i in (0, 1)
        )
        return [attend(rows, keys, k_edge, v_edge)]

    head, tail = range(shard.start, interior.start), range(interior.stop, shard.stop)
    return torch.cat([*attend_edge(head), middle, *attend_edge(tail)], 1)


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    group: dist.ProcessGroup | DeviceMesh | None = None,
    lengths: Sequence[int] | None = None,
    causal: bool = True,
    window: int | None = None,
    lookahead: int | None = None,
    sink_tokens: int = 0,
    sink_logits: Tensor | Sequence[float] | None = None,
    softcap: float | None = None,
    scale: float | None = None,
    layout: Literal["bshd", "bhsd"] = "bshd",
) -> Tensor:
    """This rank's rows of `swa.attention` over the shards of all ranks, in the order of the ranks.

    All ranks must call it with the same mask, and all or none must run the backward pass. A rank
    receives only the keys that its rows see. The gradient of `sink_logits` is this rank's share.

    Args:
        q: This rank's shard, as are `k` and `v`. Shards may differ in length, and be empty.
        group: A process group or a mesh of one dimension. All ranks by default.
        lengths: The length of each rank's shard. Giving it saves a gather, for which the host
            waits, and which also checks that the ranks agree.

    The other arguments are those of `swa.attention`, without lists for the KV heads.
    """
    for name, x in {"q": q, "k": k, "v": v}.items():
        if not isinstance(x, Tensor):
            raise wrong_type(name, x, "a tensor")
        if x.ndim != 4:
            raise ValueError(f"'{name}' has rank {x.ndim}; expected 4")
    for name, n in {"window": window, "lookahead": lookahead}.items():
        if n is not None and not is_integer(n):
            raise wrong_type(name, n, "an int or None")
    if not is_integer(sink_tokens):
        raise wrong_type("sink_tokens", sink_tokens, "an int")
    if isinstance(group, DeviceMesh):
        if group.ndim != 1:
            raise ValueError(f"'group' has {group.ndim} dimensions; expected one, as mesh['name']")
        group = group.get_group()
    if dist.get_rank(group) < 0:
        raise ValueError("'group' does not hold this rank; expected one that does")
    if read_layout(layout) == "bhsd":
        q, k, v = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
    if not q.shape[1] == k.shape[1] == v.shape[1]:
        found = [x.shape[1] for x in (q, k, v)]
        raise ValueError(f"'q', 'k' and 'v' have lengths {found}; expected the same")

    options: dict[str, Any] = {"causal": causal, "window": window, "lookahead": lookahead}
    options |= {"sink_logits": sink_logits, "softcap": softcap, "scale": scale}
    # A call on no rows refuses bad arguments before any message is under way.
    with torch.no_grad():
        swa.attention(q[:, :0], k[:, :0], v[:, :0], sink_tokens=sink_tokens, **options)

    back = _NO_BOUND if window is None else window - 1
    ahead = 0 if causal else back if lookahead is None else lookahead
    if lengths is None:
        common = {
            "the batch size": len(k),
            "the number of KV heads": k.shape[2],
            "the size of a key": k.shape[3],
            "the size of a value": v.shape[3],
            "the size of an element": k.element_size(),
            "'causal'": int(causal),
            "'window'": window or 0,
            "'lookahead'": ahead,
            "'sink_tokens'": sink_tokens,
            "the need for gradients": torch.is_grad_enabled()
            and (k.requires_grad or v.requires_grad),
        }
        lengths = _gather_lengths(group, k, common)
    shards = _find_shards(group, lengths, k.shape[1])
    reach = _Reach(shards[-1].stop, back, ahead, sink_tokens, causal)
    out = _attend_shard(q, k, v, group, shards, reach, options)
    return out.transpose(1, 2) if layout == "bhsd" else out
