"""Builds and runs examples/filesystem as its README says."""

import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def check_example(prefix, folder):
    sources, plugin, program = ROOT / "examples/filesystem", folder / "plugin.so", folder / "load"
    checked = ["-Wall", "-Wextra", "-Werror", "-isystem", prefix / "include"]
    shared = ["-x", "c++", "-shared", "-fPIC"]
    # With the default linker, TensorFlow's own library takes a minute.
    linked = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-fuse-ld=gold", "-ltensorflow"]
    linked += ["-ltensorflow_framework"]
    subprocess.run(
        ["c++", *checked, *shared, sources / "demo_filesystem.c", "-o", plugin], check=True
    )
    subprocess.run(["cc", *checked, sources / "load.c", *linked, "-o", program], check=True)
    model = f"demo://{ROOT}/examples/digits/model"
    printed = subprocess.check_output([program, plugin, model], text=True)
    assert printed.startswith("Loaded ") and printed.endswith(f" operations from {model}\n")
