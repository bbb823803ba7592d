"""The example op and the tests of ops, kernels and optimizers pass on real TensorFlow too."""

import os
import subprocess
import sys

from benches.libraries import tensorflow_prefix
from python_tests.examples import ROOT
from python_tests.plugins.example import check_example


def test_the_example_op_runs_on_tensorflow(tmp_path):
    check_example(tensorflow_prefix(), tmp_path)


def test_the_tests_of_plugins_are_right():
    library = {"TENSORFLOW_LIBRARY": str(tensorflow_prefix() / "lib/libtensorflow.so")}
    suite = [sys.executable, "-m", "pytest", "--quiet", "python_tests/plugins"]
    subprocess.run(suite, cwd=ROOT, env=os.environ | library, check=True)
