"""Graph optimizers. One stays for good, so test_loading.py runs these in another process."""

import ctypes

import numpy as np
import pytest

from python_tests.binding import Model, call, ffi, tf
from python_tests.failures import fails
from python_tests.plugins.kit import build, callback, contents, filled, weir_only, written
from python_tests.wire import FLOAT, field, node, number, shape

GRAPH = node("x", "Placeholder", dtype=FLOAT, shape=shape([2])) + node("y", "Neg", "x", T=FLOAT)


@pytest.fixture(scope="module")
def run_with(tmp_path_factory):
    path = build("optimizer.c", tmp_path_factory.mktemp("optimizer"))
    tf.TF_DeletePluggableDeviceLibraryHandle(call(tf.TF_LoadPluggableDeviceLibrary, path))
    plugin = ctypes.CDLL(path.decode())

    def run_with(rewrite):
        def optimize(_, graph, item, result, status):
            encoded = rewrite(ffi.buffer(graph.data, graph.length)[:], graph, item, status)
            result[0] = tf.TF_NewBufferFromString(encoded, len(encoded))[0]

        function = callback(
            "void(void *, TF_Buffer *, TF_GrapplerItem *, TF_Buffer *, TF_Status *)", optimize
        )
        ctypes.c_void_p.in_dll(plugin, "optimize").value = int(ffi.cast("size_t", function))
        # TensorFlow leaves smaller graphs alone.
        tail = node("z", "SquaredDifference", "y", "x", T=FLOAT)
        tail += node("w", "Maximum", "z", "x", T=FLOAT) + node("v", "Maximum", "w", "z", T=FLOAT)
        answer = Model().import_graph(GRAPH + tail).run("v", x=np.float32([1.5, -2.5]))
        assert ctypes.c_int.in_dll(plugin, "states").value == 0
        return list(answer)

    return run_with


def names(item, measure, read):
    count, size = ffi.new("int *"), ffi.new("size_t *")
    call(measure, item, count, size)
    starts, lengths, storage = (
        ffi.new("char *[]", count[0]),
        ffi.new("size_t[]", count[0]),
        ffi.new("char[]", size[0]),
    )
    call(read, item, starts, lengths, count[0], storage, size[0])
    return sorted(map(ffi.unpack, starts, lengths))


def test_the_rewritten_graph_runs(run_with):
    def rewrite(encoded, graph, item, _):
        assert b"CPU:0" in encoded
        assert names(item, tf.TF_GetFetchNodesListSize, tf.TF_GetFetchNodesList) == [b"v:0"]
        kept = names(item, tf.TF_GetNodesToPreserveListSize, tf.TF_GetNodesToPreserveList)
        assert kept == [b"v", b"x"]
        properties = tf.TF_NewGraphProperties(item)
        call(tf.TF_InferStatically, properties, 1, 0, 0, 0)
        for measure, read in [
            (tf.TF_GetInputPropertiesListSize, tf.TF_GetInputPropertiesList),
            (tf.TF_GetOutputPropertiesListSize, tf.TF_GetOutputPropertiesList),
        ]:
            assert written("int", measure, properties, b"y") == 1
            buffer = tf.TF_NewBuffer()
            call(read, properties, b"y", [buffer], 1)
            assert contents(buffer) == number(1, 1) + field(2, field(2, number(1, 2)))
        tf.TF_DeleteGraphProperties(properties)
        functions = call(tf.TF_NewFunctionLibraryDefinition, graph)
        assert filled(tf.TF_LookUpOpDef, functions, b"Neg").startswith(field(1, b"Neg"))
        with fails("NOT_FOUND"):
            filled(tf.TF_LookUpOpDef, functions, b"Absent")
        tf.TF_DeleteFunctionLibraryDefinition(functions)
        return encoded.replace(field(2, b"Neg"), field(2, b"Abs"))

    assert run_with(rewrite) == [1.5, 25]


def test_the_graph_runs_as_it_was_if_the_optimizer_fails(run_with):
    assert run_with(lambda *it: tf.TF_SetStatus(it[3], tf.TSL_INTERNAL, b"lost") or b"") == [9, 25]


@weir_only
@pytest.mark.parametrize("result", [b"", b"\xff", GRAPH])
def test_so_it_does_if_the_optimizer_gives_nonsense(run_with, result):
    assert run_with(lambda *_: result) == [9, 25]


@weir_only
@pytest.mark.parametrize(
    "fault",
    ["struct_size", "device_type", "optimizer->optimize_func", "optimizer->destroy_func", None],
)
def test_a_wrong_registration_leaves_the_earlier_one(run_with, tmp_path, fault):
    plugin = build("optimizer.c", tmp_path, *([f"-DFAULT={fault}"] if fault else []))
    with fails(
        "FAILED_PRECONDITION" if fault else "ALREADY_EXISTS", phrase=(fault or "CPU").split(">")[-1]
    ):
        call(tf.TF_LoadPluggableDeviceLibrary, plugin)
    assert run_with(lambda encoded, *_: encoded.replace(b"Neg", b"Abs")) == [1.5, 25]
