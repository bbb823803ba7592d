//! Joins the corresponding strings of several tensors, or the strings along axes or in
//! segments of one.

use weir_core::{
    Bytes, DType, PartialShape, Result, axis_index, bail, ensure, error, try_filled, try_grow,
    try_joined,
};
use weir_graph::{Fact, Node};
use weir_op::engine::strided::transpose;
use weir_op::shape::segment_count;
use weir_op::{Kernel, Op};

pub const OPS: &[Op] = &[
    Op::new("StringJoin", join_shape, join).stopping_gradients(),
    Op::new("ReduceJoin", reduce_shape, reduce).stopping_gradients(),
    Op::new("UnsortedSegmentJoin", segments_shape, segments),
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
            *joined = try_joined(&pieces, &separator)?;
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
                *joined = try_joined(group, &separator)?;
            }
        }
        Ok(output)
    }))
}

fn segments_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (strings, ids, []) = (&inputs[0].shape, &inputs[1].shape, inputs[2].shape.with_rank()?);
    let Some((dims, rank)) = strings.dims().zip(ids.rank()) else {
        return Ok(vec![Fact::default()]);
    };
    let (outer, row) = dims.split_at(rank.min(dims.len()));
    PartialShape::new(outer.iter().copied()).merge(ids)?;
    let count = inputs[2].int().map(segment_count).transpose()?;
    Ok(vec![PartialShape::new([&[count], row].concat()).into()])
}

fn segments(node: &Node) -> Result<Kernel> {
    let separator: Bytes = node.attr("separator")?;
    Ok(Kernel::new(move |context, inputs| {
        let ([strings, ids, count], []) = (inputs.first(), inputs[2].with_rank()?);
        let (dims, outer, count) = (strings.dims(), ids.dims(), segment_count(count.to_int()?)?);
        let Some(row) = dims.strip_prefix(outer).filter(|_| !outer.is_empty()) else {
            bail!(InvalidArgument, "the ids {outer:?} must have the first sizes of {dims:?}");
        };
        let ids = ids.to_ints()?;
        if let Some(id) = ids.iter().find(|&&id| id as usize >= count) {
            bail!(InvalidArgument, "segment {id} is not one of {count}");
        }
        let mut output = context.allocate(DType::String, &[&[count], row].concat())?;
        let mut texts = try_filled(Vec::new(), output.len())?;
        let width = (output.len() / count.max(1)).max(1);
        for (pieces, id) in strings.elements::<Bytes>()?.chunks(width).zip(ids) {
            for (text, piece) in texts[id as usize * width..].iter_mut().zip(pieces) {
                try_grow(text, separator.len() + piece.len())?;
                // As in TensorFlow, empty strings at the start get no separator.
                if !text.is_empty() {
                    text.extend_from_slice(&separator);
                }
                text.extend_from_slice(piece);
            }
        }
        let cells = output.elements_mut::<Bytes>()?.iter_mut();
        cells.zip(texts).for_each(|(joined, text)| *joined = text.into());
        Ok(output)
    }))
}
