"""Build one benchmark model with real TensorFlow: `python -m benches.builders NAME FOLDER`."""

import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
from keras import layers

from benches import samples

SEED = 0


def resnet50(folder: Path) -> None:
    export_image_model(keras.applications.ResNet50, "resnet50", folder)


def mobilenet_v2(folder: Path) -> None:
    export_image_model(keras.applications.MobileNetV2, "mobilenet_v2", folder)


def minilm(folder: Path) -> None:
    from transformers import TFBertModel  # Slow to import, and only this model needs it.

    model = TFBertModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    with tempfile.TemporaryDirectory() as scratch:
        model.save_pretrained(scratch, saved_model=True)
        shutil.move(Path(scratch, "saved_model", "1"), folder)


def lstm(folder: Path) -> None:
    tokens = keras.Input((None,), dtype="int32", name="tokens")
    x = _embedding(samples.LSTM_VOCABULARY, 128)(tokens)
    x = layers.LSTM(256, return_sequences=True)(x)
    x = layers.LSTM(256)(x)
    export(keras.Model(tokens, layers.Dense(16)(x)), folder)


def tabular(folder: Path) -> None:
    numbers = keras.Input((samples.TABULAR_NUMBERS,), name="numbers")
    category = keras.Input((1,), dtype="string", name="category")
    identifier = keras.Input((1,), dtype="int64", name="id")
    normalization = layers.Normalization()
    normalization.adapt(samples.sample("tabular", batch=1024)["numbers"])

    features = [normalization(numbers)]
    for column, buckets in ((category, 1_000), (identifier, 10_000)):
        bucket = layers.Hashing(buckets)(column)
        features.append(layers.Flatten()(_embedding(buckets, 16)(bucket)))
    x = layers.Concatenate()(features)
    for width in (256, 128, 64):
        x = layers.Dense(width, activation="relu")(x)
    score = layers.Dense(1, activation="sigmoid")(x)
    export(keras.Model([numbers, category, identifier], score), folder)


def _embedding(rows: int, width: int) -> layers.Embedding:
    """Keras starts embeddings so small that they would hardly show in the output."""
    initializer = keras.initializers.RandomNormal(stddev=1.0)
    return layers.Embedding(rows, width, embeddings_initializer=initializer)


def export_image_model(architecture: Callable[..., keras.Model], name: str, folder: Path) -> None:
    image = keras.Input((samples.IMAGE_SIZE, samples.IMAGE_SIZE, 3), name="image")
    model = architecture(weights=None, input_tensor=image)
    random = np.random.default_rng(SEED)
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            if layer.scale:
                layer.gamma.assign(random.uniform(0.5, 1.5, layer.gamma.shape))
            layer.beta.assign(random.normal(0.3, 0.3, layer.beta.shape))
            # Without momentum, one training pass leaves each layer its input's true statistics.
            layer.momentum = 0.0
    export(model, folder, calibration=samples.sample(name, batch=8, seed=1))


def export(model: keras.Model, folder: Path, calibration: samples.Tensors | None = None) -> None:
    """Export with biases that are not zero, so that an engine which drops one is caught."""
    random = np.random.default_rng(SEED)
    for weight in model.weights:
        if weight.name == "bias":
            weight.assign_add(random.normal(0, 0.1, weight.shape).astype(np.float32))
    if calibration:
        model([*calibration.values()], training=True)
    model.export(str(folder), verbose=False)


BUILDERS = {build.__name__: build for build in (resnet50, mobilenet_v2, minilm, lstm, tabular)}

if __name__ == "__main__":
    keras.utils.set_random_seed(SEED)
    BUILDERS[sys.argv[1]](Path(sys.argv[2]))
