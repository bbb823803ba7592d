"""The gradients of layers and losses, and the ops that exist only for those."""

from typing import Any

import tensorflow as tf

from cases.harness import Cases, Slopes, floats, gradient, op, op_gradient

raw = tf.raw_ops
ACTIVATIONS = ["Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign"]


def dense_loss(logits: Any, labels: Any) -> Slopes:
    return Slopes(raw.SoftmaxCrossEntropyWithLogits(features=logits, labels=labels)[0], logits)


def frozen_norm(x: Any, scale: Any, offset: Any, mean: Any, variance: Any) -> Slopes:
    inputs = {"x": x, "scale": scale, "offset": offset, "mean": mean, "variance": variance}
    y = raw.FusedBatchNormV3(**inputs, is_training=False)[0]
    formula = (x - mean) * scale * tf.math.rsqrt(variance + 1e-4) + offset
    return Slopes(y, list(inputs.values()), same_as=formula)


def activations() -> Cases:
    for name in ACTIVATIONS:
        yield op_gradient(name, floats(9, low=-3, high=8))
        yield op_gradient(f"{name}Grad", floats(9), floats(9, low=-0.9, high=3))
    yield op_gradient("LeakyRelu", floats(5), alpha=-0.5)
    yield op_gradient("BiasAdd", floats(2, 2, 3), floats(3))
    yield op_gradient("BiasAdd", floats(2, 3, 2, 2), floats(3), data_format="NCHW")
    yield op_gradient("BiasAddV1", floats(2, 3), floats(3))
    yield op_gradient("BiasAddGrad", floats(2, 2, 3))
    yield from (op_gradient(x, floats(2, 4), order=2) for x in ("Softmax", "LogSoftmax", "L2Loss"))
    labels = [[0.2, 0.8, 0.0], [0.0, 0.0, 1.0]]
    yield gradient("dense loss", dense_loss, floats(2, 3), labels, order=2)
    yield gradient("by labels", lambda x, p: dense_loss(x, p).ys, floats(2, 3), labels)
    yield op_gradient("SparseSoftmaxCrossEntropyWithLogits", floats(2, 3), [2, 0])
    yield from (op_gradient("TopKV2", floats(*shape), 2) for shape in ((5,), (2, 2, 4)))


def convolutions() -> Cases:
    kinds: list[tuple[str, str, list[int], list[int], int]] = [
        ("Conv2D", "", [2, 5, 4, 2], [2, 3, 2, 3], 3),
        ("DepthwiseConv2dNative", "", [2, 5, 4, 2], [2, 3, 2, 2], 4),
        ("Conv3D", "V2", [1, 3, 4, 3, 2], [2, 2, 1, 2, 2], 2),
    ]
    for name, version, images, weights, depth in kinds:
        attrs: dict[str, Any] = {"strides": [1, *[2] * (len(images) - 2), 1], "padding": "SAME"}
        x, w = floats(*images), floats(*weights)
        slope = floats(images[0], *[(size + 1) // 2 for size in images[1:-1]], depth)
        yield op_gradient(name, x, w, **attrs)
        yield op_gradient(f"{name}BackpropInput{version}", images, w, slope, **attrs)
        yield op_gradient(f"{name}BackpropFilter{version}", x, weights, slope, **attrs)
    attrs = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 0, 2, 1, 0, 0]}
    yield op_gradient("Conv2D", floats(1, 3, 3, 2), floats(2, 2, 2, 1), strides=[1] * 4, **attrs)


def pooling() -> Cases:
    for kind, shape in (("", [2, 4, 3, 2]), ("3D", [1, 3, 2, 3, 2])):
        sizes = [1, *[2] * (len(shape) - 2), 1]
        attrs: dict[str, Any] = {
            "ksize": sizes,
            "strides": [1, 2, *[1] * (len(shape) - 2)],
            "padding": "SAME",
        }
        x = tf.reshape(tf.cos(tf.range(float(tf.TensorShape(shape).num_elements()))), shape).numpy()
        y = getattr(raw, f"MaxPool{kind}")(input=x, **attrs).numpy()
        yield from (op_gradient(f"{name}Pool{kind}", x, **attrs) for name in ("Max", "Avg"))
        yield op_gradient(f"AvgPool{kind}Grad", shape, floats(*y.shape), **attrs)
        for name, like in ((f"MaxPool{kind}Grad", y), (f"MaxPool{kind}GradGrad", x)):
            yield op(name, x, y, floats(*like.shape), **attrs).within(1e-6)
            yield op_gradient(name, x, y, floats(*like.shape), **attrs)
        if not kind:
            lists = attrs["ksize"], attrs["strides"]
            yield op_gradient("MaxPoolV2", x, *lists, padding="SAME")
            yield op_gradient("MaxPoolGradV2", x, y, floats(*y.shape), *lists, padding="SAME")
            yield op("MaxPoolGradGradV2", x, y, floats(*shape), *lists, padding="SAME")


def resizing() -> Cases:
    for attrs in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
        x, slope = floats(2, 3, 4, 2), floats(2, 5, 3, 2)
        yield op_gradient("ResizeBilinear", x, [5, 3], **attrs)
        yield op_gradient("ResizeNearestNeighbor", x, [5, 3], **attrs)
        yield op("ResizeBilinearGrad", slope, x.astype("float64"), **attrs).within(1e-6)
        yield op("ResizeNearestNeighborGrad", slope, [3, 4], **attrs).within(1e-6)
    yield op("ResizeNearestNeighborGrad", floats(1, 2, 2, 1), [0, 2]).fails()


def normalization() -> Cases:
    def normalize(version: str, **attrs: Any) -> Any:
        def function(x: Any, scale: Any, offset: Any) -> Any:
            moments = {"mean": [0.5, -1.0], "variance": [2.0, 0.5]}
            norm = getattr(raw, f"FusedBatchNorm{version}")
            return norm(x=x, scale=scale, offset=offset, **moments, **attrs)[0]

        return function

    def slopes(version: str, is_training: bool) -> Any:
        def function(dy: Any, x: Any, scale: Any) -> Any:
            mean, variance = tf.nn.moments(tf.stop_gradient(x), [0, 1, 2])
            spaces = {"reserve_space_1": mean, "reserve_space_2": variance}
            spaces |= {"reserve_space_3": mean} if version == "V3" else {}
            slope = getattr(raw, f"FusedBatchNormGrad{version}")
            return slope(y_backprop=dy, x=x, scale=scale, is_training=is_training, **spaces)[:3]

        return function

    x = floats(2, 2, 3, 2)
    for version in ("", "V2", "V3"):
        for is_training in (True, False):
            function = normalize(version, is_training=is_training)
            yield gradient(f"FusedBatchNorm{version}", function, x, floats(2), floats(2))
            function = slopes(version, is_training)
            yield gradient(f"FusedBatchNormGrad{version}", function, floats(*x.shape), x, floats(2))
    function = normalize("V3", data_format="NCHW")
    yield gradient("channels first", function, x, floats(2), floats(2))
    vectors = floats(2), floats(2), floats(2), floats(2, low=0.5)
    yield gradient("by the moments", frozen_norm, x, *vectors, order=2)
    yield op_gradient("LRN", floats(1, 2, 2, 6), depth_radius=2, bias=2.0, alpha=0.3, beta=0.75)


def cases() -> Cases:
    for group in (activations, convolutions, pooling, resizing, normalization):
        yield from group()
