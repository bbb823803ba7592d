//! Each tensor array has a twin for its gradients, where a write adds. A read's gradient writes to
//! the twin and a write's reads from it, and the gradient of the flow only puts those in order.

use weir_graph::Attr;
use weir_op::gradient::{Backward, Call, Term, apply};

/// For an op that reads at its second input. `write` writes there.
pub fn read(op: &Backward<'_>, write: &'static str) {
    let [twin, flow] = twin(op, op.x(2));
    op.give(2, || apply(write, [twin, op.x(1), op.dy(), flow]));
}

pub fn concat(op: &Backward<'_>) {
    let [twin, flow] = twin(op, op.x(1));
    op.give(1, || apply("TensorArraySplitV3", [twin, op.dy(), op.output(1), flow]));
}

/// For an op that writes at its second input. `read` reads there.
pub fn write(op: &Backward<'_>, read: &'static str) {
    let [twin, flow] = twin(op, op.dy() + op.y());
    op.give(2, || typed(Call::new(read, [twin, op.x(1), flow]), op.x(2)));
    op.give(3, || op.dy());
}

pub fn split(op: &Backward<'_>) {
    let [twin, flow] = twin(op, op.dy() + op.y());
    op.give(1, || typed(Call::new("TensorArrayConcatV3", [twin, flow]), op.x(1)));
    op.give(3, || op.dy());
}

/// The twin, once `flow` is there.
fn twin<'a>(op: &Backward<'a>, flow: Term<'a>) -> [Term<'a>; 2] {
    Call::new("TensorArrayGradV3", [op.x(0), flow]).with_text("source", &op.pass_name()).outputs()
}

fn typed<'a>(read: Call<'a>, like: Term<'a>) -> Term<'a> {
    read.with("dtype", Attr::Type(like.dtype())).output()
}
