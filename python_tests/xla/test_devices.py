"""Ops, functions and graph nodes on a plugin's device. It is named as a GPU's plugin would be."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from python_tests.eager import ANONYMOUS, Eager, device, value
from python_tests.eager import FLOAT as FLOAT_TYPE
from python_tests.failures import failure
from python_tests.wire import FLOAT, node
from python_tests.xla.parts import (
    PLUGIN,
    RESOURCE,
    Session,
    X,
    chain,
    close,
    compilations,
    define,
    messages,
    name_in_environment,
    spy,
)

GPU = "/device:GPU:0"
# Takes a step of descent, and gives the new value.
STEP = b"".join(
    [
        node("w", "Placeholder", dtype=RESOURCE),
        node("old", "ReadVariableOp", "w", dtype=FLOAT),
        node("slope", "Tanh", "old", T=FLOAT),
        node("update", "AssignSubVariableOp", "w", "slope", dtype=FLOAT),
        node("new", "ReadVariableOp", "w", "^update", dtype=FLOAT),
    ]
)


def context():
    name_in_environment(f"cuda:{PLUGIN}")
    return Eager()


def test_tensors_and_variables_stay_on_the_device(tmp_path):
    path = spy(tmp_path)
    name_in_environment(f"cuda:{path}")
    eager, library = Eager(), ctypes.CDLL(path)

    def transfers():
        return [ctypes.c_int.in_dll(library, name).value for name in ("uploads", "downloads")]

    resident = eager.copy(X, GPU)
    assert transfers() == [1, 0]
    variable = eager.run(
        "VarHandleOp", on=GPU, dtype=FLOAT_TYPE, shape=X.shape, shared_name=ANONYMOUS
    )
    eager.run("AssignVariableOp", variable, eager.run("MatMul", resident, resident, on=GPU))
    define(eager, "step", STEP, ["w"], "new")
    expected = X @ X
    for _ in range(3):
        eager.run("step", variable, on=GPU)
        eager.run("DisableCopyOnRead", variable, outputs=0)
        eager.run("AssignAddVariableOp", variable, resident)
        expected = expected - np.tanh(expected) + X
    result = eager.run("ReadVariableOp", variable, dtype=FLOAT_TYPE)
    assert device(result).endswith(GPU) and transfers() == [1, 0]
    close(value(result), expected)
    close(value(eager.run("Neg", result, on="/device:CPU:0")), -expected)
    assert transfers() == [1, 1]


def test_executables_are_kept_by_shape_within_a_bound():
    eager, lines = context(), messages()

    def negate(size):
        before, ones = compilations(lines), np.ones(size, np.float32)
        close(value(eager.run("Neg", ones, on=GPU)), -ones)
        return compilations(lines) - before

    assert [negate(size) for size in (1, 2, 1, 2)] == [1, 1, 0, 0]
    assert sum(map(negate, range(3, 34))) == 31
    assert [negate(33), negate(2), negate(1)] == [0, 0, 1]


def test_an_input_that_decides_a_shape_is_part_of_the_key():
    eager = context()
    for shape in ([4], [1, 4], [4, 1], [4]):
        result = eager.run("Reshape", X, np.array(shape, np.int32), on=GPU)
        assert value(result).shape == tuple(shape)


def test_bad_elements_give_the_errors_of_the_cpu():
    eager, axis = context(), np.array(0, np.int32)
    close(value(eager.run("GatherV2", X, np.array([1], np.int32), axis, on=GPU)), X[1:])
    bad = "GatherV2", X, np.array([2], np.int32), axis
    code, message = failure(eager.run, *bad, on=GPU)
    assert code == "INVALID_ARGUMENT" and message[:20] == failure(eager.run, *bad)[1][:20]


def test_what_cannot_be_compiled_runs_on_our_kernels():
    result = context().run("AsString", np.array([7], np.int32), on=GPU)
    assert value(result).tolist() == [b"7"]


def test_threads_lose_no_update():
    eager, one = context(), np.array(1, np.float32)
    variable = eager.variable(one, GPU)
    with ThreadPoolExecutor(4) as threads:
        [*threads.map(lambda _: eager.run("AssignAddVariableOp", variable, one), range(400))]
    assert value(eager.run("ReadVariableOp", variable, dtype=FLOAT_TYPE)) == 401


def test_graph_nodes_run_where_they_ask_to():
    context()
    session = Session().import_graph(
        chain("Sin", "Exp", device="/gpu:0") + node("y", "Neg", "Exp", T=FLOAT)
    )
    result, steps = session.trace("y", x=X)
    close(result, -np.exp(np.sin(X)))
    assert steps == ["Neg", "XlaLaunch"], steps
    assert session.metadata.index(b"GPU:0") < session.metadata.index(b"XlaLaunch")
