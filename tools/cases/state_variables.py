"""Resource and reference variables, and the ops that read and change them."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from cases._state import call, hidden
from cases.harness import CELLS, NUMBERS, Case, Cases, Run, array, floats, graph, ints, op, values

raw = tf.raw_ops
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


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


def using(name: str, *arguments: Any, count: int = 1, start: bool = True, **attrs: Any) -> Case:
    """Runs op `name` twice, on variables that hold the first `count` arguments."""
    is_resource = "Resource" in name or "Variable" in name

    def build(*inputs: Any) -> list[Run]:
        variables = [Variable(value, is_resource) for value in inputs[:count]]
        result = call(name, *[v.handle for v in variables], *map(hidden, inputs[count:]), **attrs)
        step = Run(targets=result) if isinstance(result, tf.Operation) else Run(result)
        if not start:
            return [step]
        read = Run([variable.value for variable in variables])
        return [Run(targets=[variable.start for variable in variables]), read, step, step, read]

    return graph(f"{name} {array(arguments[0]).dtype} {attrs or ''}".strip(), build, *arguments)


def cases() -> Cases:
    yield from lives()
    yield from assignments()
    yield from gathers()
    yield from scatters()
    yield from optimizers()
    yield op("Assert", True, [1.0])
    yield op("Assert", False, ["why", floats(5), [1, 2]]).fails()
    yield op("Assert", [True, True], [1]).fails()
    yield op("Timestamp").any_values()


def lives() -> Cases:
    def resource(x: Any) -> list[Run]:
        v = Variable(x)
        exists = Run(raw.VarIsInitializedOp(resource=v.handle))
        destroy = Run(targets=raw.DestroyResourceOp(resource=v.handle))
        insist = Run(targets=raw.DestroyResourceOp(resource=v.handle, ignore_lookup_error=False))
        shapes = Run([raw.VariableShape(input=v.handle, out_type=t) for t in [tf.int32, tf.int64]])
        read = Run(v.value, targets=raw.DisableCopyOnRead(resource=v.handle))
        start, again = Run(targets=v.start), Run(targets=v.start, feeds={x: floats(2, 3)})
        unset = [exists, Run(v.value), shapes, destroy, insist]
        return [*unset, start, exists, read, shapes, again, read, insist, *unset]

    def reference(x: Any) -> list[Run]:
        v = Variable(x, is_resource=False)
        old = raw.Variable(shape=[], dtype=tf.float32)
        exists = Run(raw.IsVariableInitialized(ref=v.handle))
        resize = Run(raw.Assign(ref=old, value=x, validate_shape=False))
        wrong = Run(raw.Assign(ref=v.handle, value=hidden(x[0])))
        return [exists, Run(v.value), wrong, Run(targets=v.start), exists, Run(v.handle), resize]

    def shared(name: str, container: str) -> Callable[[Any], list[Run]]:
        def build(x: Any) -> list[Run]:
            a = raw.VarHandleOp(dtype=x.dtype, shape=None, shared_name=name)
            b = raw.VarHandleOp(dtype=x.dtype, shape=None, shared_name=name, container=container)
            with tf.control_dependencies([raw.AssignVariableOp(resource=a, value=x)]):
                both = [raw.VarIsInitializedOp(resource=handle) for handle in [a, b]]
            return [Run(both), Run(raw.VarIsInitializedOp(resource=a))]

        return build

    def retyped(x: Any) -> list[Run]:
        v = Variable(x)
        other = raw.VarHandleOp(dtype=tf.int32, shape=None, shared_name="variable")
        assign = raw.AssignVariableOp(resource=other, value=1)
        read = raw.ReadVariableOp(resource=other, dtype=tf.int32)
        return [Run(targets=v.start), Run(read), Run(targets=assign), Run(v.value)]

    yield graph("resource", resource, floats(2, 3)).fails()
    yield graph("reference", reference, floats(2, 3)).fails()
    yield graph("another type", retyped, floats(2)).fails()
    for name, container in [("v", ""), ("v", "other"), ("", ""), (ANONYMOUS, "")]:
        yield graph(f"shared as '{container}/{name}'", shared(name, container), floats(2))


def assignments() -> Cases:
    for name in ["Assign", "AssignVariableOp"]:
        yield from (using(name, values(dtype, 3), values(dtype, 3)) for dtype in CELLS)
        yield using(name, floats(3), floats(2), validate_shape=True).fails()
    for name in ["AssignAdd", "AssignSub", "AssignAddVariableOp", "AssignSubVariableOp"]:
        yield from (using(name, values(dtype, 3), values(dtype, 3)) for dtype in NUMBERS)
        yield using(name, floats(0, 2), floats(0, 2))
        yield using(name, floats(3), floats(1)).fails()
        yield using(name, floats(3), floats(3), start=False).fails()


def gathers() -> Cases:
    for dtype in CELLS:
        yield using("ResourceGather", values(dtype, 4, 2), ints(2, 3, high=4), dtype=dtype)
        yield using("ResourceGatherNd", values(dtype, 3, 3, 2), ints(4, 2, high=3), dtype=dtype)
    table, dtype = floats(2, 3, 2), "float32"
    yield using("ResourceGather", table, ints(2, 4, high=3), batch_dims=1, dtype=dtype)
    yield using("ResourceGather", table, array(1, "int64"), dtype=dtype)
    for shape in [(0, 1), (2, 0), (3,)]:
        yield using("ResourceGatherNd", table, ints(*shape, high=2), dtype=dtype)
    for name in ["ResourceGather", "ResourceGatherNd"]:
        yield from (using(name, table, bad, dtype=dtype).fails() for bad in [[2], [-1]])
        yield using(name, table, [0], dtype=dtype, start=False).fails()
    yield using("ResourceGatherNd", table, [0, 0, 0, 0], dtype=dtype).fails()

    def embed(table: Any, indices: Any) -> list[Run]:
        v = Variable(table)
        names = ["ResourceGather", "ResourceGatherNd"]
        return [
            Run(targets=v.start),
            Run([call(n, v.handle, indices, dtype=table.dtype) for n in names]),
        ]

    yield graph("shapes of gathers", embed, floats(4, 3, 2), ints(5, 2, high=3))


def scatters() -> Cases:
    for prefix in ["Scatter", "ResourceScatter"]:
        for name in [f"{prefix}Update", f"{prefix}Add", f"{prefix}Sub"]:
            for dtype in CELLS if "Update" in name else ["float32", "int8", "complex128"]:
                yield using(name, values(dtype, 4, 2), [[3], [0]], values(dtype, 2, 1, 2))
            yield using(name, floats(4, 2), array([1, 1, 2], "int64"), 0.5)
            yield using(name, floats(4), ints(0), floats(0))
            yield from (using(name, floats(4), [bad], floats(1)).fails() for bad in [4, -1])
            yield using(name, floats(4), [0], floats(1), start=False).fails()
            yield using(name, floats(4, 2), [0, 1], floats(3)).fails()


def optimizers() -> Cases:
    # Variables, then settings before and after the gradient, then a switch.
    rules: dict[str, tuple[int, list[float], list[float], str]] = {
        "GradientDescent": (1, [0.1], [], ""),
        "Momentum": (2, [0.1], [0.9], "use_nesterov"),
        "KerasMomentum": (2, [0.1], [0.9], "use_nesterov"),
        "Adam": (3, [0.8, 0.7, 0.1, 0.9, 0.6, 0.05], [], "use_nesterov"),
        "Adagrad": (2, [0.1], [], "update_slots"),
        "AdagradV2": (2, [0.1, 0.05], [], "update_slots"),
        "Adadelta": (3, [0.1, 0.9, 0.05], [], ""),
        "RMSProp": (3, [0.1, 0.9, 0.5, 0.05], [], ""),
    }
    tolerances = {"float32": 1e-6, "float64": 1e-14, "float16": 4e-3, "complex64": 1e-5}
    for rule, (count, before, after, switch) in rules.items():
        for name in [n for n in [f"Apply{rule}", f"ResourceApply{rule}"] if hasattr(raw, n)]:
            for dtype, tolerance in tolerances.items():
                slots = [floats(5, low=0.5, dtype=dtype) for _ in range(count)]
                rest = [array(x, dtype) for x in [*before, floats(5), *after]]
                yield using(name, *slots, *rest, count=count).within(tolerance)
            slots = [floats(5, low=0.5) for _ in range(count)]
            if switch:
                flipped: dict[str, Any] = {switch: switch == "use_nesterov"}
                yield using(
                    name, *slots, *before, floats(5), *after, count=count, **flipped
                ).within(1e-6)
            yield using(name, *slots, *before, floats(4), *after, count=count).fails()
            yield using(
                name, *slots, [1.0, 2.0], *before[1:], floats(5), *after, count=count
            ).fails()
            yield using(name, *slots, *before, floats(5), *after, count=count, start=False).fails()
