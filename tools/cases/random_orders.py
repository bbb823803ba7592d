"""Shuffles, Sobol's sequence and random crops."""

from typing import Any

import tensorflow as tf

from cases.harness import CELLS, INDICES, SIGNED, Cases, Run, array, floats, graph, ints, op, values

SEEDS = {"seed": 5, "seed2": 6}
KEY, COUNTER = array([2**63 + 5], "uint64"), array([2**62, 7], "uint64")


def cases() -> Cases:
    yield from shuffles()
    yield from index_shuffles()
    yield from sobol()
    yield from crops()


def namesakes(x: Any) -> list[Run]:
    """Two functions have a node of one name and seed. Each has a stream of its own."""
    first = tf.function(lambda x: tf.raw_ops.RandomShuffle(value=x, seed=1, seed2=2))(x)
    second = tf.function(lambda x: -tf.raw_ops.RandomShuffle(value=x, seed=1, seed2=2))(x)
    return [Run(first), Run(second), Run(first), Run(second)]


def shuffles() -> Cases:
    yield graph("namesakes in two functions", namesakes, floats(9))
    tensors = [values(dtype, 7) for dtype in CELLS]
    for x in tensors + [floats(*shape) for shape in ([], [1, 3], [5, 2, 2], [0], [3, 0])]:
        yield op("RandomShuffle", x, **SEEDS)
        yield op("StatelessShuffle", x, KEY, COUNTER, 1)
    yield op("RandomShuffle", floats(5)).any_values()
    yield op("StatelessShuffle", floats(5), COUNTER, COUNTER, 1).fails()
    yield op("StatelessShuffle", floats(5), KEY, COUNTER, 9).fails()
    yield op("StatelessShuffle", [1, 2], KEY, COUNTER, 2).fails()


def index_shuffles() -> Cases:
    name = "RandomIndexShuffle"
    for dtype in [*INDICES, "uint32", "uint64"]:
        lasts = array([999, 2**16, 2**16 + 1, 2**31 - 1], dtype)
        yield op(
            name, array([0, 2**16, 5, 77], dtype), array([1, -2, 3], "int64").astype(dtype), lasts
        )
    yield op(name, array(5, "uint64"), ints(4, 3), array(2**64 - 1, "uint64"), rounds=40)
    yield op(name, array(5, "int64"), [1, 2, 3], array(2**41, "int64"), rounds=6)
    yield op(name, 0, [1, 2, 3], 0)
    for index, seed, last in [(5, [1, 2], 9), (5, [1, 2, 3], 4), (-1, [1, 2, 3], 4)]:
        yield op(name, index, seed, last).fails()
    yield op(name, [1, 2], [1, 2, 3], [7, 8, 9]).fails()
    yield op(name, [1], [1, 2, 3], [7, 8, 9]).fails()


def sobol() -> Cases:
    for dtype in ("float32", "float64"):
        yield op("SobolSample", 5, 9, 0, dtype=dtype)
        yield op("SobolSample", 40, 3, 2**29 + 12345, dtype=dtype)
    yield graph("many dimensions", lambda: tf.math.sobol_sample(21200, 2, 10**6)[:, 99::100])
    yield graph("many points", lambda: tf.math.sobol_sample(3, 9000, 7)[::500])
    for arguments in [(0, 1, 0), (21201, 1, 0), (1, 0, 0), (1, 1, -1), (1, 1, 2**31 - 2)]:
        yield op("SobolSample", *arguments).fails()


def crops() -> Cases:
    first, second = "SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2"
    boxes, size = array([[[0.1, 0.2, 0.5, 0.9], [0.7, 0.0, 1.0, 0.3]]]), [480, 640, 3]
    for dtype in [*SIGNED, "uint8"]:
        yield op(first, array([90, 120, 3], dtype), boxes, **SEEDS)
    variants: list[dict[str, Any]] = [
        {},
        {"aspect_ratio_range": [3.0, 9.0]},
        {"aspect_ratio_range": [0.1, 0.2], "area_range": [0.1, 0.15]},
        {"area_range": [0.9, 0.1], "max_attempts": 3},
    ]
    for attrs in variants:
        yield op(second, size, boxes, 0.4, **attrs, **SEEDS)
        for seed in range(3):
            yield op(f"Stateless{first}", [37, 23, 1], boxes, 0.2, [seed, 1], **attrs)
    yield op(first, size, floats(1, 0, 4), use_image_if_no_bounding_boxes=True, **SEEDS)
    yield op(first, [0, 5, 3], boxes, **SEEDS)
    yield op(first, size, floats(1, 0, 4)).fails()
    yield op(first, size, boxes + 1).fails()
    yield op(first, size, boxes[0]).fails()
    yield op(first, [4, 4], boxes).fails()
    yield op(first, [-4, 4, 1], boxes).fails()
    yield op(first, size, boxes, area_range=[0.5, 1.5]).fails()
    yield op(first, size, boxes, max_attempts=0).fails()
    yield op(second, size, boxes, -0.5).fails()
    yield op(f"Stateless{first}", size, boxes, 0.5, [1]).fails()
