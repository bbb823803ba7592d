"""The gradients of arithmetic, reductions and products."""

from typing import Any

import tensorflow as tf

from cases.harness import Cases, array, floats, gradient, ints, op_gradient

ANYWHERE = ["Neg", "Square", "Exp", "Expm1", "Sigmoid", "Tanh", "Sin", "Cos", "Sinh", "Cosh"]
POSITIVE = ["Sqrt", "Rsqrt", "Log", "Log1p", "Reciprocal", "Inv"]
SMALL = ["Tan", "Asin", "Acos", "Atan", "Asinh", "Atanh"]
SLOPES = ["TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad", "ReciprocalGrad", "InvGrad"]
BROADCASTS: list[tuple[Any, Any]] = [
    ((2, 3), (2, 3)),
    ((2, 3), (3,)),
    ((), (2, 3)),
    ((2, 1, 3), (4, 1)),
    ((1, 3), (2, 1)),
    ((0, 3), (1, 3)),
]


def positive(*shape: int, dtype: str = "float32") -> Any:
    return floats(*shape, low=0.5, dtype=dtype)


def unary() -> Cases:
    for dtype in ("float32", "complex128"):
        yield from (op_gradient(name, floats(5, dtype=dtype)) for name in ANYWHERE)
        yield from (op_gradient(name, positive(5, dtype=dtype)) for name in POSITIVE)
        yield from (op_gradient(x, floats(5, low=-0.8, high=0.8, dtype=dtype)) for x in SMALL)
        yield op_gradient("Acosh", floats(5, low=1.2, dtype=dtype))
    yield from (op_gradient(name, positive(5), order=2) for name in ["Tanh", "Exp", *POSITIVE])
    yield from (op_gradient(name, positive(5), floats(5)) for name in SLOPES)
    z = positive(3, dtype="complex128"), floats(3, dtype="complex128")
    yield from (op_gradient(name, *z) for name in SLOPES)
    for name in ("Abs", "Sign", "Erf", "Erfc", "Floor", "Ceil", "Rint", "Round"):
        yield op_gradient(name, floats(5))
    for name in ("Real", "Imag", "Angle", "ComplexAbs", "Conj"):
        yield op_gradient(name, floats(5, dtype="complex64"))
    for name in ("CheckNumerics", "CheckNumericsV2"):
        yield op_gradient(name, floats(3), message="checked")
    for dtype in ("float64", "float16", "complex64"):
        yield op_gradient("Cast", floats(3), DstT=tf.as_dtype(dtype))
    yield gradient("through an integer", lambda x: tf.cast(tf.argmax(x), tf.float32), floats(3))
    for dtype in ("float16", "bfloat16"):
        yield op_gradient("Square", floats(4, dtype=dtype)).within(1e-2)


def binary() -> Cases:
    for a, b in BROADCASTS:
        yield from (op_gradient(name, floats(*a), positive(*b)) for name in ("AddV2", "Mul"))
    names = ["Add", "Sub", "Div", "RealDiv", "DivNoNan", "MulNoNan", "SquaredDifference", "Pow"]
    names += ["Maximum", "Minimum", "FloorMod", "FloorDiv", "TruncateDiv", "Atan2", "NextAfter"]
    for name in [*names, "Xdivy", "Xlogy", "Xlog1py", "Complex"]:
        yield op_gradient(name, positive(2, 1, 3), positive(4, 1))
    for name in ("Mul", "RealDiv", "DivNoNan", "Pow"):
        z = [positive(*shape, dtype="complex128") for shape in ((2, 3), (3,))]
        yield op_gradient(name, *z)
        yield op_gradient(name, positive(2, 3), positive(3), order=2)
    for name in ("DivNoNan", "MulNoNan", "Maximum", "Minimum"):
        yield op_gradient(name, [0.0, 1.0, 2.0, 0.0], [0.0, 0.0, 2.0, 3.0])
    for name in ("Xdivy", "Xlogy", "Xlog1py"):
        yield op_gradient(name, [0.0, 0.0, 2.0], [0.0, 1.0, 3.0])
    yield op_gradient("Pow", [-2.0, 0.0, 3.0], [2.0, 2.0, 0.5])
    yield gradient("one input twice", lambda x: x * x + x, floats(2, 3), order=2)
    yield op_gradient("AddN", [floats(3), floats(3), floats(3)])
    yield op_gradient("Select", [True, False], floats(2, 3), floats(2, 3))
    yield op_gradient("SelectV2", [[True], [False]], floats(3), floats())
    yield op_gradient("ClipByValue", floats(2, 4), -1.0, 0.5)
    yield op_gradient("ClipByValue", floats(6), floats(6, high=0), floats(6, low=0))


def reductions() -> Cases:
    for name in ("Sum", "Mean", "Prod", "Max", "Min", "EuclideanNorm"):
        yield from (op_gradient(name, floats(2, 3, 2), axes) for axes in (-2, [0, 2], [0, 1, 2]))
        yield op_gradient(name, floats(2, 3), array([1], "int64"), keep_dims=True)
    yield op_gradient("Sum", floats(), array([], "int32"))
    yield op_gradient("Mean", floats(0, 3), 1)
    yield op_gradient("Max", [[1.0, 3.0, 3.0], [2.0, 2.0, 2.0]], 1)
    yield op_gradient("Prod", [[0.0, 3.0, 2.0], [0.0, 2.0, 0.0]], 1)
    yield op_gradient("Prod", floats(2, 3, dtype="complex64"), 1)
    yield op_gradient("Prod", positive(2, 3), 1, order=2)
    for name in ("Cumsum", "Cumprod"):
        for exclusive, reverse in ((False, False), (True, False), (True, True)):
            yield op_gradient(name, positive(2, 4), 1, exclusive=exclusive, reverse=reverse)
    rows = [[1.0, 0.0], [2.0, 3.0], [2.0, 0.0], [4.0, 5.0], [0.0, 6.0]]
    for kind in ("Sum", "Mean", "Prod", "Max", "Min"):
        yield op_gradient(f"Segment{kind}", rows, [0, 0, 0, 2, 2])
    for kind in ("Sum", "Prod", "Max", "Min"):
        yield op_gradient(f"UnsortedSegment{kind}", rows, [2, 0, 0, -1, 2], 4)
    yield op_gradient("UnsortedSegmentSum", floats(2, 3, 2), ints(2, 3, high=3, dtype="int64"), 3)


def products() -> Cases:
    for flips_a, flips_b in ((False, False), (False, True), (True, False), (True, True)):
        a, b = (3, 2) if flips_a else (2, 3), (4, 3) if flips_b else (3, 4)
        z = [floats(*shape, dtype="complex64") for shape in (a, b, (2, *a), (2, 1, *b))]
        yield op_gradient("MatMul", z[0], z[1], transpose_a=flips_a, transpose_b=flips_b)
        yield op_gradient("BatchMatMulV2", z[2], z[3], adj_x=flips_a, adj_y=flips_b)
        yield op_gradient("BatchMatMulV2", z[2], z[1], adj_x=flips_a, adj_y=flips_b)
    yield op_gradient("MatMul", floats(2, 3), floats(3, 4), order=2)
    yield op_gradient("BatchMatMul", floats(2, 2, 3), floats(2, 3, 1))
    yield op_gradient("BatchMatMulV3", floats(2, 3), floats(2, 3, 1), Tout=tf.float32)
    einsums: dict[str, list[tuple[int, ...]]] = {
        "ij,jk->ik": [(2, 3), (3, 4)],
        "abc,cde->abde": [(2, 1, 3), (3, 2, 2)],
        "...ij,...jk->...ik": [(2, 1, 2, 3), (3, 3, 2)],
        "i...j,jk->k...i": [(2, 2, 3), (3, 4)],
        "i...,...i->...": [(3, 1), (2, 2, 3)],
        "ij,kl->i": [(2, 3), (2, 2)],
        "ii->": [(3, 3)],
        "iij->ji": [(2, 2, 3)],
        "...ij->...j": [(2, 2, 3)],
    }
    for equation, shapes in einsums.items():
        yield op_gradient("Einsum", [floats(*shape) for shape in shapes], equation=equation)
    z = [floats(2, 2, dtype="complex64") for _ in range(2)]
    yield op_gradient("Einsum", z, equation="ij,jk->ik")


def cases() -> Cases:
    for group in (unary, binary, reductions, products):
        yield from group()
