"""The names of the benchmark models, and seeded inputs for each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]

MODELS = ("resnet50", "mobilenet_v2", "minilm", "lstm", "tabular")
SEQUENCE_LENGTHS = {"minilm": 128, "lstm": 100}
IMAGE_SIZE = 224
LSTM_VOCABULARY = 10_000
BERT_VOCABULARY = 30_522
TABULAR_NUMBERS = 13


def sample(model: str, batch: int = 1, length: int | None = None, seed: int = 0) -> Tensors:
    """Return inputs by signature key. The defaults give the input that is timed."""
    random = np.random.default_rng(seed)
    if model == "tabular":
        return _rows(random, batch)
    if model not in SEQUENCE_LENGTHS:
        return {"image": _images(random, batch)}
    shape = (batch, length or SEQUENCE_LENGTHS[model])
    if model == "lstm":
        return {"tokens": random.integers(LSTM_VOCABULARY, size=shape, dtype=np.int32)}
    return _sentences(random, shape)


def _images(random: np.random.Generator, batch: int) -> NDArray[np.float32]:
    """Mix patches of several sizes: pure noise looks the same to a network every time."""
    images = np.zeros((batch, IMAGE_SIZE, IMAGE_SIZE, 3))
    for patch in (1, 4, 16, 56, IMAGE_SIZE):
        cells = IMAGE_SIZE // patch
        colors = random.uniform(-0.4, 0.4, (batch, cells, cells, 3))
        images += colors.repeat(patch, axis=1).repeat(patch, axis=2)
    return images.astype(np.float32)


def _sentences(random: np.random.Generator, shape: tuple[int, int]) -> Tensors:
    """The first sentence fills its row. The others are padded, as a tokenizer leaves them."""
    batch, length = shape
    lengths = np.append(length, random.integers(1, length, size=batch - 1, endpoint=True))
    mask = (np.arange(length) < lengths[:, None]).astype(np.int32)
    return {
        "input_ids": random.integers(BERT_VOCABULARY, size=shape, dtype=np.int32) * mask,
        "attention_mask": mask,
        "token_type_ids": np.zeros(shape, np.int32),
    }


def _rows(random: np.random.Generator, batch: int) -> Tensors:
    scales = np.geomspace(0.1, 1000, TABULAR_NUMBERS)
    numbers = random.lognormal(0, 0.5, (batch, TABULAR_NUMBERS)) * scales
    return {
        "numbers": numbers.astype(np.float32),
        "category": np.array([[b"category-%d" % n] for n in random.integers(500, size=batch)]),
        "id": random.integers(10**12, size=(batch, 1), dtype=np.int64),
    }
