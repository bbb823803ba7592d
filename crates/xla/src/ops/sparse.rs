//! The ops on sparse tensors whose results have a fixed shape.

use weir_core::{DType, Result, Tensor, ensure};

use super::indexing::{scatter_nd, scatter_rows};
use super::{Row, one};
use crate::hlo::{Array, Combiner};
use crate::trace::Site;

pub const ROWS: &[Row] = &[
    one("SparseToDense", densify).fixing(&[1]),
    one("SparseTensorDenseMatMul", multiply).fixing(&[2]),
];

fn densify<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let ([indices, shape, values], dims) = (op.arrays()?, op.sizes(1)?);
    let count = indices.dims().first().copied().unwrap_or(1);
    let fits = indices.rank() <= 2 && shape.rank() == 1 && indices.len() == count * dims.len();
    ensure!(fits && (values.rank() == 0 || values.dims() == [count]), "the shapes do not fit");
    let indices = indices.convert(DType::I64).reshape(&[count, dims.len()]);
    if op.attr("validate_indices")? && count > 1 {
        let stride = |axis: usize| dims[axis + 1..].iter().product::<usize>() as i64;
        let strides = Tensor::new(&[dims.len()], &Vec::from_iter((0..dims.len()).map(stride)))?;
        let places = (indices * op.module.constant(strides)).sum(&[1]);
        op.require(places.narrow(0, 0..count - 1).compare("LT", places.narrow(0, 1..count)));
    }
    let operands = [op.scalar(3)?.broadcast(&dims), indices, values.broadcast(&[count])];
    scatter_nd(op, operands, Combiner::Replace)
}

fn multiply<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let ([indices, mut values, _, mut dense], sides) = (op.wide()?, op.sizes(2)?);
    ensure!(indices.dims() == [values.len(), 2] && sides.len() == 2, "the matrix is malformed");
    let outer = usize::from(op.attr::<bool>("adjoint_a")?);
    if outer == 1 {
        values = values.conjugate();
    }
    if op.attr("adjoint_b")? {
        dense = dense.transpose(&[1, 0]).conjugate();
    }
    ensure!(dense.len() > 0 && dense.dims()[0] == sides[1 - outer], "the matrices do not fit");
    (0..2).for_each(|axis| op.require_below(indices.at(1, axis), sides[axis]));
    let terms = dense.take(0, indices.at(1, 1 - outer), 0) * values.expand(1);
    let zeros = op.module.zeros(terms.dtype(), &[sides[outer], dense.dims()[1]]);
    scatter_rows(zeros, indices.at(1, outer), terms, Combiner::Add)
}
