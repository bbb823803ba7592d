"""The rarer dtypes and corners of ops whose other cases are elsewhere."""

from typing import Any

import numpy as np

from cases.harness import FLOATS, REALS, Case, Cases, array, floats, op, values

HALVES = [1, 2, 2, 1]


def cases() -> Cases:
    yield from pooling()
    yield from resizing()
    yield from others()


def close(case: Case, dtype: str) -> Case:
    return case.within({"float16": 1e-2, "bfloat16": 5e-2}.get(dtype, 1e-5))


def pooling() -> Cases:
    flat: dict[str, Any] = {"ksize": HALVES, "strides": HALVES, "padding": "SAME"}
    for dtype in REALS:
        x, slope = values(dtype, 1, 3, 4, 2), values(dtype, 1, 3, 4, 2)
        margined = np.concatenate([x, x[:, 2:]], 1)
        largest = margined.reshape(1, 2, 2, 2, 2, 2).max((2, 4))
        yield op("MaxPoolGradGrad", x, largest, slope, **flat)
        yield op("MaxPoolGradGradV2", x, largest, slope, HALVES, HALVES, padding="SAME")
    yield op("MaxPoolGradGrad", x, largest, largest, **flat).fails()
    yield op("MaxPoolGradGrad", x, x, slope, **flat).fails()
    yield op("MaxPoolGradGrad", x, largest // 2, slope, **flat)

    solid: dict[str, Any] = {
        "ksize": [1, 2, 1, 2, 1],
        "strides": [1, 2, 1, 2, 1],
        "padding": "VALID",
    }
    for dtype in ("float32", "bfloat16"):
        x, slope = values(dtype, 2, 2, 3, 2, 2), values(dtype, 2, 1, 3, 1, 2)
        largest = x.max((1, 3), keepdims=True)
        yield op("MaxPool3D", x, **solid)
        yield op("MaxPool3DGrad", x, largest, slope, **solid)
        yield op("MaxPool3DGradGrad", x, largest, -x, **solid)
        yield close(op("AvgPool3D", x, **solid), dtype)
        yield close(op("AvgPool3DGrad", list(x.shape), slope, **solid), dtype)
    yield op("MaxPool3DGrad", x, largest, x, **solid).fails()
    ties = array([0, 1e-6, 0, -1, 2, 1, 2, 1.9999]).reshape(2, 2, 1, 2, 1)
    largest = ties.max((1, 3), keepdims=True)
    yield op("MaxPool3DGrad", ties, largest, floats(2, 1, 1, 1, 1), **solid)
    yield op("MaxPool3DGradGrad", ties, largest, floats(*ties.shape), **solid)


def resizing() -> Cases:
    for dtype in FLOATS:
        yield close(op("ResizeBilinearGrad", floats(1, 5, 3, 2), values(dtype, 1, 3, 4, 2)), dtype)
    yield op("ResizeBilinearGrad", floats(1, 0, 3, 2), floats(1, 3, 4, 2)).fails()
    for dtype in [*FLOATS, "uint8", "int8", "int32"]:
        yield close(op("ResizeNearestNeighborGrad", values(dtype, 1, 5, 3, 2), [3, 2]), dtype)


def others() -> Cases:
    weights, slope = values("int32", 2, 2, 2, 1), values("int32", 1, 3, 2, 1)
    yield op("Conv2DBackpropInput", [1, 3, 2, 2], weights, slope, padding="SAME", strides=[1] * 4)
    for dtype in ("float16", "bfloat16"):
        x, weights = values(dtype, 1, 2, 3, 2, 2), values(dtype, 2, 2, 1, 2, 3)
        yield close(op("Conv3D", x, weights, padding="SAME", strides=[1] * 5), dtype)
    plain: dict[str, Any] = {"padding": "SAME", "strides": [1] * 4}
    yield op("Conv2D", floats(1, 3, 3, 4), floats(2, 2, 2, 0), **plain)
    yield op("Conv2D", floats(1, 3, 3, 2), floats(0, 2, 2, 1), **plain).fails()
    x, across = floats(1, 1, 1, 1), plain | {"strides": [2, 1, 1, 1]}
    for name in ("Conv2D", "DepthwiseConv2dNative"):
        yield op(name, x, x, **across).fails()
        yield op(f"{name}BackpropInput", [1] * 4, x, x, **across).fails()
        yield op(f"{name}BackpropFilter", x, [1] * 4, x, **across).fails()
    x = array([np.inf, 1, 2, 3]).reshape(2, 1, 1, 2)
    yield op("FusedBatchNorm", x, *floats(4, 2)).within(1e-5)
    yield op("FusedBatchNorm", x, *floats(3, 2), 1.0).fails()
    yield op("ScatterNd", [[2], [0], [2]], array(["a", "b", "c"]), [4])
    weights, slope = floats(2, 2, 2, 1), floats(1, 3, 2, 1)
    yield close(op("Conv2DBackpropInput", [1, 3, 2, 2], weights, slope, **plain), "float32")
