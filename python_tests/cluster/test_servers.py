"""Servers in the test's own process, the `weir worker` command, and who may reach them."""

import json
import os
import random
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from python_tests.binding import PREFIX, call, ffi, tf
from python_tests.cluster.client import Client
from python_tests.cluster.expected import loop
from python_tests.cluster.sessions import Remote
from python_tests.cluster.tasks import (
    CPU,
    A,
    B,
    Cluster,
    free_address,
    server_def,
    weir_client,
    weir_peers,
)
from python_tests.eager import text
from python_tests.failures import eventually, fails
from python_tests.wire import field

pytestmark = [weir_client, weir_peers]


def new_server(encoded):
    return ffi.gc(call(tf.TF_NewServer, encoded, len(encoded)), tf.TF_DeleteServer)


def started(jobs, job, index=0):
    server = new_server(server_def(jobs, job, index))
    call(tf.TF_ServerStart, server)
    return server


def answers(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def cluster_threads():
    names = []
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            names.append((thread / "comm").read_text())
    return names.count("weir-cluster\n")


def test_servers_in_one_process_have_their_own_variables_and_can_be_replaced():
    jobs, before = {"worker": [free_address(), free_address()]}, cluster_threads()
    servers = [started(jobs, "worker", index) for index in range(2)]
    assert text(tf.TF_ServerTarget(servers[1])) == f"grpc://{jobs['worker'][1]}"
    with Client() as client:
        client.join(jobs)
        variables = [
            client.variable(start, task + CPU, b"same") for start, task in [(1.0, A), (2.0, B)]
        ]
        assert [client.read(variable) for variable in variables] == [1, 2]

        waiter = threading.Thread(target=call, args=[tf.TF_ServerJoin, servers[1]])
        waiter.start()
        waiter.join(0.2)
        assert waiter.is_alive()
        call(tf.TF_ServerStop, servers[1])
        waiter.join()
        with fails("FAILED_PRECONDITION"):
            call(tf.TF_ServerStart, servers[1])
        with fails("UNAVAILABLE"):
            client.read(variables[1])

        servers[1] = started(jobs, "worker", 1)
        client.update(jobs)
        assert client.read(variables[0]) == 1
        with fails("FAILED_PRECONDITION"):
            client.read(client.variable(None, B + CPU, b"same"))
    for server in servers:
        ffi.release(server)
    eventually(lambda: cluster_threads() <= before)


def test_stopping_a_server_ends_the_runs_that_wait_on_it():
    jobs = {"worker": [free_address(), free_address()]}
    servers = [started(jobs, "worker", index) for index in range(2)]
    with Remote(text(tf.TF_ServerTarget(servers[0]))) as session, fails("UNAVAILABLE"):
        session.get_stuck(then=lambda: call(tf.TF_ServerStop, servers[1]))


def test_a_server_def_in_text_form_and_port_0():
    spelled = b"""cluster { job { name: "worker" tasks { key: 0 value: "localhost:0" } } }
                  job_name: "worker" task_index: 0 protocol: "grpc" """
    buffer = ffi.gc(call(tf.TFE_GetServerDef, spelled), tf.TF_DeleteBuffer)
    server = new_server(ffi.buffer(buffer.data, buffer.length)[:])
    call(tf.TF_ServerStart, server)
    call(tf.TF_ServerStart, server)
    with Remote(text(tf.TF_ServerTarget(server))) as session:
        assert session.get("early", x=1.0) == 2
    with fails("INTERNAL"):
        call(tf.TFE_GetServerDef, b"clusters {}")


def test_picked_ports_are_free_and_differ():
    tf.TF_InitMain(b"usage", ffi.NULL, ffi.NULL)
    ports = [tf.TF_PickUnusedPortOrDie() for _ in range(20)]
    assert len(set(ports)) == 20
    socket.create_server(("127.0.0.1", ports[-1])).close()


def test_mistakes_in_a_server_def_are_named():
    jobs = {"worker": [free_address()]}
    taken = new_server(server_def(jobs, "worker"))
    for encoded, code, phrase in [
        (b"\xff", "INVALID_ARGUMENT", "ServerDef"),
        (server_def(jobs, "worker") + field(5, b"pigeon"), "NOT_FOUND", "pigeon"),
        (server_def(jobs, "ps"), "INTERNAL", "ps"),
        (server_def(jobs, "worker", 3), "INVALID_ARGUMENT", "Task 3"),
        (server_def({"worker": ["localhost"]}, "worker"), "INVALID_ARGUMENT", "port"),
        (server_def(jobs, "worker"), "UNKNOWN", "in use"),
    ]:
        with fails(code, phrase=phrase):
            new_server(encoded)
    ffi.release(taken)


def test_a_server_listens_only_on_its_own_address_unless_told_otherwise(monkeypatch):
    address = free_address()
    port = address.split(":")[1]
    server = started({"worker": [address]}, "worker")
    assert (answers("127.0.0.1", port), answers("127.0.0.2", port)) == (True, False)
    ffi.release(server)
    monkeypatch.setenv("WEIR_LISTEN_HOST", "127.0.0.2")
    server = started({"worker": [address]}, "worker")
    assert (answers("127.0.0.1", port), answers("127.0.0.2", port)) == (False, True)


def test_a_server_goes_on_after_noise():
    with Cluster(worker=1) as cluster:
        for start in [b"", b"GET / HTTP/1.1\r\n\r\n", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"]:
            with (
                socket.create_connection(cluster.jobs["worker"][0].split(":")) as line,
                suppress(OSError),
            ):
                line.sendall(start + random.Random(0).randbytes(1 << 16))
        with Remote(cluster.target("worker")) as session:
            assert session.get("early", x=1.0) == 2


def certify(folder):
    """Makes an authority and a certificate for loopback, and gives the settings that name them."""
    folder.mkdir()
    new = [
        "openssl",
        "req",
        "-x509",
        "-nodes",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
    ]
    authority = ["-subj", "/CN=authority", "-keyout", "authority.key", "-out", "authority.pem"]
    task = ["-subj", "/CN=task", "-keyout", "task.key", "-out", "task.pem"]
    task += ["-CA", "authority.pem", "-CAkey", "authority.key"]
    task += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    for arguments in (authority, task):
        subprocess.run(new + arguments, cwd=folder, check=True, capture_output=True)
    files = {"CERTIFICATE": "task.pem", "KEY": "task.key", "AUTHORITY": "authority.pem"}
    return {f"WEIR_TLS_{name}": str(folder / file) for name, file in files.items()}


def test_mutual_tls_admits_only_those_with_a_certificate(tmp_path, monkeypatch):
    ours, theirs = certify(tmp_path / "ours"), certify(tmp_path / "theirs")
    monkeypatch.setenv("WEIR_CLUSTER_STARTUP_WAIT", "0")
    with Cluster(environment=ours, worker=2, ps=1) as cluster:

        def run(settings):
            with monkeypatch.context() as patch:
                for name, value in settings.items():
                    patch.setenv(name, value)
                with Remote(cluster.target("worker")) as session:
                    return session.get("loop_v2", x=1.0, n=2)

        trusts_ours = {"WEIR_TLS_AUTHORITY": ours["WEIR_TLS_AUTHORITY"]}
        trusts_theirs = {"WEIR_TLS_AUTHORITY": theirs["WEIR_TLS_AUTHORITY"]}
        for settings in [{}, theirs | trusts_ours, ours | trusts_theirs]:
            with fails("UNAVAILABLE"):
                run(settings)
        with fails("INVALID_ARGUMENT", phrase="WEIR_TLS_CERTIFICATE"):
            run(trusts_ours)
        with fails("INVALID_ARGUMENT", phrase="WEIR_TLS_"):
            run(ours | {"WEIR_TLS_KEY": __file__})
        assert run(ours) == loop(1.0, 2)


@contextmanager
def worker(*arguments, config=""):
    command, environment = (
        [PREFIX / "bin/weir", "worker", *arguments],
        os.environ | {"TF_CONFIG": config},
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_command_serves_by_flags_or_tf_config_until_sigterm():
    jobs = {"worker": [free_address(), free_address()]}
    config = json.dumps({"cluster": jobs, "task": {"type": "worker", "index": 1}})
    with (
        worker("--cluster", "worker=" + ",".join(jobs["worker"])) as a,
        worker("--json", config=config) as b,
    ):
        assert a.stdout.readline() == f"Serving {A} at grpc://{jobs['worker'][0]}\n"
        assert json.loads(b.stdout.readline())["task"] == B
        with Remote(f"grpc://{jobs['worker'][0]}") as session:
            assert session.get("loop_v1", x=1.0, n=2) == loop(1.0, 2)
            with fails("UNAVAILABLE"):
                session.get_stuck(then=b.terminate)
        a.send_signal(signal.SIGINT)
        assert [a.wait(20), b.wait(20)] == [0, 0]


@pytest.mark.parametrize(
    ("arguments", "config", "code", "phrase"),
    [
        ([], "", 2, "TF_CONFIG"),
        ([], "{", 2, "not JSON"),
        (["--cluster", "a=localhost:1", "--cluster", "b=localhost:2"], "", 2, "--job"),
        (["--cluster", "a=localhost:1", "--task", "4"], "", 2, "no task 4"),
        (["--cluster", "a=localhost"], "", 7, "port"),
    ],
)
def test_the_command_names_what_is_wrong(arguments, config, code, phrase):
    with worker(*arguments, config=config) as process:
        assert phrase in process.stderr.read()
        assert process.wait() == code
