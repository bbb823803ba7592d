"""Compares Weir with live TensorFlow on seeded mutants of the cases in tools/cases."""

import argparse
import gzip
import os
import resource
import sys
from contextlib import closing
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FIXTURES = ROOT / "crates/weir/tests/recorded/fixtures"
# XLA and oneDNN answer for these, and not the plain kernels that the rules are about.
ONLY_BY_NAME = ("jax_", "optimized")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="cargo xtask conformance", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="ops, or the beginnings of families' names; by default, all")
    add("--seed", type=int, default=0)
    add("--count", type=int, default=500, help="the mutants of each family (default: 500)")
    add("--case", action="append", default=[], help="check this `op(...)` itself; repeatable")
    add("--stages", action="store_true", help="a mistake must fail the import as in TensorFlow")
    add("--replayer", type=Path, help="the test program `recorded`; by default, cargo builds it")
    add("--output", type=Path, default=ROOT / "target/conformance/findings.txt")
    return parser.parse_args()


def select(names: list[str]) -> dict[str, frozenset[str]]:
    """The families, each with the ops wanted of it, or with none for all."""
    paths = sorted(FIXTURES.glob("*.pb.gz"))
    fixtures = {path.name.split(".")[0]: gzip.decompress(path.read_bytes()) for path in paths}
    selection: dict[str, frozenset[str]] = {}
    for name in sorted(names or [""], key=lambda name: not name[:1].isupper()):
        if name[:1].isupper():
            # The field of a NodeDef that names its op.
            field = bytes([0x12, len(name)]) + name.encode()
            found = [family for family, encoded in fixtures.items() if field in encoded]
            selection |= {family: selection.get(family, frozenset()) | {name} for family in found}
        else:
            found = [family for family in fixtures if family.startswith(name)]
            found = [family for family in found if name or not family.startswith(ONLY_BY_NAME)]
            selection |= dict.fromkeys(found, frozenset())
        if not found:
            sys.exit(f"no recorded family or op is named {name}")
    return {family: ops for family, ops in selection.items() if "gradients" not in family}


def main() -> None:
    arguments = parse()
    selection = {"given": frozenset[str]()} if arguments.case else select(arguments.names)
    os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_CPP_MIN_LOG_LEVEL="3")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    from conformance.reference import Plan, mutants
    from conformance.replayer import Replayer, build
    from conformance.report import Report

    report = Report(arguments.stages)
    with closing(Replayer(arguments.replayer or build(), ROOT / "crates/weir")) as replayer:
        try:
            for family, ops in selection.items():
                print(family, end=" ", flush=True)
                plan = Plan(family, ops, arguments.seed, arguments.count, tuple(arguments.case))
                for mutant in mutants(plan):
                    verdict = replayer.judge(mutant.encoded) if mutant.encoded else ("skipped", "")
                    report.add(mutant, *verdict)
                    if arguments.case:
                        print(f"\n{mutant.subject}: {verdict[0]}. {mutant.error}", end="")
        finally:
            # A long run that is interrupted still says what it has found.
            print()
            expected = {name for name in arguments.names if name[:1].isupper()} or report.tried
            report.show(
                expected if arguments.names or arguments.case else replayer.ops, arguments.output
            )
    sys.exit(1 if report.findings or report.absent else 0)


if __name__ == "__main__":
    main()
