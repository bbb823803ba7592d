"""Workers that die, restart, freeze or are cut off, and clients that vanish."""

import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import pytest

from python_tests.binding import ROOT, Failure, call, tf
from python_tests.cluster.client import Client
from python_tests.cluster.expected import loop
from python_tests.cluster.sessions import Remote
from python_tests.cluster.tasks import (
    CPU,
    PIPES,
    A,
    B,
    Cluster,
    free_address,
    soon,
    weir_client,
    weir_peers,
)
from python_tests.eager import FLOAT, value
from python_tests.failures import eventually, fails

pytestmark = weir_client
TIMEOUT = 4
# The promise is TIMEOUT. The rest is for a busy machine.
IN_TIME = 30


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setenv("WEIR_CLUSTER_TIMEOUT", str(TIMEOUT))


def reads_again(client, variable):
    """A probe from the time of the fault may still run out, and fail the calls beside it."""
    with suppress(Failure):
        return client.read(variable) == 5


class Relay:
    """Carries connections to `address`. While it is not open, nothing gets through."""

    def __init__(self, address):
        self.address, self.open = free_address(), threading.Event()
        self.open.set()
        self.listener = socket.create_server(("127.0.0.1", int(self.address.split(":")[1])))
        threading.Thread(target=self.accept, args=[address.split(":")], daemon=True).start()

    def accept(self, target):
        with suppress(OSError):
            while ends := (self.listener.accept()[0], socket.create_connection(target)):
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self.carry, args=pair, daemon=True).start()

    def carry(self, source, target):
        with suppress(OSError), source:
            while data := source.recv(1 << 16):
                self.open.wait()
                target.sendall(data)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_killed_worker_fails_its_ops_alone_and_an_update_replaces_it(is_async):
    with Cluster(worker=2) as cluster, Client(is_async) as client:
        client.join(cluster.jobs).with_functions()
        kept, lost = (client.variable(5.0, task + CPU) for task in (A, B))
        client.wait()
        attempts = [lambda: client.get("endless", 1.0, on=B + CPU), lambda: client.read(lost)]
        with soon(cluster.kill, "worker", 1):
            for attempt in [*attempts, lambda: client.get("loop", 1.0, 3)]:
                with fails("UNAVAILABLE", within=IN_TIME):
                    attempt()
                with suppress(Failure):
                    client.wait()
        assert (client.is_alive(A), client.is_alive(B), client.read(kept)) == (True, False, 5)

        cluster.start(("worker", 1))
        with fails("ABORTED"):
            client.get("Neg", 1.0, on=B + CPU)
        with suppress(Failure):
            client.wait()
        client.update(cluster.jobs)
        assert (client.get("loop", 1.0, 3), client.read(kept)) == (loop(1.0, 3), 5)
        with fails("ABORTED"):
            client.read(lost)


def test_a_frozen_worker_is_given_up_in_time_and_is_usable_once_it_thaws(short_timeout):
    with Cluster(worker=2) as cluster, Client() as client:
        variable = client.join(cluster.jobs).with_functions().variable(5.0, B + CPU)
        client.wait()
        cluster.freeze("worker", 1)
        for attempt in [lambda: client.read(variable), lambda: client.get("loop", 1.0, 3)]:
            with fails("UNAVAILABLE", phrase=f"silent for {TIMEOUT // 2}s", within=IN_TIME):
                attempt()
        assert client.get("Neg", 1.0, on=A + CPU) == -1
        cluster.thaw("worker", 1)
        eventually(lambda: reads_again(client, variable))


def test_a_worker_that_is_cut_off_is_given_up_in_time(short_timeout):
    with Cluster(worker=1) as cluster, Client() as client:
        relay = Relay(cluster.jobs["worker"][0])
        variable = client.join({"worker": [relay.address]}).variable(5.0, A + CPU)
        client.wait()
        relay.open.clear()
        with fails("UNAVAILABLE", within=IN_TIME):
            client.read(variable)
        relay.open.set()
        eventually(lambda: reads_again(client, variable))
        relay.listener.close()


def test_a_long_wait_on_a_live_worker_is_no_fault(short_timeout):
    with Cluster(worker=2, ps=1) as cluster, Remote(cluster.target("worker")) as session:

        def close_late():
            time.sleep(TIMEOUT)
            call(tf.TF_CloseSession, session.session)

        with fails("CANCELLED"):
            session.get_stuck(then=close_late)


@weir_peers
def test_a_master_outlives_its_workers(short_timeout):
    with Cluster(worker=2, ps=1) as cluster, Remote(cluster.target("worker")) as session:
        assert session.get("loop_v2", x=1.0, n=2) == loop(1.0, 2)
        cluster.freeze("worker", 1)
        with fails("UNAVAILABLE", within=IN_TIME):
            session.get("loop_v2", x=1.0, n=2)
        cluster.kill("worker", 1)
        with fails("UNAVAILABLE", within=IN_TIME):
            session.get("loop_v2", x=1.0, n=2)
        assert session.get("early", x=1.0) == 2
        cluster.start(("worker", 1))
        with fails("ABORTED", within=IN_TIME):
            session.get("loop_v2", x=1.0, n=2)
        with Remote(cluster.target("worker")) as fresh:
            assert fresh.get("loop_v2", x=1.0, n=2) == loop(1.0, 2)
        cluster.kill("worker", 0)
        with fails("UNAVAILABLE", within=IN_TIME):
            session.get("early", x=1.0)


def test_a_master_that_never_comes_is_given_up(monkeypatch):
    monkeypatch.setenv("WEIR_CLUSTER_STARTUP_WAIT", "0.5")
    with Remote(f"grpc://{free_address()}") as session, fails("UNAVAILABLE", within=IN_TIME):
        session.get("early", x=1.0)


def test_a_worker_that_starts_late_is_waited_for():
    with Cluster(worker=1) as cluster, Client() as client:
        cluster.kill("worker", 0)
        with soon(cluster.start, ("worker", 0)):
            assert client.join(cluster.jobs).get("Neg", 1.0, on=A + CPU) == -1


VANISHING_CLIENT = """
import os, sys, numpy as np
from python_tests.cluster.client import Client
from python_tests.cluster.tasks import A, CPU
client = Client().join({"worker": sys.argv[1:]}, keep_alive=4)
client.run("Fill", np.int32([100 << 20]), 1.0, on=A + CPU)
client.wait()
print(flush=True)
sys.stdin.read()
os._exit(0)
"""


@weir_peers
def test_the_context_of_a_vanished_client_expires_and_frees_its_memory():
    with Cluster(worker=1) as cluster:
        before = cluster.megabytes("worker", 0)
        command = [sys.executable, "-c", VANISHING_CLIENT, *cluster.jobs["worker"]]
        with subprocess.Popen(command, cwd=ROOT, **PIPES) as client:
            client.stdout.readline()
            assert cluster.megabytes("worker", 0) > before + 350
        eventually(lambda: cluster.megabytes("worker", 0) < before + 100)


@weir_peers
def test_a_client_can_clear_the_contexts_of_others():
    with Cluster(worker=1) as cluster, Client() as old, Client() as new:
        variable = old.join(cluster.jobs).variable(1.0, A + CPU)
        old.wait()
        encoded = new.server_def_in(cluster.jobs)
        call(
            lambda status: tf.TFE_ContextSetServerDefWithTimeoutAndRetries(
                new.context, 0, *encoded, 10_000, 2, status, True
            )
        )
        with fails("ABORTED"):
            old.read(variable)
        call(
            tf.TFE_ContextUpdateServerDefWithTimeout,
            old.context,
            0,
            *old.server_def_in(cluster.jobs),
            10_000,
        )
        assert old.get("Neg", 1.0, on=A + CPU) == new.get("Neg", 1.0, on=A + CPU) == -1


def test_a_failed_connection_leaves_the_old_cluster_in_place(monkeypatch):
    monkeypatch.setenv("WEIR_CLUSTER_STARTUP_WAIT", "0.2")
    with Cluster(worker=1) as cluster, Client() as client:
        with fails("FAILED_PRECONDITION"):
            client.update(cluster.jobs)
        local = client.variable(2.0, "")
        remote = client.join(cluster.jobs).variable(1.0, A + CPU)
        for change in (client.join, client.update):
            with fails("UNAVAILABLE"):
                change({"worker": [*cluster.jobs["worker"], free_address()]})
        assert (client.read(remote), client.read(local)) == (1, 2)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_is_refused_the_cluster_and_works_alone():
    with Cluster(worker=1) as cluster, Client() as client:
        read = client.run(
            "ReadVariableOp", client.join(cluster.jobs).variable(1.0, A + CPU), dtype=FLOAT
        )
        if (child := os.fork()) == 0:
            code = 1
            try:
                with fails("FAILED_PRECONDITION"):
                    client.get("Neg", 1.0, on=A + CPU)
                answer = client.get("Neg", np.float32(1))
                client.__exit__()
                code = int(answer != -1)
            finally:
                os._exit(code)
        assert (os.waitpid(child, 0)[1], value(read)) == (0, 1)
        assert client.get("Neg", 1.0, on=A + CPU) == -1
