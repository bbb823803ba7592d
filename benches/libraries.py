"""The two libraries that offer the C API, and the programs that run on both."""

import importlib.util
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

from benches.cache import ROOT, TARGET, cached, is_fresh

# The C library as its users install it.
STANDALONE = "libtensorflow=2.19.1=cpu*"


def weir_prefix() -> Path:
    return Path(os.environ.get("TENSORFLOW_PREFIX", TARGET / "prefix")).resolve()


def tensorflow_prefix() -> Path:
    """Return real TensorFlow's wheel, laid out by links as lib/ and include/."""
    return cached("tensorflow", ["benches/libraries.py"], _link_wheel)


def standalone_prefix() -> Path | None:
    """Return conda-forge's libtensorflow, unless there is no micromamba to install it with."""
    name, sources = "libtensorflow", ["benches/libraries.py"]
    if is_fresh(name, sources) or shutil.which("micromamba"):
        return cached(name, sources, _install_standalone)
    return None


def settings(prefix: Path, has_onednn: bool) -> dict[str, str]:
    """Return the environment variables under which a program runs on the library in `prefix`."""
    return {
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "TF_CPP_MIN_LOG_LEVEL": "3",
        "TF_ENABLE_ONEDNN_OPTS": str(int(has_onednn)),
    }


def check_version(prefix: Path, version: str) -> None:
    assert ("weir" in version) == (prefix == weir_prefix()), f"{version} was loaded"


def program(name: str, prefix: Path | None = None) -> Path:
    """Return the program of benches/NAME.c, built for real TensorFlow and ignorant of Weir.

    That is the wheel's library, or the one in `prefix`. Their symbols have different versions.
    """
    source = f"benches/{name}.c"
    output = f"bench/{name}.{prefix.name}" if prefix else f"bench/{name}"
    make = partial(_compile, source, prefix or tensorflow_prefix())
    return cached(output, [source, "benches/measure.h", "benches/libraries.py"], make)


def _link_wheel(prefix: Path) -> None:
    package = importlib.util.find_spec("tensorflow")
    assert package and package.origin, "TensorFlow is not installed"
    wheel = Path(package.origin).parent
    lib = prefix / "lib"
    lib.mkdir(parents=True)
    (prefix / "include").symlink_to(wheel / "include")
    for library in ("libtensorflow_cc.so", "libtensorflow_framework.so"):
        (lib / f"{library}.2").symlink_to(wheel / f"{library}.2")
        (lib / library).symlink_to(f"{library}.2")
    (lib / "libtensorflow.so").symlink_to("libtensorflow_cc.so.2")


def _install_standalone(prefix: Path) -> None:
    command = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix)]
    subprocess.run([*command, "--override-channels", "-c", "conda-forge", STANDALONE], check=True)


def _compile(source: str, prefix: Path, output: Path) -> None:
    command = [os.environ.get("CC", "cc"), "-std=c99", "-O2", "-g", "-Wall", "-Wextra", "-Werror"]
    command += [f"{ROOT}/{source}", "-o", str(output), f"-isystem{prefix}/include"]
    text = (ROOT / source).read_text()
    # A program that loads the library itself must not be linked to it.
    if "<dlfcn.h>" in text:
        command += ["-ldl"]
    elif '#include "tensorflow/' in text:
        command += ["-pthread", f"-L{prefix}/lib", "-ltensorflow", "-ltensorflow_framework"]
    subprocess.run(command, check=True)
