"""An untrusted model reads its own folder alone, writes nothing, and keeps to its budget."""

import os
import shutil

import numpy as np
import pytest

from python_tests.binding import MODELS, Model, call, ffi, tf
from python_tests.command.running import BAD_MODEL, LINEAR, USAGE, refusal, values, weir
from python_tests.failures import fails
from python_tests.safety.drawing import (
    FLOAT,
    INT32,
    STRING,
    constant,
    kind,
    kinds,
    placeholder,
    strings,
    text,
    write_saved_model,
)
from python_tests.wire import field, node, number, shape

MB = 1 << 20
X, Y = np.float32([[1, 0, 0]]), [[11, 18]]
LINES = {"output_types": kinds(STRING), "output_shapes": field(1, shape([]))}

# The node `done` follows a use of the file `path`, or gives what it held.
READS = {
    "ReadFile": node("done", "ReadFile", "path"),
    "a dataset's thread": constant("empty", "")
    + constant("one", 1)
    + node("lines", "TextLineDataset", "path", "empty", "one")
    + node("ahead", "PrefetchDataset", "lines", "one", **LINES)
    + node("done", "DatasetToSingleElement", "ahead", **LINES),
    "a table": node("table", "HashTableV2", key_dtype=kind(tf.TF_INT64), value_dtype=kind(STRING))
    + node(
        "fill",
        "InitializeTableFromTextFileV2",
        *("table", "path"),
        key_index=number(3, -1),
        value_index=number(3, -2),
    )
    + constant("key", 0)
    + node(
        "done",
        "LookupTableFindV2",
        *("table", "key", "path", "^fill"),
        Tin=kind(tf.TF_INT64),
        Tout=kind(STRING),
    ),
}
WRITES = {
    "WriteFile": node("write", "WriteFile", "path", "path"),
    "SaveV2": constant("names", ["x"])
    + constant("slices", [""])
    + node("write", "SaveV2", "path", "names", "slices", "path", dtypes=kinds(STRING)),
    "summaries": node("writer", "SummaryWriter")
    + constant("zero", np.int32(0))
    + constant("suffix", "")
    + node("write", "CreateSummaryFileWriter", "writer", "path", "zero", "zero", "suffix"),
}


def untrusted(budget=0):
    model = Model()
    tf.WEIR_SetUntrusted(model.options, budget)
    return model


@pytest.fixture
def folder(tmp_path):
    """A model's folder with links in it, beside a secret and a folder whose name starts alike."""
    folder = tmp_path / "model"
    for path in (folder / "assets/own", tmp_path / "secret", tmp_path / "model2/secret"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(path.name)
    links = {"inner": "assets/own", "up": "../secret", "far": tmp_path / "secret", "door": ".."}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    return folder


@pytest.mark.parametrize("reader", READS)
def test_a_model_reads_only_its_own_folder(folder, reader):
    write_saved_model(folder, placeholder("path", STRING) + READS[reader])

    def read(model, path):
        return model.load(folder).run("done", path=strings(path)).item()

    for own in ["assets/own", "inner", "assets/../assets/./own"]:
        assert read(untrusted(), f"file://{folder}/{own}") == b"own"
    for way in ["../secret", "up", "far", "door/secret", "assets/../../secret", "../model2/secret"]:
        for path in (f"{folder}/{way}", os.path.relpath(folder) + f"/{way}"):
            assert read(Model(), path) == b"secret"
            with fails("PERMISSION_DENIED", phrase="reads only its own folder"):
                read(untrusted(), path)
    with fails("PERMISSION_DENIED"):
        read(untrusted(), folder.parent / "model2/secret")


def test_a_model_cannot_tell_what_exists_outside(folder):
    graph = placeholder("path", STRING) + READS["ReadFile"] + node("found", "MatchingFiles", "path")
    model = untrusted().load(write_saved_model(folder, graph))
    for way in ["../absent", "../model2/../model/inner", "../absent/../model/inner"]:
        with fails("PERMISSION_DENIED"):
            model.run("done", path=strings(f"{folder}/{way}"))
    for pattern in ["../*", "door/*", "do*/se*", "../secret", "up"]:
        assert model.run("found", path=strings(f"{folder}/{pattern}")).tolist() == []
    found = model.run("found", path=strings(f"{folder}/as*/*")).tolist()
    assert found == [bytes(folder / "assets/own")]


def test_a_graph_has_no_folder_and_constants_are_not_read_ahead(folder):
    path = str(folder / "assets/own")
    mapped = {"dtype": kind(tf.TF_UINT8), "shape": shape([3]), "memory_region_name": text(path)}
    graph = constant("path", path) + READS["ReadFile"] + node("mapped", "ImmutableConst", **mapped)
    for fetch in ("done", "mapped"):
        assert Model().import_graph(graph).run(fetch).size > 0
        with fails("PERMISSION_DENIED"):
            untrusted().import_graph(graph).run(fetch)


def test_importing_a_graph_reads_no_file_to_compute_its_facts(tmp_path):
    (tmp_path / "words").write_text("a\nb\n")
    sizes = {"new_vocab_offset": number(3, 0), "num_new_vocab": number(3, 2)}
    graph = constant("path", str(tmp_path / "words"))
    graph += node("places", "GenerateVocabRemapping", "path", "path", **sizes)
    assert Model().import_graph(graph).run("places").tolist() == [0, 1]
    with fails("PERMISSION_DENIED"):
        untrusted().import_graph(graph).run("places")

    # A FileDescriptorSet with a message M that has an int32 x.
    x = field(1, b"x") + number(3, 1) + number(4, 1) + number(5, 5)
    (tmp_path / "set").write_bytes(
        field(1, field(1, b"m") + field(4, field(1, b"M") + field(2, x)))
    )
    schema = {"message_type": text("M"), "descriptor_source": text(str(tmp_path / "set"))}
    schema |= {"field_names": field(1, b""), "output_types": kinds()}
    graph = constant("bytes", [""]) + node("sizes", "DecodeProtoV2", "bytes", **schema)
    assert Model().import_graph(graph).run("sizes").shape == (1, 0)
    with fails("PERMISSION_DENIED"):
        untrusted().import_graph(graph).run("sizes")


@pytest.mark.parametrize("writer", WRITES)
def test_a_model_writes_nothing(tmp_path, writer):
    graph = constant("path", str(tmp_path / "new")) + WRITES[writer]
    write_saved_model(tmp_path, graph + node("done", "Identity", "path", "^write", T=kind(STRING)))
    with fails("PERMISSION_DENIED", phrase="changes no files"):
        untrusted().load(tmp_path).run("done")
    assert os.listdir(tmp_path) == ["saved_model.pb"]
    Model().load(tmp_path).run("done")
    assert len(os.listdir(tmp_path)) > 1


@pytest.mark.parametrize(
    "part",
    [
        "saved_model.pb",
        "assets/words.txt",
        "variables",
        "variables/variables.index",
        "variables/variables.data-00000-of-00001",
    ],
)
def test_a_load_follows_no_link_that_leads_out(tmp_path, part):
    folder = shutil.copytree(MODELS / "vocabulary", tmp_path / "model")
    (tmp_path / "latest").symlink_to(folder)
    untrusted().load(tmp_path / "latest")
    (folder / part).symlink_to((folder / part).rename(tmp_path / "moved"))
    Model().load(folder)
    with fails("PERMISSION_DENIED", phrase="reads only its own folder"):
        untrusted().load(folder)


def test_a_model_in_memory_is_confined_too(tmp_path):
    graph = placeholder("path", STRING) + READS["ReadFile"]
    encoded = (write_saved_model(tmp_path, graph) / "saved_model.pb").read_bytes()
    names, contents = [ffi.new("char[]", b"saved_model.pb")], [ffi.from_buffer(encoded)]
    for name in (b"ram://guest", b"ram://host"):
        call(tf.WEIR_MountFiles, name, names, contents, [len(encoded)], 1)
    model = untrusted().load("ram://guest")
    assert model.run("done", path=strings("ram://guest/saved_model.pb")).item() == encoded
    for other in ("ram://host", "ram://guest/../host", tmp_path):
        with fails("PERMISSION_DENIED"):
            model.run("done", path=strings(f"{other}/saved_model.pb"))
    for name in (b"ram://guest", b"ram://host"):
        call(tf.WEIR_UnmountFiles, name)


def test_a_model_keeps_only_so_many_files_open(folder):
    def graph(count):
        """One line from each of so many readers."""
        parts = {"output_types": kinds(*[STRING] * count)}
        parts["output_shapes"] = field(1, shape([]) * count)
        return b"".join(
            [
                constant("path", str(folder / "assets/own")),
                constant("empty", "") + constant("one", 1),
                node("lines", "TextLineDataset", "path", "empty", "one"),
                node("all", "ZipDataset", *["lines"] * count, N=number(3, count), **parts),
                node("done", "DatasetToSingleElement", "all", **parts),
            ]
        )

    model = untrusted().load(write_saved_model(folder, graph(256)))
    assert [model.run("done").item() for _ in range(2)] == [b"own"] * 2
    with fails("RESOURCE_EXHAUSTED", phrase="at most 256 files open"):
        untrusted().load(write_saved_model(folder, graph(257))).run("done")


def test_an_untrusted_session_has_no_network():
    model = untrusted()
    tf.TF_SetTarget(model.options, b"grpc://127.0.0.1:1")
    with fails("PERMISSION_DENIED", phrase="another task"):
        model.import_graph(constant("x", 1))


FILLING = (
    placeholder("size", INT32)
    + constant("one", np.float32(1))
    + node("ones", "Fill", "size", "one", T=kind(FLOAT))
)


def test_each_session_has_a_budget_of_its_own_and_gets_back_what_is_freed():
    small, large = (untrusted(budget).import_graph(FILLING) for budget in (16 * MB, 64 * MB))
    for _ in range(20):
        with fails("RESOURCE_EXHAUSTED", phrase=f"of the {16 * MB} in its memory budget"):
            small.run("ones", size=np.int32([5 * MB]))
        assert small.run("ones", size=np.int32([3 * MB])).sum() == 3 * MB
        assert large.run("ones", size=np.int32([5 * MB])).size == 5 * MB


def test_state_that_grows_by_small_steps_meets_the_budget():
    types = {"key_dtype": kind(tf.TF_INT64), "value_dtype": kind(STRING)}
    entry = {"Tin": kind(tf.TF_INT64), "Tout": kind(STRING)}
    graph = node("table", "MutableHashTableV2", **types) + placeholder("key", tf.TF_INT64)
    graph += node("value", "AsString", "key", T=kind(tf.TF_INT64), width=number(3, 1000))
    graph += node("put", "LookupTableInsertV2", "table", "key", "value", **entry)
    graph += node("size", "LookupTableSizeV2", "table", "^put")
    model, sizes = untrusted(8 * MB).import_graph(graph), []
    with fails("RESOURCE_EXHAUSTED", phrase="memory budget"):
        for start in range(0, 20_000, 10):
            sizes.append(model.run("size", key=np.arange(start, start + 10)))
    assert 2000 < sizes[-1] < 8 * MB // 1000


def test_outputs_count_as_the_copies_that_the_host_gets():
    graph = placeholder("size", INT32) + constant("word", "x" * MB)
    model = untrusted(16 * MB).import_graph(
        graph + node("all", "Fill", "size", "word", T=kind(STRING))
    )
    assert model.run("all", size=np.int32([4])).size == 4
    with fails("RESOURCE_EXHAUSTED", phrase="the outputs have"):
        model.run("all", size=np.int32([100_000]))


def test_a_graph_that_is_larger_than_its_file_meets_the_budget(tmp_path):
    write_saved_model(tmp_path, b"".join(node(f"n{index}", "NoOp") for index in range(20_000)))
    with fails("RESOURCE_EXHAUSTED", phrase="memory budget"):
        untrusted(4 * MB).load(tmp_path)


def test_weights_count_from_the_first_byte(tmp_path):
    write_saved_model(tmp_path, constant("w", np.ones(4 * MB, np.float32)))
    with fails("RESOURCE_EXHAUSTED", phrase="memory budget"):
        untrusted(8 * MB).load(tmp_path)
    assert untrusted(96 * MB).load(tmp_path).run("w").size == 4 * MB


def test_the_environment_covers_programs_that_know_nothing_of_it(monkeypatch):
    monkeypatch.setenv("WEIR_UNTRUSTED", "yes")
    monkeypatch.setenv("WEIR_MEMORY_BUDGET", str(16 * MB))
    model = Model().load(LINEAR)
    assert model.run("StatefulPartitionedCall", serving_default_x=X).tolist() == Y
    with fails("RESOURCE_EXHAUSTED"):
        Model().import_graph(FILLING).run("ones", size=np.int32([5 * MB]))
    with fails("PERMISSION_DENIED", phrase="a server"):
        call(tf.TF_NewServer, b"", 0)
    with fails("PERMISSION_DENIED", phrase="fine-tuning"):
        call(tf.WEIR_LoadTrainableModel, ffi.NULL, bytes(LINEAR), ffi.NULL, 0)
    monkeypatch.setenv("WEIR_MEMORY_BUDGET", "16M")
    with fails("INVALID_ARGUMENT", phrase="WEIR_MEMORY_BUDGET"):
        Model().load(LINEAR)
    monkeypatch.setenv("WEIR_UNTRUSTED", "0")
    assert Model().import_graph(FILLING).run("ones", size=np.int32([5 * MB])).size == 5 * MB


def test_the_command_has_flags_for_it():
    assert values(LINEAR, "x=[[1, 0, 0]]", "--untrusted") == {"y": Y}
    tight = "--untrusted", "--memory-budget", 1000
    assert "memory budget" in refusal(BAD_MODEL, "run", LINEAR, "x=[[1, 0, 0]]", *tight)
    weir("run", LINEAR, "x=[[1, 0, 0]]", *tight[1:], code=USAGE)


@pytest.mark.parametrize("command", [["show"], ["show", "--tags", "serve"], ["check"]])
def test_a_look_at_a_model_is_confined_too(tmp_path, command):
    folder = shutil.copytree(LINEAR, tmp_path / "model")
    weir(*command, folder, "--untrusted")
    (folder / "saved_model.pb").symlink_to((folder / "saved_model.pb").rename(tmp_path / "moved"))
    weir(*command, folder)
    assert "reads only its own folder" in refusal(BAD_MODEL, *command, folder, "--untrusted")
