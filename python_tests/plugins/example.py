"""Builds and runs examples/custom_op as its README says."""

import subprocess

from python_tests.examples import ROOT, build_plugin_and_program


def check_example(prefix, folder):
    sources = ROOT / "examples/custom_op"
    command = build_plugin_and_program(prefix, folder, sources / "soft_shrink.c", sources / "run.c")
    printed = subprocess.check_output([*command, "-3", "0.5", "2.5"], text=True)
    assert printed.split() == ["-2", "0", "1.5"]
