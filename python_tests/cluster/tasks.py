"""The other processes of a test's cluster.

By default all tasks are Weir's. TENSORFLOW_LIBRARY names another library for the test's own
process, and PEER_LIBRARIES those that the others use in turn, with commas between.
"""

import itertools
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from python_tests.binding import LIBRARY, PREFIX, ROOT
from python_tests.wire import field, number

WEIR = str(PREFIX / "lib/libtensorflow.so.2")
PEER_LIBRARIES = os.environ.get("PEER_LIBRARIES", WEIR).split(",")
PS, A, B = (
    f"/job:{job}/replica:0/task:{n}" for job, n in [("ps", 0), ("worker", 0), ("worker", 1)]
)
CPU = "/device:CPU:0"
GRAPH = (ROOT / "fixtures/cluster/graph.pb").read_bytes()

weir_client = pytest.mark.skipif(LIBRARY != WEIR, reason="TensorFlow's client differs here")
weir_peers = pytest.mark.skipif([WEIR] != PEER_LIBRARIES, reason="TensorFlow's server differs here")


def require_loopback_alone():
    """TensorFlow's servers listen on every interface, and run whatever they are sent."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("TensorFlow's servers may run only in a network namespace with loopback alone")


if {LIBRARY, *PEER_LIBRARIES} != {WEIR}:
    require_loopback_alone()

# Below those that the system hands out, so that no connection takes one before its server does.
PORTS = itertools.count(10_000 + os.getpid() % 200 * 100)


def free_address():
    for port in PORTS:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                continue
        return f"127.0.0.1:{port}"
    raise AssertionError


def cluster_def(jobs):
    """`jobs` has each job's addresses, as a list or by index."""

    def tasks(addresses):
        pairs = addresses.items() if isinstance(addresses, dict) else enumerate(addresses)
        return b"".join(field(2, number(1, n) + field(2, it.encode())) for n, it in pairs)

    return b"".join(field(1, field(1, job.encode()) + tasks(it)) for job, it in jobs.items())


def server_def(jobs, job, index=0, config=b""):
    parts = field(1, cluster_def(jobs)), field(2, job.encode()), number(3, index), field(4, config)
    return b"".join(parts) + field(5, b"grpc")


def experimental(leader=None, coordination=None):
    """A ConfigProto. `coordination` is further fields of the coordination service's config."""
    fields = field(1, leader.encode()) if leader else b""
    if coordination is not None:
        fields += field(23, field(1, b"standalone") + field(2, leader.encode()) + coordination)
    return field(16, fields)


class Cluster:
    """A process for each task. Leaving its `with` ends them."""

    def __init__(self, config=b"", environment=None, libraries=PEER_LIBRARIES, **sizes):
        self.jobs = {job: [free_address() for _ in range(size)] for job, size in sizes.items()}
        self.config, self.environment = config, os.environ | (environment or {})
        self.processes, self.libraries = {}, itertools.cycle(libraries)
        self.start(*[(job, index) for job, size in sizes.items() for index in range(size)])

    def start(self, *tasks):
        for job, index in tasks:
            encoded = server_def(self.jobs, job, index, self.config).hex()
            command = [
                sys.executable,
                Path(__file__).with_name("peer.py"),
                next(self.libraries),
                encoded,
            ]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self.processes[job, index] = subprocess.Popen(command, env=self.environment, **pipes)
        for task in tasks:
            assert self.processes[task].stdout.readline() == b"serving\n"

    def kill(self, job, index):
        with self.processes.pop((job, index)) as process:
            process.kill()

    def freeze(self, job, index):
        self.processes[job, index].send_signal(signal.SIGSTOP)

    def thaw(self, job, index):
        self.processes[job, index].send_signal(signal.SIGCONT)

    def megabytes(self, job, index):
        pages = Path(f"/proc/{self.processes[job, index].pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGESIZE") >> 20

    def target(self, job, index=0):
        return f"grpc://{self.jobs[job][index]}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for task in list(self.processes):
            self.kill(*task)


def together(function, count, config, doomed=()):
    """Calls `function(client, rank, count)` in each of `count` tasks of a job with many clients."""
    jobs = {"worker": [free_address() for _ in range(count)]}
    processes = []
    for rank, library in zip(range(count), itertools.cycle(PEER_LIBRARIES)):
        encoded = server_def(jobs, "worker", rank, config).hex()
        arguments = [function.__module__, function.__name__, str(rank), str(count), encoded]
        command = [sys.executable, "-m", "python_tests.cluster.member", *arguments]
        environment = os.environ | {"TENSORFLOW_LIBRARY": library}
        processes.append(subprocess.Popen(command, cwd=ROOT, env=environment))
    try:
        codes = [process.wait(100) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert codes == [-signal.SIGKILL if rank in doomed else 0 for rank in range(count)]
