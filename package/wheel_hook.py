"""Puts the library into the wheel. Cargo builds it, unless WEIR_WHEEL_LIBRARY names one.

WEIR_WHEEL_TARGET says what that one is for, with its glibc: x86_64-unknown-linux-gnu.2.17.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NAMES = {"darwin": "libtensorflow.2.dylib", "win32": "tensorflow.dll"}


class LibraryHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not shutil.which("cargo"):
            sys.exit(
                "Building Weir needs Rust's cargo. Install it, or install one of Weir's wheels."
            )
        library = os.environ.get("WEIR_WHEEL_LIBRARY") or self.build_library()
        target, _, glibc = os.environ.get("WEIR_WHEEL_TARGET", "").partition(".")
        platform = (
            f"manylinux_{glibc}_{target.split('-')[0]}" if glibc else sysconfig.get_platform()
        )
        target = target or self.output("rustc", "--print", "host-tuple").strip()

        self.scratch = tempfile.TemporaryDirectory()
        licences = str(Path(self.scratch.name, "licences"))
        self.output(sys.executable, "package/licences.py", target, licences)
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + platform.replace("-", "_").replace(".", "_")
        build_data["force_include"] |= {
            library: f"weir/lib/{NAMES.get(sys.platform, 'libtensorflow.so.2')}",
            licences: "weir/THIRD_PARTY_LICENSES",
            "include": "weir/include",
        }

    def build_library(self) -> str:
        build = "cargo build --release --locked --package libtensorflow"
        lines = self.output(*build.split(), "--message-format=json-render-diagnostics").splitlines()
        files = [file for line in lines for file in json.loads(line).get("filenames", [])]
        return str(next(file for file in files[::-1] if file.endswith((".so", ".dylib", ".dll"))))

    def output(self, *command: str) -> str:
        return subprocess.check_output(command, cwd=self.root, encoding="utf-8")
