//! Ops on the values that share some coordinates. Missing values take no part.

use weir_core::{Dims, PartialShape, Result, Tensor, axis_index, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::number::{Complex, Number, Real};
use weir_op::{Kernel, Op, typed};

use crate::gradient;
use crate::layout::{Entries, Sparse, ravel};
use crate::shape::{check_ranks, facts, sparse_facts};

pub const OPS: &[Op] = &[
    Op::new("SparseReduceSum", dense_shape, sum).with_gradient(gradient::sum),
    Op::new("SparseReduceMax", dense_shape, max),
    Op::new("SparseReduceSumSparse", |_, _| sparse_facts(None), sum),
    Op::new("SparseReduceMaxSparse", |_, _| sparse_facts(None), max),
    Op::new(
        "SparseSoftmax",
        softmax_shape,
        |node| typed!(node, input 1, [f32, f64] => softmax(T::exp)),
    )
    .with_gradient(gradient::softmax),
];

/// For each axis of the result, the axis that it comes from, or none if it was reduced to size 1.
fn kept_axes(listed: &[i64], rank: usize, keep_dims: bool) -> Result<Vec<Option<usize>>> {
    let mut axes: Vec<_> = (0..rank).map(Some).collect();
    for &axis in listed {
        axes[axis_index(axis, rank)?] = None;
    }
    axes.retain(|axis| keep_dims || axis.is_some());
    Ok(axes)
}

fn dense_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let keep_dims = node.attr("keep_dims")?;
    let (Some(sizes), Some(listed)) = (inputs[2].ints(), inputs[3].ints()) else {
        return Ok(vec![Fact::default()]);
    };
    ensure!(!sizes.is_empty(), "a scalar has no axes to reduce");
    // TensorFlow reports any other bad axis only when the op runs.
    let Ok(axes) = kept_axes(&listed, sizes.len(), keep_dims) else {
        return Ok(vec![Fact::default()]);
    };
    let dims = axes.iter().map(|axis| axis.map_or(Some(1), |axis| sizes[axis].try_into().ok()));
    Ok(vec![PartialShape::new(dims).into()])
}

fn sum(node: &Node) -> Result<Kernel> {
    typed!(node, input 1, [f32, f64, i32, i64, u64, Complex] => reduce(node, T::ZERO, T::plus)?)
}

fn max(node: &Node) -> Result<Kernel> {
    typed!(node, input 1, [f32, f64, i32, i64, u64] => reduce(node, T::LEAST, T::larger)?)
}

fn reduce<T: Number>(node: &Node, start: T, combine: fn(T, T) -> T) -> Result<Kernel> {
    let (keep_dims, is_dense) = (node.attr("keep_dims")?, node.outputs().len() == 1);
    Ok(Kernel::multiple(move |context, inputs| {
        let (sparse, listed) = (Sparse::new(inputs.first())?, &inputs[3]);
        ensure!(listed.rank() <= 1, "the axes must be a scalar or vector, not {:?}", listed.dims());
        let axes = kept_axes(&listed.to_ints()?, sparse.dims()?.len(), keep_dims)?;
        let shape: Vec<_> = axes.iter().map(|at| at.map_or(1, |at| sparse.shape[at])).collect();
        let mut projected = Entries::default();
        for (origin, index) in sparse.indices.iter().enumerate() {
            projected.push(axes.iter().map(|axis| axis.map_or(0, |axis| index[axis])), origin)?;
        }
        let (targets, values) = (projected.indices(axes.len()), sparse.values.elements::<T>()?);
        let order = targets.order()?;
        let results = order.chunk_by(|&a, &b| targets.get(a) == targets.get(b)).map(|group| {
            (targets.get(group[0]), group.iter().map(|&at| values[at]).fold(start, combine))
        });

        if is_dense {
            let dims: Dims = shape.iter().map(|&dim| dim as usize).collect();
            let mut dense = context.zeros(T::DTYPE, &dims)?;
            let cells = dense.elements_mut()?;
            for (index, result) in results {
                let Some(position) = ravel(index, &dims) else {
                    bail!(Internal, "index {index:?} of the result is outside {dims:?}");
                };
                cells[position] = result;
            }
            return Ok([dense].into());
        }
        let (mut entries, mut totals) = (Entries::default(), Vec::new());
        for (index, result) in results {
            entries.push(index.iter().copied(), totals.len())?;
            totals.push(result);
        }
        entries.finish(context, &Tensor::new(&[totals.len()], &totals)?, &shape)
    }))
}

fn softmax_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    check_ranks(inputs, &[2, 1, 1])?;
    facts([&[inputs[1].shape.dim(0)]])
}

/// Along the last axis. The results are in row-major order, even if the indices are not.
fn softmax<T: Real>(exp: fn(T) -> T) -> Kernel {
    Kernel::new(move |_, inputs| {
        let sparse = Sparse::new(inputs.first())?;
        ensure!(sparse.dims()?.len() >= 2, "shape {:?} must have two axes or more", sparse.shape);
        let row = |at: usize| &sparse.indices.get(at)[..sparse.rank() - 1];
        let (logits, mut results) = (sparse.values.elements::<T>()?, Vec::new());
        for group in sparse.indices.order()?.chunk_by(|&a, &b| row(a) == row(b)) {
            let (start, logits) = (results.len(), group.iter().map(|&at| logits[at]));
            let peak = logits.clone().fold(T::LEAST, T::larger);
            results.extend(logits.map(|logit| exp(logit.minus(peak))));
            let total = results[start..].iter().copied().fold(T::ZERO, T::plus);
            results[start..].iter_mut().for_each(|result| *result = result.over(total));
        }
        Tensor::new(&[results.len()], &results)
    })
}
