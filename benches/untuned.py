"""Build a model that no kernel is tuned on: `python -m benches.untuned NAME FOLDER`.

Each takes the images of `resnet50` or the tokens of `lstm`.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from benches import samples
from benches.builders import SEED, export, export_image_model


def efficientnet_b0(folder: Path) -> None:
    def architecture(weights: None, input_tensor: keras.KerasTensor) -> keras.Model:
        pixels = layers.Rescaling(127.5, 127.5)(input_tensor)  # It expects 0 to 255.
        model = keras.applications.EfficientNetB0(weights=weights, input_tensor=pixels)
        for layer in model.layers:
            if isinstance(layer, layers.Dropout):
                layer.rate = 0.0  # It would skew the batch-norm statistics.
            if isinstance(layer, layers.Normalization):
                # As tensors, they would become inputs of the ONNX model.
                layer.mean, layer.variance = np.array(layer.mean), np.array(layer.variance)
        return model

    export_image_model(architecture, "resnet50", folder)


def densenet121(folder: Path) -> None:
    export_image_model(keras.applications.DenseNet121, "resnet50", folder)


def inception_v3(folder: Path) -> None:
    export_image_model(keras.applications.InceptionV3, "resnet50", folder)


def unet(folder: Path) -> None:
    def convolve_twice(x: keras.KerasTensor, width: int) -> keras.KerasTensor:
        for _ in range(2):
            x = layers.Conv2D(width, 3, padding="same", use_bias=False)(x)
            x = layers.ReLU()(layers.BatchNormalization()(x))
        return x

    def architecture(weights: None, input_tensor: keras.KerasTensor) -> keras.Model:
        x, skips = input_tensor, []
        for width in (16, 32, 64, 128):
            skips.append(convolve_twice(x, width))
            x = layers.MaxPooling2D()(skips[-1])
        x = convolve_twice(x, 256)
        for skip in reversed(skips):
            x = layers.Conv2DTranspose(skip.shape[-1], 2, strides=2)(x)
            x = convolve_twice(layers.Concatenate()([skip, x]), skip.shape[-1])
        return keras.Model(input_tensor, layers.Conv2D(4, 1, activation="softmax")(x))

    export_image_model(architecture, "resnet50", folder)


def vit(folder: Path) -> None:
    width, heads, depth, patch = 192, 3, 6, 16
    patches = (samples.IMAGE_SIZE // patch) ** 2
    image = keras.Input((samples.IMAGE_SIZE, samples.IMAGE_SIZE, 3), name="image")
    x = layers.Reshape((patches, width))(layers.Conv2D(width, patch, strides=patch)(image))
    x += np.random.default_rng(SEED).normal(0, 0.1, (1, patches, width)).astype(np.float32)
    for _ in range(depth):
        y = _layer_normalization()(x)
        x += layers.MultiHeadAttention(heads, width // heads)(y, y)
        y = layers.Dense(4 * width, activation="gelu")(_layer_normalization()(x))
        x += layers.Dense(width)(y)
    x = layers.GlobalAveragePooling1D()(_layer_normalization()(x))
    export(keras.Model(image, layers.Dense(1000)(x)), folder)


def gpt2(folder: Path) -> None:
    from transformers import GPT2Config, TFGPT2LMHeadModel  # Slow to import.

    config = GPT2Config(samples.LSTM_VOCABULARY, n_embd=256, n_layer=4, n_head=4, use_cache=False)
    model = TFGPT2LMHeadModel(config)
    model.build_in_name_scope()
    random = np.random.default_rng(SEED)
    for weight in model.weights:
        mean = 1.0 if "gamma" in weight.name else 0.0
        weight.assign(random.normal(mean, 0.05, weight.shape).astype(np.float32))
    _export_keras2(model, lambda tokens: model(tokens).logits, folder)


def conv_gru(folder: Path) -> None:
    import tf_keras  # tf2onnx makes an invalid loop of Keras 3's GRU.

    tf_keras.utils.set_random_seed(SEED)
    old, normal = tf_keras.layers, tf_keras.initializers.RandomNormal
    tokens = tf_keras.Input((None,), dtype="int32")
    x = old.Embedding(samples.LSTM_VOCABULARY, 128, normal(stddev=1.0))(tokens)
    for dilation in (1, 2):
        convolution = old.Conv1D(
            192, 5, padding="same", dilation_rate=dilation, bias_initializer=normal(stddev=0.1)
        )
        x = old.ReLU()(convolution(x))
    gru = old.GRU(128, return_sequences=True, bias_initializer=normal(stddev=0.1))
    model = tf_keras.Model(tokens, old.Dense(32)(old.Bidirectional(gru)(x)))
    _export_keras2(model, model, folder)


def _export_keras2(model: Any, logits: Callable[[Any], Any], folder: Path) -> None:
    def serve(tokens: Any) -> dict[str, Any]:
        return {"logits": logits(tokens)}

    # A plain module, since saving the model itself traces each of its layers again.
    module = tf.Module()
    module.parameters = list(model.weights)
    specs = [tf.TensorSpec((None, None), tf.int32, "tokens")]
    tf.saved_model.save(module, str(folder), tf.function(serve, input_signature=specs))


def _layer_normalization() -> layers.LayerNormalization:
    return layers.LayerNormalization(
        gamma_initializer=keras.initializers.RandomUniform(0.5, 1.5),
        beta_initializer=keras.initializers.RandomNormal(stddev=0.1),
    )


BUILDERS = {
    build.__name__: build
    for build in (efficientnet_b0, densenet121, inception_v3, unet, vit, gpt2, conv_gru)
}

if __name__ == "__main__":
    keras.utils.set_random_seed(SEED)
    BUILDERS[sys.argv[1]](Path(sys.argv[2]))
