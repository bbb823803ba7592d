"""The models of two other families, exported by Keras 3 on JAX. Each is one XlaCallModule."""

import keras

keras.config.set_backend("jax")

from python_tests.models.exporting import floats, keras_3  # noqa: E402
from python_tests.models.families import applications, layers  # noqa: E402


def gru(folder):
    return layers.gru(folder)


def simple_rnn(folder):
    return layers.simple_rnn(folder)


def masked_bidirectional_lstm(folder):
    return layers.masked_bidirectional_lstm(folder)


def convolutional_lstm(folder):
    return layers.convolutional_lstm(folder)


def convolutions_3d(folder):
    return layers.convolutions_3d(folder)


def convolutions_2d(folder):
    """JAX cannot export its gradient for images of any size."""
    model = layers._chain((17, 23, 3), layers._convolutions_2d())
    return keras_3(folder, model, floats(1, 17, 23, 3), floats(3, 17, 23, 3))


def transformer(folder):
    return layers.transformer(folder)


def quantized(folder):
    return layers.quantized(folder)


def efficientnet(folder):
    return applications.efficientnet(folder)


def mobilenet_v3(folder):
    return applications.mobilenet_v3(folder)


def densenet(folder):
    return applications.densenet(folder)


def convnext(folder):
    return applications.convnext(folder)


def nasnet(folder):
    return applications.nasnet(folder)
