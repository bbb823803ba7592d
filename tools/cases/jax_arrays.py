"""JAX's functions that move, index, reduce and sort, mostly with symbolic sizes."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from cases._jax import batched, exported
from cases.harness import Cases, array, floats, ints, specials, values

Functions = dict[str, Callable[..., Any]]

# Each of these takes a tensor of shape [b, n, 4].
MOVES: Functions = {
    "transpose": lambda x: [
        x.transpose(2, 0, 1) + 1,
        x.T * x.T[:, :, :1],
        x[:, None].swapaxes(0, 3),
    ],
    "reshape": lambda x: [
        x.reshape(-1, 2),
        x.T.reshape(2, -1),
        x.reshape(x.shape[0], -1),
        x.ravel(),
    ],
    "broadcast": lambda x: [jnp.broadcast_to(x[:, :1], (2, *x.shape)), jnp.ones_like(x)],
    "slice": lambda x: [x[1:], x[:, ::2, 1:3], x[-1], x[..., ::-1], x[:, -1, ::3], x[::-1, :0]],
    "join": lambda x: [jnp.concatenate([x, x * 2], axis) for axis in range(3)] + jnp.split(x, 2, 2),
    "stack": lambda x: [jnp.stack([x, -x], 1), jnp.tile(x, (2, 1, 2)), jnp.repeat(x, 2, 2)],
    "pad": lambda x: [jnp.pad(x, 1), lax.pad(x, 7.0, [(1, 0, 1), (0, 2, 0), (-1, -2, 2)])],
    "pad by size": lambda x: lax.pad(
        x, 1.0, [(0, 0, 0), (x.shape[0] - 4, 3, 0), (0, 0, x.shape[0])]
    ),
    "roll": lambda x: [jnp.roll(x, 1, 2), jnp.flip(x, (0, 2)), jnp.tril(x)],
    "sizes": lambda x: [x / x.shape[0], jnp.arange(x.shape[1] * 2 + 1), jnp.eye(x.shape[0])],
    "sums": lambda x: [x.sum(), x.sum((0, 2)), x.T.mean(1), x.prod(2), x.var(1), x.sum(())],
    "extremes": lambda x: [
        x.max(1),
        x.min((0, 1)),
        (x > 1).any(2),
        (x > -1).all(0),
        x.max(initial=9),
    ],
    "winners": lambda x: [x.argmax(2), x.argmin(0), x.T.argmax(1), x.argmax(), (x > 0).argmax(1)],
    "sum of repeats": lambda x: jnp.broadcast_to(x[:, :1], x.shape).sum((1, 2)),
    "running": lambda x: [x.cumsum(1), x.cumprod(2), lax.cumsum(x, 0, reverse=True)],
    "running others": lambda x: [lax.cummax(x, 1), lax.cummin(x, 2, True), lax.cumlogsumexp(x, 0)],
    "own reduction": lambda x: lax.reduce(
        (x, x * 2), (0.0, 1.0), lambda a, b: (a[0] + b[0], a[1] * b[1]), (1,)
    ),
    "sort": lambda x: [
        jnp.sort(x),
        jnp.argsort(jnp.round(x), 1),
        jnp.argsort(x, 0, descending=True),
    ],
    "sort by two keys": lambda x: lax.sort((x > 0, jnp.round(x), x), 1, num_keys=2),
    "top k": lambda x: [*lax.top_k(jnp.round(x), 3), *lax.top_k(x.T, x.shape[0])],
    "approximate top k": lambda x: [*lax.approx_max_k(x, 2), *lax.approx_min_k(x, 2)],
    "fourier": lambda x: [jnp.fft.fft(x), jnp.fft.ifft(x), jnp.fft.rfft(x), jnp.fft.irfft(x, 6)],
}

# Each of these takes a tensor of shape [b, 5, 4], and indices of shape [b, 3], some of them bad.
INDEXING: Functions = {
    "take": lambda x, i: [
        jnp.take(x, i, axis, mode=mode) for axis in (0, 2) for mode in ("fill", "clip")
    ],
    "index": lambda x, i: [x[i], x[:, i[0]], x[i, :, i], x[0, i, 1:3], x[..., i[0, 0]]],
    "take along": lambda x, i: jnp.take_along_axis(x, i[..., None], 1),
    "index each": lambda x, i: jax.vmap(lambda x, i: x[i, i[::-1]])(x, i),
    "window each": lambda x, i: jax.vmap(lambda x, i: lax.dynamic_slice(x, i[:2], (2, 3)))(x, i),
    "window": lambda x, i: [lax.dynamic_slice_in_dim(x, at, 2, 1) for at in i[0]],
    "overwrite": lambda x, i: lax.dynamic_update_slice(x, -x[:1, :2, :3], i[0]),
    "overwrite each": lambda x, i: jax.vmap(
        lambda x, i: lax.dynamic_update_slice(x, -x[:2, :3], i[:2])
    )(x, i),
    "set": lambda x, i: [x.at[:, i[0]].set(x[:, :3] * 3), x.at[:, 1:3, ::2].set(0), x.at[0].set(1)],
    "add": lambda x, i: [
        x.at[i].add(1),
        x.at[0, i, i].add(i * 1.0),
        x.at[..., i[0]].add(x[..., :3]),
    ],
    "bound": lambda x, i: [x.at[:, i].max(0.5), x.at[:, i].min(0.5), x.at[:, i].multiply(2)],
    "add each": lambda x, i: jax.vmap(lambda x, i: x.at[i].add(x[:3]))(x, i),
    "segments": lambda x, i: [
        jax.ops.segment_sum(x, i[:, 0], 3),
        jax.ops.segment_max(x, i[:, 1], 3),
    ],
    "one hot": lambda x, i: [jax.nn.one_hot(i, 4), jnp.bincount(i.ravel(), length=5)],
    "gradient of indexing": lambda x, i: jax.grad(lambda x: (x[:, i] ** 2).sum())(x),
    "search": lambda x, i: jnp.searchsorted(jnp.sort(x[0, 0]), x),
}


def kinds(x: Any) -> list[Any]:
    return [x.max(0), x.argmin(1), jnp.sort(x), x.sum(1), x[::-1].T]


def noise(key: Any) -> list[Any]:
    first, second = jax.random.split(key)
    draws = [jax.random.uniform(first, (3, 5)), jax.random.normal(second, (7,))]
    return [*draws, jax.random.randint(first, (4,), 0, 9), jax.random.permutation(second, 6)]


def philox(state: Any, x: Any) -> list[Any]:
    return [lax.rng_bit_generator(state, x.shape, dtype) for dtype in ("uint32", "uint8")]


def triangular(a: Any, b: Any) -> list[Any]:
    flags = ["left_side", "lower", "transpose_a", "unit_diagonal"]
    forms = [dict(zip(flags, map(bool, it), strict=True)) for it in np.ndindex(2, 2, 2, 2)]
    return [lax.linalg.triangular_solve(a, b, **form) for form in forms]


def cases() -> Cases:
    for name, function in MOVES.items():
        yield exported(name, function, floats(3, 5, 4), shapes=["b, n, 4"]).within(1e-5)
        yield exported(f"{name}, fixed", function, floats(1, 5, 4)).within(1e-5)
    indices = array([[1, 7, -2], [0, 0, 3], [-9, 2, 1]])
    for name, function in INDEXING.items():
        yield batched(name, function, floats(3, 5, 4), indices, count=2)
        yield exported(f"{name}, fixed", function, floats(1, 5, 4), indices[:1])
    for name in "index", "window", "add":
        wide = floats(3, 5, 4, dtype="float64"), indices.astype("int64")
        yield batched(f"{name}, wide", INDEXING[name], *wide, count=2)
    for name in "slice", "running", "sort":
        wide_x = floats(3, 5, 4, dtype="float64")
        yield exported(f"{name}, wide", MOVES[name], wide_x, shapes=["b, n, 4"])
    for dtype in "int8", "uint32", "bool", "bfloat16":
        yield batched(f"kinds of {dtype}", kinds, values(dtype, 3, 4)).within(2e-2)
    rows = np.stack([specials()[::-1], np.roll(specials(), 3), np.nan_to_num(specials())])
    yield exported(
        "order of specials",
        lambda x: [x.argmax(1), x.argmin(1), jnp.argsort(x), x.max(1), *lax.top_k(x, 4)],
        rows,
    ).within(0)
    yield batched(
        "bits reduced",
        lambda x: [jnp.bitwise_or.reduce(x, 1), jnp.bitwise_xor.reduce(x, 0)],
        ints(3, 7, high=99),
    )
    yield exported(
        "planes", lambda x: [jnp.fft.fft2(x), jnp.fft.irfftn(jnp.fft.rfftn(x))], floats(2, 4, 6)
    ).within(1e-5)
    yield exported("threefry", noise, array([1, 2], "uint32")).within(1e-5)
    yield batched(
        "philox", lambda x, state: philox(state, x), floats(3, 3), array([1, 2, 3, 4], "uint32")
    )
    yield exported(
        "resize",
        lambda x: [jax.image.resize(x, (2, 7, 3), it) for it in ("nearest", "cubic")],
        floats(2, 4, 5),
    ).within(1e-5)
    # For a CPU, JAX calls LAPACK instead, which TensorFlow lacks.
    matrices = floats(2, 3, 3, low=1), floats(2, 3, 3)
    yield exported("triangular", triangular, *matrices, platform="tpu").within(1e-5)
