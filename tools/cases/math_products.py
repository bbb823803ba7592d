"""Matrix products and Einstein sums."""

from itertools import product

import tensorflow as tf

from cases.harness import COMPLEX, FLOATS, Case, Cases, floats, ints, op, values

DTYPES = [*FLOATS, *COMPLEX, "int32", "int64"]
EQUATIONS: dict[str, list[list[int]]] = {
    "ij->ji": [[2, 3]],
    "ii->": [[3, 3]],
    "iji->ji": [[3, 2, 3]],
    "ij->iji": [[2, 3]],
    "i...->...": [[2, 3, 4]],
    "ij,jk->ki": [[2, 3], [3, 4]],
    "ji,kj->ik": [[3, 2], [4, 3]],
    "i,j->ij": [[2], [3]],
    "i,i->": [[5], [5]],
    ",i->i": [[], [3]],
    "ij,ij->ij": [[2, 3], [2, 3]],
    "aij,bjj->i": [[2, 3, 4], [2, 4, 4]],
    "abc,cde->abde": [[2, 3, 4], [4, 2, 3]],
    "aecd,abcd->acbe": [[2, 3, 2, 4], [2, 5, 2, 4]],
    "...ij,...jk->...ik": [[2, 1, 2, 3], [4, 3, 2]],
    "i...j,j->...i": [[2, 3, 4], [4]],
    "ij,jk->ik": [[2, 0], [0, 3]],
}


def close(case: Case, dtype: str = "float32") -> Case:
    return case.within({"float16": 2e-3, "bfloat16": 2e-2}.get(dtype, 2e-6))


def cases() -> Cases:
    for dtype in DTYPES:
        yield close(op("MatMul", values(dtype, 2, 5), values(dtype, 5, 3)), dtype)
        a, b = values(dtype, 2, 2, 3), values(dtype, 3, 2)
        yield close(op("BatchMatMulV2", a, b), dtype)
        yield close(op("Einsum", [a, b], equation="bij,jk->kbi"), dtype)
    for dtype, x, y in product(("float32", "complex64"), (False, True), (False, True)):
        a = values(dtype, *([2, 4, 3] if x else [2, 3, 4]))
        b = values(dtype, *([2, 5, 4] if y else [2, 4, 5]))
        yield close(op("MatMul", a[0], b[0], transpose_a=x, transpose_b=y))
        yield close(op("BatchMatMul", a, b, adj_x=x, adj_y=y))
        yield close(op("BatchMatMulV2", a, b[0], adj_x=x, adj_y=y))
    for rows, depth, columns in ((1, 70, 37), (29, 50, 1), (33, 67, 50), (2, 0, 3), (0, 2, 3)):
        yield close(op("MatMul", floats(rows, depth), floats(depth, columns)))
    yield close(op("BatchMatMulV2", floats(9, 1, 2, 3), floats(8, 3, 2)))
    yield close(op("BatchMatMulV2", floats(2, 3), floats(4, 3, 2)))
    yield op("BatchMatMulV2", floats(0, 2, 3), floats(1, 3, 2))
    yield close(op("BatchMatMulV3", floats(2, 2, 3), floats(3, 2), Tout=tf.float32))
    signed, unsigned = ints(2, 3, low=-128, dtype="int8"), ints(3, 2, high=256, dtype="uint8")
    yield op("BatchMatMulV3", signed, unsigned, Tout=tf.int32)
    yield op("MatMul", floats(2, 3), floats(2, 3)).fails()
    yield op("MatMul", floats(3), floats(3, 2)).fails()
    yield op("BatchMatMul", floats(1, 2, 3), floats(2, 3, 2)).fails()
    yield op("BatchMatMulV2", floats(3, 2, 3), floats(2, 3, 2)).fails()
    yield op("BatchMatMulV2", floats(3), floats(3, 2)).fails()
    for equation, shapes in EQUATIONS.items():
        yield close(op("Einsum", [floats(*shape) for shape in shapes], equation=equation))
    for equation in ("ij,ij->i", "ijk,jk->i", "...j,jk->k", "ij,jk", "ij->i"):
        yield op("Einsum", [floats(2, 3), floats(3, 4)], equation=equation).fails()
