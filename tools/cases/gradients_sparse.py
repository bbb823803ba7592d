"""The gradients of sparse, ragged and quantizing ops, and of sparse matrices."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import tensorflow as tf

from cases._legacy import dated_gradient
from cases._state import call, ranked
from cases.harness import Cases, Slopes, array, floats, gradient, op_gradient

raw = tf.raw_ops
INDICES = array([[0, 1], [0, 3], [1, 0], [2, 1], [2, 2]], "int64")
OTHERS = array([[0, 1], [1, 0], [1, 2], [2, 3]], "int64")
SHAPE = array([3, 4], "int64")


def dense(indices: Any, values: Any) -> Any:
    return tf.scatter_nd(indices, values, SHAPE)


def extreme(name: str, a: Any, b: Any) -> Slopes:
    indices, values = call(f"SparseSparse{name}", INDICES, a, SHAPE, OTHERS, b, SHAPE)
    whole = call(name, dense(INDICES, a), dense(OTHERS, b))
    same = tf.gather_nd(whole, tf.stop_gradient(indices))
    return Slopes(values, [a, b], same_as=same, replaced=[f"SparseSparse{name}"])


def with_dense(name: str, values: Any, other: Any) -> Slopes:
    result = call(f"SparseDenseCwise{name}", INDICES, values, SHAPE, other)
    same = call(name, values, tf.gather_nd(tf.broadcast_to(other, SHAPE), INDICES))
    return Slopes(result, [values, other], same_as=same, replaced=[f"SparseDenseCwise{name}"])


def sparse() -> Cases:
    parts = INDICES, floats(5), SHAPE
    yield op_gradient("SparseTensorDenseAdd", *parts, floats(3, 4))
    yield op_gradient("SparseSoftmax", *parts)
    yield op_gradient("SparseSlice", *parts, [0, 1], [3, 2])
    yield op_gradient("SparseReorder", INDICES[[3, 0, 4, 2, 1]], floats(5), SHAPE)
    for axes, keeps in product([[0], [-1], [0, 1]], [False, True]):
        yield op_gradient("SparseReduceSum", *parts, axes, keep_dims=keeps)

    def add(a: Any, b: Any) -> Any:
        return call("SparseAdd", INDICES, a, SHAPE, OTHERS, b, SHAPE, 0.0)[1]

    yield gradient("SparseAdd", add, floats(5), floats(4))
    for name in ["Maximum", "Minimum"]:
        yield gradient(f"SparseSparse{name}", partial(extreme, name), floats(5), floats(4))
    for name, shape in product(["Add", "Mul", "Div"], [(3, 4), (4,), (3, 1), ()]):
        other = floats(*shape, low=0.5)
        yield gradient(
            f"SparseDenseCwise{name} {shape}", partial(with_dense, name), floats(5), other
        )
    for name in ["Mul", "Div"]:
        yield op_gradient(f"SparseDenseCwise{name}", *parts, floats(4, low=0.5))
    for dtype, a, b in product(["float32", "complex64"], [False, True], [False, True]):
        sizes = [3 if a else 4, 2][:: -1 if b else 1]
        inputs = INDICES, floats(5, dtype=dtype), SHAPE, floats(*sizes, dtype=dtype)
        yield op_gradient("SparseTensorDenseMatMul", *inputs, adjoint_a=a, adjoint_b=b)


def ragged() -> Cases:
    splits, inner = array([0, 2, 2, 3], "int64"), array([0, 1, 4, 5], "int64")

    def gather(levels: list[Any], indices: Any, values: Any) -> Any:
        rank = len(levels) + np.ndim(indices) - 1
        return call("RaggedGather", levels, values, indices, OUTPUT_RAGGED_RANK=rank)[1]

    yield gradient("RaggedGather", partial(gather, [inner], [2, 0, 2]), floats(5, 2))
    yield gradient("RaggedGather, nested", partial(gather, [splits, inner], [[2], [0]]), floats(5))

    def round_trip(is_batched: bool, values: Any) -> Any:
        encoded = call("RaggedTensorToVariant", [inner], values, batched_input=is_batched)
        ranks = {"input_ragged_rank": 1 - is_batched, "output_ragged_rank": 1}
        return call("RaggedTensorFromVariant", encoded, Tvalues=values.dtype, **ranks)[1]

    for is_batched in [False, True]:
        yield gradient(
            f"ragged variant {is_batched}", partial(round_trip, is_batched), floats(5, 2)
        )
    yield op_gradient("RaggedFillEmptyRows", array([0, 0, 3], "int64"), floats(3), 5, floats())


def matrix(indices: Any, values: Any, is_batched: bool) -> Any:
    if not is_batched:
        return call("SparseTensorToCSRSparseMatrix", indices, values, SHAPE)
    firsts = (np.arange(len(indices)) >= 2)[:, None].astype(np.int64)
    return call("SparseTensorToCSRSparseMatrix", np.hstack([firsts, indices]), values, [2, 3, 4])


def flips(name: str, kind: str) -> dict[str, bool]:
    return {f"{kind}_{name}": True} if kind else {}


def matrices() -> Cases:
    def converted(x: Any) -> Any:
        compressed = call("DenseToCSRSparseMatrix", ranked(x), INDICES)
        turned = call("SparseMatrixTranspose", compressed, type=x.dtype, conjugate=True)
        return call("CSRSparseMatrixToSparseTensor", turned, type=x.dtype)[1]

    def by_dense(is_batched: bool, attrs: dict[str, bool], a: Any, b: Any) -> Any:
        return call("SparseMatrixMatMul", matrix(INDICES, a, is_batched), ranked(b), **attrs)

    def by_sparse(attrs: dict[str, bool], a: Any, b: Any) -> Slopes:
        operands = matrix(INDICES, a, False), matrix(OTHERS, b, False)
        result = call("SparseMatrixSparseMatMul", *operands, type=a.dtype, **attrs)
        whole = call("CSRSparseMatrixToDense", result, type=a.dtype)
        same = tf.matmul(dense(INDICES, a), dense(OTHERS, b), **attrs)
        replaced = ["SparseMatrixSparseMatMul", "CSRSparseMatrixToDense"]
        return Slopes(whole, [a, b], same_as=same, replaced=replaced)

    def twice(a: Any) -> Slopes:
        shared = matrix(INDICES, a, False)
        whole = [call("CSRSparseMatrixToDense", shared, type=a.dtype) for _ in range(2)]
        return Slopes(whole[0] * whole[1], a, same_as=dense(INDICES, a) ** 2)

    yield gradient("a matrix that is used twice", twice, floats(5))
    yield gradient("conversions", converted, floats(3, 4, dtype="complex64"))
    kinds = ["", "transpose", "adjoint"]
    for at, (a, b) in enumerate(product(kinds, kinds)):
        outputs = {"transpose_output": at % 2 == 1, "conjugate_output": at % 4 > 1}
        attrs, batch = flips("a", a) | flips("b", b), [2] * (at % 3 == 0)
        other = floats(*batch, *[3 if a else 4, 2][:: -1 if b else 1], dtype="complex64")
        values, build = (
            floats(5, dtype="complex64"),
            partial(by_dense, bool(batch), attrs | outputs),
        )
        yield gradient(f"SparseMatrixMatMul {attrs | outputs}", build, values, other)
        if bool(a) != bool(b):
            others = floats(4, dtype="complex64")
            yield gradient(
                f"SparseMatrixSparseMatMul {attrs}", partial(by_sparse, attrs), values, others
            )


def others() -> Cases:
    for exclusive, reverse in product([False, True], repeat=2):
        attrs = {"exclusive": exclusive, "reverse": reverse}

        def scan(x: Any, attrs: dict[str, bool] = attrs) -> Any:
            return call("CumulativeLogsumexp", x, 1, **attrs)[:, 1:-1]

        yield gradient(f"CumulativeLogsumexp {attrs}", scan, floats(2, 5))
    for a, b in product([False, True], repeat=2):
        yield op_gradient("SparseMatMul", floats(3, 3), floats(3, 3), transpose_a=a, transpose_b=b)
    yield op_gradient("SparseMatMul", floats(2, 3, dtype="bfloat16"), floats(3, 2)).within(1e-2)
    yield gradient("Print", lambda x: call("Print", x, [1], first_n=0), floats(3))

    x, low, high = floats(4, 3), np.float32(-1), np.float32(1.5)
    yield op_gradient("FakeQuantWithMinMaxArgs", x, min=-1.0, max=1.5, num_bits=4)
    yield op_gradient("FakeQuantWithMinMaxVars", x, low, high, narrow_range=True)
    yield op_gradient("FakeQuantWithMinMaxVarsPerChannel", x, floats(3, high=0), floats(3, low=0.5))
    yield dated_gradient("QuantizeAndDequantize", 1, x)
    yield op_gradient("QuantizeAndDequantizeV2", x, low, high)
    yield op_gradient("QuantizeAndDequantizeV3", x, low, high, 6)
    yield op_gradient("QuantizeAndDequantizeV4", x, low, high, range_given=True)

    def masked(dy: Any) -> Slopes:
        result = call("QuantizeAndDequantizeV4Grad", dy, x, low, high)[0]
        same = dy * ((low <= x) & (x <= high)).astype(np.float32)
        return Slopes(result, dy, same_as=same, replaced=["QuantizeAndDequantizeV4Grad"])

    yield gradient("QuantizeAndDequantizeV4Grad", masked, floats(4, 3))


def smooth() -> Cases:
    """Away from ties and kinks, so that finite differences can confirm them."""
    distinct = array(np.sin(np.arange(1, 25) ** 2), "float32")
    for name in ["UnsortedSegmentMax", "UnsortedSegmentMin"]:
        yield op_gradient(name, distinct.reshape(6, 4), [1, 0, 2, 1, 0, 2], 3)
    window = {"ksize": [1, 2, 2, 1], "strides": [1, 1, 1, 1], "padding": "SAME"}
    yield op_gradient(
        "MaxPoolWithArgmax", distinct.reshape(1, 3, 4, 2), include_batch_in_index=True, **window
    )
    yield op_gradient("RGBToHSV", (1.1 + distinct.reshape(1, 2, 4, 3)) / 2.2)
    yield op_gradient("CropAndResize", floats(1, 5, 6, 2), [[0.13, 0.25, 0.62, 0.87]], [0], [2, 2])
    for steps in [{}, {"strides": [1, 2, 2, 1]}]:
        attrs = {"strides": [1, 1, 1, 1], "padding": "SAME"} | steps
        yield op_gradient("Conv2D", floats(2, 5, 6, 7), floats(3, 2, 7, 16), **attrs)

    def factor(x: Any) -> Any:
        return tf.linalg.cholesky(tf.matmul(x, x, transpose_b=True) + tf.eye(3))

    yield gradient("Cholesky", factor, floats(3, 3))


def cases() -> Cases:
    for family in (sparse, ragged, matrices, others, smooth):
        yield from family()
