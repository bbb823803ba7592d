"""XlaCallModule's attributes and mistakes, and the StableHLO that JAX does not write for a CPU."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import tensorflow as tf
from jax import lax
from jax.experimental import jax2tf

from cases._jax import batched, exported, serialized, written
from cases.harness import Cases, Run, array, fed, floats, graph, ints

F32, I32 = tf.float32, tf.int32
VECTOR, MATRIX, SCALAR = "tensor<3xf32>", "tensor<3x3xf32>", "tensor<f32>"


def main(arguments: list[str], results: list[str], body: str) -> str:
    """The arguments are %a, %b and so on, and `body` must define %0, %1 and so on."""
    names = ", ".join(f"%{name}: {kind}" for name, kind in zip("abcde", arguments, strict=False))
    returned, kinds = ", ".join(f"%{at}" for at in range(len(results))), ", ".join(results)
    function = (
        f"func.func public @main({names}) -> ({kinds}) {{ {body}\n return {returned} : {kinds} }}"
    )
    return f"module attributes {{jax.uses_shape_polymorphism = true}} {{ {function} }}"


NEGATE = main([VECTOR], [VECTOR], f"%0 = stablehlo.negate %a : {VECTOR}")
BY_PLATFORM = main(
    ["tensor<i32>", VECTOR],
    [VECTOR],
    f"""%0 = "stablehlo.case"(%a) ({{ stablehlo.return %b : {VECTOR} }}, {{
        %n = stablehlo.negate %b : {VECTOR}
        stablehlo.return %n : {VECTOR} }}) : (tensor<i32>) -> {VECTOR}""",
)
LOOP = main(
    [MATRIX],
    [MATRIX, VECTOR],
    f"""%zero = stablehlo.constant dense<0.0> : {SCALAR}
    %mask = stablehlo.constant dense<[[true, false, true],
            [false, false, true], [true, true, false]]> : tensor<3x3xi1>
    %r:2 = stablehlo.while(%x = %a, %i = %zero) : {MATRIX}, {SCALAR} cond {{
        %two = stablehlo.constant dense<2.0> : {SCALAR}
        %more = stablehlo.compare LT, %i, %two : ({SCALAR}, {SCALAR}) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
    }} do {{
        %one = stablehlo.constant dense<1.0> : {SCALAR}
        %y = stablehlo.dot_general %x, %a, contracting_dims = [1] x [0]
            : ({MATRIX}, {MATRIX}) -> {MATRIX}
        %j = stablehlo.add %i, %one : {SCALAR}
        stablehlo.return %y, %j : {MATRIX}, {SCALAR}
    }}
    %0 = stablehlo.select %mask, %r#0, %a : tensor<3x3xi1>, {MATRIX}
    %1 = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [0]
            : ({MATRIX}, {SCALAR}) -> {VECTOR}""",
)
# Each takes a positive definite matrix %a and a vector %b, and gives a matrix.
RARE = {
    "dot and broadcast": f"""%v = stablehlo.dot %a, %b : ({MATRIX}, {VECTOR}) -> {VECTOR}
        %0 = stablehlo.broadcast %v, sizes = [3] : ({VECTOR}) -> {MATRIX}""",
    "tuple": f"""%t = stablehlo.tuple %b, %a : tuple<{VECTOR}, {MATRIX}>
        %0 = stablehlo.get_tuple_element %t[1] : (tuple<{VECTOR}, {MATRIX}>) -> {MATRIX}""",
    "map": f"""%0 = "stablehlo.map"(%a, %a) ({{ ^bb0(%x: {SCALAR}, %y: {SCALAR}):
        %z = stablehlo.multiply %x, %y : {SCALAR}
        stablehlo.return %z : {SCALAR} }}) {{dimensions = array<i64: 0, 1>}}
            : ({MATRIX}, {MATRIX}) -> {MATRIX}""",
    "if": f"""%c = stablehlo.slice %b [0:1] : ({VECTOR}) -> tensor<1xf32>
        %s = stablehlo.reshape %c : (tensor<1xf32>) -> {SCALAR}
        %f = stablehlo.is_finite %s : ({SCALAR}) -> tensor<i1>
        %0 = "stablehlo.if"(%f) ({{ %l = stablehlo.logistic %a : {MATRIX}
        stablehlo.return %l : {MATRIX} }}, {{ stablehlo.return %a : {MATRIX} }})
            : (tensor<i1>) -> {MATRIX}""",
    "cholesky": f"""%l = stablehlo.cholesky %a, lower = true : {MATRIX}
        %u = stablehlo.cholesky %a, lower = false : {MATRIX}
        %0 = "stablehlo.triangular_solve"(%u, %a)
            {{left_side = true, lower = false, unit_diagonal = false,
            transpose_a = #stablehlo<transpose ADJOINT>}} : ({MATRIX}, {MATRIX}) -> {MATRIX}""",
    "batch norm": f"""%t:3 = "stablehlo.batch_norm_training"(%a, %b, %b) {{epsilon = 0.01
            : f32, feature_index = 0}}
            : ({MATRIX}, {VECTOR}, {VECTOR}) -> ({MATRIX}, {VECTOR}, {VECTOR})
        %0 = "stablehlo.batch_norm_inference"(%t#0, %b, %b, %t#1, %t#2) {{epsilon = 0.5
            : f32, feature_index = 1}}
            : ({MATRIX}, {VECTOR}, {VECTOR}, {VECTOR}, {VECTOR}) -> {MATRIX}""",
    "sort by a difference": f"""%0 = "stablehlo.sort"(%a) ({{ ^bb0(%x: {SCALAR}, %y: {SCALAR}):
        %d = stablehlo.subtract %x, %y : {SCALAR}
        %zero = stablehlo.constant dense<0.0> : {SCALAR}
        %c = stablehlo.compare GT, %d, %zero : ({SCALAR}, {SCALAR}) -> tensor<i1>
        stablehlo.return %c : tensor<i1> }}) {{dimension = 0, is_stable = true}}
            : ({MATRIX}) -> {MATRIX}""",
    "erf": f"""%0 = stablehlo.custom_call @mhlo.erf(%a) {{mhlo.attributes = {{}}, mhlo.version = 1}}
            : ({MATRIX}) -> {MATRIX}""",
    "top k": f"""%t:2 = stablehlo.custom_call @mhlo.topk(%a)
            {{mhlo.attributes = {{k = 3, largest = true}}, mhlo.version = 1}}
            : ({MATRIX}) -> ({MATRIX}, tensor<3x3xi32>)
        %0 = stablehlo.convert %t#1 : (tensor<3x3xi32>) -> {MATRIX}""",
    "sharding": f"""%0 = stablehlo.custom_call @Sharding(%a) {{mhlo.sharding = "{{replicated}}"}}
            : ({MATRIX}) -> {MATRIX}""",
}
POWER = main(
    ["tensor<7xi32>"] * 2, ["tensor<7xi32>"], "%0 = stablehlo.power %a, %b : tensor<7xi32>"
)
ASSERTION = main(
    [VECTOR],
    [VECTOR],
    f"""%no = stablehlo.constant dense<false> : tensor<i1>
    stablehlo.custom_call @shape_assertion(%no)
            {{error_message = "never", has_side_effect = true}} : (tensor<i1>) -> ()
    %0 = stablehlo.negate %a : {VECTOR}""",
)
# Unlike JAX's, this module leaves it to the run whether an axis stretches.
STRETCH = main(
    ["tensor<?xf32>"],
    [VECTOR],
    f"""%s = stablehlo.constant dense<3> : tensor<1xi32>
    %0 = stablehlo.dynamic_broadcast_in_dim %a, %s, dims = [0]
            : (tensor<?xf32>, tensor<1xi32>) -> {VECTOR}""",
).replace("jax.uses_shape_polymorphism = true", "")
UNIFORM = main(
    [SCALAR, SCALAR],
    [VECTOR],
    f"""%s = stablehlo.constant dense<3> : tensor<1xi64>
    %0 = stablehlo.rng %a, %b, %s, distribution = UNIFORM
            : ({SCALAR}, {SCALAR}, tensor<1xi64>) -> {VECTOR}""",
)


def attributes() -> Cases:
    x = floats(3)
    negate = partial(written, module=NEGATE, arguments=[x], results=[F32])
    for version in range(3, 12):
        case = negate(f"version {version}", version=version)
        yield case if 4 <= version <= 10 else case.fails()
    yield negate("no platform", platforms=[]).fails()
    yield negate("no platform in version 5", platforms=[], version=5)
    yield negate("another platform", platforms=["TPU"]).fails()
    yield negate("another platform, unchecked", platforms=["TPU"], disabled_checks=["platform"])
    yield negate("dim_args_spec", dim_args_spec=["0.0"]).fails()
    for platforms in ["CPU", "CUDA"], ["CUDA", "CPU"], ["CUDA", "TPU"]:
        settings = {"platforms": platforms, "disabled_checks": ["platform"]}
        yield written(f"on {platforms}", BY_PLATFORM, [x], [F32], **settings)
    yield written("assertion", ASSERTION, [x], [F32]).fails()
    yield written(
        "assertion, unchecked", ASSERTION, [x], [F32], disabled_checks=["shape_assertions"]
    )
    for size in 1, 3:
        yield written(f"stretch {size}", STRETCH, [floats(size)], [F32], version=7)
    yield written("too many arguments", NEGATE, [x, x], [F32]).fails()
    yield written("wrong type", NEGATE, [ints(3)], [F32]).fails()
    yield written("wrong shape", NEGATE, [floats(4)], [F32]).fails()
    yield written("truncated", serialized(NEGATE)[:-9], [x], [F32]).fails()
    # These have bytecode of versions 0, 1, 3, 4 and 6.
    for target in "0.9.0", "0.10.0", "0.12.0", "0.14.0", "0.15.0", "1.0.0":
        yield written(f"written for {target}", serialized(LOOP, target), [floats(3, 3)], [F32] * 2)


def chain(depth: int) -> str:
    """`main` reaches a negation through `depth` calls."""
    kind = f"({VECTOR}) -> {VECTOR}"
    head = f"(%a: {VECTOR}) -> {VECTOR} {{ %0 ="
    steps = [
        f"stablehlo.negate %a : {VECTOR}",
        *(f"call @link{at:02}(%a) : {kind}" for at in range(depth)),
    ]
    names = [*(f"private @link{at:02}" for at in range(depth)), "public @main"]
    functions = zip(names, steps, strict=True)
    return "\n".join(
        f"func.func {name}{head} {step}\n return %0 : {VECTOR} }}" for name, step in functions
    )


def doubling(depth: int) -> str:
    """Each function calls the one before it twice."""
    kind, head = f"({VECTOR}) -> {VECTOR}", f"(%a: {VECTOR}) -> {VECTOR}"
    text = f"func.func private @f0{head} {{ return %a : {VECTOR} }}"
    for at in range(depth):
        name = "public @main" if at == depth - 1 else f"private @f{at + 1}"
        calls = f"%b = call @f{at}(%a) : {kind}\n %c = call @f{at}(%b) : {kind}"
        text += f"\nfunc.func {name}{head} {{ {calls}\n return %c : {VECTOR} }}"
    return text


def rare_ops() -> Cases:
    yield written("deep calls", chain(40), [floats(3)], [F32])
    # The version keeps TensorFlow from inlining it. A test of our limits mends that.
    yield written(
        "doubling calls", doubling(18), [np.ones(3, "float32")], [F32], version=11
    ).fails()
    root = floats(3, 3)
    arguments = [root @ root.T + np.eye(3, dtype="float32"), floats(3)]
    for name, body in RARE.items():
        yield written(name, main([MATRIX, VECTOR], [MATRIX], body), arguments, [F32]).within(1e-5)
    pairs = [array([2, -3, 1, -1, -1, 5, 0]), array([5, 3, -2, -3, -4, -1, 0])]
    yield written("integer power", POWER, pairs, [I32])
    yield written("rng", UNIFORM, [array(5.0), array(5.001)], [F32]).within(1e-3)


def mismatched(x: Any, y: Any) -> list[Run]:
    options = {"polymorphic_shapes": ["b, 2", "b + 1"]}
    total = jax2tf.convert(lambda x, y: x.sum() + y.sum(), with_gradient=False, **options)(x, y)
    return [Run(total), Run(total, {y: floats(5)}), Run(total, {x: floats(0, 2), y: floats(1)})]


def calling_back(x: Any) -> Any:
    def twice(x: Any) -> Any:
        call = jax2tf.call_tf(tf.math.cumsum, call_tf_graph=True, ordered=True)
        return call(jnp.sin(call(x)))

    return jax2tf.convert(twice, with_gradient=False)(x)


def on_three_platforms(x: Any) -> Any:
    def function(x: Any) -> Any:
        return lax.platform_dependent(x, cpu=jnp.cumsum, default=jnp.sin)

    platforms = ["tpu", "cpu", "cuda"]
    options = {"polymorphic_shapes": ["b"], "native_serialization_platforms": platforms}
    return jax2tf.convert(function, with_gradient=False, **options)(x)


def constrained(x: Any) -> Any:
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:1]), ["rows"])
    return lax.with_sharding_constraint(x * 2, jax.NamedSharding(mesh, jax.P("rows"))) + 1


def exports() -> Cases:
    inputs = fed(floats(2, 2), [None, 2]), fed(floats(3), [None])
    yield graph("shape assertions", mismatched, *inputs).within(1e-6).fails()
    yield graph("function_list", calling_back, floats(4)).within(1e-6)
    yield graph("three platforms", on_three_platforms, floats(4)).within(1e-6)
    yield exported("sharding constraint", constrained, floats(2, 3))
    yield exported("composite", lax.composite(lambda x: x * jnp.cos(x), "my.function"), floats(3))
    table = floats(20, 30)
    yield batched("constant weights", lambda x: jnp.tanh(x @ table) @ table.T, floats(2, 20))


def cases() -> Cases:
    for family in attributes, rare_ops, exports:
        yield from family()
