//! `ExtractImagePatches`, which lays each window of an image out along the channels.

use weir_core::{PartialShape, Result, Tensor, bail, error};
use weir_graph::{Fact, Node};
use weir_op::engine::strided::{Layout, copy};
use weir_op::engine::window::{Geometry, Padding, Slide};
use weir_op::{Context, Kernel, Op};

use crate::facts::{only, size, times};
use crate::gradient;

pub const OPS: &[Op] = &[Op::new("ExtractImagePatches", patches_shape, patches_kernel)
    .with_gradient(gradient::image_patches)];

/// How the window slides, and its size.
fn window(node: &Node) -> Result<(Geometry, [usize; 2])> {
    let is_same = node.attr::<&str>("padding")? == "SAME";
    let padding = if is_same { Padding::Same } else { Padding::Explicit([[0; 2]; 2]) };
    let plain = Geometry { strides: [1; 2], dilations: [1; 2], padding, channels_first: false };
    let steps = |name| {
        let list: Vec<i64> = node.attr(name)?;
        if list.iter().any(|&step| step < 1) {
            bail!(OutOfRange, "{name} {list:?} must be positive");
        }
        plain.steps(name, &list)
    };
    let geometry = Geometry { strides: steps("strides")?, dilations: steps("rates")?, ..plain };
    Ok((geometry, steps("ksizes")?))
}

fn patches_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ([batch, height, width, channels], window) = (inputs[0].shape.with_rank()?, window(node));
    let depth = times(channels, window.as_ref().ok().map(|(_, taps)| taps[0] * taps[1]))?;
    let Some((height, width)) = height.zip(width) else {
        return only(PartialShape::new([batch, None, None, depth]));
    };
    let (geometry, taps) = window.map_err(|cause| error!(InvalidArgument, "{cause}"))?;
    let [_, down, across] = geometry.place(&[1, height, width, 1], taps)?.slides;
    only(PartialShape::new([batch, Some(down.output), Some(across.output), depth]))
}

fn patches_kernel(node: &Node) -> Result<Kernel> {
    let (geometry, size) = window(node)?;
    Ok(Kernel::new(move |context, inputs| patches(context, &inputs[0], &geometry, size)))
}

/// One strided copy for each tap of the window. Taps in the padding stay zero.
fn patches(
    context: &Context,
    images: &Tensor,
    geometry: &Geometry,
    taps: [usize; 2],
) -> Result<Tensor> {
    let placement = geometry.place(images.dims(), taps)?;
    let ([_, down, across], channels) = (placement.slides, placement.channels);
    let dims = placement.output_dims(size((taps[0] * taps[1]) as i128 * channels as i128)?);
    let mut result = context.zeros(images.dtype(), &dims)?;
    for tap in 0..if result.is_empty() { 0 } else { taps[0] * taps[1] } {
        let mut from = Layout::of(images.dims());
        let mut to = Layout::of(&dims).narrowed(3, tap * channels, channels);
        for (axis, slide, tap) in [(1, down, tap / taps[1]), (2, across, tap % taps[1])] {
            let (first, pixel, len) = inside(&slide, tap);
            from.select(axis, pixel, len, slide.stride as isize);
            to.select(axis, first, len, 1);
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
