"""Cases of ops that TensorFlow has removed, or has no kernel for."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from cases.harness import Case, Run, gradient, graph
from cases.harness.gradient import Forward, GradientCase


def dated(case: Case, producer: int = 1) -> Case:
    """The case in a graph of this version."""

    def build() -> tuple[Any, list[Run]]:
        graph_def, runs = case.build()
        graph_def.versions.producer = producer
        return graph_def, runs

    return replace(case, build=build, origin=(case, partial(dated, producer=producer)))


def answered_by(twin: Callable[..., Any], case: Case) -> Case:
    """An `op` case whose outputs TensorFlow computes by `twin`, from the same inputs.

    A parameter of `twin` that is named after an integer attribute gets its value.
    """
    stored = Forward(case.build()[0], [], [])
    attrs, parameters = stored.graph_def.node[-1].attr, inspect.signature(twin).parameters
    shared = {name: attrs[name].i for name in parameters if name in attrs}

    def named(*inputs: Any) -> Any:
        return tf.identity_n(tf.nest.flatten(twin(*inputs, **shared)), "node")

    answers, origin = graph(case.name, named, *case.inputs).build, partial(answered_by, twin)
    return GradientCase(
        case.name, case.inputs, answers, origin=(case, origin), forward=lambda: stored
    )


def answered_like(twin: Case, case: Case) -> Case:
    """A case whose runs TensorFlow answers in the graph of `twin`, which has the same names."""
    stored = Forward(case.build()[0], [], [])
    return GradientCase(case.name, case.inputs, twin.build, forward=lambda: stored)


def dated_gradient(op_name: str, producer: int, *arguments: Any, **attrs: Any) -> Case:
    """Like `op_gradient`, in a graph of this version."""

    def function(*inputs: Any) -> Any:
        tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": producer}))
        names = [arg.name for arg in op_def_registry.get(op_name).input_arg]
        outputs = getattr(tf.raw_ops, op_name)(**dict(zip(names, inputs, strict=True)), **attrs)
        return tf.nest.flatten(outputs)[0]

    return gradient(f"{op_name} {attrs}", function, *arguments)


def with_frames(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `function` build TensorFlow 1's control flow."""

    def build(*arguments: Any) -> Any:
        tf.compat.v1.disable_control_flow_v2()
        try:
            return function(*arguments)
        finally:
            tf.compat.v1.enable_control_flow_v2()

    return build
