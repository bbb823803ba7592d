//! Ops that lay each window of an image or a volume out along the channels.

use weir_core::{Code, PartialShape, Result, Tensor, bail, element_count, error};
use weir_graph::{Fact, Node};
use weir_op::engine::strided::{Layout, copy};
use weir_op::engine::window::{Geometry, ImageAxes, Slide};
use weir_op::{Context, Kernel, Op};

use crate::facts::{only, size, times, with_rank};
use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("ExtractImagePatches", patches_shape::<2>, patches_kernel::<2>)
        .with_gradient(|op| gradient::patches(op, 2)),
    Op::new("ExtractVolumePatches", patches_shape::<3>, patches_kernel::<3>)
        .with_gradient(|op| gradient::patches(op, 3)),
];

/// How the window slides, and its size. Only flat images have rates.
fn window<const N: usize>(node: &Node) -> Result<(Geometry<N>, [usize; N])> {
    let plain = Geometry::<N>::plain(node)?;
    let steps = |name| {
        let list: Vec<i64> = node.attr(name)?;
        if list.iter().any(|&step| step < 1) {
            bail!(OutOfRange, "{name} {list:?} must be positive");
        }
        plain.steps(name, &list)
    };
    let dilations = if N == 2 { steps("rates")? } else { plain.dilations };
    Ok((Geometry { strides: steps("strides")?, dilations, ..plain }, steps("ksizes")?))
}

fn patches_shape<const N: usize>(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (images, window) = (with_rank(&inputs[0].shape, Some(N + 2))?, window::<N>(node));
    let count = window.as_ref().ok().map(|(_, taps)| element_count(taps)).transpose()?;
    let (batch, channels) = (images.dim(0), times(images.dim(-1), count)?);
    let sizes: Option<Vec<usize>> = (1..=N as i64).map(|axis| images.dim(axis)).collect();
    let is_supported =
        window.as_ref().err().is_none_or(|cause| cause.code() != Code::Unimplemented);
    let Some(sizes) = sizes.filter(|_| is_supported) else {
        return only(PartialShape::new([&[batch], &[None; N][..], &[channels]].concat()));
    };
    let (geometry, taps) = window.map_err(|cause| error!(InvalidArgument, "{cause}"))?;
    let slides = geometry.place(&[&[1], &sizes[..], &[1]].concat(), taps)?.slides;
    let spatial = std::array::from_fn(|axis| Some(slides[3 - N + axis].output));
    only(PartialShape::new(geometry.arrange(ImageAxes { batch, spatial, channels })))
}

fn patches_kernel<const N: usize>(node: &Node) -> Result<Kernel> {
    let (geometry, size) = window::<N>(node)?;
    Ok(Kernel::new(move |context, inputs| patches(context, &inputs[0], &geometry, size)))
}

/// One strided copy for each tap of the window. Taps in the padding stay zero.
fn patches<const N: usize>(
    context: &Context,
    images: &Tensor,
    geometry: &Geometry<N>,
    taps: [usize; N],
) -> Result<Tensor> {
    let placement = geometry.place(images.dims(), taps)?;
    let (count, channels) = (element_count(&taps)?, placement.channels);
    let dims = placement.output_dims(size(count as i128 * channels as i128)?);
    let mut result = context.zeros(images.dtype(), &dims)?;
    for mut tap in 0..if result.is_empty() { 0 } else { count } {
        let mut from = Layout::of(images.dims());
        let mut to = Layout::of(&dims).narrowed(N + 1, tap * channels, channels);
        for (axis, slide) in (1..=N).rev().zip(placement.slides.iter().rev()) {
            let (first, pixel, len) = inside(slide, tap % slide.size);
            from.select(axis, pixel, len, slide.stride as isize);
            to.select(axis, first, len, 1);
            tap /= slide.size;
        }
        copy(context.pool, images, &from, &mut result, &to)?;
    }
    Ok(result)
}

/// The first window whose `tap` is inside the image, that tap's pixel, and how many such follow.
fn inside(slide: &Slide, tap: usize) -> (usize, usize, usize) {
    let offset = tap * slide.dilation;
    let windows_before =
        |limit: usize| limit.saturating_sub(offset).div_ceil(slide.stride).min(slide.output);
    let first = windows_before(slide.margins[0]);
    let pixel = (first * slide.stride + offset).saturating_sub(slide.margins[0]);
    (first, pixel, windows_before(slide.margins[0] + slide.input) - first)
}
