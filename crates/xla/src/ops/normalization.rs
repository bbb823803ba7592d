//! Batch and local response normalization, and their backward ops.

use weir_core::{DType, Result, bail, ensure};

use super::convolution::images;
use super::{Row, alike, as_formatted, leading_axes, one, several, values};
use crate::hlo::{Array, Combiner, Window};
use crate::trace::{Site, Value};

pub const ROWS: &[Row] = &[
    several("FusedBatchNorm", normalize),
    several("FusedBatchNormV2", normalize),
    several("FusedBatchNormV3", normalize),
    several("FusedBatchNormGrad", slopes),
    several("FusedBatchNormGradV2", slopes),
    several("FusedBatchNormGradV3", slopes),
    one("LRN", respond),
    one("LRNGrad", response_slope),
];

fn number(op: &Site<'_>, name: &str) -> Result<f64> {
    op.attr::<f32>(name).map(f64::from)
}

/// The name of a format has a letter for each axis.
fn batch<'m>(op: &Site<'m>, input: usize) -> Result<Array<'m>> {
    let batch = images(op, input, op.attr::<&str>("data_format")?.len())?;
    if batch.len() == 0 {
        bail!(Unimplemented, "the statistics of no pixels are not compiled");
    }
    Ok(batch)
}

fn pixels(x: Array<'_>) -> usize {
    x.len() / x.dims()[x.rank() - 1]
}

/// That of each channel.
fn mean(x: Array<'_>) -> Array<'_> {
    x.sum(&leading_axes(x)) / pixels(x)
}

fn normalize<'m>(op: &Site<'m>) -> Result<Vec<Value<'m>>> {
    let (x, [_, scale, offset, old_mean, old_variance]) = (batch(op, 0)?, op.wide()?);
    ensure!(old_mean.rank() == 1 && old_variance.rank() == 1, "the statistics must be vectors");
    let (mut running, mut used) = ([old_mean, old_variance], [old_mean, old_variance]);
    if op.attr("is_training")? {
        let (center, count) = (mean(x), pixels(x) as f64);
        used = [center, mean((x - center) * (x - center))];
        // The running variance estimates that of the population.
        let fresh = [center, used[1] * (count / (count - 1.0).max(1.0))];
        running = match number(op, "exponential_avg_factor")? {
            1.0 => fresh,
            share => [0, 1].map(|index| share * fresh[index] + (1.0 - share) * running[index]),
        };
    }
    let y = (x - used[0]) * (scale * (used[1] + number(op, "epsilon")?).unary("rsqrt")) + offset;
    let outputs = [
        as_formatted(op, y),
        running[0],
        running[1],
        used[0],
        used[1],
        op.module.zeros(DType::F32, &[]),
    ];
    values(outputs.into_iter().take(op.node.outputs().len()))
}

fn slopes<'m>(op: &Site<'m>) -> Result<Vec<Value<'m>>> {
    let (slope, x, [_, _, scale, center, variance]) = (batch(op, 0)?, batch(op, 1)?, op.wide()?);
    ensure!(slope.dims() == x.dims(), "the gradient does not have the images' shape");
    let (axes, inverse) = (leading_axes(x), (variance + number(op, "epsilon")?).unary("rsqrt"));
    let normalized = (x - center) * inverse;
    let (scale_slope, offset_slope) = ((slope * normalized).sum(&axes), slope.sum(&axes));
    let slope = match op.attr("is_training")? {
        // Each value also moves the batch's mean and variance.
        true => slope - (normalized * scale_slope + offset_slope) / pixels(x),
        false => slope,
    };
    let unused = op.module.zeros(DType::F32, &[0]);
    values([as_formatted(op, slope * (scale * inverse)), scale_slope, offset_slope, unused, unused])
}

/// The sum over the channels within the radius of each.
fn nearby<'m>(op: &Site<'m>, x: Array<'m>) -> Result<Array<'m>> {
    ensure!(x.rank() == 4, "the images must have rank 4");
    let radius = op.attr::<usize>("depth_radius")?.min(x.dims()[3]);
    let across = Window { size: 2 * radius + 1, margins: [radius as i64; 2], ..Window::POINT };
    Ok(x.pool(Combiner::Add, &[Window::POINT, Window::POINT, Window::POINT, across]))
}

fn energy<'m>(op: &Site<'m>, x: Array<'m>) -> Result<Array<'m>> {
    Ok(number(op, "bias")? + number(op, "alpha")? * nearby(op, x * x)?)
}

fn respond<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let [x] = op.wide()?;
    Ok(x * energy(op, x)?.binary("power", -number(op, "beta")?))
}

fn response_slope<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let ([slope, x, y], beta) = (alike(op)?, number(op, "beta")?);
    let energy = energy(op, x)?;
    let shared = -2.0 * number(op, "alpha")? * beta * x * nearby(op, slope * y / energy)?;
    Ok(slope * energy.binary("power", -beta) + shared)
}
