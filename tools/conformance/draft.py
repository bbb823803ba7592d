"""A case in a form that can be edited, and written down as a line of Python."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import tensorflow as tf
from cases.harness import Array, Case, fed, graph, op
from cases.harness.case import Input, Single, Traced
from tensorflow.python.framework import op_def_registry

from .tensors import source_of


@dataclass
class Draft:
    start: Case
    # The start's one op, or the ops of its graph.
    ops: frozenset[str]
    # Each argument is a list of tensors, though most have one.
    arguments: list[list[Array]]
    attrs: dict[str, Any] = field(default_factory=dict)
    # Whether any case of the op allows for rounding.
    rounds: bool = False
    # What made the recorded case of the start, such as putting it in a graph of an old version.
    wrap: Callable[[Case], Case] = lambda case: case

    @staticmethod
    def of(start: Case) -> "Draft":
        if start.origin:
            plainer, wrap = start.origin
            bounds = {name: getattr(start, name) for name in ("of_largest", "relative", "absolute")}
            draft = Draft.of(replace(plainer, should_fail=start.should_fail, **bounds))
            return replace(draft, wrap=lambda case: wrap(draft.wrap(case)))
        if isinstance(single := start.build, Single):
            arguments = [[item.value for item in group] for group in single.arguments]
            draft = Draft(start, frozenset([single.op_name]), arguments)
            implied = draft.implied_attrs()
            draft.attrs = {key: x for key, x in single.attrs.items() if key not in implied}
            return draft
        graph_def = start.build()[0]
        bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
        ops = frozenset(node.op for body in bodies for node in body)
        return Draft(start, ops, [[item.value] for item in start.inputs])

    def copy(self) -> "Draft":
        return replace(self, arguments=[[*x] for x in self.arguments], attrs={**self.attrs})

    @property
    def signature(self) -> Any:
        """None for a graph."""
        build = self.start.build
        return op_def_registry.get(build.op_name) if isinstance(build, Single) else None

    @property
    def tensors(self) -> list[Array]:
        return sum(self.arguments, [])

    @tensors.setter
    def tensors(self, tensors: list[Array]) -> None:
        rest = iter(tensors)
        self.arguments = [[next(rest) for _ in group] for group in self.arguments]

    def attr(self, name: str) -> Any:
        """The value given, or else the default if that is a number, a string or a list of ints."""
        if name in self.attrs:
            return self.attrs[name]
        default = next(attr for attr in self.signature.attr if attr.name == name).default_value
        kind = default.WhichOneof("value")
        if kind == "s":
            return default.s.decode()
        return list(default.list.i) if kind == "list" else kind and getattr(default, kind)

    def implied_attrs(self) -> set[str]:
        """Those that follow from the arguments."""
        pairs = zip(self.signature.input_arg, self.arguments, strict=True)
        return {
            name
            for arg, group in pairs
            for name in (arg.number_attr, arg.type_list_attr, arg.type_attr if group else "")
        }

    def names_files(self) -> bool:
        signatures = filter(None, map(op_def_registry.get, self.ops))
        names = [name for x in signatures for name in (x.name, *(arg.name for arg in x.input_arg))]
        return any(re.search("(?i)file|prefix|path|logdir", name) for name in names)

    def case(self) -> Case:
        return self.wrap(self._plain_case())

    def _plain_case(self) -> Case:
        if self.signature:
            return op(self.signature.name, *self._grouped(), **self.attrs)
        inputs = [_refill(old, x) for old, x in zip(self.start.inputs, self.tensors, strict=True)]
        if isinstance(self.start.build, Traced):
            return graph(self.start.name, self.start.build.function, *inputs)
        return Case(self.start.name, inputs, self.start.build)

    def source(self) -> str:
        if self.signature:
            attrs = [f"{key}={_attr_source(value)}" for key, value in self.attrs.items()]
            parts = [f'"{self.signature.name}"', *map(_argument_source, self._grouped()), *attrs]
            return f"op({', '.join(parts)})"
        return f'graph("{self.start.name}", {", ".join(["...", *map(source_of, self.tensors)])})'

    def _grouped(self) -> list[Any]:
        """Some shape functions refuse unknown shapes, so those of a start may have a reason."""
        declares = any(item.shape is not None for item in self.start.inputs)
        groups = [[fed(x, x.shape) if declares else x for x in group] for group in self.arguments]
        pairs = zip(self.signature.input_arg, groups, strict=True)
        return [
            group if arg.number_attr or arg.type_list_attr else group[0] for arg, group in pairs
        ]


def _refill(old: Input, value: Array) -> Input:
    """What was unknown of the shape stays so."""
    if old.shape is None or len(old.shape) != value.ndim:
        return fed(value, None)
    pairs = zip(old.shape, value.shape, strict=True)
    return fed(value, [None if declared is None else size for declared, size in pairs])


def _argument_source(argument: Any) -> str:
    if isinstance(argument, list):
        return f"[{', '.join(map(_argument_source, argument))}]"
    if isinstance(argument, Input):
        return f"fed({source_of(argument.value)}, {list(argument.value.shape)})"
    return source_of(argument)


def _attr_source(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_attr_source, value))}]"
    if isinstance(value, np.ndarray):
        return source_of(value)
    if isinstance(value, float) and not np.isfinite(value):
        return str(value).replace("nan", "np.nan").replace("inf", "np.inf")
    return f'"{value.name}"' if isinstance(value, tf.DType) else repr(value).replace("'", '"')
