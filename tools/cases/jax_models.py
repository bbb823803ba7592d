"""Small whole models as JAX exports them, at several batch sizes."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from cases._jax import served
from cases.harness import Cases, floats, ints

BATCHES = 1, 2, 5


def dense_weights(inputs: int, outputs: int) -> list[Any]:
    return [floats(inputs, outputs) / inputs**0.5, floats(outputs) / 4]


def dense(weights: Any, x: Any) -> Any:
    return x @ weights[0] + weights[1]


def mlp(weights: Any, x: Any) -> Any:
    for layer, activation in zip(weights, [jax.nn.relu, jax.nn.silu, jax.nn.softmax], strict=True):
        x = activation(dense(layer, x))
    return x


def convolutional(weights: Any, x: Any) -> Any:
    first, (scale, shift, mean, variance), depthwise, head = weights
    layout = "NHWC", "HWIO", "NHWC"
    x = lax.conv_general_dilated(x, first, (1, 1), "SAME", dimension_numbers=layout)
    x = jax.nn.relu6((x - mean) * (lax.rsqrt(variance + 1e-3) * scale) + shift)
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    x = lax.conv_general_dilated(x, depthwise, (1, 1), "SAME", None, None, layout, 4)
    return dense(head, jax.nn.hard_silu(x).mean((1, 2)))


def centered_norm(weights: Any, x: Any) -> Any:
    mean, variance = x.mean(-1, keepdims=True), x.var(-1, keepdims=True)
    return (x - mean) / jnp.sqrt(variance + 1e-5) * weights[0] + weights[1]


def moments_norm(weights: Any, x: Any) -> Any:
    """As Flax writes it."""
    mean = x.mean(-1)
    variance = jnp.maximum(0, jnp.square(x).mean(-1) - jnp.square(mean))
    return (x - mean[..., None]) * (lax.rsqrt(variance[..., None] + 1e-5) * weights[0]) + weights[1]


def transformer(weights: Any, tokens: Any) -> Any:
    table, norms, projections, (up, middle, down) = weights
    x = table[tokens]
    normal = centered_norm(norms[0], x)
    q, k, v = (dense(it, normal).reshape(*tokens.shape, 2, 4) for it in projections[:3])
    mixed = jax.nn.dot_product_attention(q, k, v, mask=(tokens > 0)[:, None, None, :])
    x = moments_norm(norms[1], x + dense(projections[3], mixed.reshape(x.shape)))
    hidden = jax.nn.gelu(dense(middle, jax.nn.gelu(dense(up, x))), approximate=False)
    return x + dense(down, hidden)


def lstm(weights: Any, x: Any) -> Any:
    def step(state: Any, item: Any) -> Any:
        i, f, g, o = jnp.split(dense(weights[0], item) + state[0] @ weights[1], 4, 1)
        cell = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
        hidden = jax.nn.sigmoid(o) * jnp.tanh(cell)
        return (hidden, cell), hidden

    zeros = jnp.zeros((x.shape[0], 3))
    return lax.scan(step, (zeros, zeros), x.swapaxes(0, 1))[1].swapaxes(0, 1)


def stacked(weights: Any, x: Any) -> Any:
    return lax.scan(lambda x, layer: (jax.nn.relu(dense(layer, x)), None), x, weights)[0]


def cases() -> Cases:
    rows = [floats(batch, 6) for batch in BATCHES]
    layers = [dense_weights(6, 8), dense_weights(8, 8), dense_weights(8, 3)]
    yield served("mlp", mlp, layers, rows)
    yield served("stacked", stacked, [floats(3, 6, 6), floats(3, 6)], rows)

    norm = [floats(4), floats(4), floats(4), floats(4, low=0.5)]
    filters = [floats(3, 3, 2, 4), norm, floats(3, 3, 1, 4), dense_weights(4, 3)]
    yield served("convolutional", convolutional, filters, [floats(n, 6, 6, 2) for n in BATCHES])

    norms = [[floats(8), floats(8)] for _ in range(2)]
    blocks = [[dense_weights(8, 8) for _ in range(count)] for count in (4, 3)]
    tokens = [ints(batch, 5) for batch in BATCHES]
    yield served("transformer", transformer, [floats(10, 8), norms, *blocks], tokens)

    gates = [dense_weights(4, 12), floats(3, 12)]
    yield served("lstm", lstm, gates, [floats(batch, 6, 4) for batch in BATCHES])
