//! Ops on the bits of each element.

use weir_core::{DType, Result, ensure};
use weir_graph::Edge;

use super::arithmetic::{formula, unary};
use super::conversion::{reinterpreted, signed, unsigned};
use crate::call::Call;
use crate::terms::Terms;
use crate::value::Value;

fn bit_count(t: &Terms, x: Edge) -> i64 {
    8 * t.dtype(x).width() as i64
}

fn as_unsigned(t: &Terms, x: Edge) -> Result<Edge> {
    t.cast(x, unsigned(t.dtype(x)))
}

pub fn not(call: &Call) -> Result<Value> {
    unary(call, if call.dtype()? == DType::Bool { "LogicalNot" } else { "Invert" })
}

pub fn ones(call: &Call) -> Result<Value> {
    formula(call, |t, [x]| t.apply("PopulationCount", &[x]))
}

pub fn leading_zeros(call: &Call) -> Result<Value> {
    formula(call, |t, [x]| {
        // Each step doubles the run of ones below the highest.
        let smear =
            |x, step| t.apply("BitwiseOr", &[x, t.with_int("RightShift", x, 1i64 << step)?]);
        let smeared = (0..bit_count(t, x).max(1).ilog2()).try_fold(as_unsigned(t, x)?, smear)?;
        t.apply("PopulationCount", &[t.apply("Invert", &[smeared])?])
    })
}

/// Zeros come in, and a long shift leaves nothing else.
pub fn shift(call: &Call, op: &'static str) -> Result<Value> {
    formula(call, |t, [x, count]| {
        let (x, count) = (as_unsigned(t, x)?, as_unsigned(t, count)?);
        let (shifted, is_short) =
            (t.apply(op, &[x, count])?, t.with_int("Less", count, bit_count(t, x))?);
        if t.is(is_short, 1.0) {
            Ok(shifted)
        } else {
            t.select(is_short, shifted, t.int(t.dtype(x), 0)?)
        }
    })
}

pub fn shift_signed(call: &Call) -> Result<Value> {
    formula(call, |t, [x, count]| {
        let dtype = signed(t.dtype(x));
        let count = t.with_int("Minimum", as_unsigned(t, count)?, bit_count(t, x) - 1)?;
        t.apply("RightShift", &[t.cast(x, dtype)?, t.cast(count, dtype)?])
    })
}

/// Rounds to a narrower float, which has no denormals, and keeps the type.
pub fn reduce_precision(call: &Call) -> Result<Value> {
    let (exponent, fraction) = (call.op.int("exponent_bits")?, call.op.int("mantissa_bits")?);
    ensure!(exponent > 0 && fraction >= 0, "no float has {exponent} and {fraction} bits");
    formula(call, |t, [x]| {
        let dtype = t.dtype(x);
        let (own_exponent, own_fraction) = if dtype == DType::F64 { (11, 52) } else { (8, 23) };
        let mut rounded = x;
        if fraction < own_fraction {
            let (bits, dropped) = (reinterpreted(t, x, signed(dtype))?, own_fraction - fraction);
            let is_odd = t.with_int("BitwiseAnd", t.with_int("RightShift", bits, dropped)?, 1)?;
            let half = t.with_int("AddV2", is_odd, (1 << (dropped - 1)) - 1)?;
            let kept = t.with_int("BitwiseAnd", t.apply("AddV2", &[bits, half])?, -1 << dropped)?;
            rounded = reinterpreted(t, kept, dtype)?;
        }
        if exponent < own_exponent {
            let (size, bias) = (t.apply("Abs", &[rounded])?, (1 << (exponent - 1)) - 1);
            let overflows = t.with_number("GreaterEqual", size, 2f64.powi(bias + 1))?;
            let underflows = t.with_number("Less", size, 2f64.powi(1 - bias))?;
            let finite = t.select(underflows, t.with_number("Mul", x, 0.0)?, rounded)?;
            rounded = t.select(overflows, t.with_number("Mul", x, f64::INFINITY)?, finite)?;
        }
        t.select(t.apply("IsNan", &[x])?, x, rounded)
    })
}
