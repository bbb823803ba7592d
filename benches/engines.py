"""Each engine as a pinned process of its own, which is stopped whenever it has nothing to do."""

import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Self

import numpy as np

from benches import cpu, libraries, protocol
from benches.cache import ROOT
from benches.models import Model, Source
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
        cores: int,
        names: Mapping[str, str],
        output_keys: list[str],
    ) -> None:
        """`names` gives the process's name for each key of the model's signature."""
        self._names = names
        self._output_keys = output_keys
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives until `close`)
        self.started = time.monotonic()
        self._process = subprocess.Popen(
            cpu.pinned(command, cores),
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

    def feed(self, inputs: Tensors) -> None:
        """Set the inputs of later runs, and run nothing."""
        with self._turn(self.request(inputs)):
            pass

    def answer(self, inputs: Tensors, patience: float = 600) -> Tensors:
        """Run once. After `patience` seconds, end the process and raise TimeoutError."""
        with self._turn(self.request(inputs) + b"answer\n") as reply:
            if not select.select([reply], [], [], patience)[0]:
                self._process.kill()
                raise TimeoutError(f"no answer in {patience:.0f} s")
            return {key: protocol.read_tensor(reply) for key in self._output_keys}

    def time(self, runs: int) -> list[float]:
        """Run the last inputs again, and return the seconds that each run took."""
        return self._seconds(f"time {runs}")

    def time_new_sessions(self, runs: int) -> list[float]:
        """The same, but each time includes deleting a session and making one."""
        return self._seconds(f"renew {runs}")

    def time_callers(self, callers: int, runs: int) -> list[float]:
        """Let `callers` do `runs` runs each, all at once. Return only the seconds per run."""
        return [total / (callers * runs) for total in self._seconds(f"share {callers} {runs}")]

    def peak_bytes(self) -> int:
        """Return the most memory that has been resident, mapped files included."""
        peak = re.search(
            r"VmHWM:\s*(\d+) kB", Path(f"/proc/{self._process.pid}/status").read_text()
        )
        assert peak, "the process has ended"
        return int(peak[1]) * 1024

    def log(self) -> str:
        """Return what the process has written to its standard error."""
        return os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace").strip()

    def close(self) -> None:
        self._process.kill()
        with suppress(BrokenPipeError):
            self._process.communicate()
        self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _seconds(self, command: str) -> list[float]:
        with self._turn(f"{command}\n".encode()) as reply:
            return [int(word) / 1e9 for word in protocol.read_line(reply).split()]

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
            raise RuntimeError(f"the process ended with status {code}:\n{self.log()}") from None
        self._process.send_signal(signal.SIGSTOP)


def weir(
    source: Source, threads: int, environment: Mapping[str, str] | None = None, callers: int = 1
) -> Engine:
    runner, prefix = libraries.program("runner"), libraries.weir_prefix()
    return c_library(runner, prefix, source, threads, environment, callers)


def tensorflow(
    source: Source,
    threads: int,
    environment: Mapping[str, str] | None = None,
    callers: int = 1,
    inter_op_threads: int = CALLER_THREAD,
) -> Engine:
    runner, prefix = libraries.program("runner"), libraries.tensorflow_prefix()
    return c_library(runner, prefix, source, threads, environment, callers, inter_op_threads)


def c_library(
    runner: Path,
    prefix: Path,
    source: Source,
    threads: int,
    environment: Mapping[str, str] | None = None,
    callers: int = 1,
    inter_op_threads: int = CALLER_THREAD,
) -> Engine:
    """Start `runner` on the library in `prefix`. oneDNN is off but for `environment`."""
    command = [runner, source.path, threads, inter_op_threads]
    engine = Engine(
        [str(word) for word in command],
        {**libraries.settings(prefix, has_onednn=False), **(environment or {})},
        max(threads, callers),
        source.tensor_names,
        source.output_keys,
    )
    if ("weir" in engine.version) != (prefix == libraries.weir_prefix()):
        engine.close()
        raise RuntimeError(f"the wrong library was loaded from {prefix}: it is {engine.version}")
    return engine


def peer(
    name: str, model: Model, batch: int, threads: int, environment: Mapping[str, str], callers: int
) -> Engine:
    cores = max(threads, callers)
    arguments = [name, str(model.onnx_file(batch)), str(threads), str(cores)]
    command = [sys.executable, "-m", "benches.peers", *arguments]
    names = {key: key for key in model.tensor_names}
    return Engine(command, environment, cores, names, model.output_keys)


def relative_error(answer: Tensors, expected: Tensors) -> float:
    """Return the worst difference in any output, as a share of that output's largest magnitude."""
    errors = [
        np.abs(answer[key] - value).max() / np.abs(value).max()
        if (answer[key].shape, answer[key].dtype) == (value.shape, value.dtype)
        else np.inf
        for key, value in expected.items()
    ]
    return float(np.nan_to_num(errors, nan=np.inf, posinf=np.inf).max())
