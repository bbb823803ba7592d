"""Count what Weir and TensorFlow ask of a filesystem plugin while they load a model."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benches import libraries
from benches.cache import ROOT
from benches.models import Model
from benches.report import print_table

MODELS = ("tabular", "lstm", "mobilenet_v2", "minilm", "resnet50")


def main() -> None:
    prefixes = (libraries.weir_prefix(), libraries.tensorflow_prefix())
    table = [["Model", "Reads", "MB read", "Lookups"]]
    with tempfile.TemporaryDirectory() as folder:
        command = build(Path(folder))
        for name in sys.argv[1:] or MODELS:
            ours, theirs = (count(command, prefix, Model(name).path) for prefix in prefixes)
            table.append([name, *(f"{a} ({b})" for a, b in zip(ours, theirs, strict=True))])
    print_table("Weir's requests to the plugin. In parentheses, TensorFlow's.", table)


def build(folder: Path) -> list[Path]:
    """Return the program and the plugin, both built for real TensorFlow."""
    prefix, program, plugin = libraries.tensorflow_prefix(), folder / "load", folder / "plugin.so"
    options = ["-Wall", "-Wextra", "-Werror", f"-isystem{prefix}/include"]
    shared = ["-x", "c++", "-shared", "-fPIC", "benches/files.c"]
    linked = ["examples/filesystem/load.c", f"-L{prefix}/lib", "-ltensorflow"]
    linked += ["-ltensorflow_framework", "-fuse-ld=gold"]
    subprocess.run(["c++", *options, *shared, "-o", plugin], cwd=ROOT, check=True)
    subprocess.run(["cc", *options, *linked, "-o", program], cwd=ROOT, check=True)
    return [program, plugin]


def count(command: list[Path], prefix: Path, model: Path) -> list[str]:
    environment = {**os.environ, **libraries.settings(prefix, has_onednn=False)}
    printed = subprocess.check_output([*command, f"demo://{model}"], env=environment, text=True)
    reads, size, lookups = printed.split()[-3:]
    return [reads, f"{int(size) / 1e6:.1f}", lookups]


if __name__ == "__main__":
    main()
