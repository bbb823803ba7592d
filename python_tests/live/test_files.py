"""The example filesystem and the conformance suite pass on real TensorFlow too."""

import os
import subprocess
import sys

from benches.libraries import tensorflow_prefix
from python_tests.files.example import ROOT, check_example


def test_the_example_filesystem_runs_on_tensorflow(tmp_path):
    check_example(tensorflow_prefix(), tmp_path)


def test_tensorflows_filesystems_conform():
    library = {"TENSORFLOW_LIBRARY": str(tensorflow_prefix() / "lib/libtensorflow.so")}
    suite = [sys.executable, "-m", "pytest", "--quiet", "python_tests/files/test_filesystems.py"]
    subprocess.run(suite, cwd=ROOT, env=os.environ | library, check=True)
