"""The rules for sparse and ragged tensors. Most hold only for inputs that are malformed."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from cases.harness import Array

from .conditions import exceeds_int32, has_negative_zero
from .draft import Draft
from .rule import ANY, Rule


def _named(draft: Draft) -> list[tuple[str, list[Array]]]:
    names = [arg.name for arg in draft.signature.input_arg] if draft.signature else []
    return list(zip(names, draft.arguments, strict=False))


def _inputs(draft: Draft, word: str) -> list[Array]:
    return [x for name, group in _named(draft) if word in name for x in group]


def _parts(draft: Draft) -> Iterator[tuple[Array, Array, Array]]:
    named = _named(draft)
    for indices, values, shapes in zip(named, named[1:], named[2:], strict=False):
        if "indices" in indices[0] and "values" in values[0]:
            yield from zip(indices[1], values[1], shapes[1], strict=False)


def _has_misfit(draft: Draft) -> bool:
    return any(x.shape != (*values.shape, *shape.shape) for x, values, shape in _parts(draft))


def _has_stray(draft: Draft) -> bool:
    return _has_misfit(draft) or any(((x < 0) | (x >= dims)).any() for x, _, dims in _parts(draft))


def _has_repeat(draft: Draft) -> bool:
    matrices = [x.tolist() for x in _inputs(draft, "indices") if x.ndim == 2]
    return any(len(set(map(tuple, rows))) < len(rows) for rows in matrices)


def _has_disorder(draft: Draft) -> bool:
    matrices = [x.tolist() for x in _inputs(draft, "indices") if x.ndim == 2]
    return any(a >= b for rows in matrices for a, b in pairwise(rows))


def _has_unfit_weights(draft: Draft) -> bool:
    pairs = zip(_inputs(draft, "weights"), _inputs(draft, "values"), strict=True)
    return any(weights.size not in (0, values.size) for weights, values in pairs)


def _has_bad_splits(draft: Draft) -> bool:
    return any(x.ndim != 1 or (x[1:] < x[:-1]).any() for x in _inputs(draft, "splits"))


def _has_bad_partitions(draft: Draft) -> bool:
    """Of RaggedTensorToTensor. Row ids do not say how many rows there are."""
    counts: tuple[int, ...] = draft.tensors[1].shape[:1]
    levels = zip(draft.attrs["row_partition_types"], draft.arguments[3], strict=False)
    for kind, x in reversed(list(levels)):
        if kind == "ROW_SPLITS":
            rises = x.ndim == 1 and x.size and x[0] == 0 and np.array_equal(x, np.sort(x))
            fits, counts = rises and counts in ((), (x[-1],)), (x.size - 1,)
        else:
            fits, counts = kind != "VALUE_ROWIDS" or counts in ((), x.shape), ()
        if not fits or (x < 0).any():
            return True
    return False


SPARSE_RULES = [
    Rule("We take a batch of no matrices", "DenseToCSRSparseMatrix", error="Variant input 0"),
    Rule(
        "TensorFlow's shapes forget that a batch of one stretches",
        "SparseMatrixMatMul",
        cause="we infer",
    ),
    Rule(
        "We refuse what TensorFlow factors wrongly",
        "SparseMatrixSparseCholesky",
        cause="repeated or out|not positive",
    ),
    Rule("TensorFlow reads past such parts", "RaggedCross", _has_misfit, cause="must be"),
    Rule(
        "TensorFlow takes weights of another length on trust",
        "(Sparse|Ragged)Bincount",
        _has_unfit_weights,
        cause="weights .* do not fit",
    ),
    Rule(
        "TensorFlow makes up rows for splits that fall, or that its shape function would refuse",
        "Ragged(Bincount|CountSparseOutput|Gather|TensorToSparse)",
        _has_bad_splits,
        cause="row splits must rise|must have rank 1",
    ),
    Rule(
        "TensorFlow drops or makes up values that the rows do not fit",
        "RaggedTensorToTensor",
        lambda draft: draft.signature and _has_bad_partitions(draft),
        cause="row splits must rise|must have rank 1|row ids do not fit|a size cannot be",
    ),
    Rule(
        "TensorFlow lets an index that is out of bounds land on another element",
        "SparseReduce(Sum|Max)",
        _has_stray,
        cause="of the result is outside",
    ),
    Rule("The order of equal indices is open", "Sparse(Concat|Reorder|Softmax)", _has_repeat),
    Rule("These merge lists that must be in order", "SparseAddGrad|EditDistance", _has_disorder),
    Rule(
        "We skip the encoding of rows for a loop that never runs",
        "RaggedTensorToVariant",
        lambda draft: not draft.signature and draft.tensors[0].size == 1,
        error="Invalid ragged splits",
        cause="optimize: true.* got Ok",
    ),
    Rule(
        "The caller vouches for the indices",
        "SetSize|.*ToSparseSetOperation",
        lambda draft: (
            draft.attrs.get("validate_indices") is False
            and (_has_stray(draft) or _has_disorder(draft))
        ),
        cause=ANY,
    ),
    Rule(
        "TensorFlow reads the threshold as the type of the values",
        "SparseAdd",
        lambda draft: draft.signature and draft.tensors[6].dtype != draft.tensors[1].real.dtype,
        cause="output",
    ),
    Rule("Either zero is the greater", "SparseSparse(Max|Min)imum", has_negative_zero),
    Rule(
        "Without indices, TensorFlow leaves the result unwritten",
        "SparseSegment.*Grad",
        lambda draft: draft.signature and not draft.tensors[1].size,
    ),
    Rule(
        "TensorFlow keeps 32 bits of a number of rows",
        "SparseCountSparseOutput|SparseSegment.*",
        lambda draft: any(map(exceeds_int32, _inputs(draft, "segment") + _inputs(draft, "shape"))),
        cause=ANY,
    ),
    Rule(
        "TensorFlow keeps 32 bits of a negative value, and may not see it",
        "DenseBincount",
        lambda draft: draft.signature and (draft.tensors[0] < -(2**31)).any(),
        cause="must be non-negative",
    ),
    Rule(
        "TensorFlow's sizes overflow",
        ".*CountSparseOutput",
        lambda draft: any((x == 2**63 - 1).any() for x in draft.tensors if x.dtype == np.int64),
        cause="output 2",
    ),
]
