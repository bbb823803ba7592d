"""The functions of env.h and the ops on files, for paths that are strings."""

import functools
import inspect
import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np

from python_tests import eager
from python_tests.binding import ROOT, Model, call, ffi, tf
from python_tests.failures import code_of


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


def execute(name, *inputs, **attrs):
    return eager.execute(context(), name, *inputs, **attrs)


def value_of(name, *inputs, **attrs):
    (handle,) = execute(name, *inputs, **attrs)
    return eager.value(handle)


def strings(*texts):
    return np.array([os.fsencode(text) for text in texts], object)


def read(path):
    return value_of("ReadFile", os.fsencode(path)).item()


def replace(path, contents):
    execute("WriteFile", os.fsencode(path), contents)


def matching(pattern):
    return [os.fsdecode(name) for name in value_of("MatchingFiles", os.fsencode(pattern))]


def save(prefix, **tensors):
    slices, arrays = strings(*[""] * len(tensors)), [np.array(it) for it in tensors.values()]
    execute("SaveV2", os.fsencode(prefix), strings(*tensors), slices, arrays)


def restore(prefix, name):
    inputs = os.fsencode(prefix), strings(name), strings("")
    return value_of("RestoreV2", *inputs, dtypes=[eager.Type(tf.TF_INT64)])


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
