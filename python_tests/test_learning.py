"""The example in examples/learn trains as TensorFlow does, and survives being killed."""

import os
import re
import subprocess

import numpy as np
import pytest

from python_tests.binding import PREFIX, ROOT

EXAMPLE = ROOT / "examples/learn"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    program = tmp_path_factory.mktemp("learn") / "learn"
    flags = ["-std=c99", "-O1", "-Wall", "-Wextra", "-Werror", f"-I{PREFIX}/include"]
    libraries = [f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-ltensorflow", "-lm"]
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, *flags, EXAMPLE / "learn.c", *libraries, "-o", program], check=True)
    return program


@pytest.fixture(scope="module")
def whole_run(program):
    return subprocess.check_output([program, EXAMPLE, program.parent / "whole"], text=True)


def test_it_reaches_97_percent(whole_run):
    assert float(re.search(r"Right on ([\d.]+)%", whole_run)[1]) >= 97


def test_the_first_losses_are_tensorflows(whole_run):
    expected = np.loadtxt(EXAMPLE / "first_losses.txt")
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", whole_run)]
    np.testing.assert_allclose(losses[: len(expected)], expected, rtol=1e-4)


def test_it_resumes_where_it_was_killed(program, whole_run, tmp_path):
    command = [program, EXAMPLE, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
        next(line for line in first.stdout if line.startswith("Step  200"))
        first.kill()
    announcement, rest = subprocess.check_output(command, text=True).split("\n", 1)
    assert int(announcement.removeprefix("Resuming after step ")) >= 200
    assert whole_run.endswith(rest)
