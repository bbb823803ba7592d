"""Between NumPy's arrays and the library's tensors. Numbers are shared, and strings copied."""

import ctypes
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weir._library import Error, Handle, call, library

STRING = 7
STRING_BYTES = 24
NAMES = {1: "f4", 2: "f8", 3: "i4", 4: "u1", 5: "i2", 6: "i1", STRING: "O", 8: "c8", 9: "i8"}
NAMES |= {10: "?", 17: "u2", 18: "c16", 19: "f2", 22: "u4", 23: "u8"}
# By their numbers in TF_DataType.
DTYPES: dict[int, np.dtype[Any]] = {number: np.dtype(name) for number, name in NAMES.items()}
with suppress(ImportError):
    import ml_dtypes

    DTYPES[14] = np.dtype(ml_dtypes.bfloat16)
NUMBERS = {dtype: number for number, dtype in DTYPES.items()}


class Input(Handle):
    """A tensor, and the array whose memory it reads."""

    def __init__(self, key: str, value: ArrayLike, dtype: np.dtype[Any] | None) -> None:
        if dtype is None:
            raise Error(f"NumPy has no type for input '{key}'", "UNIMPLEMENTED")
        self._array = array = _converted(key, value, dtype)
        form = NUMBERS[dtype], (ctypes.c_int64 * array.ndim)(*array.shape), array.ndim
        if dtype.hasobject:
            tensor = library().TF_AllocateTensor(*form, array.size * STRING_BYTES)
        else:
            tensor = call(library().WEIR_BorrowTensor, *form, array.ctypes.data, array.nbytes)
        if not tensor:
            raise MemoryError(f"input '{key}'")
        super().__init__(tensor, library().TF_DeleteTensor)
        if dtype.hasobject:
            self._fill_strings(key)

    def _fill_strings(self, key: str) -> None:
        cells = library().TF_TensorData(self)
        for index, item in enumerate(self._array.flat):
            if not isinstance(item, str | bytes):
                raise Error(f"input '{key}' takes str or bytes, not {type(item).__name__}")
            text = item.encode() if isinstance(item, str) else item
            library().TF_StringCopy(cells + index * STRING_BYTES, text, len(text))


def _converted(key: str, value: ArrayLike, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Floats are rounded, but an integer type takes only the whole numbers that it has."""
    given = np.asarray(value, object if dtype.hasobject else None, order="C")
    if given.dtype == dtype:
        return given
    if given.dtype.kind in "biufV" or given.dtype.kind == dtype.kind:
        with np.errstate(invalid="ignore"):
            array = given.astype(dtype)
        if dtype.kind not in "biu" or np.array_equal(array, given):
            return array
    raise Error(f"input '{key}' has {given.dtype} values that {dtype} cannot hold")


class Output(Handle):
    """A tensor that a run gave. The array over its memory keeps it alive."""

    def __init__(self, tensor: int) -> None:
        super().__init__(tensor, library().TF_DeleteTensor)

    @property
    def __array_interface__(self) -> dict[str, Any]:
        data, size = library().TF_TensorData(self), library().TF_TensorByteSize(self)
        return {"version": 3, "typestr": "|u1", "shape": (size,), "data": (data, False)}

    def to_array(self, key: str) -> NDArray[Any]:
        dtype = DTYPES.get(library().TF_TensorType(self))
        if dtype is None:
            raise Error(f"NumPy has no type for output '{key}'", "UNIMPLEMENTED")
        shape = [library().TF_Dim(self, axis) for axis in range(library().TF_NumDims(self))]
        if 0 in shape:
            return np.empty(shape, dtype)
        if not dtype.hasobject:
            return np.asarray(self).view(dtype).reshape(shape)
        start, size = library().TF_TensorData(self), library().TF_TensorByteSize(self)
        strings = [_string_at(cell) for cell in range(start, start + size, STRING_BYTES)]
        return np.array(strings, object).reshape(shape)


def _string_at(cell: int) -> bytes:
    return ctypes.string_at(
        library().TF_StringGetDataPointer(cell), library().TF_StringGetSize(cell)
    )
