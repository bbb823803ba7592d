//! Gives each empty row of a sparse or ragged tensor one default value.

use smallvec::smallvec;
use weir_core::{Bool, DType, Result, Tensor, ensure, merge_dims, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::combine::{Combine, place};
use weir_op::engine::gather::{Slices, pick_along};
use weir_op::engine::number::{Complex, Number};
use weir_op::engine::strided::broadcast_to;
use weir_op::{Context, Kernel, Op, Outputs, typed};

use crate::gradient;
use crate::layout::Sparse;
use crate::shape::{check_ranks, facts, sparse_rank};

pub const OPS: &[Op] = &[
    Op::new("SparseFillEmptyRows", sparse_shape, |_| {
        Ok(Kernel::multiple(|context, inputs| {
            fill(context, &Sparse::new(inputs.first())?, &inputs[3])
        }))
    })
    .with_gradient(gradient::fill_empty_rows),
    Op::new("RaggedFillEmptyRows", ragged_shape, ragged).with_gradient(gradient::fill_empty_rows),
    Op::new("SparseFillEmptyRowsGrad", backward_shape, backward),
    Op::new("RaggedFillEmptyRowsGrad", backward_shape, backward),
];

fn sparse_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (rank, []) = (sparse_rank(inputs)?, inputs[3].shape.with_rank()?);
    ensure!(inputs[2].shape.dim(0) != Some(0), "the dense shape must not be empty");
    let count = inputs[0].shape.dim(0).or(inputs[1].shape.dim(0));
    facts([&[None, rank], &[None], &[inputs[2].as_shape()?.dim(0)], &[count]])
}

fn ragged_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    check_ranks(inputs, &[1, 1, 0, 0])?;
    let count = merge_dims(inputs[0].shape.dim(0), inputs[1].shape.dim(0))?;
    let rows = inputs[2].int().and_then(|rows| rows.try_into().ok());
    facts([&[None], &[None], &[rows], &[count]])
}

/// Row ids are the indices of a sparse vector.
fn ragged(_: &Node) -> Result<Kernel> {
    Ok(Kernel::multiple(|context, inputs| {
        let [ids, values, rows, default] = inputs.first();
        let ([count], []) = (ids.with_rank()?, rows.with_rank()?);
        let (indices, shape) = (ids.view(0, &[count, 1])?, rows.view(0, &[1])?);
        let mut outputs = fill(context, &Sparse::new([&indices, values, &shape])?, default)?;
        outputs[0] = outputs[0].view(0, &[outputs[0].len()])?;
        Ok(outputs)
    }))
}

/// Also orders the values by row, and says which rows were empty and where each value went.
fn fill(context: &Context, sparse: &Sparse, default: &Tensor) -> Result<Outputs> {
    let (rows, rank, []) = (sparse.rows()?, sparse.rank(), default.with_rank()?);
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
    for (&row, index) in rows.iter().zip(sparse.indices.iter()) {
        coordinates[next[row] * rank..][..rank].copy_from_slice(index);
        targets.push(next[row] as i64);
        next[row] += 1;
    }
    let mut values = broadcast_to(context, default, &[total])?;
    place(Combine::Assign, &mut values, Slices::new(&[total], 0..1), &targets, sparse.values)?;
    Ok(smallvec![indices, values, were_empty, Tensor::new(&[targets.len()], &targets)?])
}

fn backward_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    check_ranks(inputs, &[1, 1])?;
    facts([&[inputs[0].shape.dim(0)], &[]])
}

fn backward(node: &Node) -> Result<Kernel> {
    typed!(node, input 1, [f32, f64, i32, i64, u64, Complex] => split_gradient::<T>())
}

/// Each value gets the gradient of the place where it went, and the default gets all the others.
fn split_gradient<T: Number>() -> Kernel {
    Kernel::multiple(|context, inputs| {
        let [targets, gradient] = inputs.first();
        let ([_], [total]) = (targets.with_rank()?, gradient.with_rank()?);
        let (targets, mut rest) = (targets.elements::<i64>()?, gradient.elements::<T>()?.to_vec());
        for &target in targets {
            ensure!((target as usize) < total, "position {target} is not in [0, {total})");
            rest[target as usize] = T::ZERO;
        }
        let default = context.scalar(rest.into_iter().fold(T::ZERO, T::plus))?;
        Ok(smallvec![pick_along(context, gradient, 0, targets)?, default])
    })
}
