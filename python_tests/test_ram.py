"""Models and checkpoints that never touch the disk."""

import numpy as np
import pytest

from python_tests.binding import MODELS, Failure, Model, call, ffi, tf
from python_tests.failures import code_of

X = np.array([[1, 2, 0]], np.float32)


def files_of(name):
    folder = MODELS / name
    return {
        str(it.relative_to(folder)): it.read_bytes() for it in folder.rglob("*") if it.is_file()
    }


def mount(folder, files):
    names = [ffi.new("char[]", name.encode()) for name in files]
    contents = [ffi.new("char[]", content) for content in files.values()]
    lens = [len(content) for content in files.values()]
    call(tf.WEIR_MountFiles, folder.encode(), names, contents, lens, len(files))
    for content, length in zip(contents, lens, strict=True):
        ffi.memmove(content, bytes(length), length)


def unmount(folder):
    call(tf.WEIR_UnmountFiles, folder.encode())


@pytest.fixture(autouse=True)
def nothing_reaches_the_disk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    assert list(tmp_path.iterdir()) == []


def test_a_model_with_assets_outlives_its_files():
    mount("ram://models/words", files_of("vocabulary"))
    model = Model().load("ram://models/words/")
    unmount("ram://models")
    words = np.array([b"lock", b"river"], object)
    ids = model.run("StatefulPartitionedCall:1", serving_default_words=words)
    assert ids.tolist() == [2, 3]
    assert code_of(Model().load, "ram://models/words") == "NOT_FOUND"


def test_a_model_is_saved_to_memory():
    context = call(tf.TFE_NewContext, tf.TFE_NewContextOptions())
    mount("ram://before", files_of("linear"))
    model = call(tf.WEIR_LoadTrainableModel, context, b"ram://before", ffi.NULL, 0)
    for _ in range(2):
        call(tf.WEIR_SaveTrainableModel, model, b"ram://after")
    tf.WEIR_DeleteTrainableModel(model)
    unmount("ram://before")
    answer = Model().load("ram://after").run("StatefulPartitionedCall", serving_default_x=X)
    unmount("ram://after")
    assert answer.tolist() == [[12, 26]]


def test_a_mistaken_folder_is_explained():
    mount("ram://nested", {f"1/{name}": content for name, content in files_of("linear").items()})
    with pytest.raises(Failure, match="further down. Pass 'ram://nested/1'"):
        Model().load("ram://nested")
    assert code_of(mount, "ram://nested", {}) == "ALREADY_EXISTS"
    unmount("ram://nested")


@pytest.mark.parametrize(
    ("folder", "names", "code"),
    [
        ("local", ["a"], "INVALID_ARGUMENT"),
        ("ram://", ["a"], "INVALID_ARGUMENT"),
        ("gs://bucket", ["a"], "UNIMPLEMENTED"),
        ("ram://m", ["a", "../outside"], "INVALID_ARGUMENT"),
        ("ram://m", ["a", "/absolute"], "INVALID_ARGUMENT"),
        ("ram://m", ["a", ""], "INVALID_ARGUMENT"),
        ("ram://m", ["a", "./a"], "ALREADY_EXISTS"),
        ("ram://m", ["a", "a/b"], "FAILED_PRECONDITION"),
    ],
)
def test_a_refused_mount_leaves_nothing(folder, names, code):
    assert code_of(mount, folder, dict.fromkeys(names, b"x")) == code
    assert code_of(unmount, "ram://m") == "NOT_FOUND"
