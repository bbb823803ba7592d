"""Datasets that transform other datasets."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from cases._datasets import NUMBER, Dataset, drained, function, stage
from cases._state import call
from cases.harness import Cases, array, floats, values

numbers = Dataset.range
VECTOR = tf.TensorSpec([None], tf.int64)
LENGTH = np.int64(7)


def ragged(count: Any) -> Any:
    return numbers(count).map(lambda n: tf.range(n % 4))


def selections() -> Cases:
    is_odd = partial(function, lambda n: tf.equal(n % 2, 1), NUMBER)
    builds: dict[str, Any] = {
        "take and skip": lambda n: numbers(n).skip(2).take(3),
        "take all": lambda n: numbers(n).take(-1).skip(0),
        "skip all": lambda n: numbers(n).skip(-1),
        "repeat": lambda n: numbers(n - 4).repeat(2),
        "repeat nothing": lambda n: numbers(n * 0).repeat(),
        "repeat for ever": lambda n: numbers(3).repeat().take(n),
        "shard": lambda n: numbers(n).shard(3, 1),
        "bad shard": lambda n: numbers(9).shard(3, n),
        "filter": lambda n: numbers(9).filter(lambda x: tf.not_equal(x % 3, n % 3)),
        "parallel filter": lambda n: stage(
            "ParallelFilterDataset", numbers(n), [], 2, predicate=is_odd()
        ),
        "take while": lambda n: numbers(20).take_while(lambda x: x < n),
        "unique": lambda n: numbers(n).map(lambda x: x * x % 5).unique(),
        "sampling": lambda n: stage("SamplingDataset", numbers(2 * n), 0.4, 1, 2),
        "cardinality holds": lambda n: numbers(n).apply(tf.data.experimental.assert_cardinality(7)),
        "concatenate": lambda n: numbers(2).concatenate(numbers(4, n)),
        "zip": lambda n: Dataset.zip((numbers(n), numbers(9, 0, -2))),
        "choose": lambda n: Dataset.choose_from_datasets(
            [numbers(2), numbers(10, 20)],
            numbers(n).map(lambda x: x % 2),
            stop_on_empty_dataset=False,
        ),
        "prefetch": lambda n: numbers(n).prefetch(2).prefetch(tf.data.AUTOTUNE),
        "cache": lambda n: numbers(n - 4).cache().repeat(2),
        "old cache": lambda n: stage("CacheDataset", numbers(n - 4), "").repeat(2),
    }
    for name, build in builds.items():
        yield drained(name, 9, build, LENGTH)
    for name, inputs in {
        "MaxIntraOpParallelism": [1],
        "PrivateThreadPool": [2],
        "Model": [],
        "Finalize": [],
        "Optimize": [array([], "string")],
    }.items():
        yield drained(
            name, 3, lambda n, a=name, b=inputs: stage(f"{a}Dataset", numbers(n), *b), np.int64(2)
        )
    too_many = tf.data.experimental.assert_cardinality(8)
    yield drained("too few", 8, lambda n: numbers(n).apply(too_many), LENGTH)
    none = array([], "string")
    yield drained(
        "OptimizeV2",
        3,
        lambda n: stage("OptimizeDatasetV2", numbers(n), none, none, none),
        np.int64(2),
    )


def maps() -> Cases:
    def checked(x: Any) -> Any:
        return tf.debugging.check_numerics(1 / tf.cast(x - 2, tf.float32), "pole")

    square = partial(function, lambda n: n * n, NUMBER)
    repeated = partial(function, lambda n: Dataset.from_tensors(n).repeat(n % 3), NUMBER)
    builds: dict[str, Any] = {
        "map": lambda n: numbers(5).map(lambda x: (x * n, tf.strings.as_string(x))),
        "map that fails": lambda n: numbers(n).map(checked),
        "parallel map that fails": lambda n: numbers(n).map(checked, 3, deterministic=True),
        "ignore errors": lambda n: numbers(n).map(checked).ignore_errors(),
        "old parallel map": lambda n: stage("ParallelMapDataset", numbers(n), [], 2, f=square()),
        "map and batch": lambda n: stage(
            "MapAndBatchDataset", numbers(n), [], 3, 2, False, f=square(), spec=VECTOR
        ),
        "scan": lambda n: numbers(5).scan(n, lambda total, x: (total + x, total * x)),
        "flat map": lambda n: numbers(4).flat_map(lambda x: numbers(x).map(lambda y: y + n)),
        "interleave": lambda n: numbers(n).interleave(
            lambda x: numbers(x % 3).map(lambda y: 10 * x + y), 3, 2
        ),
        "parallel interleave": lambda n: numbers(n).interleave(
            lambda x: numbers(x % 3).map(lambda y: 10 * x + y), 2, 1, 2, deterministic=True
        ),
        "interleave 1": lambda n: stage(
            "ParallelInterleaveDataset", numbers(n), [], 2, 2, False, 2, 2, f=repeated()
        ),
        "interleave 2": lambda n: stage(
            "ParallelInterleaveDatasetV2", numbers(n), [], 2, 1, 2, f=repeated()
        ),
        "interleave 3": lambda n: stage(
            "ParallelInterleaveDatasetV3", numbers(n), [], 3, 1, 2, f=repeated()
        ),
        "group by window": lambda n: numbers(n).group_by_window(
            lambda x: x % 2, lambda _, w: w.batch(9), 3
        ),
        "window": lambda n: numbers(n).window(3, 2, 2).flat_map(lambda w: w.batch(9)),
        "whole windows": lambda n: (
            numbers(n).window(3, 1, drop_remainder=True).flat_map(lambda w: w.batch(3))
        ),
        "sliding": lambda n: stage("SlidingWindowDataset", numbers(n), 3, 2, 1, spec=VECTOR),
    }
    for name, build in builds.items():
        yield drained(name, 9, build, LENGTH)
    reducer = tf.data.experimental.Reducer(lambda _: np.int64(0), lambda a, x: a + x, lambda a: -a)
    grouped = tf.data.experimental.group_by_reducer(lambda x: x % 3, reducer)
    yield drained("group by reducer", 4, lambda n: numbers(n).apply(grouped), LENGTH)

    def group(n: Any) -> Any:
        functions = {
            "key_func": function(lambda x: x % 2, NUMBER),
            "init_func": function(lambda key: 100 * key, NUMBER),
            "reduce_func": function(tf.add, NUMBER, NUMBER),
            "finalize_func": function(tf.negative, NUMBER),
        }
        return stage("GroupByReducerDataset", numbers(n), [], [], [], [], **functions)

    yield drained("group by reducer, by its later name", 3, group, LENGTH)


def batches() -> Cases:
    rows = tf.TensorSpec([None, None], tf.int64)
    builds: dict[str, Any] = {
        "batch": lambda n: numbers(n).batch(3),
        "whole batches": lambda n: numbers(n).batch(3, drop_remainder=True),
        "parallel batch": lambda n: numbers(n).batch(2, num_parallel_calls=2, deterministic=True),
        "old batch": lambda n: stage("BatchDataset", numbers(n), 4, spec=VECTOR),
        "no batch": lambda n: numbers(3).batch(n * 0),
        "uneven batch": lambda n: ragged(n).batch(2),
        "padded": lambda n: ragged(n).padded_batch(3, padding_values=np.int64(-1)),
        "padded too little": lambda n: ragged(n).padded_batch(2, [2]),
        "unbatch": lambda n: ragged(n - 2).unbatch(),
        "rebatch": lambda n: numbers(n).batch(4).rebatch([2, 1]),
        "old rebatch": lambda n: stage("RebatchDataset", numbers(n).batch(4), 3, spec=VECTOR),
        "sparse batch": lambda n: ragged(n).sparse_batch(3, [4]).map(tf.sparse.to_dense),
        "ragged batch": lambda n: ragged(n).ragged_batch(3).map(lambda it: it.to_tensor()),
    }
    for name, build in builds.items():
        yield drained(name, 8, build, LENGTH)

    def old_padded(n: Any) -> Any:
        inputs = ragged(n)._variant_tensor, 2, [array([-1], "int64")], [np.int64(9)]
        return tf.data.experimental.from_variant(
            call("PaddedBatchDataset", *inputs, output_shapes=[[None, None]]), rows
        )

    yield drained("old padded", 5, old_padded, LENGTH)
    yield drained(
        "mixed batch",
        3,
        lambda *x: Dataset.from_tensor_slices(x).batch(2),
        floats(3, 2),
        values("string", 3),
    )


def shuffles() -> Cases:
    def generator() -> Any:
        return call("AnonymousSeedGenerator", 4, 5, True)[0]

    builds: dict[str, Any] = {
        "shuffle": lambda n: stage("ShuffleDataset", numbers(n), 4, 1, 2).repeat(2),
        "same shuffle": lambda n: stage(
            "ShuffleDataset", numbers(n), 9, 1, 2, reshuffle_each_iteration=False
        ).repeat(2),
        "shuffle 2": lambda n: stage("ShuffleDatasetV2", numbers(n), 3, generator()).repeat(2),
        "shuffle 3": lambda n: stage(
            "ShuffleDatasetV3", numbers(n), 3, 7, 8, call("DummySeedGenerator")
        ).repeat(2),
        "shuffle and repeat": lambda n: stage("ShuffleAndRepeatDataset", numbers(n), 3, 1, 2, 2),
        "shuffle and repeat 2": lambda n: stage(
            "ShuffleAndRepeatDatasetV2", numbers(n), 9, 1, 2, 2, call("DummySeedGenerator")
        ),
        "no buffer": lambda n: stage("ShuffleDataset", numbers(n), 0, 1, 2),
        "random": lambda n: stage("RandomDataset", 3, 4).take(n).repeat(2),
        "random 2": lambda n: (
            stage(
                "RandomDatasetV2", 3, 4, call("DummySeedGenerator"), rerandomize_each_iteration=True
            )
            .take(n)
            .repeat(2)
        ),
    }
    for name, build in builds.items():
        yield drained(name, 15, build, LENGTH)


def cases() -> Cases:
    for family in (selections, maps, batches, shuffles):
        yield from family()
