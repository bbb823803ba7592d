"""Rarer convolutions, fractional pooling, order statistics, and ops of old graphs."""

from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from cases._legacy import answered_by, dated, dated_gradient
from cases.harness import (
    FLOATS,
    REALS,
    Case,
    Cases,
    array,
    fed,
    floats,
    gradient,
    ints,
    op,
    op_gradient,
    values,
)
from cases.harness.gradient import GradientCase

SAME = {"padding": "SAME", "strides": [1, 1, 1, 1]}
SOLID = {"padding": "SAME", "strides": [1, 2, 1, 2, 1]}
SEEDED = {"pooling_ratio": [1, 1.44, 2.3, 1], "deterministic": True, "seed": 3, "seed2": 4}


def cases() -> Cases:
    yield from general_convolutions()
    yield from mirrored_convolutions()
    yield from fractional_pooling()
    yield from order_statistics()
    yield from others()


def close(case: Case, dtype: str = "float32") -> Case:
    return case.within({"float16": 1e-2, "bfloat16": 5e-2}.get(dtype, 1e-5))


def general_convolutions() -> Cases:
    for dtype in [*FLOATS, "int32"]:
        yield close(op("Conv", values(dtype, 2, 4, 3, 2), values(dtype, 2, 2, 2, 3), **SAME), dtype)
    x, weights = floats(2, 5, 4, 2), floats(2, 2, 2, 3)
    yield close(op("Conv", x, weights, dilations=[1, 2, 1, 1], padding="VALID", strides=[1] * 4))
    margins = [0, 0, 1, 0, 2, 1, 0, 0]
    yield close(op("Conv", x, weights, **SAME | {"padding": "EXPLICIT"}, explicit_paddings=margins))
    yield close(op("Conv", floats(2, 2, 3, 3, 2), weights, batch_dims=2, **SAME))
    yield close(op("Conv", x[0], weights, batch_dims=0, **SAME))
    yield op("Conv", x[:0], weights, **SAME)
    yield op("Conv", x[0], weights, **SAME).fails()
    yield op("Conv", x, floats(2, 2, 1, 2), **SAME).fails()
    yield op("Conv", x, weights, padding="SAME", strides=[2, 1, 1, 1]).fails()
    yield op("Conv", x, weights, **SOLID).fails()
    grouped = op("Conv", x, floats(2, 2, 1, 4), groups=2, **SAME)
    yield close(answered_by(lambda x, w: tf.nn.conv2d(x, w, **SAME), grouped))
    first = op("Conv", floats(1, 2, 4, 3), weights, data_format="CHANNELS_FIRST", **SAME)
    yield close(answered_by(channels_first, first))
    for dtype in ("float32", "float64"):
        x, weights = values(dtype, 1, 3, 3, 4, 2), values(dtype, 2, 3, 2, 2, 3)
        yield close(op("Conv", x, weights, **SOLID))
        for name in ("Conv3DBackpropInput", "Conv3DBackpropFilter"):
            yield close(dated(op(name, x, weights, values(dtype, 1, 2, 3, 2, 3), **SOLID), 9))
            yield dated(op(name, x, weights, x, **SOLID), 9).fails()


def channels_first(x: Any, weights: Any) -> Any:
    return tf.transpose(tf.nn.conv2d(tf.transpose(x, [0, 2, 3, 1]), weights, **SAME), [0, 3, 1, 2])


def mirrored_convolutions() -> Cases:
    margins = fed([[0, 0], [1, 2], [2, 0], [0, 0]], [4, 2])
    versions: dict[str, list[Any]] = {"FusedPadConv2D": [], "FusedResizeAndPadConv2D": [[5, 3]]}
    for name, size in versions.items():
        for dtype, mode in zip(FLOATS, ["REFLECT", "SYMMETRIC", "REFLECT"], strict=False):
            x, weights = values(dtype, 1, 3, 4, 2), values(dtype, 3, 2, 2, 2)
            yield close(op(name, x, *size, margins, weights, mode=mode, **SAME), dtype)
        x, weights = floats(1, 3, 4, 2), floats(3, 2, 2, 2)
        # TensorFlow's fused kernel reads rows of the first image for the others.
        batched = op(name, floats(2, 3, 4, 2), *size, margins, weights, mode="REFLECT", **SAME)
        yield close(answered_by(unfused, batched))
        attrs: dict[str, Any] = {"mode": "REFLECT", "padding": "VALID", "strides": [1, 2, 2, 1]}
        corners = {"resize_align_corners": True} if size else {}
        yield close(op(name, x, *size, margins, weights, **attrs, **corners))
        for wrong in ([[0, 0], [5, 0], [0, 0], [0, 0]], [[0, 0], [-1, 0], [0, 0], [0, 0]], [0, 0]):
            yield op(name, x, *size, fed(wrong, np.shape(wrong)), weights, **attrs).fails()
        yield op(name, x, *size, margins, floats(3, 2, 1, 2), **attrs).fails()
        yield op(name, x[:0], *size, margins, weights, **attrs).fails()


def unfused(x: Any, *others: Any) -> Any:
    *size, margins, weights = others
    resized = tf.raw_ops.ResizeBilinear(images=x, size=size[0]) if size else x
    return tf.nn.conv2d(tf.pad(resized, margins, "REFLECT"), weights, **SAME)


def fractional_pooling() -> Cases:
    for name in ("FractionalMaxPool", "FractionalAvgPool"):
        for at, dtype in enumerate(["float32", "float64", "int32", "int64"]):
            attrs = {"pseudo_random": at % 2 == 1, "overlapping": at // 2 == 1, **SEEDED}
            yield close(op(name, values(dtype, 2, 11, 8, 2), **attrs))
            yield op_gradient(name, floats(1, 7, 7, 2), **attrs)
        x = floats(1, 6, 7, 1)
        yield op(name, x, pooling_ratio=[1, 1.5, 1.5, 1]).any_values()
        yield close(op(name, x, pooling_ratio=[1, 2, 7, 1], pseudo_random=True))
        for ratio in ([1, 0.5, 1, 1], [1, 9, 1, 1], [2, 1, 1, 1], [1] * 5):
            yield op(name, x, pooling_ratio=ratio).fails()
        yield op(name, x, pooling_ratio=[1, 2, 2, 1], seed=1).fails()
        yield from (op(name, wrong, **SEEDED).fails() for wrong in (x[0], x[:0]))
    x, cuts = ints(1, 3, 2, 1), [[0, 1, 3], [0, 2]]
    largest, slope = np.stack([x[:, :1].max(2), x[:, 1:].max((1, 2))[None]], 1), ints(1, 2, 1, 1)
    yield op("FractionalMaxPoolGrad", x, largest, slope, *cuts)
    yield op("FractionalMaxPoolGrad", x, largest + 1, slope, *cuts).fails()
    yield op("FractionalMaxPoolGrad", x[0], largest, slope, *cuts).fails()
    yield op("FractionalMaxPoolGrad", x, largest, slope, cuts[0], cuts[1:]).fails()
    yield op("FractionalAvgPoolGrad", [1, 3, 2, 1], slope * 7, *cuts, overlapping=True)
    yield op("FractionalAvgPoolGrad", [3, 2, 1], slope, *cuts).fails()
    yield op("FractionalAvgPoolGrad", [1, 3, 2, 1], slope, [0, 1], [0, 2]).fails()


def order_statistics() -> Cases:
    for dtype in REALS:
        yield op("NthElement", values(dtype, 2, 3, 9), 2, reverse="int" in dtype)
    yield op("NthElement", floats(0, 4), 3)
    for x, n in [(floats(4), 4), (floats(4), -1), (1.0, 0), (floats(4), [1])]:
        yield op("NthElement", x, n).fails()
    yield op_gradient("NthElement", array([[1.0, 2, 2, 3], [4, 3, 2, 1]]), 1)

    for dtype, output in [
        *zip(FLOATS, FLOATS, strict=True),
        ("int16", "float32"),
        ("int64", "float64"),
    ]:
        yield close(op("IsotonicRegression", values(dtype, 3, 6), output_dtype=output), dtype)
    yield op("IsotonicRegression", [[3.0, 3, 1, 2, 1.5]])
    yield from (op("IsotonicRegression", floats(*shape)) for shape in ([], [0, 3], [2, 0]))
    yield op_gradient("IsotonicRegression", floats(3, 6))

    x = np.random.RandomState(0).permutation(24).astype("float32").reshape(4, 6)
    known = fed(x, x.shape)
    for dtype in ("float32", "float16"):
        yield op("ApproxTopK", fed(x.astype(dtype), x.shape), k=3)
    yield op("ApproxTopK", known, k=7).fails()
    yield op("ApproxTopK", known, k=2, recall_target=1.5).fails()
    yield answered_by(
        least_two, op("ApproxTopK", known, k=2, is_max_k=False, reduction_dimension=0)
    )
    yield op_gradient("ApproxTopK", known, k=2)


def least_two(x: Any) -> Any:
    largest, places = tf.math.top_k(-tf.transpose(x), 2)
    return -tf.transpose(largest), tf.transpose(places)


def others() -> Cases:
    sampled = array([7, 3, 5, 3], "int64")
    yield op("ComputeAccidentalHits", [[3, 4], [9, 9], [5, 7]], sampled, num_true=2)
    yield op("ComputeAccidentalHits", [[1]], sampled[:0], num_true=1)
    yield op("ComputeAccidentalHits", [[3, 4]], sampled, num_true=1).fails()
    yield op("ComputeAccidentalHits", [[3]], sampled[None], num_true=1).fails()

    name = "BatchNormWithGlobalNormalization"
    for dtype, is_scaled in [("float32", True), ("float64", False), ("float16", True)]:
        given = [values(dtype, 2, 2, 1, 3), *floats(4, 3, low=0.5, dtype=dtype)]
        attrs = {"variance_epsilon": 0.01, "scale_after_normalization": is_scaled}
        yield close(dated(op(name, *given, **attrs), 8), dtype)
        if dtype != "float16":
            yield dated_gradient(name, 8, *given, **attrs)
    yield dated(op(name, floats(2, 3), *floats(4, 3), **attrs), 8).fails()
    yield answered_by(lambda x, k: tf.math.top_k(x, k), dated(op("TopK", floats(2, 5), k=2), 6))
    yield first_top_k_gradient()


def first_top_k_gradient() -> Case:
    """TensorFlow cannot run `TopK`, so it differentiates `TopKV2` in that node's place."""
    case = gradient("TopK", lambda x: tf.math.top_k(x, 2, name="top").values, floats(2, 5))
    assert isinstance(case, GradientCase)
    stored = case.forward()
    node = next(node for node in stored.graph_def.node if node.name == "top")
    node.op, node.attr["k"].i, stored.graph_def.versions.producer = "TopK", 2, 6
    del node.input[1], node.attr["Tk"], node.attr["index_type"]
    return replace(case, forward=lambda: replace(stored, differentiated_ops=["TopK"]))
