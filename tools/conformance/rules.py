"""Where a mutant's answer may differ from TensorFlow's, and why. A panic is never allowed."""

import re

import numpy as np

from .conditions import (
    casts_out_of_range,
    ends_at_negative_zero,
    exceeds_int32,
    has_complex_overflow,
    has_huge,
    has_nonfinite,
    has_tied_scores,
    has_two_zeros,
    is_damaged,
)
from .draft import Draft
from .network_rules import NETWORK_RULES
from .numeric_rules import NUMERIC_RULES
from .quantized_rules import QUANTIZED_RULES
from .rule import ANY, Rule
from .sparse_rules import SPARSE_RULES
from .state_rules import STATE_RULES
from .tensors import is_inexact

POLES = [0, 1, -1, 1j, -1j]


RULES = [
    Rule("We may do what TensorFlow's CPU kernels cannot", error="^Unimplemented|No OpKernel"),
    Rule("The two have different amounts of memory", error="^ResourceExhausted"),
    Rule("TensorFlow blames itself for a mistake that it did not check for", error="^Internal"),
    Rule(
        "Which parts of a complex result are NaN and which infinite depends on the formula",
        when=lambda draft: draft.rounds and has_complex_overflow(draft),
    ),
    Rule("TensorFlow has no code for the type", error="Unsupported data type|for XLA_CPU_JIT"),
    # Arrays and control flow
    Rule(
        "TensorFlow hashes the bits of a narrow float",
        "ListDiff|Unique.*",
        has_two_zeros,
        cause=ANY,
    ),
    Rule(
        "TensorFlow reads 32 bits of the bounds",
        "MatrixBandPart",
        lambda draft: draft.signature and any(map(exceeds_int32, draft.tensors[1:])),
        cause=ANY,
    ),
    Rule("Both trust the declared shape", "PlaceholderWithDefault", cause="we infer Fact"),
    Rule("We skip a node without outputs or effects", "Unpack", error="must equal 0"),
    Rule(
        "We let nothing be scattered into a tensor of too low a rank",
        "TensorScatter.*",
        lambda draft: draft.signature and not draft.tensors[1].size,
        error="Inner dimensions",
    ),
    Rule(
        "TensorFlow takes a variable of no elements as initialized",
        "VariableV2",
        lambda draft: any(not x.size for x in draft.tensors),
        cause="is uninitialized",
    ),
    Rule(
        "Grappler regroups the sums inside TensorFlow's functions",
        "PartitionedCall",
        lambda draft: draft.start.name == "deep calls",
    ),
    Rule(
        "In TensorFlow's functions, Grappler's fused product of no terms loses its bias",
        "(Stateful)?PartitionedCall",
        lambda draft: "cuDNN" in draft.start.name and not draft.tensors[0].size,
    ),
    Rule(
        "TensorFlow leaves the elements unwritten",
        "FakeParam|Empty",
        lambda draft: not draft.attrs.get("init"),
    ),
    Rule(
        "TensorFlow loses strings", "ParallelConcat", lambda draft: draft.tensors[0].dtype == object
    ),
    Rule("A size of -1 is the rest, even of one part", "SplitV", error="only one output"),
    Rule(
        "We refuse a bad size even with nothing to batch", "BatchFunction", cause="max_batch_size"
    ),
    Rule(
        "We infer enough to refuse the product earlier",
        "MatMul",
        error="size-incompatible",
        cause="the import fails",
    ),
    Rule(
        "In Winograd's method, a NaN or infinity spoils its whole tile",
        "Conv2D",
        lambda draft: has_nonfinite(draft) and any(x.shape[-1:] >= (16,) for x in draft.tensors),
    ),
    # Mathematics
    Rule(
        "C leaves a float that does not fit an integer undefined",
        "Cast",
        lambda draft: (draft.signature or "Cast" in draft.start.name) and casts_out_of_range(draft),
    ),
    Rule(
        "TensorFlow infers a rank that shapes which do not broadcast would belie",
        "(Not)?Equal",
        lambda draft: draft.signature and not draft.attr("incompatible_shape_error"),
        cause="we infer <unknown>",
    ),
    Rule(
        "TensorFlow gives NaN for an infinite double",
        "Erf",
        lambda draft: draft.tensors[0].dtype == np.float64 and has_nonfinite(draft),
    ),
    Rule(
        "TensorFlow reads 32 bits of the axis, whatever its type",
        "ArgM(ax|in)",
        lambda draft: (
            draft.signature and (draft.tensors[1].itemsize < 4 or exceeds_int32(draft.tensors[1]))
        ),
        cause=ANY,
    ),
    Rule(
        "The sums of narrow integers overflow in TensorFlow",
        "EuclideanNorm|SegmentMean",
        lambda draft: draft.tensors[0].dtype.kind in "iu",
        cause="got u?int(8|16|32) .* element",
    ),
    Rule(
        "At a pole, the signs and NaNs of a complex result depend on the formula",
        "Inv|Reciprocal|Rsqrt|Log|Log1p|Atanh?|Pow|(Real)?Div|Xlog.*|Xdivy",
        lambda draft: any(x.dtype.kind == "c" and np.isin(x, POLES).any() for x in draft.tensors),
    ),
    Rule("The order of a product decides what overflows", "(Sigmoid|Tanh|Rsqrt)Grad", has_huge),
    Rule(
        "A long sum stalls in TensorFlow, which rounds each step to 16 bits",
        "Cum(sum|prod)|Sum|Mean|Prod|EuclideanNorm|.*Segment(Sum|Mean|Prod)",
        lambda draft: any(
            is_inexact(x) and x.itemsize == 2 and x.size > 300 for x in draft.tensors
        ),
    ),
    # Text
    Rule(
        "We follow the WHATWG standard, and TensorFlow ICU",
        "Unicode(Decode.*|Transcode)",
        lambda draft: re.match("(?i)euc|gb|big5|shift", draft.attrs.get("input_encoding", "")),
        cause="output",
    ),
    Rule(
        "TensorFlow heeds only the first byte order mark of a tensor",
        "Unicode(Decode.*|Transcode)",
        lambda draft: (
            draft.attrs.get("input_encoding") in ("UTF-16", "UTF-32") and draft.tensors[0].size > 1
        ),
        cause="output|malformed|expected status",
    ),
    Rule(
        "We skip a parser that is asked for no feature",
        "Parse.*Example.*",
        cause=r"optimize: true.* got Ok\(\[\]\)",
    ),
    Rule("TensorFlow finds no feature if a key is repeated", "Parse.*Example.*", cause="for twice"),
    Rule(
        "An empty batch lacks no feature",
        "ParseSequenceExample.*",
        lambda draft: draft.tensors[0].shape == (0,),
        error="Inconsistent max number of elements",
    ),
    Rule(
        "TensorFlow leaves the print of a row of no strings unwritten",
        "Fingerprint",
        lambda draft: draft.tensors[0].dtype == object and not draft.tensors[0].size,
    ),
    Rule(
        "We never write a lone surrogate",
        "Unicode(Encode|Transcode)",
        lambda draft: 0xD800 <= draft.attrs.get("replacement_char", 0) < 0xE000,
    ),
    Rule("Of two bad axes, either may be blamed", "ReduceJoin", error="Duplicate", cause="outside"),
    Rule(
        "For a single record, TensorFlow gives an unwritten scalar as the splits between records",
        "ParseSequenceExampleV2",
        lambda draft: not draft.tensors[0].ndim,
        cause=r"we infer .* which is int(32|64) \[\] ",
    ),
    Rule("We limit the padding", "StringNGrams", cause="tokens is more than 4096"),
    Rule(
        "Without splits, TensorFlow still gives a string",
        "StringNGrams",
        lambda draft: draft.signature and not draft.tensors[1].size,
        cause="output 0",
    ),
    # Images and summaries
    Rule(
        "Eigen's least and greatest of a NaN are open",
        "RGBToHSV|Adjust(Hue|Saturation)",
        has_nonfinite,
    ),
    Rule("No overlap is defined for such boxes", ".*NonMaxSuppression.*", has_huge, cause="output"),
    Rule("Only some boxes fail on an empty image", "DrawBoundingBoxes.*", error="clamp is less"),
    Rule("The order of equal scores is open", "CombinedNonMaxSuppression", has_tied_scores),
    Rule(
        "No pixel lies at a coordinate that is not finite",
        "ScaleAndTranslate.*|ImageProjectiveTransform.*",
        lambda draft: any(not np.isfinite(x).all() for x in draft.tensors if 0 < x.ndim < 3),
    ),
    Rule("The noise has no seed", "ExtractGlimpseV2", lambda draft: not draft.signature),
    Rule(
        "TensorFlow does not check that the slope fits the original",
        "(ResizeBicubic|ScaleAndTranslate)Grad",
        cause="cannot (become|resize)",
    ),
    Rule("Deflate leaves the bytes open", "EncodePng|ImageSummary", lambda draft: draft.signature),
    Rule("Damaged coefficients overflow the transform", "Decode.*Jpeg", is_damaged),
    Rule("TensorFlow reads past an empty tensor", "WriteScalarSummary", cause=r"got shape \[0\]"),
    Rule(
        "We drop malformed metadata, and TensorFlow keeps what it read of it",
        "TensorSummaryV2",
        cause=r'got string \[\] \[b".*J\\0"\], but',
    ),
    Rule("We write a bound of -0 as 0", ".*HistogramSummary", ends_at_negative_zero),
    *NETWORK_RULES,
    *NUMERIC_RULES,
    Rule("We decode an empty batch of messages", "DecodeProtoV2", error="at least one value"),
    Rule("We refuse a key that no field can have", "DecodeProtoV2", cause="invalid key value"),
    Rule(
        "We refuse a negative count",
        "EncodeProto|FixedUnigram.*",
        cause="values, not -|cannot be -",
    ),
    *QUANTIZED_RULES,
    *SPARSE_RULES,
    *STATE_RULES,
]


def leaves_values_open(draft: Draft) -> bool:
    rules = [rule for rule in RULES if (rule.error, rule.cause, rule.written) == (None,) * 3]
    return any(rule.covers(draft, "") for rule in rules)


def written_outputs(draft: Draft) -> int | None:
    """None for all."""
    return next((rule.written for rule in RULES if rule.written and rule.covers(draft, "")), None)


def excuses(draft: Draft, error: str) -> list[str]:
    """Patterns for the differences that are allowed."""
    rules = [rule for rule in RULES if rule.error is not None or rule.cause is not None]
    return [rule.cause or ANY for rule in rules if rule.covers(draft, error)]
