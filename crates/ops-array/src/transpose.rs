//! Ops that permute axes.

use smallvec::{SmallVec, smallvec};
use weir_core::{
    Complex32, Complex64, Dims, PartialShape, Result, Tensor, axis_index, ensure, with_element,
};
use weir_graph::{Fact, Node};
use weir_op::engine::strided;
use weir_op::{Context, Inputs, Kernel, Op};

use crate::facts::{edited, length, only, with_rank};
use crate::gradient;
use crate::ints;

pub const OPS: &[Op] = &[
    Op::new("Transpose", transpose_shape, |_| Ok(Kernel::new(transpose)))
        .with_gradient(gradient::transpose),
    Op::new("ConjugateTranspose", transpose_shape, |_| Ok(Kernel::new(conjugate_transpose)))
        .with_gradient(gradient::transpose),
    Op::new("InvertPermutation", inverse_shape, |_| Ok(Kernel::new(invert_permutation)))
        .stopping_gradients(),
];

fn transpose_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let shape = with_rank(&inputs[0].shape, length(inputs[1])?)?;
    only(edited(&shape, |dims| {
        let order = inputs[1].partial_ints().unwrap_or_else(|| vec![None; dims.len()]);
        let dim =
            |axis: Option<i64>| axis.map_or(Ok(None), |at| Ok(dims[axis_index(at, dims.len())?]));
        *dims = order.into_iter().map(dim).collect::<Result<_>>()?;
        Ok(())
    })?)
}

fn transpose(context: &Context, inputs: &mut Inputs) -> Result<Tensor> {
    let (rank, given) = (inputs[0].rank(), ints::vector(&inputs[1], "perm")?);
    let order: Dims = given.iter().map(|&axis| axis_index(axis, rank)).collect::<Result<_>>()?;
    let is_whole = order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
    ensure!(is_whole, "{given:?} is not a permutation of {rank} axes");
    strided::transpose(context, &inputs[0], &order)
}

fn conjugate_transpose(context: &Context, inputs: &mut Inputs) -> Result<Tensor> {
    let mut result = transpose(context, inputs)?;
    if !result.dtype().is_complex() {
        return Ok(result);
    }
    with_element!(result.dtype(), T in [Complex32, Complex64] => {
        result.elements_mut::<T>()?.iter_mut().for_each(|z| *z = z.conj());
        Ok(result)
    })
}

fn inverse_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    only(PartialShape::new([length(inputs[0])?]))
}

fn invert_permutation(context: &Context, inputs: &mut Inputs) -> Result<Tensor> {
    let order = ints::vector(&inputs[0], "a permutation")?;
    let mut inverse: SmallVec<[i64; 8]> = smallvec![-1; order.len()];
    for (position, &index) in order.iter().enumerate() {
        let is_new = inverse.get(index as usize) == Some(&-1);
        ensure!(is_new, "{index} is repeated or outside a permutation of {}", order.len());
        inverse[index as usize] = position as i64;
    }
    ints::tensor(context, inputs[0].dtype(), inputs[0].dims(), inverse)
}
