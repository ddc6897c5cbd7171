"""The masks of Transformers, as arguments of `swa.attention`.

Transformers describes a mask by a function of indices, which it composes from a few primitives.
Taking that function apart proves what the mask is, where evaluating it would cost its area.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor
from transformers import masking_utils


def unsupported(what: str) -> ValueError:
    return ValueError(f'attn_implementation="swa" cannot express {what}; "eager" can')


@dataclasses.dataclass
class Mask:
    """What the layers of one kind see in one forward pass. Indices count from the first key."""

    # Transformers takes a mask of rank 2 for padding, and passes any other on.
    ndim: ClassVar[int] = 4

    causal: bool = False
    window: int | None = None
    chunk: int | None = None
    q_start: int | Tensor | None = None
    #: `(kv_first, kv_len)` for each run of keys without padding. `None` is no bound.
    runs: tuple[tuple[Tensor | None, Tensor | None], ...] = ((None, None),)
    #: `[batch, 1]`, if this is a step that `swa.decode` can take.
    positions: Tensor | None = None
    #: Where packed sequences start, with the rows of the batch laid end to end.
    offsets: Tensor | None = None
    #: Whether the positions have yet to be searched for packed sequences.
    may_be_packed: bool = False

    @property
    def is_padded(self) -> bool:
        return self.runs[0][1] is not None


def find_offsets(is_start: Tensor) -> Tensor | None:
    """The offsets of the sequences that start at `[batch, length]`, if a row holds several."""
    if not is_start[:, 1:].any():
        return None
    ends = torch.nn.functional.pad(is_start.flatten(), (0, 1), value=True)
    ends[:: is_start.shape[1]] = True
    return ends.nonzero().flatten().int()


def _find_factors(function: Callable[..., Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The primitives whose intersection `function` is, by name, with what they captured."""
    if getattr(function, "__module__", None) != masking_utils.__name__:
        raise unsupported(f"the mask function '{getattr(function, '__qualname__', function)}'")
    name = function.__qualname__.partition(".")[0]
    # `inspect.getclosurevars` would take longer than a decode step's attention.
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    captured = {variable: cell.cell_contents for variable, cell in cells}
    if name == "and_masks":
        for factor in captured["mask_functions"]:
            yield from _find_factors(factor)
    elif name == "or_masks":
        # Models that take images add their blocks to the mask even if there are none.
        first, *others = captured["mask_functions"]
        for term in others:
            for name, captured in _find_factors(term):
                if name != "blockwise_overlay" or (captured["block_sequence_ids"] >= 0).any():
                    raise unsupported(f"the union of a mask with '{name}'")
        yield from _find_factors(first)
    else:
        yield name, captured


def _find_runs(is_token: Tensor) -> Tensor:
    """`[runs, 2, batch]`: where each run of tokens starts and ends. Missing runs are empty."""
    edges = torch.nn.functional.pad(is_token, (1, 1)).diff()
    counts = edges.sum(1, keepdim=True)
    bounds = torch.zeros(len(edges), max(int(counts.max()), 2), dtype=torch.int64)
    bounds[torch.arange(bounds.shape[1]) < counts] = edges.nonzero()[:, 1]
    return bounds.T.reshape(-1, 2, len(edges)).contiguous()


def _read_function(function: Callable[..., Any]) -> tuple[Mask, Tensor | None]:
    """The mask without its padding, and the position that chunks count from."""
    factors: dict[str, dict[str, Any]] = {}
    for name, captured in _find_factors(function):
        if name in factors:
            raise unsupported(f"a mask that applies '{name}' twice")
        factors[name] = captured

    factors.pop("bidirectional_mask_function", None)
    mask, origin = Mask(causal=factors.pop("causal_mask_function", None) is not None), None
    if mask.causal and (found := factors.pop("sliding_window_overlay", None)):
        mask.window = found["sliding_window"]
    elif found := factors.pop("sliding_window_bidirectional_overlay", None):
        mask.window = found["sliding_window"] + 1
    if found := factors.pop("chunked_overlay", None):
        mask.chunk, origin = found["chunk_size"], found["left_padding"]
    if found := factors.pop("packed_sequence_mask_function", None):
        sequence = found["packed_sequence_mask"]
        is_start = sequence != sequence.roll(1, 1)
        if mask.chunk and is_start.any():
            # These chunks count from the start of the row, not from that of a sequence.
            is_start[:, :: mask.chunk] = True
        mask.offsets = find_offsets(is_start)
    if factors:
        raise unsupported(f"the mask function '{next(iter(factors))}'")
    return mask, origin


@torch.compiler.disable  # type: ignore[untyped-decorator]
def read_mask(
    function: Callable[..., Any],
    is_token: Tensor | None,
    shape: tuple[int, int, int],
    q_offset: int | Tensor,
    kv_offset: int,
    device: torch.device | str,
) -> Mask:
    """`shape` is `(batch, q_len, kv_len)`. The offsets and `is_token` count from position 0."""
    batch, q_len, kv_len = shape
    mask, origin = _read_function(function)
    mask.may_be_packed = is_token is None and mask.offsets is None and q_len == kv_len > 1

    # A static cache counts in a tensor, which its layers advance in place before they attend.
    q_start = q_offset - kv_offset
    mask.q_start = q_start.expand(batch).contiguous() if isinstance(q_start, Tensor) else q_start

    if is_token is not None:
        if is_token.ndim != 2 or len(is_token) != batch:
            raise unsupported(f"a mask of shape {list(is_token.shape)} for a batch of {batch}")
        is_token = is_token[:, kv_offset : kv_offset + kv_len].cpu()
        if is_token.shape[1] < kv_len or not is_token.all():
            mask.runs = tuple((first, end) for first, end in _find_runs(is_token).to(device))

    if mask.chunk and origin is not None:
        if len(mask.runs) > 1:
            raise unsupported("chunked attention with padding between the tokens of a sequence")
        # Chunks count from `kv_first`, and a sliding cache may have dropped the key that they
        # should count from. The start of the first query's chunk does as well.
        origin = origin - kv_offset
        first = torch.maximum(origin, q_start - (q_start - origin) % mask.chunk)
        mask.runs = ((first, mask.runs[0][1]),)

    if q_len == 1 and mask.causal and len(mask.runs) == 1:
        mask.positions = (
            mask.q_start[:, None]
            if isinstance(mask.q_start, Tensor)
            else torch.full((batch, 1), mask.q_start, device=device)
        )
    return mask
