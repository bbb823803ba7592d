"""The rules for neural networks, collective ops, random numbers and quantization."""

import math

import numpy as np
import tensorflow as tf

from .conditions import ends_at_negative_zero, has_nan, has_nonfinite
from .draft import Draft
from .rule import ANY, Rule
from .tensors import is_inexact, plain

WINDOWS = ".*(Conv|Pool|Dilation).*"


def _steps(draft: Draft, name: str) -> list[int]:
    """The second versions of max pooling take their strides as the last input."""
    if name == "strides" and draft.signature and draft.signature.input_arg[-1].name == name:
        return list(draft.tensors[-1].flat)
    return list(draft.attrs.get(name, []))


def _steps_across_channels(draft: Draft) -> bool:
    axis = 1 if draft.attrs.get("data_format", "").startswith("NC") else -1
    lists = [_steps(draft, name) for name in ("strides", "rates")]
    return any(len(steps) > 1 and steps[axis] != 1 for steps in lists)


def _belies_format(draft: Draft) -> bool:
    return bool(draft.signature) and draft.tensors[0].ndim != len(draft.attr("data_format"))


def _has_no_softmax(draft: Draft) -> bool:
    """Minus infinity only rules a class out, unless it rules them all out."""
    return not np.isfinite(plain(draft.tensors[0]).max(-1, initial=-np.inf)).all()


def _has_tied_classes(draft: Draft) -> bool:
    ordered = np.sort(np.atleast_1d(draft.tensors[0]))
    return bool((ordered[..., 1:] == ordered[..., :-1]).any())


NETWORK_RULES = [
    # Windows
    Rule(
        "We take the layouts, dilations and types that TensorFlow's CPU kernels leave out",
        ".*(Conv|Pool).*|Xla.*Slice|TensorStridedSliceUpdate",
        error="only supports (ND?HWC|dilated rates)|unsupported operations|support dilation rates",
    ),
    Rule(
        "TensorFlow refused the graph only because it declares no shapes",
        "ApproxTopK|Fused.*PadConv2D|ParallelConcat|BatchToSpaceND|SpaceToBatchND",
        error=r"range of \[1, -2\]|must be rank -1|fully defined|block_shape must have rank 1",
    ),
    Rule(
        "How far a NaN spreads depends on whether padding and gaps are multiplied as zeros",
        ".*Conv.*Backprop.*|LRN.*",
        has_nonfinite,
    ),
    Rule(
        "TensorFlow multiplies the padding by a weight that is not finite",
        "DepthwiseConv2dNative",
        lambda draft: (
            draft.attrs.get("padding") in ("SAME", "EXPLICIT")
            and not np.isfinite(plain(draft.tensors[1])).all()
        ),
        cause="not NaN",
    ),
    Rule(
        "TensorFlow's depthwise kernels ignore the dilations that its shapes count",
        "DepthwiseConv2dNative.*",
        lambda draft: draft.attrs.get("dilations", [1] * 4) != [1] * 4,
        cause=ANY,
    ),
    Rule(
        "TensorFlow's kernels ignore a step across channels, which its shapes count",
        WINDOWS,
        _steps_across_channels,
        cause=r"(strides|rates) \[.*\] must be (1 for the batch|positive)",
    ),
    Rule(
        "TensorFlow adds a size and a stride in 32 bits",
        "Conv3D.*",
        lambda draft: max(_steps(draft, "strides"), default=0) > 2**31 - 2**17,
    ),
    Rule(
        "TensorFlow's fused kernel reads rows of the first image for the others",
        "Fused.*PadConv2D",
        lambda draft: draft.tensors[0].shape[:1] > (1,),
    ),
    Rule(
        "Unlike Conv2D, TensorFlow's fused kernel centres windows that leave pixels over",
        "Fused.*PadConv2D",
        lambda draft: max(_steps(draft, "strides"), default=0) > 2,
    ),
    Rule(
        "TensorFlow may leave the slope of a filter unwritten if there are no pixels",
        "Conv2DBackpropFilter",
        lambda draft: any(not x.size for x in draft.tensors),
    ),
    Rule(
        "TensorFlow does not check that a slope fits the original, and may read past either",
        "AvgPool(3D)?Grad|FractionalAvgPoolGrad|ResizeBilinearGrad",
        cause="but the output has|not that of the windows|cannot be resized to",
    ),
    Rule(
        "TensorFlow does not check the windows that it is given",
        "Fractional.*Grad",
        cause="has none of",
    ),
    # Layers
    Rule(
        "A long sum stalls in TensorFlow, which rounds each step to 16 bits",
        "BiasAddGrad|.*BackpropFilter|ResizeNearestNeighborGrad",
        lambda draft: any(
            is_inexact(x) and x.itemsize == 2 and math.prod(x.shape[:-1]) > 300
            for x in draft.tensors
        ),
    ),
    Rule(
        "TensorFlow leaves the reserved outputs unwritten unless it trains on some pixels",
        "FusedBatchNorm(V.)?",
        lambda draft: draft.signature and not (draft.attr("is_training") and draft.tensors[0].size),
        written=3,
    ),
    Rule(
        "TensorFlow takes a rank other than the one that it infers from the format",
        "FusedBatchNorm.*",
        _belies_format,
        cause="we infer Fact|the rank of data_format",
    ),
    Rule(
        "TensorFlow leaves two axes of empty volumes joined",
        "FusedBatchNormGradV3",
        lambda draft: draft.tensors[0].ndim == 5 and not draft.tensors[0].size,
        cause="for node:0, which is",
    ),
    Rule(
        "TensorFlow reads the start of a vector that is too long",
        "BatchNormWithGlobalNormalization(Grad)?",
        cause=r"input \d+ has shape",
    ),
    Rule(
        "The ops that answer for this one flatten its sizes", "TileGrad", cause="must be a vector"
    ),
    Rule(
        "We find the slope of a filter that has groups too",
        "Conv2DBackpropFilter",
        error="filter_size does not have enough elements",
        cause="got Ok",
    ),
    Rule("We take the channels first too", "FusedBatchNormGrad.*", error="only support NHWC"),
    Rule(
        "TensorFlow infers that an unknown size is 1, though it may broadcast",
        "SoftmaxCrossEntropyWithLogits|RandomIndexShuffle",
        cause=r"we infer .* and TensorFlow \[(\S+, ?)?1\b",
    ),
    Rule(
        "NaN has no place in an order",
        "TopK(V2)?|ApproxTopK|NthElement|FractionalMaxPool|MaxPool3D",
        has_nan,
    ),
    Rule("Any order will do", "TopK(V2)?", lambda draft: draft.attrs.get("sorted") is False),
    # Sequences
    Rule(
        "TensorFlow does not check the shapes of the states and weights, and may read past them",
        "BlockLSTMGrad.*",
        cause=r"input \d+ has shape",
    ),
    Rule(
        "TensorFlow leaves the slopes of the weights unwritten if the states are empty",
        "BlockLSTMGrad.*",
        lambda draft: draft.signature and not draft.tensors[2].size,
    ),
    Rule("Such logits give no probabilities", "CTCLoss", _has_no_softmax),
    Rule("Such logits rank no paths", "CTCBeamSearchDecoder", _has_no_softmax, cause=ANY),
    Rule(
        "Which of two equally likely paths stays in the beam is open",
        "CTCBeamSearchDecoder",
        _has_tied_classes,
        cause=r"output \d",
    ),
    # Collective ops
    Rule(
        "In the run after an abort, the first versions of the ops blame TensorFlow itself",
        "Collective(Reduce|Gather|Bcast(Send|Recv))",
        error="aborted by: Shape mismatch",
        cause="run 1: .*Shape mismatch.*expected status code 13",
    ),
    # Random numbers and quantization
    Rule(
        "TensorFlow reads past its keys unless the rounds are an even number from 4",
        "RandomIndexShuffle",
        lambda draft: draft.attrs.get("rounds", 4) not in range(4, 1001, 2),
        cause="rounds must be",
    ),
    Rule(
        "From 2^30 on, TensorFlow's points overflow and are negative",
        "SobolSample",
        lambda draft: sum(int(x.sum()) for x in draft.tensors[1:]) + 1 >= 2**30,
    ),
    Rule(
        "For one channel, TensorFlow gives scalars where it infers vectors",
        "QuantizeV2",
        lambda draft: draft.attrs.get("axis", -1) >= 0 and draft.tensors[1].size == 1,
        cause=r"for node:1, which is float \[\]",
    ),
    Rule(
        "TensorFlow's shapes ask for a range for each channel, and its kernel refuses one",
        "QuantizeAndDequantizeV[24]",
        lambda draft: draft.attrs.get("axis", -1) >= 0 and draft.attrs.get("range_given"),
        error="input_m(in|ax) must be a scalar",
        cause="got Ok",
    ),
    Rule(
        "In measuring a range, TensorFlow loses some of the numbers that come before a NaN",
        "QuantizeAndDequantize(V.)?",
        lambda draft: has_nan(draft) and not (draft.signature and draft.attr("range_given")),
    ),
    Rule(
        "Which of two zeros ends a measured range depends on the order of the search",
        "QuantizeAndDequantize(V.)?",
        ends_at_negative_zero,
        cause=r"is -?0\.0, not -?0\.0$",
    ),
    Rule("We quantize a scalar too", "QuantizeAndDequantizeV3", error="Input Dimensions: 0"),
    Rule(
        "What TensorFlow makes of a NaN depends on its position",
        "QuantizeV2",
        lambda draft: has_nan(draft) and draft.attrs.get("T") in (tf.qint8, tf.qint16),
    ),
]
