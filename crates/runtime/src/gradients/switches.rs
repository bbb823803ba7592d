//! The gradients of TensorFlow 1 branches. A gradient is dead where its tensor was.

use weir_op::gradient::{Backward, Call, Term, apply};

fn sides<'a>(value: Term<'a>, condition: Term<'a>) -> [Term<'a>; 2] {
    Call::new("Switch", [value, condition]).outputs()
}

pub fn switch(op: &Backward<'_>) {
    let [data, condition] = op.xs();
    let Some(some) = op.upstream(0).or(op.upstream(1)) else { return };
    // Switched again, because zeros and other constants are alive on both sides.
    let side = |index: usize| {
        let gradient = op.upstream(index).unwrap_or_else(|| data.zeros_of(some.dtype()));
        sides(gradient, condition)[index]
    };
    op.give(0, || apply("Merge", [side(0), side(1)]));
}

pub fn merge(op: &Backward<'_>) {
    for index in 0..op.node().inputs().len() {
        op.give(index, || sides(op.dy(), op.output(1).equals(index as i32))[1]);
    }
}

/// The gradient of a loop's switch, in an iteration that went on into the body.
pub fn into_body(op: &Backward<'_>) {
    op.upstream(1).into_iter().for_each(|gradient| op.give(0, || gradient));
}
