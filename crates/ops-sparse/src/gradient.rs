//! The gradients of the values of sparse and ragged tensors.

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
