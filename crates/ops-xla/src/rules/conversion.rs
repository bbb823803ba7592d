//! Conversions between types, and comparisons.

use weir_core::{DType, Result, bail, ensure};
use weir_graph::{Attr, Edge};

use crate::call::Call;
use crate::terms::{Size, Terms};
use crate::value::Value;

/// By the number of the direction.
const COMPARISONS: [&str; 6] =
    ["Equal", "NotEqual", "GreaterEqual", "Greater", "LessEqual", "Less"];
const TOTAL_ORDER: i64 = 2;

pub fn is_unsigned(dtype: DType) -> bool {
    dtype == unsigned(dtype)
}

pub fn widened(dtype: DType) -> DType {
    if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype }
}

/// The signed integer of the same width.
pub fn signed(dtype: DType) -> DType {
    [DType::I8, DType::I16, DType::I32]
        .into_iter()
        .find(|it| it.width() == dtype.width())
        .unwrap_or(DType::I64)
}

/// The unsigned integer of the same width.
pub fn unsigned(dtype: DType) -> DType {
    [DType::U8, DType::U16, DType::U32]
        .into_iter()
        .find(|it| it.width() == dtype.width())
        .unwrap_or(DType::U64)
}

/// The largest value of an integer type, or its bits for uint64.
fn largest(dtype: DType) -> i64 {
    (u64::MAX >> (64 - 8 * dtype.width()) >> u32::from(!is_unsigned(dtype))) as i64
}

/// The largest value of a real type if `sign` is positive, and otherwise the least.
pub fn extreme(dtype: DType, sign: f64) -> f64 {
    match (dtype.is_integer(), sign > 0.0) {
        (false, _) => sign * f64::INFINITY,
        (true, true) => largest(dtype) as u64 as f64,
        (true, false) => !largest(dtype) as f64 * f64::from(!is_unsigned(dtype)),
    }
}

pub fn reinterpreted(t: &Terms, x: Edge, dtype: DType) -> Result<Edge> {
    t.apply_with("Bitcast", &[x], [("type", Attr::Type(dtype))])
}

pub fn convert(call: &Call) -> Result<Value> {
    let (t, dtype) = (call.t, call.dtype()?);
    t.elementwise(call.operands()?.each_ref(), |[x]| {
        match t.dtype(x).is_float() && dtype.is_integer() {
            true => saturated(t, t.cast(x, widened(t.dtype(x)))?, dtype),
            false => t.cast(x, dtype),
        }
    })
}

/// Floats beyond an integer type become its nearest value, and NaN becomes zero.
fn saturated(t: &Terms, x: Edge, dtype: DType) -> Result<Edge> {
    let limit = largest(dtype) as u64 as f64 + 1.0;
    let number = t.select(t.apply("IsNan", &[x])?, t.int(t.dtype(x), 0)?, x)?;
    let raised = t.with_number("Maximum", number, if is_unsigned(dtype) { 0.0 } else { -limit })?;
    let is_beyond = t.with_number("GreaterEqual", x, limit)?;
    t.select(is_beyond, t.int(dtype, largest(dtype))?, t.cast(raised, dtype)?)
}

/// The narrower type has a last axis more.
pub fn bitcast(call: &Call) -> Result<Value> {
    let (t, [x], dtype) = (call.t, call.operands()?, call.dtype()?);
    let (from, to, mut dims) = (t.dtype(x.core).width(), dtype.width(), x.dims.clone());
    if from == to {
        return t.elementwise([x], |[x]| reinterpreted(t, x, dtype));
    }
    ensure!(from > to || dims.pop().is_some(), "a scalar cannot become a wider type");
    dims.extend((from > to).then(|| Size::of((from / to) as i64)));
    Ok(Value::whole(reinterpreted(t, t.dense(x)?, dtype)?, dims))
}

pub fn complex(call: &Call) -> Result<Value> {
    let (t, dtype) = (call.t, Attr::Type(call.dtype()?));
    let join = |parts: [Edge; 2]| t.apply_with("Complex", &parts, [("Tout", dtype.clone())]);
    t.elementwise(call.operands()?.each_ref(), join)
}

pub fn imaginary_part(call: &Call) -> Result<Value> {
    let (t, [x], dtype) = (call.t, call.operands()?, call.dtype()?);
    match t.dtype(x.core).is_complex() {
        true => t.elementwise([x], |x| t.apply_with("Imag", &x, [("Tout", Attr::Type(dtype))])),
        false => Ok(Value::splat(t.int(dtype, 0)?, x.dims.clone())),
    }
}

pub fn compare(call: &Call) -> Result<Value> {
    let (t, direction) = (call.t, call.op.int("comparison_direction")?);
    let Some(&op) = COMPARISONS.get(direction as usize) else {
        bail!(InvalidArgument, "{direction} is no direction of comparison");
    };
    let is_total = call.op.int("compare_type")? == TOTAL_ORDER;
    let key = |x: Edge| match t.dtype(x) {
        DType::Bool if direction > 1 => t.cast(x, DType::I8),
        dtype if is_total && dtype.is_float() => place_in_order(t, x),
        _ => Ok(x),
    };
    t.elementwise(call.operands()?.each_ref(), |[a, b]| t.apply(op, &[key(a)?, key(b)?]))
}

/// Integers that are in the order of these floats, with zeros and NaNs placed by their sign.
pub fn place_in_order(t: &Terms, x: Edge) -> Result<Edge> {
    let dtype = signed(t.dtype(x));
    let bits = reinterpreted(t, x, dtype)?;
    t.select(t.with_int("Less", bits, 0)?, t.with_int("BitwiseXor", bits, largest(dtype))?, bits)
}
