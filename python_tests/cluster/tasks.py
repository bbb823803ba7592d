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
import threading
from collections import deque
from contextlib import ExitStack, contextmanager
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
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
GRAPH = (ROOT / "fixtures/cluster/graph.pb").read_bytes()

weir_client = pytest.mark.skipif(LIBRARY != WEIR, reason="TensorFlow's client differs here")
weir_peers = pytest.mark.skipif([WEIR] != PEER_LIBRARIES, reason="TensorFlow's server differs here")


def require_loopback_alone():
    """TensorFlow's servers listen on every interface, and run whatever they are sent."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("TensorFlow's servers may run only in a network namespace with loopback alone")


if {LIBRARY, *PEER_LIBRARIES} != {WEIR}:
    require_loopback_alone()

PORT_HOLDERS: deque[socket.socket] = deque()


def free_address():
    """It refuses connections until a server binds it, and the system gives it to nobody else."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    PORT_HOLDERS.append(holder)
    if len(PORT_HOLDERS) > 100:
        PORT_HOLDERS.popleft().close()
    return "{}:{}".format(*holder.getsockname())


def wait_until_halted(process):
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WSTOPPED | os.WNOWAIT)


@contextmanager
def soon(function, *arguments):
    """Calls it while the body most likely waits. The test must also hold if it comes first."""
    timer = threading.Timer(0.3, function, arguments)
    timer.start()
    try:
        yield
    finally:
        timer.join()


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
            self.processes[job, index] = subprocess.Popen(command, env=self.environment, **PIPES)
        for task in tasks:
            assert self.processes[task].stdout.readline() == b"serving\n"

    def kill(self, job, index):
        with self.processes.pop((job, index)) as process:
            process.kill()

    def freeze(self, job, index):
        self.processes[job, index].send_signal(signal.SIGSTOP)
        wait_until_halted(self.processes[job, index])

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


def together(function, count, config, doomed=(), environment=None):
    """Calls `function(client, rank, count)` in each of `count` tasks of a job with many clients."""
    jobs, processes = {"worker": [free_address() for _ in range(count)]}, []
    with ExitStack() as stack:
        for rank, library in zip(range(count), itertools.cycle(PEER_LIBRARIES)):
            encoded = server_def(jobs, "worker", rank, config).hex()
            arguments = [function.__module__, function.__name__, str(rank), str(count), encoded]
            command = [sys.executable, "-m", "python_tests.cluster.member", *arguments]
            variables = os.environ | (environment or {}) | {"TENSORFLOW_LIBRARY": library}
            process = subprocess.Popen(command, cwd=ROOT, env=variables, bufsize=0, **PIPES)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        while present := [process for process in processes if arrives(process)]:
            for process in present:
                process.stdin.write(b"\n")
    codes = [process.returncode for process in processes]
    assert codes == [-signal.SIGKILL if rank in doomed else 0 for rank in range(count)]


def arrives(process):
    line = process.stdout.readline()
    if not line:
        wait_until_halted(process)
    return bool(line)


def meet():
    """In a task of `together`, waits until each other one has come here too, or has halted."""
    print(flush=True)
    sys.stdin.readline()


def halt(how=signal.SIGKILL):
    """Kills or freezes a task of `together`."""
    os.close(sys.stdout.fileno())
    os.kill(os.getpid(), how)
