"""Matrices in compressed sparse row form."""

from functools import partial
from itertools import product
from typing import Any

import numpy as np
import tensorflow as tf

from cases._state import call, ranked
from cases.harness import Array, Cases, array, floats, graph

TYPES = ["float32", "float64", "complex64", "complex128"]


def thinned(*shape: int, dtype: str = "float32") -> Array:
    return array(floats(*shape, dtype=dtype) * (floats(*shape) > 0.3), dtype)


def compress(x: Any) -> Any:
    x = ranked(x)
    return call("DenseToCSRSparseMatrix", x, tf.where(tf.not_equal(x, 0)))


def parts(matrix: Any, dtype: Any) -> list[Any]:
    kinds = ["CSRSparseMatrixToDense", "CSRSparseMatrixToSparseTensor"]
    return [*(call(kind, matrix, type=dtype) for kind in kinds), call("SparseMatrixNNZ", matrix)]


def conversions() -> Cases:
    def convert(x: Any) -> list[Any]:
        x = ranked(x)
        indices = tf.where(tf.not_equal(x, 0))
        sparse = indices, tf.gather_nd(x, indices), tf.shape(x, tf.int64)
        matrix = call("SparseTensorToCSRSparseMatrix", *sparse)
        turned = call("SparseMatrixTranspose", compress(x), type=x.dtype, conjugate=True)
        rows = call("CSRSparseMatrixComponents", matrix, len(x.shape) - 2, type=x.dtype)
        return [parts(matrix, x.dtype), parts(turned, x.dtype), rows]

    for dtype, shape in product(TYPES, [(3, 5), (2, 4, 3)]):
        yield graph(f"convert {dtype} {shape}", convert, thinned(*shape, dtype=dtype))
    yield graph("convert zeros", convert, np.zeros((2, 3), np.float32))

    def component(x: Any) -> Any:
        return call("CSRSparseMatrixComponents", compress(x), 2, type=x.dtype)

    yield graph("no such matrix", component, thinned(2, 2, 2)).fails()


def products() -> Cases:
    def multiply(attrs: dict[str, bool], a: Any, b: Any) -> list[Any]:
        both = call("SparseMatrixSparseMatMul", compress(a), compress(b), type=a.dtype, **attrs)
        outputs = {"transpose_output": True, "conjugate_output": True}
        by_dense = [
            call("SparseMatrixMatMul", compress(a), ranked(b), **attrs, **more)
            for more in ({}, outputs)
        ]
        return [parts(both, a.dtype), by_dense]

    for at, (a, b) in enumerate(
        product(["", "transpose_a", "adjoint_a"], ["", "transpose_b", "adjoint_b"])
    ):
        batch, dtype = [2] * (at % 2), TYPES[at % 4]
        left = thinned(*batch, *[3, 5][:: -1 if a else 1], dtype=dtype)
        right = thinned(*batch, *[5, 4][:: -1 if b else 1], dtype=dtype)
        attrs = {name: True for name in (a, b) if name}
        yield graph(f"multiply {dtype} {attrs}", partial(multiply, attrs), left, right).within(1e-6)
    misfit = thinned(2, 3), thinned(4, 2)
    yield graph(
        "misfit",
        lambda a, b: multiply(
            {}, *(tf.boolean_mask(x, x[:, 0] < 9) for x in (ranked(a), ranked(b)))
        ),
        *misfit,
    ).fails()


def factors() -> Cases:
    def factorize(x: Any, order: Any) -> list[Any]:
        factor = call("SparseMatrixSparseCholesky", compress(x), ranked(order), type=x.dtype)
        return parts(factor, x.dtype)

    def fill(x: Any) -> list[Any]:
        order = call("SparseMatrixOrderingAMD", compress(x))
        return [tf.sort(order), factorize(x, order)[-1]]

    for dtype, batch in zip(TYPES, [(), (2,), (), (2,)], strict=True):
        lower = np.tril(thinned(*batch, 6, 6, dtype=dtype), -1)
        definite = array(lower + np.conj(np.swapaxes(lower, -1, -2)) + 12 * np.eye(6), dtype)
        order = array(np.broadcast_to([2, 0, 5, 1, 3, 4], (*batch, 6)), "int32")
        yield graph(f"Cholesky {dtype}", factorize, definite, order).within(1e-6)
    yield graph("indefinite", factorize, -np.eye(2, dtype=np.float32), array([0, 1])).fails()
    # Any good order takes the hub of an arrow late, and then nothing fills in.
    arrow = 9 * np.eye(7, dtype=np.float32)
    arrow[0, 1:] = arrow[1:, 0] = 1
    yield graph("order of an arrow", fill, arrow)
    yield graph("orders of a batch", fill, np.stack([arrow, arrow[::-1, ::-1]]))


def cases() -> Cases:
    for family in (conversions, products, factors):
        yield from family()
