"""Ops and kernels whose functions are Python's. Each op gets a new name, since it stays."""

import ctypes
import itertools
import subprocess
import traceback
from pathlib import Path

import numpy as np
import pytest

from python_tests.binding import DTYPES, LIBRARY, PREFIX, Failure, call, ffi, tf, to_array

weir_only = pytest.mark.skipif(
    not LIBRARY.startswith(str(PREFIX)), reason="TensorFlow differs here"
)
NUMBERS, CALLBACKS, MISHAPS = itertools.count(), [], []


def callback(signature, function):
    """An exception cannot cross the library, so conftest.py reports it after the test."""
    note = lambda *error: MISHAPS.append("".join(traceback.format_exception(*error)))  # noqa: E731
    CALLBACKS.append(ffi.callback(signature, function, onerror=note))
    return CALLBACKS[-1]


def status_of(code, message):
    status = ffi.gc(tf.TF_NewStatus(), tf.TF_DeleteStatus)
    tf.TF_SetStatus(status, getattr(tf, f"TSL_{code}"), message.encode())
    return status


def define(inputs=(), outputs=(), attrs=(), shapes=None, name=None, amend=None):
    name = name or f"Custom{next(NUMBERS)}"
    builder = tf.TF_NewOpDefinitionBuilder(name.encode())
    for add, specs in [
        (tf.TF_OpDefinitionBuilderAddInput, inputs),
        (tf.TF_OpDefinitionBuilderAddOutput, outputs),
        (tf.TF_OpDefinitionBuilderAddAttr, attrs),
    ]:
        for spec in specs:
            add(builder, spec.encode())
    function = (
        callback("void(TF_ShapeInferenceContext *, TF_Status *)", shapes)
        if shapes
        else tf.TF_ShapeInferenceContextSetUnknownShape
    )
    tf.TF_OpDefinitionBuilderSetShapeInferenceFunction(builder, function)
    if amend:
        amend(builder)
    call(tf.TF_RegisterOpDefinition, builder)
    return name


def stateful(builder):
    tf.TF_OpDefinitionBuilderSetIsStateful(builder, True)


def builder_of(op, compute, create=None, delete=None, is_async=False, device=b"CPU"):
    """`compute` gets the context, and `done` if it is asynchronous. It may raise a Failure."""

    def run(_, context, *done):
        try:
            compute(context, *done)
        except Failure as failure:
            tf.TF_OpKernelContext_Failure(context, status_of(failure.code, str(failure)))

    done = ", TF_AsyncOpKernelDoneCallback *" if is_async else ""
    return (tf.TF_NewAsyncKernelBuilder if is_async else tf.TF_NewKernelBuilder)(
        op.encode(),
        device,
        callback("void *(TF_OpKernelConstruction *)", lambda it: create(it) or ffi.NULL)
        if create
        else ffi.NULL,
        callback(f"void(void *, TF_OpKernelContext *{done})", run),
        callback("void(void *)", delete) if delete else ffi.NULL,
    )


def implement(op, compute, amend=None, **options):
    builder = builder_of(op, compute, **options)
    if amend:
        amend(builder)
    call(tf.TF_RegisterKernelBuilder, b"kernel", builder)
    return op


def written(ctype, function, *arguments):
    """What `function` writes through the pointer that comes before its status."""
    place = ffi.new(f"{ctype} *")
    call(function, *arguments, place)
    return place[0]


def consume(tensor):
    """Deletes the tensor, and gives a copy."""
    try:
        return to_array(tensor)
    finally:
        tf.TF_DeleteTensor(tensor)


def floats(tensor):
    """The tensor's own memory."""
    return np.frombuffer(
        ffi.buffer(tf.TF_TensorData(tensor), tf.TF_TensorByteSize(tensor)), np.float32
    )


def get(context, index=0):
    return consume(written("TF_Tensor *", tf.TF_GetInput, context, index))


def put(context, array, index=0):
    array = np.asarray(array, np.float32 if isinstance(array, float) else None)
    tensor = call(
        tf.TF_AllocateOutput,
        context,
        index,
        DTYPES[array.dtype],
        array.shape,
        array.ndim,
        array.nbytes,
    )
    ffi.memmove(tf.TF_TensorData(tensor), array.tobytes(), array.nbytes)
    tf.TF_DeleteTensor(tensor)


def contents(buffer):
    try:
        return ffi.buffer(buffer.data, buffer.length)[:]
    finally:
        tf.TF_DeleteBuffer(buffer)


def filled(function, *arguments):
    buffer = tf.TF_NewBuffer()
    call(function, *arguments, buffer)
    return contents(buffer)


def viewed(view):
    return ffi.buffer(view.data, view.len)[:].decode()


def build(source, folder, *flags):
    """A shared library that imports TensorFlow's functions from the process."""
    if not LIBRARY.startswith(str(PREFIX)):
        ctypes.CDLL(LIBRARY, ctypes.RTLD_GLOBAL)
    plugin = folder / f"plugin{next(NUMBERS)}.so"
    options = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-I{PREFIX}/include"]
    subprocess.run(
        ["cc", *options, *flags, Path(__file__).parent / source, "-o", plugin], check=True
    )
    return bytes(plugin)
