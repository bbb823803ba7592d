"""Builds and runs examples/filesystem as its README says."""

import subprocess

from python_tests.examples import ROOT, build_plugin_and_program


def check_example(prefix, folder):
    sources, model = ROOT / "examples/filesystem", f"demo://{ROOT}/examples/digits/model"
    command = build_plugin_and_program(
        prefix, folder, sources / "demo_filesystem.c", sources / "load.c"
    )
    printed = subprocess.check_output([*command, model], text=True)
    assert printed.startswith("Loaded ") and printed.endswith(f" operations from {model}\n")
