"""What every filesystem does. `cargo xtask compare` runs this on TensorFlow's own library too."""

import functools
import os
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from python_tests.binding import MODELS, call, tf
from python_tests.eager import Type
from python_tests.failures import code_of
from python_tests.files import calls, plugins
from python_tests.files.calls import children, make_folder, read, stat, write

NO_STAT = "paths->stat = NULL; paths->is_directory = is_folder; paths->get_file_size = size_of"
# The variants leave more to the library's defaults, or less, or have tables of other sizes.
VARIANTS = {
    "no rename": "paths->rename_file = NULL",
    "own copy": "paths->rename_file = NULL; paths->copy_file = noted_copy",
    "own names": "paths->translate_name = after_scheme; paths->get_matching_paths = match",
    "no stat": NO_STAT,
    "older layout": "RESIZE(filesystem_ops, 22, 33)",
    "shorter tables": "RESIZE(filesystem_ops, 20, 20); RESIZE(writable_file_ops, 2, 2)",
    "longer tables": "RESIZE(filesystem_ops, 27, 40); RESIZE(writable_file_ops, 6, 9)",
}
# The variants are C, which TensorFlow's header is not. Its ram:// has rules of its own.
SYSTEMS = ["local", "file", "example", *(["ram", *VARIANTS] if plugins.IS_WEIR else [])]


@functools.cache
def scheme_of(system):
    if system in VARIANTS:
        return plugins.Variant(VARIANTS[system]).register().uri("")
    return {"local": "", "file": "file://", "ram": "ram://", "example": plugins.example()}[system]


@pytest.fixture(params=SYSTEMS)
def system(request):
    return request.param


@pytest.fixture
def top(system, tmp_path):
    """An empty folder."""
    folder = f"{scheme_of(system)}{tmp_path}/top"
    make_folder(folder)
    yield folder
    assert system != "ram" or not os.listdir(tmp_path)


def test_files_are_written_read_and_replaced(top):
    with calls.writing(f"{top}/a") as file:
        for piece in (b"one\0", b"", b"two"):
            calls.append(file, piece)
    assert read(f"{top}/a") == b"one\0two"
    for contents in (b"ONE\0TWO", b"less", b""):
        write(f"{top}/a", contents)
        assert (read(f"{top}/a"), stat(f"{top}/a").length) == (contents, len(contents))


def test_a_large_file_comes_back(top):
    contents = np.random.default_rng(0).bytes(9_000_001) + b"end"
    calls.replace(f"{top}/large", contents)
    with ThreadPoolExecutor(3) as threads:
        assert all(threads.map(lambda path: read(path) == contents, [f"{top}/large"] * 3))


@pytest.mark.parametrize("step", [tf.TF_FlushWritableFile, tf.TF_SyncWritableFile])
def test_readers_see_what_was_flushed_or_synced(top, step):
    with calls.writing(f"{top}/log") as file:
        for count in (1, 2):
            calls.append(file, b"line\n")
            call(step, file)
            assert read(f"{top}/log") == b"line\n" * count


def test_statistics(system, top):
    write(f"{top}/a", b"12345")
    assert (stat(f"{top}/a").length, stat(f"{top}/a").is_directory) == (5, False)
    assert stat(top).is_directory and stat(f"{top}/").is_directory
    assert system == "no stat" or abs(stat(f"{top}/a").mtime_nsec / 1e9 - time.time()) < 60


def test_folders_are_listed_and_removed(top):
    assert children(top) == []
    make_folder(f"{top}/folder")
    for name in ("b", ".hidden", "é ü", "folder/inner"):
        write(f"{top}/{name}", b"x")
    assert children(top) == children(f"{top}/") == [".hidden", "b", "folder", "é ü"]
    calls.remove_file(f"{top}/folder/inner")
    calls.remove_folder(f"{top}/folder")
    assert children(top) == [".hidden", "b", "é ü"]
    assert code_of(stat, f"{top}/folder") == "NOT_FOUND"


def test_a_tree_is_removed(top):
    for folder in ("tree", "tree/a", "tree/a/b", "tree/empty"):
        make_folder(f"{top}/{folder}")
    for name in ("tree/x", "tree/a/b/y", "tree2", "lone"):
        write(f"{top}/{name}", b"x")
    assert calls.remove_tree(f"{top}/tree") == calls.remove_tree(f"{top}/lone") == ("OK", 0, 0)
    assert calls.remove_tree(f"{top}/tree") == ("NOT_FOUND", 0, 1)
    assert children(top) == ["tree2"]


def test_mistakes_have_tensorflows_codes(system, top):
    make_folder(f"{top}/folder")
    write(f"{top}/folder/file", b"kept")
    taken, absent, wrong = "ALREADY_EXISTS", "NOT_FOUND", "FAILED_PRECONDITION"
    # Under ram://, parents appear by themselves.
    orphan = "OK" if system == "ram" else absent
    names = ["folder", "folder/file", "folder/file/below", "absent/below"]
    for function, codes in [
        (stat, ["OK", "OK", wrong, absent]),
        (children, ["OK", wrong, wrong, absent]),
        (read, [wrong, "OK", wrong, absent]),
        (calls.remove_folder, [wrong, wrong, wrong, absent]),
        (calls.remove_file, [wrong, None, wrong, absent]),
        (lambda path: write(path, b""), [wrong, None, wrong, orphan]),
        (make_folder, [taken, taken, wrong, None if system == "ram" else absent]),
    ]:
        for name, code in zip(names, codes, strict=True):
            assert code is None or code_of(function, f"{top}/{name}") == code, (function, name)
    assert read(f"{top}/folder/file") == b"kept"


def test_patterns_match_in_folders_that_were_made_on_the_way(top):
    for name in ("a/1.txt", "a/2.bin", "b/3.txt", "b/c/4.txt"):
        calls.replace(f"{top}/{name}", b"x")
    assert calls.matching(f"{top}/*/?.txt") == [f"{top}/a/1.txt", f"{top}/b/3.txt"]
    assert calls.matching(f"{top}/*.none") == []


def test_a_checkpoint_is_saved_replaced_and_merged(top):
    for values in ([1, 2, 3], [4, 5, 6], [7]):
        calls.save(f"{top}/part", w=values)
        assert calls.restore(f"{top}/part", "w").tolist() == values
    calls.execute("MergeV2Checkpoints", calls.strings(f"{top}/part"), f"{top}/new/whole".encode())
    assert calls.restore(f"{top}/new/whole", "w").tolist() == [7]
    assert children(f"{top}/new") == ["whole.data-00000-of-00001", "whole.index"]
    assert children(top) == ["new"]


def test_a_model_with_an_asset_loads(top):
    calls.upload(MODELS / "vocabulary", f"{top}/model")
    calls.check_vocabulary(f"{top}/model")


def test_a_dataset_reads_the_summaries_that_were_written(top):
    (writer,) = calls.execute("SummaryWriter", shared_name=top.encode())
    calls.execute("CreateSummaryFileWriter", writer, f"{top}/logs".encode(), 9, 9999, b"")
    calls.execute("WriteScalarSummary", writer, np.int64(1), b"the_loss", 0.5)
    calls.execute("FlushSummaryWriter", writer)
    (name,) = children(f"{top}/logs")
    form = {"output_types": [Type(tf.TF_STRING)], "output_shapes": [None]}
    (dataset,) = calls.execute("TFRecordDataset", f"{top}/logs/{name}".encode(), b"", np.int64(0))
    (iterator,) = calls.execute("AnonymousIteratorV3", **form)
    calls.execute("MakeIterator", dataset, iterator)
    first, second = (calls.value_of("IteratorGetNext", iterator, **form).item() for _ in range(2))
    assert b"brain.Event" in first and b"the_loss" in second
    calls.execute("CloseSummaryWriter", writer)
