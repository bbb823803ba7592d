"""Finds and declares the C library. ctypes releases the GIL during each call to it."""

import weakref
from collections.abc import Iterable
from ctypes import CDLL, POINTER, Array, Structure, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

CODES = (  # noqa: SIM905
    "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS "
    "PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED "
    "INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED"
).split()


class Error(Exception):
    """A call failed. `code` is the name of TensorFlow's status code, such as "NOT_FOUND"."""

    def __init__(self, message: str, code: str = "INVALID_ARGUMENT") -> None:
        super().__init__(message)
        self.code = code


class RawTensorInfo(Structure):
    _fields_ = [
        ("key", c_char_p),
        ("name", c_char_p),
        ("dtype", c_int),
        ("num_dims", c_int),
        ("dims", POINTER(c_int64)),
    ]


P = c_void_p
# The result's type, and then those of the arguments.
FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "TF_NewStatus": (P,),
    "TF_DeleteStatus": (None, P),
    "TF_GetCode": (c_int, P),
    "TF_Message": (c_char_p, P),
    "TF_NewSessionOptions": (P,),
    "TF_SetConfig": (None, P, c_char_p, c_size_t, P),
    "TF_DeleteSessionOptions": (None, P),
    "TF_AllocateTensor": (P, c_int, P, c_int, c_size_t),
    "TF_DeleteTensor": (None, P),
    "TF_TensorType": (c_int, P),
    "TF_NumDims": (c_int, P),
    "TF_Dim": (c_int64, P, c_int),
    "TF_TensorData": (P, P),
    "TF_TensorByteSize": (c_size_t, P),
    "TF_StringCopy": (None, P, c_char_p, c_size_t),
    "TF_StringGetDataPointer": (P, P),
    "TF_StringGetSize": (c_size_t, P),
    "WEIR_BorrowTensor": (P, c_int, P, c_int, P, c_size_t, P),
    "WEIR_SetUntrusted": (None, P, c_size_t),
    "WEIR_LoadModelWithOptions": (P, c_char_p, P, c_int, P, P),
    "WEIR_DeleteModel": (None, P),
    "WEIR_ModelNumSignatures": (c_int, P),
    "WEIR_ModelSignatureAt": (P, P, c_int),
    "WEIR_ModelSignature": (P, P, c_char_p, P),
    "WEIR_SignatureKey": (c_char_p, P),
    "WEIR_SignatureNumInputs": (c_int, P),
    "WEIR_SignatureInput": (POINTER(RawTensorInfo), P, c_int),
    "WEIR_SignatureNumOutputs": (c_int, P),
    "WEIR_SignatureOutput": (POINTER(RawTensorInfo), P, c_int),
    "WEIR_ModelRun": (None, P, c_char_p, P, P, c_int, P, P, c_int, P),
    "WEIR_MountFiles": (None, c_char_p, P, P, P, c_int, P),
    "WEIR_UnmountFiles": (None, c_char_p, P),
}


def library_path() -> str:
    """The shared library's file, for ctypes, cffi or a linker."""
    return str(next((Path(__file__).parent / "lib").glob("*tensorflow*")))


def include_path() -> str:
    """The folder of the C headers."""
    return str(Path(__file__).parent / "include")


@cache
def library() -> CDLL:
    loaded = CDLL(library_path())
    for name, (result, *arguments) in FUNCTIONS.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


class Handle:
    """A pointer that is freed with the last reference to it. ctypes takes it as an argument."""

    def __init__(self, pointer: int, delete: Any) -> None:
        self._as_parameter_ = c_void_p(pointer)
        # At exit, a daemon thread may still be using it.
        weakref.finalize(self, delete, pointer).atexit = False


def call(function: Any, *arguments: Any) -> Any:
    """Calls a function whose last argument is a status."""
    status = library().TF_NewStatus()
    try:
        result = function(*arguments, status)
        if code := library().TF_GetCode(status):
            raise Error(library().TF_Message(status).decode(errors="replace"), CODES[code])
        return result
    finally:
        library().TF_DeleteStatus(status)


def terminated(text: bytes) -> bytes:
    if b"\0" in text:
        raise Error(f"{text!r} has a zero byte")
    return text


def strings(texts: Iterable[str]) -> Array[c_char_p]:
    encoded = [terminated(text.encode()) for text in texts]
    return (c_char_p * len(encoded))(*encoded)
