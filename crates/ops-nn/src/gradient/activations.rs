//! The gradients of activations, biases and losses.

use weir_op::gradient::{Backward, Term, apply};

/// For an activation whose slope the op `slope` computes from its result.
pub fn from_result(op: &Backward<'_>, slope: &'static str) {
    op.give(0, || op.sibling(slope, [op.dy(), op.y()]).output());
}

/// For an activation whose slope the op `slope` computes from its input.
pub fn from_input(op: &Backward<'_>, slope: &'static str) {
    op.give(0, || op.sibling(slope, [op.dy(), op.x(0)]).output());
}

/// For an op that computes `slope * f(x)`. `derivative` is that of `f`.
pub fn of_slope(op: &Backward<'_>, derivative: for<'a> fn(Term<'a>) -> Term<'a>) {
    let [slope, x] = op.xs();
    op.give(0, || op.sibling(op.node().op(), [op.dy(), x]).output());
    op.give(1, || op.dy() * slope * derivative(x));
}

/// Like [`of_slope`], where `f` is a step.
pub fn of_gate(op: &Backward<'_>) {
    op.give(0, || op.sibling(op.node().op(), [op.dy(), op.x(1)]).output());
    op.give(1, || op.x(1).zeros());
}

pub fn bias_add(op: &Backward<'_>) {
    op.give(0, || op.dy());
    op.give(1, || op.sibling("BiasAddGrad", [op.dy()]).output());
}

pub fn bias_add_grad(op: &Backward<'_>) {
    op.give(0, || op.sibling("BiasAdd", [op.x(0).zeros(), op.dy()]).output());
}

pub fn softmax(op: &Backward<'_>) {
    op.give(0, || through_softmax(op.dy(), op.y()));
}

pub fn log_softmax(op: &Backward<'_>) {
    op.give(0, || op.dy() - op.dy().sum_keeping(-1) * op.y().exp());
}

/// The op's second output is the gradient of its first.
pub fn cross_entropy(op: &Backward<'_>) {
    let (logits, dy) = (op.x(0), op.dy().expand_dims(-1));
    let for_logits = || {
        let direct = dy * op.output(1);
        let curvature = |slope| through_softmax(slope, apply("Softmax", [logits]));
        op.upstream(1).map_or(direct, |slope| direct + curvature(slope))
    };
    if op.node().op().starts_with("Sparse") {
        return op.give(0, for_logits);
    }
    op.give_broadcast(0, for_logits);
    op.give_broadcast(1, || {
        let direct = dy * -apply("LogSoftmax", [logits]);
        op.upstream(1).map_or(direct, |slope| direct - slope)
    });
}

fn through_softmax<'a>(dy: Term<'a>, y: Term<'a>) -> Term<'a> {
    (dy - (dy * y).sum_keeping(-1)) * y
}

pub fn top_k(op: &Backward<'_>) {
    let last = op.x(0).rank() - 1;
    op.give(0, || op.dy().ungather(op.x(0), op.output(1), last, last));
}
