"""What `cargo xtask dist` made, and the repository's last commit, installed as users would.

It needs git, pkg-config, qemu-user and a C compiler for 64-bit Arm. Where Go or Julia is missing,
micromamba installs it.
"""

import json
import platform
import re
import shutil
import sys
from pathlib import Path

import pytest

from python_tests.installing import EXAMPLES, ROOT, SIX, build_examples, check_six, output

DIST = ROOT / "target/dist"
CPUS = ["x86_64", "aarch64"]
C_RUNTIME = re.compile(r"ld-linux.*|lib(c|m|dl|pthread|rt|util)\.so\.\d")
# What is tested is the way from a URL to a program, so the builds skip the optimizer.
QUICK = {"CARGO_PROFILE_RELEASE_OPT_LEVEL": 0}


def unpack(cpu, folder):
    [tarball] = DIST.glob(f"weir-*-linux-{cpu}.tar.gz")
    output("tar", "-xzf", tarball, "-C", folder)
    return folder


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return unpack(platform.machine(), tmp_path_factory.mktemp("prefix"))


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("git") / "weir.git"
    output("git", "init", "--bare", "--initial-branch=main", folder)
    output("git", "push", folder, "HEAD:refs/heads/main", cwd=ROOT)
    return folder.as_uri()


def found_in(prefix):
    return {"LD_LIBRARY_PATH": prefix / "lib", "PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}


def check_command(*command):
    pixels = [int(pixel) for pixel in (SIX[0].parent / "held_out.txt").read_text().split()[1:65]]
    rows = json.dumps([pixels[start : start + 8] for start in range(0, 64, 8)])
    report = json.loads(output(*command, "run", SIX[0], rows, "--json", cwd="/"))
    [scores] = report["outputs"]["output_0"]["values"]
    assert scores.index(max(scores)) == 6


@pytest.mark.parametrize("cpu", CPUS)
def test_it_needs_only_an_old_c_runtime(cpu, tmp_path):
    prefix = unpack(cpu, tmp_path)
    for file in ["lib/libtensorflow.so.2", "bin/weir"]:
        description = output("readelf", "--wide", "--dynamic", "--version-info", prefix / file)
        needed = re.findall(r"NEEDED.*\[(.*)\]", description)
        assert needed and all(map(C_RUNTIME.fullmatch, needed)), needed
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", description))) <= 17
    library = output("readelf", "--wide", "--all", prefix / "lib/libtensorflow.so.2")
    assert all(text in library for text in ["[libtensorflow.so.2]", "NODELETE", "Name: VERS_1.0"])
    symbols = output("readelf", "--wide", "--dyn-syms", prefix / "lib/libtensorflow.so.2")
    defined = re.findall(r"(?:FUNC|OBJECT|NOTYPE) +\w+ +\w+ +\d+ (\S+)", symbols)
    assert {name.split("_")[0] for name in defined} == {"TF", "TFE", "WEIR"}
    assert "Independent JPEG Group" in (prefix / "THIRD_PARTY_TF_C_LICENSES").read_text()


@pytest.mark.parametrize("library", ["-ltensorflow", "-l:libtensorflow.a"])
@pytest.mark.parametrize("cpu", CPUS)
def test_the_demo(cpu, library, tmp_path):
    prefix, program = unpack(cpu, tmp_path), tmp_path / "digits"
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", library]
    source = SIX[0].parent / "classify.c"
    output(f"{cpu}-linux-gnu-gcc", source, *flags, "-lpthread", "-ldl", "-lm", "-o", program)
    emulator = [] if cpu == platform.machine() else [f"qemu-{cpu}", "-L", f"/usr/{cpu}-linux-gnu"]
    assert "held-out digits are right" in output(
        *emulator, program, SIX[0], source.with_name("held_out.txt")
    )
    check_command(*emulator, prefix / "bin/weir")


def test_it_takes_the_place_of_tensorflow(tmp_path):
    """A program of the earlier library runs on ours, also after ldconfig has seen both."""
    lib, program = tmp_path / "lib", tmp_path / "program"
    lib.mkdir()
    (tmp_path / "old.c").write_text('const char *TF_Version(void) { return "old"; }')
    (tmp_path / "old.map").write_text("VERS_1.0 { global: TF_*; };")
    main = "int puts(const char *); const char *TF_Version(); int main() { puts(TF_Version()); }"
    (tmp_path / "main.c").write_text(main)
    old = [
        "-Wl,-soname,libtensorflow.so.2,--version-script=old.map",
        "-o",
        "lib/libtensorflow.so.2.18.0",
    ]
    output("cc", "-shared", "-fPIC", "old.c", *old, cwd=tmp_path)
    output("/sbin/ldconfig", "-n", lib)
    output(
        "cc", "main.c", lib / "libtensorflow.so.2", f"-Wl,-rpath,{lib}", "-o", program, cwd=tmp_path
    )
    assert output(program) == "old\n"
    unpack(platform.machine(), tmp_path)
    output("/sbin/ldconfig", "-n", lib)
    assert "weir" in output(program)


def test_pkg_config(prefix, tmp_path):
    flags = output("pkg-config", "--cflags", "--libs", "tensorflow", **found_in(prefix)).split()
    output("cc", EXAMPLES / "classify.c", *flags, "-o", tmp_path / "classify")
    check_six(tmp_path / "classify", **found_in(prefix))


def test_find_package(prefix, tmp_path):
    programs = build_examples(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    for name in ["classify", "classify_cc", "classify_static"]:
        check_six(programs / name)


def program(name):
    folder = ROOT / "target/languages" / name
    if not shutil.which(name) and not folder.exists():
        create = ["micromamba", "create", "--yes", "--override-channels", "-c", "conda-forge"]
        output(*create, "--prefix", folder, {"go": "go-nocgo"}.get(name, name))
    return shutil.which(name) or folder / "bin" / name


def test_go(prefix):
    check_six(
        program("go"), "run", EXAMPLES / "classify.go", CGO_ENABLED=1, CC="cc", **found_in(prefix)
    )


def test_julia(prefix):
    check_six(program("julia"), EXAMPLES / "classify.jl", **found_in(prefix))


def check_pip(folder, requirement, **settings):
    output(sys.executable, "-m", "venv", folder)
    output(folder / "bin/pip", "install", requirement, **settings)
    check_six(folder / "bin/python", EXAMPLES / "classify.py")


def test_the_wheel(tmp_path):
    [wheel] = DIST.glob(f"weir_runtime-*-manylinux_2_17_{platform.machine()}.whl")
    check_pip(tmp_path, wheel)


def test_pip_from_git(url, tmp_path):
    check_pip(tmp_path, f"git+{url}", **QUICK)


def test_fetch_content_from_git(url, tmp_path):
    programs = build_examples(tmp_path, f"-DWEIR_GIT_URL={url}", **QUICK)
    check_six(programs / "classify")
    check_six(programs / "classify_cc")


def test_cargo_install_from_git(url, tmp_path):
    output("cargo", "install", "--locked", "--git", url, "--root", tmp_path, cwd=tmp_path, **QUICK)
    assert [file.name for file in Path(tmp_path, "bin").iterdir()] == ["weir"]
    check_command(tmp_path / "bin/weir")
