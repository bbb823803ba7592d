//! What the ops here share: reading a sparse tensor's parts, and spelling shapes.

use weir_core::{Dim, PartialShape, Result, Tensor, ensure, error};
use weir_graph::Fact;

/// Where the values of a sparse tensor lie.
pub struct Sparse<'a> {
    /// A row of coordinates for each value.
    pub indices: &'a [i64],
    pub shape: &'a [i64],
}

impl<'a> Sparse<'a> {
    pub fn new([indices, values, shape]: [&'a Tensor; 3]) -> Result<Self> {
        let ([count], [rank]) = (values.with_rank()?, shape.with_rank()?);
        let given = indices.dims();
        ensure!(rank > 0, "the dense shape must not be empty");
        ensure!(given == [count, rank], "the indices must be [{count}, {rank}], not {given:?}");
        Ok(Self { indices: indices.elements()?, shape: shape.elements()? })
    }

    pub fn row_count(&self) -> Result<usize> {
        size(self.shape[0])
    }

    /// The first coordinate of each value.
    pub fn rows(&self) -> Result<Vec<usize>> {
        let count = self.row_count()?;
        let row = |index: &[i64]| {
            ensure!((index[0] as usize) < count, "row {} is not in [0, {count})", index[0]);
            Ok(index[0] as usize)
        };
        self.indices.chunks(self.shape.len()).map(row).collect()
    }
}

pub fn size(size: i64) -> Result<usize> {
    size.try_into().map_err(|_| error!(InvalidArgument, "a size cannot be {size}"))
}

pub fn scalar_size(scalar: &Tensor) -> Result<usize> {
    scalar.with_rank::<0>()?;
    size(scalar.to_int()?)
}

pub fn known_size(scalar: &Fact) -> Result<Dim> {
    scalar.shape.with_rank::<0>()?;
    scalar.int().map(size).transpose()
}

pub fn facts<const N: usize>(shapes: [&[Dim]; N]) -> Result<Vec<Fact>> {
    Ok(shapes.map(|dims| PartialShape::new(dims.iter().copied()).into()).into())
}
