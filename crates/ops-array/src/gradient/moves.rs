//! The gradients of copying, reshaping, joining and cutting.

use weir_core::{DType, PartialShape, error};
use weir_graph::Attr;
use weir_op::gradient::{Backward, Call, Term, apply};

pub fn identity_n(op: &Backward<'_>) {
    for index in 0..op.node().inputs().len() {
        op.upstream(index).into_iter().for_each(|dy| op.give(index, || dy));
    }
}

pub fn prevent(op: &Backward<'_>) {
    let reason: &str = op.attr("message");
    op.fail(error!(NotFound, "the graph prevents this gradient: {reason}"));
}

pub fn reshape(op: &Backward<'_>) {
    op.give(0, || op.dy().reshape(op.x(0).shape()));
}

/// For an op that `inverse` undoes, given the same attributes and further inputs.
pub fn undone_by(op: &Backward<'_>, inverse: &'static str) {
    op.give(0, || op.sibling(inverse, [&[op.dy()], &op.inputs()[1..]].concat()).output());
}

/// For an op that is its own transpose.
pub fn symmetric(op: &Backward<'_>) {
    op.give(0, || op.sibling(op.node().op(), [&[op.dy()], &op.inputs()[1..]].concat()).output());
}

pub fn transpose(op: &Backward<'_>) {
    let [x, order] = op.xs();
    let order = match order.fact().ints() {
        Some(axes) if axes.iter().all(|&axis| axis >= 0) => order,
        _ => order.axis_of(x),
    };
    op.give(0, || apply(op.node().op(), [op.dy(), apply("InvertPermutation", [order])]));
}

pub fn roll(op: &Backward<'_>) {
    op.give(0, || apply("Roll", [op.dy(), -op.x(1), op.x(2)]));
}

pub fn fill(op: &Backward<'_>) {
    op.give(1, || op.dy().unbroadcast(op.x(1), &[PartialShape::UNKNOWN]));
}

pub fn broadcast_to(op: &Backward<'_>) {
    op.give(0, || op.dy().unbroadcast(op.x(0), &[op.y().static_shape()]));
}

/// Splits each axis into the copy and the place within it, and sums over the copies.
pub fn tile(op: &Backward<'_>) {
    let [x, copies] = op.xs();
    let split = columns([copies.cast(DType::I32), x.shape()]).flattened();
    op.give(0, || op.dy().reshape(split).sum(x.rank().range() * 2));
}

pub fn concat(op: &Backward<'_>) {
    let mut parts = op.inputs();
    let first = usize::from(op.node().op() == "Concat");
    let axis = parts.remove(if first == 1 { 0 } else { parts.len() - 1 });
    let sizes = match axis.fact().int().and_then(|axis| i32::try_from(axis).ok()) {
        Some(axis) => Vec::from_iter(parts.iter().map(|part| part.dim(axis))),
        None => {
            let axis = axis.axis_of(op.dy());
            parts.iter().map(|part| part.shape().gather(axis, 0)).collect()
        }
    };
    let split = Call::new("SplitV", [op.dy(), Term::pack(sizes), axis.cast(DType::I32)]);
    let pieces = split.with("num_split", Attr::Int(parts.len() as i64)).list(parts.len());
    (first..).zip(pieces).for_each(|(index, piece)| op.give(index, || piece));
}

/// For a split of input number `VALUE` along input number `AXIS`.
pub fn split<const VALUE: usize, const AXIS: usize>(op: &Backward<'_>) {
    op.give(VALUE, || match &op.dys()[..] {
        &[whole] => whole,
        pieces => apply("ConcatV2", [pieces, &[op.x(AXIS)]].concat()),
    });
}

pub fn pack(op: &Backward<'_>) {
    let count = op.node().inputs().len();
    let pieces = op.sibling("Unpack", [op.dy()]).with("num", Attr::Int(count as i64)).list(count);
    (0..).zip(pieces).for_each(|(index, piece)| op.give(index, || piece));
}

pub fn unpack(op: &Backward<'_>) {
    op.give(0, || op.sibling("Pack", op.dys()).output());
}

pub fn slice(op: &Backward<'_>) {
    let before = op.x(1).cast(DType::I32);
    let after = op.x(0).shape() - op.dy().shape() - before;
    op.give(0, || apply("Pad", [op.dy(), columns([before, after])]));
}

pub fn strided_slice(op: &Backward<'_>) {
    let [x, begin, end, strides] = op.xs();
    let shape = x.shape().cast(begin.dtype());
    op.give(0, || op.sibling("StridedSliceGrad", [shape, begin, end, strides, op.dy()]).output());
}

pub fn strided_slice_grad(op: &Backward<'_>) {
    let [_, begin, end, strides] = op.xs();
    op.give(4, || op.sibling("StridedSlice", [op.dy(), begin, end, strides]).output());
}

pub fn pad(op: &Backward<'_>) {
    let before = op.x(1).cast(DType::I32).gather(0, 1);
    let inside = apply("Slice", [op.dy(), before, op.x(0).shape()]);
    op.give(0, || inside);
    if op.node().inputs().len() > 2 {
        op.give(2, || op.dy().sum_all() - inside.sum_all());
    }
}

/// A matrix of these two vectors.
fn columns(vectors: [Term<'_>; 2]) -> Term<'_> {
    Call::new("Pack", vectors).with("axis", Attr::Int(1)).output()
}
