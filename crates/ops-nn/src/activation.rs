//! Activation functions and their slopes.

use weir_core::Result;
use weir_graph::Node;
use weir_kernels::{dispatch, vecmath};
use weir_op::engine::broadcast::unary::{plain, routine, tuned};
use weir_op::engine::broadcast::{binary, same_shapes};
use weir_op::engine::number::{Number, Real};
use weir_op::shape::{like_all_inputs, like_first_input};
use weir_op::{Kernel, Op, typed};

use crate::gradient;

const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
/// Where `Selu` levels out, negated.
const SELU_DEPTH: f64 = 1.758_099_340_847_376_8;
/// How many values the functions that need scratch space take at a time.
const CHUNK: usize = 256;

macro_rules! activation {
    ($name:literal, $($arms:tt)+) => {
        Op::new($name, like_first_input, |node| typed!(node, $($arms)+))
    };
}

/// Takes the slope that follows the function, and the function's input or its result.
macro_rules! slope {
    ($name:literal, $types:tt, $formula:expr) => {
        Op::new($name, like_all_inputs, |node| typed!(node, $types => slope::<T>($formula)))
    };
}

pub const OPS: &[Op] = &[
    activation!("Relu", [f32, f64, i32, i64, u64] => tuned(|x: T| x.larger(T::ZERO)))
        .with_gradient(|op| gradient::from_result(op, "ReluGrad")),
    activation!("Relu6",
        [f32, f64, i32, i64, u64] => tuned(|x: T| x.larger(T::ZERO).smaller(6 as T)),
    )
    .with_gradient(|op| gradient::from_result(op, "Relu6Grad")),
    Op::new("LeakyRelu", like_first_input, leaky_relu)
        .with_gradient(|op| gradient::from_input(op, "LeakyReluGrad")),
    activation!("Elu",
        [f32] => in_chunks(|values| scaled_elu(values, 1.0, 1.0)),
        [f64] => plain(|x: T| if x < 0.0 { x.exp_m1() } else { x }),
    )
    .with_gradient(|op| gradient::from_result(op, "EluGrad")),
    activation!("Selu",
        [f32] => in_chunks(|values| scaled_elu(values, SELU_SCALE as T, SELU_DEPTH as T)),
        [f64] => plain(|x: T| if x < 0.0 { SELU_DEPTH * x.exp_m1() } else { SELU_SCALE * x }),
    )
    .with_gradient(|op| gradient::from_result(op, "SeluGrad")),
    activation!("Softplus",
        [f32] => in_chunks(softplus),
        [f64] => plain(|x: T| x.larger(0.0) + (-x.abs()).exp().ln_1p()),
    )
    .with_gradient(|op| gradient::from_input(op, "SoftplusGrad")),
    activation!("Softsign", [f32, f64] => tuned(|x: T| x / (x.abs() + 1.0)))
        .with_gradient(|op| gradient::from_input(op, "SoftsignGrad")),
    slope!("ReluGrad", [f32, f64, i32, i64, u64], |dy, x| gated(dy, x > T::ZERO))
        .with_gradient(gradient::of_gate),
    slope!("Relu6Grad", [f32, f64, i32, i64, u64], |dy, x| gated(dy, x > T::ZERO && x < 6 as T))
        .with_gradient(gradient::of_gate),
    Op::new("LeakyReluGrad", like_all_inputs, leaky_relu_slope).with_gradient(gradient::of_gate),
    slope!("EluGrad", [f32, f64], |dy, y| if y < 0.0 { (y + 1.0) * dy } else { dy })
        .with_gradient(|op| gradient::of_slope(op, |y| y.less(0.0).cast(y.dtype()))),
    slope!("SeluGrad", [f32, f64], |dy, y| {
        dy * if y >= 0.0 { SELU_SCALE as T } else { y + SELU_DEPTH as T }
    })
    .with_gradient(|op| gradient::of_slope(op, |y| y.less(0.0).cast(y.dtype()))),
    slope!("SoftplusGrad", [f32, f64], |dy, x| dy / ((-x).exp() + 1.0))
        .with_gradient(|op| gradient::of_slope(op, |x| 0.5 / (1.0 + x.cosh()))),
    slope!("SoftsignGrad", [f32, f64], |dy, x| dy / (x.abs() + 1.0).powi(2)).with_gradient(|op| {
        gradient::of_slope(op, |x| -2.0 * x.sign() / (1.0 + x * x.sign()).pow(3.0))
    }),
];

fn slope<T: Number>(formula: impl Fn(T, T) -> T + Copy + Send + Sync + 'static) -> Kernel {
    binary::tuned(formula).checking(same_shapes)
}

/// A product, so that a closed gate still passes NaN on.
#[inline(always)]
fn gated<T: Number>(slope: T, is_open: bool) -> T {
    slope.times(if is_open { T::ONE } else { T::ZERO })
}

fn leaky_relu(node: &Node) -> Result<Kernel> {
    let alpha: f32 = node.attr("alpha")?;
    typed!(node, [f32, f64] => tuned(move |x: T| if x > 0.0 { x } else { x * T::from(alpha) }))
}

fn leaky_relu_slope(node: &Node) -> Result<Kernel> {
    let alpha: f32 = node.attr("alpha")?;
    typed!(node, [f32, f64] => {
        slope(move |dy: T, x| if x > 0.0 { dy } else { dy * T::from(alpha) })
    })
}

/// The kernel of a function that works in place on at most [`CHUNK`] values.
fn in_chunks(function: fn(&mut [f32])) -> Kernel {
    let apart = move |input: &[f32], out: &mut [f32]| {
        for (out, input) in out.chunks_mut(CHUNK).zip(input.chunks(CHUNK)) {
            out.copy_from_slice(input);
            function(out);
        }
    };
    routine(12, apart, move |values| values.chunks_mut(CHUNK).for_each(function))
}

fn scaled_elu(values: &mut [f32], scale: f32, depth: f32) {
    let powers = &mut [0.0; CHUNK][..values.len()];
    vecmath::exp(values, powers);
    dispatch(
        #[inline(always)]
        || {
            for (value, power) in values.iter_mut().zip(powers) {
                let x = *value;
                // Near zero, `power - 1` has few correct digits.
                let series = x + x * x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x / 120.0)));
                let below = if x > -0.125 { series } else { *power - 1.0 };
                *value = if x < 0.0 { depth * below } else { scale * x };
            }
        },
    );
}

/// `max(x, 0) + ln(1 + exp(-|x|))`, corrected for the rounding of the inner sum.
fn softplus(values: &mut [f32]) {
    let (powers, logs) = (&mut [0.0; CHUNK][..values.len()], &mut [0.0; CHUNK][..values.len()]);
    powers.iter_mut().zip(&*values).for_each(|(power, x)| *power = -x.abs());
    vecmath::exp_in_place(powers);
    logs.iter_mut().zip(&*powers).for_each(|(log, power)| *log = 1.0 + power);
    vecmath::log_in_place(logs);
    for ((x, &power), &log) in values.iter_mut().zip(&*powers).zip(&*logs) {
        let sum = 1.0 + power;
        *x = x.larger(0.0) + (log + (power - (sum - 1.0)) / sum);
    }
}
