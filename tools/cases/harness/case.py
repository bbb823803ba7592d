"""A case: a small graph, values for its placeholders, and the runs of one session."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import op_def_library, op_def_registry

from .values import Array, array

# None is an unknown size or rank.
Shape = Sequence[int | None] | None


@dataclass(frozen=True)
class Input:
    value: Array
    shape: Shape


@dataclass(frozen=True)
class Run:
    """One call of the session. Fetches and targets are one or many, objects or names.

    Every input of the case is fed its value. `feeds` gives other values to inputs or to inner
    tensors, and None there leaves an input unfed.
    """

    fetches: Any = ()
    feeds: dict[Any, Any] = field(default_factory=dict)
    targets: Any = ()


@dataclass(frozen=True)
class Case:
    """Outputs must have TensorFlow's bits, but for those of a NaN, unless a method says less."""

    name: str
    inputs: Sequence[Input]
    # Gives the GraphDef, whose placeholders are named by `input_name`, and the runs.
    build: Callable[[], tuple[Any, list[Run]]]
    should_fail: bool = False
    of_largest: float = 0
    relative: float = 0
    absolute: float = 0
    ignores_values: bool = False
    # For a case that was made from a plainer one: that, and how to do the same to another.
    origin: "tuple[Case, Callable[[Case], Case]] | None" = None

    def fails(self) -> "Case":
        """TensorFlow refuses the graph or a run. Saying so keeps a typo from passing as a test."""
        return replace(self, should_fail=True)

    def within(self, fraction: float) -> "Case":
        """Floats may be off by this fraction of their output's largest finite magnitude."""
        return replace(self, of_largest=fraction)

    def each_within(self, relative: float, absolute: float = 0) -> "Case":
        """A float may be off by `absolute + relative * abs(expected)`."""
        return replace(self, relative=relative, absolute=absolute)

    def any_values(self) -> "Case":
        """Only types and shapes are compared, for outputs that TensorFlow leaves open."""
        return replace(self, ignores_values=True)


Cases = Iterator[Case]


def input_name(index: int) -> str:
    return f"input{index}"


def fed(value: Any, shape: Shape) -> Input:
    """An input whose placeholder has a partly known shape."""
    return Input(array(value), shape)


@dataclass(frozen=True)
class Traced:
    """Builds a `graph` case."""

    function: Callable[..., Any]
    inputs: Sequence[Input]

    def __call__(self) -> tuple[Any, list[Run]]:
        with tf.Graph().as_default() as built:
            result = self.function(*_placeholders(self.inputs))
            items = tf.nest.flatten(result)
            runs = items if all(isinstance(item, Run) for item in items) else [Run(result)]
            runs = [_by_name(run) for run in runs]
        return built.as_graph_def(), runs


@dataclass(frozen=True)
class Single:
    """Builds an `op` case. Each argument is a list of inputs, though most have one."""

    op_name: str
    arguments: list[list[Input]]
    attrs: dict[str, Any]

    def __call__(self) -> tuple[Any, list[Run]]:
        signature = op_def_registry.get(self.op_name)
        with tf.Graph().as_default() as built:
            names = [placeholder.op.name for placeholder in _placeholders(sum(self.arguments, []))]
        # Written by hand, because Python's op constructors check more than the C library does.
        graph_def = built.as_graph_def()
        node = graph_def.node.add(name="node", op=self.op_name, input=names)
        kinds = {attr.name: attr.type for attr in signature.attr}
        for key, value in self.attrs.items():
            node.attr[key].CopyFrom(_attr_value(key, kinds[key], value))
        fetches = [f"node:{index}" for index in range(_output_count(signature, self.attrs))]
        return graph_def, [Run(fetches, targets=[] if fetches else ["node"])]


def graph(name: str, function: Callable[..., Any], *arguments: Any) -> Case:
    """`function` gets a placeholder for each argument, and returns tensors to fetch or `Run`s."""
    inputs = [x if isinstance(x, Input) else fed(x, np.shape(x)) for x in arguments]
    return Case(name, inputs, Traced(function, inputs))


def op(op_name: str, /, *arguments: Any, **attrs: Any) -> Case:
    """One node, with all its outputs fetched. An argument of many tensors is a Python list.

    Attributes that follow from the arguments are filled in. The placeholders have unknown shapes
    unless `fed` gives one, so bad arguments reach the kernel.
    """
    signature = op_def_registry.get(op_name)
    shown = [f"{key}={getattr(value, 'name', value)}" for key, value in attrs.items()]
    groups: list[list[Input]] = []
    for arg, argument in zip(signature.input_arg, arguments, strict=True):
        items = argument if arg.number_attr or arg.type_list_attr else [argument]
        tensors = [_as_input(item, arg.type or attrs.get(arg.type_attr)) for item in items]
        groups.append(tensors)
        dtypes = [tf.as_dtype(tensor.value.dtype) for tensor in tensors]
        if arg.number_attr:
            attrs.setdefault(arg.number_attr, len(tensors))
        if arg.type_list_attr:
            attrs.setdefault(arg.type_list_attr, dtypes)
        if arg.type_attr and dtypes:
            attrs.setdefault(arg.type_attr, dtypes[0])

    inputs = sum(groups, [])
    described = [_describe(item.value) for item in inputs]
    name = f"{op_name}({', '.join(described + shown)[:160]})"
    return Case(name, inputs, Single(op_name, groups, attrs))


def _as_input(value: Any, dtype: Any) -> Input:
    """An array keeps its dtype. Python's values take the one that the op wants."""
    if isinstance(value, Input):
        return value
    keeps_dtype = isinstance(value, np.ndarray | np.generic)
    return Input(array(value, None if keeps_dtype else dtype or None), None)


def _attr_value(key: str, kind: str, value: Any) -> Any:
    if kind == "tensor" and isinstance(value, np.ndarray):
        value = tf.make_tensor_proto(value)
    return op_def_library.value_to_attr_value(value, kind, key)


def _output_count(signature: Any, attrs: dict[str, Any]) -> int:
    defaults = {attr.name: attr.default_value for attr in signature.attr}

    def count(arg: Any) -> int:
        if key := arg.number_attr:
            return int(attrs.get(key, defaults[key].i))
        if key := arg.type_list_attr:
            return len(attrs.get(key, defaults[key].list.type))
        return 1

    return sum(count(arg) for arg in signature.output_arg)


def _placeholders(inputs: Sequence[Input]) -> list[Any]:
    return [
        tf.compat.v1.placeholder(item.value.dtype, item.shape, input_name(index))
        for index, item in enumerate(inputs)
    ]


def _by_name(run: Run) -> Run:
    def tensor_name(tensor: Any) -> str:
        return tensor if isinstance(tensor, str) else str(tf.convert_to_tensor(tensor).name)

    def node_name(node: Any) -> str:
        return node if isinstance(node, str) else str(getattr(node, "op", node).name)

    return Run(
        [tensor_name(fetch) for fetch in tf.nest.flatten(run.fetches)],
        {tensor_name(tensor): value for tensor, value in run.feeds.items()},
        [node_name(target) for target in tf.nest.flatten(run.targets)],
    )


def _describe(value: Array) -> str:
    dtype = tf.as_dtype(value.dtype)
    if dtype in (tf.int32, tf.int64) and 0 < value.size <= 8:
        return f"{value.tolist()}{'L' if dtype == tf.int64 else ''}".replace(" ", "")
    return f"{dtype.name}{list(value.shape)}".replace(" ", "")
