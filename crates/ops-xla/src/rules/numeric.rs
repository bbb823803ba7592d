//! Fourier transforms, triangular matrices and batch normalization.

use weir_core::{Result, bail, ensure};
use weir_graph::Attr;

use crate::call::Call;
use crate::terms::{Size, Terms};
use crate::value::Value;

/// By the number of the kind, and then by how many axes are transformed.
const TRANSFORMS: [[&str; 3]; 4] = [
    ["FFT", "FFT2D", "FFT3D"],
    ["IFFT", "IFFT2D", "IFFT3D"],
    ["RFFT", "RFFT2D", "RFFT3D"],
    ["IRFFT", "IRFFT2D", "IRFFT3D"],
];
const FROM_REAL: i64 = 2;
const TO_REAL: i64 = 3;

const TRANSPOSED: i64 = 2;
const ADJOINT: i64 = 3;

pub fn fft(call: &Call) -> Result<Value> {
    let (t, [x], kind, lens) =
        (call.t, call.operands()?, call.op.int("fft_type")?, call.op.ints("fft_length")?);
    let op = TRANSFORMS.get(kind as usize).and_then(|ops| ops.get(lens.len().checked_sub(1)?));
    let Some(&op) = op.filter(|_| lens.len() <= x.rank()) else {
        bail!(InvalidArgument, "there is no transform of kind {kind} and lengths {lens:?}");
    };
    let (mut dims, last, dtype) = (x.dims.clone(), lens[lens.len() - 1], Attr::Type(call.dtype()?));
    let inputs = [t.dense(x)?, t.vector(&Vec::from_iter(lens.into_iter().map(Size::of)))?];
    let (core, len) = match kind {
        FROM_REAL => (t.apply_with(op, &inputs, [("Tcomplex", dtype)])?, Size::of(last / 2 + 1)),
        TO_REAL => (t.apply_with(op, &inputs, [("Treal", dtype)])?, Size::of(last)),
        _ => (t.apply(op, &inputs[..1])?, dims[x.rank() - 1]),
    };
    dims[x.rank() - 1] = len;
    Ok(Value::whole(core, dims))
}

/// Each matrix transposed.
fn flipped(x: &Value) -> Result<Value> {
    let rank = x.rank();
    ensure!(rank >= 2, "a tensor of rank {rank} holds no matrices");
    Ok(x.transposed(&Vec::from_iter((0..rank - 2).chain([rank - 1, rank - 2]))))
}

pub fn cholesky(call: &Call) -> Result<Value> {
    let (t, [x], is_lower) = (call.t, call.operands()?, call.op.int("lower")? != 0);
    let turn = |x: &Value| if is_lower { Ok(x.clone()) } else { flipped(x) };
    turn(&Value::whole(t.apply("Cholesky", &[t.dense(&turn(x)?)?])?, x.dims.clone()))
}

/// `x a = b` is the transposition of `a' x' = b'`.
pub fn triangular_solve(call: &Call) -> Result<Value> {
    let (t, [a, b]) = (call.t, call.operands()?);
    let flag = |name| call.op.int(name).map(|flag| flag != 0);
    let (is_left, form) = (flag("left_side")?, call.op.int("transpose_a")?);
    let flips = matches!(form, TRANSPOSED | ADJOINT) == is_left;
    let (turned, dtype) = (flipped(a)?, t.dtype(a.core));
    let mut a = if flips { turned } else { a.clone() };
    if form == ADJOINT && dtype.is_complex() {
        a = t.map("Conj", [&a])?;
    }
    if flag("unit_diagonal")? {
        let [rows, columns] = [2, 1].map(|back| t.iota(a.dims.clone(), a.rank() - back));
        a = t.map(
            "SelectV2",
            [&t.map("Equal", [&rows?, &columns?])?, &Value::scalar(t.int(dtype, 1)?), &a],
        )?;
    }
    let turn = |x: &Value| if is_left { Ok(x.clone()) } else { flipped(x) };
    let (b, lower) = (turn(b)?, [("lower", Attr::Bool(flag("lower")? != flips))]);
    turn(&Value::whole(
        t.apply_with("MatrixTriangularSolve", &[t.dense(&a)?, t.dense(&b)?], lower)?,
        b.dims,
    ))
}

pub fn batch_norm_inference(call: &Call) -> Result<Value> {
    let [x, scale, offset, mean, variance] = call.operands()?;
    normalize(call, x, [scale, offset, mean, variance])
}

pub fn batch_norm_training(call: &Call) -> Result<Vec<Value>> {
    let (t, [x, scale, offset]) = (call.t, call.operands()?);
    let axis = call.axis("feature_index", x.rank())?;
    let mean = channel_means(t, x, axis)?;
    let centered = t.map("Sub", [x, &mean.placed(&[axis], x.dims.clone())])?;
    let variance = channel_means(t, &t.map("Square", [&centered])?, axis)?;
    Ok(vec![normalize(call, x, [scale, offset, &mean, &variance])?, mean, variance])
}

fn channel_means(t: &Terms, x: &Value, axis: usize) -> Result<Value> {
    let means = t.apply("Mean", &[t.dense(x)?, t.axis_list(&x.other_axes(&[axis]))?])?;
    Ok(Value::whole(means, vec![x.dims[axis]]))
}

fn normalize(call: &Call, x: &Value, vectors: [&Value; 4]) -> Result<Value> {
    let (t, axis, epsilon) =
        (call.t, call.axis("feature_index", x.rank())?, call.op.float("epsilon")?);
    ensure!(
        vectors.iter().all(|vector| vector.rank() == 1),
        "it needs one number for each channel"
    );
    let [scale, offset, mean, variance] =
        vectors.map(|vector| vector.placed(&[axis], x.dims.clone()));
    let inverse =
        t.elementwise([&variance], |[v]| t.apply("Rsqrt", &[t.with_number("AddV2", v, epsilon)?]))?;
    let scaled = t.map("Mul", [&t.map("Sub", [x, &mean])?, &t.map("Mul", [&inverse, &scale])?])?;
    t.map("AddV2", [&scaled, &offset])
}
