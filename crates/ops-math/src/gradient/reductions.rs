//! The gradients of reductions: along axes, running, and by segments.

use weir_core::{DType, axis_index};
use weir_graph::Attr;
use weir_op::gradient::{Backward, Call, Term, apply};

pub fn sum(op: &Backward<'_>) {
    op.give(0, || kept(op, op.dy()).broadcast_to(op.x(0).shape()));
}

pub fn mean(op: &Backward<'_>) {
    let (x, dy) = (op.x(0), op.dy());
    let count = x.size().floor_div(dy.size().maximum(1));
    op.give(0, || kept(op, dy / count.cast(dy.dtype())).broadcast_to(x.shape()));
}

/// The elements that tie for a minimum or maximum share its gradient.
pub fn reduced_extreme(op: &Backward<'_>) {
    let [x, axes] = op.xs();
    let won = x.equals(kept(op, op.y())).cast(x.dtype());
    op.give(0, || won / won.sum_keeping(axes) * kept(op, op.dy()));
}

pub fn norm(op: &Backward<'_>) {
    op.give(0, || op.x(0) * kept(op, op.dy() / op.y()));
}

/// Multiplies what comes before each element by what comes after: dividing would fail on a zero.
pub fn prod(op: &Backward<'_>) {
    let (x, axes) = (op.x(0), axes(op));
    let (shape, rest) = (x.shape(), apply("ListDiff", [x.rank().range(), axes]));
    let order = Term::join(&[axes, rest]);
    let sizes = [axes, rest].map(|part| shape.gather(part, 0).product(0));
    let matrix = x.transpose(order).reshape(Term::pack(sizes));
    let beside = |reverse| {
        let running =
            Call::new("Cumprod", [matrix, x.scalar(0)]).with("exclusive", Attr::Bool(true));
        running.with("reverse", Attr::Bool(reverse)).output()
    };
    let others = (beside(false) * beside(true)).reshape(shape.gather(order, 0));
    let others = others.transpose(apply("InvertPermutation", [order]));
    op.give(0, || kept(op, op.dy()) * others.conj());
}

fn axes<'a>(op: &Backward<'a>) -> Term<'a> {
    op.x(1).cast(DType::I32).flattened().floor_mod(op.x(0).rank().maximum(1))
}

/// `reduced`, which is like the output, in a shape that broadcasts along the reduced axes.
fn kept<'a>(op: &Backward<'a>, reduced: Term<'a>) -> Term<'a> {
    let x = op.x(0);
    if op.attr("keep_dims") || op.y().static_shape().rank() == Some(0) {
        return reduced;
    }
    if let (Some(rank), Some(&[axis])) = (x.static_shape().rank(), op.x(1).fact().ints().as_deref())
        && let Ok(axis) = axis_index(axis, rank)
    {
        return reduced.expand_dims(axis as i32);
    }
    let axes = axes(op);
    let sizes = [x.rank().range(), axes, x.shape(), apply("OnesLike", [axes])];
    reduced.reshape(apply("DynamicStitch", sizes))
}

pub fn cumsum(op: &Backward<'_>) {
    op.give(0, || summed_back(op, op.dy()));
}

/// As in TensorFlow, an element that is zero gets zero.
pub fn cumprod(op: &Backward<'_>) {
    op.give(0, || summed_back(op, op.y().conj() * op.dy()).div_no_nan(op.x(0).conj()));
}

/// The sums of `dy * exp(x - y)` are taken in logarithms, once for each sign of `dy`.
pub fn cumulative_logsumexp(op: &Backward<'_>) {
    let ([x, axis], reverse) = (op.xs(), Attr::Bool(!op.attr::<bool>("reverse")));
    let part = |dy| {
        let logs = (Term::log(dy) - op.y()).only_if(dy.greater(0.0), f64::NEG_INFINITY);
        let sums = op.sibling("CumulativeLogsumexp", [logs, axis]).with("reverse", reverse.clone());
        (sums.output() + x).exp()
    };
    op.give(0, || part(op.dy()) - part(-op.dy()));
}

fn summed_back<'a>(op: &Backward<'a>, terms: Term<'a>) -> Term<'a> {
    let reverse = Attr::Bool(!op.attr::<bool>("reverse"));
    op.sibling("Cumsum", [terms, op.x(1)]).with("reverse", reverse).output()
}

pub fn segment_sum(op: &Backward<'_>) {
    op.give(0, || spread(op, op.dy()));
}

pub fn segment_mean(op: &Backward<'_>) {
    let counts = totals(op, apply("OnesLike", [op.x(0)]));
    op.give(0, || spread(op, op.dy().div_no_nan(counts)));
}

pub fn segment_extreme(op: &Backward<'_>) {
    let x = op.x(0);
    let is_winner = x.equals(spread(op, op.y()));
    let shares = op.dy() / totals(op, is_winner.cast(x.dtype())).maximum(1.0);
    op.give(0, || spread(op, shares).only_if(is_winner, 0.0));
}

/// An element's derivative is the product of the others, which is zero if any of them is.
pub fn segment_prod(op: &Backward<'_>) {
    let (x, mut inputs) = (op.x(0), op.inputs());
    let is_zero = x.equals(0.0);
    inputs[0] = x.unless(is_zero, 1.0);
    let nonzero_others = spread(op, apply(op.node().op(), &inputs)) / inputs[0];
    let zeros = is_zero.cast(DType::I32);
    let others = nonzero_others.only_if(spread(op, totals(op, zeros)).equals(zeros), 0.0);
    op.give(0, || spread(op, op.dy()) * others.conj());
}

/// The sum of `values` over each of the op's segments.
fn totals<'a>(op: &Backward<'a>, values: Term<'a>) -> Term<'a> {
    values.segment_sum(op.x(1), op.dy().dim(0))
}

/// For each element, the row of its segment. One with a negative id is in none, and gets zeros.
fn spread<'a>(op: &Backward<'a>, rows: Term<'a>) -> Term<'a> {
    let ids = op.x(1);
    if !op.node().op().starts_with("Unsorted") {
        return rows.gather(ids, 0);
    }
    let row = Term::join(&[rows.ints(&[1]), rows.shape().onward(1)]);
    let zeros = apply("Fill", [row, rows.scalar(0.0)]);
    Term::join(&[zeros, rows]).gather((ids + 1.0).maximum(0.0), 0)
}
