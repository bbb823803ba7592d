"""The gradients that Weir adds to a graph run in real TensorFlow, and equal TensorFlow's own."""

import importlib
import pickle
import subprocess
import sys
from dataclasses import astuple

import numpy as np
import pytest

from python_tests.examples import ROOT

TOOLS = ROOT / "tools"


def answers(graph_def, case, runs, optimize=True):
    import tensorflow as tf

    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = not optimize
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph_def), name="")
        inputs = {f"input{index}:0": item.value for index, item in enumerate(case.inputs)}
        results = [session.run((run.fetches, run.targets), inputs | run.feeds)[0] for run in runs]
    return [np.asarray(result, complex) for fetched in results for result in fetched]


@pytest.fixture(params=sorted(path.stem for path in TOOLS.glob("cases/*gradients*.py")))
def cases(request, monkeypatch):
    monkeypatch.syspath_prepend(TOOLS)
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    cases = importlib.import_module(f"cases.{request.param}").cases()
    return [case for case in cases if hasattr(case, "forward") and not case.should_fail]


def compare(case, graph_def, optimize=True):
    """Says how the results of `graph_def` differ from those that are recorded for the case."""
    theirs, runs = case.build()
    # TensorFlow's optimizer breaks its own gradient of one of the loops.
    expected = answers(theirs.SerializeToString(), case, runs, optimize=False)
    try:
        for got, wanted in zip(answers(graph_def(), case, runs, optimize), expected, strict=True):
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            slack = case.absolute + case.of_largest * largest
            np.testing.assert_allclose(got, wanted, case.relative, slack, strict=True)
    except Exception as error:
        return f"{case.name}: {error}\n"
    return ""


def test_recorded_gradients_are_those_of_a_gradient_tape(cases):
    from cases.harness.values import reseed

    def check(case):
        # A case may draw its weights as it is built.
        reseed(0)
        case.build()
        reseed(0)
        return compare(case, lambda: case.taped()[0].SerializeToString(), optimize=False)

    # A tape follows no reference variable, and no call that Python did not make as one.
    cases = [case for case in cases if case.name not in ("reference variable", "call by name")]
    failures = "".join(check(case) for case in cases if case.taped)
    assert not failures, failures


def test_exported_gradients_run_in_tensorflow(cases):
    # TensorFlow cannot add sparse matrices on a CPU.
    cases = [case for case in cases if case.name != "a matrix that is used twice"]
    jobs = [
        (stored.graph_def.SerializeToString(), [astuple(step) for step in stored.differentiations])
        for stored in (case.forward() for case in cases)
    ]
    command = [sys.executable, "-m", "python_tests.live.differentiate"]
    exported = subprocess.check_output(command, input=pickle.dumps(jobs), cwd=ROOT)

    pairs = zip(cases, pickle.loads(exported), strict=True)
    failures = "".join(compare(case, lambda ours=ours: ours) for case, ours in pairs)
    assert not failures, failures
