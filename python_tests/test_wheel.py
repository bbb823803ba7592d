"""The Python package, installed from a wheel of the library under test."""

import ctypes
import gc
import importlib
import pickle
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from python_tests.binding import LIBRARY, MODELS, ROOT
from python_tests.installing import EXAMPLES, SIX, check_six, output


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    output(*pip, "--target", folder, ROOT, WEIR_WHEEL_LIBRARY=LIBRARY)
    return folder


@pytest.fixture(scope="module")
def weir(site):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        return importlib.import_module("weir")


@pytest.fixture
def keyed(weir):
    return weir.load(MODELS / "keyed", threads=1)


def test_the_example(site):
    check_six(sys.executable, EXAMPLES / "classify.py", PYTHONPATH=site)


def test_it_holds_the_library_headers_types_and_licences(weir, site):
    assert ctypes.CDLL(weir.library_path()).TF_DataTypeSize(1) == 4
    assert Path(weir.include_path(), "weir/model.h").exists() and (site / "weir/py.typed").exists()
    assert "mozjpeg-sys" in (site / "weir/THIRD_PARTY_LICENSES").read_text()


def test_signatures(weir, keyed):
    pair = weir.TensorInfo(np.dtype("float32"), (None, 2), "serving_default_pair:0")
    assert keyed.signatures["serving_default"].inputs["pair"] == pair
    assert keyed.signatures["echo"].outputs["y"].shape is None
    assert keyed.signatures["shifted"].inputs["by"].shape == ()


def test_values_are_converted(keyed):
    outputs = keyed(pair=[[1, 2], [3, 4]], count=np.array([2.0, -1.0]), word=["weir", b"a\0\0"])
    assert outputs["scaled"].tolist() == [[2, 4], [-3, -4]]
    assert outputs["shouted"].tolist() == [b"WEIR", b"A\0\0"]


@pytest.mark.parametrize(
    "x",
    [
        np.float64(2),
        np.zeros([0, 3]),
        np.arange(12.0).reshape(3, 4).T,
        np.arange(6, dtype=">f8")[::-2],
        np.frombuffer(b"." + np.arange(3.0).tobytes(), offset=1),
    ],
)
def test_any_layout(keyed, x):
    np.testing.assert_array_equal(
        keyed.run({"x": x}, signature="echo")["y"], x.astype(float), strict=True
    )


def test_numbers_are_not_copied(weir, keyed):
    x = np.ones(1_000_001)[1:]
    tensor = weir._tensors.Input("x", x, x.dtype)
    assert weir._library.library().TF_TensorData(tensor) == x.ctypes.data
    tracemalloc.start()
    y = keyed.run({"x": x}, signature="echo")["y"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    keyed.close()
    gc.collect()
    y += 1
    assert peak < x.nbytes / 10 and (y == 2).all() and (x == 1).all()


def test_other_threads_go_on_during_a_run(weir):
    """With so long an interval, only a thread that lets go of the GIL lets another run."""
    model, images = weir.load(SIX[0], threads=1), np.ones([20_000, 8, 8, 1], np.float32)
    seen, worker = set(), threading.Thread(target=lambda: model(image=images))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(100)
    try:
        worker.start()
        while frame := sys._current_frames().get(worker.ident):
            seen.add(getattr(frame.f_locals.get("function"), "__name__", None))
            worker.join(0.001)
    finally:
        sys.setswitchinterval(interval)
    assert "WEIR_ModelRun" in seen


@pytest.mark.parametrize(
    ("inputs", "options", "code", "phrase"),
    [
        ({"x": [1]}, {"signature": "serve"}, "NOT_FOUND", "only 'accumulate', 'echo'"),
        ({"z": [1]}, {"signature": "echo"}, "NOT_FOUND", "only 'x'"),
        ({"x": [1]}, {"signature": "echo", "outputs": "why"}, "NOT_FOUND", "'why', only 'y'"),
        ({"pair": [[1, 2]]}, {}, "INVALID_ARGUMENT", "missing: 'count', 'word'"),
        ({"count": [1.5]}, {}, "INVALID_ARGUMENT", "int32 cannot hold"),
        ({"count": [2**31]}, {}, "INVALID_ARGUMENT", "int32 cannot hold"),
        ({"pair": [["1", "2"]]}, {}, "INVALID_ARGUMENT", "float32 cannot hold"),
        ({"word": [1]}, {}, "INVALID_ARGUMENT", "str or bytes"),
        ({"pair": [1, 2]}, {}, "INVALID_ARGUMENT", "has shape"),
    ],
)
def test_mistakes(weir, keyed, inputs, options, code, phrase):
    with pytest.raises(weir.Error, match=phrase) as failure:
        keyed.run(inputs, **options)
    assert pickle.loads(pickle.dumps(failure.value)).code == code


def test_a_mounted_model_with_tags(weir):
    folder = MODELS / "legacy"
    files = {str(it.relative_to(folder)): it.read_bytes() for it in folder.rglob("*.*")}
    weir.mount("ram://legacy", files)
    with weir.load("ram://legacy", tags=["serve", "gpu"]) as model:
        weir.unmount("ram://legacy")
        assert model(x=[[1, 0, 0]])["y"].tolist() == [[2, -4]]
    with pytest.raises(weir.Error, match="closed"):
        model(x=[[1, 0, 0]])
