"""Bad input gets a status that names the cause, and the process lives on."""

import io
import shutil
import zipfile

import numpy as np
import pytest

from python_tests.binding import MODELS, Model
from python_tests.failures import failure
from python_tests.wire import FLOAT, field, node

WEIGHTS = "variables/variables.data-00000-of-00001"
INDEX = "variables/variables.index"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9\n"


@pytest.fixture
def model(tmp_path):
    """A copy of the linear model, to damage."""
    return shutil.copytree(MODELS / "linear", tmp_path / "exports/1")


def keras_file():
    contents = io.BytesIO()
    with zipfile.ZipFile(contents, "w") as archive:
        for name in ["metadata.json", "config.json", "model.weights.h5"]:
            archive.writestr(name, "{}")
    return contents.getvalue()


def test_a_wrong_tag_lists_the_models_tags():
    code, message = failure(Model().load, MODELS / "legacy", b"eval")
    assert code == "NOT_FOUND"
    assert all(tag in message for tag in ["eval", "serve", "gpu", "train"])


@pytest.mark.parametrize("name", ["saved_model.pb", INDEX, WEIGHTS])
def test_a_missing_file_is_named(model, name):
    (model / name).unlink()
    code, message = failure(Model().load, model)
    assert code == "NOT_FOUND"
    assert name.split("/")[-1] in message


@pytest.mark.parametrize("name", ["saved_model.pb", INDEX, WEIGHTS])
def test_a_truncated_file_is_named_and_the_graph_stays_usable(model, name):
    (model / name).write_bytes((model / name).read_bytes()[:20])
    loader = Model()
    assert name.split("/")[-1] in failure(loader.load, model)[1]
    loader.load(MODELS / "linear")


def test_a_changed_weight_fails_its_checksum(model):
    contents = (model / WEIGHTS).read_bytes()
    (model / WEIGHTS).write_bytes(bytes([contents[0] ^ 1]) + contents[1:])
    code, message = failure(Model().load, model)
    assert code == "DATA_LOSS"
    assert "checksum" in message


@pytest.mark.parametrize(
    "wrong", [lambda model: model / "saved_model.pb", lambda model: model.parent]
)
def test_a_path_beside_the_model_says_which_to_pass(model, wrong):
    code, message = failure(Model().load, wrong(model))
    assert code == "NOT_FOUND"
    assert f"Pass '{model}'" in message


@pytest.mark.parametrize(
    ("name", "contents", "kind"),
    [
        ("model.keras", keras_file(), "Keras"),
        ("model.h5", b"\x89HDF\r\n\x1a\n" + bytes(64), "HDF5"),
        ("model.tflite", b"\x1c\0\0\0TFL3" + bytes(64), "Lite"),
        ("model.onnx", b"\x08\x08" + field(2, b"pytorch") + field(7, b""), "ONNX"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_another_format_is_recognised_in_the_first_hundred_bytes(tmp_path, name, contents, kind):
    (tmp_path / name).write_bytes(contents)
    assert kind in failure(Model().load, tmp_path / name)[1][:100]


@pytest.mark.parametrize("name", ["saved_model.pb", INDEX, WEIGHTS])
def test_a_git_lfs_pointer_says_what_to_do(model, name):
    (model / name).write_bytes(LFS_POINTER)
    assert "git lfs pull" in failure(Model().load, model)[1]


@pytest.mark.parametrize("x", [np.ones([1, 3], np.int32), np.ones([1, 4], np.float32)])
def test_a_wrong_feed_is_named(x):
    linear = Model().load(MODELS / "linear")
    code, message = failure(linear.run, "StatefulPartitionedCall", serving_default_x=x)
    assert code == "INVALID_ARGUMENT"
    assert "serving_default_x" in message


def test_unknown_ops_fail_the_load_and_are_listed_at_once(model):
    contents = (model / "saved_model.pb").read_bytes()
    contents = contents.replace(b"MatMul", b"MatMix").replace(b"AddV2", b"AddV9")
    (model / "saved_model.pb").write_bytes(contents)
    code, message = failure(Model().load, model)
    assert code == "NOT_FOUND"
    assert "MatMix" in message and "AddV9" in message


def test_missing_kernels_fail_only_a_run_that_reaches_them_and_are_listed_at_once():
    graph = Model().import_graph(
        node("x", "Placeholder", dtype=FLOAT)
        + node("fine", "Neg", "x", T=FLOAT)
        + node("first", "TPUReplicatedOutput", "x", T=FLOAT, num_replicas=b"\x18\x01")
        + node("second", "TPUReplicatedInput", "first", T=FLOAT, N=b"\x18\x01")
    )
    x = np.ones(2, np.float32)
    _, message = failure(graph.run, "second", x=x)
    assert "TPUReplicatedOutput" in message and "TPUReplicatedInput" in message
    assert graph.run("fine", x=x).tolist() == [-1, -1]


def test_a_text_graph_def_is_recognised():
    code, message = failure(Model().import_graph, b"# A comment.\nnode {\n  name: 'n'\n}\n")
    assert code == "INVALID_ARGUMENT"
    assert "text form" in message[:100]
