"""Write the record files beside this one, and the first losses that TensorFlow gets from them."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

HERE = Path(__file__).parent
HELD_OUT, BATCH, STEPS = 300, 32, 10
SHAPES = [[3, 3, 1, 16], [16], [3, 3, 16, 32], [32], [512, 10], [10]]


def write_records() -> None:
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.data))
    for name, rows in {"held_out": order[:HELD_OUT], "training": order[HELD_OUT:]}.items():
        with tf.io.TFRecordWriter(str(HERE / f"{name}.tfrecord.gz"), "GZIP") as writer:
            for row in rows:
                lists = {"pixels": digits.data[row].astype(int), "label": [digits.target[row]]}
                feature = {key: {"int64_list": {"value": list(it)}} for key, it in lists.items()}
                example = tf.train.Example(features={"feature": feature})
                writer.write(example.SerializeToString(deterministic=True))


def batches() -> Any:
    records = tf.data.TFRecordDataset(str(HERE / "training.tfrecord.gz"), "GZIP")
    shuffled = tf.raw_ops.ShuffleDataset(
        input_dataset=tf.data.experimental.to_variant(records),
        buffer_size=2000,
        seed=1,
        seed2=2,
        output_types=[tf.string],
        output_shapes=[[]],
    )
    shapes = {"pixels": [8, 8, 1], "label": []}
    features = {key: tf.io.FixedLenFeature(shape, tf.int64) for key, shape in shapes.items()}
    records = tf.data.experimental.from_variant(shuffled, records.element_spec).repeat()
    return records.batch(BATCH).map(lambda batch: tf.io.parse_example(batch, features))


def first_losses() -> list[float]:
    """Do what learn.c does."""
    weights = []
    for layer, shape in enumerate(SHAPES):
        noise = tf.raw_ops.StatelessRandomNormal(
            shape=shape, seed=tf.constant([7, layer], tf.int64)
        )
        weights.append(tf.Variable(noise * math.sqrt(2 / math.prod(shape[:-1])) * (len(shape) > 1)))
    optimizer, losses = tf.compat.v1.train.AdamOptimizer(0.002, epsilon=1e-7), []
    for batch in batches().take(STEPS):
        with tf.GradientTape() as tape:
            x = tf.cast(batch["pixels"], tf.float32) / 16
            for layer in (0, 2):
                x = tf.nn.relu(tf.nn.conv2d(x, weights[layer], 1, "SAME") + weights[layer + 1])
            x = tf.reshape(tf.nn.max_pool2d(x, 2, 2, "SAME"), [BATCH, -1]) @ weights[4] + weights[5]
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(batch["label"], x))
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        losses.append(float(loss))
    return losses


if __name__ == "__main__":
    write_records()
    np.savetxt(HERE / "first_losses.txt", first_losses(), fmt="%.6f")
