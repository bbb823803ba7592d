"""Cases that store a graph without its gradients, for the replay to add them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import backprop
from tensorflow.python.framework import ops
from tensorflow.python.ops import control_flow_util

from .case import Case, Input, Run, _by_name, _placeholders, fed, op


@dataclass(frozen=True)
class Slopes:
    """The gradients of `ys` by `xs`. Every run fetches them too.

    Where TensorFlow's gradient is missing or wrong, `same_as` computes `ys` by other ops, for
    TensorFlow to differentiate in their place. `replaced` names the ops that it stands for.
    """

    ys: Any
    xs: Any
    runs: Sequence[Run] = field(default_factory=lambda: [Run()])
    same_as: Any = None
    replaced: Sequence[str] = ()


@dataclass(frozen=True)
class Differentiation:
    """Tensor names. `results` has a node name for each of `xs`, or "" where it has no gradient."""

    ys: list[str]
    xs: list[str]
    dys: list[str]
    results: list[str]


@dataclass(frozen=True)
class Forward:
    graph_def: Any
    differentiations: list[Differentiation]
    # The ops of the graph that TensorFlow took a gradient through.
    differentiated_ops: list[str]


@dataclass(frozen=True, kw_only=True)
class GradientCase(Case):
    forward: Callable[[], Forward]
    # Like `build`, with `tf.GradientTape`, which cannot go through TensorFlow 1's frames.
    taped: Callable[[], tuple[Any, list[Run]]] | None = None


def gradient(
    name: str, function: Callable[..., Any], *arguments: Any, order: int = 1, frames: bool = False
) -> Case:
    """`function` gets a placeholder for each argument. It returns `Slopes`, or tensors to
    differentiate by the arguments that are not integers. Each further order differentiates the
    gradients of the one before. With `frames`, branches, loops and arrays are TensorFlow 1's.
    """
    inputs = [x if isinstance(x, Input) else fed(x, np.shape(x)) for x in arguments]

    @cache
    def build(is_taped: bool = False) -> tuple[Any, list[Run], Forward]:
        version = mock.patch.object(control_flow_util, "ENABLE_CONTROL_FLOW_V2", not frames)
        with version, tf.Graph().as_default() as graph, ExitStack() as stack:
            placeholders = _placeholders(inputs)
            tapes = [
                stack.enter_context(tf.GradientTape()) for _ in range(order if is_taped else 0)
            ]
            for tape in tapes:
                tape.watch([x for x in placeholders if _is_continuous(x)])
            slopes = function(*placeholders)
            if not isinstance(slopes, Slopes):
                slopes = Slopes(slopes, [x for x in placeholders if _is_continuous(x)])
            return _differentiate(graph, slopes, order, tapes)

    taped = None if frames else lambda: build(True)[:2]
    case = GradientCase(name, inputs, lambda: build()[:2], forward=lambda: build()[2], taped=taped)
    return case.each_within(1e-5, 1e-6).within(2e-5)


def op_gradient(op_name: str, /, *arguments: Any, **attrs: Any) -> Case:
    """One node, as `op` takes it, differentiated `order` times by each input but the integers."""
    order = attrs.pop("order", 1)
    plain = op(op_name, *arguments, **attrs)
    node = plain.build()[0].node[-1]

    def function(*inputs: Any) -> Any:
        graph = tf.compat.v1.get_default_graph()
        made = graph.create_op(op_name, list(inputs), attrs=dict(node.attr))
        # A tape does not see a node that is made this way.
        pairs = [(key, made.get_attr(key)) for key in made.node_def.attr]
        backprop.record_gradient(op_name, inputs, sum(pairs, ()), made.outputs)
        return [y for y in made.outputs if _is_continuous(y)]

    # A formula may depend on what is known, so TensorFlow's is given every shape.
    inputs = [replace(item, shape=item.value.shape) for item in plain.inputs]
    return gradient(plain.name, function, *inputs, order=order)


def _is_continuous(tensor: Any) -> bool:
    return bool(tensor.dtype.is_floating or tensor.dtype.is_complex)


def _weights(like: Any) -> Any:
    """A gradient for `like` in which all elements differ."""
    angles = 0.7 * tf.cast(tf.range(1, tf.size(like, tf.int32) + 1), tf.float32)
    waves = tf.complex(tf.cos(angles), tf.sin(angles)) if like.dtype.is_complex else tf.cos(angles)
    return tf.reshape(tf.cast(waves, like.dtype.base_dtype), tf.shape(like))


def _differentiate(
    graph: Any, slopes: Slopes, order: int, tapes: list[Any]
) -> tuple[Any, list[Run], Forward]:
    ys = tf.nest.flatten(slopes.ys)
    dys = [_weights(y) for y in ys]
    given = tf.nest.flatten(slopes.xs)
    xs = [x.handle if hasattr(x, "handle") else tf.convert_to_tensor(x) for x in given]
    dxs = [_weights(tf.convert_to_tensor(x)) for x in given] if order > 1 else [None] * len(xs)
    runs = [_by_name(run) for run in slopes.runs]
    graph_def = graph.as_graph_def()

    differentiations, fetches = [], []
    with _noting_ops() as seen:
        for level in range(order):
            is_replaced = level == 0 and slopes.same_as is not None
            differentiate = tapes.pop().gradient if tapes else tf.gradients
            found = differentiate(slopes.same_as if is_replaced else ys, xs, dys)
            results = [
                None if dx is None else tf.identity(tf.convert_to_tensor(dx), f"d{level}_{index}")
                for index, dx in enumerate(found)
            ]
            names = [[tensor.name for tensor in tensors] for tensors in (ys, xs, dys)]
            nodes = ["" if result is None else result.op.name for result in results]
            differentiations.append(Differentiation(names[0], names[1], names[2], nodes))
            ys = [result for result in results if result is not None]
            dys = [dx for dx, result in zip(dxs, results, strict=True) if result is not None]
            fetches += [y.name for y in ys]

    # With no gradient to fetch, a run still needs something.
    fetches = fetches or differentiations[0].ys
    seen.update(slopes.replaced)
    functions = graph_def.library.function
    present = {
        node.op for nodes in [graph_def.node, *(f.node_def for f in functions)] for node in nodes
    }
    runs = [run if run.targets else replace(run, fetches=run.fetches + fetches) for run in runs]
    return graph.as_graph_def(), runs, Forward(graph_def, differentiations, sorted(seen & present))


@contextmanager
def _noting_ops() -> Iterator[set[str]]:
    seen: set[str] = set()
    look_up = ops.get_gradient_function

    def note(node: Any) -> Any:
        seen.add(node.type)
        return look_up(node)

    with mock.patch.object(ops, "get_gradient_function", note):
        yield seen
