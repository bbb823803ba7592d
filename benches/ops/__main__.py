"""Times common ops on Weir and on TensorFlow, at their usual size and at ten times that."""

import argparse
import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import numpy as np

from benches import libraries
from benches.ops.call import Call
from benches.ops.cases import cases
from benches.report import print_table

SCALES = (1, 10)
TURNS = 15
TURN_SECONDS = 0.012
# TensorFlow leaves the other outputs of these calls uninitialized.
DEFINED_OUTPUTS = {"FusedBatchNormV3": 3}


class Worker:
    """One library in a process of its own, which is stopped between turns: idle pools spin."""

    def __init__(self, prefix: Path, threads: int, has_onednn: bool = False) -> None:
        library = prefix / "lib/libtensorflow.so"
        command = [sys.executable, "-m", "benches.ops.worker", str(library), str(threads)]
        environment = {**os.environ, **libraries.settings(prefix, has_onednn)}
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe)
        libraries.check_version(prefix, self.reply())

    def reply(self) -> Any:
        assert self.process.stdout
        reply = pickle.load(self.process.stdout)
        self.process.send_signal(signal.SIGSTOP)
        return reply

    def ask(self, request: Call | float) -> Any:
        assert self.process.stdin
        self.process.send_signal(signal.SIGCONT)
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        return self.reply()


def race(call: Call, workers: list[Worker]) -> tuple[float, float]:
    """Return Weir's time and its ratio to the best of TensorFlow's, after checking its answer."""
    ours, expected, *_ = answers = [worker.ask(call) for worker in workers]
    for answer in answers:
        if isinstance(answer, str):
            sys.exit(f"{call.op} failed: {answer}")
    pairs = list(zip(ours, expected, strict=True))[: DEFINED_OUTPUTS.get(call.op)]
    if not all(agree(a, b) for a, b in pairs):
        sys.exit(f"{call.op} differs from TensorFlow's")
    turns = [[worker.ask(TURN_SECONDS) for worker in workers] for _ in range(TURNS)]
    weir, *others = np.transpose(turns)
    # The machine's speed drifts, so each turn is compared with its own neighbours.
    return median(weir), max(median(weir / other) for other in others)


def agree(ours: Any, expected: Any) -> bool:
    if ours.shape != expected.shape or expected.dtype.kind not in "fc":
        return np.array_equal(ours, expected)
    return np.allclose(ours, expected, rtol=0, atol=1e-4 * np.abs(expected).max(initial=0))


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask bench-ops", description=__doc__)
    parser.add_argument("ops", nargs="*", help="by default, all")
    parser.add_argument("--threads", type=int, default=2, help="intra-op threads (default: 2)")
    arguments = parser.parse_args()
    tensorflow = libraries.tensorflow_prefix()
    setups = [(libraries.weir_prefix(), False), (tensorflow, False), (tensorflow, True)]
    workers = [Worker(prefix, arguments.threads, has_onednn) for prefix, has_onednn in setups]

    table, ratios = [["Op", "Usual size", "Ten times that"]], {}
    try:
        for calls in zip(*map(cases, SCALES), strict=True):
            if arguments.ops and calls[0].op not in arguments.ops:
                continue
            row = [calls[0].op]
            for scale, call in zip(SCALES, calls, strict=True):
                ours, ratio = race(call, workers)
                ratios[f"{call.op} at {scale}x"] = ratio
                row.append(f"{ours * 1e6:,.1f} ({ratio:.2f})")
            print(*row, file=sys.stderr)
            table.append(row)
    finally:
        for worker in workers:
            worker.process.kill()
    if not ratios:
        sys.exit("no op of the benchmark has such a name")
    print_table("Weir's median time in microseconds. In parentheses, over TensorFlow's.", table)
    worst = max(ratios, key=ratios.__getitem__)
    print(
        f"Geometric mean {geometric_mean(ratios.values()):.2f}, worst {ratios[worst]:.2f} ({worst})"
    )


main()
