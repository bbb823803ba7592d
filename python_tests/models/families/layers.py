"""Keras 3 models of the layers that the applications lack, and of other precisions."""

import keras
from keras import layers

from python_tests.models.exporting import calibrate, floats, frozen, keras_3, randomize, tokens


def _chain(shape, *stages, dtype=None):
    return keras.Sequential([keras.Input(shape, dtype=dtype), *stages])


def _reader(folder, *recurrent, mask_zero=False):
    embedding = layers.Embedding(50, 16, mask_zero=mask_zero)
    model = _chain((None,), embedding, *recurrent, layers.Dense(5), dtype="int32")
    return keras_3(folder, model, tokens(1, 7), tokens(4, 30))


def gru(folder):
    return _reader(folder, layers.GRU(24, return_sequences=True), layers.GRU(16, reset_after=False))


def simple_rnn(folder):
    last = layers.TimeDistributed(layers.Dense(7, "softplus"))
    model = _chain((9, 4), layers.SimpleRNN(20, return_sequences=True), last)
    return keras_3(folder, model, floats(1, 9, 4), floats(5, 9, 4))


def masked_bidirectional_lstm(folder):
    first = layers.Bidirectional(layers.LSTM(24, return_sequences=True))
    return _reader(folder, first, layers.LSTM(16), mask_zero=True)


def convolutional_lstm(folder):
    model = _chain((None, 10, 10, 2), layers.ConvLSTM2D(6, 3, padding="same"))
    return keras_3(folder, model, floats(1, 3, 10, 10, 2), floats(2, 6, 10, 10, 2))


def convolutions_1d(folder):
    model = _chain(
        (None, 8),
        *(
            layers.Conv1D(32, 3, dilation_rate=n, padding="causal", activation="elu")
            for n in (1, 4)
        ),
        layers.MaxPooling1D(),
        layers.SeparableConv1D(24, 5, padding="same", depth_multiplier=2),
        layers.PReLU(shared_axes=[1]),
        layers.AveragePooling1D(3, 2, "same"),
        layers.Conv1DTranspose(8, 4, strides=2),
    )
    return keras_3(folder, model, floats(1, 21, 8), floats(3, 400, 8))


def convolutions_3d(folder):
    model = _chain(
        (8, 16, 16, 2),
        layers.Conv3D(16, 3, padding="same", activation="relu"),
        layers.BatchNormalization(),
        layers.MaxPooling3D(),
        layers.Conv3D(16, (1, 3, 3), strides=(1, 2, 1), activation="selu"),
        layers.Conv3DTranspose(8, 3, strides=2, padding="same"),
        layers.AveragePooling3D(2),
        layers.UpSampling3D((1, 2, 2)),
    )
    return keras_3(folder, model, floats(1, 8, 16, 16, 2), floats(3, 8, 16, 16, 2))


def _convolutions_2d():
    return _chain(
        (None, None, 3),
        layers.Conv2D(16, 3, dilation_rate=2, padding="same", activation="mish"),
        layers.BatchNormalization(),
        layers.SeparableConv2D(32, 3, dilation_rate=3, padding="same", activation="hard_silu"),
        layers.DepthwiseConv2D(3, strides=2, depth_multiplier=2),
        layers.GroupNormalization(4),
        layers.LeakyReLU(),
        layers.Conv2D(16, 1),
        layers.MaxPooling2D(padding="same"),
        layers.GlobalAveragePooling2D(),
        layers.Dense(6),
    )


def convolutions_2d(folder):
    return keras_3(folder, _convolutions_2d(), floats(1, 17, 23, 3), floats(3, 48, 40, 3))


def frozen_convolutions(folder):
    model = calibrate(randomize(_convolutions_2d()), floats(3, 20, 20, 3))
    inputs = {"x": floats(1, 17, 23, 3)}, {"x": floats(3, 48, 40, 3)}
    return frozen(folder, lambda x: model(x), *inputs)


def unet(folder):
    x = image = keras.Input((None, None, 3))
    skips = []
    for width in (8, 16, 24, 32):
        skips.append(layers.Conv2D(width, 3, padding="same", activation="relu")(x))
        x = layers.MaxPooling2D()(skips[-1])
    for enlarge in (
        layers.UpSampling2D(interpolation="bicubic"),
        layers.UpSampling2D(),
        layers.UpSampling2D(interpolation="bilinear"),
        layers.Conv2DTranspose(16, 3, strides=2, padding="same"),
    ):
        x = layers.Concatenate()([enlarge(x), skips.pop()])
        x = layers.Conv2D(16, 3, padding="same", activation="relu")(x)
    model = keras.Model(image, layers.Conv2D(3, 1, activation="softmax")(x))
    return keras_3(folder, model, floats(1, 16, 32, 3), floats(2, 96, 64, 3))


def transformer(folder):
    ids = keras.Input((None,), dtype="int32")
    x = layers.Embedding(50, 32, mask_zero=True)(ids)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 8)(x, x, use_causal_mask=True))
    x = layers.RMSNormalization()(x + layers.GroupQueryAttention(8, 4, 2)(x, x))
    x = layers.Dense(32)(layers.Dense(64, "gelu")(x))
    return keras_3(folder, keras.Model(ids, x), tokens(1, 7), tokens(4, 60))


def _in_precision(folder, policy, dtype):
    model = _chain(
        (None, 12, 3),
        layers.Conv2D(8, 3, activation="relu", dtype=policy),
        layers.BatchNormalization(dtype=policy),
        layers.DepthwiseConv2D(3, activation="silu", dtype=policy),
        layers.MaxPooling2D(dtype=policy),
        layers.Reshape((-1, 32), dtype=policy),
        layers.LayerNormalization(dtype=policy),
        layers.LSTM(8, dtype=policy),
        layers.Dense(4, "softmax", dtype=policy),
        dtype=dtype,
    )
    return keras_3(
        folder, model, floats(1, 8, 12, 3, dtype=dtype), floats(4, 14, 12, 3, dtype=dtype)
    )


def float64(folder):
    return _in_precision(folder, "float64", "float64")


def float16(folder):
    return _in_precision(folder, "float16", "float16")


def mixed_float16(folder):
    return _in_precision(folder, "mixed_float16", "float32")


def mixed_bfloat16(folder):
    return _in_precision(folder, "mixed_bfloat16", "float32")


def quantized(folder):
    """Keras keeps 8-bit weights, and multiplies integers."""
    stages = [layers.Embedding(50, 16), layers.Dense(24, "relu")]
    stages += [layers.EinsumDense("abc,cd->abd", (None, 8))]
    model = _chain((None,), *stages, dtype="int32")
    model.quantize("int8")
    return keras_3(folder, model, tokens(1, 7), tokens(4, 30))
