//! Elementwise arithmetic. Where TensorFlow's op refuses an input, StableHLO's has an answer.

use weir_core::{Complex32, DType, Result, Tensor};
use weir_graph::{Attr, Edge};

use super::conversion::{is_unsigned, widened};
use crate::call::Call;
use crate::terms::Terms;
use crate::value::Value;

pub fn unary(call: &Call, op: &'static str) -> Result<Value> {
    call.t.map(op, call.operands::<1>()?.each_ref())
}

pub fn binary(call: &Call, op: &'static str) -> Result<Value> {
    call.t.map(op, call.operands::<2>()?.each_ref())
}

/// One op for truth values, and another for numbers.
pub fn by_kind(call: &Call, logical: &'static str, numeric: &'static str) -> Result<Value> {
    binary(call, if call.dtype()? == DType::Bool { logical } else { numeric })
}

/// Applies `formula` to the first `N` operands. Floats of 16 bits are computed in 32.
pub fn formula<const N: usize>(
    call: &Call,
    formula: impl Fn(&Terms, [Edge; N]) -> Result<Edge>,
) -> Result<Value> {
    let (t, dtype) = (call.t, call.dtype()?);
    t.elementwise(call.operands()?.each_ref(), |mut inputs| {
        for input in &mut inputs {
            *input = t.cast(*input, widened(t.dtype(*input)))?;
        }
        t.cast(formula(t, inputs)?, dtype)
    })
}

/// A maximum or a minimum. Complex numbers are in the order of their real parts, then imaginary.
pub fn extreme(call: &Call, [logical, numeric, beats]: [&'static str; 3]) -> Result<Value> {
    if !call.dtype()?.is_complex() {
        return by_kind(call, logical, numeric);
    }
    formula(call, |t, [a, b]| {
        let real = Attr::Type(if t.dtype(a) == DType::Complex64 { DType::F32 } else { DType::F64 });
        let parts = |op| {
            [a, b]
                .into_iter()
                .map(|x| t.apply_with(op, &[x], [("Tout", real.clone())]))
                .collect::<Result<Vec<_>>>()
        };
        let (re, im) = (parts("Real")?, parts("Imag")?);
        t.select(
            t.select(t.apply("Equal", &re)?, t.apply(beats, &im)?, t.apply(beats, &re)?)?,
            a,
            b,
        )
    })
}

/// Of complex numbers, it is `-i log((x + i y) / sqrt(x x + y y))`.
pub fn angle(call: &Call) -> Result<Value> {
    formula(call, |t, [y, x]| {
        if !t.dtype(x).is_complex() {
            return t.apply("Atan2", &[y, x]);
        }
        let i = t.cast(t.constant(&Tensor::scalar(Complex32::I)?)?, t.dtype(x))?;
        let squares = t.apply("AddV2", &[t.apply("Square", &[x])?, t.apply("Square", &[y])?])?;
        let point = t.apply("AddV2", &[x, t.apply("Mul", &[i, y])?])?;
        let direction = t.apply("RealDiv", &[point, t.apply("Sqrt", &[squares])?])?;
        t.apply("RealDiv", &[t.apply("Log", &[direction])?, i])
    })
}

pub fn select(call: &Call) -> Result<Value> {
    let [flags, yes, no] = call.operands()?;
    let dims = Value::common_dims(&[flags, yes, no])?;
    match call.t.number(flags.core) {
        Some(0.0) => Ok(Value { dims, ..no.clone() }),
        Some(_) => Ok(Value { dims, ..yes.clone() }),
        None => call.t.map("SelectV2", [flags, yes, no]),
    }
}

pub fn clamp(call: &Call) -> Result<Value> {
    let (t, [least, x, most]) = (call.t, call.operands()?);
    t.map("Minimum", [&t.map("Maximum", [x, least])?, most])
}

pub fn abs(call: &Call) -> Result<Value> {
    let real = Attr::Type(call.dtype()?);
    formula(call, |t, [x]| match t.dtype(x) {
        dtype if dtype.is_complex() => t.apply_with("ComplexAbs", &[x], [("Tout", real.clone())]),
        dtype if is_unsigned(dtype) => Ok(x),
        _ => t.apply("Abs", &[x]),
    })
}

pub fn negate(call: &Call) -> Result<Value> {
    formula(call, |t, [x]| match t.dtype(x) {
        dtype if is_unsigned(dtype) => t.apply("Sub", &[t.int(dtype, 0)?, x]),
        _ => t.apply("Neg", &[x]),
    })
}

/// Zeros keep their sign.
pub fn sign(call: &Call) -> Result<Value> {
    formula(call, |t, [x]| match is_unsigned(t.dtype(x)) {
        true => t.with_int("Minimum", x, 1),
        false => t.select(t.with_int("Equal", x, 0)?, x, t.apply("Sign", &[x])?),
    })
}

pub fn cube_root(call: &Call) -> Result<Value> {
    formula(call, |t, [x]| {
        let x = t.cast(x, DType::F64)?;
        let size = t.with_number("Pow", t.apply("Abs", &[x])?, 1.0 / 3.0)?;
        t.apply("Mul", &[size, t.apply("Sign", &[x])?])
    })
}

pub fn round_to_even(call: &Call) -> Result<Value> {
    formula(call, |t, [x]| t.apply("Rint", &[x]))
}

pub fn round_away_from_zero(call: &Call) -> Result<Value> {
    formula(call, |t, [x]| {
        let even = t.apply("Rint", &[x])?;
        let distance = t.apply("Abs", &[t.apply("Sub", &[x, even])?])?;
        let away = t.apply("AddV2", &[x, t.with_number("Mul", t.apply("Sign", &[x])?, 0.5)?])?;
        t.select(t.with_number("Equal", distance, 0.5)?, away, even)
    })
}

pub fn divide(call: &Call) -> Result<Value> {
    match call.dtype()?.is_integer() {
        true => formula(call, |t, [x, y]| quotient(t, x, y)),
        false => binary(call, "RealDiv"),
    }
}

pub fn remainder(call: &Call) -> Result<Value> {
    formula(call, |t, [x, y]| match t.dtype(x).is_integer() {
        true => t.apply("Sub", &[x, t.apply("Mul", &[quotient(t, x, y)?, y])?]),
        false => t.apply("Mod", &[x, y]),
    })
}

/// An integer divided by zero has all bits set.
fn quotient(t: &Terms, x: Edge, y: Edge) -> Result<Edge> {
    if t.number(y).is_some_and(|y| y != 0.0) {
        return t.apply("TruncateDiv", &[x, y]);
    }
    let (dtype, is_zero) = (t.dtype(x), t.with_int("Equal", y, 0)?);
    let quotient = t.apply("TruncateDiv", &[x, t.select(is_zero, t.int(dtype, 1)?, y)?])?;
    t.select(is_zero, t.int(dtype, -1)?, quotient)
}

/// A negative power of an integer is zero, unless that is 1 or -1.
pub fn power(call: &Call) -> Result<Value> {
    formula(call, |t, [x, y]| {
        if !t.dtype(x).is_integer() {
            return t.apply("Pow", &[x, y]);
        }
        let (x, y) = (t.cast(x, DType::I64)?, t.cast(y, DType::I64)?);
        let power = t.apply("Pow", &[x, t.with_int("BitwiseAnd", y, i64::MAX)?])?;
        let tests = [t.with_int("Less", y, 0)?, t.with_int("NotEqual", t.apply("Abs", &[x])?, 1)?];
        t.select(t.apply("LogicalAnd", &tests)?, t.int(DType::I64, 0)?, power)
    })
}
