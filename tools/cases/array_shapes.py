"""Ops that hand tensors on, measure them or reshape them, and arithmetic on partly known shapes."""

from typing import Any

import numpy as np
import tensorflow as tf

from cases.harness import ALL, CELLS, Cases, Run, array, fed, floats, graph, ints, op, values


def cases() -> Cases:
    yield from identities()
    yield from measures()
    yield from reshapes()
    yield from shape_arithmetic()


def identities() -> Cases:
    yield op("NoOp")
    for dtype in [*ALL, "qint8"]:
        yield op("Const", value=values(dtype, 2, 2), dtype=dtype)
    yield op("Const", value=tf.make_tensor_proto([1.5, 2.5], shape=[20, 20]), dtype="float32")
    yield op("Const", value=floats(0, 2), dtype="float32")
    yield op("Const", value=floats(2), dtype="int32").fails()
    for name in ["Identity", "StopGradient", "PreventGradient", "Snapshot", "GuaranteeConst"]:
        yield op(name, floats(2, 3))
    yield op("Identity", values("string", 2))
    yield op("IdentityN", [floats(2), ints(), values("string", 1, 2)])
    yield op("EnsureShape", floats(2, 3), shape=[2, None])
    yield op("EnsureShape", floats(2, 3), shape=[3, None]).fails()
    yield op("EnsureShape", floats(2, 3), shape=[None]).fails()
    yield op("PlaceholderWithDefault", floats(2, 3), shape=[None, 3])

    def default_shape(x: Any) -> list[Run]:
        shape = tf.compat.v1.placeholder_with_default([2, 3], [2])
        y = tf.reshape(x, shape)
        return [Run(y), Run(y, {shape: [3, 2]})]

    yield graph("a default gives way to a feed", default_shape, floats(6))


def measures() -> Cases:
    for shape in [(), (0,), (2, 3), (1, 2, 0, 3, 4)]:
        yield from (op(name, floats(*shape)) for name in ["Shape", "Size", "Rank"])
    yield op("Shape", values("string", 2, 1), out_type="int64")
    yield op("Size", values("string", 2, 3), out_type="int64")
    yield op("Shape", np.zeros((0, 2**31), np.bool_), out_type="int64")
    yield op("Shape", np.zeros((0, 2**31), np.bool_)).fails()
    yield op("ShapeN", [floats(2, 3), floats(), floats(4)])
    yield op("ShapeN", [floats(2, 3)], out_type="int64")

    pairs = [([2, 1, 3], [4, 1]), ([], [2]), ([1, 2], [1, 2]), ([1, 1], [1]), ([0, 1], [1, 5])]
    for name in ["BroadcastArgs", "BroadcastGradientArgs"]:
        yield from (op(name, array(a, "int32"), array(b, "int32")) for a, b in pairs)
        yield op(name, array([1, 1, 3], "int64"), array([5, 1, 1], "int64"))
        yield op(name, [2, 3], [2]).fails()
        yield op(name, 2, [2]).fails()
    yield op("ConcatOffset", 1, [[2, 3, 5], [2, 0, 5], [2, 7, 5]])
    yield op("ConcatOffset", -1, [array([2, 3], "int64"), array([2, 4], "int64")])
    yield op("ConcatOffset", 2, [[2, 3], [2, 4]]).fails()
    yield op("ConcatOffset", 0, [[2, 3], [2, 4]]).fails()
    yield op("ConcatOffset", 0, [[2, 3], [2]]).fails()


def reshapes() -> Cases:
    nothing = array([], "int32")
    yield from (op("Reshape", values(dtype, 2, 3), [3, -1]) for dtype in CELLS)
    for shape in [[6], [-1], [1, 2, 1, 3, 1], array([-1, 2], "int64"), 6]:
        yield op("Reshape", floats(2, 3), shape)
    for shape in [[4], [4, -1], [-1, -1], [-2, 3], [0, -1], [[6]], nothing, [2**30] * 3]:
        yield op("Reshape", floats(2, 3), shape).fails()
    yield op("Reshape", floats(1, 1), nothing)
    yield op("Reshape", floats(), [1, -1])
    for shape in [[-1], [0, -1], [-1, 4], [3, -1, 0], [4, 0, -1], [5, 0]]:
        yield op("Reshape", floats(0, 6), shape)

    for axis in [0, 1, 2, -1, -3, [1], np.int64(2)]:
        yield op("ExpandDims", floats(2, 3), axis)
    yield from (op("ExpandDims", floats(2, 3), axis).fails() for axis in [3, -4, [0, 1]])
    yield op("ExpandDims", "text", 0)

    for axes in [[], [0], [-2, 0], [2, 2]]:
        yield op("Squeeze", floats(1, 2, 1, 3), squeeze_dims=axes)
    for axes in [[1], [4], [-5]]:
        yield op("Squeeze", floats(1, 2, 1, 3), squeeze_dims=axes).fails()
    yield op("Squeeze", values("string", 1, 1))
    yield op("Squeeze", floats(0, 1))

    yield op("Bitcast", floats(2, 3), type="int32")
    yield op("Bitcast", floats(2), type="uint8")
    yield op("Bitcast", values("int16", 3, 4), type="int64")
    yield op("Bitcast", values("complex128"), type="float64")
    yield op("Bitcast", values("uint8", 0, 2), type="float16")
    yield op("Bitcast", values("uint8", 3), type="int32").fails()
    yield op("Bitcast", values("uint8"), type="int32").fails()
    yield graph("bitcast of a slice", lambda x: tf.bitcast(x[1:], "int32"), values("uint8", 5))


def shape_arithmetic() -> Cases:
    """Each recipe makes a shape from one whose first size is unknown."""
    recipes = {
        "identity": lambda s: tf.identity(s),
        "strided slice": lambda s: s[::2],
        "slice": lambda s: tf.slice(s, [1], [2]),
        "pack": lambda s: tf.stack([s[2], s[0], 7]),
        "unpack": lambda s: tf.stack(tf.unstack(s, 3)[::-1]),
        "concat": lambda s: tf.concat([s[1:], [5], s[:1]], 0),
        "gather": lambda s: tf.gather(s, [2, 0, 0]),
        "split": lambda s: tf.split(s, [2, 1])[0],
        "reshape": lambda s: tf.reshape(s, [-1]),
        "expand": lambda s: tf.expand_dims(tf.squeeze(s[1:2]), 0),
        "tile": lambda s: tf.tile(s[:2], [2]),
        "reverse": lambda s: tf.reverse(s, [0]),
    }
    for name, recipe in recipes.items():

        def build(x: Any, recipe: Any = recipe) -> list[Run]:
            shape = recipe(tf.shape(x))
            fetches = [shape, tf.fill(shape, True)]
            return [Run(fetches), Run(fetches, {x: floats(5, 2, 3)})]

        yield graph(f"shape by {name}", build, fed(floats(1, 2, 3), [None, 2, 3]))
