//! Ops that move blocks of an image's pixels into its batch or its channels, and back.

use weir_core::{Dim, Dims, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::strided::{Layout, read, transpose};
use weir_op::{Context, Inputs, Kernel, Op};

use crate::facts::{
    check_rank, divided, edited, length, only, plus, shape_of, size, sizes, times, with_rank,
};
use crate::gradient;
use crate::ints;
use crate::pad::{Margins, margins, pad, total};

pub const OPS: &[Op] = &[
    Op::new("SpaceToBatch", batch_shape::<true>, space_to_batch)
        .with_gradient(|op| gradient::undone_by(op, "BatchToSpace")),
    Op::new("SpaceToBatchND", batch_shape::<true>, space_to_batch)
        .with_gradient(|op| gradient::undone_by(op, "BatchToSpaceND")),
    Op::new("BatchToSpace", batch_shape::<false>, batch_to_space)
        .with_gradient(|op| gradient::undone_by(op, "SpaceToBatch")),
    Op::new("BatchToSpaceND", batch_shape::<false>, batch_to_space)
        .with_gradient(|op| gradient::undone_by(op, "SpaceToBatchND")),
    Op::new("SpaceToDepth", depth_shape::<true>, depth_kernel::<true>)
        .with_gradient(|op| gradient::undone_by(op, "DepthToSpace")),
    Op::new("DepthToSpace", depth_shape::<false>, depth_kernel::<false>)
        .with_gradient(|op| gradient::undone_by(op, "SpaceToDepth")),
];

/// The side of the square blocks that the first versions take in place of a block shape.
fn square_side(node: &Node) -> Option<usize> {
    node.attr("block_size").ok()
}

fn block_sizes(block: &Tensor) -> Result<Dims> {
    let sides = ints::vector(block, "block_shape")?;
    ensure!(sides.iter().all(|&side| side > 0), "block_shape {sides:?} must be positive");
    Ok(sides.iter().map(|&side| side as usize).collect())
}

/// The shape after blocks have gone from space to the batch, or back.
fn rebatched(
    shape: &PartialShape,
    block: &[Dim],
    margins: Option<&Margins>,
    from_space: bool,
) -> Result<PartialShape> {
    check_rank(shape, block.len() + 1..)?;
    edited(shape, |dims| {
        for (axis, &side) in block.iter().enumerate() {
            let margin = margins.map(|margins| total(margins[axis]));
            let with_margin =
                |dim, sign| margin.map_or(Ok(None), |margin| plus(dim, sign * margin));
            (dims[0], dims[axis + 1]) = if from_space {
                (times(dims[0], side)?, divided(with_margin(dims[axis + 1], 1)?, side)?)
            } else {
                (divided(dims[0], side)?, with_margin(times(dims[axis + 1], side)?, -1)?)
            };
        }
        Ok(())
    })
}

fn batch_shape<const FROM_SPACE: bool>(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (shape, block) = match (square_side(node), inputs[1].value()) {
        (Some(side), _) => (with_rank(&inputs[0].shape, Some(4))?, PartialShape::known(&[side; 2])),
        (None, Some(block)) => (inputs[0].shape.clone(), PartialShape::known(&block_sizes(block)?)),
        _ => (inputs[0].shape.clone(), with_rank(&PartialShape::UNKNOWN, length(inputs[1])?)?),
    };
    let Some(block) = block.dims() else {
        bail!(InvalidArgument, "the length of block_shape must be known");
    };
    let paddings = inputs[inputs.len() - 1];
    paddings.shape.merge(&PartialShape::known(&[block.len(), 2]))?;
    let margins = paddings.value().map(|paddings| margins(paddings, block.len())).transpose()?;
    only(rebatched(&shape, block, margins.as_ref(), FROM_SPACE)?)
}

/// The block's sides, the margins of the axes that it covers, and the shape of the result.
fn batch_arguments(
    inputs: &Inputs,
    side: Option<usize>,
    from_space: bool,
) -> Result<(Dims, Margins, Dims)> {
    let block = match side {
        Some(side) => inputs[0].with_rank::<4>().map(|_| Dims::from_elem(side, 2))?,
        None => block_sizes(&inputs[1])?,
    };
    let margins = margins(&inputs[inputs.len() - 1], block.len())?;
    let sides: Vec<Dim> = block.iter().copied().map(Some).collect();
    let dims = sizes(&rebatched(&shape_of(&inputs[0]), &sides, Some(&margins), from_space)?)?;
    Ok((block, margins, dims))
}

/// `source` seen with shape `split`, its axes put in `order`, and seen with shape `dims`.
fn shuffle(
    context: &Context,
    source: Tensor,
    split: &[usize],
    order: &[usize],
    dims: &[usize],
) -> Result<Tensor> {
    let source = source.reshaped(split)?;
    let result = transpose(context, &source, order)?.reshaped(dims);
    context.recycle(source);
    result
}

fn space_to_batch(node: &Node) -> Result<Kernel> {
    let (side, zero) = (square_side(node), Tensor::zeros(node.attr("T")?, &[])?);
    Ok(Kernel::new(move |context, inputs| {
        let (block, mut margins, dims) = batch_arguments(inputs, side, true)?;
        margins.insert(0, [0, 0]);
        margins.resize(dims.len(), [0, 0]);
        let padded = pad(context, &inputs[0], &margins, &zero)?;
        // From [batch, blocks, side, blocks, side .., rest] to [sides .., batch, blocks .., rest].
        let count = block.len();
        let mut split = vec![padded.dims()[0]];
        split.extend(dims[1..].iter().zip(&block).flat_map(|(&blocks, &side)| [blocks, side]));
        split.push(dims[count + 1..].iter().product());
        let sides = (1..=count).map(|axis| 2 * axis);
        let order: Dims = sides.chain([0]).chain((0..=count).map(|axis| 2 * axis + 1)).collect();
        shuffle(context, padded, &split, &order, &dims)
    }))
}

fn batch_to_space(node: &Node) -> Result<Kernel> {
    let side = square_side(node);
    Ok(Kernel::new(move |context, inputs| {
        let (block, crops, dims) = batch_arguments(inputs, side, false)?;
        // From [sides .., batch, blocks .., rest] to [batch, blocks, side, blocks, side .., rest].
        let (count, (spatial, rest)) = (block.len(), inputs[0].dims()[1..].split_at(block.len()));
        let split = [&block[..], &dims[..1], spatial, &[rest.iter().product()]].concat();
        let pairs = (0..count).flat_map(|axis| [count + 1 + axis, axis]);
        let order: Dims = [count].into_iter().chain(pairs).chain([2 * count + 1]).collect();
        let mut whole = dims.clone();
        (0..count).for_each(|axis| whole[axis + 1] = spatial[axis] * block[axis]);
        let uncropped = shuffle(context, inputs.take(0), &split, &order, &whole)?;

        let mut layout = Layout::of(&whole);
        for (axis, &[before, _]) in crops.iter().enumerate() {
            layout.select(axis + 1, before, dims[axis + 1], 1);
        }
        let result = read(context, &uncropped, &layout, &dims);
        context.recycle(uncropped);
        result
    }))
}

/// The shape after blocks have gone from space to the channels, or back.
fn redepthed(
    images: &PartialShape,
    format: &str,
    side: usize,
    from_space: bool,
) -> Result<PartialShape> {
    let rank = if format == "NCHW_VECT_C" { 5 } else { 4 };
    let (rows, channels) = if format == "NHWC" { (1, 3) } else { (2, 1) };
    edited(&with_rank(images, Some(rank))?, |dims| {
        let area = Some(size(side as i128 * side as i128)?);
        let [space, depth] = if from_space { [divided, times] } else { [times, divided] };
        dims[rows] = space(dims[rows], Some(side))?;
        dims[rows + 1] = space(dims[rows + 1], Some(side))?;
        dims[channels] = depth(dims[channels], area)?;
        Ok(())
    })
}

fn depth_shape<const FROM_SPACE: bool>(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (format, side) = (node.attr("data_format")?, node.attr("block_size")?);
    only(redepthed(&inputs[0].shape, format, side, FROM_SPACE)?)
}

fn depth_kernel<const FROM_SPACE: bool>(node: &Node) -> Result<Kernel> {
    let (format, side): (&str, usize) = (node.attr("data_format")?, node.attr("block_size")?);
    ensure!(format == "NHWC", "data format {format} is not supported on a CPU");
    Ok(Kernel::new(move |context, inputs| {
        let dims = sizes(&redepthed(&shape_of(&inputs[0]), "NHWC", side, FROM_SPACE)?)?;
        let deep = if FROM_SPACE { &dims[..] } else { inputs[0].dims() };
        // Either way, the rows of a block trade places with the blocks across the image.
        let traded = if FROM_SPACE { [side, deep[2]] } else { [deep[2], side] };
        let split = [deep[0] * deep[1], traded[0], traded[1], deep[3] / side];
        shuffle(context, inputs.take(0), &split, &[0, 2, 1, 3], &dims)
    }))
}
