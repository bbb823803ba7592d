"""Time a kernel written in C beside a built-in one, on Weir and on TensorFlow."""

from pathlib import Path

from benches import libraries, programs
from benches.report import print_table

KERNELS = ["Built in", "Plugin", "Plugin with state"]
TURNS = 7


def measure(prefix: Path) -> list[float]:
    return programs.seconds(prefix, [libraries.program("custom_ops")], WEIR_OPTIMIZE="0")


def main() -> None:
    table, pairs = [["", *KERNELS]], programs.medians(measure, TURNS)
    for side, library in enumerate(("Weir", "TensorFlow")):
        costs = [f"{pair[side] * 1e9:,.0f}" for pair in pairs]
        table += [[f"{library}, in a graph", *costs[:3]], [f"{library}, eager", *costs[3:]]]
    print_table("Median time of negating one float, in nanoseconds.", table)


if __name__ == "__main__":
    main()
