"""Attention over all keys, from attention over parts of them."""

import math
from collections.abc import Iterable
from typing import Any, Literal, TypeVar

from swa import _arrays
from swa._backend import Backend
from swa._options import read_layout, wrong_type

Array = TypeVar("Array")


def _check_parts(backend: Backend, parts: list[Any], layout: str) -> bool:
    """Returns whether `lse` has heads and positions in the other order than `out`."""
    first = parts[0][0]
    if first.ndim not in (3, 4):
        raise ValueError(f"'out' of part 0 has rank {first.ndim}; expected 4, or 3 if packed")
    swaps = first.ndim == 3 or layout == "bshd"
    *batch, outer, inner, _ = first.shape
    lse_shape = (*batch, inner, outer) if swaps else (*batch, outer, inner)
    for index, part in enumerate(parts):
        wanted = (("out", first.shape, first.dtype), ("lse", lse_shape, backend.library.float32))
        for array, (name, shape, dtype) in zip(part, wanted, strict=True):
            backend.check_array(name, array)
            if tuple(array.shape) != tuple(shape) or array.dtype != dtype:
                raise ValueError(
                    f"'{name}' of part {index} is {list(array.shape)} of {array.dtype}; "
                    f"expected {list(shape)} of {dtype}, in layout '{layout}'"
                )
            # NumPy 1 arrays have no device.
            if getattr(array, "device", None) != getattr(first, "device", None):
                raise ValueError(
                    f"'{name}' of part {index} is on {array.device}; expected {first.device}"
                )
    return bool(swaps)


def merge(
    parts: Iterable[tuple[Array, Array]], *, layout: Literal["bshd", "bhsd"] = "bshd"
) -> tuple[Array, Array]:
    """Combines results over disjoint keys into the result over all of them.

    Give sink logits and anchors to one part only. A part that saw nothing changes nothing.

    Args:
        parts: Pairs `(out, lse)`, as `attention` returns them for the same queries.
        layout: The layout that those calls had.

    Returns:
        `(out, lse)`, which can be merged further. The sums are in f32.
    """
    read_layout(layout)
    if not isinstance(parts, Iterable):
        raise wrong_type("parts", parts, "a list of pairs (out, lse)")
    given = list(parts)
    if len(given) == 0:
        raise ValueError("'parts' is empty; expected at least one pair (out, lse)")
    for index, part in enumerate(given):
        if not isinstance(part, (tuple, list)) or len(part) != 2:
            raise wrong_type(f"parts[{index}]", part, "a pair (out, lse)")
    pairs = [(_arrays.view_foreign("out", x), _arrays.view_foreign("lse", y)) for x, y in given]
    first = pairs[0][0]
    backend = _arrays.require_backend("out", first)
    swaps = _check_parts(backend, pairs, layout)

    xp = backend.library
    top = pairs[0][1]
    for _, lse in pairs[1:]:
        top = xp.maximum(top, lse)
    # Where no part saw anything, keep infinities and zeros out of the arithmetic.
    is_empty = top == -math.inf
    shift = xp.where(is_empty, xp.zeros_like(top), top)
    weights = [xp.exp(lse - shift) for _, lse in pairs]
    total = xp.where(is_empty, xp.ones_like(top), sum(weights))

    merged: Any = 0
    for (out, _), weight in zip(pairs, weights, strict=True):
        share = xp.swapaxes(weight / total, -1, -2) if swaps else weight / total
        merged = merged + backend.convert(first, out, xp.float32) * share[..., None]
    result, result_lse = backend.convert(first, merged, first.dtype), top + xp.log(total)
    if isinstance(given[0][0], backend.array_type):
        return result, result_lse
    convert = _arrays.get_foreign_converter(given[0][0])
    return convert(result), convert(result_lse)
