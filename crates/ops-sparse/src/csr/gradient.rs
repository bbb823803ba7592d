//! The gradient of a sparse matrix is one with the same pattern.

use weir_core::DType;
use weir_graph::Attr;
use weir_op::gradient::{Backward, Call, Term, apply};

use super::product::Flip;
use super::value_type;
use crate::gradient::values_at;

fn dtype(op: &Backward<'_>) -> Attr {
    Attr::Type(value_type(op.node()).unwrap_or(DType::Invalid))
}

/// The indices, the values and the shape.
fn parts<'a>(op: &Backward<'a>, matrix: Term<'a>) -> [Term<'a>; 3] {
    Call::new("CSRSparseMatrixToSparseTensor", [matrix]).with("type", dtype(op)).outputs()
}

/// `matrix` with the values that `values` computes from its indices.
fn like<'a>(
    op: &Backward<'a>,
    matrix: Term<'a>,
    values: impl FnOnce(Term<'a>) -> Term<'a>,
) -> Term<'a> {
    let [indices, _, shape] = parts(op, matrix);
    apply("SparseTensorToCSRSparseMatrix", [indices, values(indices), shape])
}

fn flipped_sparse<'a>(op: &Backward<'a>, matrix: Term<'a>, flip: Flip) -> Term<'a> {
    let turn = |matrix, conjugates| {
        let call = Call::new("SparseMatrixTranspose", [matrix]).with("type", dtype(op));
        call.with("conjugate", Attr::Bool(conjugates)).output()
    };
    match flip {
        Flip { transposes: true, conjugates } => turn(matrix, conjugates),
        Flip { conjugates: true, .. } => turn(turn(matrix, true), false),
        _ => matrix,
    }
}

fn flipped_dense(matrix: Term<'_>, flip: Flip) -> Term<'_> {
    let (rank, matrix) = (matrix.rank(), if flip.conjugates { matrix.conj() } else { matrix });
    let order = || Term::join(&[(rank - 2).range(), Term::pack([rank - 1, rank - 2])]);
    if flip.transposes { matrix.transpose(order()) } else { matrix }
}

fn flips(op: &Backward<'_>) -> Option<[Flip; 2]> {
    let [a, b] = ["a", "b"].map(|operand| Flip::of(op.node(), operand));
    a.and_then(|a| Ok([a, b?])).map_err(|error| op.fail(error)).ok()
}

pub fn from_dense(op: &Backward<'_>) {
    op.give(0, || Call::new("CSRSparseMatrixToDense", [op.dy()]).with("type", dtype(op)).output());
}

pub fn to_dense(op: &Backward<'_>) {
    op.give(0, || like(op, op.x(0), |indices| apply("GatherNd", [op.dy(), indices])));
}

pub fn from_sparse(op: &Backward<'_>) {
    op.give(1, || parts(op, op.dy())[1]);
}

pub fn to_sparse(op: &Backward<'_>) {
    op.give(0, || {
        apply("SparseTensorToCSRSparseMatrix", [op.output(0), op.dys()[1], op.output(2)])
    });
}

pub fn transpose(op: &Backward<'_>) {
    op.give(0, || op.sibling("SparseMatrixTranspose", [op.dy()]).output());
}

/// Each flip is its own inverse and its own adjoint, so it is undone on the gradients.
pub fn by_dense(op: &Backward<'_>) {
    let Some([flip_a, flip_b]) = flips(op) else { return };
    let (a, b) = (flipped_sparse(op, op.x(0), flip_a), flipped_dense(op.x(1), flip_b));
    let dy = flipped_dense(op.dy(), Flip::of_output(op.node()));
    op.give(0, || {
        let slopes = like(op, a, |indices| {
            let last = indices.dim(1) - 1;
            let inner = Term::join(&[(last - 1).range(), Term::pack([last])]);
            let [left, right] = [(dy, last.range()), (b.conj(), inner)]
                .map(|(rows, axes)| apply("GatherNd", [rows, indices.gather(axes, 1)]));
            (left * right).sum(1)
        });
        flipped_sparse(op, slopes, flip_a)
    });
    op.give(1, || {
        let slopes = Call::new("SparseMatrixMatMul", [a, dy]).with("adjoint_a", Attr::Bool(true));
        flipped_dense(slopes.output(), flip_b)
    });
}

pub fn by_sparse(op: &Backward<'_>) {
    let Some(flips) = flips(op) else { return };
    let ([a, b], dy) = ([0, 1].map(|at| flipped_sparse(op, op.x(at), flips[at])), op.dy());
    for (at, own, factors, adjoint) in [(0, a, [dy, b], "adjoint_b"), (1, b, [a, dy], "adjoint_a")]
    {
        op.give(at, || {
            let call = Call::new("SparseMatrixSparseMatMul", factors).with("type", dtype(op));
            let [indices, values, _] = parts(op, call.with(adjoint, Attr::Bool(true)).output());
            flipped_sparse(
                op,
                like(op, own, |wanted| values_at(indices, values, wanted)),
                flips[at],
            )
        });
    }
}
