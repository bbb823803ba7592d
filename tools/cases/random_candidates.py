"""The samplers of sampled losses."""

from itertools import product
from typing import Any

from cases.harness import Cases, ints, op

SEEDS = {"seed": 3, "seed2": 11}
KINDS = ["Uniform", "LogUniform", "LearnedUnigram", "ThreadUnsafeUnigram"]


def cases() -> Cases:
    truths, sizes = ints(3, 2, high=8, dtype="int64"), {"num_true": 2, "num_sampled": 6, **SEEDS}
    for kind, unique, most in product(KINDS, [False, True], [8, 13, 1000]):
        name = f"{kind}CandidateSampler"
        yield op(name, truths, **sizes, unique=unique, range_max=most).each_within(1e-6)
    yield op("AllCandidateSampler", truths % 6, **sizes, unique=True)
    unigrams = [5.0, 1.0, 0.5, 9.0, 2.0, 2.0, 7.0, 0.25]
    variants: list[dict[str, Any]] = [
        {"range_max": 8},
        {"range_max": 10, "num_reserved_ids": 2, "distortion": 0.75},
        {"range_max": 8, "num_shards": 2, "shard": 1, "unigrams": unigrams * 2},
    ]
    for unique, attrs in product([False, True], variants):
        all_attrs: dict[str, Any] = {"unigrams": unigrams, **attrs}
        yield op(
            "FixedUnigramCandidateSampler", truths, **sizes, unique=unique, **all_attrs
        ).each_within(1e-6)
    yield op(
        "FixedUnigramCandidateSampler",
        truths,
        **sizes,
        unique=False,
        range_max=9,
        unigrams=unigrams,
    ).fails()
    yield op("FixedUnigramCandidateSampler", truths, **sizes, unique=False, range_max=8).fails()
    yield op("UniformCandidateSampler", truths % 2, **sizes, unique=True, range_max=3).fails()
    yield op("UniformCandidateSampler", truths + 9, **sizes, unique=False, range_max=8).fails()
    yield op("UniformCandidateSampler", truths[:, :1], **sizes, unique=False, range_max=8).fails()
    yield op("UniformCandidateSampler", truths[0], **sizes, unique=False, range_max=8).fails()
