"""The gradients of the ops that move elements."""

from typing import Any

import tensorflow as tf

from cases.harness import Cases, Slopes, array, floats, gradient, ints, op_gradient

raw = tf.raw_ops


def longs(value: Any) -> Any:
    return array(value, "int64")


def padded_with(x: Any, value: Any) -> Slopes:
    margins = [[1, 0], [2, 1]]
    y = raw.PadV2(input=x, paddings=margins, constant_values=value)
    return Slopes(y, [x, value], same_as=tf.pad(x - value, margins) + value)


def moves() -> Cases:
    x = floats(2, 3)
    yield op_gradient("Identity", x)
    yield gradient("IdentityN", lambda a, b: tf.identity_n([a, b]), x, floats(2))
    yield gradient("stopped", lambda a, b: a * tf.stop_gradient(a * b), x, x)
    yield from (
        op_gradient(name, x, shape=[2, 3]) for name in ("EnsureShape", "PlaceholderWithDefault")
    )
    yield op_gradient("Reshape", x, [3, -1])
    yield op_gradient("ExpandDims", x, -1)
    yield op_gradient("Squeeze", floats(2, 1, 3))
    yield op_gradient("Transpose", floats(2, 3, 4), [1, 2, 0])
    yield op_gradient("ConjugateTranspose", floats(2, 3, dtype="complex64"), longs([1, 0]))
    yield op_gradient("Reverse", x, [False, True])
    yield op_gradient("ReverseV2", x, [-1])
    yield op_gradient("ReverseSequence", x, [2, 3], seq_dim=1)
    yield op_gradient("Roll", x, [1, -1], [1, 0])
    yield op_gradient("MatrixBandPart", floats(3, 3), 1, 0)
    yield op_gradient("Fill", [2, 3], 1.5)
    yield from (op_gradient("BroadcastTo", floats(*s), [2, 2, 3]) for s in ((), (3,), (2, 1)))
    yield op_gradient("Tile", x, longs([2, 3]))
    yield op_gradient("Concat", 1, [x, floats(2, 1)])
    yield op_gradient("ConcatV2", [x, floats(2, 0), floats(2, 2)], -1)
    yield gradient("half a split", lambda a: tf.split(a, 3, 1)[1], x)
    yield op_gradient("Split", 0, x, num_split=1)
    yield op_gradient("SplitV", x, [1, -1], 1, num_split=2)
    yield op_gradient("Pack", [x, floats(2, 3)], axis=-1)
    yield op_gradient("Unpack", x, num=3, axis=1)
    yield op_gradient("Slice", floats(3, 4), [1, 1], [-1, 2])
    yield gradient("StridedSlice", lambda a: a[None, ::-1, 1] ** 2, floats(3, 4), order=2)
    yield op_gradient("StridedSliceGrad", [6], [1], [6], [2], floats(3))
    yield op_gradient("Pad", x, [[1, 0], [2, 1]])
    yield gradient("PadV2", lambda a: tf.pad(a, [[1, 0], [2, 1]], constant_values=3), x)
    yield gradient("by the padding", padded_with, x, 0.5)
    yield op_gradient("MirrorPad", x, [[1, 0], [2, 1]], mode="REFLECT")
    yield op_gradient("MirrorPadGrad", floats(3, 5), [[1, 0], [1, 1]], mode="SYMMETRIC")
    yield op_gradient("SpaceToBatch", floats(1, 3, 2, 1), [[1, 0], [0, 0]], block_size=2)
    yield op_gradient("BatchToSpace", floats(4, 2, 1, 1), [[1, 0], [0, 0]], block_size=2)
    yield op_gradient("SpaceToBatchND", floats(1, 3, 2), [2], [[0, 1]])
    yield op_gradient("BatchToSpaceND", floats(2, 2, 2), [2], [[0, 1]])
    yield op_gradient("SpaceToDepth", floats(1, 2, 4, 1), block_size=2)
    yield op_gradient("DepthToSpace", floats(1, 1, 2, 4), block_size=2)


def indexing() -> Cases:
    x, rows = floats(3, 4, 2), [[2], [0]]
    yield op_gradient("Gather", x, [[2, 0], [2, 2]])
    yield op_gradient("GatherV2", x, 1, 0)
    yield gradient("inner axis", lambda a, i: tf.gather(a, i, axis=-2), x, longs([[3, 3, 0]]))
    for axis in (1, 2):
        yield gradient(
            "batched gather",
            lambda a, i, axis=axis: raw.GatherV2(params=a, indices=i, axis=axis, batch_dims=1),
            x,
            ints(3, 3, high=2),
        )
    yield op_gradient("GatherNd", x, longs([[1, 2], [1, 2], [0, 3]]))
    yield op_gradient("ScatterNd", rows, floats(2, 3), [4, 3])
    for kind in ("Update", "Add", "Sub", "Min", "Max"):
        updates = [[5.0, 9.0], [0.0, 2.0]]
        yield op_gradient(
            f"TensorScatter{kind}", [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], rows, updates
        )
    yield op_gradient("SparseToDense", [[0, 1], [1, 2]], [2, 3], floats(2), 0.5)
    yield op_gradient("DynamicPartition", floats(4, 2), [1, 0, 1, 1], num_partitions=3)
    for name in ("DynamicStitch", "ParallelDynamicStitch"):
        yield op_gradient(name, [[2, 0], [1]], [floats(2, 2), floats(1, 2)])
    for padding, rate in (("SAME", 1), ("VALID", 2)):
        window: Any = {"ksizes": [1, 2, 3, 1], "strides": [1, 2, 1, 1], "rates": [1, rate, 1, 1]}
        yield op_gradient("ExtractImagePatches", floats(2, 5, 4, 2), padding=padding, **window)


def cases() -> Cases:
    yield from moves()
    yield from indexing()
