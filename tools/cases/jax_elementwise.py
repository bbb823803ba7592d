"""JAX's elementwise functions, on ordinary values and on those where arithmetic goes wrong."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from cases._jax import batched, exported
from cases.harness import COMPLEX, INTEGERS, Cases, array, floats, ints, specials, values

UNARY = """abs cbrt ceil cos exp expm1 floor is_finite log log1p logistic neg rsqrt sign sin sqrt
tan tanh erf erfc erf_inv acos acosh asin asinh atan atanh cosh sinh lgamma digamma square exp2"""
BINARY = "add sub mul div max min eq ne ge gt le lt"
BITS = """rem bitwise_and bitwise_or bitwise_xor shift_left shift_right_logical
shift_right_arithmetic"""
ACTIVATIONS = """relu relu6 leaky_relu sigmoid silu hard_silu hard_tanh softplus elu selu mish gelu
softmax log_softmax standardize logsumexp"""


def each(module: Any, names: str) -> Callable[..., list[Any]]:
    return lambda *inputs: [getattr(module, name)(*inputs) for name in names.split()]


def on_pairs(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: function(*jnp.broadcast_arrays(x[:, None], x[None, :]))


def rounded(x: Any) -> list[Any]:
    return [lax.round(x, method) for method in lax.RoundingMethod]


def real_numbers() -> Cases:
    for dtype, error in ("float32", 2e-5), ("float64", 1e-9), ("float16", 4e-3), ("bfloat16", 3e-2):
        x, y = floats(3, 4, dtype=dtype), floats(3, 4, dtype=dtype)
        unary = each(lax, UNARY if dtype == "float32" else " ".join(UNARY.split()[:18]))
        yield batched(f"unary {dtype}", unary, x).within(error)
        binary = each(lax, f"{BINARY} rem pow atan2")
        yield batched(f"binary {dtype}", binary, x, y, count=2).within(error)
        halves = array([-2.5, -1.5, -0.5, -0.49, 0.49999997, 0.5, 1.5, 2.5, 2.6], dtype)
        yield batched(f"round {dtype}", rounded, halves).within(0)
    plain = each(lax, "abs ceil floor is_finite neg sign cbrt")
    yield exported("unary specials", plain, specials()).each_within(1e-6)
    # TensorFlow's compiler loses a NaN in some maxima and minima, where StableHLO keeps it.
    binary = each(lax, BINARY.replace("max min", ""))
    yield exported("binary specials", binary, *np.meshgrid(specials(), specials()))
    yield exported("next after", lax.nextafter, floats(5), floats(5)).within(0)
    yield batched("activations", each(jax.nn, ACTIVATIONS), floats(3, 9, low=-7, high=7))
    yield exported("clamps of specials", each(jax.nn, "relu relu6 leaky_relu sigmoid"), specials())
    yield batched("exact gelu", partial(jax.nn.gelu, approximate=False), floats(3, 30) * 3)
    yield batched("softmax of columns", partial(jax.nn.softmax, axis=0), floats(3, 4))
    yield batched(
        "clamp", lambda x, a: [jnp.clip(x, a, 1), lax.clamp(-1.0, x, 1.0)], floats(2, 3), floats(3)
    )
    yield batched("where", lambda x, y: jnp.where(x[:, :1] > 0, x, y), floats(4, 3), floats(3))


def integers() -> Cases:
    for dtype in INTEGERS:
        x = np.concatenate([specials(dtype), array([3, 7, 8, 33], dtype)])
        yield exported(f"binary {dtype}", on_pairs(each(lax, f"{BINARY} {BITS}")), x)
        unary = each(jnp, "negative sign abs invert bitwise_count square")
        yield batched(f"unary {dtype}", lambda x, f=unary: [*f(x), lax.clz(x)], x)
    x, y = ints(3, 4, low=-9), ints(3, 4, low=1, high=5)
    yield batched("floored", each(jnp, "floor_divide mod power gcd"), x, y, count=2)
    logic = each(lax, "bitwise_and bitwise_or bitwise_xor max min eq ne ge gt le lt")
    yield exported("truth values", on_pairs(lambda a, b: [*logic(a, b), ~a]), [False, True])


def conversions() -> Cases:
    def to_each(x: Any) -> list[Any]:
        names = [name for name in INTEGERS if x.dtype.itemsize == 8 or "64" not in name]
        return [x.astype(name) for name in [*names, "bool", "float16", "bfloat16", "complex64"]]

    for dtype in "float32", "float64", "float16":
        x = np.concatenate([specials(dtype), array([2.7, -2.7, 127.5, 300, -4e4], dtype)])
        yield exported(f"from {dtype}", to_each, x).within(0)
    for dtype in "bool", "int8", "uint32":
        yield batched(f"from {dtype}", to_each, values(dtype, 6)).within(0)
    for dtype in "int32", "uint8", "uint16":
        view = partial(lax.bitcast_convert_type, new_dtype=dtype)
        yield exported(f"bits as {dtype}", view, floats(2, 3))
    widen = partial(lax.bitcast_convert_type, new_dtype="uint32")
    yield exported("bytes as words", widen, values("uint8", 3, 4))
    x = np.concatenate([specials(), floats(9), array([65519.0, 65520, 6e-5, 6.2e-5, 1.00390625])])
    for bits in (5, 10), (8, 7), (4, 0), (8, 23):
        narrow = partial(lax.reduce_precision, exponent_bits=bits[0], mantissa_bits=bits[1])
        yield exported(f"precision {bits}", narrow, x).within(0)


def complex_numbers() -> Cases:
    for dtype in COMPLEX:
        x, y = floats(2, 3, dtype=dtype), floats(2, 3, dtype=dtype)
        unary = each(
            lax, "abs neg real imag conj exp log sqrt rsqrt sin cos tan tanh sign log1p expm1"
        )
        yield batched(f"unary {dtype}", unary, x).within(1e-5)
        yield batched(
            f"binary {dtype}", each(lax, "add sub mul div eq ne max min atan2 pow"), x, y, count=2
        ).within(1e-5)


def cases() -> Cases:
    for family in real_numbers, integers, conversions, complex_numbers:
        yield from family()
