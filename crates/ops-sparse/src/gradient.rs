//! The gradients of the values of sparse and ragged tensors.

use weir_core::DType;
use weir_graph::Attr;
use weir_op::gradient::{Backward, Call, Term, apply};

pub fn fill_empty_rows(op: &Backward<'_>) {
    let filled = op.dys()[1];
    let given = filled.gather(op.output(3), 0);
    op.give(1, || given);
    op.give(3, || filled.sum_all() - given.sum_all());
}

pub fn to_sparse(op: &Backward<'_>) {
    let last = op.node().inputs().len() - 1;
    op.give(last, || op.dys()[1].reshape(op.x(last).shape()));
}

/// Runs the op on the values' positions, which tells where each element came from.
pub fn to_dense(op: &Backward<'_>) {
    let ([_, values, default], dy, mut inputs) = (op.xs(), op.dy(), op.inputs());
    inputs[1] = values.size().range().reshape(values.shape());
    inputs[2] = values.scalar(-1);
    let kinds = op.node().attrs().find("row_partition_types").into_iter().cloned();
    let call = kinds.fold(Call::new(op.node().op(), inputs), |call, kinds| {
        call.with("row_partition_types", kinds)
    });
    let origins = call.output();
    op.give(1, || {
        apply("UnsortedSegmentSum", [dy, origins, values.size()]).reshape(values.shape())
    });
    op.give(2, || dy.only_if(origins.equals(-1), 0.0).unbroadcast(default, &[dy.static_shape()]));
}

/// `divisor` gets the number of rows in each row's segment.
pub fn segments<'a>(op: &Backward<'a>, divisor: Option<fn(Term<'a>) -> Term<'a>>) {
    let [data, indices, ids] = op.xs();
    let mut rows = op.dy().gather(ids, 0);
    if let Some(divisor) = divisor {
        let counts = apply("SegmentSum", [apply("OnesLike", [rows]), ids]);
        rows = rows / divisor(counts.gather(ids, 0));
    }
    op.give(0, || apply("UnsortedSegmentSum", [rows, indices, data.dim(0)]));
}

/// What the sparse tensor of `indices` and `values` holds at `wanted`. Both lists are in order.
pub fn values_at<'a>(indices: Term<'a>, values: Term<'a>, wanted: Term<'a>) -> Term<'a> {
    apply("SparseAddGrad", [values, wanted, wanted, indices])
}

pub fn add(op: &Backward<'_>) {
    for first in [0, 3] {
        op.give(first + 1, || values_at(op.output(0), op.dys()[1], op.x(first)));
    }
}

/// The first operand wins a tie, as in `Maximum`.
pub fn extreme(op: &Backward<'_>) {
    let sign = if op.node().op().ends_with("Maximum") { 1.0 } else { -1.0 };
    let dy = |own| values_at(op.output(0), op.dys()[1], op.x(own));
    let lead = |own: usize, other: usize| {
        (op.x(own + 1) - values_at(op.x(other), op.x(other + 1), op.x(own))) * sign
    };
    op.give(1, || dy(0).unless(lead(0, 3).less(0.0), 0.0));
    op.give(4, || dy(3).only_if(lead(3, 0).greater(0.0), 0.0));
}

/// For each index, the one in a tensor of shape `sizes` that is broadcast against it.
fn stretched<'a>(indices: Term<'a>, sizes: Term<'a>) -> Term<'a> {
    let axes = sizes.size().range() + (indices.dim(1) - sizes.size());
    apply("Minimum", [indices.gather(axes, 1), (sizes - 1).cast(DType::I64)])
}

pub fn with_dense(op: &Backward<'_>) {
    let ([indices, values, _, dense], dy) = (op.xs(), op.dy());
    // A scalar has no axes to index.
    let sizes = match dense.static_shape().rank() {
        Some(0) => dy.ints(&[1]),
        Some(_) => dense.shape(),
        None => Term::join(&[dy.ints(&[1]), dense.shape()]).onward(-indices.dim(1)),
    };
    let (places, table) = (stretched(indices, sizes), dense.reshape(sizes));
    let facing = || apply("GatherNd", [table, places]).conj();
    let spread = |slopes| Term::ungather_nd(slopes, table, places).reshape(dense.shape());
    match op.node().op().trim_start_matches("SparseDenseCwise") {
        "Add" => {
            op.give(1, || dy);
            op.give(3, || spread(dy));
        }
        "Mul" => {
            op.give(1, || dy * facing());
            op.give(3, || spread(dy * values.conj()));
        }
        _ => {
            op.give(1, || dy / facing());
            op.give(3, || spread(-dy * op.y().conj() / facing()));
        }
    }
}

pub fn added_to_dense(op: &Backward<'_>) {
    op.give(1, || apply("GatherNd", [op.dy(), op.x(0)]));
    op.give(3, || op.dy());
}

pub fn slice(op: &Backward<'_>) {
    op.give(1, || apply("SparseSliceGrad", [op.dys()[1], op.x(0), op.x(3), op.output(0)]));
}

/// Runs the op on the values' positions, which tells where each came from.
pub fn reorder(op: &Backward<'_>) {
    let [indices, values, shape] = op.xs();
    let [_, origins] =
        Call::new("SparseReorder", [indices, values.size().range(), shape]).outputs();
    op.give(1, || op.dys()[1].segment_sum(origins, values.size()));
}

pub fn sum(op: &Backward<'_>) {
    let [indices, _, shape, axes] = op.xs();
    let (sizes, axes) = (shape.cast(DType::I32), axes.flattened().floor_mod(shape.size()));
    let is_summed = apply("OnesLike", [axes]).segment_sum(axes, shape.size()).greater(0);
    let sizes = sizes.unless(is_summed, 1);
    op.give(1, || apply("GatherNd", [op.dy().reshape(sizes), stretched(indices, sizes)]));
}

pub fn softmax(op: &Backward<'_>) {
    let ([indices, _, shape], y, dy) = (op.xs(), op.y(), op.dy());
    let rows = Call::new("UniqueV2", [indices.gather((shape.size() - 1).range(), 1), y.ints(&[0])]);
    let [_, rows] = rows.outputs();
    op.give(1, || y * (dy - (y * dy).segment_sum(rows, y.size()).gather(rows, 0)));
}

pub fn product(op: &Backward<'_>) {
    let ([indices, values, shape, b], dy) = (op.xs(), op.dy());
    let [adjoint_a, adjoint_b] = ["adjoint_a", "adjoint_b"].map(|name| op.attr::<bool>(name));
    op.give(1, || {
        let [rows, inner] = [adjoint_a, !adjoint_a].map(|axis| indices.gather(i32::from(axis), 1));
        let b = if adjoint_b { b.transpose(b.ints(&[1, 0])) } else { b.conj() };
        let slopes = (dy.gather(rows, 0) * b.gather(inner, 0)).sum(1);
        if adjoint_a { slopes.conj() } else { slopes }
    });
    op.give(3, || {
        let call = Call::new("SparseTensorDenseMatMul", [indices, values, shape, dy]);
        let slopes = call.with("adjoint_a", Attr::Bool(!adjoint_a)).output();
        if adjoint_b { slopes.transpose(b.ints(&[1, 0])).conj() } else { slopes }
    });
}

/// Runs the op on the numbers of the rows of values.
pub fn ragged_gather(op: &Backward<'_>) {
    let (mut inputs, count) = (op.inputs(), op.node().outputs().len());
    let at = inputs.len() - 2;
    let values = std::mem::replace(&mut inputs[at], op.x(at).dim(0).range());
    let origins = op.sibling("RaggedGather", inputs).list(count)[count - 1];
    let zero = values.scalar(0);
    op.give(at, || op.dys()[count - 1].ungather(values, origins, zero, zero));
}

pub fn to_variant(op: &Backward<'_>) {
    let last = op.node().inputs().len() - 1;
    let values = op.x(last);
    op.give(last, || {
        let splits = if last == 0 { values.scalar(0) } else { op.x(0) };
        let call = Call::new("RaggedTensorToVariantGradient", [op.dy(), splits, values.shape()]);
        call.with("Tvalues", Attr::Type(values.dtype())).output()
    });
}

pub fn from_variant(op: &Backward<'_>) {
    let last = op.node().outputs().len() - 1;
    let is_batched = match op.x(0).static_shape().rank() {
        Some(rank @ 2..) => {
            return op.fail(weir_core::error!(InvalidArgument, "the variants have rank {rank}"));
        }
        rank => rank.map_or(last > 0, |rank| rank == 1),
    };
    let parts = Vec::from_iter((0..last).map(|at| op.output(at)).chain([op.dys()[last]]));
    let call = Call::new("RaggedTensorToVariant", parts);
    op.give(0, || call.with("batched_input", Attr::Bool(is_batched)).output());
}
