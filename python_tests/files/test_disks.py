"""A full disk, a read-only one, and links. The disks are small mounts that only the test sees."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from python_tests.failures import code_of
from python_tests.files import calls, plugins
from python_tests.files.calls import read, run_apart, write

PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"]
needs_mounts = pytest.mark.skipif(
    subprocess.run(["sh", "-c", f"{' '.join(PRIVATE_MOUNTS)} mount -t tmpfs none /tmp"]).returncode,
    reason="this system does not allow private mounts",
)


def prepare(folder, system):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "none", folder], check=True)
    top = f"{plugins.example() if system == 'plugin' else ''}{folder}"
    calls.replace(f"{top}/inner/file", b"kept")
    calls.save(f"{top}/inner/model", w=[1, 2])
    return top


def check_is_intact(top):
    assert read(f"{top}/inner/file") == b"kept"
    assert calls.restore(f"{top}/inner/model", "w").tolist() == [1, 2]
    assert calls.children(f"{top}/inner") == ["file", "model.data-00000-of-00001", "model.index"]


def fill_the_disk(folder, system):
    top, large, full = prepare(folder, system), b"x" * 300_000, "RESOURCE_EXHAUSTED"
    assert code_of(calls.replace, f"{top}/inner/file", large) == full
    assert code_of(lambda: calls.save(f"{top}/inner/model", w=np.arange(50_000))) == full
    assert code_of(write, f"{top}/large", large) == full
    # These bytes wait in memory, so it is closing that fails.
    assert code_of(write, f"{top}/small", b"x") == full
    check_is_intact(top)


def lock_the_disk(folder, system):
    top, denied = prepare(folder, system), "PERMISSION_DENIED"
    subprocess.run(["mount", "-o", "remount,bind,ro", folder], check=True)
    assert code_of(write, f"{top}/inner/file", b"new") == denied
    assert code_of(calls.replace, f"{top}/inner/file", b"new") == denied
    assert code_of(lambda: calls.save(f"{top}/inner/model", w=[3])) == denied
    assert code_of(calls.make_folder, f"{top}/new") == denied
    assert code_of(calls.remove_file, f"{top}/inner/file") == denied
    assert calls.remove_tree(f"{top}/inner") == (denied, 3, 1)
    check_is_intact(top)


@needs_mounts
@pytest.mark.parametrize("system", ["local", "plugin"])
@pytest.mark.parametrize("mishap", [fill_the_disk, lock_the_disk])
def test_earlier_data_stays(mishap, system, tmp_path):
    run_apart(mishap, tmp_path, system, launcher=PRIVATE_MOUNTS)


@pytest.mark.parametrize("system", ["local", "plugin"])
def test_removing_a_tree_does_not_follow_links(system, tmp_path):
    scheme = plugins.example() if system == "plugin" else ""
    calls.replace(tmp_path / "outside/file", b"kept")
    os.mkdir(tmp_path / "tree")
    for name, target in [("folder", "../outside"), ("dangling", "absent"), ("loop", ".")]:
        Path(tmp_path / "tree" / name).symlink_to(target)
    assert calls.remove_tree(f"{scheme}{tmp_path}/tree") == ("OK", 0, 0)
    assert os.listdir(tmp_path) == ["outside"] and read(tmp_path / "outside/file") == b"kept"
