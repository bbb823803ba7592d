//! Ops that give a sparse tensor's values other coordinates.

use smallvec::smallvec;
use weir_core::{
    Bool, DType, Result, Tensor, element_count, ensure, merge_dims, try_filled, with_cell,
};
use weir_graph::{Fact, Node};
use weir_op::engine::strided::broadcast_to;
use weir_op::{Kernel, Op};

use crate::gradient;
use crate::layout::{Sparse, facts, size};

pub const OPS: &[Op] = &[
    Op::new("SparseFillEmptyRows", filled_shape, fill_empty_rows)
        .with_gradient(gradient::fill_empty_rows),
    Op::new("SparseReshape", reshaped_shape, reshape),
];

fn filled_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ([count, rank], [values]) = (inputs[0].shape.with_rank()?, inputs[1].shape.with_rank()?);
    let ([sizes], []) = (inputs[2].shape.with_rank()?, inputs[3].shape.with_rank()?);
    ensure!(sizes != Some(0), "the dense shape must not be empty");
    merge_dims(rank, sizes)?;
    let rows = inputs[2].as_shape()?.dim(0);
    facts([&[None, sizes], &[None], &[rows], &[merge_dims(count, values)?]])
}

/// Also orders the values by row, and says which rows were empty and where each value went.
fn fill_empty_rows(_: &Node) -> Result<Kernel> {
    Ok(Kernel::multiple(|context, inputs| {
        let (sparse, []) = (Sparse::new(inputs.first())?, inputs[3].with_rank()?);
        let (rows, rank) = (sparse.rows()?, sparse.shape.len());
        let mut next = try_filled(0, sparse.row_count()?)?;
        rows.iter().for_each(|&row| next[row] += 1);
        let mut were_empty = context.allocate(DType::Bool, &[next.len()])?;
        let mut total = 0;
        for (next, was_empty) in next.iter_mut().zip(were_empty.elements_mut::<Bool>()?) {
            *was_empty = (*next == 0).into();
            (*next, total) = (total, total + 1.max(*next));
        }

        let mut indices = context.zeros(DType::I64, &[total, rank])?;
        let coordinates = indices.elements_mut::<i64>()?;
        (0..).zip(&next).for_each(|(row, &start)| coordinates[start * rank] = row);
        let mut targets = Vec::with_capacity(rows.len());
        for (&row, index) in rows.iter().zip(sparse.indices.chunks(rank)) {
            coordinates[next[row] * rank..][..rank].copy_from_slice(index);
            targets.push(next[row] as i64);
            next[row] += 1;
        }
        let mut values = broadcast_to(context, &inputs[3], &[total])?;
        with_cell!(values.dtype(), T => {
            let cells = values.cells_mut::<T>()?;
            for (value, &target) in inputs[1].cells::<T>()?.iter().zip(&targets) {
                cells[target as usize].clone_from(value);
            }
        });
        Ok(smallvec![indices, values, were_empty, Tensor::new(&[targets.len()], &targets)?])
    }))
}

fn reshaped_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ([count, _], [_]) = (inputs[0].shape.with_rank()?, inputs[1].shape.with_rank()?);
    let [rank] = inputs[2].shape.with_rank()?;
    facts([&[count, rank], &[rank]])
}

fn reshape(_: &Node) -> Result<Kernel> {
    Ok(Kernel::multiple(|context, inputs| {
        let [indices, from, to] = inputs.first();
        let ([count, rank], [_], [_]) = (indices.with_rank()?, from.with_rank()?, to.with_rank()?);
        let (from, mut to) = (from.to_dims()?, to.to_ints()?);
        ensure!(rank == from.len(), "indices with {rank} coordinates do not fit shape {from:?}");
        let given = to.iter().filter(|&&dim| dim != -1).map(|&dim| size(dim));
        let given: Vec<_> = given.collect::<Result<_>>()?;
        let (len, mut product) = (element_count(&from)?, element_count(&given)?);
        if let Some(open) = to.iter().position(|&dim| dim == -1) {
            let is_determined = given.len() + 1 == to.len() && product > 0;
            ensure!(is_determined, "the missing size of {to:?} cannot be inferred");
            to[open] = (len / product) as i64;
            product *= len / product;
        }
        ensure!(product == len, "cannot reshape {from:?} to {to:?}");
        ensure!(len > 0 || count == 0, "a tensor of shape {from:?} cannot have {count} values");

        let mut moved = context.zeros(DType::I64, &[count, to.len()])?;
        let old = indices.elements::<i64>()?.chunks(rank.max(1));
        for (old, new) in old.zip(moved.elements_mut::<i64>()?.chunks_mut(to.len().max(1))) {
            let step = |flat: i64, (&at, &dim)| flat.wrapping_mul(dim as i64).wrapping_add(at);
            let mut flat = old.iter().zip(&from).fold(0, step);
            for (at, dim) in new.iter_mut().zip(&to).skip(1).rev() {
                (*at, flat) = (flat % dim, flat / dim);
            }
            new[0] = flat;
        }
        Ok(smallvec![moved, Tensor::new(&[to.len()], &to)?])
    }))
}
