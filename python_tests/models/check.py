"""Weir gives the answers and static shapes that TensorFlow gave. Pytest runs this when asked to."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import combinations

import ml_dtypes
import numpy as np
import pytest

from benches.cache import TARGET
from python_tests.binding import Model
from python_tests.models import catalog

# The most that an answer may differ, as a share of its largest magnitude.
TOLERANCE = 1e-4
# One rounding of a 16-bit float is more than that, so these models get a few roundings.
ROUNDINGS = 4
HALVES = {"float16": np.float16, "mixed_float16": np.float16, "mixed_bfloat16": ml_dtypes.bfloat16}

pytestmark = pytest.mark.parametrize("name", catalog.names())


def folder(name):
    return TARGET / catalog.cache_entry(name)[0]


@cache
def recorded(name):
    return pickle.loads((folder(name) / catalog.ANSWERS).read_bytes())


def load(name):
    frozen = folder(name) / catalog.FROZEN_GRAPH
    if frozen.exists():
        return Model().import_graph(frozen.read_bytes())
    return Model().load(folder(name))


def tolerance(name):
    half = HALVES.get(name.split("/")[1])
    return ROUNDINGS * float(ml_dtypes.finfo(half).eps) if half else TOLERANCE


def error(answer, expected):
    assert (answer.dtype, answer.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biuOS" or not expected.any():
        return 0 if np.array_equal(answer, expected) else np.inf
    answer, expected = answer.astype(float), expected.astype(float)
    return np.abs(answer - expected).max() / np.abs(expected).max()


def test_answers_depend_on_the_input(name):
    """A model with flat outputs would let a wrong engine pass."""
    outputs = [np.asarray(value) for _, run in recorded(name)[0] for value in run.values()]
    rows = [row for output in outputs for row in np.atleast_1d(output)[:2]]
    pairs = [map(np.asarray, pair) for pair in combinations(rows, 2)]
    alike = [(a, b) for a, b in pairs if (a.dtype, a.shape) == (b.dtype, b.shape)]
    assert max(error(a, b) for a, b in alike) > max(2 * tolerance(name), 100 * TOLERANCE)


def test_static_shapes(name):
    model, (_, shapes) = load(name), recorded(name)
    assert {tensor: model.static_shape(tensor) for tensor in shapes} == shapes


@pytest.mark.parametrize("optimize", ["1", "0"], ids=["optimized", "plain"])
def test_answers(name, optimize, monkeypatch):
    monkeypatch.setenv("WEIR_OPTIMIZE", optimize)
    model = load(name)
    for run, (feeds, expected) in enumerate(recorded(name)[0]):
        for fetch, answer in zip(expected, model.run_all(expected, feeds), strict=True):
            wanted = np.asarray(expected[fetch])
            assert error(answer, wanted) <= tolerance(name), f"{fetch} in run {run}"


def test_concurrent_callers_get_the_same_bits(name):
    """A fresh model tells whether the runs have effects, which would make their order matter."""

    def bits(model, run):
        answers = model.run_all(run[1], run[0])
        return [it.tolist() if it.dtype == object else it.tobytes() for it in answers]

    runs, model = recorded(name)[0], load(name)
    alone = [bits(model, run) for run in runs]
    if [bits(model, run) for run in runs] != alone:
        fresh = load(name)
        assert [bits(fresh, run) for run in runs] == alone
        pytest.skip("its runs change its state")
    with ThreadPoolExecutor(4) as callers:
        assert list(callers.map(lambda run: bits(model, run), runs * 8)) == alone * 8
