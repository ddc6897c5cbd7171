"""Which library an array belongs to. Neither is imported before its first array."""

import sys
from collections.abc import Callable
from typing import Any

from swa._backend import Backend
from swa._options import wrong_type


def find_backend(array: object) -> Backend | None:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(array, torch.Tensor):
        import swa.pytorch

        return swa.pytorch.BACKEND
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(array, numpy.ndarray):
        import swa._numpy

        return swa._numpy.BACKEND
    return None


def require_backend(name: str, array: object) -> Backend:
    backend = find_backend(array)
    if backend is None:
        raise wrong_type(name, array, "an array of NumPy or PyTorch, or one with DLPack")
    return backend


def is_foreign(value: object) -> bool:
    """Whether `value` is an array of a third library, such as JAX or CuPy."""
    return find_backend(value) is None and hasattr(value, "__dlpack__")


def view_foreign(name: str, value: Any) -> Any:
    """`value`, viewed by NumPy or else by PyTorch if it is foreign. DLPack orders the streams."""
    if not is_foreign(value):
        return value
    try:
        from torch.utils.dlpack import from_dlpack
    except ImportError:
        import numpy

        try:
            return numpy.from_dlpack(value)
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"'{name}' needs PyTorch to be installed: {error}") from error
    return from_dlpack(value)


def get_foreign_converter(like: Any) -> Callable[[Any], Any]:
    """What turns a result into an array of the library of `like`."""
    if hasattr(like, "__array_namespace__"):
        library = like.__array_namespace__()
    else:
        library = sys.modules[type(like).__module__.partition(".")[0]]
    converter: Callable[[Any], Any] = library.from_dlpack
    return converter
