"""Datasets from tensors and files, iterators, and the ops that consume a whole dataset."""

import gzip
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from cases._datasets import NUMBER, Dataset, drained, form, function, reading, stage, wrapped
from cases._legacy import answered_by
from cases._state import SCRATCH, call, enter_replay_folder, framed, step
from cases.harness import Cases, Run, array, floats, graph, values

TEXT = tf.TensorSpec([], tf.string)
LENGTH = np.int64(3)


def memory() -> Cases:
    yield drained("range", 4, lambda n: Dataset.range(9, n, -2), LENGTH)
    yield drained("range without a step", 1, lambda n: Dataset.range(0, 5, n * 0), LENGTH)
    yield drained("tensors", 2, lambda *x: Dataset.from_tensors(x), floats(2, 3), values("string"))
    yield drained(
        "slices", 3, lambda *x: Dataset.from_tensor_slices(x), floats(2, 3), values("bool", 2)
    )
    yield drained("list", 3, lambda x: tf.data.experimental.from_list([(x, 1), (-x, 2)]), floats(2))

    def sparse(x: Any) -> Any:
        variant = call("SparseTensorSliceDataset", [[0, 1], [0, 2], [2, 0]], x, [4, 3])
        specs = [
            tf.TensorSpec(*it) for it in [([None, 1], tf.int64), ([None], x.dtype), ([1], tf.int64)]
        ]
        return wrapped(variant, tuple(specs))

    yield drained("sparse slices", 5, sparse, floats(3))


def files() -> Cases:
    def case(name: str, contents: bytes, count: int, build: Any) -> Any:
        paths = [f"{SCRATCH}/{name.replace(' ', '_')}.{at}" for at in range(2)]

        def runs(text: Any) -> list[Run]:
            writes = [step(call("WriteFile", path, text)) for path in paths]
            return writes + reading(build(paths), count)

        return graph(name, runs, array(contents)).fails()

    def source(name: str, *inputs: Any) -> Any:
        return lambda paths: wrapped(call(name, paths, *inputs), TEXT)

    records = [b"a", b"", b"ccc"]
    for kind in ["", "ZLIB", "GZIP"]:
        yield case(f"records {kind}", framed(records, kind), 7, source("TFRecordDataset", kind, 0))
    whole = framed(records, "")
    yield case("record offsets", whole, 5, source("TFRecordDatasetV2", "", 64, [17, 33]))
    yield case(
        "corrupt record", whole[:-5] + b"x" + whole[-4:], 7, source("TFRecordDataset", "", 0)
    )
    yield case("record cut short", whole[:-2], 7, source("TFRecordDataset", "", 0))
    yield case("no file", b"", 1, lambda paths: tf.data.TextLineDataset(paths[0] + "x"))
    yield case("lines", b"one\r\n\nlast", 7, tf.data.TextLineDataset)
    yield case(
        "zipped lines", gzip.compress(b"a\nb\n", mtime=0), 5, source("TextLineDataset", "GZIP", 9)
    )
    yield case("fixed", b"hh123456f", 5, source("FixedLengthRecordDataset", 2, 3, 1, 0))
    yield case("fixed misfit", b"hh12345f", 1, source("FixedLengthRecordDataset", 2, 3, 1, 0))
    zipped = gzip.compress(b"hh123456f", mtime=0)
    yield case("fixed zipped", zipped, 5, source("FixedLengthRecordDatasetV2", 2, 3, 1, 0, "GZIP"))
    yield case(
        "matching",
        b"",
        3,
        lambda _: wrapped(call("MatchingFilesDataset", [f"{SCRATCH}/matching.*"]), TEXT),
    )

    table, defaults = b'a,b,c\n1,"x,""y""\nz",2.5\r\n,NA,\nbad,q,1\n4,w\n5,v,6', [[7], ["-"], [0.5]]
    csv = partial(tf.data.experimental.CsvDataset, header=True, na_value="NA")
    yield case("csv", table, 11, lambda paths: csv(paths, defaults))
    yield case(
        "csv without a column", table, 5, lambda paths: csv(paths, defaults[::2], exclude_cols=[1])
    )

    saved = {
        "a byte-order mark": b"\xef\xbb\xbf1,x,2\r\n3,y,4\r\n",
        "blank lines": b"1,x,2\n\n3,y,4\n\n",
        "returns alone": b"1,x,2\r3,y,4\r",
        "spaces": b" 1 , x , 2.5 \n3,\xc3\xa9,1e3",
        "semicolons": b"1;x;2,5\n",
        "an open quote": b'1,"x,2\n3,y,4\n',
    }
    for name, contents in saved.items():
        yield case(
            f"csv with {name}", contents, 5, lambda paths: csv(paths[0], defaults, header=False)
        )
        yield case(f"lines with {name}", contents, 9, tf.data.TextLineDataset)

    def old_csv(paths: list[str]) -> Any:
        inputs = paths, "", 64, True, ",", True, "", [1], [array([], "string")]
        return wrapped(call("CSVDataset", *inputs, output_shapes=[[]]), TEXT)

    yield case("old csv", table, 11, old_csv)

    def examples(name: str, given: Any) -> Any:
        spec = tf.TensorSpec([None, 2], tf.float32)
        attrs = {"sparse_keys": [], "sparse_types": [], "dense_keys": ["x"], "dense_shapes": [[2]]}
        return stage(
            name, Dataset.from_tensor_slices(given).batch(2), 2, [[9.0, 8.0]], spec=spec, **attrs
        )

    def example(**lists: list[float]) -> bytes:
        feature = {key: tf.train.Feature(float_list={"value": it}) for key, it in lists.items()}
        return bytes(
            tf.train.Example(features={"feature": feature}).SerializeToString(deterministic=True)
        )

    given = array([example(x=[1, 2], y=[3]), example(y=[4, 5], z=[0, 1]), example(x=[6, 7])])
    yield drained("old parse", 3, partial(examples, "ParseExampleDataset"), given)
    features = {
        "x": tf.io.FixedLenFeature([2], tf.float32, [0, 0]),
        "y": tf.io.VarLenFeature(tf.float32),
    }
    parse = tf.data.experimental.parse_example_dataset(
        features | {"z": tf.io.RaggedFeature(tf.float32)}
    )

    def parsed(given: Any) -> Any:
        rows = Dataset.from_tensor_slices(given).batch(2).apply(parse)
        return rows.map(lambda it: (it["x"], tf.sparse.to_dense(it["y"]), it["z"].to_tensor()))

    yield drained("parse", 3, parsed, given)

    def written(compression: str, words: Any) -> list[Run]:
        path = f"{SCRATCH}/written{compression}"
        write = call(
            "DatasetToTFRecord",
            Dataset.from_tensor_slices(words)._variant_tensor,
            path,
            compression,
        )
        return [step(write), *reading(tf.data.TFRecordDataset(path, compression), 3)]

    for compression in ["", "GZIP"]:
        yield graph(f"write {compression}", partial(written, compression), values("string", 3))


def iterators() -> Cases:
    attrs, names = form(NUMBER), {"shared_name": "", "container": ""}

    def anonymous(name: str, n: Any) -> Any:
        iterator, *deleter = tf.nest.flatten(call(name, **attrs))
        with tf.control_dependencies(
            [call("MakeIterator", Dataset.range(n, 9)._variant_tensor, iterator)]
        ):
            first = call("IteratorGetNextSync", iterator, **attrs)
        with tf.control_dependencies(first):
            return Run(first, targets=[call("DeleteIterator", iterator, it) for it in deleter])

    for name in ["AnonymousIterator", "AnonymousIteratorV2", "AnonymousIteratorV3"]:
        yield graph(name, partial(anonymous, name), LENGTH)

    def by_name(n: Any) -> list[Run]:
        iterator = call("Iterator", **names, **attrs)
        text = call("IteratorToStringHandle", iterator)
        found = [
            call(f"IteratorFromStringHandle{version}", text, **attrs) for version in ("", "V2")
        ]
        reads = [Run(call("IteratorGetNext", it, **attrs)) for it in found]
        optional = call("IteratorGetNextAsOptional", iterator, **attrs)
        start = step(call("MakeIterator", Dataset.range(n)._variant_tensor, iterator))
        misfit = step(call("MakeIterator", Dataset.from_tensors(1.5)._variant_tensor, iterator))
        return [
            reads[0],
            start,
            *reads,
            *[Run(call("OptionalHasValue", optional))] * 2,
            misfit,
            Run(call("IteratorGetDevice", iterator)),
        ]

    yield graph("by name", by_name, LENGTH).fails()

    def one_shot(_: Any) -> list[Run]:
        iterator = call(
            "OneShotIterator", dataset_factory=function(lambda: Dataset.range(3)), **attrs
        )
        return [Run(call("IteratorGetNext", iterator, **attrs))] * 2

    yield graph("one shot", one_shot, LENGTH).fails()

    def resumed(build: Any, n: Any) -> list[Run]:
        dataset = build(n)
        own = form(dataset.element_spec)
        first, second = (call("IteratorV2", **names, **own) for _ in range(2))
        starts = [step(call("MakeIterator", dataset._variant_tensor, it)) for it in (first, second)]
        reads = [Run(call("IteratorGetNext", it, **own)) for it in (first, second)]
        copy = step(call("DeserializeIterator", second, call("SerializeIterator", first)))
        return [*starts, reads[0], reads[0], copy, *[reads[1]] * 6, reads[0]]

    pipelines: dict[str, Any] = {
        "shuffled": lambda n: (
            stage("ShuffleDataset", Dataset.range(2 * n), 4, 1, 2, reshuffle_each_iteration=False)
            .repeat(3)
            .batch(2)
        ),
        "parallel": lambda n: (
            Dataset.range(9).map(lambda x: x * n, 3, deterministic=True).prefetch(3)
        ),
        "interleaved": lambda n: (
            Dataset.range(n, 9).interleave(Dataset.range, 2, 3).skip(1).take(20)
        ),
        "windows": lambda n: Dataset.range(9).window(n, 1).flat_map(lambda w: w.batch(3)).unbatch(),
        "scanned": lambda n: Dataset.zip(
            (Dataset.range(9).scan(n, lambda a, x: (a + x, a)), Dataset.range(20).cache())
        ),
    }
    for name, build in pipelines.items():
        yield graph(f"resumed, {name}", partial(resumed, build), LENGTH)


def consumers() -> Cases:
    def variant(n: Any) -> Any:
        return Dataset.range(n).map(lambda x: x + n)._variant_tensor

    yield graph("reduce", lambda n: Dataset.range(9).reduce(n, lambda a, x: 2 * a + x), LENGTH)
    yield graph("single", lambda n: Dataset.range(n).batch(5).get_single_element(), LENGTH)
    yield graph("not single", lambda n: Dataset.range(n).get_single_element(), LENGTH).fails()
    yield graph(
        "batch size",
        lambda n: call("ComputeBatchSize", Dataset.range(20).batch(n).prefetch(1)._variant_tensor),
        LENGTH,
    )
    for name in ["DatasetToGraph", "DatasetToGraphV2"]:
        yield drained(
            name,
            4,
            lambda n, name=name: wrapped(call("DatasetFromGraph", call(name, variant(n)))),
            LENGTH,
        )
    yield drained(
        "wrapped",
        4,
        lambda n: wrapped(call("UnwrapDatasetVariant", call("WrapDatasetVariant", variant(n)))),
        LENGTH,
    )

    def window(n: Any) -> Any:
        return stage("WindowOp", [n, n + 1])

    yield drained("window op", 3, window, LENGTH)

    def options(n: Any) -> Any:
        chosen = tf.data.Options()
        chosen.deterministic = False
        return call("GetOptions", Dataset.range(n).with_options(chosen).take(2)._variant_tensor)

    yield graph("options", options, LENGTH)

    def table(keys: Any) -> list[Run]:
        handle = call("HashTableV2", key_dtype=tf.int64, value_dtype=tf.int64, shared_name="table")
        pairs = Dataset.range(4).map(lambda x: (x, x * x))._variant_tensor
        return [
            step(call("InitializeTableFromDataset", handle, pairs)),
            Run(call("LookupTableFindV2", handle, keys, np.int64(-1))),
        ]

    yield graph("table", table, array([3, 9, 2], "int64"))

    def dummies(_: Any) -> list[Any]:
        return [call("Shape", call(f"Dummy{kind}")) for kind in ("IterationCounter", "MemoryCache")]

    yield graph("dummies", dummies, LENGTH)

    def deleted(kind: str, inputs: list[Any], n: Any) -> Any:
        made = call(f"Anonymous{kind}", *inputs)
        with tf.control_dependencies([call(f"Delete{kind}", *made)]):
            return tf.identity(n, "node")

    # TensorFlow's own kernels fail, so all that is known is that these ops must not.
    for kind, inputs in {
        "MemoryCache": [],
        "RandomSeedGenerator": [1, 2],
        "SeedGenerator": [1, 2, True],
    }.items():
        yield answered_by(lambda n: n, graph(kind, partial(deleted, kind, inputs), LENGTH))
    yield drained(
        "cache 2",
        7,
        lambda n: stage("CacheDatasetV2", Dataset.range(n), "", call("DummyMemoryCache")).repeat(2),
        LENGTH,
    )


def cases() -> Cases:
    enter_replay_folder()
    for family in (memory, files, iterators, consumers):
        yield from family()
