"""Time Weir beside TensorFlow, ONNX Runtime and OpenVINO, and print a table of medians."""

import argparse
import sys

from benches import engines, samples
from benches.contest import Contest
from benches.models import Model
from benches.report import TITLES, print_report


def main() -> None:
    options = parse_options()
    contests = [Contest(Model(name)) for name in options.models]
    results = [
        contest.hold(options.engines, threads, options.turns)
        for contest in contests
        for threads in options.threads
    ]
    print_report(results, options.engines)
    if any("weir" in result.excuses for result in results):
        sys.exit("Weir failed on a model")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("cargo xtask bench", description=__doc__, allow_abbrev=False)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(samples.MODELS))
    parser.add_argument("--engines", default=",".join(TITLES), help="default: %(default)s")
    parser.add_argument("--threads", default="1,2", help="default: %(default)s")
    parser.add_argument("--turns", type=int, default=10, help="for each engine; default: 10")
    options = parser.parse_args()

    def choose(chosen: list[str], known: list[str]) -> list[str]:
        if unknown := sorted(set(chosen) - set(known)):
            parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
        return [choice for choice in known if choice in chosen or not chosen]

    counts = [str(count + 1) for count in range(len(engines.cores()))]
    options.models = choose(options.models, [*samples.MODELS])
    options.engines = choose(options.engines.split(","), [*TITLES])
    options.threads = [int(count) for count in choose(options.threads.split(","), counts)]
    if options.turns < 1:
        parser.error("--turns must be at least 1")
    return options


if __name__ == "__main__":
    main()
