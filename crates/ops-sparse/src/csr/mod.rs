//! Matrices in compressed sparse row form, alone or in a batch, inside a variant.

pub mod convert;
pub mod factor;
mod gradient;
pub mod product;

use std::ops::Range;
use std::sync::Arc;

use weir_core::{Cell, DType, Dims, Object, Opaque, PartialShape, Result, Tensor};
use weir_core::{element_count, ensure, try_copied, try_filled, with_cell};
use weir_graph::{Fact, Node};
use weir_op::engine::combine::Combine;
use weir_op::state::same_type;

#[derive(Clone, Debug)]
pub struct Csr {
    /// Rows and columns, perhaps after the size of the batch.
    dims: Dims,
    /// Where each row of each matrix starts among the values, and where the last ends.
    starts: Vec<usize>,
    columns: Vec<usize>,
    values: Tensor,
}

/// A gradient has the pattern of its matrix.
impl Opaque for Csr {
    fn zeros_like(&self) -> Result<Object> {
        let values = Tensor::zeros(self.values.dtype(), self.values.dims())?;
        Ok(Object::new(Arc::new(Self { values, ..self.clone() })))
    }

    fn plus(&self, other: &Object) -> Result<Object> {
        let other = other.get::<Self>()?;
        same_type(self.values.dtype(), other.values.dtype())?;
        ensure!(self.dims == other.dims, "cannot add shapes {:?} and {:?}", self.dims, other.dims);
        let mut places = Vec::from_iter(self.places().chain(other.places()));
        places.sort_unstable();
        places.dedup();
        let spread = |term: &Self| {
            let targets = term.places().filter_map(|place| places.binary_search(&place).ok());
            moved(&term.values, places.len(), targets)
        };
        let mut values = spread(self)?;
        Combine::Add.apply(&mut values, &spread(other)?)?;
        Ok(Object::new(Arc::new(Self::new(&self.dims, &places, values)?)))
    }
}

impl Csr {
    /// Each place is a row, counted through the batch, and a column. They may come in any order of
    /// rows, and within a row they keep theirs.
    fn new(dims: &[usize], places: &[[usize; 2]], values: Tensor) -> Result<Self> {
        let mut starts = try_filled(0, element_count(&dims[..dims.len() - 1])? + 1)?;
        places.iter().for_each(|[row, _]| starts[row + 1] += 1);
        (1..starts.len()).for_each(|row| starts[row] += starts[row - 1]);
        let (mut next, mut columns) = (try_copied(&starts)?, vec![0; places.len()]);
        let targets = places.iter().map(|&[row, column]| {
            columns[next[row]] = column;
            next[row] += 1;
            next[row] - 1
        });
        let values = moved(&values, places.len(), targets)?;
        Ok(Self { dims: dims.into(), starts, columns, values })
    }

    fn of(tensor: &Tensor, dtype: DType) -> Result<&Self> {
        let matrix = Self::of_any_type(tensor)?;
        same_type(matrix.values.dtype(), dtype).map(|()| matrix)
    }

    fn of_any_type(tensor: &Tensor) -> Result<&Self> {
        tensor.with_rank::<0>().and_then(|_| tensor.object())
    }

    /// The size of the batch, the rows and the columns.
    fn sizes(&self) -> [usize; 3] {
        sizes(&self.dims)
    }

    fn row(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    fn places(&self) -> impl Iterator<Item = [usize; 2]> {
        let row = move |row| self.columns[self.row(row)].iter().map(move |&column| [row, column]);
        (0..self.starts.len() - 1).flat_map(row)
    }

    fn transposed(&self) -> Result<Self> {
        let ([_, height, width], mut dims) = (self.sizes(), self.dims.clone());
        dims.swap(self.dims.len() - 2, self.dims.len() - 1);
        let turned = |[row, column]: [usize; 2]| [row / height * width + column, row % height];
        Self::new(&dims, &Vec::from_iter(self.places().map(turned)), self.values.clone())
    }
}

fn sizes(dims: &[usize]) -> [usize; 3] {
    let (batch, last) = dims.split_at(dims.len() - 2);
    [batch.iter().product(), last[0], last[1]]
}

fn check_rank(rank: usize) -> Result<()> {
    ensure!(matches!(rank, 2 | 3), "a sparse matrix has rank 2 or 3, not {rank}");
    Ok(())
}

/// A vector of `len` zeros, but for each of `values` at its target.
fn moved(values: &Tensor, len: usize, targets: impl Iterator<Item = usize>) -> Result<Tensor> {
    fn place<T: Cell>(from: &[T], to: &mut [T], targets: impl Iterator<Item = usize>) {
        from.iter().zip(targets).for_each(|(value, target)| to[target] = value.clone());
    }
    let mut result = Tensor::zeros(values.dtype(), &[len])?;
    with_cell!(values.dtype(), T => place::<T>(values.cells()?, result.cells_mut()?, targets));
    Ok(result)
}

/// What is known of the matrix in a variant.
fn held(fact: &Fact) -> PartialShape {
    let shape = fact.handle.as_ref().map(|held| held.shape.clone());
    shape.filter(|shape| matches!(shape.rank(), Some(2 | 3))).unwrap_or_default()
}

fn value_type(node: &Node) -> Result<DType> {
    node.attr("type").or_else(|_| node.attr("T"))
}

fn holding(node: &Node, shape: PartialShape) -> Result<Vec<Fact>> {
    shape.rank().map(check_rank).transpose()?;
    Ok(vec![Fact::holding(value_type(node)?, shape)])
}
