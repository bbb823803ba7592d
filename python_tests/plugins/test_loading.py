"""Plugins in shared libraries, which find the functions of a library that was loaded privately."""

import subprocess
import sys

import numpy as np

from python_tests.binding import PREFIX, ROOT, Model, call, ffi, tf
from python_tests.failures import fails
from python_tests.plugins.example import check_example
from python_tests.plugins.kit import build, weir_only
from python_tests.wire import field


def test_a_saved_model_uses_the_op_of_a_plugin(tmp_path, eager):
    plugin = build(ROOT / "examples/custom_op/soft_shrink.c", tmp_path)
    for _ in range(2):
        library = call(tf.TF_LoadLibrary, plugin)
        ops = tf.TF_GetOpList(library)
        assert ffi.buffer(ops.data, ops.length)[2:].startswith(field(1, b"SoftShrink"))
    with fails("NOT_FOUND"):
        eager.get("SoftShrink", 1.0)
    call(tf.TF_LoadPluggableDeviceLibrary, plugin)
    model = Model().load(ROOT / "fixtures/custom_op")
    assert list(
        model.run("StatefulPartitionedCall", serving_default_x=np.float32([-2, 0.25, 3]))
    ) == [-3, 0, 5]
    with fails("INVALID_ARGUMENT", phrase="negative"):
        eager.get("SoftShrink", 1.0, threshold=-1.0)


@weir_only
def test_the_example_runs(tmp_path):
    check_example(PREFIX, tmp_path)


@weir_only
def test_a_plugin_may_be_linked_to_the_libraries_beside_ours(tmp_path):
    names = [
        "-Wl,--no-as-needed",
        f"-L{PREFIX}/lib",
        "-l:libtensorflow_framework.so.2",
        "-l:libtensorflow_cc.so.2",
    ]
    assert call(tf.TF_LoadLibrary, build("optimizer.c", tmp_path, *names))


def test_graph_optimizers():
    subprocess.run(
        [sys.executable, "-m", "pytest", "--quiet", "python_tests/plugins/optimizing.py"],
        cwd=ROOT,
        check=True,
    )
