//! Softmax and layer normalization of contiguous rows.

use crate::reduce::Reduction;
use crate::simd::{Pair, Simd, for_each_vector, vectorized, with_simd};
use crate::vecmath::formulas::exp_of_negative;

/// Values summed in `f32` before the subtotal moves to an `f64`.
const SUBTOTAL_LEN: usize = 1024;
/// Rows go through each pass in groups, so that one's result is awaited while the next is read.
const GROUP_ROWS: usize = 8;
/// The most values in a group of several rows, which stay in the first-level cache.
const GROUP_LEN: usize = 2048;

/// Writes the softmax of each row of `input` to `out`.
pub fn softmax(input: &[f32], row_len: usize, out: &mut [f32]) {
    for_each_row(Some(input), row_len, out, Softmax::<false>);
}

/// [`softmax`] in place.
pub fn softmax_in_place(values: &mut [f32], row_len: usize) {
    for_each_row(None, row_len, values, Softmax::<false>);
}

/// Writes the logarithm of the softmax of each row of `input` to `out`.
pub fn log_softmax(input: &[f32], row_len: usize, out: &mut [f32]) {
    for_each_row(Some(input), row_len, out, Softmax::<true>);
}

/// [`log_softmax`] in place.
pub fn log_softmax_in_place(values: &mut [f32], row_len: usize) {
    for_each_row(None, row_len, values, Softmax::<true>);
}

/// Writes `(x - mean) / sqrt(variance + epsilon) * gamma + beta` for each row as long as `gamma`.
pub fn layer_norm(input: &[f32], gamma: &[f32], beta: &[f32], epsilon: f32, out: &mut [f32]) {
    for_each_row(Some(input), gamma.len(), out, LayerNorm::new(gamma, beta, epsilon));
}

/// [`layer_norm`] in place.
pub fn layer_norm_in_place(values: &mut [f32], gamma: &[f32], beta: &[f32], epsilon: f32) {
    for_each_row(None, gamma.len(), values, LayerNorm::new(gamma, beta, epsilon));
}

/// Three passes over a row, which is `input`, or `out` itself if there is none.
trait RowFunction {
    /// The value to subtract from the row.
    fn center<V: Simd>(&self, row: &[f32]) -> f32;
    /// A measure of the centered row.
    fn measure<V: Simd>(&self, input: Option<&[f32]>, center: V, out: &mut [f32]) -> f32;
    fn write<V: Simd>(&self, input: Option<&[f32]>, center: V, measure: V, out: &mut [f32]);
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
    if out.is_empty() {
        return;
    }
    let group_rows = (GROUP_LEN / row_len).clamp(1, GROUP_ROWS);
    let rows = out.len() / row_len;
    with_simd!(V => vectorized!(V, for first in (0..rows).step_by(group_rows) {
        let (mut centers, mut measures) = ([0.0; GROUP_ROWS], [0.0; GROUP_ROWS]);
        let count = group_rows.min(rows - first);
        let row = |index: usize| (first + index) * row_len..(first + index + 1) * row_len;
        let input_row = |index: usize| input.map(|input| &input[row(index)]);
        for (i, center) in centers[..count].iter_mut().enumerate() {
            *center = function.center::<V>(&input.unwrap_or(out)[row(i)]);
        }
        for (i, measure) in measures[..count].iter_mut().enumerate() {
            let center = Pair::<V>::splat(centers[i]);
            *measure = function.measure(input_row(i), center, &mut out[row(i)]);
        }
        for (i, &measure) in measures[..count].iter().enumerate() {
            let (center, measure) = (Pair::<V>::splat(centers[i]), Pair::splat(measure));
            function.write(input_row(i), center, measure, &mut out[row(i)]);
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

/// The softmax, or its logarithm.
struct Softmax<const LOG: bool>;

impl<const LOG: bool> RowFunction for Softmax<LOG> {
    #[inline(always)]
    fn center<V: Simd>(&self, row: &[f32]) -> f32 {
        // This skips NaN, which is cheaper, and the sum of the exponentials meets it anyway.
        let mut max = Pair::<V>::splat(f32::NEG_INFINITY);
        for_each_vector!(Pair<V>, row.len(), |lanes| {
            max = max.at_least(Pair::read_or(&row[lanes], max));
        });
        max.fold(
            #[inline(always)]
            |a, b| a.at_least(b),
        )
    }

    #[inline(always)]
    fn measure<V: Simd>(&self, input: Option<&[f32]>, max: V, out: &mut [f32]) -> f32 {
        let sum = sum_over!(V, out.len(), |lanes| {
            let x = V::read_or(&input.unwrap_or(out)[lanes.clone()], V::splat(f32::NEG_INFINITY));
            let exp = exp_of_negative(x - max);
            if !LOG {
                exp.write(&mut out[lanes]);
            }
            exp
        });
        if LOG { sum.ln() } else { 1.0 / sum }
    }

    #[inline(always)]
    fn write<V: Simd>(&self, input: Option<&[f32]>, max: V, measure: V, out: &mut [f32]) {
        for_each_vector!(V, out.len(), |lanes| {
            let y = if LOG {
                V::read(&input.unwrap_or(out)[lanes.clone()]) - max - measure
            } else {
                V::read(&out[lanes.clone()]) * measure
            };
            y.write(&mut out[lanes]);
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
    fn center<V: Simd>(&self, row: &[f32]) -> f32 {
        Reduction::Sum.of::<V>(row) / row.len() as f32
    }

    #[inline(always)]
    fn measure<V: Simd>(&self, input: Option<&[f32]>, mean: V, out: &mut [f32]) -> f32 {
        let row = input.unwrap_or(out);
        let squares = sum_over!(V, row.len(), |lanes| {
            let deviation = V::read_or(&row[lanes], mean) - mean;
            deviation * deviation
        });
        1.0 / (squares / row.len() as f32 + self.epsilon).sqrt()
    }

    #[inline(always)]
    fn write<V: Simd>(&self, input: Option<&[f32]>, mean: V, scale: V, out: &mut [f32]) {
        let len = out.len();
        let (gamma, beta) = (&self.gamma[..len], &self.beta[..len]);
        for_each_vector!(V, len, |lanes| {
            let normal = (V::read(&input.unwrap_or(out)[lanes.clone()]) - mean) * scale;
            let y = normal.mul_add(V::read(&gamma[lanes.clone()]), V::read(&beta[lanes.clone()]));
            y.write(&mut out[lanes]);
        });
    }
}
