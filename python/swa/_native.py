"""The compiler's C interface. The layouts here follow swa/CAPI/Attention.h."""

import ctypes
import functools
import json
import struct
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from swa._options import UNBOUNDED, Options, is_integer, wrong_type

#: `SwaRole`.
ROLES = {
    name: role
    for role, name in enumerate(
        (
            *("q", "k", "v", "q_start", "kv_len", "kv_first", "cu_seqlens_q", "cu_seqlens_k"),
            *("sink_logits", "k_anchor", "v_anchor", "k_scale", "v_scale", "out", "lse"),
            *("page_table", "positions", "committed", "ancestors", "partials"),
            *("k_cache", "v_cache"),
            *("d_out", "d_lse", "dq", "dk", "dv", "d_sink_logits", "dk_anchor", "dv_anchor"),
            *("row_stats", "key_sums", "logit_sums", "dq_sums", "turns", "band_sums", "counter"),
            "samples",
        )
    )
}

#: `ElementType`, by the names that NumPy, ml_dtypes and PyTorch share.
_ELEMENTS = {
    name: element
    for element, name in enumerate(
        (
            *("float8_e4m3fn", "float8_e5m2", "float16", "bfloat16", "float32", "float64"),
            *("int8", "int16", "int32", "int64"),
        )
    )
}

HOST = -1
_MAX_RANK = 5
_NO_SHAPE = (0,) * 2 * _MAX_RANK
_OK, _INVALID_ARGUMENT, _NEEDS_COPY = range(3)

# An `SwaOperand` is an address and then its layout, which seldom changes. Packing bytes costs a
# fraction of filling a ctypes structure.
_LAYOUT = struct.Struct(f"=4xi{2 * _MAX_RANK}qqf4x4i")


class _PerHead(ctypes.Structure):
    _fields_ = (("entries", ctypes.POINTER(ctypes.c_int64)), ("count", ctypes.c_size_t))


class _Options(ctypes.Structure):
    _fields_ = (
        *((name, _PerHead) for name in ("window", "lookahead", "sink_tokens")),
        ("chunk", ctypes.c_int64),
        *((name, ctypes.c_double) for name in ("softcap", "scale")),
        *((name, ctypes.c_bool) for name in ("has_chunk", "has_softcap", "has_scale")),
        *((name, ctypes.c_bool) for name in ("causal", "heads_first")),
    )


class BackwardScratch(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("chunks", "parts")),
        *((name, ctypes.c_bool) for name in ("dq_sums", "counter", "samples")),
    )


# Not resolved: in a build tree this file is a link, and the library is beside the link.
FOLDER = Path(__file__).parent
_library = ctypes.CDLL(str(FOLDER / "lib" / "libSWACompiler.so"))
# The functions that `bind` calls declare no types: converting would double the cost of calling.
_library.swaCountAttentionSegments.restype = ctypes.c_int64
_library.swaCountDecodeSegments.restype = ctypes.c_int64
_library.swaTakesCounter.restype = ctypes.c_bool
_library.swaChooseBackwardScratch.restype = BackwardScratch
_library.swaExplainAttention.argtypes = (
    ctypes.c_void_p,
    ctypes.c_char_p,
    ctypes.c_size_t,
    ctypes.c_char_p,
)
_library.swaGetText.restype = ctypes.c_char_p
_library.swaSetThreadCount.restype = None


def pack_layout(
    name: str, dtype: str, device: int, sizes: Sequence[int], strides: Sequence[int]
) -> bytes:
    """What follows an array's address."""
    if dtype not in _ELEMENTS:
        raise TypeError(f"'{name}' holds {dtype}; expected floats, or int32 or int64 for positions")
    rank = len(sizes)
    if rank > _MAX_RANK:
        raise ValueError(f"'{name}' has rank {rank}; expected at most 4")
    unused = (0,) * (_MAX_RANK - rank)
    shape = (*sizes, *unused, *strides, *unused)
    return _LAYOUT.pack(rank, *shape, 0, 0, ROLES[name], _ELEMENTS[dtype], device, False)


def pack_scalar(name: str, value: int | float) -> bytes:
    dtype, fields = ("float32", (0, value)) if isinstance(value, float) else ("int64", (value, 0))
    try:
        return _LAYOUT.pack(0, *_NO_SHAPE, *fields, ROLES[name], _ELEMENTS[dtype], HOST, True)
    except (struct.error, OverflowError):
        raise ValueError(f"'{name}' is {value}; expected a number within 32 bits") from None


@functools.lru_cache(maxsize=1024)
def _pack_options(options: Options) -> object:
    def clamp(value: int) -> int:
        return max(-UNBOUNDED, min(value, UNBOUNDED))

    def per_head(entries: tuple[int, ...]) -> _PerHead:
        return _PerHead((ctypes.c_int64 * len(entries))(*map(clamp, entries)), len(entries))

    optional = (options.chunk, options.softcap, options.scale)
    return ctypes.byref(
        _Options(
            *map(per_head, (options.window, options.lookahead, options.sink_tokens)),
            clamp(options.chunk or 0),
            options.softcap or 0,
            options.scale or 0,
            *(value is not None for value in optional),
            options.causal,
            options.layout == "bhsd",
        )
    )


def _text(status: int) -> str:
    """The text of the last call. It is raised if `status` is an error."""
    text: str = _library.swaGetText().decode(errors="replace")
    if status in (_OK, _NEEDS_COPY):
        return text
    raise (ValueError if status == _INVALID_ARGUMENT else RuntimeError)(text)


#: A function's name, and its arguments between the operands and the stream.
Entry = tuple[str, *tuple[bool, ...]]
#: Takes the operands' addresses and a stream. Runs, or names the operands that the target cannot
#: address as they lie.
Launch = Callable[[list[int], int], Sequence[str]]

ATTENTION: Entry = ("swaAttention",)
BACKWARD: Entry = ("swaAttentionBackward",)
#: By `ring`.
DECODE: dict[bool, Entry] = {ring: ("swaDecode", ring) for ring in (False, True)}
APPEND: dict[bool, Entry] = {ring: ("swaAppend", ring) for ring in (False, True)}


def is_written(entry: Entry, name: str) -> bool:
    """Of the operands that may need a copy, whether the call fills this one."""
    return ROLES[name] >= ROLES["dq"] if entry == BACKWARD else name == "out"


_to_pointer = functools.lru_cache(maxsize=1024)(ctypes.c_void_p.from_param)


def bind(entry: Entry, options: Options, layouts: list[bytes]) -> Launch:
    function, packed_options = getattr(_library, entry[0]), _pack_options(options)
    rest = ctypes.c_size_t.from_param(len(layouts)), *entry[1:]
    pack = struct.Struct("=" + f"Q{_LAYOUT.size}s" * len(layouts)).pack
    template: list[int | bytes] = [field for layout in layouts for field in (0, layout)]

    def launch(addresses: list[int], stream: int) -> Sequence[str]:
        fields = template.copy()
        fields[::2] = addresses
        status = function(packed_options, pack(*fields), *rest, _to_pointer(stream))
        return () if status == _OK else _text(status).split()

    return launch


def _without_addresses(layouts: list[bytes]) -> bytes:
    """Operands for a function that reads no array."""
    return b"".join(bytes(8) + layout for layout in layouts)


def _ask(question: str, options: Options, layouts: list[bytes], *more: bool) -> Any:
    operands = _without_addresses(layouts), ctypes.c_size_t(len(layouts))
    return getattr(_library, question)(_pack_options(options), *operands, *more)


def count_segments(entry: Entry, options: Options, layouts: list[bytes]) -> int:
    """Of the `partials` with which a call of attention or decoding is quickest."""
    question = "swaCountAttentionSegments" if entry == ATTENTION else "swaCountDecodeSegments"
    return int(_ask(question, options, layouts, *entry[1:]))


def takes_counter(options: Options, layouts: list[bytes]) -> bool:
    return bool(_ask("swaTakesCounter", options, layouts))


def choose_backward_scratch(options: Options, layouts: list[bytes]) -> BackwardScratch:
    """`layouts` are those of the forward pass."""
    choice: BackwardScratch = _ask("swaChooseBackwardScratch", options, layouts)
    return choice


def explain(options: Options, layouts: list[bytes], target: str) -> Any:
    operands = _without_addresses(layouts)
    status = _library.swaExplainAttention(
        _pack_options(options), operands, len(layouts), target.encode()
    )
    return json.loads(_text(status))


def set_num_threads(count: int) -> None:
    """Sets how many threads attention uses on the CPU; 0 is one for each processor.

    Results do not depend on the count.
    """
    if not is_integer(count):
        raise wrong_type("count", count, "an int")
    if not 0 <= count <= 4096:
        raise ValueError(f"'count' is {count}; expected 0 to 4096")
    _library.swaSetThreadCount(int(count))
