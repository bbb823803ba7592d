"""Allocations and file operations fail one after another, and saves are killed. See faulty.py."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from python_tests.binding import ROOT


@pytest.fixture(scope="module")
def preloaded(tmp_path_factory):
    library, source = (
        tmp_path_factory.mktemp("faults") / "faults.so",
        Path(__file__).with_name("faults.c"),
    )
    flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    return os.environ | {"LD_PRELOAD": str(library)}


@pytest.mark.parametrize(
    "scenario", ["memory", "files", "deaths_at_each_operation", "deaths_at_random"]
)
def test_a_fault_costs_a_status_and_nothing_else(preloaded, tmp_path, scenario):
    command = [sys.executable, "-m", "python_tests.safety.faulty", scenario, tmp_path]
    assert subprocess.run(command, cwd=ROOT, env=preloaded).returncode == 0
