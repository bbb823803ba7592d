//! Ops that put a sparse tensor's values in order, or give them other coordinates.

use smallvec::smallvec;
use weir_core::{DType, Result, Tensor, element_count, ensure};
use weir_graph::{Fact, Node};
use weir_op::{Kernel, Op};

use crate::gradient;
use crate::layout::{Entries, Sparse, size};
use crate::shape::facts;

pub const OPS: &[Op] = &[
    Op::new("SparseReorder", reordered_shape, reorder).with_gradient(gradient::reorder),
    Op::new("SparseReshape", reshaped_shape, reshape),
];

fn reordered_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[2].shape.with_rank::<1>()?;
    facts([&inputs[0].shape.with_rank::<2>()?, &inputs[1].shape.with_rank::<1>()?])
}

fn reorder(_: &Node) -> Result<Kernel> {
    Ok(Kernel::multiple(|context, inputs| {
        let sparse = Sparse::new(inputs.first())?;
        if sparse.indices.iter().is_sorted() {
            return Ok(smallvec![inputs.take(0), inputs.take(1)]);
        }
        let mut sorted = Entries::default();
        for at in sparse.indices.order()? {
            sorted.push(sparse.indices.get(at).iter().copied(), at)?;
        }
        Ok(sorted.finish(context, sparse.values, sparse.shape)?.into_iter().take(2).collect())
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
