"""Records small SavedModels and checkpoints from real TensorFlow, and the models' answers."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

ROOT = Path(__file__).resolve().parent.parent
MODELS = ROOT / "fixtures/models"
ANSWERS = ROOT / "crates/weir/tests/saved_model/answers"
CHECKPOINTS = ROOT / "crates/io/tests/fixtures"

v1 = tf.compat.v1
WEIGHTS = np.array([[1, -2], [0.5, 4], [-3, 0.25]], np.float32)
BIAS = np.array([10, 20], np.float32)
VOCABULARY = "weir\ndam\nlock\n"
FEEDS = {
    "x": np.array([[1, 2, 3], [-1, 0.5, 0]], np.float32),
    "words": np.array([b"lock", b"river", b"weir"], object),
}


def linear(folder: Path, _: Path) -> None:
    model = tf.Module()
    model.weights, model.bias = tf.Variable(WEIGHTS), tf.Variable(BIAS)
    serve = tf.function(lambda x: {"y": x @ model.weights + model.bias})
    set_bias = tf.function(lambda bias: {"bias": model.bias.assign(bias)})
    signatures = {
        "serving_default": serve.get_concrete_function(tf.TensorSpec([None, 3])),
        "set_bias": set_bias.get_concrete_function(tf.TensorSpec([2])),
    }
    tf.saved_model.save(model, folder, signatures)


def linear_text(folder: Path, words: Path) -> None:
    linear(folder, words)
    binary = folder / "saved_model.pb"
    model = SavedModel.FromString(binary.read_bytes())
    (folder / "saved_model.pbtxt").write_text(text_format.MessageToString(model))
    binary.unlink()


def vocabulary(folder: Path, words: Path) -> None:
    model = tf.Module()
    columns = tf.lookup.TextFileIndex
    source = tf.lookup.TextFileInitializer(
        str(words), tf.string, columns.WHOLE_LINE, tf.int64, columns.LINE_NUMBER
    )
    model.ids = tf.lookup.StaticVocabularyTable(source, num_oov_buckets=1)
    model.counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    model.counts.insert(["weir", "river"], tf.constant([7, 9], tf.int64))
    model.embedding = tf.Variable(np.vstack([WEIGHTS, BIAS]))

    def serve(words: Any) -> dict[str, Any]:
        ids = model.ids.lookup(words)
        vectors = tf.gather(model.embedding, ids)
        return {"ids": ids, "vectors": vectors, "counts": model.counts.lookup(words)}

    signature = tf.function(serve).get_concrete_function(tf.TensorSpec([None], tf.string))
    tf.saved_model.save(model, folder, signature)


def keyed(folder: Path) -> None:
    model = tf.Module()
    model.total = tf.Variable([1.0, 2.0])

    def serve(pair: Any, count: Any, word: Any) -> dict[str, Any]:
        scaled = pair * tf.cast(count, tf.float32)[:, None]
        return {"scaled": scaled, "shouted": tf.strings.upper(word)}

    def loop(x: Any) -> dict[str, Any]:
        return {"y": tf.map_fn(lambda row: tf.sort(row) + tf.cumsum(row), x)}

    def signature(function: Any, *inputs: Any) -> Any:
        return tf.function(function).get_concrete_function(*inputs)

    spec, half = tf.TensorSpec, tf.constant(0.5)
    signatures = {
        "serving_default": signature(
            serve, spec([None, 2]), spec([None], tf.int32), spec([None], tf.string)
        ),
        "accumulate": signature(lambda x: {"total": model.total.assign_add(x)}, spec([2])),
        "echo": signature(lambda x: {"y": x}, spec(None, tf.float64)),
        "length": signature(lambda file: {"y": tf.strings.length(file)}, spec([None], tf.string)),
        "loop": signature(loop, spec([None, 3])),
        "picture": signature(lambda x: {"y": x}, spec([None, 2, 4, 3])),
        "planes": signature(lambda x: {"y": x}, spec([None, 3, None, None], tf.uint8)),
        "positive": signature(lambda x: {"y": x[x > 0]}, spec([None])),
        "shifted": tf.function(lambda x, by=half: {"y": x + by}, [spec([None]), spec([])]),
    }
    tf.saved_model.save(model, folder, signatures)
    (folder / "fingerprint.pb").unlink(missing_ok=True)


def signatures_of(inputs: dict[str, Any], outputs: dict[str, Any]) -> dict[str, Any]:
    return {"serving_default": v1.saved_model.predict_signature_def(inputs, outputs)}


def legacy(folder: Path, words: Path, as_text: bool = False) -> None:
    builder = v1.saved_model.Builder(str(folder))
    for factor, tags in [(1.0, ["serve"]), (2.0, ["serve", "gpu"]), (3.0, ["train"])]:
        with tf.Graph().as_default(), v1.Session() as session:
            x = v1.placeholder(tf.float32, [None, 3], "x")
            weights = v1.Variable(WEIGHTS, name="weights", use_resource=False)
            y = tf.multiply(x @ weights, factor, name="y")
            asset = tf.constant(str(words), name="asset")
            text = v1.Variable("", name="text", use_resource=False, collections=[])
            session.run(weights.initializer)
            init = tf.group(v1.assign(text, tf.io.read_file(asset)), name="init")
            v1.add_to_collection("legacy_init_op", init)
            signatures = signatures_of({"x": x}, {"y": y, "text": tf.identity(text)})
            if tags == ["serve"]:
                builder.add_meta_graph_and_variables(session, tags, signatures, [asset])
            else:
                builder.add_meta_graph(tags, signatures, [asset])
        if as_text:
            break
    builder.save(as_text)


def legacy_text(folder: Path, words: Path) -> None:
    legacy(folder, words, as_text=True)


def sharded(folder: Path, _: Path) -> None:
    config = v1.ConfigProto(device_count={"CPU": 2})
    devices = iter(["/cpu:0", "/cpu:1"])

    def place(node: Any) -> str:
        return next(devices) if node.type == "VariableV2" and "part" in node.name else node.device

    with tf.Graph().as_default(), v1.Session(config=config) as session:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        with v1.device(place):
            weights = v1.get_variable(
                "weights",
                WEIGHTS.shape,
                initializer=tf.constant(WEIGHTS),
                partitioner=v1.fixed_size_partitioner(2),
                use_resource=False,
            )
        bias = v1.Variable(BIAS, name="bias", collections=[v1.GraphKeys.LOCAL_VARIABLES])
        y = tf.add(x @ weights.as_tensor(), bias, name="y")
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            signatures_of({"x": x}, {"y": y}),
            clear_devices=True,
            main_op=v1.local_variables_initializer(),
        )
        builder.save()


def stateless(folder: Path, _: Path) -> None:
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        y = tf.add(x @ WEIGHTS, BIAS, name="y")
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures_of({"x": x}, {"y": y}))
        builder.save()


def answers_of(folder: Path, tags: list[str]) -> dict[str, Any]:
    """Named MODEL/TAGS/OUTPUT."""
    with tf.Graph().as_default(), v1.Session() as session:
        signature = v1.saved_model.load(session, tags, str(folder)).signature_def["serving_default"]
        feeds = {info.name: FEEDS[name] for name, info in signature.inputs.items()}
        outputs = session.run({name: info.name for name, info in signature.outputs.items()}, feeds)
    return {f"{folder.name}/{','.join(tags)}/{name}": value for name, value in outputs.items()}


def save(prefix: Path, *tensors: tuple[str, str, Any]) -> None:
    """Each tensor comes after its name and its slice."""
    prefix.parent.mkdir(parents=True, exist_ok=True)
    names, slices, values = zip(*tensors, strict=True)
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=names,
        shape_and_slices=slices,
        tensors=[tf.constant(value) for value in values],
    )


def record_models(scratch: Path) -> None:
    # A TensorFlow 1 graph keeps this path, so it must be the same on every machine.
    words = Path("words.txt")
    (scratch / words).write_text(VOCABULARY)
    makers: list[Callable[[Path, Path], None]]
    makers = [linear, linear_text, vocabulary, legacy, legacy_text, sharded, stateless]
    answers = dict(FEEDS)
    for make in makers:
        folder = MODELS / make.__name__
        shutil.rmtree(folder, ignore_errors=True)
        make(folder, words)
        (folder / "fingerprint.pb").unlink(missing_ok=True)
        answers |= answers_of(folder, ["serve"])
    shutil.rmtree(MODELS / "keyed", ignore_errors=True)
    keyed(MODELS / "keyed")
    for tags in [["serve", "gpu"], ["train"]]:
        answers |= answers_of(MODELS / "legacy", tags)
    save(ANSWERS, *[(name, "", value) for name, value in answers.items()])


def record_checkpoints(scratch: Path) -> None:
    """crates/io/tests/checkpoint.rs spells out the same tensors."""
    save(
        CHECKPOINTS / "whole",
        ("floats", "", np.array([[1.5, -2], [0, 8]], np.float32)),
        ("step", "", np.int64(-7)),
        ("empty", "", np.zeros([0, 3], np.float64)),
        ("words", "", [b"weir", b"", b"\xff\x00", b"x" * 200]),
    )
    grid = np.arange(300, dtype=np.int16).reshape(100, 3)
    save(
        scratch / "0",
        ("grid", "100 3 0,70:-", grid[:70]),
        ("names", "3 0,1", [b"a"]),
        ("gappy", "4 0,2", [1, 2]),
    )
    save(
        scratch / "1",
        ("grid", "100 3 70,30:0,1", grid[70:, :1]),
        ("grid", "100 3 70,30:1,2", grid[70:, 1:]),
        ("names", "3 1,2", [b"b", b"c"]),
    )
    tf.raw_ops.MergeV2Checkpoints(
        checkpoint_prefixes=[str(scratch / "0"), str(scratch / "1")],
        destination_prefix=str(CHECKPOINTS / "parts"),
        delete_old_dirs=False,
    )
    record_old_checkpoint()


def record_old_checkpoint() -> None:
    """Two shards of version 1."""
    grid = np.arange(12, dtype=np.float32).reshape(4, 3)
    tf.raw_ops.SaveSlices(
        filename=str(CHECKPOINTS / "old-0"),
        tensor_names=["grid", "words"],
        shapes_and_slices=["4 3 0,2:-", ""],
        data=[grid[:2], [b"weir", b""]],
    )
    tf.raw_ops.SaveSlices(
        filename=str(CHECKPOINTS / "old-1"),
        tensor_names=["grid"],
        shapes_and_slices=["4 3 2,2:-"],
        data=[grid[2:]],
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        record_checkpoints(Path(scratch))
        record_models(Path(scratch))


if __name__ == "__main__":
    main()
