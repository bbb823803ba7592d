"""Models that take raw pixels, categories and text, through Keras 3's preprocessing layers."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from python_tests.models.exporting import floats, keras_3, module, pixels, strings

TEXTS = ["The cat sat.", "A dog, barking!", "the DOG and the cat", "", "naïve café ☕", "a  bird"]
COLORS = strings([["red"], ["mauve"], ["blue"], [""], ["grün"], ["red"]])
NUMBERS = np.array([[12], [7], [-3], [1000], [36], [0]])


def _vocabulary(folder, *lines):
    path = folder.with_name(f"{len(lines)}_lines.txt")
    path.write_text("\n".join(lines), encoding="utf-8")
    return str(path)


def _layers(folder, stages, *inputs):
    """Applies each layer to the same input."""
    arguments = [{"x": value} for value in inputs]
    return module(folder, lambda x: [stage(x) for stage in stages], *arguments, owns=stages)


def image(folder):
    normalization = layers.Normalization(mean=[0.4, 0.5, 0.6], variance=[0.1, 0.2, 0.3])
    stages = [layers.Resizing(40, 40, crop_to_aspect_ratio=True), layers.CenterCrop(32, 32)]
    stages += [layers.Rescaling(1 / 255), layers.RandomFlip(), normalization, layers.Conv2D(4, 3)]
    model = keras.Sequential([keras.Input((None, None, 3), dtype="uint8"), *stages])
    inputs = pixels(1, 30, 50, 3, dtype="uint8"), pixels(2, 120, 90, 3, dtype="uint8")
    return keras_3(folder, model, *inputs)


def resizing(folder):
    stages = [layers.Resizing(20, 24, method) for method in ("nearest", "bicubic", "lanczos3")]
    stages += [layers.Resizing(20, 24, antialias=True)]
    stages += [layers.Resizing(20, 24, pad_to_aspect_ratio=True)]
    return _layers(folder, stages, pixels(1, 13, 17, 3), pixels(2, 120, 90, 3))


def string_lookup(folder):
    path = _vocabulary(folder, "red", "grün", "blue")
    modes = ["int", "one_hot", "multi_hot", "count"]
    stages = [layers.StringLookup(vocabulary=path, output_mode=mode) for mode in modes]
    stages += [layers.StringLookup(vocabulary=["red", "blue"], num_oov_indices=3, mask_token="")]
    return _layers(folder, stages, COLORS[:1], COLORS)


def integer_lookup(folder):
    stages = [layers.IntegerLookup(vocabulary=_vocabulary(folder, "36", "12", "-3", "1000"))]
    stages += [layers.IntegerLookup(vocabulary=[7, 12], num_oov_indices=2, output_mode="multi_hot")]
    stages += [layers.StringLookup(vocabulary=list("abcdefghijklm"), invert=True)]
    return _layers(folder, stages, NUMBERS[:1], NUMBERS)


def categories(folder):
    color = keras.Input((1,), dtype="string", name="color")
    code = keras.Input((1,), dtype="int64", name="code")
    amounts = keras.Input((3,), name="amounts")
    bins = layers.Discretization([-1.0, 0.0, 0.5])(amounts)
    features = [
        layers.CategoryEncoding(4, output_mode="count")(bins),
        layers.CategoryEncoding(8)(layers.Hashing(8, salt=[1, 2])(color)),
        layers.Hashing(6, mask_value=0, output_mode="one_hot")(code),
        layers.HashedCrossing(10, output_mode="one_hot")((color, code)),
    ]
    inputs = {"color": color, "code": code, "amounts": amounts}
    model = keras.Model(inputs, layers.Dense(4)(layers.Concatenate()(features)))
    batches = [{"color": COLORS[:n], "code": NUMBERS[:n], "amounts": floats(n, 3)} for n in (1, 6)]
    return keras_3(folder, model, *batches)


def text_vectorization(folder):
    stages = [
        layers.TextVectorization(),
        layers.TextVectorization(output_mode="tf_idf", ngrams=2),
        layers.TextVectorization(output_mode="multi_hot"),
        layers.TextVectorization(split="character", output_sequence_length=12),
    ]
    for stage in stages:
        stage.adapt(tf.constant(TEXTS[:-1]))
    return _layers(folder, stages, strings(TEXTS[:1]), strings(TEXTS))


def bag_of_words(folder):
    """How the text embeddings of TensorFlow Hub work."""
    words = tf.lookup.TextFileInitializer(
        _vocabulary(folder, "the", "cat", "dog", "café", "a"), tf.string, -2, tf.int64, -1
    )
    table = tf.lookup.StaticVocabularyTable(words, num_oov_buckets=3)
    embeddings = tf.Variable(floats(8, 6))

    def embed(text):
        split = tf.compat.v1.string_split(tf.strings.regex_replace(text, r"\pP", ""))
        split, _ = tf.sparse.fill_empty_rows(split, "")
        ids = table.lookup(split)
        return [
            tf.nn.embedding_lookup_sparse(embeddings, ids, None, combiner="sqrtn"),
            tf.nn.safe_embedding_lookup_sparse(embeddings, ids),
        ]

    inputs = {"text": strings(TEXTS[:1])}, {"text": strings(TEXTS)}
    return module(folder, embed, *inputs, owns=[table, embeddings])
