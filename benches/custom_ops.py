"""Time a kernel written in C beside a built-in one, on Weir and on TensorFlow."""

import os
import subprocess
from pathlib import Path
from statistics import median

from benches import libraries
from benches.report import print_table

KERNELS = ["Built in", "Plugin", "Plugin with state"]
TURNS = 7


def measure(prefix: Path) -> list[float]:
    environment = {
        **os.environ,
        **libraries.settings(prefix, has_onednn=False),
        "WEIR_OPTIMIZE": "0",
    }
    printed = subprocess.check_output([libraries.program("custom_ops")], env=environment, text=True)
    version, *seconds = printed.split()
    libraries.check_version(prefix, version)
    return [float(cost) for cost in seconds]


def main() -> None:
    prefixes = {"Weir": libraries.weir_prefix(), "TensorFlow": libraries.tensorflow_prefix()}
    turns = [[measure(prefix) for prefix in prefixes.values()] for _ in range(TURNS)]
    table = [["", *KERNELS]]
    for library, runs in zip(prefixes, zip(*turns, strict=True), strict=True):
        costs = [f"{median(cost) * 1e9:,.0f}" for cost in zip(*runs, strict=True)]
        table += [[f"{library}, in a graph", *costs[:3]], [f"{library}, eager", *costs[3:]]]
    print_table("Median time of negating one float, in nanoseconds.", table)


if __name__ == "__main__":
    main()
