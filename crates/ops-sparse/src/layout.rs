//! Reading a sparse tensor from its three parts, and making one.

use smallvec::smallvec;
use weir_core::{
    DType, Dims, Result, Tensor, element_count, ensure, error, try_grow, try_order, with_cell,
};
use weir_op::engine::gather::pick_along;
use weir_op::{Context, Outputs};

/// A row of coordinates for each value of a sparse tensor.
#[derive(Clone, Copy)]
pub struct Indices<'a> {
    coordinates: &'a [i64],
    pub count: usize,
    pub rank: usize,
}

impl<'a> Indices<'a> {
    pub fn new(matrix: &'a Tensor) -> Result<Self> {
        let [count, rank] = matrix.with_rank()?;
        Ok(Self { coordinates: matrix.elements()?, count, rank })
    }

    #[inline]
    pub fn get(self, at: usize) -> &'a [i64] {
        &self.coordinates[at * self.rank..][..self.rank]
    }

    pub fn iter(self) -> impl Iterator<Item = &'a [i64]> {
        (0..self.count).map(move |at| self.get(at))
    }

    /// The positions of the indices in row-major order. Equal ones keep their order.
    pub fn order(self) -> Result<Vec<usize>> {
        try_order(self.count, |a, b| self.get(a).cmp(self.get(b)))
    }
}

/// Parts that fit together. The indices may be in any order, and out of bounds.
pub struct Sparse<'a> {
    pub indices: Indices<'a>,
    pub values: &'a Tensor,
    pub shape: &'a [i64],
}

impl<'a> Sparse<'a> {
    pub fn new([indices, values, shape]: [&'a Tensor; 3]) -> Result<Self> {
        let ([count], [rank]) = (values.with_rank()?, shape.with_rank()?);
        let given = indices.dims();
        ensure!(given == [count, rank], "the indices must be [{count}, {rank}], not {given:?}");
        Ok(Self { indices: Indices::new(indices)?, values, shape: shape.elements()? })
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The shape, if a dense tensor could have it.
    pub fn dims(&self) -> Result<Dims> {
        let dims: Dims = self.shape.iter().copied().map(size).collect::<Result<_>>()?;
        element_count(&dims).map(|_| dims)
    }

    pub fn row_count(&self) -> Result<usize> {
        ensure!(self.rank() > 0, "the dense shape must not be empty");
        size(self.shape[0])
    }

    /// The first coordinate of each value.
    pub fn rows(&self) -> Result<Vec<usize>> {
        let count = self.row_count()?;
        let row = |index: &[i64]| {
            ensure!((index[0] as usize) < count, "row {} is not in [0, {count})", index[0]);
            Ok(index[0] as usize)
        };
        self.indices.iter().map(row).collect()
    }

    pub fn check_bounds(&self) -> Result<()> {
        for (at, index) in self.indices.iter().enumerate() {
            let is_inside = index.iter().zip(self.shape).all(|(at, &dim)| (0..dim).contains(at));
            ensure!(is_inside, "indices[{at}] = {index:?} is out of bounds of {:?}", self.shape);
        }
        Ok(())
    }

    /// Checks that the indices are in bounds, in row-major order, and not repeated.
    pub fn check_canonical(&self) -> Result<()> {
        self.check_bounds()?;
        for at in 1..self.indices.count {
            let (before, index) = (self.indices.get(at - 1), self.indices.get(at));
            ensure!(before != index, "indices[{at}] = {index:?} is repeated");
            ensure!(before < index, "indices[{at}] = {index:?} is out of order");
        }
        Ok(())
    }
}

/// A sparse tensor in the making: the index of each value, and its position in some source.
#[derive(Clone, Default)]
pub struct Entries {
    coordinates: Vec<i64>,
    origins: Vec<i64>,
}

impl Entries {
    #[inline]
    pub fn push(&mut self, index: impl IntoIterator<Item = i64>, origin: usize) -> Result<()> {
        let index = index.into_iter();
        try_grow(&mut self.coordinates, index.size_hint().0).and(try_grow(&mut self.origins, 1))?;
        self.coordinates.extend(index);
        self.origins.push(origin as i64);
        Ok(())
    }

    pub fn count(&self) -> usize {
        self.origins.len()
    }

    pub fn indices(&self, rank: usize) -> Indices<'_> {
        Indices { coordinates: &self.coordinates, count: self.count(), rank }
    }

    /// The same entries in row-major order.
    pub fn sorted(&self, rank: usize) -> Result<Self> {
        let (indices, mut sorted) = (self.indices(rank), Self::default());
        for at in indices.order()? {
            sorted.push(indices.get(at).iter().copied(), self.origins[at] as usize)?;
        }
        Ok(sorted)
    }

    /// The indices, the values and the dense shape.
    pub fn finish(&self, context: &Context, source: &Tensor, shape: &[i64]) -> Result<Outputs> {
        let indices = Tensor::new(&[self.count(), shape.len()], &self.coordinates)?;
        let values = pick_along(context, source, 0, &self.origins)?;
        Ok(smallvec![indices, values, Tensor::new(&[shape.len()], shape)?])
    }
}

/// The elements of all the `parts`, as a vector.
pub fn joined<'a>(
    context: &Context,
    dtype: DType,
    parts: impl IntoIterator<Item = &'a Tensor> + Clone,
) -> Result<Tensor> {
    let len = parts.clone().into_iter().fold(0usize, |len, part| len.saturating_add(part.len()));
    let (mut whole, mut start) = (context.allocate(dtype, &[len])?, 0);
    for part in parts {
        ensure!(part.dtype() == dtype, "expected values of type {dtype}, not {}", part.dtype());
        write_at(&mut whole, start, part)?;
        start += part.len();
    }
    Ok(whole)
}

fn write_at(whole: &mut Tensor, start: usize, part: &Tensor) -> Result<()> {
    with_cell!(part.dtype(), T => {
        whole.cells_mut::<T>()?[start..][..part.len()].clone_from_slice(part.cells()?);
    });
    Ok(())
}

/// Writes the coordinates of the element at row-major `position` among `dims`.
#[inline]
pub fn unravel(mut position: usize, dims: &[usize], index: &mut [i64]) {
    for (coordinate, &dim) in index.iter_mut().zip(dims).rev() {
        (*coordinate, position) = ((position % dim) as i64, position / dim);
    }
}

/// The row-major position among `dims` of as many coordinates of `index`, if they are in bounds.
#[inline]
pub fn ravel(index: &[i64], dims: &[usize]) -> Option<usize> {
    index.iter().zip(dims).try_fold(0, |position, (&at, &dim)| {
        ((at as usize) < dim).then(|| position * dim + at as usize)
    })
}

pub fn size(size: i64) -> Result<usize> {
    size.try_into().map_err(|_| error!(InvalidArgument, "a size cannot be {size}"))
}

pub fn scalar_size(scalar: &Tensor) -> Result<usize> {
    scalar.with_rank::<0>()?;
    size(scalar.to_int()?)
}
