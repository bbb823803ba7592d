//! Ops that cut a tensor into several along an axis.

use weir_core::{Dim, Dims, PartialShape, Result, Tensor, axis_index, ensure, merge_dims};
use weir_graph::{Fact, Node};
use weir_op::engine::gather::Slices;
use weir_op::engine::strided::{Layout, read};
use weir_op::{Context, Kernel, Op, Outputs};

use crate::facts::{check_rank, divided, edited, moved, same_rank, size};
use crate::gradient;
use crate::ints;

pub const OPS: &[Op] = &[
    Op::new("Split", split_shapes, split).with_gradient(gradient::split::<1, 0>),
    Op::new("SplitV", split_v_shapes, split_v).with_gradient(gradient::split::<0, 2>),
    Op::new("Unpack", unpack_shapes, unpack).with_gradient(gradient::unpack),
];

/// Consecutive pieces of `axis`. One without a width is a single position, and loses the axis.
fn cut(
    context: &Context,
    input: &Tensor,
    axis: usize,
    widths: impl ExactSizeIterator<Item = Option<usize>>,
) -> Result<Outputs> {
    let Slices { outer, choices, inner, .. } = Slices::new(input.dims(), axis..axis + 1);
    let (mut pieces, mut start) = (Outputs::with_capacity(widths.len()), 0);
    for width in widths {
        let (mut dims, len) = (Dims::from_slice(input.dims()), width.unwrap_or(1) * inner);
        match width {
            Some(width) => dims[axis] = width,
            None => _ = dims.remove(axis),
        }
        pieces.push(if outer == 1 {
            input.view(start, &dims)?
        } else {
            let layout = Layout::of(&[outer, choices * inner]).narrowed(1, start, len);
            read(context, input, &layout, &dims)?
        });
        start += len;
    }
    Ok(pieces)
}

/// The shapes of pieces along the axis that `axis` holds. `widths` gives theirs from the whole's.
fn piece_shapes(
    node: &Node,
    whole: &PartialShape,
    axis: &Fact,
    widths: impl FnOnce(Dim) -> Result<Vec<Dim>>,
) -> Result<Vec<PartialShape>> {
    let axis = axis.value().map(|axis| ints::scalar(axis, "the axis")).transpose()?;
    let Some((axis, dims)) = axis.zip(whole.dims()) else {
        return Ok(vec![same_rank(whole, 0); node.outputs().len()]);
    };
    let axis = axis_index(axis, dims.len())?;
    let shape = |width| PartialShape::new([&dims[..axis], &[width], &dims[axis + 1..]].concat());
    Ok(widths(dims[axis])?.into_iter().map(shape).collect())
}

fn split_shapes(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let count = node.outputs().len();
    let widths = |whole| Ok(vec![divided(whole, Some(count))?; count]);
    moved(node, inputs, 1..2, split, piece_shapes(node, &inputs[1].shape, inputs[0], widths)?)
}

fn split(node: &Node) -> Result<Kernel> {
    let count = node.outputs().len();
    Ok(Kernel::multiple(move |context, inputs| {
        let [axis, input] = inputs.first();
        let axis = axis_index(ints::scalar(axis, "the axis")?, input.rank())?;
        let width = divided(Some(input.dims()[axis]), Some(count))?;
        cut(context, input, axis, std::iter::repeat_n(width, count))
    }))
}

/// The widths of `count` pieces that make up `whole`. One of `given` may be -1 for the rest.
fn resolve_widths(given: &[i64], count: usize, whole: Dim) -> Result<Vec<Dim>> {
    ensure!(given.len() == count, "expected {count} sizes, but got {given:?}");
    let open = given.iter().position(|&width| width == -1);
    let others =
        || (0..count).filter(|&index| Some(index) != open).map(|index| given[index].into());
    let mut widths = others().map(|width| size(width).map(Some)).collect::<Result<Vec<_>>>()?;
    let rest = whole.map(|whole| whole as i128 - others().sum::<i128>());
    let fits = rest.is_none_or(|rest| rest == 0 || (rest > 0 && open.is_some()));
    ensure!(fits, "sizes {given:?} do not add up to {}", whole.unwrap_or_default());
    if let Some(open) = open {
        widths.insert(open, rest.map(|rest| rest as usize));
    }
    Ok(widths)
}

fn split_v_shapes(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    check_rank(&inputs[0].shape, 1..)?;
    let count = node.outputs().len();
    let widths = |whole| match inputs[1].value() {
        Some(given) => resolve_widths(&ints::all(given)?, count, whole),
        None => Ok(vec![None; count]),
    };
    moved(node, inputs, 0..1, split_v, piece_shapes(node, &inputs[0].shape, inputs[2], widths)?)
}

fn split_v(node: &Node) -> Result<Kernel> {
    let count = node.outputs().len();
    Ok(Kernel::multiple(move |context, inputs| {
        let [input, given, axis] = inputs.first();
        let axis = axis_index(axis.to_int()?, input.rank())?;
        let given = ints::vector(given, "size_splits")?;
        let widths = resolve_widths(&given, count, Some(input.dims()[axis]))?;
        cut(context, input, axis, widths.into_iter())
    }))
}

fn unpack_shapes(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let count = node.outputs().len();
    let each = edited(&inputs[0].shape, |dims| {
        let axis = axis_index(node.attr("axis")?, dims.len())?;
        merge_dims(dims.remove(axis), Some(count)).map(drop)
    })?;
    moved(node, inputs, 0..1, unpack, vec![each; count])
}

fn unpack(node: &Node) -> Result<Kernel> {
    let (axis, count): (i64, _) = (node.attr("axis")?, node.outputs().len());
    Ok(Kernel::multiple(move |context, inputs| {
        let dims = inputs[0].dims();
        let axis = axis_index(axis, dims.len())?;
        ensure!(dims[axis] == count, "axis {axis} of shape {dims:?} must have size {count}");
        cut(context, &inputs[0], axis, std::iter::repeat_n(None, count))
    }))
}
