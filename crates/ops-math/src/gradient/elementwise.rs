//! The gradients of arithmetic, element by element.

use weir_core::{Complex64, Tensor, error};
use weir_graph::Attr;
use weir_op::gradient::{Backward, Call, Term, apply};

pub fn add(op: &Backward<'_>) {
    op.give_broadcast(0, || op.dy());
    op.give_broadcast(1, || op.dy());
}

pub fn add_n(op: &Backward<'_>) {
    (0..op.node().inputs().len()).for_each(|index| op.give(index, || op.dy()));
}

pub fn sub(op: &Backward<'_>) {
    op.give_broadcast(0, || op.dy());
    op.give_broadcast(1, || -op.dy());
}

pub fn mul(op: &Backward<'_>) {
    let ([a, b], dy) = (op.xs(), op.dy());
    op.give_broadcast(0, || dy * b.conj());
    op.give_broadcast(1, || dy * a.conj());
}

pub fn mul_no_nan(op: &Backward<'_>) {
    let ([a, b], dy) = (op.xs(), op.dy());
    op.give_broadcast(0, || apply("MulNoNan", [dy, b.conj()]));
    op.give_broadcast(1, || apply("MulNoNan", [a.conj(), dy]));
}

pub fn div(op: &Backward<'_>) {
    let ([a, b], dy) = (op.xs(), op.dy());
    op.give_broadcast(0, || dy / b.conj());
    op.give_broadcast(1, || dy * (-a / b / b).conj());
}

pub fn div_no_nan(op: &Backward<'_>) {
    let ([a, b], dy) = (op.xs(), op.dy());
    op.give_broadcast(0, || dy.div_no_nan(b.conj()));
    op.give_broadcast(1, || dy * (-a).div_no_nan(b).div_no_nan(b).conj());
}

pub fn floor_mod(op: &Backward<'_>) {
    op.give_broadcast(0, || op.dy());
    op.give_broadcast(1, || op.dy() * -op.x(0).floor_div(op.x(1)));
}

/// `first_wins` compares the inputs. The first takes the gradient of a tie.
pub fn extreme(op: &Backward<'_>, first_wins: &'static str) {
    let is_first = apply(first_wins, op.inputs());
    op.give_broadcast(0, || op.dy().only_if(is_first, 0.0));
    op.give_broadcast(1, || op.dy().unless(is_first, 0.0));
}

pub fn squared_difference(op: &Backward<'_>) {
    let slope = 2.0 * op.dy() * (op.x(0) - op.x(1));
    op.give_broadcast(0, || slope);
    op.give_broadcast(1, || -slope);
}

pub fn pow(op: &Backward<'_>) {
    let ([base, exponent], dy) = (op.xs(), op.dy());
    op.give_broadcast(0, || dy * (exponent * base.pow(exponent - 1.0)).conj());
    op.give_broadcast(1, || {
        // Where the base has no logarithm, 1 stands in for it, which makes the gradient 0.
        let base = match base.is_complex() {
            true => base.unless(base.equals(0.0), 1.0),
            false => base.only_if(base.greater(0.0), 1.0),
        };
        dy * (op.y() * base.log()).conj()
    });
}

/// As in TensorFlow, a numerator that is zero gets zero.
pub fn x_div_y(op: &Backward<'_>) {
    let ([a, b], dy) = (op.xs(), op.dy());
    op.give_broadcast(0, || (dy / b.conj()).unless(a.equals(0.0), 0.0));
    op.give_broadcast(1, || dy * apply("Xdivy", [-a, b.square()]).conj());
}

pub fn x_log_y(op: &Backward<'_>) {
    let ([a, b], dy) = (op.xs(), op.dy());
    op.give_broadcast(0, || dy * b.log().conj());
    op.give_broadcast(1, || dy * apply("Xdivy", [a, b]).conj());
}

pub fn x_log_1p_y(op: &Backward<'_>) {
    let ([a, b], dy) = (op.xs(), op.dy());
    op.give_broadcast(0, || dy * apply("Log1p", [b]).conj());
    op.give_broadcast(1, || dy * apply("Xdivy", [a, b + 1.0]).conj());
}

pub fn atan2(op: &Backward<'_>) {
    let [rise, run] = op.xs();
    let scaled = op.dy() / (rise.square() + run.square());
    op.give_broadcast(0, || run * scaled);
    op.give_broadcast(1, || -rise * scaled);
}

pub fn next_after(op: &Backward<'_>) {
    op.give_broadcast(0, || op.dy());
    op.give(1, || op.x(1).zeros());
}

pub fn select(op: &Backward<'_>) {
    let (condition, dy, zeros) = (op.x(0), op.dy(), op.dy().zeros());
    op.give(1, || apply("Select", [condition, dy, zeros]));
    op.give(2, || apply("Select", [condition, zeros, dy]));
}

pub fn select_v2(op: &Backward<'_>) {
    op.give_broadcast(1, || op.dy().only_if(op.x(0), 0.0));
    op.give_broadcast(2, || op.dy().unless(op.x(0), 0.0));
}

pub fn clip(op: &Backward<'_>) {
    let ([x, low, high], dy) = (op.xs(), op.dy());
    let (is_low, is_high) = (x.less(low), x.greater(high));
    op.give(0, || dy.unless(apply("LogicalOr", [is_low, is_high]), 0.0));
    op.give_broadcast(1, || dy.only_if(is_low, 0.0));
    op.give_broadcast(2, || dy.only_if(is_high, 0.0));
}

pub fn cast(op: &Backward<'_>) {
    let (x, dy) = (op.x(0), op.dy());
    if !x.dtype().is_integer() && !dy.dtype().is_integer() {
        op.give(0, || dy.cast(x.dtype()));
    }
}

pub fn check_numerics(op: &Backward<'_>) {
    let message = format!("the gradient of: {}", op.attr::<&str>("message"));
    op.give(0, || Call::new(op.node().op(), [op.dy()]).with_text("message", &message).output());
}

pub fn sign(op: &Backward<'_>) {
    if op.x(0).is_complex() {
        op.fail(error!(Unimplemented, "a complex sign has no gradient"));
    }
    op.give(0, || op.x(0).zeros());
}

/// For a function whose slope the op `slope` computes from its result.
pub fn from_result(op: &Backward<'_>, slope: &'static str) {
    // Unlike the others, these two leave it to their caller to conjugate.
    let y = if matches!(slope, "TanhGrad" | "SigmoidGrad") { op.y().conj() } else { op.y() };
    op.give(0, || apply(slope, [y, op.dy()]));
}

/// For an op that computes `slope * f(y)`. `derivative` is that of `f`.
pub fn of_slope(op: &Backward<'_>, derivative: for<'a> fn(Term<'a>) -> Term<'a>) {
    let ([y, slope], dy) = (op.xs(), op.dy());
    let conjugates = !matches!(op.node().op(), "TanhGrad" | "SigmoidGrad");
    op.give(0, || match conjugates {
        true => dy.conj() * slope * derivative(y).conj(),
        false => dy * (slope * derivative(y)).conj(),
    });
    op.give(1, || apply(op.node().op(), [y.conj(), dy]));
}

pub fn make_complex(op: &Backward<'_>) {
    let part = |name| Call::new(name, [op.dy()]).with("Tout", Attr::Type(op.x(0).dtype())).output();
    op.give_broadcast(0, || part("Real"));
    op.give_broadcast(1, || part("Imag"));
}

/// For a real function of a complex number. `direction` is that of its steepest rise at (x, y).
pub fn of_complex(op: &Backward<'_>, direction: for<'a> fn(Term<'a>, Term<'a>) -> Term<'a>) {
    let x = op.x(0);
    op.give(0, || op.dy().cast(x.dtype()) * direction(x, op.y()));
}

/// The imaginary unit, with the type of `z`.
pub fn unit_i(z: Term<'_>) -> Term<'_> {
    z.constant(Tensor::scalar(Complex64::I)).cast(z.dtype())
}
