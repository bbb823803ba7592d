"""Builds and registers the example filesystem plugin and its variants."""

import ctypes
import functools
import itertools
import subprocess
import tempfile
from pathlib import Path

from python_tests.binding import LIBRARY, PREFIX, ROOT, call, tf

EXAMPLE = ROOT / "examples/filesystem/demo_filesystem.c"
IS_WEIR = hasattr(tf, "WEIR_SetLogLevel")
FOLDER = tempfile.TemporaryDirectory()
NUMBERS = itertools.count()

if not IS_WEIR:
    # TensorFlow does not show its symbols to plugins by itself.
    ctypes.CDLL(LIBRARY, ctypes.RTLD_GLOBAL)


def build(source, *options):
    path = Path(FOLDER.name) / f"plugin{next(NUMBERS)}.so"
    checks = ["-Wall", "-Werror", f"-I{PREFIX}/include"]
    subprocess.run(["cc", "-shared", "-fPIC", *checks, *options, source, "-o", path], check=True)
    return path


@functools.cache
def example():
    call(tf.TF_RegisterFilesystemPlugin, bytes(build(EXAMPLE, "-Wextra", "-pedantic")))
    return "demo://"


class Variant:
    """The example under a scheme of its own, after `change` has run on its tables."""

    def __init__(self, change="", scheme=None):
        self.scheme = f"variant{next(NUMBERS)}" if scheme is None else scheme
        options = f'-DSCHEME="{self.scheme}"', f"-DCHANGE={change}", "-Wno-unused"
        self.path = build(Path(__file__).with_name("variant.c"), *options)

    def register(self):
        call(tf.TF_RegisterFilesystemPlugin, bytes(self.path))
        return self

    def uri(self, path):
        return f"{self.scheme}://{path}"

    def count(self, name):
        return ctypes.c_long.in_dll(ctypes.CDLL(self.path), name).value

    def journal(self):
        return (ctypes.c_char * 256).in_dll(ctypes.CDLL(self.path), "journal").value.decode()
