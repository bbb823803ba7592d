//! Uniform and normal tensors, from any kind of stream.

use std::f64::consts::TAU;

use weir_core::{DType, Result, bail, bf16, ensure, f16};
use weir_graph::Node;
use weir_op::engine::cast::cast;
use weir_op::engine::philox::{Philox, unit_f32, unit_f64s};
use weir_op::{Effects, Kernel, Op};

use crate::stream::{BLOCKS_PER_ELEMENT, Stream, shape};

pub const OPS: &[Op] = &[
    Op::new("RandomUniform", shape, uniform).with_effects(Effects::Volatile).stopping_gradients(),
    Op::new("RandomUniformInt", shape, uniform_int).with_effects(Effects::Volatile),
    Op::new("RandomStandardNormal", shape, |node| normal(node, false))
        .with_effects(Effects::Volatile)
        .stopping_gradients(),
    Op::new("TruncatedNormal", shape, |node| normal(node, true))
        .with_effects(Effects::Volatile)
        .stopping_gradients(),
    Op::new("NonDeterministicInts", shape, bits).with_effects(Effects::Volatile),
];

/// How far apart the groups of a truncated distribution start, for each of their elements.
const RETRY_BLOCKS: u64 = BLOCKS_PER_ELEMENT / 4;
/// Keeps the logarithm of the Box-Muller transform finite.
const LEAST_UNIFORM: f64 = 1e-7;

/// Turns a word into a fraction that `dtype` holds exactly.
pub fn narrow_unit(dtype: DType) -> impl Fn(u32) -> f32 + Copy {
    let bits = match dtype {
        DType::F16 => f16::MANTISSA_DIGITS,
        DType::BF16 => bf16::MANTISSA_DIGITS,
        _ => f32::MANTISSA_DIGITS,
    };
    move |word| unit_f32(word << (f32::MANTISSA_DIGITS - bits))
}

pub fn wide_words(at: Philox) -> [u64; 2] {
    let [a, b, c, d] = at.block().map(u64::from);
    [a | b << 32, c | d << 32]
}

/// The stream and the type of a node whose signature may allow types that `fits` does not.
fn source(node: &Node, fits: fn(DType) -> bool) -> Result<(Stream, DType)> {
    let dtype = node.outputs()[0].dtype;
    if !fits(dtype) {
        bail!(Unimplemented, "type {dtype} is not supported");
    }
    Ok((Stream::new(node)?, dtype))
}

pub fn bits(node: &Node) -> Result<Kernel> {
    let (stream, dtype) = source(node, |dtype| dtype.is_integer() && dtype.width() >= 4)?;
    Ok(Kernel::new(move |context, inputs| {
        let drawn = match dtype.width() {
            4 => stream.fill(context, inputs, 1, Philox::block)?,
            _ => stream.fill(context, inputs, 1, wide_words)?,
        };
        drawn.bitcast(dtype, drawn.dims())
    }))
}

pub fn uniform(node: &Node) -> Result<Kernel> {
    let (stream, dtype) = source(node, DType::is_float)?;
    let unit = narrow_unit(dtype);
    Ok(Kernel::new(move |context, inputs| match dtype {
        DType::F64 => stream.fill(context, inputs, 1, |at| unit_f64s(at.block())),
        _ => cast(context, stream.fill(context, inputs, 1, |at| at.block().map(unit))?, dtype),
    }))
}

pub fn uniform_int(node: &Node) -> Result<Kernel> {
    let (stream, dtype) = source(node, DType::is_index)?;
    Ok(Kernel::new(move |context, inputs| {
        let limit = |index: usize| inputs[index].with_rank::<0>().and(inputs[index].to_int());
        let (low, high) = (limit(inputs.len() - 2)?, limit(inputs.len() - 1)?);
        let is_empty =
            stream.dims(inputs)?.contains(&0) && !matches!(stream, Stream::FromVariable { .. });
        ensure!(low < high || is_empty, "Need minval < maxval, got {low} >= {high}");
        let pick = |bits: u64| low.wrapping_add_unsigned(bits % high.abs_diff(low));
        if dtype == DType::I32 {
            return stream
                .fill(context, inputs, 1, |at| at.block().map(|word| pick(word.into()) as i32));
        }
        stream.fill(context, inputs, 1, |at| wide_words(at).map(pick))
    }))
}

pub fn normal(node: &Node, is_truncated: bool) -> Result<Kernel> {
    let (stream, dtype) = source(node, DType::is_float)?;
    Ok(Kernel::new(move |context, inputs| {
        let drawn = match (dtype, is_truncated) {
            (DType::F64, false) => stream.fill(context, inputs, 1, normal_f64s),
            (DType::F64, true) => {
                stream.fill(context, inputs, 2 * RETRY_BLOCKS, |at| truncated(at, normal_f64s))
            }
            (_, false) => stream.fill(context, inputs, 1, normal_f32s),
            (_, true) => {
                stream.fill(context, inputs, 4 * RETRY_BLOCKS, |at| truncated(at, normal_f32s))
            }
        };
        cast(context, drawn?, dtype)
    }))
}

pub fn normal_f32s(at: Philox) -> [f32; 4] {
    let [a, b, c, d] = at.block().map(unit_f32);
    let [[w, x], [y, z]] = [(a, b), (c, d)].map(|(u, v)| {
        let radius = (-2.0 * u.max(LEAST_UNIFORM as f32).ln()).sqrt();
        let (sine, cosine) = ((TAU * f64::from(v)) as f32).sin_cos();
        [radius * sine, radius * cosine]
    });
    [w, x, y, z]
}

pub fn normal_f64s(at: Philox) -> [f64; 2] {
    let [u, v] = unit_f64s(at.block());
    let (radius, (sine, cosine)) = ((-2.0 * u.max(LEAST_UNIFORM).ln()).sqrt(), (TAU * v).sin_cos());
    [radius * sine, radius * cosine]
}

/// The first `N` values that lie within two standard deviations.
fn truncated<T: Copy + Default + Into<f64>, const N: usize>(
    at: Philox,
    normal: fn(Philox) -> [T; N],
) -> [T; N] {
    let mut accepted =
        (0..).flat_map(|block| normal(at.skip(block))).filter(|&x| x.into().abs() < 2.0);
    std::array::from_fn(|_| accepted.next().unwrap_or_default())
}
