//! Arithmetic, comparisons and functions of each element.

use weir_core::{DType, Result, bail, ensure};

use super::{Row, alike, lists, one, several};
use crate::hlo::{Array, Combiner, Type, is_signed};
use crate::trace::{Site, Value};

pub const ROWS: &[Row] = &[
    one("Abs", |op| Ok(magnitude(op.array(0)?))),
    one("ComplexAbs", |op| Ok(op.array(0)?.part("abs"))),
    one("Acos", |op| real_function(op, "chlo.acos")),
    one("Acosh", |op| real_function(op, "chlo.acosh")),
    one("Asin", |op| real_function(op, "chlo.asin")),
    one("Asinh", |op| real_function(op, "chlo.asinh")),
    one("Atan", |op| real_function(op, "chlo.atan")),
    one("Atanh", |op| real_function(op, "chlo.atanh")),
    one("Ceil", |op| function(op, "ceil")),
    one("Cos", |op| function(op, "cosine")),
    one("Cosh", |op| real_function(op, "chlo.cosh")),
    one("Erf", |op| function(op, "chlo.erf")),
    one("Erfc", |op| function(op, "chlo.erfc")),
    one("Exp", |op| function(op, "exponential")),
    one("Expm1", |op| function(op, "exponential_minus_one")),
    one("Floor", |op| function(op, "floor")),
    one("Log", |op| function(op, "log")),
    one("Log1p", |op| function(op, "log_plus_one")),
    one("Neg", |op| function(op, "negate")),
    one("Rint", round),
    one("Round", round),
    one("Rsqrt", |op| function(op, "rsqrt")),
    one("Sign", sign),
    one("Sin", |op| function(op, "sine")),
    one("Sinh", |op| real_function(op, "chlo.sinh")),
    one("Sqrt", |op| function(op, "sqrt")),
    one("Tan", |op| real_function(op, "tan")),
    one("Square", |op| op.wide().map(|[x]| x * x)),
    one("Inv", reciprocal),
    one("Reciprocal", reciprocal),
    one("IsFinite", |op| op.wide().map(|[x]| x.is_finite())),
    one("IsInf", |op| op.wide().map(|[x]| magnitude(x).compare("EQ", f64::INFINITY))),
    one("IsNan", |op| op.wide().map(|[x]| x.is_nan())),
    one("Cast", cast),
    one("Real", |op| Ok(op.array(0)?.part("real"))),
    one("Imag", |op| Ok(op.array(0)?.part("imag"))),
    one("Conj", |op| Ok(op.array(0)?.conjugate())),
    one("Complex", |op| op.arrays().map(|[real, imaginary]| real.with_imaginary(imaginary))),
    one("Add", |op| pair(op, "add")),
    one("AddV2", |op| pair(op, "add")),
    several("AddN", add_all),
    one("Sub", |op| pair(op, "subtract")),
    one("Mul", |op| pair(op, "multiply")),
    one("Div", |op| fraction(op).map(|[x, y]| x / y)),
    one("RealDiv", |op| fraction(op).map(|[x, y]| x / y)),
    one("TruncateDiv", truncated_quotient),
    one("FloorDiv", floored_quotient),
    one("Mod", |op| fraction(op).map(|[x, y]| x % y)),
    one("TruncateMod", |op| fraction(op).map(|[x, y]| x % y)),
    one("FloorMod", |op| fraction(op).map(|[x, y]| (x % y).except(rounds_up(x, y), x % y + y))),
    one("DivNoNan", |op| op.wide().map(|[x, y]| unless_zero(y, x / y))),
    one("MulNoNan", |op| op.wide().map(|[x, y]| unless_zero(y, x * y))),
    one("Xdivy", |op| op.wide().map(|[x, y]| unless_zero(x, x / y))),
    one("Xlogy", |op| op.wide().map(|[x, y]| unless_zero(x, x * y.unary("log")))),
    one("Pow", power),
    one("Atan2", |op| pair(op, "atan2")),
    one("Maximum", |op| pair(op, "maximum")),
    one("Minimum", |op| pair(op, "minimum")),
    one("SquaredDifference", |op| op.wide().map(|[x, y]| (x - y).conjugate() * (x - y))),
    one("BitwiseAnd", |op| pair(op, "and")),
    one("BitwiseOr", |op| pair(op, "or")),
    one("BitwiseXor", |op| pair(op, "xor")),
    one("LeftShift", |op| shift(op, "shift_left")),
    one("RightShift", shift_right),
    one("PopulationCount", |op| function(op, "popcnt")),
    one("Bitcast", bitcast),
    one("Invert", |op| function(op, "not")),
    one("LogicalAnd", |op| pair(op, "and")),
    one("LogicalOr", |op| pair(op, "or")),
    one("LogicalNot", |op| function(op, "not")),
    one("Equal", |op| compare(op, "EQ")),
    one("NotEqual", |op| compare(op, "NE")),
    one("Less", |op| compare(op, "LT")),
    one("LessEqual", |op| compare(op, "LE")),
    one("Greater", |op| compare(op, "GT")),
    one("GreaterEqual", |op| compare(op, "GE")),
    one("ApproximateEqual", approximately_equal),
    one("Select", select_rows),
    one("SelectV2", |op| op.arrays().map(|[condition, yes, no]| condition.select(yes, no))),
    one("Bucketize", bucketize),
    one("InvGrad", reciprocal_slope),
    one("ReciprocalGrad", reciprocal_slope),
    one("SqrtGrad", |op| {
        alike(op).map(|[y, slope]| unless_zero(slope, 0.5 * slope / y.conjugate()))
    }),
    one("RsqrtGrad", |op| {
        alike(op).map(|[y, slope]| unless_zero(slope, -0.5 * slope * (y * y * y).conjugate()))
    }),
    one("CheckNumerics", check_numerics),
    several("Assert", assert),
];

fn function<'m>(op: &Site<'m>, name: &str) -> Result<Array<'m>> {
    op.wide().map(|[x]| x.unary(name))
}

fn real_function<'m>(op: &Site<'m>, name: &str) -> Result<Array<'m>> {
    op.real().map(|[x]| x.unary(name))
}

fn pair<'m>(op: &Site<'m>, name: &str) -> Result<Array<'m>> {
    op.wide().map(|[x, y]| x.binary(name, y))
}

fn compare<'m>(op: &Site<'m>, direction: &str) -> Result<Array<'m>> {
    let [x, y] = op.wide()?;
    let mut sizes = x.dims().into_iter().rev().zip(y.dims().into_iter().rev());
    if sizes.all(|(a, b)| a == b || a == 1 || b == 1) {
        return Ok(x.compare(direction, y));
    }
    ensure!(!op.attr("incompatible_shape_error").unwrap_or(true), "the shapes do not broadcast");
    Ok(op.module.number(DType::Bool, i32::from(direction == "NE")))
}

fn magnitude(x: Array<'_>) -> Array<'_> {
    if x.dtype().is_integer() && !is_signed(x.dtype()) { x } else { x.part("abs") }
}

fn unless_zero<'m>(factor: Array<'m>, result: Array<'m>) -> Array<'m> {
    result.except(factor.compare("EQ", 0.0), 0.0)
}

fn round<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    op.wide().map(|[x]| if x.dtype().is_float() { x.unary("round_nearest_even") } else { x })
}

fn sign<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    op.wide().map(|[x]| unless_zero(x, x.unary("sign")))
}

fn reciprocal<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let [x] = op.wide()?;
    if x.dtype().is_integer() {
        op.require(x.compare("NE", 0.0));
    }
    Ok(1.0 / x)
}

fn reciprocal_slope<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    alike(op).map(|[y, slope]| unless_zero(slope, -slope * (y * y).conjugate()))
}

fn cast<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (x, dtype) = (op.array(0)?, op.output_type(0));
    let is_inexact = |dtype: DType| dtype.is_float() || dtype.is_complex();
    if op.attr("Truncate")? && is_inexact(x.dtype()) && is_inexact(dtype) {
        bail!(Unimplemented, "XLA rounds floats, and cannot truncate them");
    }
    if !is_inexact(x.dtype()) || !dtype.is_integer() || matches!(dtype, DType::U32 | DType::U64) {
        return Ok(x.convert(dtype));
    }
    // XLA would stop at the ends of the type. Our kernels give the lowest int32 or int64 there, and
    // narrower types wrap around.
    let (x, through) =
        (x.part("real").wide(), if dtype == DType::I64 { dtype } else { DType::I32 });
    let fits = x.unary("abs").compare("LT", 2f64.powi(8 * through.width() as i32 - 1));
    let whole = x.convert(through);
    Ok(fits.select(whole, Combiner::Max.identity(whole)).convert(dtype))
}

fn bitcast<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (x, result) = (op.array(0)?, Type::new(op.output_type(0), &op.output_dims(0)?));
    if [x.dtype(), result.dtype].into_iter().any(|dtype| dtype == DType::Bool || dtype.is_complex())
    {
        bail!(Unimplemented, "XLA does not show the bits of booleans or complex numbers");
    }
    Ok(op.module.emit_one("bitcast_convert", &[x], "", result))
}

/// The distance is clamped to the type's bits.
fn shift<'m>(op: &Site<'m>, name: &str) -> Result<Array<'m>> {
    op.arrays()
        .map(|[x, distance]| x.binary(name, distance.max(0.0).min(8 * x.dtype().width() - 1)))
}

fn shift_right<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    shift(
        op,
        if is_signed(op.output_type(0)) { "shift_right_arithmetic" } else { "shift_right_logical" },
    )
}

fn add_all<'m>(op: &Site<'m>) -> Result<Vec<Value<'m>>> {
    let (first, rest) = (op.inputs[0].clone(), &op.inputs[1..]);
    Ok(vec![rest.iter().try_fold(first, |sum, term| lists::add(op, &sum, term))?])
}

/// A dividend and its divisor, which cannot be an integer zero.
fn fraction<'m>(op: &Site<'m>) -> Result<[Array<'m>; 2]> {
    let [x, y] = op.wide()?;
    if y.dtype().is_integer() {
        op.require(y.compare("NE", 0.0));
    }
    Ok([x, y])
}

/// Whether a quotient that is truncated lies above the true one.
fn rounds_up<'m>(x: Array<'m>, y: Array<'m>) -> Array<'m> {
    (x % y).compare("NE", 0.0) & ((x % y).compare("LT", 0.0) ^ y.compare("LT", 0.0))
}

fn floored_quotient<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    fraction(op).map(|[x, y]| match x.dtype().is_float() {
        true => (x / y).convert(op.output_type(0)).unary("floor"),
        false => x / y - rounds_up(x, y).convert(x.dtype()),
    })
}

fn truncated_quotient<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let quotient = fraction(op).map(|[x, y]| (x / y).convert(op.output_type(0)))?;
    Ok(match quotient.dtype().is_float() {
        true => quotient.compare("LT", 0.0).select(quotient.unary("ceil"), quotient.unary("floor")),
        false => quotient,
    })
}

fn power<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let [x, y] = op.wide()?;
    if y.dtype().is_integer() {
        // XLA reads only six bits of an integer exponent.
        op.require_below(y, 64);
    }
    Ok(x.binary("power", y))
}

fn approximately_equal<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let tolerance = f64::from(op.attr::<f32>("tolerance")?);
    alike(op).map(|[x, y]| magnitude(x - y).compare("LE", tolerance))
}

/// A vector of conditions picks whole rows.
fn select_rows<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let [condition, yes, no] = op.arrays()?;
    let (dims, rank) = (yes.dims(), condition.rank());
    let fits = dims == no.dims()
        && dims.starts_with(&condition.dims())
        && (rank <= 1 || rank == dims.len());
    ensure!(fits, "the condition does not fit the values");
    Ok(condition.spread(&dims, 0..rank).select(yes, no))
}

fn bucketize<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (x, boundaries) = (op.array(0)?, op.attr::<Vec<f32>>("boundaries")?);
    let x = if x.dtype().is_float() { x } else { x.convert(DType::F32) };
    let boundaries = op.module.constant(weir_core::Tensor::new(&[boundaries.len()], &boundaries)?);
    let is_below = x.expand(x.rank()).compare("LT", boundaries.convert(x.dtype()));
    Ok((!is_below).convert(DType::I32).sum(&[x.rank()]))
}

fn check_numerics<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    op.require(op.array(0)?.wide().is_finite());
    op.array(0)
}

fn assert<'m>(op: &Site<'m>) -> Result<Vec<Value<'m>>> {
    op.require(op.scalar(0)?);
    Ok(Vec::new())
}
