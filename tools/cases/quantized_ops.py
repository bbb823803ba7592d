"""Ops on quantized integers: those with ranges, and those with scales and zero points."""

from itertools import product
from typing import Any

import tensorflow as tf
from tensorflow.core.util.quantization import uniform_quant_ops_attr_pb2

from cases.harness import Array, Cases, floats, ints, op

LIMITS = {"quint8": (0, 255), "qint8": (-128, 127), "qint32": (-(2**31), 2**31 - 1)}


def levels(dtype: str, *shape: int, most: int = 2**31) -> Array:
    low, high = LIMITS[dtype]
    plain = ints(*shape, low=max(low, -most), high=min(high, most) + 1, dtype=dtype[1:])
    quantized: Array = plain.view(tf.as_dtype(dtype).as_numpy_dtype)
    return quantized


def bytes_of(*shape: int) -> Array:
    return levels("quint8", *shape)


def arithmetic() -> Cases:
    for (x, y), name in product(
        [((7,), (7,)), ((2, 3), ()), ((), (4,)), ((3, 4), (4,))], ["Add", "Mul"]
    ):
        yield op(f"Quantized{name}", bytes_of(*x), bytes_of(*y), -1.5, 4.0, -7.0, 0.3)
    yield op("QuantizedMul", bytes_of(2), bytes_of(2), 1.0, 1.0, -7.0, 0.3).fails()
    yield op("QuantizedAdd", bytes_of(2), bytes_of(3), 0.0, 1.0, -7.0, 0.3).fails()
    for dtype in ["quint8", "qint8"]:
        yield op(
            "QuantizedBiasAdd",
            levels(dtype, 2, 3, 4),
            levels(dtype, 4),
            -1.0,
            3.0,
            -0.5,
            0.2,
            out_type=tf.qint32,
        )
    yield op(
        "QuantizedBiasAdd", bytes_of(2, 3), bytes_of(4), -1.0, 3.0, -0.5, 0.2, out_type=tf.qint32
    ).fails()
    for dtype, name in product(["quint8", "qint32"], ["QuantizedRelu", "QuantizedRelu6"]):
        yield op(name, levels(dtype, 20), -5.0, 11.0, out_type=tf.as_dtype(dtype))
    for wide in [levels("qint32", 30), levels("qint32", 30, most=10**6)]:
        yield op("RequantizationRange", wide, -900.0, 1100.0)
        yield op("QuantizeDownAndShrinkRange", wide, -1000.0, 1000.0, out_type=tf.quint8)
        yield op("Requantize", wide, -1000.0, 1000.0, -0.4, 600.0, out_type=tf.quint8)
    yield op("Requantize", levels("qint32", 3), -1.0, 1.0, 0.5, 1.0, out_type=tf.quint8).fails()


def layers() -> Cases:
    ranges = -1.5, 4.0, -0.7, 0.3
    for a, b in product([False, True], repeat=2):
        left, right = bytes_of(*[3, 5][:: -1 if a else 1]), bytes_of(*[5, 4][:: -1 if b else 1])
        yield op("QuantizedMatMul", left, right, *ranges, transpose_a=a, transpose_b=b)
    yield op("QuantizedMatMul", bytes_of(2, 3), bytes_of(4, 2), *ranges).fails()
    for padding, step in product(["SAME", "VALID"], [1, 2]):
        window: dict[str, Any] = {"strides": [1, step, step, 1], "padding": padding}
        yield op("QuantizedConv2D", bytes_of(2, 6, 5, 3), bytes_of(3, 2, 3, 4), *ranges, **window)
        for name, dtype in product(["QuantizedAvgPool", "QuantizedMaxPool"], ["quint8", "qint8"]):
            yield op(name, levels(dtype, 2, 5, 4, 3), -1.0, 2.0, ksize=[1, 3, 2, 1], **window)
    yield op(
        "QuantizedConv2D", bytes_of(1, 6, 5, 3), bytes_of(3, 2, 2, 4), *ranges, **window
    ).fails()
    for scales in [False, True]:
        vectors = [
            part
            for bounds in [(-1.0, 1.0), (0.0, 4.0), (-2.0, 1.0), (0.0, 2.0)]
            for part in (bytes_of(3), *bounds)
        ]
        attrs = {
            "out_type": tf.qint32,
            "variance_epsilon": 0.01,
            "scale_after_normalization": scales,
        }
        yield op(
            "QuantizedBatchNormWithGlobalNormalization",
            bytes_of(1, 2, 3, 3),
            -3.0,
            5.0,
            *vectors,
            **attrs,
        )
    given = {"output_range_given": True, "given_y_min": -1.0, "given_y_max": 2.0}
    for attrs in [{}, given]:
        yield op("QuantizedInstanceNorm", bytes_of(2, 2, 4, 3), -3.0, 5.0, **attrs).each_within(
            1e-6
        )
    yield op("QuantizedInstanceNorm", bytes_of(2, 2, 4, 3), 5.0, 5.0).fails()


def moves() -> Cases:
    for dtype in ["quint8", "qint32"]:
        yield op("QuantizedReshape", levels(dtype, 2, 6), [3, -1], -1.0, 1.0)
        parts = [levels(dtype, 2, width, 2) for width in (1, 3, 2)]
        yield op("QuantizedConcat", 1, parts, [-1.0, -3.0, 0.5], [1.0, 3.0, 2.0])
    yield op("QuantizedReshape", bytes_of(2, 0), [0, -1], -1.0, 1.0)
    yield op("QuantizedReshape", bytes_of(2, 6), [5, -1], -1.0, 1.0).fails()
    yield op("QuantizedConcat", 0, [bytes_of(2, 2), bytes_of(2, 3)], [0.0, 0.0], [1.0, 1.0]).fails()
    flags: list[dict[str, bool]] = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    images = [bytes_of(2, 3, 4, 2), levels("qint32", 1, 3, 4, 2, most=10**6), floats(1, 3, 4, 2)]
    for image, attrs in product(images, flags):
        yield op("QuantizedResizeBilinear", image, [5, 3], -1.0, 1.0, **attrs).within(1e-6)
    yield op("QuantizedResizeBilinear", images[0], [0, 3], -1.0, 1.0).fails()


def spec(dtype: str, prefix: str = "", axis: int = -1) -> dict[str, int]:
    values = zip(["axis", "min_val", "max_val"], [axis, *LIMITS[dtype]], strict=True)
    return {f"{prefix}quantization_{name}": value for name, value in values}


def affine(*shape: int) -> tuple[Array, Array]:
    return floats(*shape, low=0.01, high=0.1), ints(*shape, low=-5, high=6)


def uniform() -> Cases:
    for dtype, (axis, shape) in product(LIMITS, [(-1, ()), (1, (3,))]):
        attrs = spec(dtype, axis=axis)
        yield op(
            "UniformQuantize",
            4 * floats(2, 3, 4),
            *affine(*shape),
            Tout=tf.as_dtype(dtype),
            **attrs,
        )
        yield op(
            "UniformDequantize",
            levels(dtype, 2, 3, 4, most=10**6),
            *affine(*shape),
            Tout=tf.float32,
            **attrs,
        )
        if dtype != "quint8":
            attrs = spec(dtype, "input_", axis) | spec("qint8", "output_")
            yield op(
                "UniformRequantize",
                levels(dtype, 2, 3, 4, most=200),
                *affine(*shape),
                *affine(),
                Tout=tf.qint8,
                **attrs,
            )
    yield op("UniformQuantize", floats(3), -0.5, 0, Tout=tf.qint8, **spec("qint8"))
    yield op(
        "UniformQuantize", floats(3), *affine(2), Tout=tf.qint8, **spec("qint8", axis=0)
    ).fails()

    def wide(*shape: int) -> Array:
        return levels("qint32", *shape, most=10**4)

    for axis, shape in [(-1, ()), (1, (3,))]:
        attrs = (
            spec("qint32", "lhs_", axis) | spec("qint32", "rhs_") | spec("qint32", "output_", axis)
        )
        yield op(
            "UniformQuantizedAdd",
            wide(2, 3),
            wide(1, 3),
            *affine(*shape),
            *affine(),
            *affine(*shape),
            **attrs,
        )
        bounds = wide(*shape), wide(*shape)
        yield op(
            "UniformQuantizedClipByValue",
            wide(2, 3),
            *bounds,
            *affine(*shape),
            **spec("qint32", axis=axis),
        )
    yield op("UniformQuantizedClipByValue", wide(3), wide(), wide(), -2.5, 0, **spec("qint32"))


def uniform_products() -> Cases:
    def both(name: str, left: list[int], right: list[int], axes: list[int], **attrs: Any) -> Cases:
        for is_each in [False, True]:
            shape, (own, result) = [right[axes[0]]] * is_each, axes if is_each else (-1, -1)
            weights, extra = (levels("qint8", *right), affine(*shape)), spec("qint8", "rhs_", own)
            yield op(
                f"{name}Hybrid",
                floats(*left),
                weights[0],
                *weights[1],
                Tout=tf.float32,
                **extra,
                **attrs,
            ).within(1e-6)
            extra |= spec("qint8", "lhs_") | spec("qint32", "output_", result)
            yield op(
                name,
                levels("qint8", *left),
                weights[0],
                *affine(),
                *weights[1],
                *affine(*shape),
                Tout=tf.qint32,
                **extra,
                **attrs,
            )

    yield from both("UniformQuantizedDot", [3, 5], [5, 4], [1, 1])
    yield from (case.fails() for case in both("UniformQuantizedDot", [3, 5], [4, 4], [1, 1]))
    name = "UniformQuantizedConvolution"
    yield from both(name, [2, 3, 5, 4], [4, 3, 2, 3], [0, 1], padding="VALID")
    yield from both(
        name,
        [1, 4, 7],
        [6, 2, 3],
        [0, 1],
        padding="SAME",
        window_strides=[2],
        feature_group_count=2,
    )
    yield from (
        case.fails() for case in both(name, [1, 2, 5], [4, 2, 2], [0, 1], padding="EXPLICIT")
    )
    yield from both(name, [4, 2, 5], [4, 2, 2], [0, 1], padding="VALID", batch_group_count=2)
    numbers = uniform_quant_ops_attr_pb2.UniformQuantizedConvolutionDimensionNumbersAttr(
        input_feature_dimension=3,
        input_spatial_dimensions=[1, 2],
        kernel_input_feature_dimension=2,
        kernel_output_feature_dimension=3,
        kernel_spatial_dimensions=[0, 1],
        output_feature_dimension=3,
        output_spatial_dimensions=[1, 2],
    )
    steps = {"lhs_dilation": [2, 1], "rhs_dilation": [1, 2], "explicit_padding": [1, 0, 2, 1]}
    yield from both(
        name,
        [2, 4, 5, 3],
        [3, 2, 3, 4],
        [3, 3],
        padding="EXPLICIT",
        dimension_numbers=numbers.SerializeToString(),
        **steps,
    )


def cases() -> Cases:
    for family in (arithmetic, layers, moves, uniform, uniform_products):
        yield from family()
