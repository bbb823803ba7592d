"""TensorFlow I/O's own plugin, and an emulator on loopback. Run it with `cargo xtask test-gcs`."""

import importlib.util
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest

from python_tests.binding import MODELS, Model, call, ffi, tf
from python_tests.failures import code_of
from python_tests.files import calls

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    pytest.exit("The plugin for gs:// may run only in a network namespace with loopback alone")

HOST, PORT = "127.0.0.1", 9023
# The plugin's own defaults. It reads a null pointer unless each one is set.
CACHES = {
    "GCS_READ_CACHE_BLOCK_SIZE_MB": "64",
    "GCS_READ_CACHE_MAX_SIZE_MB": "0",
    "GCS_READ_CACHE_MAX_STALENESS": "0",
    "GCS_STAT_CACHE_MAX_AGE": "5",
    "GCS_STAT_CACHE_MAX_ENTRIES": "1024",
}
EMULATOR = [sys.executable, Path(__file__).with_name("emulator.py"), HOST, str(PORT)]


def stored(name):
    """An object's bytes, fetched without the plugin."""
    with urlopen(f"http://{HOST}:{PORT}/bucket/{name}") as response:
        return response.read()


def is_listening():
    with socket.socket() as probe:
        return probe.connect_ex((HOST, PORT)) == 0


@pytest.fixture(scope="module", autouse=True)
def plugin():
    for name in list(os.environ):
        if (
            name.upper().startswith(("GOOGLE_", "GCE_", "GCS_", "CLOUD_"))
            or "PROXY" in name.upper()
        ):
            del os.environ[name]
    os.environ.update(CACHES)
    # With an emulator, the plugin is anonymous. Nor may it take this for a machine of Google's.
    os.environ["CLOUD_STORAGE_EMULATOR_ENDPOINT"] = f"http://{HOST}:{PORT}"
    os.environ["GOOGLE_RUNNING_ON_GCE_CHECK_OVERRIDE"] = "0"
    os.environ["GCE_METADATA_ROOT"] = f"{HOST}:{PORT}"
    # The plugin overruns a buffer if one `recv` gives it over 16 KiB. These are the namespace's.
    subprocess.run(["ip", "link", "set", "lo", "mtu", "1500"], check=True)
    Path("/proc/sys/net/ipv4/tcp_rmem").write_text("4096 16384 16384")
    package = Path(importlib.util.find_spec("tensorflow_io_gcs_filesystem").origin).parent
    with subprocess.Popen(EMULATOR) as server:
        try:
            while not is_listening():
                assert server.poll() is None
                time.sleep(0.05)
            call(tf.TF_RegisterFilesystemPlugin, bytes(next(package.rglob("*.so"))))
            yield
        finally:
            server.kill()


def test_files_reach_the_bucket():
    calls.write("gs://bucket/files/a", b"first")
    calls.replace("gs://bucket/files/inner/b", b"second")
    assert (stored("files/a"), stored("files/inner/b")) == (b"first", b"second")
    assert calls.read("gs://bucket/files/a") == b"first"
    assert calls.children("gs://bucket/files") == ["a", "inner"]
    assert calls.matching("gs://bucket/files/*/b") == ["gs://bucket/files/inner/b"]
    assert code_of(calls.read, "gs://bucket/files/absent") == "NOT_FOUND"
    assert calls.remove_tree("gs://bucket/files") == ("OK", 0, 0)
    assert "files" not in calls.children("gs://bucket")


def test_a_checkpoint_is_saved_and_replaced():
    for values in (np.arange(700_000), np.arange(3)):
        calls.save("gs://bucket/run/model", w=values)
        assert np.array_equal(calls.restore("gs://bucket/run/model", "w"), values)
        assert stored("run/model.data-00000-of-00001") == values.tobytes()
    assert calls.children("gs://bucket/run") == ["model.data-00000-of-00001", "model.index"]


def test_a_model_with_an_asset_loads():
    calls.upload(MODELS / "vocabulary", "gs://bucket/words")
    calls.check_vocabulary("gs://bucket/words")


def test_a_model_is_saved_and_loaded_again():
    source = bytes(MODELS / "linear")
    model = call(tf.WEIR_LoadTrainableModel, calls.context(), source, ffi.NULL, 0)
    call(tf.WEIR_SaveTrainableModel, model, b"gs://bucket/linear")
    tf.WEIR_DeleteTrainableModel(model)
    x = np.array([[1, 2, 0]], np.float32)
    y = Model().load("gs://bucket/linear").run("StatefulPartitionedCall", serving_default_x=x)
    assert y.tolist() == [[12, 26]]
