"""Every function survives null in place of any pointer, and any number out of range."""

import re
import subprocess
import sys

from python_tests.binding import ROOT


def test_no_argument_causes_a_crash_a_hang_or_a_panic():
    command = [sys.executable, "-m", "python_tests.arguments"]
    sweep = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert sweep.returncode == 0, sweep.stdout + sweep.stderr
    calls, functions = map(int, re.findall(r"\d+", sweep.stdout.splitlines()[-1]))
    assert calls > 8000 and functions >= 700
