"""JAX's products, convolutions, windows and control flow."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from cases._jax import batched, exported
from cases.harness import Cases, floats, ints, values

SIZES = {"b": 3, "i": 4, "j": 5, "k": 2, "h": 2, "u": 1}
EQUATIONS = """bi,ij->bj bi,ji->jb bij,jk->bik bij,ik->bjk bijk,kjh->bhi bi,i->b bi,bi->b bi,bi->
bi,j->bij bij,bjk->bik bihk,bjhk->bhij biu,buj->bij bui,iu->bu bi,bj->ij bi,bj->bij"""

CHANNELS_LAST = {
    1: ("NWC", "WIO", "NWC"),
    2: ("NHWC", "HWIO", "NHWC"),
    3: ("NDHWC", "DHWIO", "NDHWC"),
}
# The shapes of an image and of the filter, the strides, the padding, and further options.
CONVOLUTIONS: dict[str, tuple[Any, ...]] = {
    "same": ((5, 6, 3), (3, 3, 3, 4), (1, 1), "SAME", {}),
    "strided": ((7, 6, 3), (3, 2, 3, 4), (2, 3), "SAME", {}),
    "dilated": ((7, 8, 2), (2, 3, 2, 3), (2, 1), "VALID", {"rhs_dilation": (3, 2)}),
    "cropped": ((6, 6, 2), (2, 2, 2, 3), (1, 1), [(-1, 2), (3, -2)], {}),
    "wide margins": ((3, 3, 2), (1, 2, 2, 3), (1, 1), [(2, 2), (0, 4)], {}),
    "grouped": ((4, 5, 6), (2, 2, 3, 4), (1, 2), "SAME", {"feature_group_count": 2}),
    "depthwise": ((5, 5, 3), (3, 3, 1, 6), (2, 2), "SAME", {"feature_group_count": 3}),
    "spread": ((3, 4, 2), (3, 3, 2, 3), (1, 1), [(2, 1), (1, 3)], {"lhs_dilation": (2, 2)}),
    "spread far": ((3, 4, 2), (2, 3, 2, 3), (2, 1), [(3, 0), (0, 0)], {"lhs_dilation": (3, 2)}),
    "line": ((9, 4), (3, 2, 4), (2,), "SAME", {"feature_group_count": 2}),
    "spread line": ((5, 2), (4, 2, 3), (1,), [(2, 2)], {"lhs_dilation": (2,)}),
    "volume": ((3, 4, 5, 2), (2, 2, 2, 2, 3), (1, 2, 1), "SAME", {"rhs_dilation": (1, 1, 2)}),
    "grouped volume": (
        (3, 3, 3, 4),
        (2, 2, 2, 2, 4),
        (1, 1, 1),
        "VALID",
        {"feature_group_count": 2},
    ),
}
# The window, the strides, the padding, and further options.
WINDOWS: dict[str, tuple[Any, ...]] = {
    "images": ((1, 2, 2, 1), (1, 2, 2, 1), "VALID", {}),
    "overlapping": ((1, 3, 3, 1), (1, 2, 2, 1), "SAME", {}),
    "channels first": ((1, 1, 2, 3), (1, 1, 1, 2), "SAME", {}),
    "line": ((1, 3, 1, 1), (1, 1, 1, 1), [(0, 0), (4, 1), (0, 0), (0, 0)], {}),
    "volume": ((1, 2, 2, 2), (1, 1, 2, 1), "SAME", {}),
    "dilated": (
        (1, 2, 2, 1),
        (1, 1, 1, 1),
        "VALID",
        {"base_dilation": (1, 2, 1, 1), "window_dilation": (1, 1, 3, 1)},
    ),
}


def products() -> Cases:
    for equation in EQUATIONS.split():
        left, right = equation.split("->")[0].split(",")
        a, b = (floats(*(SIZES[axis] for axis in side)) for side in (left, right))
        product = partial(jnp.einsum, equation)
        yield batched(equation, product, a, b, count=1 + ("b" in right))
        yield exported(f"{equation} of one", product, a[:1], b[:1] if "b" in right else b)
    yield batched(
        "weights first", jax.vmap(lambda x, w: w @ x, (0, None)), floats(3, 4), floats(2, 4)
    )
    for dtype in "int8", "uint32", "int64", "bool", "float16", "bfloat16", "float64", "complex64":
        case = batched(f"product of {dtype}", jnp.matmul, values(dtype, 3, 4), values(dtype, 4, 2))
        yield case.within(2e-2 if "16" in dtype else 2e-6)
    widened = partial(jnp.matmul, preferred_element_type="int32")
    yield batched("widened product", widened, *(ints(4, 4, high=127, dtype="int8") for _ in "ab"))


def with_slopes(function: Callable[..., Any]) -> Callable[..., Any]:
    def both(*inputs: Any) -> Any:
        y, backward = jax.vjp(function, *inputs)
        return [y, *backward(jnp.sin(y))]

    return both


def convolutions() -> Cases:
    for name, (image, taps, strides, padding, options) in CONVOLUTIONS.items():
        settings = {"window_strides": strides, "padding": padding} | options
        layout = CHANNELS_LAST[len(strides)]
        convolve = partial(lax.conv_general_dilated, dimension_numbers=layout, **settings)
        x, w = floats(2, *image), floats(*taps)
        yield batched(f"convolution, {name}", with_slopes(convolve), x, w).within(2e-5)
        if name in ("same", "strided", "spread"):
            yield exported(f"any size, {name}", convolve, x, w, shapes=["b, 2*h+1, w+2, _"])
    channels_first = partial(lax.conv, window_strides=(1, 2), padding="SAME")
    yield batched("channels first", channels_first, floats(2, 3, 4, 5), floats(2, 3, 3, 3))
    yield exported("convolve integers", jnp.convolve, ints(9), ints(3))


def oversized_windows() -> Cases:
    """A window that is larger than its input has no place in it."""

    def convolve(x: Any, w: Any) -> Any:
        strides, padding = (2,) * (x.ndim - 2), [(0, 0)] * (x.ndim - 2)
        layout = CHANNELS_LAST[x.ndim - 2]
        return lax.conv_general_dilated(x, w, strides, padding, None, None, layout)

    def pool(x: Any, _: Any) -> Any:
        pools = [(-jnp.inf, lax.max), (0.0, lax.add), (1.0, lax.mul)]
        return [lax.reduce_window(x, *it, (1, 7, 2, 1), (1, 2, 1, 1), "VALID") for it in pools]

    def slopes(x: Any, _: Any) -> Any:
        window = (1, 7, 2, 1), (1, 2, 1, 1), "VALID"
        return jax.grad(lambda x: lax.reduce_window(x, -jnp.inf, lax.max, *window).sum())(x)

    spread = partial(lax.conv_general_dilated, window_strides=(1, 1), padding=[(0, 0)] * 2)
    spread = partial(spread, lhs_dilation=(2, 2), dimension_numbers=CHANNELS_LAST[2])
    windows: list[tuple[str, Any, tuple[int, ...]]] = [
        ("line", convolve, ()),
        ("plane", convolve, (2,)),
        ("volume", convolve, (2, 2)),
        ("spread", spread, (2,)),
        ("pool", pool, (2,)),
        ("slopes of a pool", slopes, (2,)),
    ]
    for name, function, rest in windows:
        w = floats(7, *rest, 2, 3)
        yield batched(f"oversized, {name}", function, floats(2, 2, *rest, 2), w)
        for rows in 2, 9:
            x = floats(2, rows, *rest, 2)
            yield exported(f"{rows} of any rows, {name}", function, x, w, shapes=["b, h, ..."])


def columns(x: Any) -> Any:
    return lax.reduce_window(x, 0, lax.add, (x.shape[0], 2), (1, 1), "VALID")


def windows() -> Cases:
    for name, (window, strides, padding, options) in WINDOWS.items():
        settings = {"window_dimensions": window, "window_strides": strides, "padding": padding}
        slide = partial(lax.reduce_window, **settings, **options)
        for kind, start in ("max", -jnp.inf), ("min", jnp.inf), ("add", 0.0):
            pool = partial(slide, init_value=start, computation=getattr(lax, kind))
            function = pool if name in ("line", "dilated") else with_slopes(pool)
            x = floats(2, 5, 6, 3)
            yield batched(f"window {kind}, {name}", function, x)
            if name == "overlapping":
                yield exported(f"window {kind}, any size", pool, x, shapes=["b, h, w, 3"])
    yield batched("window of the batch's size", columns, ints(3, 4))


def recurrence(x: Any, w: Any, reverse: bool) -> Any:
    def step(state: Any, item: Any) -> Any:
        state = jnp.tanh(item @ w + state)
        return state, state.sum(1)

    return lax.scan(step, jnp.zeros_like(x[:, 0]), x.swapaxes(0, 1), reverse=reverse)


def collatz(n: Any) -> Any:
    def step(state: Any) -> Any:
        return lax.cond(state[0] % 2 == 0, lambda n: n // 2, lambda n: 3 * n + 1, state[0]), state[
            1
        ] + 1

    return lax.while_loop(lambda state: state[0] > 1, step, (n, 0))[1]


def nested(x: Any, n: Any) -> Any:
    return lax.fori_loop(0, n, lambda i, y: lax.fori_loop(0, i, lambda j, z: z + x * j, y), x)


def layers(x: Any, stack: Any) -> Any:
    return lax.scan(lambda x, w: (jnp.tanh(x @ w), x.sum()), x, stack)


def switch(x: Any, index: Any) -> Any:
    return lax.switch(
        index, [lambda x: (x, 0), lambda x: (x * x.shape[0], 1), lambda x: (jnp.ones_like(x), 2)], x
    )


def control() -> Cases:
    for reverse in False, True:
        scan, x, w = partial(recurrence, reverse=reverse), floats(3, 5, 4), floats(4, 4)
        yield exported(f"scan, reverse={reverse}", scan, x, w, shapes=["b, t, 4"]).within(1e-5)
        yield exported(f"scan, fixed, reverse={reverse}", scan, x, w).within(1e-5)
    yield batched("scan, wide", scan, x.astype("float64"), w.astype("float64"))
    yield batched("slopes of a scan", with_slopes(lambda x, w: scan(x, w)[0]), x, w).within(1e-5)
    yield batched("scan of layers", layers, floats(2, 4), floats(3, 4, 4)).within(1e-5)
    yield batched("map", lambda x: lax.map(jnp.sort, x), floats(3, 4))
    yield exported("associative scan", lambda x: lax.associative_scan(jnp.add, x), floats(7, 2))
    yield exported("while", collatz, 27)
    yield batched("while for each", jax.vmap(collatz), [6, 1, 9])
    for count in 0, 4:
        yield batched(f"nested {count}", nested, floats(2, 3), count)
    for index in -1, 1, 5:
        yield batched(f"switch {index}", switch, floats(2, 3), index)
    yield batched(
        "barrier", lambda x: jax.checkpoint(jnp.sin)(lax.optimization_barrier(x)), floats(3)
    )


def cases() -> Cases:
    for family in products, convolutions, windows, control, oversized_windows:
        yield from family()
