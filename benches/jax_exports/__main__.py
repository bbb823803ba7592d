"""Time JAX exports beside TensorFlow, which compiles each for every batch size with XLA."""

import argparse
import sys
import time
from contextlib import ExitStack
from typing import Any

import numpy as np

from benches import engines
from benches.cache import cached, run_module
from benches.models import Source, serving_signature, tensor_names
from benches.race import race
from benches.report import print_table
from benches.samples import Tensors

MODELS = ["mlp", "convolutional", "transformer", "scan"]
BATCHES, TURNS = (1, 8, 64), 7
INT32 = 3


def exported(name: str) -> tuple[Source, Any]:
    """The model, and its signature."""
    folder = cached(
        f"models/jax_{name}",
        ["benches/jax_exports/models.py"],
        lambda draft: run_module("benches.jax_exports.models", name, draft),
    )
    signature = serving_signature(folder)
    return Source(folder, tensor_names(signature), sorted(signature.outputs)), signature


def sample(signature: Any, batch: int) -> Tensors:
    random, ((key, info),) = np.random.default_rng(batch), signature.inputs.items()
    shape = [batch, *(dim.size for dim in info.tensor_shape.dim[1:])]
    if info.dtype == INT32:
        return {key: random.integers(0, 1000, shape, np.int32)}
    return {key: random.standard_normal(shape, np.float32)}


def first_answer(engine: engines.Engine, inputs: Tensors) -> tuple[Tensors, float]:
    start = time.perf_counter()
    return engine.answer(inputs), time.perf_counter() - start


def rows(name: str, threads: int) -> list[list[str]]:
    print(f"Timing {name} on {threads} threads", file=sys.stderr)
    (source, signature), table = exported(name), []
    with ExitStack() as stack:
        ours = stack.enter_context(engines.weir(source, threads))
        theirs = stack.enter_context(engines.tensorflow(source, threads))
        for batch in BATCHES:
            inputs = sample(signature, batch)
            (answer, our_first), (expected, their_first) = (
                first_answer(engine, inputs) for engine in (ours, theirs)
            )
            error = engines.relative_error(answer, expected)
            assert error <= engines.TOLERANCE, f"{name} is off by {error} for a batch of {batch}"
            times = race({"weir": [ours.time], "tensorflow": [theirs.time]}, TURNS)
            figures = [f"{seconds * 1e3:.3f}" for seconds in times.values()]
            figures.append(f"{times['weir'] / times['tensorflow']:.2f}")
            figures += [f"{seconds * 1e3:.0f}" for seconds in (our_first, their_first)]
            table.append([name, str(threads), str(batch), *figures, f"{error:.0e}"])
    return table


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask bench-jax", description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help=f"of {', '.join(MODELS)}")
    heads = "Model, Threads, Batch, Weir, TensorFlow, Ratio, Weir first, TensorFlow first, Error"
    table = [heads.split(", ")]
    for name in parser.parse_args().models:
        table += [row for threads in (1, 2) for row in rows(name, threads)]
    print_table("Median time of a run in ms, and that of the first run of each batch size.", table)


if __name__ == "__main__":
    main()
