"""Every pattern that is fused, and near misses that must not be.

A case named `NAME: ...` must run a fused step of that name when it is optimized, and one named
`not NAME: ...` must not.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from cases.harness import Case, Cases, Run, fed, floats, graph

Layer = Callable[..., Any]


def weight(*shape: int, low: float = -1) -> Any:
    return tf.Variable(floats(*shape, low=low, high=1))


def model(name: str, layer: Layer, *inputs: Any) -> Case:
    """Runs `layer` with its first weights, and again after each has been assigned."""

    def build(*placeholders: Any) -> list[Run]:
        y = layer(*placeholders)
        weights = tf.compat.v1.global_variables()
        halve = [variable.assign(variable * 0.5).op for variable in weights]
        if not weights:
            return [Run(y)]
        return [Run(targets=[w.initializer for w in weights]), Run(y), Run(targets=halve), Run(y)]

    return graph(name, build, *inputs).within(1e-5)


def batch(*shape: int) -> Any:
    return fed(floats(*shape), [None, *shape[1:]])


def norm(x: Any, *shape: int) -> Any:
    mean, variance = weight(*shape), weight(*shape, low=0.2)
    return tf.nn.batch_normalization(x, mean, variance, weight(*shape), weight(*shape), 1e-3)


def fused_norm(x: Any) -> Any:
    gamma, beta, mean, variance = (weight(x.shape[-1], low=0.2) for _ in range(4))
    return tf.compat.v1.nn.fused_batch_norm(x, gamma, beta, mean, variance, is_training=False)[0]


def conv(x: Any, outputs: int, size: int = 3, stride: int = 1, padding: str = "SAME") -> Any:
    return tf.nn.conv2d(x, weight(size, size, x.shape[-1], outputs), stride, padding)


def dense(x: Any, outputs: int = 19) -> Any:
    return tf.nn.bias_add(x @ weight(x.shape[-1], outputs), weight(outputs))


def with_inner_tensor(x: Any) -> Any:
    sums = dense(x)
    return sums, tf.nn.relu(sums * weight(19))


def feeding_sums(x: Any) -> list[Run]:
    sums = x @ tf.constant(floats(5, 3))
    y = tf.nn.relu(sums + floats(3))
    return [Run(y), Run(y, {sums: floats(2, 3)})]


def convolutions() -> Cases:
    def padded(x: Any, margins: Any) -> Any:
        return conv(tf.pad(x, margins), 17, stride=2, padding="VALID")

    def depthwise(x: Any) -> Any:
        x = tf.pad(x, [[0, 0], [0, 1], [0, 1], [0, 0]])
        return tf.nn.depthwise_conv2d(x, weight(3, 3, 5, 2), [1, 2, 2, 1], "VALID")

    layers: dict[str, Layer] = {
        "norm and relu": lambda x: tf.nn.relu(norm(tf.nn.bias_add(conv(x, 7), weight(7)), 7)),
        "norm of rank 4": lambda x: tf.nn.relu6(norm(conv(x, 7, 1), 1, 1, 1, 7)),
        "fused norm": lambda x: tf.nn.leaky_relu(fused_norm(conv(x, 7))),
        "residual": lambda x: tf.nn.relu(x + norm(conv(x, 5), 5)),
        "two branches": lambda x: tf.nn.relu(conv(x, 6, 1) + conv(x, 6)),
        "padding": lambda x: padded(x, [[0, 0], [1, 2], [3, 0], [0, 0]]),
        "padded channels": lambda x: padded(x, [[0, 0], [1, 1], [1, 1], [0, 1]]),
        "padding twice": lambda x: conv(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3),
        "scale for each pixel": lambda x: conv(x, 6) * weight(6, 1),
        "groups": lambda x: tf.nn.conv2d(x, weight(2, 2, 1, 10), 1, "SAME") - weight(10),
    }
    for name, layer in layers.items():
        yield model(f"Convolution: {name}", layer, batch(2, 7, 6, 5))
    yield model("Convolution: wide", lambda x: tf.nn.relu(conv(x, 32)), batch(1, 13, 11, 32))
    yield model("Convolution: empty batch", layers["residual"], batch(0, 7, 6, 5))
    yield model("Depthwise: norm", lambda x: norm(depthwise(x), 10), batch(2, 7, 6, 5))
    sequence = fed(floats(2, 9, 5), [None, None, 5])
    yield model(
        "Convolution: one axis",
        lambda x: tf.nn.silu(tf.nn.conv1d(x, weight(3, 5, 4), 1, "SAME") + weight(4)),
        sequence,
    )


def products() -> Cases:
    layers: dict[str, Layer] = {
        "sigmoid": lambda x: tf.sigmoid(dense(x)),
        "transposed": lambda x: tf.tanh(tf.matmul(x, weight(3, 5), transpose_b=True)),
        "scalars": lambda x: (dense(x) - 0.5) / 3.0 * weight(1),
        "divided first": lambda x: x @ weight(5, 4) / weight(4, low=0.5),
        "subtracted from": lambda x: weight(19) - dense(x),
        "divisor": lambda x: weight(19) / (tf.exp(x) @ weight(5, 19, low=0.5)),
        "bias of higher rank": lambda x: dense(x) + weight(1, 1, 19),
        "one output": lambda x: dense(x, 1) + weight(3),
        "scale after residual": lambda x: (dense(x, 5) + x) * weight(5) + weight(5),
        "bias after residual": lambda x: tf.nn.relu(dense(x, 5) + x + weight(5)),
        "bias after activation": lambda x: tf.nn.relu(dense(x)) + weight(19),
        "doubled": lambda x: (lambda sums: sums + sums)(dense(x)),
        "inner tensor fetched": with_inner_tensor,
        "reshaped across rows": lambda x: tf.reshape(dense(x, 4), [-1, 6]) + weight(6),
    }
    for name, layer in layers.items():
        yield model(f"Dense: {name}", layer, batch(3, 5))
    yield graph("inner tensor fed", feeding_sums, batch(4, 5)).within(1e-5)
    for rows, others in ((3, 1), (1, 3)):
        inputs = batch(rows, 5), batch(others, 19)
        yield model("Dense: stretched residual", lambda x, y: tf.nn.relu(dense(x) + y), *inputs)
    crossed = fed(floats(2, 1, 5), [None, None, 5]), fed(floats(1, 2, 19), [None, None, 19])
    yield model("Dense: crossed residual", lambda x, y: tf.nn.relu(dense(x) + y), *crossed)
    yield model("wrong depth", lambda x: x @ weight(5, 4), fed(floats(2, 6), None)).fails()

    sequences: dict[str, Layer] = {
        "tensordot": lambda x: tf.nn.gelu(tf.tensordot(x, weight(6, 7), 1) + weight(7)),
        "batched": dense,
        "heads": lambda x: tf.einsum("abc,cde->abde", x, weight(6, 2, 3)) + weight(2, 3),
        "one bias a head": lambda x: tf.einsum("abc,cde->abde", x, weight(6, 2, 3)) + weight(2, 1),
        "ellipsis": lambda x: tf.einsum("...c,dc->...d", x, weight(4, 6)),
    }
    for name, layer in sequences.items():
        yield model(f"Dense: {name}", layer, fed(floats(2, 3, 6), [None, None, 6]))
    for name, equation, shape in (
        ("Dense: joined heads", "abc,bcd->ad", (3, 6, 4)),
        ("not Dense: permuted", "abc,cd->bad", (6, 4)),
        ("not Dense: batched weights", "abc,bcd->abd", (3, 6, 4)),
    ):
        yield model(name, partial(einsum, equation, shape), batch(2, 3, 6))


def einsum(equation: str, shape: tuple[int, ...], x: Any) -> Any:
    return tf.einsum(equation, x, weight(*shape))


def activations() -> Cases:
    layers: dict[str, Layer] = {
        "Activation: silu": tf.nn.silu,
        "Activation: gelu": tf.nn.gelu,
        "Activation: gelu by tanh": lambda x: tf.nn.gelu(x, approximate=True),
        "Activation: gelu by erf": lambda x: x * (0.5 * (1 + tf.math.erf(x / math.sqrt(2)))),
        "Activation: hard swish": lambda x: x * (tf.nn.relu6(x + 3) / 6),
        "Activation: hard swish, regrouped": lambda x: x * tf.nn.relu6(x + 3) * (1 / 6),
        "not Activation: another gate": lambda x: x * tf.sigmoid(-x),
        "not Activation: another constant": lambda x: x * (tf.nn.relu6(x + 3) / 6.01),
    }
    for name, layer in layers.items():
        yield model(name, layer, fed(floats(3, 37, low=-6, high=6), None))


def layer_norms() -> Cases:
    def by_moments(x: Any, axis: int = -1) -> Any:
        mean, variance = tf.nn.moments(x, [axis], keepdims=True)
        return tf.nn.batch_normalization(x, mean, variance, weight(21), weight(21), 1e-5)

    def by_hand(x: Any, other: Any = None) -> Any:
        centered = x - tf.reduce_mean(x, -1, keepdims=True)
        spread = centered if other is None else other - tf.reduce_mean(other, -1, keepdims=True)
        variance = tf.reduce_mean(tf.square(spread), -1, keepdims=True)
        return centered * tf.math.rsqrt(1e-3 + variance) * weight(21) + weight(21)

    x = batch(2, 3, 21)
    yield model("LayerNorm: moments", by_moments, x)
    yield model("LayerNorm: in place", lambda x: by_hand(-x), x)
    yield model("not LayerNorm: another axis", partial(by_moments, axis=1), x)
    yield model("not LayerNorm: another variance", lambda x: by_hand(x, x * 2), x)


def cells() -> Cases:
    def cell(gates: Any, old: Any, order: str = "ifgo") -> Any:
        part = dict(zip(order, tf.split(gates, 4, 1), strict=True))
        new = tf.sigmoid(part["f"]) * old + tf.sigmoid(part["i"]) * tf.tanh(part["g"])
        return new, tf.sigmoid(part["o"]) * tf.tanh(new)

    def recurrent(x: Any) -> Any:
        inputs, states, bias = weight(5, 12), weight(3, 12), weight(12)

        def step(state: Any, item: Any) -> Any:
            return cell(item @ inputs + state[1] @ states + bias, state[0])

        start = tf.zeros([tf.shape(x)[1], 3])
        return tf.scan(step, x, (start, start))

    for rows, old_rows in ((3, 3), (1, 3), (3, 1)):
        yield model("LstmCell: rows", cell, batch(rows, 44), batch(old_rows, 11))
    yield model("not LstmCell: order", partial(cell, order="igfo"), batch(2, 44), batch(2, 11))
    yield model("LstmCell: in a loop", recurrent, batch(4, 2, 5))
    for rows in (1, 3, 17):
        yield model("DenseAhead: rows", recurrent, fed(floats(4, rows, 5), [None, None, 5]))


def cases() -> Cases:
    for family in (convolutions, products, activations, layer_norms, cells):
        yield from family()
