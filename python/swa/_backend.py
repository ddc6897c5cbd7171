"""What a call needs from an array library, and the call in those terms."""

import abc
import math
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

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


#: The shape and the type of each array that a call adds to its operands.
Results = dict[str, tuple[tuple[int, ...], Any]]

_MOST_PLANS = 1024


class _Plan(NamedTuple):
    """All of a call but its addresses. Working that out costs more than the rest of the call."""

    #: The results, each with what allocates it beside the first operand.
    results: list[tuple[str, Callable[[Any], Any]]]
    launch: _native.Launch


class Backend(abc.ABC):
    #: The library's module, for the functions that NumPy and PyTorch spell alike.
    library: Any
    array_type: type

    def __init__(self) -> None:
        self._plans: dict[tuple[object, ...], _Plan] = {}

    @abc.abstractmethod
    def describe(self, operands: Operands, traits: list[object]) -> list[int]:
        """Returns the address of each operand, and adds to `traits` all that `pack` reads."""

    @abc.abstractmethod
    def pack(self, name: str, like: Any, shape: Sequence[int], strides: Any, dtype: Any) -> bytes:
        """The layout of an array on the device of `like`."""

    @abc.abstractmethod
    def get_strides(self, array: Any) -> Sequence[int]:
        """In elements."""

    @abc.abstractmethod
    def get_address(self, array: Any) -> int: ...

    @abc.abstractmethod
    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        """A new row-major array on the device of `like`."""

    @abc.abstractmethod
    def convert(self, like: Any, values: Any, dtype: Any) -> Any:
        """A list as an array on the device of `like`, or an array in another type."""

    def get_allocator(self, like: Any, shape: Sequence[int], dtype: Any) -> Callable[[Any], Any]:
        """`empty`, for arrays that differ from `like` only in their address."""
        return lambda like: self.empty(like, shape, dtype)

    def get_stream(self, array: Any) -> int:
        return 0

    def is_integer(self, value: object) -> bool:
        return is_integer(value)

    def attention(self, options: Options, operands: Operands, return_lse: bool) -> tuple[Any, Any]:
        """`out` and `lse`, for operands that have been prepared."""
        return self.run(_native.ATTENTION, options, operands, return_lse)

    def decode(
        self, options: Options, operands: Operands, return_lse: bool, ring: bool
    ) -> tuple[Any, Any]:
        return self.run(("swaDecode", ring), options, operands, return_lse)

    def append(self, options: Options, operands: Operands, ring: bool) -> None:
        self.launch(("swaAppend", ring), options, operands, written=())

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

    def list_results(self, options: Options, operands: Operands, return_lse: bool) -> Results:
        """Slices let the compiler report a wrong rank."""
        q, results = operands["q"], {}
        shape = q.shape
        if "out" not in operands:
            results["out"] = (*shape[:-1], *operands["v"].shape[-1:]), q.dtype
        if return_lse:
            if "cu_seqlens_q" in operands:
                sizes = (*shape[1:2], *shape[:1])
            elif options.layout == "bshd":
                sizes = (*shape[:1], *shape[2:3], *shape[1:2])
            else:
                sizes = tuple(shape[:3])
            results["lse"] = sizes, self.library.float32
        return results

    def _list_partials(self, options: Options, operands: Operands, ring: bool) -> Results:
        """The scratch of `decode`. It is each call's own, so streams and graphs share none."""
        q, k, v, table = operands["q"], operands["k"], operands["v"], operands.get("page_table")
        if not q.ndim == k.ndim == v.ndim == 4:
            return {}
        length, heads = (1, 2) if options.layout == "bshd" else (2, 1)
        capacity = k.shape[length] * (1 if table is None else math.prod(table.shape[1:]))
        segments = _native.count_segments(options, UNBOUNDED if ring else capacity, q.shape[length])
        sizes = (q.shape[0], q.shape[length], segments, q.shape[heads], 8 + v.shape[3])
        return {"partials": (sizes, self.library.float32)} if segments else {}

    def pack_all(self, operands: Operands, results: Results) -> list[bytes]:
        layouts = [
            self.pack(name, x, x.shape, self.get_strides(x), x.dtype)
            if isinstance(x, self.array_type)
            else _native.pack_scalar(name, x)
            for name, x in operands.items()
        ]
        first = next(iter(operands.values()))
        for name, (shape, dtype) in results.items():
            strides = [math.prod(shape[dim + 1 :]) for dim in range(len(shape))]
            layouts.append(self.pack(name, first, shape, strides, dtype))
        return layouts

    def _make_plan(
        self, entry: _native.Entry, options: Options, operands: Operands, return_lse: bool | None
    ) -> _Plan:
        results = {} if return_lse is None else self.list_results(options, operands, return_lse)
        if return_lse is not None and "positions" in operands:
            results |= self._list_partials(options, operands, *entry[1:])
        launch = _native.bind(entry, options, self.pack_all(operands, results))
        allocators = [(n, self.get_allocator(operands["q"], *x)) for n, x in results.items()]
        return _Plan(allocators, launch)

    def _try_launch(
        self, entry: _native.Entry, options: Options, operands: Operands, return_lse: bool | None
    ) -> Sequence[str]:
        """Adds the results to `operands`, unless `return_lse` is `None`, and makes the call."""
        traits: list[object] = [entry, options, return_lse]
        addresses = self.describe(operands, traits)
        key = tuple(traits)
        plan = self._plans.get(key)
        if plan is None:
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[key] = self._make_plan(entry, options, operands, return_lse)
        first = next(iter(operands.values()))
        for name, allocate in plan.results:
            result = operands[name] = allocate(first)
            addresses.append(self.get_address(result))
        return plan.launch(addresses, self.get_stream(first))

    def run(
        self, entry: _native.Entry, options: Options, operands: Operands, return_lse: bool
    ) -> tuple[Any, Any]:
        misfits = self._try_launch(entry, options, operands, return_lse)
        out = operands["out"]
        if misfits:
            self._launch_on_copies(entry, options, operands, misfits, written=("out",))
            if operands["out"] is not out:
                out[...] = operands["out"]
        return out, operands.get("lse")

    def launch(
        self, entry: _native.Entry, options: Options, operands: Operands, written: Container[str]
    ) -> None:
        """Makes a call whose results are among the operands. Some may be replaced by copies."""
        if misfits := self._try_launch(entry, options, operands, None):
            self._launch_on_copies(entry, options, operands, misfits, written)

    def _launch_on_copies(
        self,
        entry: _native.Entry,
        options: Options,
        operands: Operands,
        misfits: Sequence[str],
        written: Container[str],
    ) -> None:
        for name in misfits:
            array = operands[name]
            operands[name] = self._allocate_aligned(array)
            if name not in written:
                operands[name][...] = array
        if misfits := self._try_launch(entry, options, operands, None):
            raise RuntimeError(f"the allocator misaligned the copy of '{misfits[0]}'")

    def _allocate_aligned(self, like: Any) -> Any:
        """An array like `like` whose rows start at multiples of 16 bytes."""
        *outer, width = like.shape
        padded = width + -width % (16 // like.dtype.itemsize)
        return self.empty(like, (*outer, padded), like.dtype)[..., :width]
