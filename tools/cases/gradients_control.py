"""Gradients through variables, containers, calls, branches and loops."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.function import Defun

from cases.harness import Cases, Run, Slopes, array, floats, gradient

v1, raw = tf.compat.v1, tf.raw_ops
FLOAT = {"element_dtype": tf.float32}


def with_variables(ys: Any, xs: Any, *runs: Run) -> Slopes:
    return Slopes(ys, xs, [Run(targets=v1.global_variables_initializer()), *(runs or [Run()])])


def variables(x: Any, ids: Any) -> Slopes:
    table = tf.Variable(floats(4, 3))
    ys = [
        table * x,
        tf.gather(table, ids),
        table.gather_nd([[1, 2], [0, 0]]),
    ]
    return with_variables(ys, [table, x])


def batched_lookup(ids: Any) -> Slopes:
    table = tf.Variable(floats(2, 3, 2))
    y = raw.ResourceGather(resource=table.handle, indices=ids, dtype=table.dtype, batch_dims=1)
    return replace(with_variables(y, table), same_as=tf.gather(table * 1, ids, batch_dims=1))


def reference_variable(x: Any) -> Slopes:
    weights = v1.Variable(floats(3), use_resource=False)
    return with_variables(tf.sin(weights * x), [weights._ref(), x])


def items(x: Any, item: Any) -> Any:
    rows = raw.TensorListFromTensor(tensor=x, element_shape=[2])
    first = raw.TensorListGetItem(input_handle=rows, index=0, element_shape=[2], **FLOAT)
    rows = raw.TensorListSetItem(input_handle=rows, index=1, item=item * first)
    rows = raw.TensorListPushBack(input_handle=rows, tensor=item * item)
    rows = raw.TensorListPushBack(input_handle=rows, tensor=first)
    rows, last = raw.TensorListPopBack(input_handle=rows, element_shape=[2], **FLOAT)
    rows = raw.TensorListResize(input_handle=rows, size=5)
    return raw.TensorListStack(input_handle=rows, element_shape=[2], **FLOAT), last


def scatters(x: Any, more: Any) -> Any:
    rows = raw.TensorListScatterV2(tensor=x, indices=[3, 0, 1], element_shape=[2], num_elements=4)
    rows = raw.TensorListScatterIntoExistingList(input_handle=rows, tensor=more, indices=[2, 0])
    others = raw.TensorListScatter(tensor=more, indices=[1, 0], element_shape=[2])
    return (
        raw.TensorListGather(input_handle=rows, indices=[3, 2, 0], element_shape=[2], **FLOAT),
        raw.TensorListStack(input_handle=others, element_shape=[2], **FLOAT),
    )


def repeats(x: Any) -> Slopes:
    rows = raw.TensorListFromTensor(tensor=x, element_shape=[2])
    y = raw.TensorListGather(input_handle=rows, indices=[2, 0, 2], element_shape=[2], **FLOAT)
    return Slopes(y, x, same_as=tf.gather(x, [2, 0, 2]))


def pieces(x: Any) -> Any:
    parts = raw.TensorListSplit(tensor=x, element_shape=[-1, 2], lengths=array([1, 2], "int64"))
    no_dims = array([], "int64")
    return (
        raw.TensorListConcat(input_handle=parts, **FLOAT)[0],
        raw.TensorListConcatV2(input_handle=parts, element_shape=-1, leading_dims=no_dims, **FLOAT)[
            0
        ],
    )


def optionals(x: Any, y: Any) -> Any:
    both = tf.experimental.Optional.from_value((x, y))
    return both.get_value()[0] * both.get_value()[1]


def arrays(x: Any) -> Any:
    rows = tf.TensorArray(x.dtype, 4, clear_after_read=False).scatter([2, 0, 1], x)
    rows = rows.write(3, rows.read(0) * rows.read(0))
    parts = tf.TensorArray(x.dtype, 2, infer_shape=False).split(x, [1, 2])
    return rows.gather([3, 1]), parts.concat()


def nested_calls(x: Any, y: Any) -> Any:
    inner = tf.function(lambda a, b: (tf.sin(a * b), a - b))
    return tf.function(lambda a, b: inner(inner(a, b)[0], tf.exp(a)))(x, y)


def call_by_name(x: Any) -> Any:
    wave = Defun(tf.float32, func_name="wave")(lambda a: tf.sin(a * a))
    return wave(wave(x))


def counting(run_twice: Callable[[Callable[[Any], Any], Any], Any]) -> Any:
    """The gradient must see the count as each step did, and must not count again."""

    def function(x: Any) -> Slopes:
        count = tf.Variable(1.0)
        y = run_twice(tf.function(lambda a: tf.sin(a * count.assign_add(1.0))), x)
        return with_variables(y, x, Run(y), Run(y))

    return function


def branches(x: Any, y: Any, a: Any, b: Any) -> Slopes:
    def inner() -> Any:
        return tf.cond(b, lambda: tf.sin(x * y), lambda: tf.ones(3))

    z = tf.cond(a, inner, lambda: tf.exp(tf.tile(y, [3]) ** 2))
    return Slopes(z, [x, y], [Run(z, {a: i, b: j}) for i in (False, True) for j in (False, True)])


def switch_case(x: Any, index: Any) -> Slopes:
    y = tf.switch_case(index, [lambda: x, lambda: tf.exp(-x), lambda: tf.sin(x * x)])
    return Slopes(y, x, [Run(y, {index: i}) for i in (0, 1, 2, 7)])


def variable_in_branch(x: Any, flag: Any) -> Slopes:
    weights = tf.Variable(floats(3))
    y = tf.cond(flag, lambda: tf.tanh(x * weights), lambda: -x)
    return with_variables(y, [x, weights], Run(y), Run(y, {flag: False}))


def repeat(count: Any, step: Callable[..., Any], *first: Any, **options: Any) -> Any:
    def body(i: Any, *values: Any) -> Any:
        return i + 1, *tf.nest.flatten(step(i, *values))

    return tf.while_loop(lambda i, *_: i < count, body, (0, *first), **options)[1:]


def power(x: Any, y: Any, count: Any) -> Slopes:
    z = repeat(count, lambda _, z: tf.sin(z * x), y)
    return Slopes(z, [x, y], [Run(z), Run(z, {count: 0})])


def swapping(x: Any, y: Any) -> Any:
    return repeat(4, lambda _, a, b, c: (b, a * c, tf.cos(y)), x, y, tf.ones(3))[0]


def growing(x: Any) -> Any:
    shapes = (tf.TensorShape([]), tf.TensorShape([None]))
    return repeat(3, lambda _, y: tf.concat([y * y, x], 0), x, shape_invariants=shapes)


def linear(x: Any) -> Any:
    return repeat(3, lambda _, y: y + y, x)


def nested_loops(x: Any, y: Any) -> Any:
    return repeat(3, lambda i, a: tf.cos(repeat(i, lambda _, b: tf.sin(b * x), a)[0]), y)


def branch_in_loop(x: Any, y: Any) -> Any:
    def step(i: Any, a: Any) -> Any:
        return tf.cond(tf.equal(i % 2, 0), lambda: tf.sin(a * x), lambda: tf.exp(-a * a))

    return repeat(4, step, y)


def loop_in_branch(x: Any, flag: Any) -> Slopes:
    y = tf.cond(flag, lambda: repeat(2, lambda _, a: tf.sin(a * x), x)[0], lambda: x * x)
    return Slopes(y, x, [Run(y), Run(y, {flag: False})])


def greedy(x: Any, table: Any) -> Any:
    """A choice that has no gradient goes round the loop."""

    def step(_: Any, a: Any, best: Any) -> Any:
        return a * tf.gather(table, best), tf.argmax(a)

    return repeat(3, step, x, tf.argmax(x))[0]


def noisy(x: Any) -> Any:
    """The gradient must see the numbers that each iteration drew."""
    return repeat(
        3, lambda _, a: a * raw.RandomUniform(shape=[3], dtype=a.dtype, seed=1, seed2=2), x
    )


def scan(rows: Any, first: Any) -> Slopes:
    weights = tf.Variable(floats(2))
    states = tf.scan(lambda state, row: tf.tanh(state * weights + row), rows, first)
    return with_variables(states, [rows, first, weights])


def recurrent(kind: str) -> Any:
    def function(x: Any) -> Slopes:
        import keras

        keras.utils.set_random_seed(0)
        with tf.init_scope():
            layer = getattr(keras.layers, kind)(2, return_sequences=True)
            layer.build(x.shape)
        weights = [weight.value for weight in layer.trainable_weights]
        y = tf.function(layer)(x)
        assigned = [weight.assign(floats(*weight.shape)) for weight in weights]
        return Slopes(y, [x, *weights], [Run(targets=assigned), Run(y)])

    return function


def steering() -> list[tuple[Any, ...]]:
    x, y = floats(3), floats(3)
    return [
        ("branches", branches, x, floats(1), True, True),
        ("variable in a branch", variable_in_branch, x, True),
        ("power", power, x, y, 3),
        ("swapping", swapping, x, y),
        ("growing", growing, floats(2, low=0.5, high=1)),
        ("linear", linear, x),
        ("nested loops", nested_loops, x, y),
        ("branch in a loop", branch_in_loop, x, y),
        ("loop in a branch", loop_in_branch, x, True),
        ("greedy", greedy, x, y),
        ("noisy", noisy, x),
        ("scan", scan, floats(4, 2), floats(2)),
    ]


def cases() -> Cases:
    x, y = floats(3), floats(3)
    yield gradient("variables", variables, x, [3, 0, 3])
    yield gradient("batched lookup", batched_lookup, [[2, 2], [0, 1]])
    yield gradient("reference variable", reference_variable, x)
    yield gradient("items", items, floats(3, 2), floats(2))
    yield gradient("scatters", scatters, floats(3, 2), floats(2, 2))
    yield gradient("an item gathered twice", repeats, floats(3, 2))
    yield gradient("pieces", pieces, floats(3, 2))
    yield gradient("optionals", optionals, x, y)
    yield gradient("arrays", arrays, floats(3, 2), frames=True)
    yield gradient("nested calls", nested_calls, x, y, order=2)
    yield gradient("call by name", call_by_name, x)
    yield gradient("writes in calls", counting(lambda f, a: f(f(a))), x)
    yield gradient("writes in a loop", counting(lambda f, a: repeat(2, lambda _, b: f(b), a)), x)
    yield gradient("case", switch_case, x, 0)
    for name, function, *arguments in steering():
        yield gradient(name, function, *arguments)
        yield gradient(f"{name} with frames", function, *arguments, frames=True)
    yield gradient("branches twice", branches, x, floats(1), True, True, order=2)
    yield gradient("nested loops twice", nested_loops, x, y, order=2)
    yield gradient("scan twice", scan, floats(4, 2), floats(2), order=2)
    yield gradient("power twice", power, x, y, 3, order=2)
    for kind in ("LSTM", "GRU"):
        yield gradient(kind, recurrent(kind), floats(2, 3, 2))
