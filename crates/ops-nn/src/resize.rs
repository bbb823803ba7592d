//! Resampling NHWC images to another height and width.

use weir_core::{DType, PartialShape, Result, Tensor, ensure};
use weir_graph::{Fact, Node};
use weir_kernels::dispatch;
use weir_op::engine::cast::cast;
use weir_op::engine::number::Number;
use weir_op::engine::resize::{Alignment, Scale};
use weir_op::{Context, Inputs, Kernel, Op, typed};

use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("ResizeBilinear", shape, |node| kernel(node, bilinear))
        .with_gradient(gradient::resize_bilinear),
    Op::new("ResizeNearestNeighbor", shape, |node| kernel(node, nearest))
        .with_gradient(gradient::resize_nearest),
    Op::new("ResizeBilinearGrad", like_original, bilinear_slope).stopping_gradients(),
    Op::new("ResizeNearestNeighborGrad", shape, nearest_slope),
];

fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let [batch, _, _, channels] = inputs[0].shape.with_rank()?;
    inputs[1].shape.merge(&PartialShape::known(&[2]))?;
    let [height, width] = inputs[1].as_shape()?.with_rank()?;
    Ok(vec![PartialShape::new([batch, height, width, channels]).into()])
}

type Resample = fn(&Context, Tensor, [Scale; 2], &[usize; 4]) -> Result<Tensor>;

fn kernel(node: &Node, resample: Resample) -> Result<Kernel> {
    let alignment = Alignment::of(node)?;
    Ok(Kernel::new(move |context, inputs: &mut Inputs| {
        resize(context, inputs.take(0), &inputs[1], alignment, resample)
    }))
}

/// What `ResizeBilinear` gives without `half_pixel_centers`.
pub fn bilinear_to(
    context: &Context,
    images: Tensor,
    size: &Tensor,
    aligns_corners: bool,
) -> Result<Tensor> {
    resize(context, images, size, Alignment::of_pixels(aligns_corners), bilinear)
}

fn resize(
    context: &Context,
    images: Tensor,
    size: &Tensor,
    alignment: Alignment,
    resample: Resample,
) -> Result<Tensor> {
    let ([batch, height, width, channels], size) = (images.with_rank()?, size.to_dims()?);
    ensure!(
        size.len() == 2 && !size.contains(&0),
        "the size {size:?} must be two positive numbers"
    );
    ensure!(height * width * channels > 0, "images of shape {:?} are empty", images.dims());
    let scales =
        [(height, size[0]), (width, size[1])].map(|(from, to)| Scale::new(from, to, alignment));
    resample(context, images, scales, &[batch, size[0], size[1], channels])
}

fn nearest(
    context: &Context,
    images: Tensor,
    [down, across]: [Scale; 2],
    dims: &[usize; 4],
) -> Result<Tensor> {
    let mut output = context.allocate(images.dtype(), dims)?;
    if output.is_empty() {
        return Ok(output);
    }
    let (bytes, columns) = (images.bytes()?, across.table(Scale::nearest)?);
    let pixel = dims[3] * images.dtype().width();
    context.pool.for_rows(
        output.bytes_mut()?,
        across.to * pixel,
        across.to * (4 + pixel / 16),
        |first, out| {
            for (row, out) in (first..).zip(out.chunks_mut(across.to * pixel)) {
                let source = row / down.to * down.from + down.nearest(row % down.to);
                for (out, column) in out.chunks_mut(pixel).zip(&columns) {
                    out.copy_from_slice(&bytes[(source * across.from + column) * pixel..][..pixel]);
                }
            }
        },
    );
    Ok(output)
}

fn bilinear(
    context: &Context,
    images: Tensor,
    [down, across]: [Scale; 2],
    dims: &[usize; 4],
) -> Result<Tensor> {
    let images = cast(context, images, DType::F32)?;
    if images.dims() == dims || images.is_empty() {
        return images.reshaped(dims);
    }
    let mut output = context.allocate(DType::F32, dims)?;
    let (values, mut columns, channels) =
        (images.elements::<f32>()?, across.table(Scale::between)?, dims[3]);
    for (left, right, _) in &mut columns {
        (*left, *right) = (*left * channels, *right * channels);
    }
    let row_len = across.to * channels;
    context.pool.for_rows(output.elements_mut()?, row_len, row_len, |first, out| {
        for (row, out) in (first..).zip(out.chunks_mut(row_len)) {
            let (top, bottom, weight) = down.between(row % down.to);
            let rows = [top, bottom]
                .map(|y| &values[(row / down.to * down.from + y) * across.from * channels..]);
            dispatch(
                #[inline(always)]
                || mix_rows(rows, weight, &columns, channels, out),
            );
        }
    });
    context.recycle(images);
    Ok(output)
}

/// Fills a row of the output from the two around it. `columns` says where in those each pixel's
/// neighbours start.
#[inline(always)]
fn mix_rows(
    [top, bottom]: [&[f32]; 2],
    y_weight: f32,
    columns: &[(usize, usize, f32)],
    channels: usize,
    out: &mut [f32],
) {
    /// Pixels with no more channels than this are mixed as one vector, wherever there is room for
    /// it. The next pixel overwrites the excess.
    const LANES: usize = 4;
    let mix = |a: f32, b: f32, weight: f32| a + (b - a) * weight;
    let blend =
        |[a, b, c, d]: [f32; 4], x_weight| mix(mix(a, b, x_weight), mix(c, d, x_weight), y_weight);
    let (top, mut done) = (&top[..bottom.len()], 0);
    if channels <= LANES
        && let Some(last) = top.len().checked_sub(LANES)
    {
        done = columns.partition_point(|&(_, right, _)| right <= last);
        done = done.min(columns.len().saturating_sub((LANES - 1) / channels));
        // `min` changes nothing, but spares the loop its bounds checks.
        let vector = |row: &[f32], at: usize| -> [f32; LANES] {
            std::array::from_fn(|i| row[at.min(last) + i])
        };
        for (pixel, &(left, right, x_weight)) in columns[..done].iter().enumerate() {
            let (a, b) = (vector(top, left), vector(top, right));
            let (c, d) = (vector(bottom, left), vector(bottom, right));
            let mixed: [_; LANES] =
                std::array::from_fn(|i| blend([a[i], b[i], c[i], d[i]], x_weight));
            out[pixel * channels..][..LANES].copy_from_slice(&mixed);
        }
    }
    for (out, &(left, right, x_weight)) in out.chunks_mut(channels).zip(columns).skip(done) {
        let (a, b) = (&top[left..][..out.len()], &top[right..][..out.len()]);
        let (c, d) = (&bottom[left..][..out.len()], &bottom[right..][..out.len()]);
        for ((((out, &a), &b), &c), &d) in out.iter_mut().zip(a).zip(b).zip(c).zip(d) {
            *out = blend([a, b, c, d], x_weight);
        }
    }
}

fn like_original(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![inputs[1].shape.clone().into()])
}

fn bilinear_slope(node: &Node) -> Result<Kernel> {
    let alignment = Alignment::of(node)?;
    typed!(node, input 1, [f32, f64] => Kernel::new(move |context, inputs| {
        let slope = cast(context, inputs.take(0), inputs[1].dtype())?;
        let [_, rows, columns, _] = slope.with_rank()?;
        ensure!(rows > 0 && columns > 0, "the resized size {rows} x {columns} must be positive");
        spread::<T>(context, &slope, inputs[1].with_rank()?, alignment, |scale, index| {
            let (first, second, weight) = scale.between(index);
            vec![(first, (1.0 - weight) as T), (second, weight as T)]
        })
    }))
}

fn nearest_slope(node: &Node) -> Result<Kernel> {
    let alignment = Alignment::of(node)?;
    typed!(node, [f32, f64, i32, i64, u64] => Kernel::new(move |context, inputs| {
        let ([batch, _, _, channels], size) = (inputs[0].with_rank()?, inputs[1].to_dims()?);
        ensure!(size.len() == 2, "the size {size:?} must be two numbers");
        let dims = [batch, size[0], size[1], channels];
        spread(context, &inputs[0], dims, alignment, |scale, at| vec![(scale.nearest(at), T::ONE)])
    }))
}

/// Adds each pixel of `slope` to those that it was resampled from, in images of shape `dims`.
/// `sources` gives their positions along one axis, and their weights.
fn spread<T: Number>(
    context: &Context,
    slope: &Tensor,
    dims @ [batch, height, width, channels]: [usize; 4],
    alignment: Alignment,
    sources: fn(Scale, usize) -> Vec<(usize, T)>,
) -> Result<Tensor> {
    let [count, rows, columns, depth] = slope.with_rank()?;
    let fits = count == batch && depth == channels && height > 0 && width > 0;
    ensure!(fits, "images of shape {dims:?} cannot be resized to {:?}", slope.dims());
    let mut result = context.zeros(slope.dtype(), &dims)?;
    if slope.is_empty() {
        return Ok(result);
    }
    let down = Scale::new(height, rows, alignment).table(sources)?;
    let across = Scale::new(width, columns, alignment).table(sources)?;
    let (slopes, image_len) = (slope.elements::<T>()?, height * width * channels);
    let slope_len = slopes.len() / batch;
    context.pool.for_rows(result.elements_mut::<T>()?, image_len, slope_len, |first, out| {
        for (image, slopes) in out.chunks_mut(image_len).zip(slopes.chunks(slope_len).skip(first)) {
            for (pixel, slopes) in slopes.chunks(channels).enumerate() {
                for &(y, y_weight) in &down[pixel / columns] {
                    for &(x, x_weight) in &across[pixel % columns] {
                        let (sums, weight) =
                            (&mut image[(y * width + x) * channels..], y_weight.times(x_weight));
                        sums.iter_mut()
                            .zip(slopes)
                            .for_each(|(sum, slope)| *sum = sum.plus(slope.times(weight)));
                    }
                }
            }
        }
    });
    Ok(result)
}
