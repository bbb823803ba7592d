//! Arithmetic on pairs of elements, with broadcasting.

use std::ops::{BitAnd, BitOr, BitXor, Rem};

use num_traits::Float;
use weir_core::{Bytes, DType, Result, Tensor, ensure, try_joined};
use weir_graph::{Fact, Node};
use weir_kernels::vecmath;
use weir_op::engine::broadcast::binary::{plain, routine, tuned, vectorized};
use weir_op::engine::broadcast::{self, same_shapes, unary};
use weir_op::engine::number::{Complex, Number, Real};
use weir_op::engine::strided::broadcast_to;
use weir_op::gradient::stepwise;
use weir_op::shape::like_first_input;
use weir_op::{Context, Inputs, Kernel, Op, typed};

use crate::gradient;
use crate::unary::{TRANSCENDENTAL, complex_ln_1p};

macro_rules! binary {
    ($name:literal, $($arms:tt)+) => {
        Op::new($name, $crate::binary::broadcast_shape, |node| typed!(node, $($arms)+))
    };
}
pub(crate) use binary;

/// The slope of a function, from its result `y` and the slope `dy` that follows it.
macro_rules! slope {
    ($name:literal, $formula:expr) => {
        Op::new($name, like_first_input, |node| {
            typed!(node, [f32, f64, Complex] => tuned::<T>($formula).checking(same_shapes))
        })
    };
}

pub const OPS: &[Op] = &[
    Op::new("Add", broadcast_shape, add).with_gradient(gradient::add),
    Op::new("AddV2", broadcast_shape, add).with_gradient(gradient::add),
    binary!("Sub", [f32, f64, i32, i64, u64, Complex] => tuned(T::minus))
        .with_gradient(gradient::sub),
    binary!("Mul", [f32, f64, i32, i64, u64, Complex] => tuned(T::times))
        .with_gradient(gradient::mul),
    Op::new("Div", broadcast_shape, divide).with_gradient(gradient::div),
    Op::new("RealDiv", broadcast_shape, divide).with_gradient(gradient::div),
    binary!("TruncateDiv",
        [f32, f64] => vectorized(|x: T, y: T| (x / y).trunc()),
        [i32, i64, u64] => division(T::over),
    )
    .with_gradient(stepwise),
    binary!("FloorDiv",
        [f32, f64] => vectorized(|x: T, y: T| (x / y).floor()),
        [i32, i64] => division(|x: T, y| x.over(y) - T::from(is_past_zero(x.wrapping_rem(y), y))),
        [u64] => division(T::over),
    )
    .with_gradient(stepwise),
    Op::new("Mod", broadcast_shape, remainder),
    Op::new("TruncateMod", broadcast_shape, remainder),
    binary!("FloorMod",
        [f32, f64] => plain(|x: T, y: T| floored(x % y, y)),
        [i32, i64, u64] => division(|x: T, y| floored(x.wrapping_rem(y), y)),
    )
    .with_gradient(gradient::floor_mod),
    binary!("Maximum", [f32, f64, i32, i64, u64] => tuned(T::larger))
        .with_gradient(|op| gradient::extreme(op, "GreaterEqual")),
    binary!("Minimum", [f32, f64, i32, i64, u64] => tuned(T::smaller))
        .with_gradient(|op| gradient::extreme(op, "LessEqual")),
    binary!("SquaredDifference", [f32, f64, i32, i64, Complex] => tuned(|x: T, y| {
        x.minus(y).conjugate().times(x.minus(y))
    }))
    .with_gradient(gradient::squared_difference),
    binary!("Pow",
        [f32] => float_power::<T>(routine(3 * TRANSCENDENTAL, vecmath::pow)),
        [f64] => float_power::<T>(plain(T::powf)),
        [i32, i64] => refusing(integer_power::<T>, |y| y < 0, "An integer exponent is negative"),
        [Complex] => plain(T::powc),
    )
    .with_gradient(gradient::pow),
    binary!("DivNoNan", [f32, f64, Complex] => tuned(|x: T, y| unless_zero(y, x.over(y))))
        .with_gradient(gradient::div_no_nan),
    binary!("MulNoNan", [f32, f64, Complex] => tuned(|x: T, y| unless_zero(y, x * y)))
        .with_gradient(gradient::mul_no_nan),
    binary!("Xdivy", [f32, f64, Complex] => vectorized(|x: T, y| unless_zero(x, x.over(y))))
        .with_gradient(gradient::x_div_y),
    binary!("Xlogy",
        [f32] => routine(TRANSCENDENTAL, |x, y, out| scaled_by(x, vecmath::log, y, out)),
        [f64, Complex] => plain(|x: T, y: T| unless_zero(x, x * y.ln())),
    )
    .with_gradient(gradient::x_log_y),
    binary!("Xlog1py",
        [f32] => routine(TRANSCENDENTAL, |x, y, out| scaled_by(x, vecmath::log1p, y, out)),
        [f64] => plain(|x: T, y: T| unless_zero(x, x * y.ln_1p())),
        [Complex] => plain(|x: T, y| unless_zero(x, x * complex_ln_1p(y))),
    )
    .with_gradient(gradient::x_log_1p_y),
    binary!("Atan2", [f32] => routine(TRANSCENDENTAL, vecmath::atan2), [f64] => plain(T::atan2))
        .with_gradient(gradient::atan2),
    binary!("NextAfter", [f32] => plain(libm::nextafterf), [f64] => plain(libm::nextafter))
        .with_gradient(gradient::next_after),
    binary!("Complex", [f32] => plain(weir_core::Complex32::new), [f64] => plain(Complex::new))
        .with_gradient(gradient::make_complex),
    binary!("BitwiseAnd", [i32, i64, u64] => vectorized::<T, T>(T::bitand)).stopping_gradients(),
    binary!("BitwiseOr", [i32, i64, u64] => vectorized::<T, T>(T::bitor)).stopping_gradients(),
    binary!("BitwiseXor", [i32, i64, u64] => vectorized::<T, T>(T::bitxor)).stopping_gradients(),
    Op::new("LeftShift", broadcast_shape, shift::<true>).stopping_gradients(),
    Op::new("RightShift", broadcast_shape, shift::<false>).stopping_gradients(),
    slope!("TanhGrad", |y, dy| dy * (1.0 - y * y))
        .with_gradient(|op| gradient::of_slope(op, |y| -2.0 * y)),
    slope!("SigmoidGrad", |y, dy| dy * y * (1.0 - y))
        .with_gradient(|op| gradient::of_slope(op, |y| 1.0 - 2.0 * y)),
    slope!("SqrtGrad", |y, dy| unless_zero(dy, (0.5 * dy).over(y.conjugate())))
        .with_gradient(|op| gradient::of_slope(op, |y| -0.5 / y.square())),
    slope!("RsqrtGrad", |y, dy| unless_zero(dy, -0.5 * (dy * y.conjugate()) * (y * y).conjugate()))
        .with_gradient(|op| gradient::of_slope(op, |y| -1.5 * y.square())),
    slope!("ReciprocalGrad", reciprocal_slope)
        .with_gradient(|op| gradient::of_slope(op, |y| -2.0 * y)),
    slope!("InvGrad", reciprocal_slope).with_gradient(|op| gradient::of_slope(op, |y| -2.0 * y)),
];

pub fn broadcast_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![broadcast::shape(&inputs[0].shape, &inputs[1].shape)?.into()])
}

fn add(node: &Node) -> Result<Kernel> {
    if node.inputs()[0].dtype == DType::String {
        return Ok(Kernel::new(concatenate));
    }
    typed!(node, [f32, f64, i32, i64, u64, Complex] => tuned(T::plus))
}

fn concatenate(context: &Context, inputs: &mut Inputs) -> Result<Tensor> {
    let dims = broadcast::dims(inputs[0].dims(), inputs[1].dims())?;
    let [heads, tails] = inputs.first().map(|strings| broadcast_to(context, strings, &dims));
    let (mut joined, tails) = (heads?, tails?);
    for (head, tail) in joined.elements_mut::<Bytes>()?.iter_mut().zip(tails.elements()?) {
        *head = try_joined(&[&*head, tail], b"")?;
    }
    Ok(joined)
}

fn divide(node: &Node) -> Result<Kernel> {
    typed!(node, [f32, f64, Complex] => tuned(T::over), [i32, i64, u64] => division(T::over))
}

fn remainder(node: &Node) -> Result<Kernel> {
    typed!(node, [f32, f64] => plain::<T, T>(T::rem), [i32, i64] => division(T::wrapping_rem))
}

/// A distance beyond the width of the node's type is clamped to it.
fn shift<const LEFT: bool>(node: &Node) -> Result<Kernel> {
    let last_bit = 8 * node.inputs()[0].dtype.width() - 1;
    typed!(node, [i32, i64, u64] => plain(move |x: T, y: T| {
        let distance = y.clamp(0, last_bit as T);
        if LEFT { x << distance } else { x >> distance }
    }))
}

fn division<T: Number>(formula: impl Fn(T, T) -> T + Send + Sync + 'static) -> Kernel {
    refusing(formula, |y| y == T::ZERO, "Integer division by zero")
}

/// A kernel whose formula never sees a second operand that `is_refused`.
fn refusing<T: Number>(
    formula: impl Fn(T, T) -> T + Send + Sync + 'static,
    is_refused: impl Fn(T) -> bool + Send + Sync + 'static,
    reason: &'static str,
) -> Kernel {
    plain(formula).checking(move |inputs| {
        let mut operands = inputs[1].elements::<T>()?.iter();
        ensure!(inputs[0].is_empty() || !operands.any(|&y| is_refused(y)), "{reason}");
        Ok(())
    })
}

/// Whether a division that rounded towards zero and left this remainder rounded up.
fn is_past_zero<T: Real>(remainder: T, divisor: T) -> bool {
    remainder != T::ZERO && (remainder < T::ZERO) != (divisor < T::ZERO)
}

/// The remainder that has the divisor's sign.
fn floored<T: Real>(remainder: T, divisor: T) -> T {
    if is_past_zero(remainder, divisor) { remainder.plus(divisor) } else { remainder }
}

#[inline(always)]
fn unless_zero<T: Number>(guard: T, result: T) -> T {
    if guard == T::ZERO { T::ZERO } else { result }
}

/// `x * function(y)`, and zero wherever `x` is.
fn scaled_by(x: &[f32], function: fn(&[f32], &mut [f32]), y: &[f32], out: &mut [f32]) {
    function(y, out);
    out.iter_mut().zip(x).for_each(|(out, &x)| *out = unless_zero(x, x * *out));
}

#[inline(always)]
fn reciprocal_slope<T: Number>(y: T, dy: T) -> T {
    unless_zero(dy, T::ZERO.minus(y.times(y).conjugate()).times(dy))
}

/// Squares and cubes, as in variances and GELU, are far faster as products.
fn float_power<T: Number + Float>(general: Kernel) -> Kernel {
    let (square, cube) = (unary::tuned(|x: T| x * x), unary::tuned(|x: T| x * x * x));
    let [two, three] = [2, 3].map(T::from_count);
    Kernel::multiple(move |context, inputs| {
        let kernel = match (inputs[1].elements::<T>()?, inputs[1].rank()) {
            (&[exponent], 0) if exponent == two => &square,
            (&[exponent], 0) if exponent == three => &cube,
            _ => &general,
        };
        kernel.run(context, inputs)
    })
}

fn integer_power<T: Number + Into<i64>>(base: T, exponent: T) -> T {
    let exponent: i64 = exponent.into();
    (0..i64::BITS - exponent.leading_zeros()).rev().fold(T::ONE, |power, bit| {
        power.times(power).times(if exponent >> bit & 1 == 1 { base } else { T::ONE })
    })
}
