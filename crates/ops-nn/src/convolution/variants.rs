//! Convolutions that rearrange their inputs and then do what the ordinary ones do.

use weir_core::{DType, Dim, PartialShape, Result, Tensor, ensure, merge_dims};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::engine::gather::pick_along;
use weir_op::engine::mirror::Mirror;
use weir_op::engine::window::Geometry;
use weir_op::{Kernel, Op};

use super::{Convolution, filter_slope_kernel, input_slope_kernel};
use crate::format::{Format, plain_geometry, strictly, supported};
use crate::resize::bilinear_to;

pub const OPS: &[Op] = &[
    Op::new("Conv", general_shape, |node| {
        if is_solid(node) { general::<3>(node) } else { general::<2>(node) }
    }),
    Op::new("Conv3DBackpropInput", like_input::<0>, |node| {
        by_example(input_slope_kernel::<3>(node)?, 0)
    }),
    Op::new("Conv3DBackpropFilter", like_input::<1>, |node| {
        by_example(filter_slope_kernel::<3>(node)?, 1)
    }),
    Op::new("FusedPadConv2D", mirrored_shape, mirrored),
    Op::new("FusedResizeAndPadConv2D", mirrored_shape, mirrored),
];

impl<const N: usize> Convolution<N> {
    fn dense(geometry: Geometry<N>) -> Self {
        Self {
            geometry,
            format: Format { channels_first: geometry.channels_first },
            is_depthwise: false,
        }
    }
}

fn is_solid(node: &Node) -> bool {
    node.attr::<Vec<i64>>("strides").is_ok_and(|strides| strides.len() == 5)
}

fn general_geometry<const N: usize>(node: &Node) -> Result<Geometry<N>> {
    let mut geometry = Geometry::unstrided(node)?;
    geometry.strides = geometry.steps("strides", &node.attr::<Vec<i64>>("strides")?)?;
    let dilations: Vec<i64> = node.attr("dilations")?;
    if !dilations.is_empty() {
        geometry.dilations = geometry.steps("dilations", &dilations)?;
    }
    Ok(geometry)
}

/// The batch's dimensions, and those of one image.
fn split_batch<T, const N: usize>(dims: &[T], batch_rank: usize) -> Result<(&[T], &[T])> {
    let (rank, wanted) = (dims.len(), batch_rank.saturating_add(N + 1));
    ensure!(rank == wanted, "the input must have rank {wanted}, not {rank}");
    Ok(dims.split_at(batch_rank))
}

fn check_groups(channels: Dim, depth: Dim, groups: usize) -> Result<()> {
    if let Some((channels, depth)) = channels.zip(depth) {
        let fits = depth.checked_mul(groups) == Some(channels);
        ensure!(fits, "the input's depth {channels} is not {groups} times the filter's, {depth}");
    }
    Ok(())
}

fn general_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (Some(images), Some(_)) = (inputs[0].shape.dims(), inputs[1].shape.rank()) else {
        return Ok(vec![Fact::default()]);
    };
    let shape = if is_solid(node) { batched_shape::<3> } else { batched_shape::<2> };
    Ok(vec![shape(node, images, &inputs[1].shape)?.into()])
}

fn batched_shape<const N: usize>(
    node: &Node,
    images: &[Dim],
    filter: &PartialShape,
) -> Result<PartialShape> {
    let Some(geometry) = supported(general_geometry::<N>(node))? else {
        return Ok(PartialShape::of_rank(images.len()));
    };
    let (batch, image) = split_batch::<_, N>(images, node.attr("batch_dims")?)?;
    let images = PartialShape::new([&[None], image].concat());
    let (size, depth, outputs) = Convolution::<N>::known_filter(filter)?;
    check_groups(geometry.known_axes(&images)?.channels, depth, node.attr("groups")?)?;
    let output = geometry.output_shape(&images, size, outputs)?;
    Ok(PartialShape::new([batch, output.dims().map_or(&[], |dims| &dims[1..])].concat()))
}

/// Any number of axes make up the batch.
fn general<const N: usize>(node: &Node) -> Result<Kernel> {
    let geometry = strictly(general_geometry::<N>(node))?;
    let (batch_rank, groups) = (node.attr("batch_dims")?, node.attr("groups")?);
    let convolve = Convolution::dense(geometry).kernel(node)?;
    Ok(Kernel::new(move |context, inputs| {
        let (images, filter) = (inputs.take(0), inputs.take(1));
        let (batch, image) = split_batch::<_, N>(images.dims(), batch_rank)?;
        let flat = images.view(0, &[&[batch.iter().product()], image].concat())?;
        let (channels, depth) = (
            geometry.axes("the input", flat.dims())?.channels,
            Convolution::<N>::split(filter.dims())?.1,
        );
        check_groups(Some(channels), Some(depth), groups)?;
        let output = convolve.call(context, [flat, filter])?.remove(0);
        output.view(0, &[batch, &output.dims()[1..]].concat())
    }))
}

fn like_input<const AT: usize>(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![inputs[AT].shape.merge(&PartialShape::of_rank(5))?.into()])
}

/// For an op that takes a tensor where `kernel` takes that tensor's shape.
fn by_example(kernel: Kernel, at: usize) -> Result<Kernel> {
    Ok(Kernel::multiple(move |context, inputs| {
        let mut given = inputs.first::<3>().map(Tensor::clone);
        let sizes = Vec::from_iter(given[at].dims().iter().map(|&size| size as i64));
        given[at] = Tensor::new(&[sizes.len()], &sizes)?;
        kernel.call(context, given)
    }))
}

/// For each axis, how many pixels are added before it and after it.
fn margins(paddings: &Tensor) -> Result<[[usize; 2]; 4]> {
    let amounts = paddings.to_ints()?;
    let fits = paddings.dims() == [4, 2] && amounts.iter().all(|&amount| amount >= 0);
    ensure!(fits, "paddings {amounts:?} must be four pairs that are not negative");
    Ok([0, 2, 4, 6].map(|at| [amounts[at] as usize, amounts[at + 1] as usize]))
}

fn mirrored_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let [images, size @ .., paddings, filter] = inputs else { return Ok(vec![Fact::default()]) };
    let mut dims = images.shape.with_rank::<4>()?;
    if let [size] = size {
        size.shape.merge(&PartialShape::known(&[2]))?;
        [dims[1], dims[2]] = size.as_shape()?.with_rank()?;
    }
    ensure!(paddings.shape.dim(0).is_some(), "the shape of paddings must be known");
    paddings.shape.merge(&PartialShape::known(&[4, 2]))?;
    let margins = paddings.value().map(margins).transpose()?;
    let padded = [0, 1, 2, 3].map(|axis| Some(dims[axis]? + margins?[axis][0] + margins?[axis][1]));
    let (size, depth, outputs) = Convolution::<2>::known_filter(&filter.shape)?;
    merge_dims(padded[3], depth)?;
    let shape = supported(plain_geometry(node))?
        .map(|geometry| geometry.output_shape(&PartialShape::new(padded), size, outputs));
    Ok(vec![shape.unwrap_or(Ok(PartialShape::of_rank(4)))?.into()])
}

fn mirrored(node: &Node) -> Result<Kernel> {
    let convolve = Convolution::<2>::dense(strictly(plain_geometry(node))?).kernel(node)?;
    let mirror = Mirror::of(node)?;
    let aligns_corners: Option<bool> = node.attr("resize_align_corners").ok();
    let dtype: DType = node.attr("T")?;
    Ok(Kernel::multiple(move |context, inputs| {
        let (mut images, filter) = (inputs.take(0), inputs.take(inputs.len() - 1));
        let ([.., channels], [_, _, depth, _]) = (images.with_rank::<4>()?, filter.with_rank()?);
        ensure!(!images.is_empty(), "images of shape {:?} are empty", images.dims());
        check_groups(Some(channels), Some(depth), 1)?;
        if let Some(aligns_corners) = aligns_corners {
            images =
                cast(context, bilinear_to(context, images, &inputs[1], aligns_corners)?, dtype)?;
        }
        let margins = margins(&inputs[inputs.len() - 2])?;
        let is_spatial = margins[0] == [0; 2] && margins[3] == [0; 2];
        ensure!(is_spatial, "paddings {margins:?} must be 0 for the batch and the channels");
        for axis in [2, 1] {
            let positions = mirror.positions(images.dims()[axis], margins[axis])?;
            images = pick_along(context, &images, axis, &positions)?;
        }
        convolve.call(context, [images, filter])
    }))
}
