"""An eager context as the client of other tasks."""

import time

import numpy as np
import pytest

from python_tests.binding import LIBRARY, call, ffi, tf
from python_tests.cluster.client import Client
from python_tests.cluster.expected import CASES
from python_tests.cluster.tasks import (
    CPU,
    PS,
    WEIR,
    A,
    B,
    Cluster,
    experimental,
    free_address,
    soon,
    weir_client,
)
from python_tests.eager import FLOAT, device, owned, text, value
from python_tests.failures import eventually, fails

HERE = "/job:client/replica:0/task:0"
LARGE = np.arange(3 << 20, dtype=np.float32)


@pytest.fixture(scope="module")
def cluster():
    with Cluster(worker=2, ps=1) as cluster:
        yield cluster


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def client(request, cluster):
    with Client(request.param) as client:
        yield client.join(cluster.jobs).with_functions()


def skip_async_tensorflow(client, reason):
    executor = ffi.gc(tf.TFE_ContextGetExecutorForThread(client.context), tf.TFE_DeleteExecutor)
    if LIBRARY != WEIR and tf.TFE_ExecutorIsAsync(executor):
        pytest.skip(reason)


def test_the_context_takes_its_place_in_the_cluster(client):
    assert client.devices() == [task + CPU for task in (HERE, PS, A, B)]
    assert tf.TFE_GetContextId(client.context) != 0
    assert device(client.run("Neg", 1.0)) == HERE + CPU or LIBRARY != WEIR
    assert client.is_alive(B)
    with fails("INVALID_ARGUMENT"):
        client.is_alive("/job:worker/replica:0/task:7")
    with fails("INVALID_ARGUMENT"):
        client.get("Neg", 1.0, on="/job:worker/task:7/device:CPU:0")


def test_an_op_leaves_its_output_where_it_ran(client):
    matrix = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
    product = client.run("MatMul", matrix, matrix.T.copy(), on=B + CPU)
    assert (device(product), call(tf.TFE_TensorHandleDim, product, 1)) == (B + CPU, 2)
    np.testing.assert_array_equal(value(product), matrix @ matrix.T)


@pytest.mark.parametrize(
    "array",
    [np.float32(2), np.zeros((0, 2), np.int64), LARGE, np.array([b"", b"a\0b"], object)],
    ids=["scalar", "empty", "large", "strings"],
)
def test_tensors_are_copied_between_any_two_tasks(client, array):
    silently = explicitly = np.asarray(array)
    for task in [A, B, PS, HERE, B]:
        silently, explicitly = (
            client.run("Identity", silently, on=task + CPU),
            client.copy(explicitly, task + CPU),
        )
        assert device(explicitly) == task + CPU or (task == HERE and LIBRARY != WEIR)
    np.testing.assert_array_equal(value(silently), array)
    np.testing.assert_array_equal(value(explicitly), array)


def test_the_explicit_policy_refuses_a_silent_copy(client):
    remote = client.copy(1.0, A + CPU)
    tf.TFE_ContextSetThreadLocalDevicePlacementPolicy(
        client.context, tf.TFE_DEVICE_PLACEMENT_EXPLICIT
    )
    assert client.get("Neg", remote, on=A + CPU) == -1
    with fails("INVALID_ARGUMENT", phrase="conflicting devices"):
        client.get("Neg", remote, on=B + CPU)


def test_an_op_goes_to_its_variable(client):
    variable = client.variable(1.0, PS + CPU)
    for amount in range(100):
        client.run("AssignAddVariableOp", variable, client.run("Neg", float(-amount), on=A + CPU))
    read = client.run("ReadVariableOp", variable, dtype=FLOAT)
    assert (device(read), value(read)) == (PS + CPU, 4951)


def test_an_error_in_the_stream_reaches_its_handle_and_the_stream_goes_on(client):
    skip_async_tensorflow(client, "TensorFlow's executor only says that it was cancelled")
    kept = client.run("Neg", 1.0, on=A + CPU)
    client.wait()
    with fails("INVALID_ARGUMENT", phrase="root"):
        value(client.run("CheckNumerics", float("nan"), on=A + CPU, message=b"root"))
    tf.TFE_ContextAsyncWait(client.context, ffi.gc(tf.TF_NewStatus(), tf.TF_DeleteStatus))
    assert client.get("AddV2", kept, kept, on=A + CPU) == -2


@weir_client("TensorFlow fails all that is behind the error in its stream")
def test_an_error_spares_the_ops_behind_it_that_do_not_need_it(cluster):
    with Client() as client:
        client.join(cluster.jobs)
        failed = client.run("CheckNumerics", float("nan"), on=A + CPU, message=b"root")
        others = [client.run("Neg", float(n), on=A + CPU) for n in range(50)]
        assert [value(other) for other in others] == [-n for n in range(50)]
        with fails("INVALID_ARGUMENT", phrase="root"):
            value(failed)


@pytest.mark.parametrize("task", [A, B], ids=["beside", "elsewhere"])
def test_an_error_reaches_the_ops_that_need_its_output(cluster, task):
    with Client() as client:
        failed = client.join(cluster.jobs).run(
            "CheckNumerics", float("nan"), on=A + CPU, message=b"root"
        )
        with fails("INVALID_ARGUMENT", phrase="root"):
            client.get("Neg", failed, on=task + CPU)


def test_a_mistake_in_the_shapes_is_found_before_the_op_is_sent(cluster):
    with Client() as client:
        client.join(cluster.jobs)
        with fails("INVALID_ARGUMENT"):
            client.run(
                "MatMul", np.ones((2, 3), np.float32), np.ones((2, 3), np.float32), on=A + CPU
            )


def test_an_error_without_a_handle_is_given_by_the_next_wait(client):
    variable = client.variable(1.0, A + CPU)
    with fails("INVALID_ARGUMENT"):
        client.run("AssignAddVariableOp", variable, np.ones(3, np.float32))
        client.wait()
    client.wait()
    assert client.read(variable) == 1


@pytest.mark.parametrize("on", ["", PS + CPU], ids=["here", "there"])
@pytest.mark.parametrize(("name", "formula", "inputs"), CASES, ids=[case[0] for case in CASES])
def test_a_function_spans_tasks(client, on, name, formula, inputs):
    for first, *rest in inputs:
        assert client.get(name, first, *rest, on=on) == formula(first, *rest)
        assert client.get(name, client.copy(first, B + CPU), *rest, on=on) == formula(first, *rest)


@pytest.mark.parametrize("on", [HERE, PS, A])
def test_a_function_reaches_a_variable_wherever_it_is_called(client, on):
    total = client.variable(0.0, PS + CPU)
    assert client.read(total) == 0
    assert [client.get("count", n, total, on=on + CPU) for n in (5, 3)] == [30, 35]


def test_a_function_runs_whole_on_a_worker(client):
    square = client.run("square", client.copy(3.0, B + CPU), on=A + CPU)
    assert (text(call(tf.TFE_TensorHandleDeviceName, square)), value(square)) == (A + CPU, 9)
    call(tf.TFE_ContextRemoveFunction, client.context, client.functions["square"].encode())
    with fails("NOT_FOUND"):
        client.run("square", 3.0, on=A + CPU)


def test_variants_and_calls_cross_tasks_inside_functions(client):
    assert list(client.get("listed", 2.0)) == [2, 4, 2]
    assert [client.get("call_afar", 3.0, on=on) for on in ("", A + CPU)] == [9, 9]


def test_an_error_in_one_part_ends_the_whole_function(client):
    assert client.get("checked", 4.0) == -2
    skip_async_tensorflow(client, "TensorFlow's executor hangs once a part has failed")
    with fails("INVALID_ARGUMENT", phrase="root"):
        client.get("checked", -1.0)


def packed_variables(client):
    parts = [client.variable(1.0, A + CPU), client.variable(2.0, B + CPU)]
    client.wait()
    count = ffi.new("int *", 2)
    return client.keep(owned(call(tf.TFE_CreatePackedTensorHandle, client.context, parts, count)))


@pytest.mark.parametrize("on", ["", A + CPU], ids=["here", "there"])
def test_a_packed_handle_stands_for_a_variable_on_each_task(client, on):
    assert client.get("read_both", packed_variables(client), on=on) == 12


@weir_client("TensorFlow takes a packed handle only in a function")
def test_an_op_takes_the_part_of_a_packed_handle_on_its_device(client):
    assert client.get("ReadVariableOp", packed_variables(client), dtype=FLOAT, on=B + CPU) == 2


UNHEEDED = weir_client("TensorFlow goes on waiting for a function that is wholly on a worker")


@pytest.mark.parametrize(
    ("name", "inputs", "on"),
    [
        pytest.param("loop", [1.0, 2**31 - 1], "", id="spanning"),
        pytest.param("endless", [1.0], A + CPU, id="whole", marks=UNHEEDED),
    ],
)
def test_a_function_on_workers_can_be_cancelled(cluster, name, inputs, on):
    with Client() as client:
        client.join(cluster.jobs).with_functions()
        manager = ffi.gc(tf.TFE_NewCancellationManager(), tf.TFE_DeleteCancellationManager)
        with soon(tf.TFE_CancellationManagerStartCancel, manager), fails("CANCELLED"):
            client.get(name, *inputs, on=on, cancellation=manager)
        assert client.get("Neg", 1.0, on=A + CPU) == -1


@weir_client("TensorFlow's C API cannot register a parallel device")
def test_the_parallel_device_works_over_remote_devices(cluster):
    name, parts = (
        HERE + "/device:CUSTOM:0",
        [ffi.new("char[]", (task + CPU).encode()) for task in (A, B)],
    )
    with Client() as client:
        client.join(cluster.jobs, config=experimental(leader=A))
        call(tf.WEIR_RegisterParallelDevice, client.context, name.encode(), parts, 2)
        packed = client.run("TPUReplicatedInput", [2.0, 3.0], on=name)
        client.run(
            "TPUReplicatedOutput", client.run("Square", packed, on=name), on=name, num_replicas=2
        )
        assert [(device(it), value(it)) for it in client.handles[-2:]] == [
            (A + CPU, 4),
            (B + CPU, 9),
        ]


def test_one_client_runs_a_collective_on_its_workers():
    config = experimental(leader=A)
    with Cluster(config, worker=2) as cluster, Client(True) as client:
        client.join(cluster.jobs, config=config)
        options = {"merge_op": b"Add", "final_op": b"Id", "group_size": 2, "group_key": 1}
        options |= {"instance_key": 1, "subdiv_offsets": [0]}
        inputs = [client.copy(np.float32([n, 1]), task + CPU) for n, task in [(1, A), (2, B)]]
        sums = [
            client.run("CollectiveReduce", it, on=task + CPU, **options)
            for it, task in zip(inputs, (A, B), strict=True)
        ]
        assert [list(value(it)) for it in sums] == [[3, 2]] * 2


def test_a_context_connects_again_under_another_name(cluster):
    with Client() as client:
        client.join(cluster.jobs)
        assert client.get("Neg", 1.0, on=A + CPU) == -1
        client.drop_handles()
        client.address = free_address()
        client.join({"helper": cluster.jobs["worker"]}, job="boss")
        assert client.devices() == [
            f"/job:{job}/replica:0/task:{n}{CPU}"
            for job, n in [("boss", 0), ("helper", 0), ("helper", 1)]
        ]
        assert (
            client.get(
                "Neg",
                client.run("Neg", 2.0, on=A.replace("worker", "helper") + CPU),
                on=B.replace("worker", "helper") + CPU,
            )
            == 2
        )
        with fails("INVALID_ARGUMENT"):
            client.get("Neg", 1.0, on=A + CPU)


def test_updates_add_remove_and_replace_workers():
    with Cluster(worker=2) as cluster, Cluster(worker=1) as spare, Client() as client:
        first, second = cluster.jobs["worker"]
        variable = client.join({"worker": [first]}).with_functions().variable(5.0, A + CPU)
        client.wait()
        for address in [second, spare.jobs["worker"][0]]:
            client.update({"worker": [first, address]})
            read = client.run("ReadVariableOp", variable, dtype=FLOAT)
            assert client.get("square", read, on=B + CPU) == 25
        client.update({"worker": [first]})
        assert (client.devices(), client.read(variable)) == ([HERE + CPU, A + CPU], 5)
        with fails("INVALID_ARGUMENT"):
            client.get("Neg", 1.0, on=B + CPU)


NO_UPDATE = weir_client("TensorFlow refuses to update a context that is local only")


@pytest.mark.parametrize("widen", [Client.join, pytest.param(Client.update, marks=NO_UPDATE)])
def test_a_context_that_knows_one_worker_shares_its_variables(cluster, widen):
    with Client() as narrow, Client() as wide:
        narrow.join({"worker": {1: cluster.jobs["worker"][1]}}, job="other")
        assert narrow.read(narrow.variable(7.0, B + CPU, b"shared")) == 7
        call(tf.TFE_InitializeLocalOnlyContext, wide.context, 0, *wide.server_def_in(cluster.jobs))
        assert wide.devices() == [HERE + CPU]
        if widen is Client.join:
            # TensorFlow starts another server, and the first one keeps its port.
            wide.address = free_address()
        widen(wide, cluster.jobs)
        read = wide.run("ReadVariableOp", wide.variable(None, B + CPU, b"shared"), dtype=FLOAT)
        assert wide.get("Neg", read, on=A + CPU) == -7


@weir_client("TensorFlow waits for a worker to start, whatever the timeout")
def test_a_worker_that_never_comes_is_given_up_at_the_timeout():
    with Client() as client, fails("DEADLINE_EXCEEDED", "UNAVAILABLE", within=30):
        encoded = client.server_def_in({"worker": [free_address()]})
        call(
            lambda status: tf.TFE_ContextSetServerDefWithTimeout(
                client.context, 0, *encoded, 300, status, False
            )
        )


def test_keep_alives_hold_an_idle_context(cluster):
    with Client() as client:
        variable = client.join(cluster.jobs, keep_alive=5).variable(1.0, A + CPU)
        time.sleep(6)
        assert client.read(variable) == 1


def test_deleted_handles_free_the_workers_memory():
    with Cluster(ps=1) as cluster, Client() as client:
        client.join(cluster.jobs)
        before = cluster.megabytes("ps", 0)
        client.run("Fill", np.int32([100 << 20]), 1.0, on=PS + CPU)
        client.wait()
        assert cluster.megabytes("ps", 0) > before + 350
        client.drop_handles()
        eventually(lambda: cluster.megabytes("ps", 0) < before + 100)
