//! Resizing in which each pixel is a weighted sum of many, taken along one axis and then the other.

use smallvec::SmallVec;
use weir_core::{DType, PartialShape, Result, Tensor, ensure, try_filled};
use weir_graph::{Fact, Node};
use weir_kernels::dispatch;
use weir_op::engine::cast::cast;
use weir_op::engine::resize::Alignment;
use weir_op::gradient::Backward;
use weir_op::{Context, Inputs, Kernel, Op};

use crate::filter::{Filter, keys_cubic};

pub const OPS: &[Op] = &[
    Op::new("ResizeArea", shape, area),
    Op::new("ResizeBicubic", shape, bicubic).with_gradient(|op| gradient(op, "ResizeBicubicGrad")),
    Op::new("ResizeBicubicGrad", like_original, bicubic),
    Op::new("ScaleAndTranslate", shape, scale_and_translate)
        .with_gradient(|op| gradient(op, "ScaleAndTranslateGrad")),
    Op::new("ScaleAndTranslateGrad", like_original, scale_and_translate),
];

/// The positions along an axis that make up one of the output's, with their weights.
type Taps = SmallVec<[(usize, f32); 4]>;

#[derive(Clone, Copy)]
struct Axis {
    /// 0 for the height and 1 for the width.
    index: usize,
    from: usize,
    to: usize,
}

impl Axis {
    fn clamp(self, position: f32) -> usize {
        (position as usize).min(self.from - 1)
    }
}

fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let [batch, _, _, channels] = inputs[0].shape.with_rank()?;
    let [height, width] = size_fact(inputs[1])?;
    Ok(vec![PartialShape::new([batch, height, width, channels]).into()])
}

fn like_original(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![inputs[1].shape.clone().into()])
}

fn gradient(op: &Backward<'_>, slope: &'static str) {
    let mut inputs = op.inputs();
    (inputs[0], inputs[1]) = (op.dy(), op.x(0));
    if matches!(op.x(0).dtype(), DType::F32 | DType::F64) {
        op.give(0, || op.sibling(slope, inputs).output());
    }
}

pub fn size_fact(size: &Fact) -> Result<[Option<usize>; 2]> {
    size.shape.merge(&PartialShape::known(&[2]))?;
    size.as_shape()?.with_rank()
}

pub fn size(size: &Tensor) -> Result<[usize; 2]> {
    let dims = size.to_dims()?;
    ensure!(dims.len() == 2 && !dims.contains(&0), "the size {dims:?} must be 2 positive numbers");
    Ok([dims[0], dims[1]])
}

fn area(node: &Node) -> Result<Kernel> {
    let alignment = Alignment::of_pixels(node.attr("align_corners")?);
    Ok(Kernel::new(move |context, inputs| {
        resample(context, inputs, &|axis, at| {
            let ratio = alignment.ratio(axis.from, axis.to);
            let (start, end) = (at * ratio, (at + 1.0) * ratio);
            let pixels = (start as usize..end.ceil() as usize).map(|pixel| pixel as f32);
            let overlap = |pixel: f32| end.min(pixel + 1.0) - start.max(pixel);
            pixels.map(|pixel| (axis.clamp(pixel), overlap(pixel) / ratio)).collect()
        })
    }))
}

fn bicubic(node: &Node) -> Result<Kernel> {
    /// TensorFlow rounds the sampled point to this many steps in a pixel.
    const STEPS: f32 = 1024.0;
    let alignment = Alignment::of(node)?;
    let centers = alignment == Alignment::Edges;
    let (shift, slope) = if centers { (0.5, -0.5) } else { (0.0, -0.75) };
    Ok(Kernel::new(move |context, inputs| {
        resample(context, inputs, &|axis, at| {
            let point = (at + shift) * alignment.ratio(axis.from, axis.to) - shift;
            let fraction = ((point - point.floor()) * STEPS).round_ties_even() / STEPS;
            let taps = [-1.0, 0.0, 1.0, 2.0f32].into_iter().filter_map(|offset| {
                let pixel = point.floor() + offset;
                let counts = !centers || (0.0..axis.from as f32).contains(&pixel);
                counts.then(|| (axis.clamp(pixel), keys_cubic(slope, (offset - fraction).abs())))
            });
            normalized(taps.collect())
        })
    }))
}

fn scale_and_translate(node: &Node) -> Result<Kernel> {
    let filter = Filter::named(node.attr("kernel_type")?)?;
    let smooths: bool = node.attr("antialias")?;
    Ok(Kernel::new(move |context, inputs| {
        let (scale, shift) = (inputs[2].elements::<f32>()?, inputs[3].elements::<f32>()?);
        let fits = inputs[2].dims() == [2] && inputs[3].dims() == [2];
        ensure!(fits, "the scale and the translation must be two numbers each");
        ensure!(scale.iter().all(|&scale| scale > 0.0), "the scale {scale:?} must be positive");
        resample(context, inputs, &|axis, at| {
            let ratio = 1.0 / scale[axis.index];
            let point = (at + 0.5) * ratio - ratio * shift[axis.index];
            if !(0.0..=axis.from as f32).contains(&point) {
                return Taps::new();
            }
            let spread = if smooths { ratio.max(1.0) } else { 1.0 };
            let first = axis.clamp((point - filter.radius * spread - 0.5).ceil());
            let last = axis.clamp(point + filter.radius * spread - 0.5);
            let distance = |pixel: usize| ((pixel as f32 + 0.5 - point) * (1.0 / spread)).abs();
            normalized((first..=last).map(|at| (at, (filter.weight)(distance(at)))).collect())
        })
    }))
}

/// Makes the weights add up to 1, unless they cancel out.
fn normalized(taps: Taps) -> Taps {
    let total: f32 = taps.iter().map(|tap| tap.1).sum();
    let factor = if total.abs() >= 1000.0 * f32::MIN_POSITIVE { 1.0 / total } else { 0.0 };
    taps.into_iter().map(|(pixel, weight)| (pixel, weight * factor)).collect()
}

/// An op resamples its first input to the size in its second. Its slope goes the other way, to the
/// size and type of the images that are its second.
fn resample(
    context: &Context,
    inputs: &Inputs,
    taps: &dyn Fn(Axis, f32) -> Taps,
) -> Result<Tensor> {
    let ([batch, height, width, channels], like) = (inputs[0].with_rank()?, &inputs[1]);
    let is_slope = !like.dtype().is_index();
    let to = if is_slope { like.with_rank().map(|[_, y, x, _]| [y, x])? } else { size(like)? };
    let is_empty = [height, width, channels, to[0], to[1]].contains(&0);
    ensure!(!is_empty, "cannot resize images of shape {:?} to {to:?}", inputs[0].dims());
    let fits = !is_slope || like.dims() == [batch, to[0], to[1], channels];
    ensure!(fits, "images of shape {:?} cannot become {:?}", like.dims(), inputs[0].dims());
    let mut images = cast(context, inputs[0].clone(), DType::F32)?;
    for (index, (from, to)) in [height, width].into_iter().zip(to).enumerate() {
        let mut dims = images.with_rank::<4>()?;
        dims[index + 1] = to;
        let mut output = context.allocate(DType::F32, &dims)?;
        if batch > 0 {
            let mut table = try_filled(Taps::new(), to)?;
            if is_slope {
                for at in 0..from {
                    let taps = taps(Axis { index, from: to, to: from }, at as f32);
                    taps.into_iter().for_each(|(pixel, weight)| table[pixel].push((at, weight)));
                }
            } else {
                (0..to).for_each(|at| table[at] = taps(Axis { index, from, to }, at as f32));
            }
            let len = dims[index + 2..].iter().product();
            mix(context, images.elements()?, from, &table, len, output.elements_mut()?);
        }
        context.recycle(std::mem::replace(&mut images, output));
    }
    if is_slope { cast(context, images, like.dtype()) } else { Ok(images) }
}

/// Adds up runs of `len` values. Each block of `from` runs gives one run for each entry of `table`.
fn mix(
    context: &Context,
    values: &[f32],
    from: usize,
    table: &[Taps],
    len: usize,
    out: &mut [f32],
) {
    context.pool.for_rows(out, len, len * table[0].len() + 8, |first, out| {
        dispatch(
            #[inline(always)]
            || {
                let (mut block, mut skipped) = (first / table.len(), first % table.len());
                let mut rest = out;
                while !rest.is_empty() {
                    let (values, table) = (&values[block * from * len..], &table[skipped..]);
                    let (out, later) = rest.split_at_mut(rest.len().min(table.len() * len));
                    match len {
                        1 => mix_pixels::<1>(values, table, out),
                        2 => mix_pixels::<2>(values, table, out),
                        3 => mix_pixels::<3>(values, table, out),
                        4 => mix_pixels::<4>(values, table, out),
                        _ => mix_runs(values, table, len, out),
                    }
                    (block, skipped, rest) = (block + 1, 0, later);
                }
            },
        )
    });
}

/// With a known number of channels, the sums stay in registers.
#[inline(always)]
fn mix_pixels<const N: usize>(values: &[f32], table: &[Taps], out: &mut [f32]) {
    let pixels = values.as_chunks::<N>().0;
    for (out, taps) in out.as_chunks_mut::<N>().0.iter_mut().zip(table) {
        let mut sums = [0.0; N];
        for &(position, weight) in taps {
            sums.iter_mut().zip(pixels[position]).for_each(|(sum, value)| *sum += weight * value);
        }
        *out = sums;
    }
}

#[inline(always)]
fn mix_runs(values: &[f32], table: &[Taps], len: usize, out: &mut [f32]) {
    for (sums, taps) in out.chunks_exact_mut(len).zip(table) {
        sums.fill(0.0);
        for &(position, weight) in taps {
            for (sum, value) in sums.iter_mut().zip(&values[position * len..][..len]) {
                *sum += weight * value;
            }
        }
    }
}
