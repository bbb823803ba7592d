"""The rules for quantized ops."""

from .conditions import has_huge
from .draft import Draft
from .rule import ANY, Rule

RANGED = "Quantized.*|Requantiz.*|QuantizeDownAndShrinkRange"
UNIFORM = "Uniform(De|Re)?[qQ]uantize.*"


def has_extreme_integers(draft: Draft) -> bool:
    wide = (x.view("int32") for x in draft.tensors if x.itemsize == 4 and x.dtype.kind != "f")
    return any((abs(x.astype("int64")) > 2**30).any() for x in wide)


QUANTIZED_RULES = [
    Rule("We take a bound in a vector of one", RANGED, error="rank 0|scalar"),
    Rule(
        "We take tensors without elements",
        f"{RANGED}|{UNIFORM}",
        error="cannot be 0|non-negative|some elements",
    ),
    Rule(
        "We refuse several bounds, of which TensorFlow reads one", RANGED, cause="must be scalars"
    ),
    Rule("We normalize a single channel", "QuantizedBatchNorm.*", error="at least a"),
    Rule(
        "We step along any axis",
        "Quantized(Conv2D|...Pool)",
        error="does not yet support|only supports",
    ),
    Rule("We refuse a range that is empty or reversed", RANGED, cause="range is empty"),
    Rule("We refuse two ways to align pixels at once", "QuantizedResizeBilinear", cause="exclude"),
    Rule(
        "C leaves it undefined what integer this gives",
        f"{RANGED}|{UNIFORM}",
        has_huge,
        cause=ANY,
    ),
    Rule("TensorFlow's differences overflow", UNIFORM, has_extreme_integers),
]
