"""The benchmark's command line."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from benches import cpu, models
from benches.results import TITLES
from benches.suites import SUITES

DESCRIPTION = """Time Weir beside TensorFlow, ONNX Runtime and OpenVINO, and print each ratio beside
its target. Without arguments, every suite runs. With models but no --suite, only their latency."""
SUITE_HELP = """a list of: latency (the main models and tabular), untuned (seven other models),
throughput (batch 16, and two callers on one session), avx2 (latency with the instruction set
limited), overhead (fixed costs beside libtensorflow; only --turns affects it)"""


@dataclass
class Options:
    suites: list[str]
    models: list[str]
    engines: list[str]
    threads: list[int]
    turns: int
    plot: Path | None


def parse() -> Options:
    counts = [str(count + 1) for count in range(len(cpu.cores()))]
    parser = argparse.ArgumentParser("cargo xtask bench", None, DESCRIPTION, allow_abbrev=False)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(models.NAMES))
    parser.add_argument("--suite", help=SUITE_HELP)
    parser.add_argument("--engines", default=",".join(TITLES), help="default: %(default)s")
    parser.add_argument("--threads", default=",".join(counts[:2]), help="default: %(default)s")
    parser.add_argument("--turns", type=int, default=10, help="for each engine; default: 10")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="write the ratios as an SVG chart"
    )
    given = parser.parse_args()

    def choose(chosen: list[str], known: list[str]) -> list[str]:
        if unknown := sorted(set(chosen) - set(known)):
            parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
        return [choice for choice in known if choice in chosen or not chosen]

    if given.turns < 1:
        parser.error("--turns must be at least 1")
    if given.plot and not given.plot.parent.is_dir():
        parser.error(f"{given.plot.parent} is not a folder")
    default_suites = ["latency", "untuned"] if given.models else []
    return Options(
        choose(given.suite.split(",") if given.suite else default_suites, [*SUITES, "overhead"]),
        choose(given.models, [*models.NAMES]),
        choose(given.engines.split(","), [*TITLES]),
        [int(count) for count in choose(given.threads.split(","), counts)],
        given.turns,
        given.plot,
    )
