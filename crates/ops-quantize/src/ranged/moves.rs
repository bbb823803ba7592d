//! Reshapes, joins and resizes integers with a range.

use weir_core::{
    DType, Dims, PartialShape, Result, axis_index, bail, element_count, ensure, merge_dims,
};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::engine::resize::{Alignment, Scale};
use weir_op::state::scalar;
use weir_op::{Kernel, Op};

use super::{Range, check_quantized, ranged};
use crate::levels::{doubles, ends, mapped};

pub const OPS: &[Op] = &[
    Op::new("QuantizedReshape", reshaped_shape, reshape),
    Op::new("QuantizedConcat", joined_shape, join),
    Op::new("QuantizedResizeBilinear", resized_shape, resize),
];

/// `wanted` with its one open size settled, if the shape of the `input` allows that.
fn settled(wanted: PartialShape, input: &PartialShape) -> Result<PartialShape> {
    let (Some(dims), Some(input)) = (wanted.dims(), input.to_known()) else { return Ok(wanted) };
    // Beside a zero, the open size is what the other sizes leave.
    let has_zero = dims.contains(&Some(0));
    let product = |sizes: &mut dyn Iterator<Item = &usize>| {
        sizes
            .filter(|&&size| size > 0 || !has_zero)
            .fold(1usize, |all, &size| all.saturating_mul(size))
    };
    let missing = match dims.iter().filter(|size| size.is_none()).count() {
        0 | 1 => product(&mut input.iter()) / product(&mut dims.iter().flatten()),
        _ => return Ok(wanted),
    };
    let dims = Dims::from_iter(dims.iter().map(|size| size.unwrap_or(missing)));
    ensure!(
        element_count(&dims)? == element_count(&input)?,
        "cannot reshape {input:?} to {wanted}"
    );
    Ok(PartialShape::known(&dims))
}

fn reshaped_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    ranged(settled(inputs[1].as_shape()?, &inputs[0].shape)?, &inputs[2..])
}

fn reshape(_: &Node) -> Result<Kernel> {
    Ok(Kernel::multiple(|_, inputs| {
        let [tensor, sizes, least, greatest] = inputs.first();
        let shape = settled(
            PartialShape::from_signed(sizes.to_ints()?)?,
            &PartialShape::known(tensor.dims()),
        )?;
        let dims = shape
            .to_known()
            .ok_or_else(|| weir_core::error!(InvalidArgument, "{shape} is ambiguous"))?;
        Range::new(tensor.dtype(), [least, greatest])?.around(tensor.clone().reshaped(&dims)?)
    }))
}

fn joined(shapes: &[PartialShape], axis: Option<i64>) -> Result<PartialShape> {
    let Some(rank) = shapes.iter().find_map(PartialShape::rank) else {
        return Ok(PartialShape::UNKNOWN);
    };
    let Some(axis) = axis.map(|axis| axis_index(axis, rank)).transpose()? else {
        return Ok(PartialShape::of_rank(rank));
    };
    let mut dims = vec![None; rank];
    dims[axis] = Some(0);
    for shape in shapes {
        let shape = shape.merge(&PartialShape::of_rank(rank))?;
        for (at, (size, &own)) in dims.iter_mut().zip(shape.dims().unwrap_or_default()).enumerate()
        {
            *size = if at == axis {
                size.zip(own).and_then(|(a, b): (usize, _)| a.checked_add(b))
            } else {
                merge_dims(*size, own)?
            };
        }
    }
    Ok(PartialShape::new(dims))
}

fn joined_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (parts, bounds) = inputs[1..].split_at(inputs.len() / 3);
    let shapes = Vec::from_iter(parts.iter().map(|part| part.shape.clone()));
    ranged(joined(&shapes, inputs[0].int())?, bounds)
}

fn join(node: &Node) -> Result<Kernel> {
    let (dtype, count): (_, usize) = (check_quantized(node.attr("T")?)?, node.attr("N")?);
    Ok(Kernel::multiple(move |context, inputs| {
        let range = |at: usize| Range::new(dtype, [&inputs[at + count], &inputs[at + 2 * count]]);
        let ranges = (1..=count).map(range).collect::<Result<Vec<_>>>()?;
        let least = ranges.iter().map(|range| range.least).fold(0.0, f32::min);
        let all = Range {
            dtype,
            least,
            greatest: ranges.iter().map(|range| range.greatest).fold(f32::MIN, f32::max),
        };
        let all = if ends(dtype)[0] < 0.0 { Range::symmetric(dtype, all.reach()) } else { all };

        let axis = axis_index((*scalar::<i32>(&inputs[0])?).into(), inputs[1].rank())?;
        let shapes = Vec::from_iter((1..=count).map(|at| PartialShape::known(inputs[at].dims())));
        let Some(dims) = joined(&shapes, Some(axis as i64))?.to_known() else {
            bail!(InvalidArgument, "axis {axis} of the result is too long");
        };
        let mut whole = context.allocate(DType::F64, &dims)?;
        let (row, mut start) = (dims[axis..].iter().product::<usize>(), 0);
        for (part, range) in inputs.iter().skip(1).zip(ranges).filter(|(part, _)| !part.is_empty())
        {
            let (convert, width) =
                (range.quick_converter(all), part.dims()[axis..].iter().product());
            let part = mapped(context, part, |int| if range == all { int } else { convert(int) })?;
            for (out, own) in
                whole.elements_mut::<f64>()?.chunks_mut(row).zip(part.elements()?.chunks(width))
            {
                out[start..][..width].copy_from_slice(own);
            }
            start += width;
        }
        all.outputs(context, whole)
    }))
}

fn resized_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ([batch, .., channels], [height, width]) =
        (inputs[0].shape.with_rank::<4>()?, inputs[1].as_shape()?.with_rank()?);
    ranged(PartialShape::new([batch, height, width, channels]), &inputs[2..])
}

/// Integers are blended in fixed point, with as many bits of fraction as TensorFlow uses.
fn blend(dtype: DType, [top, bottom]: [[f64; 2]; 2], [across, down]: [f32; 2]) -> f64 {
    if dtype == DType::F32 {
        let mix = |[a, b]: [f32; 2], share: f32| a + (b - a) * share;
        return mix([top, bottom].map(|row| mix(row.map(|x| x as f32), across)), down).into();
    }
    let one: i64 = if dtype == DType::QU8 { 1 << 7 } else { 1 << 30 };
    let [across, down] = [across, down].map(|share| (share * one as f32) as i64);
    let [top, bottom] = [top, bottom].map(|[a, b]| a as i64 * one + (b - a) as i64 * across);
    ((top + (bottom - top) / one * down + one / 2) / one) as f64
}

fn resize(node: &Node) -> Result<Kernel> {
    let alignment = Alignment::of(node)?;
    Ok(Kernel::multiple(move |context, inputs| {
        let [images, size, least, greatest] = inputs.first();
        let ([batch, height, width, channels], dtype) = (images.with_rank()?, images.dtype());
        let (range, size): (_, Dims) = (Range::new(dtype, [least, greatest])?, size.to_dims()?);
        let is_sound =
            size.len() == 2 && size.iter().chain(&images.dims()[1..]).all(|&size| size > 0);
        ensure!(is_sound, "cannot resize {images:?} to {size:?}");
        if size[..] == [height, width] {
            return range.around(images.clone());
        }
        let mut resized = context.allocate(DType::F64, &[batch, size[0], size[1], channels])?;
        let images = doubles(context, images)?;
        let values = images.elements::<f64>()?;
        let (vertical, horizontal) =
            (Scale::new(height, size[0], alignment), Scale::new(width, size[1], alignment));
        for (pixel, out) in resized.elements_mut::<f64>()?.chunks_mut(channels).enumerate() {
            let (above, below, down) = vertical.between(pixel / size[1] % size[0]);
            let (left, right, across) = horizontal.between(pixel % size[1]);
            let (rows, columns) = ([above, below], [left, right]);
            let top = pixel / size[1] / size[0] * height;
            for (channel, out) in out.iter_mut().enumerate() {
                let corners = rows
                    .map(|y| columns.map(|x| values[((top + y) * width + x) * channels + channel]));
                *out = blend(dtype, corners, [across, down]);
            }
        }
        range.around(cast(context, resized, dtype)?)
    }))
}
