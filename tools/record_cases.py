"""Records test cases from real TensorFlow: record_cases.py [-v] [FAMILY...]

A family is a file tools/cases/FAMILY.py with a generator named `cases`:

    from cases.harness import FLOATS, Cases, Run, fed, floats, graph, op, values

    def cases() -> Cases:
        yield op("Reshape", floats(2, 3), [3, -1])
        yield op("Reshape", floats(2, 3), [4]).fails()
        yield op("ConcatV2", [floats(2), floats(3)], 0)
        yield op("MatMul", floats(2, 3), floats(4, 3), transpose_b=True).within(1e-6)
        yield from (op("Neg", values(dtype, 5)) for dtype in FLOATS)
        yield graph("any batch", lambda x: tf.shape(x)[1:], fed(floats(2, 3), [None, 3]))
        yield graph("counter", counter, floats(3))

    def counter(x: Any) -> list[Run]:
        total = tf.Variable([0.0, 0.0, 0.0])
        added = total.assign_add(x)
        return [Run(targets=total.initializer), Run(added), Run(added, {x: floats(3)})]

cases/harness/case.py describes cases, gradient.py those that are differentiated, and values.py
their inputs. Each family becomes one file in crates/weir/tests/recorded/fixtures, which
`cargo test -p weir --test recorded` replays.
WEIR_CASES=FAMILY or WEIR_CASES=FAMILY/CASE selects by prefix, with commas between several.
"""

import argparse
import gzip
import importlib
import multiprocessing
import os
import sys
from collections import Counter
from pathlib import Path

TOOLS = Path(__file__).parent
FIXTURES = TOOLS.parent / "crates/weir/tests/recorded/fixtures"


def record_family(family: str, verbose: bool) -> None:
    from cases.harness.record import Mistake, record
    from cases.harness.wire import message

    recorded, mistakes = [], 0
    seen: Counter[str] = Counter()
    for case in importlib.import_module(f"cases.{family}").cases():
        seen[case.name] += 1
        name = case.name if seen[case.name] == 1 else f"{case.name} #{seen[case.name]}"
        if verbose:
            print(name, flush=True)
        try:
            recorded.append(record(name, case, verbose))
        except Mistake as mistake:
            print(f"{family}/{name} is left out: {mistake}", file=sys.stderr)
            mistakes += 1
    FIXTURES.mkdir(parents=True, exist_ok=True)
    size = (FIXTURES / f"{family}.pb.gz").write_bytes(gzip.compress(message(recorded), mtime=0))
    print(f"{family}: {len(recorded)} cases, {size} bytes")
    sys.exit(1 if mistakes else 0)


def main() -> None:
    parser = argparse.ArgumentParser(description="Records test cases from real TensorFlow.")
    parser.add_argument("families", nargs="*", help="by default, all")
    parser.add_argument("-v", "--verbose", action="store_true", help="print cases and their errors")
    arguments = parser.parse_args()
    every_family = sorted(path.stem for path in TOOLS.glob("cases/[!_]*.py"))

    os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_CPP_MIN_LOG_LEVEL="3")
    importlib.import_module("tensorflow")
    failed = []
    for family in arguments.families or every_family:
        # A process for each family keeps its seeds and generated names apart from the others'.
        process = multiprocessing.get_context("fork").Process(
            target=record_family, args=(family, arguments.verbose)
        )
        process.start()
        process.join()
        if process.exitcode:
            failed.append(family)
    if failed:
        sys.exit(f"not recorded in full: {', '.join(failed)} (-v names a case that crashes)")


if __name__ == "__main__":
    main()
