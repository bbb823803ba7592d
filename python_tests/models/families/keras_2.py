"""Keras 2 models. Its recurrent layers carry a CPU and a cuDNN version of one function."""

import numpy as np
import tf_keras as keras
from tf_keras import layers
from tf_keras.src.applications import efficientnet_v2 as efficientnets
from tf_keras.src.applications import resnet as resnets

from python_tests.models.exporting import (
    floats,
    frozen,
    keras_2,
    pixels,
    randomize,
    strings,
    tokens,
)

SMALL = {"weights": None, "classes": 10, "classifier_activation": None}


def _classifier(folder, model):
    shape = model.input_shape[1:]
    return keras_2(folder, model, pixels(1, *shape), pixels(6, *shape))


def efficientnet_v2(folder):
    options = {"model_name": "efficientnetv2-b0", "input_shape": (64, 64, 3), **SMALL}
    return _classifier(folder, efficientnets.EfficientNetV2(0.25, 0.2, 64, **options))


def mobilenet(folder):
    return _classifier(folder, keras.applications.MobileNet((64, 64, 3), alpha=0.25, **SMALL))


def resnet_v2(folder):
    def stacks(x):
        return resnets.stack2(resnets.stack2(x, 8, 2, name="low"), 16, 2, stride1=1, name="high")

    return _classifier(folder, resnets.ResNet(stacks, True, True, input_shape=(64, 64, 3), **SMALL))


def _reader(*recurrent, mask_zero=False):
    embedding = layers.Embedding(50, 16, mask_zero=mask_zero)
    start = keras.Input((None,), dtype="int32")
    return keras.Sequential([start, embedding, *recurrent, layers.Dense(5)])


def gru(folder):
    model = _reader(layers.GRU(24, return_sequences=True), layers.GRU(16, reset_after=False))
    return keras_2(folder, model, tokens(1, 7), tokens(4, 30))


def masked_bidirectional_lstm(folder):
    first = layers.Bidirectional(layers.LSTM(24, return_sequences=True))
    model = _reader(first, layers.LSTM(16, go_backwards=True), mask_zero=True)
    return keras_2(folder, model, tokens(1, 7), tokens(4, 30))


def stateful_lstm(folder):
    start = keras.Input((None, 3), batch_size=2)
    model = keras.Sequential([start, layers.LSTM(12, stateful=True), layers.Dense(2)])
    return keras_2(folder, model, floats(2, 5, 3), floats(2, 1, 3), floats(2, 5, 3))


def _frozen_lstm(folder, lower):
    model = randomize(_reader(layers.LSTM(24, return_sequences=True), layers.GRU(8)))
    inputs = {"x": tokens(1, 7)}, {"x": tokens(4, 30)}
    return frozen(folder, lambda x: model(x), *inputs, lower_control_flow=lower)


def frozen_lstm(folder):
    return _frozen_lstm(folder, lower=False)


def frozen_lowered_lstm(folder):
    return _frozen_lstm(folder, lower=True)


def attention(folder):
    start = keras.Input((None, 16))
    x = layers.MultiHeadAttention(2, 8)(start, start, use_causal_mask=True)
    x = layers.LayerNormalization()(x + start)
    x = layers.AdditiveAttention()([layers.Dense(16, "gelu")(x), x])
    model = keras.Model(
        start, layers.GlobalMaxPooling1D()(layers.LayerNormalization(epsilon=1e-6)(x))
    )
    return keras_2(folder, model, floats(1, 5, 16), floats(3, 40, 16))


def text_classifier(folder):
    texts = ["The cat sat.", "A dog, barking!", "the DOG and the cat", "", "naïve café"]
    vectorize = layers.TextVectorization(output_sequence_length=6)
    vectorize.adapt(texts)
    stages = [vectorize, layers.Embedding(20, 8, mask_zero=True), layers.GlobalAveragePooling1D()]
    model = keras.Sequential([keras.Input((1,), dtype="string"), *stages, layers.Dense(3)])
    rows = strings(["a cat and a bird", "CAFÉ dog", "the the the the the the the"])[:, np.newaxis]
    return keras_2(folder, model, rows[:1], rows)
