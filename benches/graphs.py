"""Time large graphs on Weir and on TensorFlow, and print a table of medians."""

from functools import partial
from pathlib import Path

from benches import libraries, programs
from benches.report import print_table

STAGES = ("Build", "Import", "Plan and first run", "Later run")
TURNS = 7


def main() -> None:
    table = [["Graph", "Nodes", *STAGES]]
    for shape in ("chain", "wide"):
        for nodes in (10_000, 100_000):
            pairs = programs.medians(partial(measure, shape, nodes), TURNS)
            cells = [f"{a * 1e3:.2f} ({b / a:.1f}x)" for a, b in pairs]
            table.append([shape, f"{nodes:,}", *cells])
    print_table("Weir's median time in ms. In parentheses, TensorFlow's divided by it.", table)


def measure(shape: str, nodes: int, prefix: Path) -> list[float]:
    return programs.seconds(prefix, [libraries.program("graphs"), shape, str(nodes)])


if __name__ == "__main__":
    main()
