"""The benchmark's results, and the table that shows them."""

import platform
import re
from dataclasses import dataclass, field
from pathlib import Path

TITLES = {
    "weir": "Weir",
    "tensorflow": "TensorFlow",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
}


@dataclass
class Result:
    """One model at one thread count. Each engine has either a median or an excuse."""

    model: str
    threads: int
    seconds: dict[str, float] = field(default_factory=dict)
    excuses: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def print_report(results: list[Result], engines: list[str]) -> None:
    table = [["Model", "Threads", *(TITLES[engine] for engine in engines)]]
    for result in results:
        table.append([result.model, str(result.threads), *(_cell(result, e) for e in engines)])
    print_table("Median latency in ms. In parentheses, that time divided by Weir's.", table)
    versions = {engine: version for each in results for engine, version in each.versions.items()}
    print(", ".join(f"{TITLES[engine]} {version}" for engine, version in versions.items()))
    for result in results:
        for note in result.notes:
            print(f"{result.model}, threads {result.threads}: {note}")


def print_table(caption: str, table: list[list[str]]) -> None:
    """Print Markdown. The first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print(f"\n{caption}\n")
    for first, *rest in (table[0], rule, *table[1:]):
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]), "|")
    print(f"\nCPU: {_cpu_name()}")


def _cell(result: Result, engine: str) -> str:
    if engine in result.excuses:
        return result.excuses[engine]
    seconds = result.seconds[engine]
    time = f"{seconds * 1e3:.{2 if seconds >= 1e-3 else 4}f}"
    if engine == "weir" or "weir" not in result.seconds:
        return time
    return f"{time} ({seconds / result.seconds['weir']:.2f}x)"


def _cpu_name() -> str:
    """Include the widest vectors, since virtual machines often give a vague name."""
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", info)
    vectors = [title for flag, title in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in info]
    return ", ".join([name[1] if name else platform.machine(), *vectors[:1]])
