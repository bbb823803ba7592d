//! Rounding is taken to have slope one, so a gradient passes wherever the input is in its range.

use weir_op::gradient::Backward;

/// `backward` is the op that gives the gradient of each input.
pub fn within(op: &Backward<'_>, backward: &'static str) {
    let inputs = op.inputs();
    let slopes = op.sibling(backward, [&[op.dy()], &inputs[..]].concat()).list(inputs.len());
    slopes.into_iter().enumerate().for_each(|(at, slope)| op.give(at, || slope));
}

/// Masking a gradient is linear, and its own adjoint.
pub fn within_again(op: &Backward<'_>) {
    let [_, x, least, greatest] = op.xs();
    op.give(0, || op.sibling(op.node().op(), [op.dy(), x, least, greatest]).output());
}
