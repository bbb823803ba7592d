"""Every pattern that is fused, and near misses that must not be.

A case named `NAME: ...` must run a fused step of that name when it is optimized, and one named
`not NAME: ...` must not.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from cases._state import Variable, call
from cases.harness import INDICES, Case, Cases, Run, fed, floats, gradient, graph, ints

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


def opened(name: str, layer: Layer, *inputs: Any) -> Case:
    """Runs `layer` whole, then with each of its inner f32 tensors fetched too, and then fed."""

    def build(*placeholders: Any) -> list[Run]:
        y, varying, inner = layer(*placeholders), {x.op for x in placeholders}, []
        for node in y.graph.get_operations():
            if any(x.op in varying for x in node.inputs) and node is not y.op:
                varying.add(node)
                inner += [x for x in node.outputs if x.dtype == tf.float32]
        start = Run(targets=tf.compat.v1.global_variables_initializer())
        fetching = [Run([y, x]) for x in inner]
        return [start, Run(y), *fetching, *(Run(y, {x: floats(*x.shape, low=0.1)}) for x in inner)]

    return graph(f"{name}, opened", build, *inputs).within(1e-5)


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
    yield opened("Convolution: residual", layers["residual"], floats(1, 3, 2, 5))
    yield model("Convolution: empty batch", layers["residual"], batch(0, 7, 6, 5))
    yield model("Depthwise: norm", lambda x: norm(depthwise(x), 10), batch(2, 7, 6, 5))
    sequence = fed(floats(2, 9, 5), [None, None, 5])
    yield model(
        "Convolution: one axis",
        lambda x: tf.nn.silu(tf.nn.conv1d(x, weight(3, 5, 4), 1, "SAME") + weight(4)),
        sequence,
    )


def stacks() -> Cases:
    def depthwise(x: Any, size: int = 3, stride: int = 1) -> Any:
        channels = x.shape[-1]
        sums = tf.nn.depthwise_conv2d(
            x, weight(size, size, channels, 1), [1, stride, stride, 1], "SAME"
        )
        return tf.nn.relu6(sums + weight(channels))

    def block(x: Any, width: int = 7, stride: int = 1) -> Any:
        return conv(depthwise(tf.nn.relu6(conv(x, width, 1)), 3, stride), x.shape[-1], 1)

    layers: dict[str, Layer] = {
        "ConvolutionStack: residual": lambda x: x + block(x),
        "ConvolutionStack: strided": partial(block, stride=2),
        "ConvolutionStack: separable": lambda x: conv(depthwise(x, 5), 3, 1),
        "ConvolutionStack: ends depthwise": lambda x: depthwise(conv(x, 3)),
        "not ConvolutionStack: inner residual": lambda x: depthwise(x + conv(x, 2)),
    }
    for name, layer in layers.items():
        yield model(name, layer, batch(2, 7, 6, 2))
    yield model("ConvolutionStack: empty batch", block, batch(0, 7, 6, 2))
    yield opened("ConvolutionStack: residual", lambda x: x + block(x, 3), floats(1, 3, 2, 2))
    inputs = batch(1, 3, 4, 2), batch(2, 3, 4, 2)
    yield model("ConvolutionStack: stretched residual", lambda x, y: block(x) + y, *inputs)

    def in_bands(x: Any, stride: int) -> Any:
        """Its inner images are too large for any cache, yet the fixture stays small."""
        x = tf.tile(x, [1, 19, 17, 1])
        y = block(x, 96, stride)
        return (x + y if stride == 1 else y)[:, :, ::29]

    for stride in (1, 2):
        yield model("ConvolutionStack: bands", partial(in_bands, stride=stride), batch(1, 5, 7, 2))


def strides() -> Cases:
    def bottleneck(x: Any) -> Any:
        inner = tf.nn.relu(conv(tf.nn.relu(conv(x, 2, 1)), 2))
        return tf.nn.relu(x + conv(inner, 3, 1))

    def shrunk(x: Any, other: Layer = lambda x: conv(x, 2, 1, 2)) -> Any:
        x = bottleneck(x)
        return conv(x, 2, 1, 2) - other(x)

    for size in ((7, 6), (1, 2), (8, 9)):
        yield model("Subsample: two readers", shrunk, batch(2, *size, 3))
    yield opened("Subsample: two readers", shrunk, floats(1, 3, 2, 3))
    others: dict[str, Layer] = {
        "a wider reader": lambda x: conv(x, 2, 3, 2),
        "another stride": lambda x: conv(x, 2, 1, 3)[:, :1, :1],
        "a plain reader": lambda x: tf.reduce_max(x),
    }
    for name, other in others.items():
        yield model(f"not Subsample: {name}", partial(shrunk, other=other), batch(2, 7, 6, 3))
    yield model("not Subsample: open size", shrunk, fed(floats(1, 7, 6, 3), [1, None, None, 3]))
    for padding in ("SAME", "VALID"):

        def twice(x: Any, padding: str = padding) -> Any:
            return conv(conv(conv(x, 4, 4, 2, padding), 3, 1), 2, 1, 3)

        yield model("Convolution: strides that multiply", twice, batch(1, 17, 14, 2))


def attentions() -> Cases:
    def plain(q: Any, k: Any, v: Any, adjust: Layer = lambda scores: scores * 0.4) -> Any:
        return tf.nn.softmax(adjust(tf.matmul(q, k, transpose_b=True))) @ v

    def transposed(q: Any, k: Any, v: Any) -> Any:
        q, k, v = (tf.transpose(x, [0, 2, 1, 3]) for x in (q, k, v))
        return tf.transpose(plain(q, k, v), [0, 2, 1, 3])

    def by_einsum(q: Any, k: Any, v: Any) -> Any:
        weights = tf.nn.softmax(tf.einsum("aecd,abcd->acbe", k, q / 2))
        return tf.einsum("acbe,aecd->abcd", weights, v)

    def tensors(*shapes: tuple[int, ...]) -> list[Any]:
        return [fed(floats(*shape), [None] * len(shape)) for shape in shapes]

    heads = tensors((2, 3, 5, 4), (2, 3, 7, 4), (2, 3, 7, 3))
    tokens = tensors((2, 5, 3, 4), (2, 7, 3, 4), (2, 7, 3, 9))
    causal = tf.experimental.numpy.tri
    adjustments: dict[str, Layer] = {
        "Attention: bare": lambda scores: scores,
        "Attention: scale and mask": lambda scores: scores / 2 + weight(2, 1, 1, 7),
        "Attention: bias for each head": lambda scores: weight(3, 5, 7) - scores,
        "Attention: scale after mask": lambda scores: (scores * weight(7) - weight(3, 1, 7)) * 0.5,
        "Attention: scale for each query": lambda scores: weight(5, 1) * scores,
        "Attention: selected": lambda scores: tf.where(causal(5, 7, dtype=bool), scores, -1e9),
        "not Attention: capped": tf.tanh,
        "not Attention: mask of higher rank": lambda scores: scores + weight(2, 1, 1, 1, 7),
    }
    for name, adjust in adjustments.items():
        yield model(name, partial(plain, adjust=adjust), *heads)
    yield model("Attention: transposed", transposed, *tokens)
    yield model("Attention: einsum", by_einsum, *tokens)
    for name, shapes in {
        "one head": ((2, 5, 4), (2, 7, 4), (2, 7, 3)),
        "one query": ((1, 2, 1, 4), (1, 2, 19, 4), (1, 2, 19, 4)),
        "shared keys": ((2, 3, 5, 4), (2, 1, 7, 4), (1, 1, 7, 3)),
        "shared queries": ((1, 1, 5, 4), (1, 1, 7, 4), (2, 3, 7, 3)),
        "no queries": ((2, 3, 0, 4), (2, 3, 7, 4), (2, 3, 7, 3)),
        "no keys": ((2, 3, 5, 4), (2, 3, 0, 4), (2, 3, 0, 3)),
        "no depth": ((2, 3, 5, 0), (2, 3, 7, 0), (2, 3, 7, 3)),
    }.items():
        yield model(f"Attention: {name}", plain, *tensors(*shapes))
    for shapes in (
        ((2, 5, 4), (2, 7, 3), (2, 7, 3)),
        ((2, 5, 4), (2, 7, 4), (2, 6, 3)),
        ((2, 5, 4), (3, 7, 4), (3, 7, 3)),
    ):
        yield model("attention that does not fit", plain, *tensors(*shapes)).fails()

    def masked(q: Any, k: Any, v: Any, mask: Any) -> Any:
        return plain(q, k, v, lambda scores: scores + mask)

    for name, shape in (("stretching mask", (2, 3, 5, 7)), ("one number", (1, 1, 1, 1))):
        inputs = tensors((1, 1, 1, 4), (1, 1, 7, 4), (1, 1, 7, 3), shape)
        yield model(f"Attention: {name}", masked, *inputs)
    yield model("mask that does not fit", masked, *heads, *tensors((2, 1, 1, 6))).fails()
    yield opened("Attention: transposed", transposed, *(floats(1, 3, 2, 2) for _ in range(3)))


def chains() -> Cases:
    def long(x: Any) -> Any:
        for _ in range(20):
            x = tf.tanh(x * 1.5)
        return x

    layers: dict[str, Layer] = {
        "Elementwise: norm and relu": lambda x: tf.nn.relu(norm(x, 9)),
        "Elementwise: reversed": lambda x: 2 / (3 - tf.sigmoid(x)),
        "Elementwise: each row": lambda x: (x - weight(5, 1)) / weight(2, 1, 1, low=0.5),
        "Elementwise: its own input": lambda x: tf.nn.silu(x + 1) * x,
        "Elementwise: operand with a gap": lambda x: tf.nn.relu(x * weight(2, 1, 9)),
        "Elementwise: long": long,
        "not Elementwise: stretched later": lambda x: tf.tanh(x[:, :1]) + x,
        "not Elementwise: doubles": lambda x: tf.nn.relu(tf.cast(x, tf.float64) + 1),
    }
    for name, layer in layers.items():
        yield model(name, layer, floats(2, 5, 9))
    yield opened("Elementwise: reversed", layers["Elementwise: reversed"], floats(2, 3))

    def in_chunks(x: Any) -> Any:
        return tf.nn.relu(tf.tile(x, [301, 1, 1]) * weight(11) + weight(5, 1) * 2)[::37]

    def gated(x: Any, y: Any) -> Any:
        return y - tf.sigmoid(x * y)

    yield model("Elementwise: several chunks", in_chunks, floats(2, 5, 11))
    for a, b in (((1, 4), (3, 4)), ((3, 1), (1, 4)), ((0, 4), (1, 4)), ((3, 4), (3, 1))):
        yield model(
            "Elementwise: open sizes", gated, *(fed(floats(*x), [None] * 2) for x in (a, b))
        )
    misfits = (fed(floats(*x), [None] * 2) for x in ((3, 4), (2, 4)))
    yield model("chain that does not fit", gated, *misfits).fails()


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
    yield opened("Activation: gelu", tf.nn.gelu, floats(5))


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
    yield opened("LayerNorm: by hand", by_hand, floats(1, 21))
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
    yield opened("LstmCell: hidden", lambda *x: cell(*x)[1], floats(1, 12), floats(1, 3))
    yield model("LstmCell: in a loop", recurrent, batch(4, 2, 5))
    for rows in (1, 3, 17):
        yield model("DenseAhead: rows", recurrent, fed(floats(4, rows, 5), [None, None, 5]))


def gru_cells() -> Cases:
    def sliced(gates: Any, rows: slice = slice(None)) -> Any:
        return gates[rows, :11], gates[rows, 11:22], gates[rows, 22:]

    def cell(x: Any, h: Any, old: Any, split: Layer = lambda h: tf.split(h, 3, 1)) -> Any:
        (xz, xr, xh), (hz, hr, hh) = tf.split(x, 3, -1), split(h)
        z, r = tf.sigmoid(hz + xz), tf.sigmoid(xr + hr)
        return z * old + (1 - z) * tf.tanh(xh + r * hh)

    def recurrent(x: Any) -> Any:
        inputs, states, bias = weight(5, 9), weight(3, 9), weight(9)

        def step(state: Any, item: Any) -> Any:
            return cell(tf.nn.bias_add(item @ inputs, bias), state @ states, state)

        return tf.scan(step, x, tf.zeros([tf.shape(x)[1], 3]))

    for a, b, c in ((3, 3, 3), (1, 3, 1), (3, 1, 3), (1, 1, 3), (0, 1, 0)):
        yield model("GruCell: rows", cell, batch(a, 33), batch(b, 33), batch(c, 11))
    yield model("cell that does not fit", cell, batch(2, 33), batch(3, 33), batch(3, 11)).fails()
    splits: dict[str, Layer] = {
        "GruCell: slices": sliced,
        "GruCell: sizes": lambda h: tf.split(h, [11, 11, -1], -1),
        "not GruCell: some rows": partial(sliced, rows=slice(1)),
        "not GruCell: order": lambda h: tf.split(h, 3, 1)[::-1],
    }
    for name, split in splits.items():
        yield model(name, partial(cell, split=split), batch(2, 33), batch(2, 33), batch(2, 11))
    yield opened("GruCell: rows", cell, floats(1, 9), floats(1, 9), floats(1, 3))
    for rows in (1, 17):
        yield model("GruCell: in a loop", recurrent, fed(floats(4, rows, 5), [None, None, 5]))


def integers() -> Cases:
    def wrapped(x: Any, limit: int = 0) -> Any:
        return tf.where(x < limit, x + 7, x)

    for dtype in INDICES:
        for low in (-7, 0):
            yield model("WrapIndices: plain", wrapped, ints(2, 5, low=low, high=7, dtype=dtype))
    yield model("not WrapIndices: another limit", partial(wrapped, limit=2), ints(9, low=-7))

    sizes: dict[str, Layer] = {
        "not Shape: flattened": lambda n: [n[0], 12],
        "not Shape: reordered": lambda n: tf.concat([[4], n[:1], [3]], 0),
        "not Shape: product": lambda n: [tf.reduce_prod(tf.gather(n, [0, 1])), 4],
        "Shape: one size twice": lambda n: [n[0], n[0], -1],
    }
    for name, target in sizes.items():
        yield model(
            name, partial(lambda to, x: tf.reshape(x, to(tf.shape(x))), target), batch(2, 3, 4)
        )
    yield model("not Shape: empty", lambda x: tf.reshape(x, [tf.shape(x)[0], 12]), batch(0, 3, 4))
    misfit = batch(2, 3, 4)
    yield model("wrong size", lambda x: tf.reshape(x, [tf.shape(x)[0], 6]), misfit).fails()


def stretches() -> Cases:
    uses: dict[str, Callable[[Any, Any], Any]] = {
        "not BroadcastTo: scaled and subtracted": lambda wide, x: 2 * wide - x,
        "not BroadcastTo: divisor": lambda wide, x: x / wide,
        "not BroadcastTo: one of a sum": lambda wide, x: tf.add_n([wide, x, x * x]),
        "BroadcastTo: only scaled": lambda wide, _: 2 - wide,
        "BroadcastTo: beside a row": lambda wide, x: wide * x[0],
    }
    for name, use in uses.items():
        build = partial(lambda use, row, x: use(tf.broadcast_to(row, [3, 4]), x), use)
        yield graph(name, build, floats(4, low=1), floats(3, 4)).within(1e-6)


def slopes() -> Cases:
    yield gradient("GeluSlope: alone", tf.nn.gelu, floats(3, 701, low=-6, high=6))
    yield gradient("not GeluSlope: one of three terms", lambda x: tf.nn.gelu(x) + x * 2, floats(5))
    yield gradient("GeluSlope: twice", tf.nn.gelu, floats(5), order=2)


def embeddings() -> Cases:
    def descend(is_resource: bool, table: Any, rate: Any) -> list[Run]:
        variable = Variable(table, is_resource)
        rows, indices = table[1:], tf.constant([3, 0, 3], tf.int64)
        gradient = tf.math.unsorted_segment_sum(rows, indices, 4)
        gradient.op._set_attr("_weir_rows", tf.compat.v1.AttrValue(b=True))
        name = "ResourceApplyGradientDescent" if is_resource else "ApplyGradientDescent"
        moved = call(name, variable.handle, rate, gradient)
        return [Run(targets=variable.start), Run(targets=moved), Run(variable.value)]

    for name, is_resource in [("ResourceScatterSub", True), ("ScatterSub", False)]:
        build = partial(descend, is_resource)
        yield graph(f"{name}: descent", build, floats(4, 2), floats()).within(1e-6)


def cases() -> Cases:
    layers = (convolutions, stacks, strides, products)
    for family in (
        *layers,
        attentions,
        chains,
        activations,
        layer_norms,
        cells,
        gru_cells,
        integers,
    ):
        yield from family()
    yield from stretches()
    yield from slopes()
    yield from embeddings()
