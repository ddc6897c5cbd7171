"""NumPy arrays. bfloat16 and the 8-bit floats are those of ml_dtypes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from swa import _native
from swa._backend import Backend, Operands


class _NumPy(Backend):
    library = np
    array_type = np.ndarray

    def describe(self, name: str, array: Any) -> bytes:
        element = _native.ELEMENTS.get(array.dtype.name)
        if element is None:
            raise _native.unknown_element(name, array.dtype)
        strides = [stride // array.itemsize for stride in array.strides]
        return _native.pack_array(
            name, element, _native.HOST, array.ctypes.data, array.shape, strides
        )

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
            if name == "out" and not (is_plain and array.flags.writeable):
                raise ValueError(
                    "'out' is read-only, unaligned or byte-swapped; expected an ordinary array"
                )
            if not is_plain:
                operands[name] = array.astype(array.dtype.newbyteorder("="))


BACKEND = _NumPy()
