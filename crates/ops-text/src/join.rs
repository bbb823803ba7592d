//! Joins the corresponding strings of several tensors, or the strings along axes of one.

use weir_core::{Bytes, DType, PartialShape, Result, axis_index, ensure, error};
use weir_graph::{Fact, Node};
use weir_op::engine::strided::transpose;
use weir_op::{Kernel, Op};

pub const OPS: &[Op] = &[
    Op::new("StringJoin", join_shape, join).stopping_gradients(),
    Op::new("ReduceJoin", reduce_shape, reduce).stopping_gradients(),
];

/// Scalars go with every element of the other inputs.
fn join_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let mut shapes = inputs.iter().map(|input| &input.shape);
    if shapes.clone().all(|shape| shape.rank() == Some(0)) {
        return Ok(vec![Fact::scalar()]);
    }
    let merged = shapes.try_fold(PartialShape::UNKNOWN, |merged, shape| match shape.rank() {
        Some(1..) => merged.merge(shape),
        _ => Ok(merged),
    });
    Ok(vec![merged?.into()])
}

fn join(node: &Node) -> Result<Kernel> {
    let separator: Bytes = node.attr("separator")?;
    Ok(Kernel::new(move |context, inputs| {
        let mut shapes = inputs.iter().map(|input| input.dims()).filter(|dims| !dims.is_empty());
        let dims = shapes.next().unwrap_or_default();
        ensure!(shapes.all(|other| other == dims), "every input must be a scalar or {dims:?}");
        let columns = inputs.iter().map(|input| input.elements());
        let columns: Vec<&[Bytes]> = columns.collect::<Result<_>>()?;
        let mut output = context.allocate(DType::String, dims)?;
        let mut pieces: Vec<&[u8]> = Vec::new();
        for (index, joined) in output.elements_mut::<Bytes>()?.iter_mut().enumerate() {
            pieces.clear();
            pieces.extend(columns.iter().map(|column| &column[index % column.len()][..]));
            *joined = pieces.join(&separator[..]).into();
        }
        Ok(output)
    }))
}

fn reduce_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (shape, keeps_dims) = (&inputs[0].shape, node.attr::<bool>("keep_dims")?);
    let Some((dims, axes)) = shape.dims().zip(inputs[1].ints()) else {
        let rank = shape.rank().filter(|_| keeps_dims);
        return Ok(vec![rank.map(PartialShape::of_rank).unwrap_or_default().into()]);
    };
    let axes = positions(&axes, dims.len())?;
    Ok(vec![PartialShape::new(reduced(dims, &axes, keeps_dims.then_some(Some(1)))).into()])
}

fn positions(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    axes.iter().map(|&axis| axis_index(axis, rank)).collect()
}

/// `dims` with `instead` for each of `axes`.
fn reduced<T: Copy>(dims: &[T], axes: &[usize], instead: Option<T>) -> Vec<T> {
    let size = |axis: usize| if axes.contains(&axis) { instead } else { Some(dims[axis]) };
    (0..dims.len()).filter_map(size).collect()
}

/// Joins along the axes in the order that they are listed.
fn reduce(node: &Node) -> Result<Kernel> {
    let (separator, keeps_dims): (Bytes, bool) = (node.attr("separator")?, node.attr("keep_dims")?);
    Ok(Kernel::new(move |context, inputs| {
        let (strings, rank) = (&inputs[0], inputs[0].rank());
        let axes = positions(&inputs[1].to_ints()?, rank)
            .map_err(|cause| error!(OutOfRange, "{cause}"))?;
        let kept = (0..rank).filter(|axis| !axes.contains(axis));
        let order: Vec<_> = kept.chain(axes.iter().rev().copied()).collect();
        ensure!(order.len() == rank, "the axes {axes:?} are repeated");
        let dims = reduced(strings.dims(), &axes, keeps_dims.then_some(1));
        let mut output = context.zeros(DType::String, &dims)?;
        if !strings.is_empty() {
            let (ordered, len) =
                (transpose(context, strings, &order)?, strings.len() / output.len());
            let groups = ordered.elements::<Bytes>()?.chunks(len);
            for (joined, group) in output.elements_mut::<Bytes>()?.iter_mut().zip(groups) {
                *joined = group.join(&separator[..]).into();
            }
        }
        Ok(output)
    }))
}
