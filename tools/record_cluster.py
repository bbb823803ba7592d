"""Writes fixtures/cluster/graph.pb: a graph and functions that span the tasks of a cluster.

The cluster has /job:ps/task:0 and two tasks of /job:worker. The tests work out the answers.
"""

from pathlib import Path
from typing import Any

import tensorflow as tf

FILE = Path(__file__).parent.parent / "fixtures/cluster/graph.pb"
PS, A, B = "/job:ps/task:0", "/job:worker/task:0", "/job:worker/task:1"
v1 = tf.compat.v1


def on(device: str, function: Any, *arguments: Any) -> Any:
    with tf.device(device):
        return function(*arguments)


def branch(x: Any) -> Any:
    """x + 1 on one task if x is positive, and else x * 2 on the other."""
    return tf.cond(x > 0, lambda: on(A, tf.add, x, 1.0), lambda: on(B, tf.multiply, x, 2.0))


def choice(x: Any, n: Any) -> Any:
    ways = [lambda: on(A, tf.negative, x), lambda: on(B, tf.square, x), lambda: on(PS, tf.abs, x)]
    return tf.switch_case(n, ways)


def loop(x: Any, n: Any) -> Any:
    """n times, 2 * (x + 1), with each half on a task of its own."""

    def body(i: Any, x: Any) -> Any:
        return i + 1, on(B, tf.multiply, on(A, tf.add, x, 1.0), 2.0)

    return tf.while_loop(lambda i, _: i < n, body, (0, x))[1]


def nest(x: Any, n: Any) -> Any:
    """For each i below n, the loop i times over and then the branch."""
    step = lambda i, x: (i + 1, branch(loop(x, i)))  # noqa: E731
    return tf.while_loop(lambda i, _: i < n, step, (0, x))[1]


def count(n: Any, total: Any) -> Any:
    """Adds the squares below n to a variable, and gives what it then holds."""

    def body(i: Any) -> Any:
        square = on(B, tf.square, tf.cast(i, tf.float32))
        with tf.control_dependencies(
            [tf.raw_ops.AssignAddVariableOp(resource=total, value=square)]
        ):
            return (i + 1,)

    with tf.control_dependencies(tf.nest.flatten(tf.while_loop(lambda i: i < n, body, (0,)))):
        return tf.raw_ops.ReadVariableOp(resource=total, dtype=tf.float32)


def listed(x: Any) -> Any:
    """A list and an optional that are made on one task and read on another."""
    with tf.device(A):
        items = tf.raw_ops.TensorListReserve(
            element_shape=-1, num_elements=3, element_dtype=x.dtype
        )
        items = tf.raw_ops.TensorListSetItem(input_handle=items, index=1, item=x)
        maybe = tf.raw_ops.OptionalFromValue(components=[x])
    with tf.device(B):
        row = tf.raw_ops.TensorListStack(
            input_handle=items, element_shape=-1, element_dtype=x.dtype
        )
        [held] = tf.raw_ops.OptionalGetValue(
            optional=maybe, output_types=[x.dtype], output_shapes=[[]]
        )
        return row + held


def add_functions() -> None:
    real, whole = tf.TensorSpec([], tf.float32), tf.TensorSpec([], tf.int32)
    resource = tf.TensorSpec([], tf.resource)

    def square(x: Any) -> Any:
        return x * x

    squaring = tf.function(square).get_concrete_function(real)

    def call_afar(x: Any) -> Any:
        target = f"{B}/replica:0/device:CPU:0"
        return tf.raw_ops.RemoteCall(target=target, args=[x], Tout=[x.dtype], f=squaring)[0]

    def checked(x: Any) -> Any:
        return on(A, tf.negative, on(B, tf.debugging.check_numerics, on(A, tf.sqrt, x), "root"))

    def read_both(packed: Any) -> Any:
        read = lambda: tf.raw_ops.ReadVariableOp(resource=packed, dtype=tf.float32)  # noqa: E731
        return on(f"{A}/device:CPU:0", read) * 10 + on(f"{B}/device:CPU:0", read)

    def endless(x: Any) -> Any:
        return tf.while_loop(lambda x: x > 0, lambda x: (tf.abs(x) + 0.0 * x,), (x,))[0]

    signatures: list[Any] = [(branch, real), (choice, real, whole), (loop, real, whole)]
    signatures += [(nest, real, whole), (count, whole, resource), (listed, real), (endless, real)]
    signatures += [(call_afar, real), (checked, real), (read_both, resource)]
    squaring.add_to_graph()
    for function, *specs in signatures:
        tf.function(function, autograph=False).get_concrete_function(*specs).add_to_graph()


def add_control_flow(version: str, x: Any, n: Any, total: Any) -> None:
    results = [branch(x), choice(x, n), loop(x, n), nest(x, n), count(n, total.handle)]
    for name, result in zip(["branch", "choice", "loop", "nest", "count"], results, strict=True):
        tf.identity(result, name=f"{name}_{version}")


def main() -> None:
    with tf.Graph().as_default() as graph:
        x, n = v1.placeholder(tf.float32, [], "x"), v1.placeholder(tf.int32, [], "n")
        y, text = v1.placeholder(tf.float32, None, "y"), v1.placeholder(tf.string, None, "text")
        with tf.device(PS):
            total = v1.Variable(0.0, name="total", use_resource=True)
            weight = v1.Variable(1.0, name="weight", use_resource=False)
        v1.variables_initializer([total, weight], "init")
        tf.identity(total, name="read_total")
        tf.identity(on(B, tf.negative, on(A, tf.add, y, y)), name="relay")
        tf.identity(on(B, tf.strings.join, [on(A, tf.strings.upper, text), text]), name="shout")
        with tf.device(A):
            loss = tf.square(weight * x - 6.0)
            step = v1.train.GradientDescentOptimizer(0.1).minimize(loss, var_list=[weight])
        with tf.control_dependencies([step]):
            tf.identity(weight.read_value(), name="trained")
        tf.identity(listed(x), name="listed")
        root = on(B, tf.debugging.check_numerics, on(A, tf.sqrt, x), "root")
        tf.identity(on(A, tf.negative, root), name="checked")
        tf.identity(on(A, tf.add, x, 1.0), name="early")
        tf.identity(on(B, tf.multiply, graph.get_tensor_by_name("early:0"), y), name="late")
        tf.identity(on(B, lambda: v1.FIFOQueue(1, tf.float32, []).dequeue()), name="stuck")
        with tf.device(B):
            bell = v1.FIFOQueue(1, tf.float32, [])
            bell.enqueue(0.0, name="ring")
            bell.dequeue(name="rung")
        tf.identity(tf.function(loop, autograph=False)(x, n), name="called")
        add_control_flow("v2", x, n, total)
        add_functions()
        v1.disable_control_flow_v2()
        add_control_flow("v1", x, n, total)
    FILE.parent.mkdir(exist_ok=True)
    FILE.write_bytes(graph.as_graph_def().SerializeToString(deterministic=True))


if __name__ == "__main__":
    main()
