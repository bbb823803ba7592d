//! Ops that join tensors along an axis.

use std::ops::Range;

use smallvec::SmallVec;
use weir_core::{
    Cell, Dims, PartialShape, Result, Tensor, axis_index, ensure, merge_dims, with_cell,
};
use weir_graph::{Fact, Node};
use weir_kernels::Pool;
use weir_op::engine::strided::BYTES_PER_CYCLE;
use weir_op::{Context, Kernel, Op};

use crate::facts::{check_rank, edited, moved, only, plus, same_rank, scalar_int, size, with_rank};
use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("Concat", concat_shape, concat).with_gradient(gradient::concat),
    Op::new("ConcatV2", concat_shape, concat).with_gradient(gradient::concat),
    Op::new("Pack", pack_shape, pack).with_gradient(gradient::pack),
];

/// A tensor of shape `dims` in which `parts` take turns from `axis` on.
pub fn join(context: &Context, parts: &[&Tensor], axis: usize, dims: &[usize]) -> Result<Tensor> {
    let mut joined = context.allocate(parts[0].dtype(), dims)?;
    if !joined.is_empty() {
        let rows = dims[..axis].iter().product();
        with_cell!(joined.dtype(), T => interleave::<T>(context.pool, parts, rows, joined.cells_mut()?))?;
    }
    Ok(joined)
}

/// Each row of `out` gets the same row of each part.
fn interleave<T: Cell>(pool: &Pool, parts: &[&Tensor], rows: usize, out: &mut [T]) -> Result<()> {
    let mut pieces = SmallVec::<[(&[T], usize); 8]>::new();
    for part in parts.iter().filter(|part| !part.is_empty()) {
        pieces.push((part.cells()?, part.len() / rows));
    }
    let row_len = out.len() / rows;
    // Threads share out elements and not rows, of which there is often just one.
    pool.for_rows(out, BYTES_PER_CYCLE, size_of::<T>(), |first, mut rest| {
        let start = first * BYTES_PER_CYCLE;
        let (mut row, mut skipped) = (start / row_len, start % row_len);
        while !rest.is_empty() {
            for &(cells, width) in &pieces {
                let piece = &cells[row * width..][skipped.min(width)..width];
                let (filled, left) = rest.split_at_mut(piece.len().min(rest.len()));
                match filled {
                    [cell] => *cell = piece[0].clone(),
                    _ => filled.clone_from_slice(&piece[..filled.len()]),
                }
                (rest, skipped) = (left, skipped.saturating_sub(width));
            }
            row += 1;
        }
    });
    Ok(())
}

/// The positions of the values and of the axis among the inputs.
fn concat_arguments(node: &Node) -> (Range<usize>, usize) {
    let count = node.inputs().len();
    if node.op() == "Concat" { (1..count, 0) } else { (0..count - 1, count - 1) }
}

fn concat_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (values, axis) = concat_arguments(node);
    let axis = scalar_int(inputs[axis])?;
    let rank = inputs[values.clone()].iter().find_map(|value| value.shape.rank());
    let shapes = inputs[values.clone()].iter().map(|value| with_rank(&value.shape, rank));
    let shapes = shapes.collect::<Result<Vec<_>>>()?;
    check_rank(&shapes[0], 1..)?;
    let Some(axis) = axis else { return only(same_rank(&shapes[0], 0)) };
    let shape = edited(&shapes[0], |dims| {
        let axis = axis_index(axis, dims.len())?;
        for other in shapes[1..].iter().filter_map(PartialShape::dims) {
            for (index, (dim, &other)) in dims.iter_mut().zip(other).enumerate() {
                *dim = match other {
                    _ if index != axis => merge_dims(*dim, other)?,
                    Some(added) => plus(*dim, added as i128)?,
                    None => None,
                };
            }
        }
        Ok(())
    })?;
    moved(node, inputs, values, concat, [shape])
}

fn concat(node: &Node) -> Result<Kernel> {
    let (values, axis) = concat_arguments(node);
    Ok(Kernel::new(move |context, inputs| {
        let parts: SmallVec<[&Tensor; 8]> = values.clone().map(|index| &inputs[index]).collect();
        let (first, axis) = (parts[0].dims(), &inputs[axis]);
        ensure!(axis.rank() <= 1, "the axis must be a scalar, but has shape {:?}", axis.dims());
        let axis = axis_index(axis.to_int()?, first.len())?;
        let mut total = 0;
        for dims in parts.iter().map(|part| part.dims()) {
            let fits = dims.len() == first.len()
                && (0..dims.len()).all(|other| other == axis || dims[other] == first[other]);
            ensure!(fits, "shapes {first:?} and {dims:?} may differ only along axis {axis}");
            total += dims[axis] as i128;
        }
        let mut dims = Dims::from_slice(first);
        dims[axis] = size(total)?;
        join(context, &parts, axis, &dims)
    }))
}

fn pack_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let each =
        inputs.iter().try_fold(PartialShape::UNKNOWN, |each, fact| each.merge(&fact.shape))?;
    let shape = edited(&each, |dims| {
        dims.insert(axis_index(node.attr("axis")?, dims.len() + 1)?, Some(inputs.len()));
        Ok(())
    })?;
    moved(node, inputs, 0..inputs.len(), pack, [shape])
}

fn pack(node: &Node) -> Result<Kernel> {
    let axis: i64 = node.attr("axis")?;
    Ok(Kernel::new(move |context, inputs| {
        let mut dims = Dims::from_slice(inputs[0].dims());
        for other in inputs.iter().map(Tensor::dims) {
            ensure!(other == &dims[..], "shapes {dims:?} and {other:?} must be equal");
        }
        let axis = axis_index(axis, dims.len() + 1)?;
        dims.insert(axis, inputs.len());
        if inputs.len() == 1 {
            return inputs.take(0).reshaped(&dims);
        }
        join(context, &inputs.iter().collect::<SmallVec<[&Tensor; 8]>>(), axis, &dims)
    }))
}
