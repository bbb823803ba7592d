"""Graphs and SavedModels, written by hand."""

import numpy as np

from python_tests.binding import DTYPES, tf
from python_tests.wire import field, node, number, shape

STRING, INT32, FLOAT = tf.TF_STRING, tf.TF_INT32, tf.TF_FLOAT


def kind(dtype):
    return number(6, dtype)


def kinds(*dtypes):
    return field(1, b"".join(map(kind, dtypes)))


def text(value):
    return field(2, value.encode())


def integers(*values):
    return field(1, b"".join(number(3, value) for value in values))


def strings(value):
    """A tensor of the text, or of each text in a list."""
    return np.frompyfunc(lambda it: str(it).encode(), 1, 1)(np.array([value], object))[0, ...]


def constant(name, value):
    value = np.asarray(value)
    value = strings(value.tolist()) if value.dtype.kind in "OU" else value
    dims = b"".join(field(2, number(1, size)) for size in value.shape)
    if value.dtype == object:
        elements = b"".join(field(8, it) for it in value.flat)
    else:
        elements = field(4, value.tobytes())
    tensor = number(1, DTYPES[value.dtype]) + field(2, dims) + elements
    return node(name, "Const", value=field(8, tensor), dtype=kind(DTYPES[value.dtype]))


def placeholder(name, dtype, sizes=None):
    return node(name, "Placeholder", dtype=kind(dtype), shape=shape(sizes))


def write_saved_model(folder, graph, restore=None):
    """`restore` is a node that restores the variables from the prefix in the node `prefix`."""
    saver = field(3, field(1, b"prefix:0") + field(3, restore.encode())) if restore else b""
    folder.mkdir(parents=True, exist_ok=True)
    meta_graph = field(1, field(4, b"serve")) + field(2, graph) + saver
    (folder / "saved_model.pb").write_bytes(field(2, meta_graph))
    return folder
