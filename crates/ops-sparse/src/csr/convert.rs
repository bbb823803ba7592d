//! Makes a [`Csr`], and takes one apart.

use smallvec::smallvec;
use weir_core::{Dims, PartialShape, Result, Tensor, element_count, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::gather::pick_along;
use weir_op::state::{scalar, variant};
use weir_op::{Kernel, Op};

use super::{Csr, check_rank, gradient, held, holding, moved, value_type};
use crate::layout::{Indices, Sparse, ravel, size};
use crate::shape::{facts, sparse_facts, sparse_rank};

pub const OPS: &[Op] = &[
    Op::new(
        "DenseToCSRSparseMatrix",
        |node, inputs| holding(node, inputs[0].shape.clone()),
        from_dense,
    )
    .with_gradient(gradient::from_dense),
    Op::new("SparseTensorToCSRSparseMatrix", from_sparse_shape, from_sparse)
        .with_gradient(gradient::from_sparse),
    Op::new("CSRSparseMatrixToDense", |_, inputs| Ok(vec![held(inputs[0]).into()]), to_dense)
        .with_gradient(gradient::to_dense),
    Op::new(
        "CSRSparseMatrixToSparseTensor",
        |_, inputs| sparse_facts(held(inputs[0]).rank()),
        to_sparse,
    )
    .with_gradient(gradient::to_sparse),
    Op::new("CSRSparseMatrixComponents", components_shape, components),
    Op::new("SparseMatrixNNZ", counts_shape, counts).stopping_gradients(),
];

/// The places of `indices` in a matrix of shape `dims`.
fn places(indices: Indices, dims: &[usize]) -> Result<Vec<[usize; 2]>> {
    check_rank(dims.len())?;
    ensure!(indices.rank == dims.len(), "an index must have {} coordinates", dims.len());
    let place = |index: &[i64]| {
        let (last, column) = (dims.len() - 1, index[dims.len() - 1] as usize);
        match ravel(index, &dims[..last]) {
            Some(row) if column < dims[last] => Ok([row, column]),
            _ => weir_core::bail!(InvalidArgument, "index {index:?} is outside {dims:?}"),
        }
    };
    element_count(&dims[..dims.len() - 1])?;
    indices.iter().map(place).collect()
}

fn from_dense(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let (dims, flat) = (inputs[0].dims(), inputs[0].view(0, &[inputs[0].len()])?);
        let places = places(Indices::new(&inputs[1])?, dims)?;
        let position = |[row, column]: &[usize; 2]| (row * dims[dims.len() - 1] + column) as i64;
        let values = pick_along(context, &flat, 0, &Vec::from_iter(places.iter().map(position)))?;
        variant(Csr::new(dims, &places, values)?)
    }))
}

fn from_sparse_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let rank = sparse_rank(inputs)?.map(PartialShape::of_rank).unwrap_or_default();
    holding(node, inputs[2].as_shape()?.merge(&rank)?)
}

fn from_sparse(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let sparse = Sparse::new(inputs.first())?;
        let dims: Dims = sparse.shape.iter().copied().map(size).collect::<Result<_>>()?;
        variant(Csr::new(&dims, &places(sparse.indices, &dims)?, sparse.values.clone())?)
    }))
}

fn to_dense(node: &Node) -> Result<Kernel> {
    let dtype = value_type(node)?;
    Ok(Kernel::new(move |_, inputs| {
        let matrix = Csr::of(&inputs[0], dtype)?;
        let (len, width) = (element_count(&matrix.dims)?, matrix.sizes()[2]);
        let targets = matrix.places().map(|[row, column]| row * width + column);
        moved(&matrix.values, len, targets)?.reshaped(&matrix.dims)
    }))
}

fn to_sparse(node: &Node) -> Result<Kernel> {
    let dtype = value_type(node)?;
    Ok(Kernel::multiple(move |_, inputs| {
        let matrix = Csr::of(&inputs[0], dtype)?;
        let (rank, height) = (matrix.dims.len(), matrix.sizes()[1]);
        let index = |[row, column]: [usize; 2]| {
            [row / height, row % height, column].into_iter().skip(3 - rank).map(|at| at as i64)
        };
        let indices = Vec::from_iter(matrix.places().flat_map(index));
        let shape = Vec::from_iter(matrix.dims.iter().map(|&size| size as i64));
        let indices = Tensor::new(&[matrix.columns.len(), rank], &indices)?;
        Ok(smallvec![indices, matrix.values.clone(), Tensor::new(&[rank], &shape)?])
    }))
}

fn components_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[1].shape.with_rank::<0>()?;
    facts([&[held(inputs[0]).dim(-2).map(|rows| rows + 1)], &[None], &[None]])
}

fn ints(values: impl Iterator<Item = usize>) -> Result<Tensor> {
    let ints = Vec::from_iter(values.map(|value| value as i32));
    Tensor::new(&[ints.len()], &ints)
}

fn components(node: &Node) -> Result<Kernel> {
    let dtype = value_type(node)?;
    Ok(Kernel::multiple(move |_, inputs| {
        let (matrix, index) = (Csr::of(&inputs[0], dtype)?, *scalar::<i32>(&inputs[1])?);
        let [batch, height, _] = matrix.sizes();
        ensure!((index as usize) < batch, "index {index} is not in [0, {batch})");
        let starts = &matrix.starts[index as usize * height..][..=height];
        let (first, end) = (starts[0], starts[height]);
        Ok(smallvec![
            ints(starts.iter().map(|start| start - first))?,
            ints(matrix.columns[first..end].iter().copied())?,
            matrix.values.view(first, &[end - first])?,
        ])
    }))
}

fn counts_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let batch = |dims: &[_]| PartialShape::new(dims[..dims.len() - 2].iter().copied());
    Ok(vec![held(inputs[0]).dims().map(batch).unwrap_or_default().into()])
}

fn counts(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let matrix = Csr::of_any_type(&inputs[0])?;
        let start = |at: usize| matrix.starts[at * matrix.sizes()[1]];
        let mut counts =
            context.allocate(weir_core::DType::I32, &matrix.dims[..matrix.dims.len() - 2])?;
        for (at, count) in counts.elements_mut::<i32>()?.iter_mut().enumerate() {
            *count = (start(at + 1) - start(at)) as i32;
        }
        Ok(counts)
    }))
}
