"""Builds the examples that are a plugin and a program, for any installed libtensorflow."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def build_plugin_and_program(prefix, folder, plugin_source, program_source):
    """Gives the program and its first argument, which is the plugin."""
    plugin, program = folder / "plugin.so", folder / "program"
    checked = ["-Wall", "-Wextra", "-Werror", "-isystem", prefix / "include"]
    # With the default linker, TensorFlow's own library takes a minute.
    linked = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-fuse-ld=gold", "-ltensorflow"]
    linked += ["-ltensorflow_framework"]
    subprocess.run(
        ["c++", *checked, "-x", "c++", "-shared", "-fPIC", plugin_source, "-o", plugin], check=True
    )
    subprocess.run(["cc", *checked, program_source, *linked, "-o", program], check=True)
    return [program, plugin]
