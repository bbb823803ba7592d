"""The ops that read and write files."""

from functools import partial
from typing import Any

import tensorflow as tf

from cases._state import SCRATCH, call, enter_replay_folder
from cases.harness import ALL, Cases, Run, array, floats, graph, ints, op, values

CHECKPOINTS = "../io/tests/fixtures"


def cases() -> Cases:
    enter_replay_folder()
    yield from vocabularies()
    yield from checkpoints()
    yield from old_checkpoints()
    yield from remappings()
    yield from patterns()
    yield from constants()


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

    def fed_words(version: str, words: Any, keys: Any) -> list[Run]:
        path = tf.Variable(fresh_path())
        table = call(f"HashTable{version}", key_dtype=tf.string, value_dtype=tf.int64)
        write = call("WriteFile", path, tf.strings.reduce_join(words, separator="\n"))
        columns = {"key_index": -2, "value_index": -1}
        fill = call(f"InitializeTableFromTextFile{version}", table, path, **columns)
        found = call(f"LookupTableFind{version}", table, keys, array(-1, "int64"))
        return [*(Run(targets=step) for step in (path.initializer, write, fill)), Run(found)]

    for version in ("", "V2"):
        words = array(["b", "a", "c d"]), array(["a", "c d", "e"])
        yield graph(f"vocabulary of fed words {version}", partial(fed_words, version), *words)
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


def fresh_path() -> Any:
    """Several replays may run at once."""
    return tf.strings.join([SCRATCH, "/", tf.as_string(tf.timestamp(), precision=9)])


def round_trip(*tensors: Any) -> Any:
    prefix = fresh_path()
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


def old_checkpoints() -> Cases:
    def saved(x: Any) -> Any:
        path = fresh_path()
        with tf.control_dependencies([call("Save", path, ["x", "first"], [x, x[0]])]):
            return [call("Restore", path, name, dt=x.dtype) for name in ["x", "first"]]

    def sliced(x: Any, second: str = "4 2 0,2:-") -> Any:
        path = fresh_path()
        shards = [call("ShardedFilename", path, shard, 2) for shard in range(2)]
        parts = zip(shards, ["4 2 2,2:-", second], [x, -x], strict=True)
        saves = [call("SaveSlices", shard, ["x"], [part], [y]) for shard, part, y in parts]
        with tf.control_dependencies(saves):
            pattern = call("ShardedFilespec", path, 2)
            return call("RestoreSlice", pattern, "x", "4 2 1,2:1,1", dt=x.dtype)

    for dtype in ALL:
        case = graph(f"saved as {dtype} in version 1", saved, values(dtype, 2, 3))
        yield case.fails() if dtype in ("bfloat16", "uint32", "uint64") else case
    yield graph("saved empty in version 1", saved, floats(2, 0))
    yield graph("slices in version 1", sliced, floats(2, 2))
    for part in ["4 2 1,2:-", "5 2 0,2:-", "4 2 0,1:-", "junk"]:
        yield graph(
            f"slice {part} in version 1", partial(sliced, second=part), floats(2, 2)
        ).fails()

    old = f"{CHECKPOINTS}/old-?"
    yield op("Restore", old, "words", dt="string")
    yield op("Restore", old, "grid", dt="float32", preferred_shard=1)
    yield from (op("RestoreSlice", old, "grid", part, dt="float32") for part in ["", "4 3 1,2:2,1"])
    yield op("RestoreV2", old, ["grid", "words"], ["4 3 1,3:-", ""], dtypes=["float32", "string"])
    yield op("Restore", old, "grid", dt="int32").fails()
    yield op("Restore", old, "missing", dt="int32").fails()
    yield op("RestoreSlice", old, "grid", "4 4 -:-", dt="float32").fails()
    for path in ["missing", "old-0", "whole.index", "whole.data-00000-of-00001"]:
        yield op("Restore", f"{CHECKPOINTS}/{path}", "grid", dt="float32").fails()
    yield op("Save", f"{SCRATCH}/bad", ["a", "b"], [1]).fails()
    yield op("Save", ["a", "b"], ["a"], [1]).fails()
    yield op("ShardedFilespec", "part", 7)
    yield op("ShardedFilespec", "part", [7]).fails()


def remappings() -> Cases:
    def words(new: str, old: str, start: int, count: int, **attrs: Any) -> Any:
        def build() -> Any:
            paths = [f"{SCRATCH}/words-{text.encode().hex()}" for text in [new, old]]
            writes = [call("WriteFile", *pair) for pair in zip(paths, [new, old], strict=True)]
            sizes = {"new_vocab_offset": start, "num_new_vocab": count}
            with tf.control_dependencies(writes):
                return call("GenerateVocabRemapping", *paths, **sizes, **attrs)

        return graph(f"remapping {new!r} {old!r} {start} {count} {attrs}", build)

    def matrix(rows: Any, columns: Any, fillers: int, name: str = "floats", /, **attrs: Any) -> Any:
        sizes = {"num_rows": len(rows), "num_cols": len(columns) or 2} | attrs
        path = f"{CHECKPOINTS}/whole"
        return op("LoadAndRemapMatrix", path, name, rows, columns, floats(fillers), **sizes)

    def fed_words(new: Any, old: Any) -> Any:
        paths = [f"{SCRATCH}/words-{name}" for name in ["new", "old"]]
        texts = [tf.strings.reduce_join(lines, separator="\n") for lines in [new, old]]
        writes = [call("WriteFile", *pair) for pair in zip(paths, texts, strict=True)]
        with tf.control_dependencies(writes):
            sizes = {"new_vocab_offset": 0, "num_new_vocab": 1}
            return call("GenerateVocabRemapping", *paths, **sizes), call("ReadFile", paths[0])

    yield graph("remapping of fed words", fed_words, array(["b", "a", "c"]), array(["a", "b"]))
    new, old = "a\nb\nc\nd\n", "d\nx\nb\n"
    yield from (words(new, old, *span) for span in [(0, 4), (1, 2), (4, 0)])
    yield words(new, old, 0, 4, old_vocab_size=2)
    yield words(new, old, 0, 4, old_vocab_size=4).fails()
    yield words(new, old, 2, 3).fails()
    yield words(new, "a\na\n", 0, 1).fails()
    yield words(new, "", 0, 1).fails()
    yield op("GenerateVocabRemapping", "no", "no", new_vocab_offset=0, num_new_vocab=1).fails()

    yield matrix([1, -1, 0], [], 2)
    yield matrix([1, -1, 0], [-1, 1, 0], 5, max_rows_in_memory=1)
    yield matrix([-1], [1], 1)
    yield matrix(ints(0, dtype="int64"), [], 0)
    yield from (matrix([1, -1], [], fillers).fails() for fillers in [1, 3])
    yield from (matrix(rows, [], 0).fails() for rows in [[0, 0], [2]])
    yield from (matrix([0], columns, 0).fails() for columns in [[1, 1], [2]])
    yield from (matrix([0], [], 0, **{size: 3}).fails() for size in ["num_rows", "num_cols"])
    yield from (matrix([0], [], 0, name).fails() for name in ["missing", "words"])


def patterns() -> Cases:
    names = ["whole.index", "none", "w*", "*.ind?x", "parts.data-0000[!0]*", "[o-p]*[[:digit:]]"]
    for pattern in [*names, "whole\\.index", "[", "none/*"]:
        yield op("MatchingFiles", f"{CHECKPOINTS}/{pattern}")
    yield op("MatchingFiles", "../io/t*/*/old-?")
    yield op("MatchingFiles", [f"{CHECKPOINTS}/{pattern}" for pattern in ["w*", "*.index"]])
    yield op("MatchingFiles", array([], "string"))
    yield op("MatchingFiles", "")
    yield op("MatchingFiles", [["*"]]).fails()


def constants() -> Cases:
    def constant(dtype: str, shape: Any, name: str = "parts.data-00000-of-00002") -> Any:
        path = f"{CHECKPOINTS}/{name}"
        return op("ImmutableConst", dtype=dtype, shape=shape, memory_region_name=path)

    yield from (constant(dtype, [2, 3]) for dtype in ["int16", "uint8", "int64"])
    yield constant("int32", [])
    yield constant("int32", [10_000]).fails()
    yield constant("int32", [1], "missing").fails()
    yield constant("string", [1]).fails()
