"""What the families of stateful ops share."""

from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry


def hidden(value: Any) -> Any:
    """`value` with an unknown shape, so that a bad one reaches the kernel."""
    return tf.compat.v1.placeholder_with_default(value, None)


def call(name: str, *inputs: Any, **attrs: Any) -> Any:
    """The op `name`, whose inputs are given in order."""
    names = [argument.name for argument in op_def_registry.get(name).input_arg]
    return getattr(tf.raw_ops, name)(**dict(zip(names, inputs, strict=True)), **attrs)
