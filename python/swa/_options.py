"""The arguments of `attention` that are not arrays, in one form.

Only their types are checked here. What values are allowed is the compiler's to say.
"""

import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

PerHead = int | Sequence[int | None] | None

#: The entry of a list for a head without that bound.
UNBOUNDED = 2**63 - 1
_LAYOUTS = ("bshd", "bhsd")


class Options(NamedTuple):
    """The lists are empty, or have one entry, or one for each KV head."""

    causal: bool
    window: tuple[int, ...]
    lookahead: tuple[int, ...]
    chunk: int | None
    sink_tokens: tuple[int, ...]
    softcap: float | None
    scale: float | None
    layout: str


def wrong_type(name: str, value: object, expected: str) -> TypeError:
    found = "None" if value is None else f"of type {type(value).__name__}"
    return TypeError(f"'{name}' is {found}; expected {expected}")


def is_integer(value: object) -> bool:
    return isinstance(value, (int, numbers.Integral)) and not isinstance(value, bool)


def is_real(value: object) -> bool:
    return isinstance(value, (float, int, numbers.Real)) and not isinstance(value, bool)


def _integer(name: str, value: Any, expected: str) -> int:
    if not is_integer(value):
        raise wrong_type(name, value, expected)
    return int(value)


def _real(name: str, value: Any) -> float:
    if not is_real(value):
        raise wrong_type(name, value, "a number or None")
    return float(value)


def _per_head(name: str, value: Any, unset: int) -> tuple[int, ...]:
    if value is None:
        return ()
    expected = "an int, or a list with an int or None for each KV head"
    if not isinstance(value, (list, tuple)):
        return (_integer(name, value, expected),)
    if len(value) == 0:
        raise ValueError(f"'{name}' is an empty list; expected {expected}")
    return tuple([unset if each is None else _integer(name, each, expected) for each in value])


def read_layout(layout: str) -> str:
    if layout not in _LAYOUTS:
        raise ValueError(f"'layout' is {layout!r}; expected 'bshd' or 'bhsd'")
    return layout


def read_options(
    causal: bool,
    window: PerHead,
    lookahead: PerHead,
    chunk: int | None,
    sink_tokens: PerHead,
    softcap: float | None,
    scale: float | None,
    layout: str,
) -> Options:
    if causal not in (True, False):
        raise wrong_type("causal", causal, "True or False")
    # Every call comes through here, so the usual values take no further call.
    return Options(
        bool(causal),
        (window,) if type(window) is int else _per_head("window", window, UNBOUNDED),
        () if lookahead is None else _per_head("lookahead", lookahead, UNBOUNDED),
        None if chunk is None else _integer("chunk", chunk, "an int or None"),
        (sink_tokens,) if type(sink_tokens) is int else _per_head("sink_tokens", sink_tokens, 0),
        None if softcap is None else _real("softcap", softcap),
        scale if scale is None or type(scale) is float else _real("scale", scale),
        layout if layout in _LAYOUTS else read_layout(layout),
    )
