"""The examples in examples/languages, on a copy of the installed library that has been moved."""

import shutil
import subprocess
import sys

import pytest

from python_tests.binding import PREFIX
from python_tests.installing import EXAMPLES, SIX, build_examples, check_six, output


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    return shutil.copytree(PREFIX, tmp_path_factory.mktemp("moved") / "a prefix", symlinks=True)


@pytest.fixture(scope="module")
def programs(moved):
    return build_examples(moved.parent, f"-DCMAKE_PREFIX_PATH={moved}")


@pytest.mark.parametrize("name", ["classify", "classify_cc", "classify_static"])
def test_cmake_finds_the_package(programs, name):
    check_six(programs / name)
    assert ("libtensorflow" in output("ldd", programs / name)) != name.endswith("static")
    ran = subprocess.run([programs / name, "absent", SIX[1]], capture_output=True, text=True)
    assert ran.returncode == 1 and "does not exist" in ran.stderr


@pytest.mark.parametrize("library", ["tensorflow", "tensorflow_cc"])
def test_the_default_linker_takes_each_name(moved, library, tmp_path):
    libraries = [f"-L{moved}/lib", "-Wl,--no-as-needed", f"-l{library}", "-ltensorflow_framework"]
    output("cc", EXAMPLES / "classify.c", f"-I{moved}/include", *libraries, "-o", tmp_path / "a")
    check_six(tmp_path / "a", LD_LIBRARY_PATH=moved / "lib")


def test_the_static_library_defines_only_our_names(moved):
    listing = ["nm", "--extern-only", "--defined-only", "--format=just-symbols"]
    names = output(*listing, moved / "lib/libtensorflow.a").split()
    assert sorted(names) == sorted(output(*listing, "-D", moved / "lib/libtensorflow.so").split())


@pytest.mark.parametrize("name", ["classify_ctypes.py", "classify_cffi.py"])
def test_python_calls_the_library_itself(moved, name):
    check_six(sys.executable, EXAMPLES / name, LD_LIBRARY_PATH=moved / "lib")
