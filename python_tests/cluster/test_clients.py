"""Jobs in which every task is a client: collective ops, and the coordination service."""

import os
import signal
import time

import numpy as np
import pytest

from python_tests.binding import LIBRARY, call, ffi, tf
from python_tests.cluster.client import Client
from python_tests.cluster.tasks import (
    CPU,
    WEIR,
    A,
    B,
    experimental,
    halt,
    meet,
    together,
    weir_peers,
)
from python_tests.eager import FLOAT
from python_tests.failures import eventually, fails
from python_tests.plugins.kit import MISHAPS, contents, define, implement, put
from python_tests.wire import number

COLLECTIVE = experimental(leader=A)


def coordinated(heartbeat_seconds):
    return experimental(leader=A, coordination=number(5, 1000 * heartbeat_seconds))


COORDINATED = coordinated(60)
IMPATIENT = {"WEIR_CLUSTER_TIMEOUT": "4", "WEIR_CLUSTER_STARTUP_WAIT": "0"}


def reduce(client, array, count, key, merge=b"Add", final=b"Id", **attrs):
    return client.get(
        "CollectiveReduceV2", array, count, 1, key, [], merge_op=merge, final_op=final, **attrs
    )


def barrier(client, name, milliseconds=30_000):
    call(tf.TFE_WaitAtBarrier, client.context, name.encode(), milliseconds)


def get(client, key, milliseconds=30_000):
    buffer = ffi.gc(tf.TF_NewBuffer(), tf.TF_DeleteBuffer)
    call(tf.TFE_GetConfigKeyValue, client.context, key, milliseconds, buffer)
    return ffi.buffer(buffer.data, buffer.length)[:]


def run_collectives(client, rank, count):
    for key, size in enumerate([1, 16, 17, 1000, 3 << 20], 1):
        arrays = [np.arange(size, dtype=np.float32) % 1024 * (n + 1) for n in range(count)]
        for _ in range(2):
            np.testing.assert_array_equal(reduce(client, arrays[rank], count, key), sum(arrays))
    assert list(reduce(client, np.int64([rank, -rank]), count, 10, b"Max")) == [count - 1, 0]
    assert list(reduce(client, np.float64([rank]), count, 11, final=b"Div")) == [(count - 1) / 2]
    rows = client.get("CollectiveGatherV2", np.float32([[rank, 9]]), count, 1, 12, [])
    assert rows.tolist() == [[n, 9] for n in range(count)]
    for source in range(count):
        keys = count, 1, 20 + source
        if rank == source:
            got = client.get("CollectiveBcastSendV2", np.float32([source, 5]), *keys)
        else:
            got = client.get("CollectiveBcastRecvV2", *keys, np.int32([2]), T=FLOAT)
        assert list(got) == [source, 5]


@pytest.mark.parametrize("count", [2, 3])
def test_collectives_span_processes(count):
    together(run_collectives, count, COLLECTIVE)


def run_other_collectives(client, rank, count):
    rows = np.float32([[10 * rank + n] for n in range(count)])
    swapped = client.get("CollectiveAllToAllV2", rows, count, 1, 1, [])
    assert swapped.tolist() == [[10 * n + rank] for n in range(count)]
    share = client.get(
        "CollectiveReduceScatterV2", rows, count, 1, 2, [], merge_op=b"Add", final_op=b"Id"
    )
    assert share.tolist() == [[sum(10 * n + rank for n in range(count))]]
    communicator = client.run("CollectiveInitializeCommunicator", 2, rank, count)
    assert list(
        client.get("CollectiveReduceV3", rows[0], communicator, np.int32([]), reduction=b"Add")
    ) == [30]


@weir_peers
def test_the_other_collectives_span_processes():
    together(run_other_collectives, 3, COLLECTIVE)


def disagree(client, rank, count):
    with fails("INVALID_ARGUMENT"):
        reduce(client, np.ones(40 + rank, np.float32), count, 1)


@weir_peers
def test_members_that_disagree_all_fail():
    together(disagree, 2, COLLECTIVE)


def abort_and_recover(client, rank, count):
    assert list(reduce(client, np.float32([1]), count, 1)) == [count]
    barrier(client, "reduced")
    if rank == 1:
        status = ffi.gc(tf.TF_NewStatus(), tf.TF_DeleteStatus)
        tf.TF_SetStatus(status, tf.TSL_DATA_LOSS, b"called off")
        tf.TFE_AbortCollectiveOps(client.context, status)
    with fails("DATA_LOSS", phrase="called off"):
        reduce(client, np.ones(1000, np.float32), count, 2)
    barrier(client, "failed")
    call(tf.TFE_EnableCollectiveOps, client.context, client.server_def, len(client.server_def))
    barrier(client, "renewed")
    assert list(reduce(client, np.float32([2]), count, 1)) == [2 * count]


@weir_peers
def test_an_abort_reaches_all_members_and_setting_up_again_ends_it():
    together(abort_and_recover, 3, COORDINATED)


def lose_a_member(client, rank, count):
    reduce(client, np.ones(1000, np.float32), count, 1)
    call(tf.TFE_CollectiveOpsCheckPeerHealth, client.context, B.encode(), 10_000)
    reduce(client, np.ones(1000, np.float32), count, 2)
    meet()
    if rank == 1:
        halt()
    with fails("UNAVAILABLE", within=30):
        reduce(client, np.ones(1000, np.float32), count, 3)
    with fails("UNAVAILABLE"):
        call(tf.TFE_CollectiveOpsCheckPeerHealth, client.context, B.encode(), 10_000)


@weir_peers
def test_a_member_that_dies_fails_the_others():
    together(lose_a_member, 3, COLLECTIVE, doomed=[1])


def lose_before_the_first_op(client, rank, count):
    meet()
    if rank == int(os.environ["DOOMED"]):
        halt(int(os.environ["SIGNAL"]))
    with fails("UNAVAILABLE", phrase="cannot be reached"):
        reduce(client, np.float32([1]), count, 1)


@weir_peers
@pytest.mark.parametrize(
    ("doomed", "how"),
    [(1, signal.SIGKILL), (1, signal.SIGSTOP), (0, signal.SIGKILL)],
    ids=["killed", "frozen", "leader"],
)
def test_a_member_that_is_lost_before_its_group_forms_fails_the_others(doomed, how):
    environment = IMPATIENT | {"DOOMED": str(doomed), "SIGNAL": str(int(how))}
    together(lose_before_the_first_op, 3, COLLECTIVE, [doomed], environment)


def lose_the_source(client, rank, count):
    meet()
    reduce(client, np.float32([1]), count, 1)
    meet()
    if rank == 1:
        halt()
    with fails("UNAVAILABLE", phrase="lacks a member"):
        client.get("CollectiveBcastRecvV2", count, 1, 2, np.int32([2]), T=FLOAT)


@weir_peers
def test_a_broadcast_whose_source_is_lost_fails():
    together(lose_the_source, 3, COLLECTIVE, [1], IMPATIENT)


def coordinate(client, rank, count):
    assert client.devices() == [f"/job:worker/replica:0/task:{n}{CPU}" for n in range(count)]
    call(tf.TFE_InsertConfigKeyValue, client.context, b"/ranks//%d/" % rank, b"v%d" % rank)
    assert [get(client, b"ranks/%d" % n) for n in range(count)] == [
        b"v%d" % n for n in range(count)
    ]
    with fails("ALREADY_EXISTS"):
        call(tf.TFE_InsertConfigKeyValue, client.context, b"ranks/0", b"again")
    for round in range(3):
        time.sleep(0.1 * rank)
        call(tf.TFE_InsertConfigKeyValue, client.context, b"round/%d/%d" % (round, rank), b"here")
        barrier(client, "used again")
        with fails("ALREADY_EXISTS"):
            call(
                tf.TFE_InsertConfigKeyValue,
                client.context,
                b"round/%d/%d" % (round, count - 1),
                b"",
            )
    if rank == 1:
        call(tf.TFE_DeleteConfigKeyValue, client.context, b"ranks")
        with fails("DEADLINE_EXCEEDED"):
            barrier(client, "alone", 200)
    barrier(client, "deleted")
    with fails("DEADLINE_EXCEEDED"):
        get(client, b"ranks/0", 200)


def test_tasks_share_keys_and_meet_at_barriers():
    together(coordinate, 3, COORDINATED)


def use_keys_in_a_kernel(client, rank, count):
    def compute(context):
        agent, key = tf.TF_GetCoordinationServiceAgent(context), (b"kernel/%d" % rank, 8)
        assert tf.TF_CoordinationServiceIsInitialized(agent)
        call(tf.TF_CoordinationServiceInsertKeyValue, *key, b"a\0b", 3, agent)
        assert contents(call(tf.TF_CoordinationServiceTryGetKeyValue, *key, agent)) == b"a\0b"
        assert (
            contents(
                call(tf.TF_CoordinationServiceGetKeyValue, b"kernel/%d" % (1 - rank), 8, agent)
            )
            == b"a\0b"
        )
        barrier(client, "read")
        call(tf.TF_CoordinationServiceDeleteKeyValue, *key, agent)
        with fails("NOT_FOUND"):
            call(tf.TF_CoordinationServiceTryGetKeyValue, *key, agent)
        with fails("DEADLINE_EXCEEDED"):
            call(tf.TF_CoordinationServiceGetKeyValueWithTimeout, *key, 1, agent)
        put(context, 1.0)

    assert client.get(implement(define([], ["y: float"]), compute)) == 1 and not MISHAPS


@weir_peers
def test_a_plugins_kernel_uses_the_keys():
    together(use_keys_in_a_kernel, 2, COORDINATED)


def states(client, count):
    names = ",".join(f"/job:worker/task:{n}" for n in range(count)).encode()
    buffer = ffi.gc(tf.TF_NewBufferFromString(names, len(names)), tf.TF_DeleteBuffer)
    statuses = [ffi.gc(tf.TF_NewStatus(), tf.TF_DeleteStatus) for _ in range(count)]
    call(tf.TFE_GetTaskStates, client.context, buffer, ffi.new("TF_Status *[]", statuses))
    return [tf.TF_GetCode(status) for status in statuses]


def report_an_error(client, rank, count):
    assert LIBRARY != WEIR or states(client, count) == [0] * count
    meet()
    if rank == 1:
        call(tf.TFE_ReportErrorToCluster, client.context, tf.TSL_DATA_LOSS, b"the disk is gone")
    else:
        with fails("DATA_LOSS", phrase="the disk is gone", within=30):
            reduce(client, np.float32([1]), count, 1)
    assert LIBRARY != WEIR or states(client, count) == [0, tf.TSL_DATA_LOSS, 0]


def test_a_reported_error_reaches_all_tasks():
    together(report_an_error, 3, COORDINATED)


def fall_silent(client, rank, count):
    meet()
    if rank == 1:
        halt()
    with fails("INTERNAL"):
        barrier(client, "never")
    if LIBRARY == WEIR:
        eventually(lambda: states(client, count)[1] == tf.TSL_UNAVAILABLE)


def test_missed_heartbeats_fail_a_task():
    together(fall_silent, 3, coordinated(4), doomed=[1])


def test_coordination_must_be_enabled():
    with Client() as client, fails("FAILED_PRECONDITION"):
        barrier(client, "any")
