//! Functions of each element of one tensor.

use std::convert::identity;
use std::ops::{Neg, Not};

use num_traits::Float;
use weir_core::{Bool, Result};
use weir_graph::Node;
use weir_kernels::vecmath;
use weir_op::engine::broadcast::unary::{plain, routine, tuned};
use weir_op::engine::number::{Complex, Number};
use weir_op::shape::like_first_input;
use weir_op::{Kernel, Op, typed};

/// The work of a vectorized transcendental function, relative to an addition.
const TRANSCENDENTAL: usize = 6;

macro_rules! unary {
    ($name:literal, $($arms:tt)+) => {
        Op::new($name, like_first_input, |node| typed!(node, $($arms)+))
    };
}

pub const OPS: &[Op] = &[
    unary!("Abs", [f32, f64] => tuned(T::abs), [i32, i64] => plain(T::wrapping_abs)),
    unary!("Neg", [f32, f64, Complex] => tuned(T::neg), [i32, i64] => plain(T::wrapping_neg)),
    unary!("Sign",
        [f32, f64] => tuned(|x: T| if x == 0.0 { 0.0 } else { x.signum() }),
        [i32, i64] => plain(T::signum),
        [Complex] => plain(|z: T| if z == T::ZERO { z } else { z / z.norm() }),
    ),
    unary!("Square", [f32, f64, i32, i64, u64, Complex] => tuned(|x: T| x.times(x))),
    unary!("Sqrt", [f32, f64, Complex] => tuned(T::sqrt)),
    unary!("Rsqrt", [f32, f64, Complex] => tuned(|x: T| T::ONE.over(x.sqrt()))),
    Op::new("Reciprocal", like_first_input, reciprocal),
    Op::new("Inv", like_first_input, reciprocal),
    unary!("Floor", [f32, f64] => tuned(T::floor)),
    unary!("Ceil", [f32, f64] => tuned(T::ceil)),
    Op::new("Rint", like_first_input, round),
    Op::new("Round", like_first_input, round),
    unary!("Exp",
        [f32] => routine(TRANSCENDENTAL, vecmath::exp, vecmath::exp_in_place),
        [f64, Complex] => plain(T::exp),
    ),
    unary!("Log",
        [f32] => routine(TRANSCENDENTAL, vecmath::log, vecmath::log_in_place),
        [f64, Complex] => plain(T::ln),
    ),
    unary!("Expm1", [f32, f64] => plain(T::exp_m1), [Complex] => plain(complex_exp_m1)),
    unary!("Log1p", [f32, f64] => plain(T::ln_1p), [Complex] => plain(complex_ln_1p)),
    unary!("Sigmoid",
        [f32] => routine(TRANSCENDENTAL, vecmath::sigmoid, vecmath::sigmoid_in_place),
        [f64, Complex] => plain(|x: T| T::ONE.over(1.0 + (-x).exp())),
    ),
    unary!("Tanh",
        [f32] => routine(TRANSCENDENTAL, vecmath::tanh, vecmath::tanh_in_place),
        [f64] => plain(T::tanh),
        [Complex] => plain(complex_tanh),
    ),
    unary!("Erf",
        [f32] => routine(TRANSCENDENTAL, vecmath::erf, vecmath::erf_in_place),
        [f64] => plain(libm::erf),
    ),
    unary!("Erfc",
        [f32] => routine(TRANSCENDENTAL, vecmath::erfc, vecmath::erfc_in_place),
        [f64] => plain(libm::erfc),
    ),
    unary!("Sin", [f32, f64, Complex] => plain(T::sin)),
    unary!("Cos", [f32, f64, Complex] => plain(T::cos)),
    unary!("Tan",
        [f32, f64] => plain(T::tan),
        [Complex] => plain(|z: T| -T::I * complex_tanh(T::I * z)),
    ),
    unary!("Sinh", [f32, f64, Complex] => plain(T::sinh)),
    unary!("Cosh", [f32, f64, Complex] => plain(T::cosh)),
    unary!("Asin", [f32, f64, Complex] => plain(T::asin)),
    unary!("Acos", [f32, f64, Complex] => plain(T::acos)),
    unary!("Atan", [f32, f64, Complex] => plain(T::atan)),
    // The standard library's formulas for these three overflow or cancel at the extremes.
    unary!("Asinh",
        [f32, f64] => plain(|x: T| libm::asinh(x as _) as T),
        [Complex] => plain(T::asinh),
    ),
    unary!("Acosh",
        [f32, f64] => plain(|x: T| if x < 1.0 { T::NAN } else { libm::acosh(x as _) as _ }),
        [Complex] => plain(T::acosh),
    ),
    unary!("Atanh",
        [f32, f64] => plain(|x: T| libm::atanh(x as _) as T),
        [Complex] => plain(T::atanh),
    ),
    unary!("IsNan", [f32, f64] => test(T::is_nan)),
    unary!("IsInf", [f32, f64] => test(T::is_infinite)),
    unary!("IsFinite", [f32, f64] => test(T::is_finite)),
    unary!("LogicalNot", [Bool] => plain(|x: T| Bool::from(!x.get()))),
    unary!("Invert", [i32, i64, u64] => plain(T::not)),
    Op::new("PopulationCount", like_first_input, population_count),
    unary!("Real", [Complex] => plain(|z: T| z.re)),
    unary!("Imag", [Complex] => plain(|z: T| z.im)),
    unary!("Angle", [Complex] => plain(T::arg)),
    unary!("ComplexAbs", [Complex] => plain(T::norm)),
    unary!("Conj", [Complex] => plain(T::conjugate)),
];

fn reciprocal(node: &Node) -> Result<Kernel> {
    typed!(node, [f32, f64, Complex] => tuned(|x| T::ONE.over(x)))
}

fn round(node: &Node) -> Result<Kernel> {
    typed!(node, [f32, f64] => tuned(T::round_ties_even), [i32, i64] => plain(identity::<T>))
}

fn test<T: Float + Number>(holds: impl Fn(T) -> bool + Send + Sync + 'static) -> Kernel {
    plain(move |x| Bool::from(holds(x)))
}

fn population_count(node: &Node) -> Result<Kernel> {
    // Widening repeats the sign bit, so those copies are shifted out.
    let spare = 64 - 8 * node.inputs()[0].dtype.width();
    let count = move |bits: u64| (bits << spare).count_ones() as i32;
    typed!(node, [i32, i64] => plain(move |x: T| count(x as u64)), [u64] => plain(count))
}

fn complex_exp_m1(z: Complex) -> Complex {
    let re = z.re.exp_m1() * z.im.cos() - 2.0 * (z.im / 2.0).sin().powi(2);
    Complex::new(re, z.re.exp() * z.im.sin())
}

pub fn complex_ln_1p(z: Complex) -> Complex {
    if z.norm() > 0.5 {
        return (z + 1.0).ln();
    }
    Complex::new((2.0 * z.re + z.norm_sqr()).ln_1p() / 2.0, (z + 1.0).arg())
}

/// The usual quotient of hyperbolic functions overflows long after it has reached its limit.
fn complex_tanh(z: Complex) -> Complex {
    if z.re.abs() > 300.0 { Complex::new(z.re.signum(), 0.0) } else { z.tanh() }
}
