"""What the families of tf.data share."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.python.data.ops import dataset_ops
from tensorflow.python.data.util import structure

from cases._state import call, step
from cases.harness import Case, Run, graph

Dataset = tf.data.Dataset
NUMBER = tf.TensorSpec([], tf.int64)


def form(spec: Any) -> dict[str, Any]:
    types, shapes = structure.get_flat_tensor_types(spec), structure.get_flat_tensor_shapes(spec)
    return {"output_types": types, "output_shapes": shapes}


def wrapped(variant: Any, spec: Any = NUMBER) -> Any:
    return dataset_ops._VariantDataset(variant, spec)


def stage(name: str, *inputs: Any, spec: Any = NUMBER, **attrs: Any) -> Any:
    """The dataset of op `name`, whose elements are like `spec`."""
    tensors = [getattr(item, "_variant_tensor", item) for item in inputs]
    return wrapped(call(name, *tensors, **form(spec), **attrs), spec)


def function(body: Callable[..., Any], *specs: Any) -> Any:
    def flat(*arguments: Any) -> Any:
        result = body(*arguments)
        return getattr(result, "_variant_tensor", result)

    return tf.function(flat, autograph=False).get_concrete_function(*specs)


def reading(dataset: Any, count: int) -> list[Run]:
    """Starts an iterator, and asks it for `count` elements."""
    # TensorFlow's rewrites fail on some of its older ops.
    options = tf.data.Options()
    options.autotune.enabled = options.experimental_optimization.apply_default_optimizations = False
    dataset, attrs = dataset.with_options(options), form(dataset.element_spec)
    iterator = call("IteratorV2", shared_name="", container="", **attrs)
    start = step(call("MakeIterator", dataset._variant_tensor, iterator))
    size = Run(call("DatasetCardinality", dataset._variant_tensor))
    return [start, *[Run(call("IteratorGetNext", iterator, **attrs))] * count, size]


def drained(name: str, count: int, build: Callable[..., Any], *arguments: Any) -> Case:
    """Reads `count` elements, of which at least one must fail or be past the end."""
    return graph(name, lambda *inputs: reading(build(*inputs), count), *arguments).fails()
