"""Ops that call a function many times, and the small ops that branches are built with."""

from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import function as old_functions
from tf_keras.src.layers.rnn import gru, gru_lstm_utils, lstm

from cases.harness import ALL, Case, Cases, Run, array, fed, floats, graph, op, values

raw = tf.raw_ops


def traced(function: Callable[..., Any], *like: Any) -> Any:
    """A function of tensors of these types and of any shapes."""
    specs = [tf.TensorSpec(None, getattr(x, "dtype", x)) for x in like]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def counted(start: Any, limit: Any, delta: Any) -> Any:
    body = traced(
        lambda i, seen, n: (tf.concat([seen, [i]], 0), n + 1), tf.int32, tf.int32, tf.int32
    )
    firsts = [tf.zeros([0], tf.int32), tf.constant(0)]
    return raw.For(start=start, limit=limit, delta=delta, input=firsts, body=body)


def counted_with_state(x: Any) -> list[Run]:
    total = tf.Variable([0.0, 0.0])

    def body(i: Any, handle: Any, step: Any) -> Any:
        added = raw.AssignAddVariableOp(resource=handle, value=step * tf.cast(i, tf.float32))
        with tf.control_dependencies([added]):
            return tf.identity(handle), step

    function = old_functions.Defun(tf.int32, tf.resource, tf.float32)(body)
    _, same = raw.For(start=1, limit=4, delta=1, input=[total.handle, x], body=function)
    return [Run(targets=total.initializer), Run(same), Run(total)]


def counting() -> Cases:
    ranges = [(0, 4, 1), (1, 8, 3), (5, -2, -2), (3, 3, 1), (3, 3, -1), (3, 3, 0)]
    yield from (graph(f"for {bounds}", counted, *bounds) for bounds in ranges)
    for bad in ((0, 4, 0), (0, 4, -1), (4, 0, 1), ([0], 4, 1), (0, [4], 1), (0, 4, [1])):
        yield graph(f"for {bad}", counted, *bad).fails()
    yield graph("for with state", counted_with_state, floats(2))


def mapped(
    name: str, function: Callable[..., Any], shapes: Sequence[Any], *inputs: Any, captured: int = 0
) -> Case:
    def build(*given: Any) -> Any:
        body, count = traced(function, *given), len(given) - captured
        return raw.MapDefun(
            arguments=given[:count],
            captured_inputs=given[count:],
            output_types=[output.dtype for output in body.outputs],
            output_shapes=shapes,
            f=body,
        )

    return graph(f"map {name}", build, *(fed(x, None) for x in inputs))


def mapping() -> Cases:
    for dtype in ("float32", "int8", "complex128", "string"):
        yield mapped(dtype, lambda x: x[::-1], [[2]], values(dtype, 3, 2))
    inputs = floats(4, 3), floats(4), floats(3)
    yield mapped("many", lambda x, y, z: (x * y + z, y), [[None], None], *inputs, captured=1)
    yield mapped("one row", tf.negative, [None], floats(1, 3))
    yield mapped("no rows", tf.negative, [[3]], floats(0, 3))
    yield mapped("empty rows", tf.negative, [[None]], floats(3, 0))
    yield mapped("scalar", tf.negative, [[]], floats()).fails()
    yield mapped("other rows", tf.add, [[]], floats(2), floats(3)).fails()
    yield mapped("other shape", tf.negative, [[2]], floats(2, 3)).fails()
    yield mapped("ragged", tf.range, [[None]], array([2, 3], "int32")).fails()
    yield mapped("failing", lambda x: 6 // x, [[]], array([2, 0], "int32")).fails()


def batched(
    name: str, function: Callable[..., Any], *inputs: Any, captured: int = 0, **attrs: Any
) -> Case:
    def build(*given: Any) -> Any:
        body, count = traced(function, *given), len(given) - captured
        defaults = {"num_batch_threads": 1, "max_batch_size": 8, "batch_timeout_micros": 1}
        return raw.BatchFunction(
            in_tensors=given[:count],
            captured_tensors=given[count:],
            Tout=[output.dtype for output in body.outputs],
            f=body,
            **(defaults | attrs),
        )

    return graph(f"batch {name}", build, *inputs)


def batching() -> Cases:
    def with_sum(x: Any) -> Any:
        """Shows the size of each batch, and its padding."""
        return x * 1000 + tf.reduce_sum(x)

    inputs = floats(3, 2), values("string", 3), floats(2)
    yield batched("many", lambda x, s, w: (x * w, s + "!"), *inputs, captured=1)
    yield batched("strings", lambda s: s + "!", values("string", 3, 2), allowed_batch_sizes=[8])
    split: dict[str, Any] = {"allowed_batch_sizes": [2, 3], "enable_large_batch_splitting": True}
    for rows in (1, 2, 3, 7, 8):
        x = np.arange(1, 2 * rows + 1, dtype=np.int32).reshape(rows, 2)
        yield batched(f"{rows} padded", with_sum, x, allowed_batch_sizes=[2, 4, 8])
        yield batched(f"{rows} split", with_sum, x, **split)
    yield batched("no rows", tf.negative, floats(0, 2))
    yield batched("scalar", tf.negative, floats()).fails()
    yield batched("other rows", tf.add, floats(2), floats(3)).fails()
    yield batched("too many rows", tf.negative, floats(9)).fails()
    yield batched("too many to split", tf.negative, floats(9), **split).fails()
    yield batched("scalar result", tf.reduce_sum, floats(2)).fails()
    yield batched("short result", lambda x: x[1:], floats(2)).fails()
    yield batched("failing", lambda x: 6 // x, array([2, 0], "int32")).fails()
    yield batched("no room", tf.negative, floats(2), max_batch_size=0).fails()
    for sizes in ([4, 2, 8], [2, 4]):
        yield batched(f"sizes {sizes}", tf.negative, floats(2), allowed_batch_sizes=sizes).fails()


def by_device(x: Any) -> Any:
    def cudnn() -> Any:
        attrs = {"input": x, "input_h": x, "input_c": x, "params": x}
        return raw.CudnnRNN(**attrs).output

    branches = {"GPU": cudnn, "CPU": lambda: -x}
    return tf.__internal__.execute_fn_for_device(branches, cudnn)


def recurrent(name: str, layer: Callable[..., Any], uses_case: bool, **tensors: Any) -> Case:
    """A Keras 2 layer, which brings a version for cuDNN: as a function, or as a branch."""

    def call(*given: Any) -> Any:
        flags = ["time_major", "go_backwards", "zero_output_for_mask"]
        options = dict.fromkeys(flags, False) | {"mask": None, "sequence_lengths": None}
        return layer(**dict(zip(tensors, given, strict=True)), **options, return_sequences=True)[1]

    def build(*given: Any) -> Any:
        with mock.patch.object(gru_lstm_utils, "use_new_gru_lstm_impl", return_value=uses_case):
            y = tf.function(call, autograph=False)(*given)
        text = str(y.graph.as_graph_def())
        assert "CudnnRNN" in text and ("DeviceIndex" if uses_case else "api_implements") in text
        return y

    form = "branch" if uses_case else "function"
    return graph(f"{name} with a cuDNN {form}", build, *tensors.values()).within(1e-6)


def recurrent_layers() -> Cases:
    def weights(gates: int) -> dict[str, Any]:
        return {"kernel": floats(3, 2 * gates), "recurrent_kernel": floats(2, 2 * gates)}

    start = {"inputs": floats(2, 4, 3), "init_h": floats(2, 2)}
    for uses_case in (False, True):
        tensors = start | weights(4) | {"init_c": floats(2, 2), "bias": floats(8)}
        yield recurrent("LSTM", lstm.lstm_with_backend_selection, uses_case, **tensors)
        tensors = start | weights(3) | {"bias": floats(2, 6)}
        yield recurrent("GRU", gru.gru_with_backend_selection, uses_case, **tensors)


def old_placeholder() -> list[Run]:
    tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 22}))
    x = raw.PlaceholderV2(dtype=tf.float32, shape=[None, 2])
    with tf.control_dependencies([x]):
        y = -x
    return [Run(y, {x: floats(3, 2)}), Run(y)]


def beside_old_placeholder(x: Any) -> list[Run]:
    tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 22}))
    old = raw.PlaceholderV2(dtype=x.dtype, shape=x.shape)
    return [Run(x - old, {old: floats(*x.shape)})]


def symbolic(x: Any, y: Any, dz: Any) -> Any:
    function = tf.function(lambda a, b: tf.sin(a * b) * a).get_concrete_function(x, y)
    function.add_to_graph(tf.compat.v1.get_default_graph())
    name = tf.compat.v1.NameAttrList(name=function.name)
    return raw.SymbolicGradient(input=[x, y, dz], Tout=[x.dtype, y.dtype], f=name)


def through_reference(x: Any) -> Any:
    variable = raw.Assign(ref=raw.VariableV2(shape=x.shape, dtype=x.dtype), value=x)
    return -raw.AssignAdd(ref=raw.DebugGradientRefIdentity(input=variable), value=x)


def small_ops() -> Cases:
    for dtype in ALL:
        yield op("ToBool", values(dtype, 2))
    for dtype in ("bool", "int8", "uint8", "int16", "int32", "int64", "float32", "float64"):
        yield from (op("ToBool", array(value, dtype)) for value in (0, 1))
    for value in ("", "a", array(np.nan, "float32"), array(-0.0, "float32"), floats(2, 0)):
        yield op("ToBool", array(value))
    yield from (op("ToBool", values(dtype)).fails() for dtype in ("complex64", "uint16"))
    for shape in ([], [2, 3], [None, 3], None):
        yield op("FakeParam", dtype=tf.float32, shape=shape).any_values()
    yield op("FakeParam", dtype=tf.string, shape=[2])
    for names in (["CPU"], ["GPU", "CPU", "CPU"], ["GPU", "TPU"], ["cpu"], []):
        yield op("DeviceIndex", device_names=names)
    yield op("SyncDevice")
    yield graph("PlaceholderV2", old_placeholder).fails()
    yield graph("PlaceholderV2 beside an input", beside_old_placeholder, floats(3, 2))
    yield graph("SymbolicGradient", symbolic, floats(2, 3), floats(), floats(2, 3)).within(1e-5)
    yield graph("DebugGradientRefIdentity", through_reference, floats(2, 3))


def cases() -> Cases:
    for family in (counting, mapping, batching, small_ops, recurrent_layers):
        yield from family()
    yield graph("branch for the device", by_device, fed(floats(2), None))
