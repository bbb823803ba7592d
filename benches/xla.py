"""Run the benchmark models and training steps through a PJRT plugin, and time a cached call.

Every answer must be TensorFlow's, and every model must be compiled whole.
"""

import argparse
import math
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from statistics import median

from benches import engines, libraries
from benches.cache import ROOT, TARGET
from benches.models import MAIN, Model
from benches.report import print_table
from benches.training import __main__ as training

PARTS = ["call", *MAIN, *(f"train_{name}" for name in training.MODELS)]
THREADS, RUNS, STEPS = 2, 15, 3
MOST_EXTRA_MICROSECONDS = 20
FLAGS = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit --tf_xla_enable_lazy_compilation=false"


def packages(environment: str) -> Path:
    return next(TARGET.glob(f"venv/{environment}/lib/*/site-packages"))


def cpu_plugin() -> Path:
    return packages("pjrt") / "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"


def settings(on_gpu: bool) -> dict[str, str]:
    """Return the environment variables under which Weir compiles all that it can, and says so."""
    common = {"TF_XLA_FLAGS": FLAGS, "TF_CPP_MIN_LOG_LEVEL": "0"}
    if not on_gpu:
        return common | {"PJRT_NAMES_AND_LIBRARY_PATHS": f"cpu:{cpu_plugin()}"}
    plugin, nvidia = next(packages("cuda").glob("jax_plugins/*/*.so")), packages("cuda") / "nvidia"
    folders = [libraries.weir_prefix() / "lib", *nvidia.glob("*/lib")]
    return common | {
        "PJRT_NAMES_AND_LIBRARY_PATHS": f"cuda:{plugin}",
        "LD_LIBRARY_PATH": ":".join(map(str, folders)),
        "XLA_FLAGS": f"--xla_gpu_cuda_data_dir={nvidia}/cu13",
    }


def compilations(log: str) -> int:
    assert "left steps to our kernels" not in log, log
    count = log.count("I weir: compiled ")
    assert count > 0, f"nothing was compiled:\n{log}"
    return count


def time_calls() -> None:
    prefix, program = libraries.weir_prefix(), TARGET / "xla-calls"
    flags = ["-std=c99", "-O2", "-Wall", "-Werror", f"-I{prefix}/include"]
    flags += [f"-isystem{cpu_plugin().parent}/include", f"-L{prefix}/lib"]
    flags += [f"-Wl,-rpath,{prefix}/lib", "-ltensorflow", "-ldl", "-lm", "-o", str(program)]
    subprocess.run([os.environ.get("CC", "cc"), ROOT / "benches/xla.c", *flags], check=True)
    times = [float(word) for word in subprocess.check_output([program, cpu_plugin()]).split()]
    pairs = {"TFE_Execute, on the device": times[:2], "TF_SessionRun, from the host": times[2:]}
    table = [["Call", "The plugin itself", "Weir", "Extra"]]
    table += [[name, f"{a:.2f}", f"{b:.2f}", f"{b - a:.2f}"] for name, (a, b) in pairs.items()]
    print_table("Median time of a cached executable in microseconds.", table)
    assert all(ours - direct <= MOST_EXTRA_MICROSECONDS for direct, ours in pairs.values())


def serve(name: str, environment: Mapping[str, str]) -> list[str]:
    model = Model(name)
    samples = [model.sample(3), model.sample()]
    with engines.tensorflow(model, THREADS) as tensorflow:
        expected = [tensorflow.answer(sample) for sample in samples]
    with engines.weir(model, THREADS) as plain:
        plain.answer(samples[-1])
        plain_seconds = median(plain.time(RUNS))
    with engines.weir(model, THREADS, environment) as weir:
        answers = [weir.answer(samples[0])]
        start = time.monotonic()
        answers.append(weir.answer(samples[1]))
        first, seconds = time.monotonic() - start, median(weir.time(RUNS))
        count = compilations(weir.log()) / len(samples)
    error = max(map(engines.relative_error, answers, expected))
    assert error <= engines.TOLERANCE, f"{name} differs from TensorFlow by {error}"
    return row(name, error, count, first, seconds, plain_seconds)


def train(name: str, environment: Mapping[str, str]) -> list[str]:
    def run(command: list[str], more: Mapping[str, str]) -> tuple[list[list[float]], str]:
        """Return the seconds and the loss of each turn, and the log."""
        turns = "".join(f"{count}\n" for count in [1, STEPS - 1] + [1] * RUNS)
        command, variables = [*command, str(THREADS)], {**os.environ, **more}
        done = subprocess.run(command, input=turns, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [[*map(float, line.split())] for line in done.stdout.splitlines()[1:]], done.stderr

    command = training.weir_command(name)
    expected, _ = run([sys.executable, "-m", "benches.training.worker", name], {})
    (plain, _), (turns, log) = run(command, {}), run(command, environment)
    losses = turns[1][1], expected[1][1]
    assert math.isclose(*losses, rel_tol=1e-3), f"the losses of {name} differ: {losses}"
    seconds = [median(turn[0] for turn in own[2:]) for own in (turns, plain)]
    error = abs(losses[0] / losses[1] - 1)
    return row(f"train_{name}", error, compilations(log), turns[0][0], *seconds)


def row(name: str, error: float, count: float, first: float, *seconds: float) -> list[str]:
    return [
        name,
        f"{error:.0e}",
        f"{count:g}",
        f"{first:.1f}",
        *(f"{t * 1e3:.2f}" for t in seconds),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask bench-xla", description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"of {', '.join(PARTS)}")
    parser.add_argument("--gpu", action="store_true", help="run the models on an NVIDIA GPU")
    options = parser.parse_args()
    if "call" in options.parts:
        time_calls()
    environment = settings(options.gpu)
    table = [["Model", "Error", "Executables", "First run, s", "Plugin, ms", "Our kernels, ms"]]
    for part in (part for part in options.parts if part != "call"):
        print(f"Running {part}", file=sys.stderr)
        run = train if part.startswith("train_") else serve
        table.append(run(part.removeprefix("train_"), environment))
    if len(table) > 1:
        device = "the GPU" if options.gpu else "the CPU plugin"
        print_table(f"The largest error against TensorFlow, and median times on {device}.", table)


if __name__ == "__main__":
    main()
