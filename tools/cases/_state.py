"""What the families of stateful ops share."""

import os
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

from cases.harness import Case, Run, array, graph

raw = tf.raw_ops
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
SCRATCH = "../../target/tmp/recorded"


def enter_replay_folder() -> None:
    """Paths start at the folder in which the cases are replayed."""
    os.chdir(Path(__file__).resolve().parents[2] / "crates/weir")
    os.makedirs(SCRATCH, exist_ok=True)


def framed(records: list[bytes], compression: str) -> bytes:
    """The bytes of a TFRecord file."""
    path = f"{SCRATCH}/framed"
    with tf.io.TFRecordWriter(path, compression) as writer:
        for record in records:
            writer.write(record)
    return bytes(tf.io.gfile.GFile(path, "rb").read())


def hidden(value: Any) -> Any:
    """`value` with an unknown shape, so that a bad one reaches the kernel."""
    return tf.compat.v1.placeholder_with_default(value, None)


def ranked(value: Any) -> Any:
    """`value` with a rank that is known however its input is declared."""
    return tf.ensure_shape(value, [None] * len(value.shape))


def call(name: str, *inputs: Any, **attrs: Any) -> Any:
    """The op `name`, whose inputs are given in order."""
    names = [argument.name for argument in op_def_registry.get(name).input_arg]
    return getattr(raw, name)(**dict(zip(names, inputs, strict=True)), **attrs)


def kernel_types(name: str, attr: str = "T") -> set[str]:
    """The types for which TensorFlow has a CPU kernel of op `name`."""
    found = kernels.get_registered_kernels_for_op(name).kernel
    limits = [
        limit for kernel in found if kernel.device_type == "CPU" for limit in kernel.constraint
    ]
    lists = [limit.allowed_values.list.type for limit in limits if limit.name == attr]
    return {tf.as_dtype(dtype).name for dtypes in lists for dtype in dtypes}


def step(result: Any) -> Run:
    """A run of one op, whether or not it has outputs."""
    return Run(targets=result) if isinstance(result, tf.Operation) else Run(result)


class Variable:
    """Either kind, with the op that gives it `value`. It is declared with that value's shape."""

    def __init__(self, value: Any, is_resource: bool = True) -> None:
        name = tf.compat.v1.get_default_graph().unique_name("variable")
        if is_resource:
            self.handle = raw.VarHandleOp(dtype=value.dtype, shape=value.shape, shared_name=name)
            self.start = raw.AssignVariableOp(resource=self.handle, value=value)
            self.value = raw.ReadVariableOp(resource=self.handle, dtype=value.dtype)
        else:
            self.handle = raw.VariableV2(dtype=value.dtype, shape=value.shape)
            self.start = raw.Assign(ref=self.handle, value=value).op
            self.value = tf.identity(self.handle)


def using(
    name: str, *arguments: Any, count: int = 1, start: bool = True, hide: bool = True, **attrs: Any
) -> Case:
    """Runs op `name` twice, on variables that hold the first `count` arguments. With `hide`, the
    shapes of the other arguments are unknown to it."""
    is_resource = "Resource" in name or "Variable" in name

    def build(*inputs: Any) -> list[Run]:
        variables = [Variable(value, is_resource) for value in inputs[:count]]
        others = map(hidden, inputs[count:]) if hide else inputs[count:]
        run = step(call(name, *[v.handle for v in variables], *others, **attrs))
        if not start:
            return [run]
        read = Run([variable.value for variable in variables])
        return [Run(targets=[variable.start for variable in variables]), read, run, run, read]

    return graph(f"{name} {array(arguments[0]).dtype} {attrs or ''}".strip(), build, *arguments)
