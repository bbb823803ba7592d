"""Time the fixed costs of eager execution on Weir and on TensorFlow, and print the medians."""

from pathlib import Path

from benches import libraries, programs
from benches.report import print_table

COSTS = ("dlopen and TFE_NewContext", "Scalar add, with a new op", "Scalar add, with TFE_OpReset")
TURNS = 9


def main() -> None:
    table = [["", "Weir", "TensorFlow", "Weir over TensorFlow"]]
    for cost, (a, b) in zip(COSTS, programs.medians(measure, TURNS), strict=True):
        table.append([cost, f"{a * 1e6:,.3f}", f"{b * 1e6:,.3f}", f"{a / b:.3f}"])
    print_table("Median time in microseconds.", table)


def measure(prefix: Path) -> list[float]:
    return programs.seconds(prefix, [libraries.program("eager"), prefix / "lib/libtensorflow.so"])


if __name__ == "__main__":
    main()
