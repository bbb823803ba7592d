"""Weir fine-tunes what Keras exports as TensorFlow does, and TensorFlow loads the result."""

import subprocess
import sys

import numpy as np
import pytest

from python_tests.examples import ROOT

RATE = 0.01


def convolutional(layers):
    body = [layers.Conv2D(4, 3), layers.BatchNormalization(), layers.ReLU(), layers.Flatten()]
    return body, np.random.rand(3, 6, 6, 2).astype(np.float32)


def recurrent(layers):
    body = [layers.Embedding(20, 8), layers.LSTM(6, return_sequences=True), layers.GRU(4)]
    return body, np.random.randint(20, size=(3, 5)).astype(np.float32)


def normalized(layers):
    body = [layers.Dense(8, "gelu"), layers.LayerNormalization(), layers.Dropout(0.5)]
    return body, np.random.rand(3, 4).astype(np.float32)


@pytest.mark.parametrize("architecture", [convolutional, recurrent, normalized])
def test_a_tuned_model_is_the_one_that_tensorflow_gets(architecture, tmp_path):
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    body, batch = architecture(keras.layers)
    model = keras.Sequential([keras.Input(batch.shape[1:]), *body, keras.layers.Dense(2)])
    model.export(str(tmp_path / "exported"), verbose=False)
    np.save(tmp_path / "batch.npy", batch)
    command = [sys.executable, "-m", "python_tests.live.fine_tune", tmp_path, str(RATE)]
    subprocess.run(command, cwd=ROOT, check=True)

    with tf.GradientTape() as tape:
        before = model(batch)
        loss = tf.square(before)
    weights = model.trainable_variables
    for weight, slope in zip(weights, tape.gradient(loss, weights), strict=True):
        weight.assign_sub(RATE * tf.convert_to_tensor(slope))
    expected = model(batch)
    assert not np.allclose(before, expected, rtol=1e-2, atol=0)
    loaded = tf.saved_model.load(str(tmp_path / "tuned"))
    for answer in (np.load(tmp_path / "answer.npy"), loaded.serve(batch)):
        np.testing.assert_allclose(answer, expected, rtol=1e-4, atol=1e-6)
