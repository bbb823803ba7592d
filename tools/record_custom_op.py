"""Has TensorFlow save fixtures/custom_op, a model that uses the op of examples/custom_op."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import tensorflow as tf
from tensorflow.python.framework.load_library import load_pluggable_device_library

ROOT = Path(__file__).resolve().parent.parent


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        plugin, source = f"{scratch}/plugin.so", ROOT / "examples/custom_op/soft_shrink.c"
        flags = [*tf.sysconfig.get_compile_flags(), *tf.sysconfig.get_link_flags()]
        flags += ["-l:libtensorflow_cc.so.2", "-fuse-ld=gold"]
        subprocess.run(
            ["c++", "-x", "c++", "-shared", "-fPIC", source, "-o", plugin, *flags], check=True
        )
        ops = tf.load_op_library(plugin)
        load_pluggable_device_library(plugin)
    model = tf.Module()
    model.scale = tf.Variable(2.0)
    signature = [tf.TensorSpec([None], tf.float32, "x")]
    model.serve = tf.function(lambda x: {"y": ops.soft_shrink(x * model.scale, 1.0)}, signature)
    folder = ROOT / "fixtures/custom_op"
    shutil.rmtree(folder, ignore_errors=True)
    tf.saved_model.save(model, folder, signatures=model.serve)
    (folder / "assets").rmdir()


if __name__ == "__main__":
    main()
