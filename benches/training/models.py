"""The networks that are trained. Each is a module with a batch of its own, and a loss on it."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

CLASSES = 10


def mlp() -> tuple[Any, Any]:
    hidden = [layers.Dense(width, activation="relu") for width in (512, 512)]
    return keras.Sequential([keras.Input((784,)), *hidden, layers.Dense(CLASSES)]), _floats(
        128, 784
    )


def resnet() -> tuple[Any, Any]:
    """ResNet-14, as it is trained on CIFAR-10."""

    def convolve(x: Any, width: int, size: int = 3, stride: int = 1) -> Any:
        x = layers.Conv2D(width, size, strides=stride, padding="same", use_bias=False)(x)
        return layers.BatchNormalization()(x)

    image = keras.Input((32, 32, 3))
    x = layers.ReLU()(convolve(image, 16))
    for width, stride in [(16, 1), (16, 1), (32, 2), (32, 1), (64, 2), (64, 1)]:
        branch = convolve(layers.ReLU()(convolve(x, width, stride=stride)), width)
        x = layers.ReLU()(branch + (x if stride == 1 else convolve(x, width, 1, stride)))
    scores = layers.Dense(CLASSES)(layers.GlobalAveragePooling2D()(x))
    return keras.Model(image, scores), _floats(32, 32, 32, 3)


def transformer() -> tuple[Any, Any]:
    length, width, heads, words = 64, 128, 4, 5000
    tokens = keras.Input((length,), dtype="int32")
    x = layers.Embedding(words, width)(tokens)
    for _ in range(2):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(heads, width // heads)(x, x))
        wide = layers.Dense(4 * width, activation="gelu")(x)
        x = layers.LayerNormalization()(x + layers.Dense(width)(wide))
    scores = layers.Dense(CLASSES)(layers.GlobalAveragePooling1D()(x))
    return keras.Model(tokens, scores), np.random.randint(words, size=(16, length), dtype=np.int32)


def _floats(*shape: int) -> Any:
    return np.random.normal(size=shape).astype(np.float32)


BUILDERS: dict[str, Callable[[], tuple[Any, Any]]] = {
    build.__name__: build for build in (mlp, resnet, transformer)
}


def build(name: str) -> tuple[Any, Callable[[], Any]]:
    """Return the module, which has the same weights each time, and its loss."""
    keras.utils.set_random_seed(0)
    network, batch = BUILDERS[name]()
    module = tf.Module()
    module.network = network
    module.batch = tf.Variable(batch, trainable=False)
    module.labels = tf.Variable(np.random.randint(CLASSES, size=len(batch)), trainable=False)

    def loss() -> Any:
        scores = network(tf.convert_to_tensor(module.batch), training=True)
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(module.labels, scores))

    return module, loss
