"""The functions of env.h and the ops on files, for paths that are strings."""

import functools
import inspect
import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np

from python_tests.binding import ROOT, Failure, Model, call, ffi, tf, to_array, to_tensor


def code_of(function, *arguments):
    try:
        function(*arguments)
    except Failure as failure:
        return failure.code
    return "OK"


def on_path(function):
    return lambda path, *others: call(function, os.fsencode(path), *others)


make_folder = on_path(tf.TF_CreateDir)
remove_folder = on_path(tf.TF_DeleteDir)
remove_file = on_path(tf.TF_DeleteFile)


def remove_tree(path):
    """The code, and the files and folders that stay."""
    counts = ffi.new("int64_t[]", [7, 7])
    return code_of(on_path(tf.TF_DeleteRecursively), path, counts, counts + 1), *counts


def stat(path):
    found = ffi.new("TF_FileStatistics *")
    on_path(tf.TF_FileStat)(path, found)
    return found


def drain(stream):
    strings, result = [], ffi.new("char **")
    while tf.TF_StringStreamNext(stream, result):
        strings.append(os.fsdecode(ffi.string(result[0])))
    assert result[0] == ffi.NULL
    tf.TF_StringStreamDone(stream)
    return strings


def children(path):
    return sorted(drain(on_path(tf.TF_GetChildren)(path)))


@contextmanager
def writing(path):
    handle = ffi.new("TF_WritableFileHandle **")
    on_path(tf.TF_NewWritableFile)(path, handle)
    try:
        yield handle[0]
    except BaseException:
        code_of(call, tf.TF_CloseWritableFile, handle[0])
        raise
    call(tf.TF_CloseWritableFile, handle[0])


def append(file, contents):
    call(tf.TF_AppendWritableFile, file, contents, len(contents))


def write(path, contents):
    with writing(path) as file:
        append(file, contents)


@functools.cache
def context():
    return call(tf.TFE_NewContext, tf.TFE_NewContextOptions())


def handle_of(value):
    if isinstance(value, ffi.CData):
        return value
    array = np.array(value)
    if array.dtype.kind in "SU":
        array = np.array(np.frompyfunc(os.fsencode, 1, 1)(np.array(value, object)), object)
    return ffi.gc(call(tf.TFE_NewTensorHandle, to_tensor(array)), tf.TFE_DeleteTensorHandle)


def execute(name, *inputs, **attributes):
    """An op's handles. A tuple is a list input. An attribute is text, types, or unknown shapes."""
    op = ffi.gc(call(tf.TFE_NewOp, context(), name.encode()), tf.TFE_DeleteOp)
    for value in inputs:
        if isinstance(value, tuple):
            handles = [handle_of(item) for item in value]
            call(tf.TFE_OpAddInputList, op, handles, len(handles))
        else:
            call(tf.TFE_OpAddInput, op, handle_of(value))
    for key, value in attributes.items():
        if isinstance(value, str):
            tf.TFE_OpSetAttrString(op, key.encode(), value.encode(), len(value))
        elif value[0] is None:
            shapes = [ffi.NULL] * len(value), [-1] * len(value), len(value)
            call(tf.TFE_OpSetAttrShapeList, op, key.encode(), *shapes)
        else:
            tf.TFE_OpSetAttrTypeList(op, key.encode(), value, len(value))
    results, count = ffi.new("TFE_TensorHandle *[4]"), ffi.new("int *", 4)
    call(tf.TFE_Execute, op, results, count)
    return [ffi.gc(result, tf.TFE_DeleteTensorHandle) for result in results[0 : count[0]]]


def value_of(name, *inputs, **attributes):
    (handle,) = execute(name, *inputs, **attributes)
    return to_array(ffi.gc(call(tf.TFE_TensorHandleResolve, handle), tf.TF_DeleteTensor))


def read(path):
    return value_of("ReadFile", str(path)).item()


def replace(path, contents):
    execute("WriteFile", str(path), contents)


def matching(pattern):
    return [os.fsdecode(name) for name in value_of("MatchingFiles", pattern)]


def save(prefix, **tensors):
    execute("SaveV2", str(prefix), list(tensors), [""] * len(tensors), tuple(tensors.values()))


def restore(prefix, name):
    return value_of("RestoreV2", str(prefix), [name], [""], dtypes=[tf.TF_INT64])


def upload(source, folder):
    make_folder(folder)
    for path in sorted(source.iterdir()):
        if path.is_dir():
            upload(path, f"{folder}/{path.name}")
        else:
            write(f"{folder}/{path.name}", path.read_bytes())


def check_vocabulary(folder):
    """Loads and runs the model that has an asset."""
    words = np.array([b"lock", b"river"], object)
    ids = Model().load(folder).run("StatefulPartitionedCall:1", serving_default_words=words)
    assert ids.tolist() == [2, 3]


def run_apart(function, *arguments, launcher=(), **settings):
    """Calls a function of a test module in a new process, and returns all that it printed."""
    name, texts = function.__name__, [str(argument) for argument in arguments]
    program = f"import runpy; runpy.run_path({inspect.getfile(function)!r})[{name!r}](*{texts})"
    command = [*launcher, sys.executable, "-c", program]
    ran = subprocess.run(
        command, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    return ran.stdout + ran.stderr
