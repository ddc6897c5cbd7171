"""NumPy arrays. bfloat16 and the 8-bit floats are those of ml_dtypes."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from swa import _native
from swa._backend import Backend, Operands


def _get_strides(array: Any) -> Sequence[int]:
    return [stride // max(array.itemsize, 1) for stride in array.strides]


class _NumPy(Backend):
    library = np
    array_type = np.ndarray
    get_address = staticmethod(operator.attrgetter("ctypes.data"))
    get_strides = staticmethod(_get_strides)

    def describe(
        self, operands: Operands, traits: list[object], is_prepared: bool
    ) -> list[int] | None:
        if not is_prepared:
            return None
        addresses = []
        for name, x in operands.items():
            is_array = isinstance(x, np.ndarray)
            traits += (name, x.dtype, x.shape, x.strides) if is_array else (name, x)
            addresses.append(self.get_address(x) if is_array else 0)
        return addresses

    def pack(self, name: str, like: Any, shape: Sequence[int], strides: Any, dtype: Any) -> bytes:
        return _native.pack_layout(name, np.dtype(dtype).name, _native.HOST, shape, strides)

    def empty(self, like: Any, shape: Sequence[int], dtype: Any) -> Any:
        return np.empty(shape, dtype)

    def convert(self, like: Any, values: Any, dtype: Any) -> Any:
        return np.asarray(values, dtype)

    def prepare(self, operands: Operands) -> None:
        super().prepare(operands)
        for name, array in operands.items():
            if not isinstance(array, np.ndarray):
                continue
            is_plain = array.dtype.isnative and array.flags.aligned
            if name in ("out", "k_cache", "v_cache") and not (is_plain and array.flags.writeable):
                raise ValueError(
                    f"'{name}' is read-only, unaligned or byte-swapped; expected an ordinary array"
                )
            if not is_plain:
                operands[name] = array.astype(array.dtype.newbyteorder("="))


BACKEND = _NumPy()
