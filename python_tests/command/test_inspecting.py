"""`weir show`, `weir check` and `weir bench`."""

import json
import shutil

import pytest

from python_tests.binding import MODELS
from python_tests.command.running import (
    BAD_MODEL,
    DIGITS,
    KEYED,
    LINEAR,
    RUN_FAILED,
    UNSUPPORTED,
    USAGE,
    refusal,
    report,
    values,
    weir,
)


def placeholder(name, dtype):
    attr = f'attr {{ key: "dtype" value {{ type: {dtype} }} }}'
    return f'node {{ name: "{name}" op: "Placeholder" {attr} }}'


def model_of(folder, nodes, inputs, outputs):
    """A model with one signature, whose `inputs` and `outputs` give each key its TensorInfo."""
    tensors = [("inputs", inputs), ("outputs", outputs)]
    entries = [
        f'{role} {{ key: "{key}" value {{ {it} }} }}'
        for role, infos in tensors
        for key, it in infos.items()
    ]
    signature = f'signature_def {{ key: "predict" value {{ {" ".join(entries)} }} }}'
    graph = f'meta_info_def {{ tags: "custom" }} graph_def {{ {" ".join(nodes)} }} {signature}'
    (folder / "saved_model.pbtxt").write_text(f"meta_graphs {{ {graph} }}")
    return folder


def dense(name, dtype="DT_FLOAT"):
    return f'name: "{name}" dtype: {dtype}'


@pytest.mark.parametrize("subcommand", [[], ["show"], ["check"], ["run"], ["bench"]])
def test_help(subcommand):
    assert "--json" in weir(*subcommand, "--help").stdout
    assert "Usage" in weir(*subcommand, code=USAGE).stderr


@pytest.mark.parametrize("subcommand", ["show", "check", "run", "bench"])
def test_a_folder_that_is_no_model(subcommand):
    failure = report(subcommand, LINEAR / "variables", code=BAD_MODEL)["error"]
    assert failure["code"] == "NOT_FOUND" and "one folder further up" in failure["message"]


def test_show():
    [graph] = report("show", LINEAR)["graphs"]
    x = {"name": "serving_default_x:0", "dtype": "float32", "shape": [None, 3]}
    assert graph["tags"] == ["serve"] and list(graph["signatures"]) == [
        "serving_default",
        "set_bias",
    ]
    assert graph["signatures"]["serving_default"]["inputs"] == {"x": x}
    assert sorted(variable["shape"] for variable in graph["variables"]) == [[2], [3, 2]]
    assert graph["ops"]["MatMul"] == 1
    text = weir("show", LINEAR).stdout
    assert "input   x  float32  [?, 3]" in text and "2 variables with 8 elements" in text


def test_tags():
    legacy = MODELS / "legacy"
    assert len(report("show", legacy)["graphs"]) == 3
    assert len(report("show", legacy, "--tags", "gpu,serve")["graphs"]) == 1
    assert values(legacy, "[1, 0, 0]", "--tags", "train", "--fetch", "y") == {"y": [[3, -6]]}
    assert "train" in refusal(BAD_MODEL, "check", legacy, "--tags", "other")


@pytest.mark.parametrize("name", ["keyed", "legacy", "linear_text", "sharded", "vocabulary"])
def test_check_passes(name):
    checked = report("check", MODELS / name)
    assert checked["runnable"] and checked["missing"] == []


def test_check_lists_all_that_a_run_lacks(tmp_path):
    nodes = [
        placeholder("text", "DT_STRING"),
        'node { name: "print" op: "PrintV2" input: "text" '
        'attr { key: "output_stream" value { s: "file:///x" } } }',
        'node { name: "hash" op: "SdcaFprint" input: "text" input: "^print" }',
        'node { name: "unused" op: "TPUOrdinalSelector" }',
    ]
    model = model_of(
        tmp_path, nodes, {"text": dense("text", "DT_STRING")}, {"y": dense("hash", "DT_INT64")}
    )
    checked = report("check", model, code=UNSUPPORTED)
    found = [(it["op"], it["signatures"]) for it in checked["missing"]]
    assert not checked["runnable"] and found == [
        ("PrintV2", ["predict"]),
        ("SdcaFprint", ["predict"]),
    ]
    assert "SdcaFprint" in refusal(UNSUPPORTED, "run", model, '"a"')


def test_check_names_other_packages(tmp_path):
    ops = ["Addons>Gelu", "RegexSplitWithOffsets", "Homemade", "SdcaFprint"]
    model = model_of(
        tmp_path, [f'node {{ name: "n{at}" op: "{op}" }}' for at, op in enumerate(ops)], {}, {}
    )
    text = weir("check", model, code=UNSUPPORTED).stdout
    assert all(word in text for word in [*ops, "tensorflow-addons", "tensorflow-text"])
    assert report("show", model)["graphs"][0]["ops"] == dict.fromkeys(ops, 1)
    assert "Homemade" in refusal(UNSUPPORTED, "run", model)


@pytest.mark.parametrize(("part", "phrase"), [("assets", "words.txt"), ("variables", "weights")])
def test_check_finds_missing_files(tmp_path, part, phrase):
    model = shutil.copytree(MODELS / "vocabulary", tmp_path / "model")
    shutil.rmtree(model / part)
    assert phrase in weir("check", model, code=BAD_MODEL).stdout


def test_sparse_inputs_and_an_output_that_is_an_input(tmp_path):
    nodes = [
        placeholder("i", "DT_INT64"),
        placeholder("v", "DT_FLOAT"),
        placeholder("s", "DT_INT64"),
    ]
    parts = 'indices_tensor_name: "i" values_tensor_name: "v" dense_shape_tensor_name: "s"'
    model = model_of(
        tmp_path, nodes, {"x": f"dtype: DT_FLOAT coo_sparse {{ {parts} }}"}, {"y": dense("v:0")}
    )
    assert values(model, "x/indices=[[1]]", "x/values=[7]", "x/dense_shape=[3]") == {"y": [7]}


def test_bench(tmp_path):
    trace = tmp_path / "trace.json"
    timed = report(
        "bench", DIGITS, "--shape", "4,8,8,1", "--runs", 20, "--top", 99, "--trace", trace
    )
    assert timed["runs"] == 20 and timed["inputs"] == {"image": [4, 8, 8, 1]}
    latencies = [timed["latency_ms"][name] for name in ["min", "p50", "p90", "p99", "max"]]
    assert latencies == sorted(latencies) and latencies[0] > 0
    assert sum(step["share"] for step in timed["steps"]) == pytest.approx(1)
    # The sums of products in the two convolutions and the dense layer of examples/digits/train.py.
    flops = 2 * 4 * (8 * 8 * 16 * 9 + 6 * 6 * 24 * 9 * 16 + 10 * 3 * 3 * 24)
    counted = sum((step["gflops_per_second"] or 0) * step["ms"] * 1e6 for step in timed["steps"])
    assert counted == pytest.approx(flops, rel=0.01)
    events = [event for event in json.loads(trace.read_text())["traceEvents"] if event["ph"] == "X"]
    assert sum(event["args"]["flops"] for event in events) == flops
    assert all(
        a["ts"] + a["dur"] <= b["ts"] + 0.01 for a, b in zip(events, events[1:], strict=False)
    )


def test_bench_makes_up_the_other_inputs():
    timed = report("bench", KEYED, "count=[1, 2, 3]", "--runs", 1)
    assert timed["inputs"] == {"count": [3], "pair": [3, 2], "word": [3]}
    assert "--shape x=" in refusal(USAGE, "bench", KEYED, "--signature", "echo")
    assert "made-up" in refusal(
        RUN_FAILED, "bench", KEYED, "--shape", "pair=2,2", "--shape", "count=3"
    )
