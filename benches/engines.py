"""Each engine as a pinned process of its own, which is stopped whenever it has nothing to do."""

import os
import select
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Self

import numpy as np

from benches import libraries, protocol
from benches.cache import ROOT
from benches.models import Model
from benches.samples import Tensors

# The most that an answer may differ from TensorFlow's, as a share of its largest magnitude.
TOLERANCE = 1e-4

# As the number of inter-op threads, this runs ops on the thread that calls the session.
CALLER_THREAD = -1


class Engine:
    """A process that has loaded one model and obeys the commands listed in runner.c."""

    def __init__(
        self,
        command: list[str],
        environment: Mapping[str, str],
        threads: int,
        names: Mapping[str, str],
        output_keys: list[str],
    ) -> None:
        """`names` gives the process's name for each key of the model's signature."""
        self._names = names
        self._output_keys = output_keys
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives until `close`)
        self._process = subprocess.Popen(
            ["taskset", "--cpu-list", ",".join(cores()[:threads]), *command],
            cwd=ROOT,
            env={**os.environ, **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        with self._turn(b"") as reply:
            self.version = protocol.read_line(reply)

    def request(self, inputs: Tensors) -> bytes:
        feeds = {self._names[key]: value for key, value in inputs.items()}
        return protocol.encode_request(feeds, [self._names[key] for key in self._output_keys])

    def answer(self, inputs: Tensors, patience: float = 600) -> Tensors:
        """Run once. After `patience` seconds, end the process and raise TimeoutError."""
        with self._turn(self.request(inputs) + b"answer\n") as reply:
            if not select.select([reply], [], [], patience)[0]:
                self._process.kill()
                raise TimeoutError(f"no answer in {patience:.0f} s")
            return {key: protocol.read_tensor(reply) for key in self._output_keys}

    def time(self, runs: int) -> list[float]:
        """Run the last inputs again, and return the seconds that each run took."""
        with self._turn(b"time %d\n" % runs) as reply:
            return [int(word) / 1e9 for word in protocol.read_line(reply).split()]

    def close(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError):
            self._process.communicate()
        self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _turn(self, commands: bytes) -> Iterator[IO[bytes]]:
        """Let the process run until its reply is read. Idle thread pools would spin after that."""
        assert self._process.stdin and self._process.stdout
        self._process.send_signal(signal.SIGCONT)
        try:
            self._process.stdin.write(commands)
            self._process.stdin.flush()
            yield self._process.stdout
        except (EOFError, BrokenPipeError):
            code = self._process.wait()
            self._log.seek(0)
            log = self._log.read().decode(errors="replace").strip()
            raise RuntimeError(f"the process ended with status {code}:\n{log}") from None
        self._process.send_signal(signal.SIGSTOP)


def weir(model: Model, threads: int, environment: Mapping[str, str] | None = None) -> Engine:
    return _c_library(True, model, threads, CALLER_THREAD, environment or {})


def tensorflow(
    model: Model, threads: int, onednn: bool = False, inter_op_threads: int = CALLER_THREAD
) -> Engine:
    environment = {"TF_ENABLE_ONEDNN_OPTS": str(int(onednn))}
    return _c_library(False, model, threads, inter_op_threads, environment)


def peer(name: str, model: Model, threads: int) -> Engine:
    command = [sys.executable, "-m", "benches.peers", name, str(model.onnx_file()), str(threads)]
    return Engine(command, {}, threads, {key: key for key in model.tensor_names}, model.output_keys)


def relative_error(answer: Tensors, expected: Tensors) -> float:
    """Return the worst difference in any output, as a share of that output's largest magnitude."""
    errors = [
        np.abs(answer[key] - value).max() / np.abs(value).max()
        if (answer[key].shape, answer[key].dtype) == (value.shape, value.dtype)
        else np.inf
        for key, value in expected.items()
    ]
    return float(np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max())


def cores() -> list[str]:
    """Return a CPU of each core that we may use: two hyperthreads share their arithmetic units."""
    by_core: dict[str, str] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        by_core.setdefault(siblings.read_text() if siblings.exists() else str(cpu), str(cpu))
    return list(by_core.values())


def _c_library(
    is_weir: bool, model: Model, threads: int, inter_op_threads: int, environment: Mapping[str, str]
) -> Engine:
    prefix = libraries.weir_prefix() if is_weir else libraries.tensorflow_prefix()
    command = [
        str(libraries.program("runner")),
        str(model.folder),
        str(threads),
        str(inter_op_threads),
    ]
    environment = {**environment, "LD_LIBRARY_PATH": f"{prefix}/lib"}
    engine = Engine(command, environment, threads, model.tensor_names, model.output_keys)
    if ("weir" in engine.version) != is_weir:
        engine.close()
        raise RuntimeError(f"the wrong library was loaded from {prefix}: it is {engine.version}")
    return engine
