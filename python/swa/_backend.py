"""What a call needs from an array library, and the call in those terms."""

import abc
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from swa import _native
from swa._options import Options, is_integer, is_real, wrong_type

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


def find_row_dims(options: Options, operands: Operands) -> tuple[int, int]:
    """The dimensions of `q` and `k` that count positions and heads, from the end."""
    return (-3, -2) if options.layout == "bshd" or "cu_seqlens_q" in operands else (-2, -3)


class _Plan(NamedTuple):
    """All of a call but its addresses. Working that out costs more than the rest of the call."""

    #: The first operand's name, and the results, each with what allocates it beside that.
    first: str
    results: list[tuple[str, Callable[[Any], Any]]]
    get_stream: Callable[[], int]
    launch: _native.Launch


class Backend(abc.ABC):
    #: The library's module, for the functions that NumPy and PyTorch spell alike.
    library: Any
    array_type: type[Any]
    #: Of an array; its strides in elements. As attributes, they may be functions of C.
    get_address: Callable[[Any], int]
    get_strides: Callable[[Any], Sequence[int]]

    def __init__(self) -> None:
        self._plans: dict[tuple[object, ...], _Plan] = {}

    @abc.abstractmethod
    def describe(
        self, operands: Operands, traits: list[object], is_prepared: bool
    ) -> list[int] | None:
        """Returns the address of each operand, and adds to `traits` all that `pack` reads.

        Returns `None` for operands that are not prepared, if those would not just be launched.
        """

    @abc.abstractmethod
    def pack(self, name: str, like: Any, shape: Sequence[int], strides: Any, dtype: Any) -> bytes:
        """The layout of an array on the device of `like`."""

    @abc.abstractmethod
    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        """A new row-major array on the device of `like`."""

    @abc.abstractmethod
    def convert(self, like: Any, values: Any, dtype: Any) -> Any:
        """A list as an array on the device of `like`, or an array in another type."""

    def get_allocator(self, like: Any, shape: Sequence[int], dtype: Any) -> Callable[[Any], Any]:
        """`empty`, for arrays that differ from `like` only in their address."""
        return lambda like: self.empty(like, shape, dtype)

    def bind_stream(self, array: Any) -> Callable[[], int]:
        """What gives the current stream of the device of `array`. On the host, that is 0."""
        return int

    def is_integer(self, value: object) -> bool:
        return is_integer(value)

    def attention(self, options: Options, operands: Operands, return_lse: bool) -> None:
        """Adds `out`, and `lse` if wanted, to operands that have been prepared."""
        self.run(_native.ATTENTION, options, operands, return_lse)

    def decode(self, options: Options, operands: Operands, return_lse: bool, ring: bool) -> None:
        self.run(_native.DECODE[ring], options, operands, return_lse)

    def append(self, options: Options, operands: Operands, ring: bool) -> None:
        self.run(_native.APPEND[ring], options, operands, None)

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

    def list_added(
        self, entry: _native.Entry, options: Options, operands: Operands, return_lse: bool
    ) -> Results:
        """Results, and scratch. That is each call's own, so streams and graphs share none."""
        added = self.list_results(options, operands, return_lse)
        layouts = self.pack_all(operands, added)
        if segments := _native.count_segments(entry, options, layouts):
            q, v = operands["q"], operands["v"]
            length, heads = find_row_dims(options, operands)
            sizes = (*q.shape[:-3], q.shape[length], segments, q.shape[heads], 8 + v.shape[-1])
            added["partials"] = sizes, self.library.float32
        if entry == _native.ATTENTION and _native.takes_counter(options, layouts):
            added["counter"] = (1,), self.library.int32
        return added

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
        results = (
            {} if return_lse is None else self.list_added(entry, options, operands, return_lse)
        )
        launch = _native.bind(entry, options, self.pack_all(operands, results))
        allocators = [(n, self.get_allocator(operands["q"], *x)) for n, x in results.items()]
        first = next(iter(operands))
        return _Plan(first, allocators, self.bind_stream(operands[first]), launch)

    def run(
        self,
        entry: _native.Entry,
        options: Options,
        operands: Operands,
        return_lse: bool | None,
        is_prepared: bool = True,
    ) -> bool:
        """Makes the call, and adds its results to `operands` unless `return_lse` is `None`.

        Operands as the user gave them are taken only if they are like prepared ones that have run
        before, which is most of the time. Returns whether they were taken.
        """
        traits: list[object] = [entry, options, return_lse]
        addresses = self.describe(operands, traits, is_prepared)
        if addresses is None:
            return False
        plan = self._plans.get(key := tuple(traits))
        if plan is None:
            if not is_prepared:
                return False
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[key] = self._make_plan(entry, options, operands, return_lse)
        first_name, results, get_stream, launch = plan
        first = operands[first_name]
        for name, allocate in results:
            result = operands[name] = allocate(first)
            addresses.append(self.get_address(result))
        if misfits := launch(addresses, get_stream()):
            self._run_on_copies(entry, options, operands, misfits)
        return True

    def _run_on_copies(
        self, entry: _native.Entry, options: Options, operands: Operands, misfits: Sequence[str]
    ) -> None:
        """Replaces the operands that the target cannot address as they lie."""
        copies = {name: self._allocate_aligned(operands[name]) for name in misfits}
        written = [name for name in copies if _native.is_written(entry, name)]
        for name in copies.keys() - written:
            copies[name][...] = operands[name]
        if any(self.get_address(copy) % 16 for copy in copies.values()):
            raise RuntimeError(f"the allocator misaligned the copies of {list(copies)}")
        self.run(entry, options, operands | copies, None)
        for name in written:
            operands[name][...] = copies[name]

    def _allocate_aligned(self, like: Any) -> Any:
        """An array like `like` whose rows start at multiples of 16 bytes."""
        *outer, width = like.shape
        padded = width + -width % (16 // like.dtype.itemsize)
        return self.empty(like, (*outer, padded), like.dtype)[..., :width]
