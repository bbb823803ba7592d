"""Lookup tables, and the ops that read and write files."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf

from cases._state import call, hidden
from cases.harness import ALL, Cases, Run, array, floats, graph, op, values

# Paths start at the folder in which the cases are replayed.
REPLAY_FOLDER = Path(__file__).resolve().parents[2] / "crates/weir"
CHECKPOINTS = "../io/tests/fixtures"
SCRATCH = "../../target/tmp/recorded"


def cases() -> Cases:
    os.chdir(REPLAY_FOLDER)
    os.makedirs(SCRATCH, exist_ok=True)
    yield from tables()
    yield from vocabularies()
    yield from checkpoints()


def tables() -> Cases:
    for version in ["", "V2"]:
        for key, value in [("string", "int64"), ("int64", "string"), ("int32", "float32")]:
            keys = array(["a", "b", "c"] if key == "string" else [5, -1, 9], key)
            arguments = keys, values(value, 3)
            yield graph(f"static{version} {key}", partial(static, version), *arguments).fails()
            yield graph(f"mutable{version} {key}", partial(mutable, version), *arguments)
        yield graph(f"vectors{version}", partial(mutable, version), ["a", "b", "c"], floats(3, 2))
    for given in [([1, 1], [2, 2]), ([1, 1], [2, 3]), ([], []), ([1, 2], [3])]:
        for name in ["InitializeTableV2", "LookupTableImportV2"]:
            columns = [array(column, "int64") for column in given]
            yield graph(f"{name} {given}", partial(filled_once, name), *columns).fails()


def filled_once(name: str, keys: Any, numbers: Any) -> Any:
    table = call("HashTableV2", key_dtype=keys.dtype, value_dtype=numbers.dtype)
    with tf.control_dependencies([call(name, table, hidden(keys), hidden(numbers))]):
        return call("LookupTableSizeV2", table)


def static(version: str, keys: Any, items: Any) -> list[Run]:
    table = call(f"HashTable{version}", key_dtype=keys.dtype, value_dtype=items.dtype)
    find = Run(call(f"LookupTableFind{version}", table, tf.stack([keys, keys[::-1]]), items[2]))
    size = Run(call(f"LookupTableSize{version}", table))
    export = Run(call(f"LookupTableExport{version}", table, Tkeys=keys.dtype, Tvalues=items.dtype))
    first, second = [
        Run(targets=call(f"InitializeTable{version}", table, keys[:count], items[:count]))
        for count in [1, 2]
    ]
    insert = Run(targets=call(f"LookupTableInsert{version}", table, keys, items))
    defaults = Run(call(f"LookupTableFind{version}", table, keys, hidden(items[:2])))
    return [find, size, export, first, first, second, insert, find, size, export, defaults]


def mutable(version: str, keys: Any, items: Any) -> list[Run]:
    types = {"key_dtype": keys.dtype, "value_dtype": items.dtype}
    if len(items.shape) == 1:
        table = call(f"MutableHashTable{version}", **types)
    else:
        table = call(f"MutableHashTableOfTensors{version}", value_shape=items.shape[1:], **types)
    defaults = [items[0], items[::-1]]
    found = [call(f"LookupTableFind{version}", table, keys, hidden(x)) for x in defaults]
    look = Run([found, call(f"LookupTableSize{version}", table)])
    export = Run(call(f"LookupTableExport{version}", table, Tkeys=keys.dtype, Tvalues=items.dtype))
    insert = Run(targets=call(f"LookupTableInsert{version}", table, keys[:2], items[1:]))
    replace = Run(targets=call(f"LookupTableImport{version}", table, keys[1:2], items[:1]))
    runs = [look, insert, look, replace, look, export]
    if version:
        runs += [Run(targets=call("LookupTableRemoveV2", table, keys)), look, export]
    return runs


def vocabularies() -> Cases:
    def lookup(text: str, version: str = "V2", value: str = "int64", **attrs: Any) -> Any:
        def build() -> list[Run]:
            path = f"{SCRATCH}/vocabulary-{text.encode().hex()}"
            table = call(f"HashTable{version}", key_dtype=tf.string, value_dtype=value)
            columns = {"key_index": -2, "value_index": -1} | attrs
            fill = call(f"InitializeTableFromTextFile{version}", table, path, **columns)
            keys = ["a", "b", "c", "a\r", "\ufeffa", "a,1", " b "]
            found = call(f"LookupTableFind{version}", table, keys, values(value))
            size = call(f"LookupTableSize{version}", table)
            write = call("WriteFile", path, text)
            return [
                Run(targets=write),
                Run(targets=fill),
                Run([found, size]),
                Run(call("ReadFile", path)),
            ]

        return graph(f"vocabulary {text!r} {value} {attrs}", build)

    for text in ["a\nb\nc\n", "a\r\nb\r\n", "a\nb", "\ufeffa\nb\n", "\ra\n b \n\r"]:
        yield lookup(text)
    for text in ["a\r\r\nb\r", "b\na\r", "a\rb\nc"]:
        yield lookup(text)
    yield lookup("a\nb\n", version="", offset=10)
    yield lookup("a\nb\n\n", vocab_size=2)
    for value in ["int32", "int64", "float32", "float64", "string"]:
        yield lookup(
            "a,1,x\nb, -2\n", value=value, key_index=0, value_index=1, delimiter=",", offset=5
        )
    yield from (lookup(text).fails() for text in ["", "a\n\nb\n", "a\n\r\n", "a\nb\na\n"])
    yield from (lookup("a\nb\n", vocab_size=size).fails() for size in [0, 3])
    yield from (lookup(text, key_index=0, value_index=1).fails() for text in ["a\n", "a\tx\n"])
    yield lookup("a\n", value="string").fails()
    yield lookup("a\n", delimiter=", ").fails()
    yield from (op("ReadFile", path).fails() for path in ["missing", CHECKPOINTS, "nfs://a/b"])


def checkpoints() -> Cases:
    def restore(prefix: str, name: str, part: str, dtype: str) -> Any:
        return op("RestoreV2", f"{CHECKPOINTS}/{prefix}", [name], [part], dtypes=[dtype])

    for part in ["", "100 3 68,4:1,2", "100 3 70,30:0,1", "100 3 -:2,1"]:
        yield restore("parts", "grid", part, "int16")
    yield restore("whole", "words", "", "string")
    yield restore("parts", "gappy", "4 1,1", "int32")
    yield restore("whole", "floats", "2 2 -:1,1", "float32")
    yield restore("whole", "empty", "", "float64")
    yield restore("parts", "gappy", "", "int32").fails()
    yield restore("missing", "floats", "", "float32").fails()
    yield restore("whole", "missing", "", "float32").fails()
    yield restore("whole", "floats", "", "float64").fails()
    for part in ["3 2 -:-", "2 2 1,2:-", "2 2 -", "2 2 0,0:-", "junk"]:
        yield restore("whole", "floats", part, "float32").fails()
    yield op("RestoreV2", "p", ["a", "b"], ["", ""], dtypes=["int32"]).fails()
    yield op("SaveV2", f"{SCRATCH}/bad", ["a", "a"], ["", ""], [1, 2]).fails()
    yield op("SaveV2", f"{SCRATCH}/bad", ["a"], ["4 0,2"], [floats(3)]).fails()
    yield op("MergeV2Checkpoints", ["missing"], f"{SCRATCH}/bad").fails()
    yield op("ShardedFilename", "part", 3, 120000)
    yield op("ShardedFilename", "part", [3], 4).fails()
    yield graph("saved, merged and restored", round_trip, *[values(dtype, 2) for dtype in ALL])


def round_trip(*tensors: Any) -> Any:
    # Several replays may run at once.
    prefix = tf.strings.join([SCRATCH, "/", tf.as_string(tf.timestamp(), precision=9)])
    shards = [call("ShardedFilename", prefix, shard, 2) for shard in range(2)]
    names = [tensor.dtype.name for tensor in tensors]
    saves = [
        call(
            "SaveV2",
            shards[0],
            [*names, "cut"],
            [""] * len(names) + ["4 2,2"],
            [*tensors, tensors[0]],
        ),
        call("SaveV2", shards[1], ["cut"], ["4 0,2"], [-tensors[0]]),
    ]
    with tf.control_dependencies(saves):
        merge = call("MergeV2Checkpoints", shards, prefix, delete_old_dirs=False)
    with tf.control_dependencies([merge]):
        dtypes = [tensor.dtype for tensor in [*tensors, tensors[0]]]
        return call("RestoreV2", prefix, [*names, "cut"], [""] * len(dtypes), dtypes=dtypes)
