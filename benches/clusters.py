"""Time clusters of Weir and of TensorFlow on loopback, and how their costs grow with the tasks."""

import argparse
import itertools
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tensorflow.core.protobuf.tensorflow_server_pb2 import ServerDef

from benches import libraries, programs
from benches.report import print_table

LARGE, MEDIUM, TURNS = 64 << 20, 4 << 20, 3
PORTS = itertools.count(20_000)
Task = tuple[str, int]


def server_defs(sizes: dict[str, int]) -> Iterator[tuple[Task, bytes]]:
    server = ServerDef(protocol="grpc")
    server.default_session_config.experimental.collective_group_leader = (
        "/job:worker/replica:0/task:0"
    )
    for job, size in sizes.items():
        server.cluster.job.add(name=job, tasks={n: f"127.0.0.1:{next(PORTS)}" for n in range(size)})
    for job, size in sizes.items():
        for index in range(size):
            server.job_name, server.task_index = job, index
            yield (job, index), server.SerializeToString()


def run(prefix: Path, sizes: dict[str, int], roles: dict[str, str], *arguments: int) -> list[float]:
    """Start each task in the role of its job, and return the times of the first."""
    environment = {**os.environ, **libraries.settings(prefix, has_onednn=False)}
    tasks = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            for (job, index), encoded in server_defs(sizes):
                path = Path(folder, f"{job}{index}")
                path.write_bytes(encoded)
                command = [
                    str(libraries.program("clusters")),
                    roles[job],
                    str(path),
                    *map(str, arguments),
                ]
                tasks.append(
                    subprocess.Popen(
                        command,
                        env=environment,
                        stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE,
                        text=True,
                    )
                )
            assert tasks[0].stdout
            version, *seconds = tasks[0].stdout.read().split()
        finally:
            for task in tasks:
                with task:
                    task.kill()
    libraries.check_version(prefix, version)
    return [float(cost) for cost in seconds]


def costs(prefix: Path, count: int, size: int) -> list[float]:
    driven = run(
        prefix, {"localhost": 1, "worker": count}, {"localhost": "drive", "worker": "serve"}, count
    )
    return driven + run(prefix, {"worker": count}, {"worker": "reduce"}, count, size)


def compare(count: int, size: int, turns: int) -> list[list[str]]:
    pairs = programs.medians(lambda prefix: costs(prefix, count, size), turns)
    return [[f"{a * 1e3:,.3f}", f"{b * 1e3:,.3f}", f"{a / b:.2f}"] for a, b in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask bench-clusters", description=__doc__)
    parser.add_argument("tasks", nargs="*", type=int, default=[2, 4, 8, 16], help="up to 16")
    counts = parser.parse_args().tasks
    if not all(1 <= count <= 16 for count in counts):
        parser.error("a number of tasks must be from 1 to 16")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit(
            "TensorFlow's servers may run only in a network namespace with loopback alone"
        )
    one, _, transfer, _, reduction = compare(2, LARGE, TURNS)
    table = [
        ["Two workers", "Weir", "TensorFlow", "Weir over TensorFlow"],
        ["Run one op and fetch its value", *one],
    ]
    table += [["Send 64 MB and fetch it back", *transfer], ["All-reduce 64 MB", *reduction]]
    print_table("Median time in milliseconds.", table)
    table = [
        ["Tasks", "An op on each", "Ratio", "All-reduce 4 B", "Ratio", "All-reduce 4 MB", "Ratio"]
    ]
    for count in counts:
        _, each, _, small, medium = compare(count, MEDIUM, 1)
        table.append([str(count), *(cell for row in (each, small, medium) for cell in row[::2])])
    print_table("Weir's median time in milliseconds, and its ratio to TensorFlow's.", table)


if __name__ == "__main__":
    main()
