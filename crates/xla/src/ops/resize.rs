//! Resampling images, and its backward ops.
//!
//! Each is linear, and treats rows and columns apart. So our kernel, given the columns of an
//! identity matrix as images, shows the matrix to multiply each axis with.

use weir_core::{DType, Result, Tensor, bail, ensure, try_reserved};

use super::{Row, one};
use crate::hlo::Array;
use crate::trace::Site;

/// The most elements that the matrix of one axis, or the identity matrix, may have.
const MAX_WEIGHTS: usize = 1 << 26;

pub const ROWS: &[Row] = &[
    one("ResizeArea", resample).fixing(&[1]),
    one("ResizeBicubic", resample).fixing(&[1]),
    one("ResizeBicubicGrad", resample),
    one("ResizeBilinear", resample).fixing(&[1]),
    one("ResizeBilinearGrad", resample),
    one("ResizeNearestNeighbor", nearest).fixing(&[1]),
    one("ResizeNearestNeighborGrad", resample).fixing(&[1]),
    one("ScaleAndTranslate", resample).fixing(&[1, 2, 3]),
    one("ScaleAndTranslateGrad", resample).fixing(&[2, 3]),
    one("CropAndResize", crop).fixing(&[3]),
];

/// The height and the width of the output. Input 1 spells them, or is images that have them.
fn sides(op: &Site<'_>) -> Result<Vec<usize>> {
    let (x, second) = (op.array(0)?.dims(), op.array(1)?.dims());
    ensure!(x.len() == 4 && !x[1..3].contains(&0), "the images must have rank 4, and pixels");
    let sides = if second.len() == 4 { second[1..3].to_vec() } else { op.sizes(1)? };
    ensure!(sides.len() == 2 && !sides.contains(&0), "the size must be two positive numbers");
    Ok(sides)
}

/// What the kernel makes of `columns`, which are images one pixel wide, if they lay along `axis`.
fn probe(op: &Site<'_>, columns: Tensor, axis: usize) -> Result<Tensor> {
    let (count, size) = (columns.dims()[0], sides(op)?[axis]);
    let second = match op.array(1)?.rank() {
        4 => Tensor::zeros(DType::F32, &[count, size, 1, 1])?,
        _ => Tensor::from_ints(DType::I32, &[2], &[size as i64, 1])?,
    };
    let mut inputs = vec![columns, second];
    // A scale and a translation, which must leave the width alone.
    for (input, neutral) in (2..op.inputs.len()).zip([1f32, 0.0]) {
        let given = op.tensor(input)?;
        ensure!(given.dims() == [2], "there must be a number for each of two axes");
        inputs.push(Tensor::new(&[2], &[given.elements()?[axis], neutral])?);
    }
    op.probe(&op.retyped(DType::F32)?, inputs)?.swap_remove(0).reshaped(&[count, size])
}

fn resample<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let sides = sides(op)?;
    let mut x = op.array(0)?.convert(op.output_type(0)).wide();
    for (axis, side) in sides.into_iter().enumerate() {
        let size = x.dims()[axis + 1];
        if x.dtype().is_integer() || size.saturating_mul(size.max(side)) > MAX_WEIGHTS {
            bail!(Unimplemented, "the resampling is not compiled for integers or for these sizes");
        }
        let mut identity = Tensor::zeros(DType::F32, &[size, size, 1, 1])?;
        identity.elements_mut::<f32>()?.iter_mut().step_by(size + 1).for_each(|one| *one = 1.0);
        let weights = op.module.constant(probe(op, identity, axis)?).convert(x.dtype());
        // A weight of zero would spread what is not finite, so our kernel gets such images.
        op.require(x.is_finite());
        x = x.dot(weights, &[], &[[axis + 1, 0]]).move_axis(3, axis + 1);
    }
    Ok(x)
}

fn nearest<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let mut x = op.array(0)?;
    for (axis, side) in sides(op)?.into_iter().enumerate() {
        let size = x.dims()[axis + 1];
        let mut rows = try_reserved::<f32>(size)?;
        rows.extend((0..size).map(|row| row as f32));
        let sources = probe(op, Tensor::new(&[1, rows.len(), 1, 1], &rows)?, axis)?;
        x = x.take(axis + 1, op.module.constant(sources).convert(DType::I32).reshape(&[side]), 0);
    }
    Ok(x)
}

fn crop<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let ([images, boxes, owners], dims) = (op.arrays()?, op.output_dims(0)?);
    if images.len() == 0 || dims.contains(&0) {
        bail!(Unimplemented, "empty crops are not compiled");
    }
    op.require_below(owners, images.dims()[0]);
    op.require(boxes.is_finite());
    let (grid, last) = (&dims[..3], |axis: usize| images.dims()[axis] - 1);
    let [y, x] = [1, 2].map(|axis| {
        let [start, end] = [axis - 1, axis + 1].map(|corner| boxes.at(1, corner).spread(grid, [0]));
        match grid[axis] - 1 {
            0 => 0.5 * (start + end) * last(axis),
            gaps => {
                start * last(axis)
                    + op.module.iota(DType::F32, grid, axis) * ((end - start) * last(axis) / gaps)
            }
        }
    });
    let pixel = |y: Array<'m>, x: Array<'m>| {
        let position = [owners.spread(grid, [0]), y.convert(DType::I32), x.convert(DType::I32)];
        images.gather(0..3, op.module.stack(&position, 3), 0).convert(DType::F32)
    };
    let mix = |position: Array<'m>, at: &dyn Fn(Array<'m>) -> Array<'m>| {
        let (low, high) = (position.unary("floor"), position.unary("ceil"));
        let first = at(low);
        first + (at(high) - first) * (position - low).expand(3)
    };
    let crops = match op.attr("method")? {
        "nearest" => pixel(y.unary("round_nearest_afz"), x.unary("round_nearest_afz")),
        _ => mix(y, &|y| mix(x, &|x| pixel(y, x))),
    };
    let is_inside =
        y.min(x).compare("GE", 0.0) & y.compare("LE", last(1)) & x.compare("LE", last(2));
    Ok(is_inside.expand(3).select(crops, f64::from(op.attr::<f32>("extrapolation_value")?)))
}
