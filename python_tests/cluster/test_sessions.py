"""Graphs that a master runs on the tasks of its cluster."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from python_tests.binding import MODELS, Model, call, ffi, tf, to_array, to_tensor
from python_tests.cluster.expected import CASES, loop
from python_tests.cluster.sessions import Remote, waits_for_its_master
from python_tests.cluster.tasks import (
    CPU,
    PS,
    A,
    B,
    Cluster,
    cluster_def,
    free_address,
    weir_peer,
)
from python_tests.eager import device_names
from python_tests.failures import fails
from python_tests.wire import FLOAT, field, node, number, on

ISOLATED = number(15, 1)


@pytest.fixture(scope="module")
def cluster():
    with Cluster(worker=2, ps=1) as cluster:
        yield cluster


@pytest.fixture
def session(cluster):
    with Remote(cluster.target("worker")) as session:
        yield session


def test_the_devices_of_all_tasks_are_listed(session):
    assert device_names(call(tf.TF_SessionListDevices, session.session)) == [
        PS + CPU,
        A + CPU,
        B + CPU,
    ]


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 3), (3 << 20,)])
def test_tensors_cross_tasks(session, shape):
    y = np.random.default_rng(0).random(shape, np.float32)
    np.testing.assert_array_equal(session.get("relay", y=np.asarray(y, np.float32)), -2 * y)


def test_strings_lists_and_optionals_cross_tasks(session):
    texts = np.array([b"", b"a\0b", b"x" * 300], object)
    assert list(session.get("shout", text=texts)) == [it.upper() + it for it in texts]
    assert list(session.get("listed", x=2.0)) == [2, 4, 2]


@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize(("name", "formula", "inputs"), CASES, ids=[case[0] for case in CASES])
def test_control_flow_spans_tasks(session, version, name, formula, inputs):
    for arguments in inputs:
        feeds = dict(zip("xn", arguments, strict=False))
        assert session.get(f"{name}_{version}", **feeds) == formula(*arguments)


def test_a_function_spans_tasks(session):
    assert session.get("called", x=1.0, n=3) == loop(1.0, 3)


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_loop_updates_a_variable_on_the_parameter_server(session, version):
    session.do("init")
    assert session.get(f"count_{version}", n=5) == 30
    assert session.get(f"count_{version}", n=3) == 35


def test_a_reference_variable_is_trained(session):
    session.do("init")
    weight = 1.0
    for _ in range(3):
        weight -= 0.1 * 2 * (weight * 2 - 6) * 2
        assert session.get("trained", x=2.0) == pytest.approx(weight)


def test_sessions_share_variables_unless_isolated(cluster, session):
    session.do("init")
    session.get("count_v2", n=3)
    with Remote(cluster.target("worker", 1)) as other:
        assert other.get("read_total") == 5
    with Remote(cluster.target("ps"), ISOLATED) as other, fails("FAILED_PRECONDITION"):
        other.get("read_total")


def test_a_reset_closes_sessions_and_empties_containers(cluster, session):
    session.do("init")
    call(tf.TF_Reset, session.options, ffi.NULL, 0)
    with fails("ABORTED"):
        session.get("read_total")
    with Remote(cluster.target("worker")) as other, fails("FAILED_PRECONDITION"):
        other.get("read_total")


def test_an_error_on_one_task_ends_the_step_on_all(session):
    with fails("INVALID_ARGUMENT", phrase="root"):
        session.get("checked", x=-1.0)
    with fails("INVALID_ARGUMENT", phrase="placeholder"):
        session.get("checked")
    assert session.get("checked", x=4.0) == -2


def test_a_session_can_be_extended_before_its_first_run(session):
    call(tf.TF_ExtendSession, session.session)
    assert session.get("early", x=1.0) == 2


@waits_for_its_master
def test_extending_a_session_contacts_its_master(monkeypatch):
    monkeypatch.setenv("WEIR_CLUSTER_STARTUP_WAIT", "0")
    with Remote(f"grpc://{free_address()}") as session, fails("UNAVAILABLE", "DEADLINE_EXCEEDED"):
        call(tf.TF_ExtendSession, session.session)


def test_the_graph_can_grow(session):
    assert session.get("early", x=1.0) == 2
    description = tf.TF_NewOperation(session.graph, b"Square", b"added")
    tf.TF_AddInput(description, session.output("early"))
    tf.TF_SetDevice(description, PS.encode())
    call(tf.TF_FinishOperation, description)
    assert session.get("added", x=2.0) == 9


def test_many_fetches_from_several_tasks_keep_their_order(cluster):
    graph = node("x0", "Placeholder", dtype=FLOAT)
    for n in range(1, 300):
        add = node(f"x{n}", "AddV2", f"x{n - 1}", "x0", T=FLOAT)
        graph += on([A, B, PS][n // 100], add)
    order = [*range(299, 0, -1), 150, 1]
    with Remote(cluster.target("worker"), graph=graph) as session:
        results = session.run_all([f"x{n}" for n in order], {"x0": np.array(1, np.float32)})
    assert results == [n + 1 for n in order]


def test_a_partial_run_spans_tasks(session):
    x, y, early, late = map(session.output, ["x", "y", "early", "late"])
    name = ffi.new("char **")
    call(tf.TF_SessionPRunSetup, session.session, [x, y], 2, [early, late], 2, ffi.NULL, 0, name)

    def advance(feed, number, fetch):
        given, result = [to_tensor(np.array(number, np.float32))], ffi.new("TF_Tensor **")
        call(
            tf.TF_SessionPRun,
            session.session,
            name[0],
            [feed],
            given,
            1,
            [fetch],
            result,
            1,
            ffi.NULL,
            0,
        )
        return to_array(ffi.gc(result[0], tf.TF_DeleteTensor))

    assert advance(x, 2, early) == 3
    assert advance(y, 5, late) == 15
    tf.TF_DeletePRunHandle(name[0])


def test_a_deadline_or_closing_ends_a_run_that_waits(cluster, session):
    with Remote(cluster.target("worker"), number(11, 500)) as hasty, fails("DEADLINE_EXCEEDED"):
        hasty.get("stuck")
    with fails("CANCELLED", "ABORTED"):
        session.get_stuck(then=lambda: call(tf.TF_CloseSession, session.session))


KEEPS_THE_JOB = weir_peer(0, "TensorFlow's soft placement never leaves the job")


@pytest.mark.parametrize(
    "device", ["/device:CPU:7", pytest.param("/job:gone", marks=KEEPS_THE_JOB)]
)
def test_a_device_that_the_cluster_lacks_is_refused_unless_placement_is_soft(cluster, device):
    graph = node("x", "Placeholder", dtype=FLOAT) + on(device, node("y", "Neg", "x", T=FLOAT))
    with (
        Remote(cluster.target("worker"), graph=graph) as strict,
        fails("INVALID_ARGUMENT", phrase=device),
    ):
        strict.get("y", x=1.0)
    with Remote(cluster.target("worker"), number(7, 1), graph) as soft:
        assert soft.get("y", x=1.0) == -1


def test_a_session_can_bring_its_own_cluster():
    with Cluster(alone=1) as a, Cluster(alone=1) as b, Cluster(alone=1) as c:
        jobs = {"worker": a.jobs["alone"] + b.jobs["alone"], "ps": c.jobs["alone"]}
        with Remote(a.target("alone"), field(14, cluster_def(jobs))) as session:
            assert session.get("loop_v2", x=1.0, n=2) == loop(1.0, 2)


def test_a_saved_model_runs_on_a_worker(cluster):
    rows = np.array([[1, 2, 3]], np.float32)
    with Remote(cluster.target("worker"), graph=None).load(MODELS / "linear") as remote:
        answers = [
            it.run("StatefulPartitionedCall", serving_default_x=rows)
            for it in (remote, Model().load(MODELS / "linear"))
        ]
    np.testing.assert_allclose(*answers, rtol=1e-6)


def test_many_threads_share_a_session(session):
    def work(n):
        return [float(session.get("loop_v1", x=1.0, n=n)) for _ in range(5)]

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(work, range(6))) == [[loop(1.0, n)] * 5 for n in range(6)]
