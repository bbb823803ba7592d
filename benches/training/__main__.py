"""Time a training step beside TensorFlow's tf.function, on the better of its two backends."""

import argparse
import math
import os
import select
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benches import cpu, libraries
from benches.cache import ROOT, TARGET, cached, run_module
from benches.report import print_table

MODELS = ["mlp", "resnet", "transformer"]
TURNS, TURN_SECONDS, FIRST_STEPS = 9, 0.25, 3
# On some CPUs oneDNN takes minutes for a convolutional step.
PATIENCE_SECONDS = 20


class Answer(NamedTuple):
    seconds: float
    loss: float
    kilobytes: float


NO_ANSWER = Answer(math.inf, math.nan, math.inf)


def ask(worker: "subprocess.Popen[str]", steps: int) -> Answer:
    assert worker.stdin and worker.stdout
    if worker.poll() == -signal.SIGKILL:
        return NO_ANSWER
    print(steps, file=worker.stdin, flush=True)
    if not select.select([worker.stdout], [], [], PATIENCE_SECONDS)[0]:
        worker.kill()
        worker.wait()
        return NO_ANSWER
    return Answer(*map(float, worker.stdout.readline().split()))


def weir_command(model: str) -> list[str]:
    def export(folder: Path) -> None:
        run_module("benches.training.worker", model, "--export", folder)

    sources = [f"benches/training/{name}.py" for name in ("models", "worker")]
    folder, prefix = cached(f"models/training_{model}", sources, export), libraries.weir_prefix()
    program, source = TARGET / "training-worker", ROOT / "benches/training/worker.c"
    flags = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Werror", f"-I{prefix}/include"]
    flags += [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ltensorflow", "-o", str(program)]
    subprocess.run([os.environ.get("CC", "cc"), source, *flags], check=True)
    return [str(program), str(folder)]


def race(model: str, threads: int) -> list[str]:
    theirs = [sys.executable, "-m", "benches.training.worker", model]
    print(f"Timing {model} on {threads} threads", file=sys.stderr)
    with ExitStack() as stack:
        workers = []
        for command, onednn in [(weir_command(model), "0"), (theirs, "0"), (theirs, "1")]:
            settings = {"TF_ENABLE_ONEDNN_OPTS": onednn, "TF_CPP_MIN_LOG_LEVEL": "3"}
            worker = subprocess.Popen(
                cpu.pinned([*command, str(threads)], threads),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | settings,
                stderr=None if command is not theirs else subprocess.DEVNULL,
                text=True,
            )
            workers.append(stack.enter_context(worker))
        assert all(worker.stdout and worker.stdout.readline() for worker in workers), (
            "a worker failed"
        )
        losses = [ask(worker, FIRST_STEPS).loss for worker in workers]
        assert math.isclose(losses[0], losses[1], rel_tol=1e-3), f"the losses differ: {losses}"
        steps = [math.ceil(TURN_SECONDS / ask(worker, 2).seconds) for worker in workers]
        turns = [list(map(ask, workers, steps)) for _ in range(TURNS)]
    times = [median(answer.seconds for answer in own) for own in zip(*turns, strict=True)]
    best = min((1, 2), key=lambda peer: times[peer])
    ratio = median(turn[0].seconds / turn[best].seconds for turn in turns)
    memory = turns[-1][0].kilobytes, min(answer.kilobytes for answer in turns[-1][1:])
    figures = [f"{time * 1e3:.2f}" if time < math.inf else "no answer" for time in times]
    return [model, str(threads), *figures, f"{ratio:.2f}", *(f"{it / 1024:.0f}" for it in memory)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask bench-training", description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help=f"of {', '.join(MODELS)}")
    table = [
        [
            "Model",
            "Threads",
            "Weir",
            "TensorFlow",
            "With oneDNN",
            "Ratio",
            "Weir, MB",
            "TensorFlow, MB",
        ]
    ]
    table += [race(model, threads) for model in parser.parse_args().models for threads in (1, 2)]
    print_table("Median time of a step in ms, and the peak memory that training adds.", table)


if __name__ == "__main__":
    main()
