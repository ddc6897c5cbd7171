"""NumPy arrays. bfloat16 and the 8-bit floats are those of ml_dtypes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from swa import _native
from swa._backend import Backend, Operands


def _pack_array(name: str, array: Any) -> bytes:
    strides = [stride // max(array.itemsize, 1) for stride in array.strides]
    layout = _native.pack_layout(name, array.dtype.name, _native.HOST, array.shape, strides)
    return _native.pack_address(array.ctypes.data) + layout


class _NumPy(Backend):
    library = np
    array_type = np.ndarray

    def pack(self, operands: Operands) -> list[bytes]:
        return [
            _pack_array(name, x) if isinstance(x, np.ndarray) else _native.pack_scalar(name, x)
            for name, x in operands.items()
        ]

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
