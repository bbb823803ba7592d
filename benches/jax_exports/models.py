"""Exports a model with Keras 3 on JAX, for any batch size: `models.py NAME FOLDER`."""

import os
import sys
from typing import Any

os.environ["KERAS_BACKEND"] = "jax"

import keras
import numpy as np
from keras import layers


def mlp() -> Any:
    hidden = [layers.Dense(width, "relu") for width in (512, 256)]
    return keras.Sequential([keras.Input((784,)), *hidden, layers.Dense(10, "softmax")])


def convolutional() -> Any:
    """A residual net of three stages."""

    def normalized(x: Any, width: int, size: int, stride: int = 1) -> Any:
        return layers.BatchNormalization()(layers.Conv2D(width, size, stride, "same")(x))

    images = keras.Input((64, 64, 3))
    x = layers.MaxPooling2D()(layers.ReLU()(normalized(images, 32, 3)))
    for width, stride in (32, 1), (64, 2), (128, 2):
        inner = normalized(layers.ReLU()(normalized(x, width, 3, stride)), width, 3)
        x = layers.ReLU()(inner + (x if stride == 1 else normalized(x, width, 1, stride)))
    return keras.Model(images, layers.Dense(10)(layers.GlobalAveragePooling2D()(x)))


def transformer() -> Any:
    tokens = keras.Input((64,), dtype="int32")
    x = layers.Embedding(1000, 256)(tokens)
    for _ in range(4):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 64)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(256)(layers.Dense(1024, "gelu")(x)))
    return keras.Model(tokens, layers.Dense(10)(layers.GlobalAveragePooling1D()(x)))


def scan() -> Any:
    """Keras runs a recurrent layer with `lax.scan`."""
    recurrent = [layers.LSTM(128, return_sequences=True), layers.GRU(128)]
    return keras.Sequential([keras.Input((50, 64)), *recurrent, layers.Dense(10)])


if __name__ == "__main__":
    keras.utils.set_random_seed(1)
    model = globals()[sys.argv[1]]()
    # Zeros and ones would hide a dropped term.
    for weight in (weight for weight in model.weights if len(weight.shape) == 1):
        if weight.dtype == "float32":
            weight.assign(weight + np.random.uniform(-0.1, 0.1, weight.shape))
    model(np.zeros((1, *model.inputs[0].shape[1:]), model.inputs[0].dtype))
    model.export(sys.argv[2], verbose=False)
