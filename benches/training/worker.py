"""TensorFlow's side.

`MODEL THREADS` speaks as worker.c does, and `MODEL --export FOLDER` gives that program its model.
"""

import sys
import time
from pathlib import Path
from typing import Any

import tensorflow as tf

from benches.training import models

RATE, MOMENTUM = 0.01, 0.9


def export(name: str, folder: str) -> None:
    module, loss = models.build(name)
    saved = tf.Module()
    saved.all = [module.batch, module.labels, *(it.value for it in module.network.variables)]
    tf.saved_model.save(saved, folder, tf.function(loss).get_concrete_function())


def kilobytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def serve(name: str, threads: int) -> None:
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    tf.function(tf.square)(tf.ones(1))
    before = kilobytes("RssAnon")
    module, loss = models.build(name)
    weights = [variable.value for variable in module.network.trainable_variables]
    speeds = [tf.Variable(tf.zeros_like(weight)) for weight in weights]

    def step() -> Any:
        with tf.GradientTape() as tape:
            value = loss()
        for weight, speed, slope in zip(
            weights, speeds, tape.gradient(value, weights), strict=True
        ):
            # One fused op for each weight is faster than any optimizer of Keras 3.
            tf.raw_ops.ResourceApplyMomentum(
                var=weight.handle,
                accum=speed.handle,
                lr=RATE,
                grad=tf.convert_to_tensor(slope),
                momentum=MOMENTUM,
            )
        return value

    traced = tf.function(step).get_concrete_function()
    print(flush=True)
    for line in sys.stdin:
        start, count = time.perf_counter(), int(line)
        last = [traced() for _ in range(count)][-1]
        seconds = (time.perf_counter() - start) / count
        print(seconds, float(last), kilobytes("VmHWM") - kilobytes("RssFile") - before, flush=True)


if __name__ == "__main__":
    if sys.argv[2] == "--export":
        export(sys.argv[1], sys.argv[3])
    else:
        serve(sys.argv[1], int(sys.argv[2]))
