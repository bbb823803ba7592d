//! Direct loops for filters whose groups have one input channel, which is too few for a product.

use weir_core::Result;
use weir_op::engine::number::Number;

use super::{Job, Two};

pub fn forward<T: Number>(job: &Job, [input, filter]: Two<T>, out: &mut [T]) -> Result<()> {
    let Job { placement, groups, outputs, .. } = *job;
    job.pool.for_rows(out, outputs, filter.len(), |first, out| {
        for (pixel, out) in (first..).zip(out.chunks_mut(outputs)) {
            placement.for_taps(pixel, |tap, source| {
                spread(out, &filter[tap * outputs..], &input[source * groups..][..groups]);
            });
        }
    });
    Ok(())
}

pub fn input_slope<T: Number>(job: &Job, [filter, slope]: Two<T>, out: &mut [T]) -> Result<()> {
    let Job { placement, groups, outputs, .. } = *job;
    let (pixels, image_len) = (placement.output_pixels(), placement.input_pixels() * groups);
    job.pool.for_rows(out, image_len, pixels.saturating_mul(filter.len()), |first, out| {
        for pixel in first * pixels..(first + out.len() / image_len) * pixels {
            placement.for_taps(pixel, |tap, source| {
                let sums = &mut out[source * groups - first * image_len..][..groups];
                collect(sums, &filter[tap * outputs..][..outputs], &slope[pixel * outputs..]);
            });
        }
    });
    Ok(())
}

pub fn filter_slope<T: Number>(job: &Job, [input, slope]: Two<T>, out: &mut [T]) -> Result<()> {
    let Job { placement, groups, outputs, .. } = *job;
    for (pixel, slope) in slope.chunks(outputs).enumerate() {
        placement.for_taps(pixel, |tap, source| {
            spread(
                &mut out[tap * outputs..][..outputs],
                slope,
                &input[source * groups..][..groups],
            );
        });
    }
    Ok(())
}

/// Adds to each output channel its weight times the input channel that it comes from.
fn spread<T: Number>(sums: &mut [T], weights: &[T], inputs: &[T]) {
    let multiplier = sums.len() / inputs.len();
    if multiplier == 1 {
        return add_products(sums, weights, inputs.iter());
    }
    add_products(sums, weights, inputs.iter().flat_map(|x| std::iter::repeat_n(x, multiplier)));
}

/// Adds to each input channel the weighted output channels that come from it.
fn collect<T: Number>(sums: &mut [T], weights: &[T], outputs: &[T]) {
    let multiplier = weights.len() / sums.len();
    if multiplier == 1 {
        return add_products(sums, weights, outputs.iter());
    }
    for (index, (weight, &output)) in weights.iter().zip(outputs).enumerate() {
        sums[index / multiplier] = sums[index / multiplier].plus(weight.times(output));
    }
}

fn add_products<'a, T: Number>(sums: &mut [T], a: &[T], b: impl Iterator<Item = &'a T>) {
    sums.iter_mut().zip(a).zip(b).for_each(|((sum, a), &b)| *sum = sum.plus(a.times(b)));
}
