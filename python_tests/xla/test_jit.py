"""Automatic clustering, XLA's flags, and functions that must be compiled."""

import os

import numpy as np
import pytest

from python_tests.binding import MODELS, call, ffi, tf
from python_tests.eager import Eager, value
from python_tests.failures import failure
from python_tests.wire import FLOAT, field, node
from python_tests.xla.parts import (
    INT32,
    PLUGIN,
    Session,
    X,
    chain,
    close,
    compilations,
    define,
    function,
    load,
    messages,
    name_in_environment,
)

FOUR = chain("Sin", "Exp", "Sqrt", "Neg")
ANSWER = -np.sqrt(np.exp(np.sin(X)))
THROUGH_TEXT = b"".join(
    [
        chain("Sin"),
        node("text", "AsString", "Sin", T=FLOAT),
        node("back", "StringToNumber", "text"),
        node("y", "Neg", "back", T=FLOAT),
    ]
)


def is_compiled(session=None, nodes=FOUR, fetch="Neg"):
    result, steps = (session or Session()).import_graph(nodes).trace(fetch, x=X)
    if nodes is FOUR and fetch == "Neg":
        close(result, ANSWER)
    return "XlaLaunch" in steps


def integer(value):
    """The AttrValue of an int32 scalar."""
    return field(8, b"\x08\x03\x12\x00" + field(4, np.int32(value).tobytes()))


def config(is_enabled):
    buffer = tf.TF_CreateConfig(is_enabled, 1, 2)
    return ffi.buffer(buffer.data, buffer.length)[:]


def test_the_flags_start_and_change_as_in_tensorflow():
    assert [tf.TF_SetXlaEnableLazyCompilation(value) for value in (0, 1, 1)] == [1, 0, 1]
    assert [tf.TF_SetTfXlaCpuGlobalJit(value) for value in (1, 0, 0)] == [0, 1, 0]
    assert tf.TF_GetXlaConstantFoldingDisabled() == 0 and tf.TF_GetXlaAutoJitEnabled() == 0
    tf.TF_SetXlaConstantFoldingDisabled(1)
    assert tf.TF_GetXlaConstantFoldingDisabled() == 1
    modes = [b"1", b"junk", b"0", b"junk", b"single-gpu(2)", b"-1", b"fusible", b"0"]
    states = [tf.TF_SetXlaAutoJitMode(mode) or tf.TF_GetXlaAutoJitEnabled() for mode in modes]
    assert states == [1, 1, 0, 0, 1, 0, 1, 0]
    Session().with_xla()
    assert tf.TF_SetTfXlaCpuGlobalJit(0) == 1 and tf.TF_GetXlaAutoJitEnabled() == 0


def test_without_a_plugin_the_same_programs_run_on_our_kernels():
    assert not is_compiled(Session().with_xla())
    assert not is_compiled(Session().configured(config(1)))
    eager = Eager()
    define(eager, "f", THROUGH_TEXT, ["x"], "y", must_compile=True)
    np.testing.assert_allclose(value(eager.run("f", X)), -np.sin(X), atol=1e-6)


def test_a_session_compiles_when_it_is_asked_to():
    load()
    assert not is_compiled()
    assert is_compiled(Session().with_xla()) and not is_compiled(Session().with_xla().with_xla(0))
    assert is_compiled(Session().configured(config(1)))
    assert not is_compiled(Session().configured(config(0)))
    session = Session().configured(config(0)).with_xla().import_graph(b"")
    assert "CPU:1" in session.devices()


def test_the_mode_and_the_size_decide_what_is_clustered():
    load()
    tf.TF_SetXlaAutoJitMode(b"2")
    assert not is_compiled()
    tf.TF_SetTfXlaCpuGlobalJit(1)
    assert is_compiled() and not is_compiled(fetch="Sqrt")
    tf.TF_SetXlaMinClusterSize(5)
    assert not is_compiled()
    tf.TF_SetXlaMinClusterSize(1)
    product = chain() + node("y", "MatMul", "x", "x", T=FLOAT)
    assert is_compiled(nodes=product, fetch="y")
    tf.TF_SetXlaAutoJitMode(b"fusible")
    assert is_compiled() and not is_compiled(nodes=product, fetch="y")
    tf.TF_SetXlaAutoJitMode(b"-1")
    assert not is_compiled(Session().with_xla())


def test_a_gpu_needs_only_the_mode_and_leaves_the_cpus_nodes():
    name_in_environment(f"cuda:{PLUGIN}")
    os.environ["TF_XLA_FLAGS"] = (
        "--tf_xla_auto_jit=single-gpu(2) --other --tf_xla_min_cluster_size=2"
    )
    assert is_compiled() and is_compiled(nodes=chain("Sin", "Neg"))
    assert not is_compiled(nodes=chain("Sin", "Neg", device="/cpu:0"))


def test_what_cannot_be_lowered_stays_between_clusters():
    load()
    result, steps = Session().with_xla().import_graph(THROUGH_TEXT).trace("y", x=X)
    np.testing.assert_allclose(result, -np.sin(X), atol=1e-6)
    assert sorted(steps) == ["AsString", "StringToNumber", "XlaLaunch", "XlaLaunch"], steps


@pytest.mark.parametrize(("is_lazy", "second"), [(1, "XlaFallback"), (0, "XlaLaunch")])
def test_lazy_compilation_waits_for_a_shape_to_come_again(is_lazy, second):
    load()
    tf.TF_SetXlaEnableLazyCompilation(is_lazy)
    session = Session().with_xla().import_graph(FOUR)
    steps = [session.trace("Neg", x=value)[1] for value in (X, X[0], X[0])]
    assert steps == [["XlaLaunch"], [second], ["XlaLaunch"]], steps


def test_constants_are_compiled_only_when_folding_is_disabled():
    load()
    nodes = node("c", "Const", dtype=INT32, value=integer(7)) + node("y", "Neg", "c", T=INT32)
    for is_disabled, expected in [(0, []), (1, ["XlaLaunch"])]:
        tf.TF_SetXlaConstantFoldingDisabled(is_disabled)
        assert Session().with_xla().import_graph(nodes).trace("y") == (-7, expected)


def test_jit_compile_compiles_a_function_eagerly_and_in_a_graph():
    load()
    eager, lines = Eager(), messages()
    define(eager, "plain", FOUR, ["x"], "Neg")
    define(eager, "compiled", FOUR, ["x"], "Neg", must_compile=True)
    for name, count in [("plain", 0), ("compiled", 1), ("compiled", 1)]:
        close(value(eager.run(name, X)), ANSWER)
        assert compilations(lines) == count
    session = Session()
    compiled = function("compiled", FOUR, ["x"], "Neg", must_compile=True)
    call(tf.TF_GraphCopyFunction, session.graph, compiled, ffi.NULL)
    nodes = chain() + node("call", "compiled", "x") + node("y", "Neg", "call", T=FLOAT)
    result, steps = session.import_graph(nodes).trace("y", x=X)
    close(result, -ANSWER)
    assert steps == ["Neg", "XlaLaunch"], steps


def test_an_op_that_cannot_be_lowered_is_named():
    load()
    eager = Eager()
    define(eager, "f", THROUGH_TEXT, ["x"], "y", must_compile=True)
    code, message = failure(eager.run, "f", X)
    assert code == "INVALID_ARGUMENT" and "AsString node 'text'" in message[:100], message
    rows = b"".join(
        [
            node("x", "Placeholder", dtype=INT32),
            node("axis", "Const", dtype=INT32, value=integer(0)),
            node("total", "Sum", "x", "axis", T=INT32),
            node("y", "Range", "axis", "total", "total", Tidx=INT32),
        ]
    )
    define(eager, "g", rows, ["x"], "y", must_compile=True)
    code, message = failure(eager.run, "g", np.ones(5000, np.int32))
    assert code == "INVALID_ARGUMENT" and "Range node" in message[:100], message


@pytest.mark.parametrize("optimizes", ["0", "1"])
def test_lists_and_optionals_are_compiled(optimizes):
    os.environ["WEIR_OPTIMIZE"] = optimizes
    load()
    eager, lines = Eager(), messages()
    items = {"element_dtype": FLOAT}
    nodes = [
        chain(),
        node("any", "Const", dtype=INT32, value=integer(-1)),
        node("room", "Const", dtype=INT32, value=integer(2)),
        node("empty", "EmptyTensorList", "any", "room", shape_type=INT32, **items),
        node("one", "TensorListPushBack", "empty", "x", **items),
        node("square", "Square", "x", T=FLOAT),
        node("two", "TensorListPushBack", "one", "square", **items),
        node("pop", "TensorListPopBack", "two", "any", **items),
        node("first", "TensorListPopBack", "pop", "any", **items),
        node("none", "OptionalNone"),
        node("has", "OptionalHasValue", "none"),
        node("difference", "Sub", "pop:1", "first:1", T=FLOAT),
        node("same", "IdentityN", "difference", T=field(1, FLOAT)),
        node("y", "SelectV2", "has", "x", "same", T=FLOAT),
    ]
    define(eager, "f", b"".join(nodes), ["x"], "y", must_compile=True)
    close(value(eager.run("f", X)), X * X - X)
    assert compilations(lines) == 1


def test_optionals_cannot_double_without_end():
    load()
    eager, pair = Eager(), field(1, b"\x30\x15" * 2)
    nodes = chain() + node("o0", "OptionalFromValue", "x", Toutput_types=field(1, FLOAT))
    for level in range(40):
        nodes += node(f"o{level + 1}", "OptionalFromValue", *[f"o{level}"] * 2, Toutput_types=pair)
    nodes += node("has", "OptionalHasValue", "o40") + node(
        "y", "SelectV2", "has", "x", "x", T=FLOAT
    )
    define(eager, "f", nodes, ["x"], "y", must_compile=True)
    assert "optionals of more than 256 tensors" in failure(eager.run, "f", X)[1]


def test_a_saved_model_gives_the_same_answers():
    def answers(session):
        session.load(MODELS / "linear")
        return session.trace("StatefulPartitionedCall", serving_default_x=np.ones((2, 3), "f"))

    expected, _ = answers(Session())
    load()
    result, steps = answers(Session().with_xla())
    close(result, expected)
    assert steps == ["XlaLaunch"], steps
