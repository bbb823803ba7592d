"""The cache in front of plugins. Its settings are read once, so each case has a process."""

import time
from pathlib import Path

import numpy as np
import pytest

from python_tests.binding import MODELS
from python_tests.failures import code_of
from python_tests.files import calls
from python_tests.files.calls import read, run_apart, stat, write
from python_tests.files.plugins import Variant

LONG = {"WEIR_FILE_CACHE_SECONDS": "1000"}


def count_requests(folder, names):
    plugin = Variant().register()
    for name in names:
        assert read(plugin.uri(f"{folder}/{name}")) == name.encode() * 100
    print(plugin.count("stats"), plugin.count("reads"))


@pytest.mark.parametrize(
    ("settings", "stats", "reads"),
    [
        ({}, 3, 3),
        ({"WEIR_FILE_CACHE_SECONDS": "0"}, 6, 6),
        ({"WEIR_FILE_CACHE_ENTRIES": "2"}, 4, 4),
        ({"WEIR_FILE_CACHE_BYTES": "200"}, 3, 4),
        # Two whole blocks in one request, which are not kept, and a short one, which is.
        ({"WEIR_FILE_BLOCK_BYTES": "40"}, 3, 9),
    ],
)
def test_the_settings_bound_what_is_kept(settings, stats, reads, tmp_path):
    for name in "abc":
        (tmp_path / name).write_text(name * 100)
    printed = run_apart(count_requests, tmp_path, "abacab", **LONG | settings)
    assert printed == f"{stats} {reads}\n"


def change_behind_its_back(path):
    uri = Variant().register().uri(path)
    assert code_of(stat, uri) == "NOT_FOUND"
    Path(path).write_bytes(b"old")
    start = time.monotonic()
    assert read(uri) == b"old"
    Path(path).write_bytes(b"new")
    assert read(uri) == b"old" or time.monotonic() - start >= 1
    time.sleep(1)
    assert read(uri) == b"new"


def test_the_changes_of_others_show_once_the_entries_expire(tmp_path):
    run_apart(change_behind_its_back, tmp_path / "a", WEIR_FILE_CACHE_SECONDS="1")


def change_under_another_name(folder):
    plugin = Variant().register()
    name, alias = plugin.uri(f"{folder}/a"), plugin.uri(f"host{folder}/./a")
    for change, contents in [(write, b"one"), (write, b"two"), (calls.replace, b"six")]:
        change(alias, contents)
        assert read(name) == contents
    calls.remove_file(alias)
    assert code_of(stat, name) == "NOT_FOUND"


def test_our_own_changes_show_at_once(tmp_path):
    run_apart(change_under_another_name, tmp_path, **LONG)


def print_refusal():
    print(code_of(Variant().register))


def test_a_malformed_setting_is_refused():
    assert run_apart(print_refusal, WEIR_FILE_CACHE_BYTES="64MB") == "INVALID_ARGUMENT\n"


def restore_tensors_across_blocks(folder):
    sizes = [3, 1, 700, 125, 5, 2000, 124, 9]
    tensors = {f"t{index}": np.arange(size) + index for index, size in enumerate(sizes)}
    calls.save(f"{folder}/model", **tensors)
    plugin = Variant().register()
    for name, tensor in tensors.items():
        assert np.array_equal(calls.restore(plugin.uri(f"{folder}/model"), name), tensor)
    assert plugin.count("bytes_read") == sum(it.stat().st_size for it in Path(folder).iterdir())


def test_no_byte_of_a_checkpoint_is_fetched_twice(tmp_path):
    run_apart(restore_tensors_across_blocks, tmp_path, WEIR_FILE_BLOCK_BYTES="1000", **LONG)


def load_model():
    plugin = Variant().register()
    calls.check_vocabulary(plugin.uri(MODELS / "vocabulary"))
    print(plugin.count("reads"))


def test_a_small_model_takes_one_read_for_each_file():
    # The graph, the index, the weights and the asset.
    assert run_apart(load_model, **LONG) == "4\n"
