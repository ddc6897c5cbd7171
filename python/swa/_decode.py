"""Decoding from a cache, and appending to one."""

from collections.abc import Sequence
from typing import Any, Literal, TypeVar, Unpack, overload

from swa._arrays import find_backend
from swa._attention import (
    SharedKeywords,
    add_given,
    prepare_operands,
    read_pair,
    return_like,
)
from swa._backend import Operands
from swa._native import APPEND, DECODE
from swa._options import PerHead, read_options, wrong_type

Array = TypeVar("Array")


def _read_ring(ring: Any) -> bool:
    if ring not in (True, False):
        raise wrong_type("ring", ring, "True or False")
    return bool(ring)


class _Keywords(SharedKeywords[Array], total=False):
    ring: bool
    tree: tuple[Array, Array] | None


@overload
def decode(
    q: Array,
    k_cache: Array,
    v_cache: Array,
    positions: Array,
    *,
    return_lse: Literal[False] = False,
    **options: Unpack[_Keywords[Array]],
) -> Array: ...
@overload
def decode(
    q: Array,
    k_cache: Array,
    v_cache: Array,
    positions: Array,
    *,
    return_lse: Literal[True],
    **options: Unpack[_Keywords[Array]],
) -> tuple[Array, Array]: ...
def decode(
    q: Array,
    k_cache: Array,
    v_cache: Array,
    positions: Array,
    *,
    window: PerHead = None,
    chunk: int | None = None,
    sink_tokens: PerHead = 0,
    sink_logits: Array | Sequence[float] | None = None,
    anchors: tuple[Array, Array] | None = None,
    softcap: float | None = None,
    scale: float | None = None,
    kv_first: int | Array | Sequence[int] | None = None,
    page_table: Array | None = None,
    ring: bool = False,
    tree: tuple[Array, Array] | None = None,
    k_scale: float | Array | Sequence[float] | None = None,
    v_scale: float | Array | Sequence[float] | None = None,
    layout: Literal["bshd", "bhsd"] = "bshd",
    return_lse: bool = False,
    out: Array | None = None,
) -> Array | tuple[Array, Array]:
    """Causal attention of a few rows of each sequence over a cache.

    A row's bits depend on its query, its position, its mask and the keys that it sees, and not on
    the batch, the other rows or the addressing. Positions, tables and trees are read on the
    device. A row that they send outside the cache gives NaN. There are no gradients.

    Args:
        q: `[batch, rows, q_heads, dim]`.
        k_cache: `[batch, capacity, kv_heads, dim]`, in the type of `q` or in fp8.
        v_cache: Likewise, with rows of `v_dim`.
        positions: `[batch, rows]`. A row sees the logical keys up to its position, its own
            included. -1 is a padding row, which sees nothing.
        page_table: `[batch, table_len]`. The caches are then `[pages, page_size, kv_heads, dim]`.
        ring: Keys past the sink tokens go around the cache's other slots. It needs a window or a
            chunk, and `sink_tokens + window + rows - 1` slots.
        tree: `(committed, ancestors)`, of `[batch, rows]` and `[batch, rows, depth]`. A row's key
            `committed + i` is the cache's logical key `ancestors[i]`.

    The other arguments and the results are those of `attention`.
    """
    options = read_options(True, window, None, chunk, sink_tokens, softcap, scale, layout)
    operands: Operands = {"q": q, "k": k_cache, "v": v_cache, "positions": positions}
    if not (
        anchors is tree is page_table is kv_first is sink_logits is None
        and k_scale is v_scale is out is None
    ):
        optional = {
            "page_table": page_table,
            "kv_first": kv_first,
            "sink_logits": sink_logits,
            "k_scale": k_scale,
            "v_scale": v_scale,
            "out": out,
        }
        add_given(operands, optional)
        operands |= read_pair("anchors", anchors, "k_anchor", "v_anchor")
        operands |= read_pair("tree", tree, "committed", "ancestors")
    backend, return_lse, ring = find_backend(q), bool(return_lse), _read_ring(ring)
    try:
        if backend is None or not backend.run(DECODE[ring], options, operands, return_lse, False):
            backend = prepare_operands(operands)
            backend.decode(options, operands, return_lse, ring)
    except (TypeError, ValueError) as error:
        # The op calls the caches `k` and `v`.
        message = str(error).replace("'k'", "'k_cache'").replace("'v'", "'v_cache'")
        raise type(error)(message) from None
    result: Array = return_like(q, backend, operands, out, return_lse)
    return result


def append(
    k_cache: Array,
    v_cache: Array,
    k: Array,
    v: Array,
    positions: Array,
    *,
    page_table: Array | None = None,
    ring: bool = False,
    sink_tokens: int = 0,
    k_scale: float | Array | Sequence[float] | None = None,
    v_scale: float | Array | Sequence[float] | None = None,
    layout: Literal["bshd", "bhsd"] = "bshd",
) -> None:
    """Stores `k / k_scale` and `v / v_scale` where `decode` finds the logical `positions`.

    An fp8 cache gets the nearest value that it can hold. A row whose position is negative, or
    lies outside the cache, is not stored. Rows must not share a slot.

    Args:
        k: `[batch, rows, kv_heads, dim]`, in f16, bf16 or f32; as the cache, unless that is fp8.
        v: Likewise, with rows of `v_dim`.

    The other arguments are those of `decode`.
    """
    options = read_options(True, None, None, None, sink_tokens, None, None, layout)
    operands = {"k": k, "v": v, "k_cache": k_cache, "v_cache": v_cache, "positions": positions}
    add_given(operands, {"page_table": page_table, "k_scale": k_scale, "v_scale": v_scale})
    backend, ring = find_backend(k), _read_ring(ring)
    if backend is None or not backend.run(APPEND[ring], options, operands, None, False):
        prepare_operands(operands).append(options, operands, ring)
