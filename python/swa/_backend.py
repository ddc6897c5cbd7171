"""What a call needs from an array library, and the call in those terms."""

import abc
import functools
import math
from collections.abc import Callable, Container, Sequence
from typing import Any

from swa import _native
from swa._options import UNBOUNDED, Options, is_integer, is_real, wrong_type

#: Arrays and scalars by the names of `_native.ROLES`. Absent ones are left out. The first is an
#: array, on the device of the call.
Operands = dict[str, Any]

POSITIONS = ("q_start", "kv_len", "kv_first")
SCALES = ("k_scale", "v_scale")
_OFFSETS = ("cu_seqlens_q", "cu_seqlens_k")
#: The operands that may be a Python list, with the type of its entries.
_LISTS = dict.fromkeys(POSITIONS + _OFFSETS, "int64") | dict.fromkeys(
    (*SCALES, "sink_logits"), "float32"
)


class Backend(abc.ABC):
    #: The library's module, for the functions that NumPy and PyTorch spell alike.
    library: Any
    array_type: type

    @abc.abstractmethod
    def pack(self, operands: Operands) -> list[bytes]:
        """The operands as the compiler takes them."""

    @abc.abstractmethod
    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        """A new row-major array on the device of `like`."""

    @abc.abstractmethod
    def convert(self, like: Any, values: Any, dtype: Any) -> Any:
        """A list as an array on the device of `like`, or an array in another type."""

    def get_stream(self, array: Any) -> int:
        return 0

    def is_integer(self, value: object) -> bool:
        return is_integer(value)

    def attention(self, options: Options, operands: Operands, return_lse: bool) -> tuple[Any, Any]:
        """`out` and `lse`, for operands that have been prepared."""
        return self.run(options, operands, return_lse)

    def decode(
        self, options: Options, operands: Operands, return_lse: bool, ring: bool
    ) -> tuple[Any, Any]:
        """Like `attention`. The scratch is each call's own, so streams and graphs share none."""
        q, k, v, table = operands["q"], operands["k"], operands["v"], operands.get("page_table")
        if q.ndim == k.ndim == v.ndim == 4:
            length, heads = (1, 2) if options.layout == "bshd" else (2, 1)
            capacity = k.shape[length] * (1 if table is None else math.prod(table.shape[1:]))
            segments = _native.count_segments(
                options, UNBOUNDED if ring else capacity, q.shape[length]
            )
            if segments:
                sizes = (q.shape[0], q.shape[length], segments, q.shape[heads], 8 + v.shape[3])
                operands["partials"] = self.empty(q, sizes, self.library.float32)
        return self.run(options, operands, return_lse, functools.partial(_native.decode, ring))

    def append(self, options: Options, operands: Operands, ring: bool) -> None:
        _native.append(ring, options, self.pack(operands), self.get_stream(operands["k"]))

    def check_array(self, name: str, value: object) -> None:
        if not isinstance(value, self.array_type):
            kind = f"{self.library.__name__}.{self.array_type.__name__}"
            raise wrong_type(name, value, f"a {kind}, as the other arrays are")

    def prepare(self, operands: Operands) -> None:
        """Leaves each operand an array, an int (a position) or a float (a scale)."""
        for name, value in operands.items():
            if name in _LISTS:
                operands[name] = self._prepare_list(name, value, operands)
            elif type(value) is not self.array_type:
                self.check_array(name, value)

    def _prepare_list(self, name: str, value: Any, operands: Operands) -> Any:
        q, dtype = next(iter(operands.values())), getattr(self.library, _LISTS[name])
        is_entry = is_real if _LISTS[name] == "float32" else self.is_integer
        if name in POSITIONS and is_entry(value):
            return int(value) if is_integer(value) and type(value) is not int else value
        if name in SCALES and is_entry(value):
            return float(value)
        if isinstance(value, (list, tuple)):
            for entry in value:
                if not is_entry(entry):
                    raise wrong_type(name, entry, f"a list of {_LISTS[name]} values")
            return self.convert(q, value, dtype)

        self.check_array(name, value)
        if name in SCALES:
            return self.convert(q, value[None] if value.ndim == 0 else value, dtype)
        if name in POSITIONS and value.ndim == 0 and q.ndim > 0:
            offsets = operands.get("cu_seqlens_q")
            batch = q.shape[0] if offsets is None else len(offsets) - 1
            return self.library.broadcast_to(value, (batch,))
        return value

    def allocate(self, options: Options, operands: Operands, return_lse: bool) -> None:
        """Adds the results to `operands`. Slices let the compiler report a wrong rank."""
        q = operands["q"]
        if "out" not in operands:
            operands["out"] = self.allocate_out(q, operands["v"])
        if return_lse:
            shape = q.shape
            if "cu_seqlens_q" in operands:
                sizes = (*shape[1:2], *shape[:1])
            elif options.layout == "bshd":
                sizes = (*shape[:1], *shape[2:3], *shape[1:2])
            else:
                sizes = shape[:3]
            operands["lse"] = self.empty(q, sizes, self.library.float32)

    def allocate_out(self, q: Any, v: Any) -> Any:
        return self.empty(q, (*q.shape[:-1], *v.shape[-1:]), q.dtype)

    def run(
        self,
        options: Options,
        operands: Operands,
        return_lse: bool,
        call: Callable[[Options, list[bytes], int], Sequence[str]] = _native.attention,
    ) -> tuple[Any, Any]:
        self.allocate(options, operands, return_lse)
        out = operands["out"]
        self.launch(call, options, operands, written=("out",))
        if operands["out"] is not out:
            out[...] = operands["out"]
        return out, operands.get("lse")

    def launch(
        self,
        call: Callable[[Options, list[bytes], int], Sequence[str]],
        options: Options,
        operands: Operands,
        written: Container[str],
    ) -> None:
        """Makes the call, after replacing the operands that the target cannot address."""
        stream = self.get_stream(operands["q"])
        misfits = call(options, self.pack(operands), stream)
        if not misfits:
            return
        for name in misfits:
            array = operands[name]
            operands[name] = self._allocate_aligned(array)
            if name not in written:
                operands[name][...] = array
        if misfits := call(options, self.pack(operands), stream):
            raise RuntimeError(f"the allocator misaligned the copy of '{misfits[0]}'")

    def _allocate_aligned(self, like: Any) -> Any:
        """An array like `like` whose rows start at multiples of 16 bytes."""
        *outer, width = like.shape
        padded = width + -width % (16 // like.dtype.itemsize)
        return self.empty(like, (*outer, padded), like.dtype)[..., :width]
