"""The rules for variables and the ops that change them."""

from .rule import Rule

STATE_RULES = [
    Rule(
        "A dataset ends after it has come up short",
        "AssertCardinalityDataset",
        cause="End of sequence",
    ),
    Rule(
        "TensorFlow counts a last window that it drops",
        "SlidingWindowDataset",
        cause=r"got int64 \[\] ",
    ),
    Rule(
        "TensorFlow counts as many elements as a negative count says, which we take for all",
        "TakeDataset",
        lambda draft: any(x.dtype.kind == "i" and (x < -1).any() for x in draft.tensors),
        cause=r"got int64 \[\] \[-[12]\]",
    ),
    Rule("We index a batch without rows as any other", "Batch", error="input has only 1 dims"),
    Rule(
        "The newer table that answers for this one has a deleted key",
        "MutableDenseHashTable",
        error="Using the deleted_key",
    ),
    Rule("We check a component before its tuple is whole", "Barrier", cause="must have shape"),
    Rule(
        "At a bad index we change nothing, where TensorFlow changes other rows",
        ".*SparseApply.*|(Resource)?Scatter.*",
        error="out of range|is not in|does not index into",
        cause=r"run \d+: output",
    ),
    Rule("TensorFlow reads past short rows", "ResourceScatter.*", cause="do not fit a variable"),
    Rule(
        "We let nothing be scattered into a variable of too low a rank",
        "(Resource)?ScatterNd.+",
        lambda draft: len(draft.tensors) == 3 and not draft.tensors[1].size,
        error="must match dimensions",
        cause="got Ok",
    ),
    Rule(
        "We infer enough to refuse the gradient earlier",
        "Resource.*Apply.*",
        error="^InvalidArgumentError",
        cause="the import fails .*dimensions must be equal",
    ),
    Rule(
        "Before the first step, TensorFlow's result depends on the width of a row",
        ".*SparseApplyAdagradDA",
        lambda draft: (draft.tensors[-1] <= 0).any(),
    ),
    Rule(
        "Both trust the declared shape, which this graph's second assignment may belie",
        "ReadVariableOp",
        lambda draft: draft.start.name == "resource" and draft.tensors[0].shape != (2, 3),
        cause="we infer Fact",
    ),
]
