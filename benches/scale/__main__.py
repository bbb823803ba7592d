"""Load and run each job at two sizes, on a 256 KB stack, and print the time and the peak memory."""

import json
import math
import os
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median

from benches import libraries
from benches.cache import cached, run_module
from benches.report import print_table

# What each job of models.py has more of, and its usual size.
JOBS = {
    "layers": ("MB of weights, in layers of 10 MB", 100),
    "embedding": ("MB of weights, in one tensor", 100),
    "ops": ("ops", 2_000),
    "functions": ("functions", 100),
    "rows": ("rows in a batch", 10_000),
    "iterations": ("iterations that fill a list", 100_000),
    "vocabulary": ("words in a vocabulary file", 100_000),
    "strings": ("strings to split", 100_000),
    "elements": ("elements of a dataset", 100_000),
}
TURNS = 3
STACK_BYTES = 256 << 10


def main() -> None:
    table = [["Job", "Seconds", "At ten times", "Growth", "MB", "At ten times", "Growth"]]
    for job in sys.argv[1:] or JOBS:
        unit, size = JOBS[job]
        (time, memory), (more_time, more_memory) = measure(job, size), measure(job, 10 * size)
        times = f"{time:.2f}", f"{more_time:.2f}", f"{more_time / time:.1f}x"
        memories = f"{memory:.0f}", f"{more_memory:.0f}", f"{more_memory / memory:.1f}x"
        table.append([f"{size:,} {unit}", *times, *memories])
    print_table("The median CPU time and peak memory of `weir run` on one thread.", table)


def measure(job: str, size: int) -> tuple[float, float]:
    make = partial(run_module, "benches.scale.models", job, str(size))
    folder = cached(f"scale/{job}{size}", ["benches/scale/models.py"], make)
    usages = [run(folder) for _ in range(TURNS)]
    seconds = median(usage.ru_utime + usage.ru_stime for usage in usages)
    return seconds, median(usage.ru_maxrss for usage in usages) * 1024 / 1e6


def run(folder: Path) -> resource.struct_rusage:
    weir = str(libraries.weir_prefix() / "bin/weir")
    command = [weir, "run", str(folder), "x=1", "--threads=1", "--json", "--quiet"]
    limit = partial(resource.setrlimit, resource.RLIMIT_STACK, (STACK_BYTES, STACK_BYTES))
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=limit) as child:
        assert child.stdout
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, f"{folder} failed"
    answer, expected = json.loads(printed)["outputs"]["y"]["values"], (folder / "y").read_text()
    assert math.isclose(answer, float(expected), rel_tol=1e-3), f"{answer} is not {expected}"
    return usage


if __name__ == "__main__":
    main()
