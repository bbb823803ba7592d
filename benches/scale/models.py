"""Export one job at one size, with TensorFlow's answer for x = 1: `models JOB SIZE FOLDER`."""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf

Job = Callable[[Any], Any]
SCRATCH = tempfile.TemporaryDirectory()


def weights(*shape: int) -> Any:
    """Each column sums to about 1, so that no depth makes the numbers vanish or overflow."""
    return tf.Variable(tf.random.uniform(shape, 0, 2 / shape[0]))


def layers(model: Any, megabytes: int) -> Job:
    width = 1581
    model.layers = [weights(width, width) for _ in range(megabytes // 10)]

    def job(x: Any) -> Any:
        rows = tf.fill([8, width], x)
        for layer in model.layers:
            rows = tf.nn.relu(rows @ layer)
        return tf.reduce_mean(rows)

    return job


def embedding(model: Any, megabytes: int) -> Job:
    model.table = weights(megabytes * 1000, 250)
    return lambda x: tf.reduce_sum(tf.gather(model.table, tf.range(100) * tf.cast(x, tf.int32)))


def ops(model: Any, count: int) -> Job:
    def job(x: Any) -> Any:
        y = x
        for _ in range(count // 2):
            y = tf.cos(y) * x
        return y

    return job


def functions(model: Any, count: int) -> Job:
    def shifted(by: float) -> Any:
        return tf.function(lambda y: tf.cos(y + by), autograph=False)

    def job(x: Any) -> Any:
        for step in steps:
            x = step(x)
        return x

    steps = [shifted(index / count) for index in range(count)]
    return job


def rows(model: Any, count: int) -> Job:
    model.first, model.second = weights(256, 256), weights(256, 16)
    return lambda x: tf.reduce_max(tf.tanh(tf.fill([count, 256], x) @ model.first) @ model.second)


def iterations(model: Any, count: int) -> Job:
    def job(x: Any) -> Any:
        return tf.reduce_max(tf.scan(lambda y, by: tf.cos(y) * by, tf.fill([count], x)))

    return job


def vocabulary(model: Any, count: int) -> Job:
    path, index = Path(SCRATCH.name, "words.txt"), tf.lookup.TextFileIndex
    path.write_text("".join(f"word{number}\n" for number in range(count)))
    columns = tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER
    model.table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(str(path), *columns), -1)
    return lambda x: x * tf.cast(model.table.lookup(tf.constant(f"word{count - 1}")), tf.float32)


def strings(model: Any, count: int) -> Job:
    def job(x: Any) -> Any:
        numbers = tf.strings.as_string(tf.range(count) * tf.cast(x, tf.int32))
        words = tf.strings.split(numbers + " is a number").flat_values
        return tf.cast(tf.reduce_sum(tf.strings.length(words)), tf.float32)

    return job


def elements(model: Any, count: int) -> Job:
    def job(x: Any) -> Any:
        dataset = tf.data.Dataset.range(count).map(lambda it: tf.cast(it % 7, tf.float32) * x)
        return dataset.shuffle(1000).batch(100).reduce(0.0, lambda y, it: y + tf.reduce_sum(it))

    return job


def main(name: str, size: str, folder: str) -> None:
    tf.random.set_seed(0)
    model = tf.Module()
    job = globals()[name](model, int(size))
    serve = tf.function(lambda x: {"y": job(x)}, autograph=False)
    signature = serve.get_concrete_function(tf.TensorSpec([]))
    tf.saved_model.save(model, folder, signature)
    Path(folder, "y").write_text(str(float(signature(tf.constant(1.0))["y"])))


if __name__ == "__main__":
    main(*sys.argv[1:])
