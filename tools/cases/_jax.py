"""Cases that are one XlaCallModule, from a JAX function or from StableHLO's text."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import tensorflow as tf
from jax.experimental import jax2tf
from jax.interpreters import mlir
from jaxlib.mlir.dialects import stablehlo
from tensorflow.compiler.tf2xla.ops import gen_xla_ops

from cases.harness import Case, Run, array, fed, graph

# Source locations would put this machine's paths into the fixtures.
jax.config.update("jax_traceback_in_locations_limit", 0)

TOLERANCE = 2e-6


def exported(
    name: str,
    function: Callable[..., Any],
    *arguments: Any,
    shapes: Sequence[Any] = (),
    platform: str = "cpu",
) -> Case:
    """`shapes` has JAX's symbolic shapes for the first arguments. The others' shapes are fixed."""
    arrays = [array(argument) for argument in arguments]
    specs = [*shapes, *[None] * (len(arrays) - len(shapes))]
    is_wide = any(x.dtype.name in ("float64", "int64", "uint64", "complex128") for x in arrays)

    def build(*inputs: Any) -> Any:
        with jax.enable_x64(is_wide):
            return jax2tf.convert(
                function,
                polymorphic_shapes=specs,
                with_gradient=False,
                native_serialization_platforms=[platform],
                native_serialization_disabled_checks=[jax2tf.DisabledSafetyCheck.platform()],
            )(*inputs)

    return graph(name, build, *arrays).within(TOLERANCE)


def batched(name: str, function: Callable[..., Any], *arguments: Any, count: int = 1) -> Case:
    """The first `count` arguments have a symbolic batch size."""
    return exported(name, function, *arguments, shapes=["b, ..."] * count)


def served(name: str, model: Callable[..., Any], weights: Any, batches: list[Any]) -> Case:
    """One session runs all the batches. The weights are variables, as in a SavedModel."""

    def build(x: Any) -> list[Run]:
        variables = tf.nest.map_structure(tf.Variable, weights)
        convert = jax2tf.convert(model, polymorphic_shapes=[None, "b, ..."], with_gradient=False)
        y, start = convert(variables, x), tf.compat.v1.global_variables_initializer()
        return [Run(targets=start), *(Run(y, {x: batch}) for batch in batches)]

    return graph(name, build, fed(batches[0], [None, *batches[0].shape[1:]])).within(1e-5)


def serialized(text: str, target: str = "1.15.0") -> bytes:
    with mlir.make_ir_context():
        return bytes(stablehlo.serialize_portable_artifact_str(text, target))


def written(
    name: str, module: str | bytes, arguments: list[Any], results: list[Any], **attrs: Any
) -> Case:
    """`results` are the types of what `module` returns."""
    settings = {"version": 9, "platforms": ["CPU"]} | attrs
    settings["module"] = serialized(module) if isinstance(module, str) else module

    def build(*inputs: Any) -> Any:
        shapes = [tf.TensorShape(None)] * len(results)
        return gen_xla_ops.xla_call_module(args=inputs, Tout=results, Sout=shapes, **settings)

    return graph(name, build, *map(np.asarray, arguments)).within(TOLERANCE)
