//! Softmax and layer normalization of contiguous rows.

use crate::reduce::Reduction;
use crate::simd::{Simd, for_each_vector, vectorized, with_simd};
use crate::vecmath::formulas::exp_of_negative;

/// Values summed in `f32` before the subtotal moves to an `f64`.
const SUBTOTAL_LEN: usize = 1024;

/// Writes the softmax of each row of `input` to `out`.
pub fn softmax(input: &[f32], row_len: usize, out: &mut [f32]) {
    for_each_row(Some(input), row_len, out, Softmax);
}

/// [`softmax`] in place.
pub fn softmax_in_place(values: &mut [f32], row_len: usize) {
    for_each_row(None, row_len, values, Softmax);
}

/// Writes the logarithm of the softmax of each row of `input` to `out`.
pub fn log_softmax(input: &[f32], row_len: usize, out: &mut [f32]) {
    for_each_row(Some(input), row_len, out, LogSoftmax);
}

/// [`log_softmax`] in place.
pub fn log_softmax_in_place(values: &mut [f32], row_len: usize) {
    for_each_row(None, row_len, values, LogSoftmax);
}

/// Writes `(x - mean) / sqrt(variance + epsilon) * gamma + beta` for each row as long as `gamma`.
pub fn layer_norm(input: &[f32], gamma: &[f32], beta: &[f32], epsilon: f32, out: &mut [f32]) {
    for_each_row(Some(input), gamma.len(), out, LayerNorm::new(gamma, beta, epsilon));
}

/// [`layer_norm`] in place.
pub fn layer_norm_in_place(values: &mut [f32], gamma: &[f32], beta: &[f32], epsilon: f32) {
    for_each_row(None, gamma.len(), values, LayerNorm::new(gamma, beta, epsilon));
}

trait RowFunction {
    /// Computes `out` from `input`, or from itself if there is none.
    fn apply<V: Simd>(&self, input: Option<&[f32]>, out: &mut [f32]);
}

fn for_each_row(
    input: Option<&[f32]>,
    row_len: usize,
    out: &mut [f32],
    function: impl RowFunction,
) {
    assert!(
        input.is_none_or(|input| input.len() == out.len()),
        "input and output differ in length"
    );
    assert!(out.len().is_multiple_of(row_len), "the input is not whole rows");
    with_simd!(V => vectorized!(V, {
        for (index, out) in out.chunks_exact_mut(row_len.max(1)).enumerate() {
            match input {
                Some(input) => function.apply::<V>(Some(&input[index * row_len..][..out.len()]), out),
                None => function.apply::<V>(None, out),
            }
        }
    }))
}

/// Sums the vector that a block gives for each range of lanes in `0..$len`.
macro_rules! sum_over {
    ($vector:ty, $len:expr, |$lanes:ident| $term:block) => {{
        let (len, mut total) = ($len, 0.0f64);
        for start in (0..len).step_by(SUBTOTAL_LEN) {
            let mut subtotal = <$vector>::zero();
            for_each_vector!($vector, SUBTOTAL_LEN.min(len - start), |lanes| {
                let $lanes = start + lanes.start..start + lanes.end;
                subtotal = subtotal + $term;
            });
            total += f64::from(subtotal.sum());
        }
        total as f32
    }};
}

struct Softmax;

impl RowFunction for Softmax {
    #[inline(always)]
    fn apply<V: Simd>(&self, input: Option<&[f32]>, out: &mut [f32]) {
        let max = V::splat(Reduction::Max.of::<V>(input.unwrap_or(out)));
        let sum = sum_over!(V, out.len(), |lanes| {
            let x = V::read_or(&input.unwrap_or(out)[lanes.clone()], V::splat(f32::NEG_INFINITY));
            let exp = exp_of_negative(x - max);
            exp.write(&mut out[lanes]);
            exp
        });
        let scale = V::splat(1.0 / sum);
        for_each_vector!(V, out.len(), |lanes| {
            (V::read(&out[lanes.clone()]) * scale).write(&mut out[lanes]);
        });
    }
}

struct LogSoftmax;

impl RowFunction for LogSoftmax {
    #[inline(always)]
    fn apply<V: Simd>(&self, input: Option<&[f32]>, out: &mut [f32]) {
        let row = input.unwrap_or(out);
        let max = V::splat(Reduction::Max.of::<V>(row));
        let sum = sum_over!(V, row.len(), |lanes| {
            exp_of_negative(V::read_or(&row[lanes], V::splat(f32::NEG_INFINITY)) - max)
        });
        let log_sum = V::splat(sum.ln());
        for_each_vector!(V, out.len(), |lanes| {
            (V::read(&input.unwrap_or(out)[lanes.clone()]) - max - log_sum).write(&mut out[lanes]);
        });
    }
}

struct LayerNorm<'a> {
    gamma: &'a [f32],
    beta: &'a [f32],
    epsilon: f32,
}

impl<'a> LayerNorm<'a> {
    fn new(gamma: &'a [f32], beta: &'a [f32], epsilon: f32) -> Self {
        assert_eq!(gamma.len(), beta.len(), "gamma and beta differ in length");
        LayerNorm { gamma, beta, epsilon }
    }
}

impl RowFunction for LayerNorm<'_> {
    #[inline(always)]
    fn apply<V: Simd>(&self, input: Option<&[f32]>, out: &mut [f32]) {
        let (row, len) = (input.unwrap_or(out), out.len());
        let mean = V::splat(Reduction::Sum.of::<V>(row) / len as f32);
        let squares = sum_over!(V, len, |lanes| {
            let deviation = V::read_or(&row[lanes], mean) - mean;
            deviation * deviation
        });
        let scale = V::splat(1.0 / (squares / len as f32 + self.epsilon).sqrt());
        let (gamma, beta) = (&self.gamma[..len], &self.beta[..len]);
        for_each_vector!(V, len, |lanes| {
            let normal = (V::read(&input.unwrap_or(out)[lanes.clone()]) - mean) * scale;
            let y = normal.mul_add(V::read(&gamma[lanes.clone()]), V::read(&beta[lanes.clone()]));
            y.write(&mut out[lanes]);
        });
    }
}
