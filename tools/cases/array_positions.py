"""Tensor diagonals, row updates, sorted searches, data formats and kin of Identity."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.debug.lib.debug_gradients import GradientsDebugger

from cases._legacy import answered_by, dated
from cases.harness import (
    CELLS,
    INDICES,
    REALS,
    Cases,
    Run,
    Slopes,
    array,
    fed,
    floats,
    gradient,
    graph,
    ints,
    op,
    op_gradient,
    specials,
    values,
)


def cases() -> Cases:
    yield from identities()
    yield from diagonals()
    yield from rows()
    yield from searches()
    yield from formats()
    yield from volumes()


def identities() -> Cases:
    for name in ("_EagerConst", "DeepCopy", "DebugGradientIdentity", "DebugIdentityV2"):
        yield from (op(name, values(dtype, 2, 3)) for dtype in ("float32", "int64", "bool"))
        yield op(name, floats(0))
    yield op("DebugIdentityV2", floats(2), debug_urls=["tape:x"]).fails()
    yield op_gradient("DebugIdentityV2", floats(3))
    yield gradient("watched", lambda x: GradientsDebugger().identify_gradient(x) * x, floats(3))
    yield gradient("watched reference", watched_reference, floats(3))


def watched_reference(x: Any) -> Slopes:
    variable = tf.compat.v1.Variable([1.0, 2.0, 3.0], use_resource=False)
    watched = GradientsDebugger().identify_gradient(variable._ref())
    return Slopes(watched * x, [variable._ref(), x], [Run(targets=variable.initializer), Run()])


def diagonals() -> Cases:
    for dtype in ("float16", "float32", "int64", "complex128"):
        yield op("Diag", values(dtype, 3))
        yield op("DiagPart", values(dtype, 3, 3))
    yield from (op("Diag", floats(*shape)) for shape in ([1], [2, 3], [2, 1, 2], [0], [2, 0]))
    yield from (op("DiagPart", floats(*shape, *shape)) for shape in ([1], [2, 3], [0]))
    yield op("Diag", 1.0).fails()
    yield from (op("DiagPart", floats(*shape)).fails() for shape in ([2, 3], [2, 2, 2]))
    yield op("DiagPart", 1.0)
    yield op_gradient("Diag", floats(2, 2))
    yield op_gradient("DiagPart", floats(3, 3))


def rows() -> Cases:
    def updated(name: str, x: Any, *rest: Any) -> Any:
        # TensorFlow would write into the fed array.
        return getattr(tf.raw_ops, name)(x=tf.raw_ops.DeepCopy(x=x), i=rest[0], v=rest[1])

    for name in ("InplaceUpdate", "InplaceAdd", "InplaceSub"):
        dtypes = CELLS if name == "InplaceUpdate" else ["float32", "float16", "uint8", "complex64"]
        for dtype in dtypes:
            arguments = values(dtype, 4, 2), array([1, -1, 5]), values(dtype, 3, 2)
            yield graph(f"{name} {dtype}", partial(updated, name), *arguments)
        yield op(name, floats(0, 2), [1], floats(1, 2))
        yield op(name, floats(3), ints(0), floats(0))
        yield op(name, floats(3, 2), [1], floats(1, 3)).fails()
        yield op(name, floats(3, 2), [1, 2], floats(1, 2)).fails()
        yield op(name, floats(3, 2), 1, floats(1, 2)).fails()
    for dtype in CELLS[:-1]:
        yield op("ParallelConcat", [fed(values(dtype, 1, 2), [1, 2])] * 3, shape=[3, 2])
    yield op("ParallelConcat", [fed(floats(2, 2), [2, 2])], shape=[2, 2]).fails()
    yield op("ParallelConcat", [fed(floats(1, 2), [1, 2])], shape=[None, 2]).fails()
    for dtype in ("float32", "int32", "complex64"):
        x = values(dtype, 4, 6)
        yield answered_by(sum_of_tiles, dated(op("TileGrad", x, [2, 3]))).within(1e-6)


def sum_of_tiles(x: Any, multiples: Any) -> Any:
    tiled = tf.reshape(tf.stack([multiples, tf.shape(x) // multiples], 1), [-1])
    return tf.reduce_sum(tf.reshape(x, tiled), tf.range(tf.rank(x)) * 2)


def searches() -> Cases:
    for name in ("LowerBound", "UpperBound"):
        for dtype in REALS:
            row = np.sort(values(dtype, 2, 7))
            yield op(name, row, np.concatenate([row[:, ::2], values(dtype, 2, 3)], 1))
        yield op(name, specials()[None], specials()[None], out_type="int64")
        yield op(name, floats(2, 0), floats(2, 3))
        yield op(name, floats(2, 3), floats(2, 0))
        yield op(name, floats(2, 3), floats(3, 3)).fails()
        yield op(name, floats(3), floats(3)).fails()
    for dtype in INDICES:
        yield op("UnravelIndex", array([22, 41, 0, 9], dtype), array([7, 3, 2], dtype))
    yield op("UnravelIndex", 5, [2, 3])
    for indices, dims in [
        (6, [2, 3]),
        (-1, [2]),
        (1, [2, 0]),
        (1, [-2, -3]),
        ([[1]], [2]),
        (1, [2**20] * 2),
    ]:
        yield op("UnravelIndex", indices, dims).fails()
    yield op("UnravelIndex", ints(0), [2, 3]).fails()


def formats() -> Cases:
    for source, target in [("NHWC", "NCHW"), ("NHWC", "WHCN"), ("NDHWC", "CWNDH")]:
        attrs, rank = {"src_format": source, "dst_format": target}, len(source)
        yield op("DataFormatDimMap", array(range(-rank, rank), "int32"), **attrs)
        for shape in ([rank], [rank, 2], [rank - 2], [rank - 2, 2]):
            yield op("DataFormatVecPermute", ints(*shape, high=99), **attrs)
    yield op("DataFormatDimMap", array([[-1], [2]], "int64"))
    yield op("DataFormatDimMap", [-9, -8, -6, 4, 7])
    yield op("DataFormatVecPermute", ints(4, dtype="int64"))
    yield from (op("DataFormatVecPermute", ints(*shape)).fails() for shape in ([], [3], [4, 3]))
    for name in ("DataFormatDimMap", "DataFormatVecPermute"):
        for target in ("NCH", "NCHH", "NCHX"):
            yield op(name, ints(4, high=4), dst_format=target).fails()


def volumes() -> Cases:
    name, size = "ExtractVolumePatches", [1, 2, 3, 2, 1]
    for padding in ("SAME", "VALID"):
        attrs = {"ksizes": size, "strides": [1, 2, 1, 2, 1], "padding": padding}
        yield op(name, floats(2, 3, 4, 3, 2), **attrs)
        yield op(name, ints(1, 2, 3, 2, 1, dtype="uint8"), **attrs)
        yield op(name, floats(0, 3, 4, 3, 2), **attrs)
        yield op(name, floats(3, 4, 3, 2), **attrs).fails()
        yield op_gradient(name, floats(1, 3, 3, 3, 2), **attrs)
    yield op(name, floats(1, 3, 3, 3, 1), ksizes=size, strides=[2] * 5, padding="SAME").fails()
