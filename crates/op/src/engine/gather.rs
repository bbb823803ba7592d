//! Picks slices of a tensor by index.

use weir_core::{
    Cell, DType, Dims, PartialShape, Result, Tensor, axis_index, bail, ensure, with_cell,
    with_element,
};
use weir_kernels::Pool;

use super::strided::BYTES_PER_CYCLE;
use crate::Context;

/// A tensor seen as `[batches, outer, choices, inner]`. An index picks among the choices, and
/// each batch has indices of its own.
#[derive(Clone, Copy, Debug)]
pub struct Slices {
    pub batches: usize,
    pub outer: usize,
    pub choices: usize,
    pub inner: usize,
}

impl Slices {
    /// The slices of shape `dims` whose index runs over the neighbouring axes `axes`.
    pub fn new(dims: &[usize], axes: std::ops::Range<usize>) -> Self {
        Self {
            batches: 1,
            outer: dims[..axes.start].iter().product(),
            inner: dims[axes.end..].iter().product(),
            choices: dims[axes].iter().product(),
        }
    }
}

/// What `GatherV2` gives. `axis` and `batch_dims` count from the end if negative.
pub fn gather(
    context: &Context,
    params: &Tensor,
    indices: &Tensor,
    axis: i64,
    batch_dims: i64,
) -> Result<Tensor> {
    let axis = axis_index(axis, params.rank())?;
    let batch_dims = batch_count(batch_dims, indices.rank())?;
    ensure!(batch_dims <= axis, "batch_dims is {batch_dims}, which is beyond axis {axis}");
    let (batch, each) = indices.dims().split_at(batch_dims);
    let given = params.dims();
    ensure!(given.starts_with(batch), "shape {given:?} must begin with the batch's, {batch:?}");
    let dims: Dims = given[..axis].iter().chain(each).chain(&given[axis + 1..]).copied().collect();

    let slices = Slices {
        batches: batch.iter().product(),
        ..Slices::new(&given[batch_dims..], axis - batch_dims..axis - batch_dims + 1)
    };
    with_indices(context, indices, |indices| {
        let stray = indices.iter().position(|&index| index as u64 >= slices.choices as u64);
        if let Some(at) = stray.filter(|_| !dims.contains(&0)) {
            bail!(
                InvalidArgument,
                "indices[{at}] = {} is not in [0, {})",
                indices[at],
                given[axis]
            );
        }
        pick(context, params, slices, indices, &dims)
    })
}

/// The shape that [`gather`] gives.
pub fn gather_shape(
    params: &PartialShape,
    indices: &PartialShape,
    axis: Option<i64>,
    batch_dims: i64,
) -> Result<PartialShape> {
    ensure!(params.rank() != Some(0), "cannot gather from a scalar");
    let axis = axis.zip(params.rank()).map(|(axis, rank)| axis_index(axis, rank)).transpose()?;
    let Some(indices) = indices.dims() else { return Ok(PartialShape::UNKNOWN) };
    let each = batch_count(batch_dims, indices.len()).map(|count| &indices[count..]);
    Ok(match (params.dims(), axis, each) {
        (Some(params), Some(axis), each) => {
            PartialShape::new([&params[..axis], each?, &params[axis + 1..]].concat())
        }
        (Some(params), None, Ok(each)) => PartialShape::of_rank(params.len() - 1 + each.len()),
        _ => PartialShape::UNKNOWN,
    })
}

/// The slices at `indices`, with shape `dims`. An index that is out of range gives zeros.
pub fn pick(
    context: &Context,
    source: &Tensor,
    slices: Slices,
    indices: &[i64],
    dims: &[usize],
) -> Result<Tensor> {
    let mut result = context.allocate(source.dtype(), dims)?;
    if !result.is_empty() {
        with_cell!(source.dtype(), T => {
            pick_cells::<T>(context.pool, source.cells()?, slices, indices, result.cells_mut()?);
        });
    }
    Ok(result)
}

/// `source` with `axis` made of the positions at `indices`.
pub fn pick_along(
    context: &Context,
    source: &Tensor,
    axis: usize,
    indices: &[i64],
) -> Result<Tensor> {
    let mut dims = Dims::from_slice(source.dims());
    dims[axis] = indices.len();
    pick(context, source, Slices::new(source.dims(), axis..axis + 1), indices, &dims)
}

/// Lends the elements of an integer tensor as `i64`, so that one loop serves every index type.
pub fn with_indices<R>(
    context: &Context,
    indices: &Tensor,
    work: impl FnOnce(&[i64]) -> Result<R>,
) -> Result<R> {
    if indices.dtype() == DType::I64 {
        return work(indices.elements()?);
    }
    let wide = widened(context, indices)?;
    let result = work(wide.elements()?);
    context.recycle(wide);
    result
}

fn widened(context: &Context, indices: &Tensor) -> Result<Tensor> {
    let mut wide = context.allocate(DType::I64, &[indices.len()])?;
    with_element!(indices.dtype(), T in [i32, i16, i8, u16, u8] => {
        let pairs = wide.elements_mut::<i64>()?.iter_mut().zip(indices.elements::<T>()?);
        pairs.for_each(|(wide, &narrow)| *wide = narrow.into());
        Ok(wide)
    })
}

fn batch_count(batch_dims: i64, rank: usize) -> Result<usize> {
    let count = batch_dims.unsigned_abs() as usize;
    ensure!(count <= rank, "batch_dims is {batch_dims}, but the indices have rank {rank}");
    Ok(if batch_dims < 0 { rank - count } else { count })
}

fn pick_cells<T: Cell>(pool: &Pool, source: &[T], slices: Slices, indices: &[i64], out: &mut [T]) {
    /// Finding a slice costs about this many cycles, and more if it is not in cache.
    const LOOKUP_CYCLES: usize = 8;
    let Slices { batches, outer, choices, inner } = slices;
    let per_batch = indices.len() / batches;
    let cost = LOOKUP_CYCLES + inner * size_of::<T>() / BYTES_PER_CYCLE;
    pool.for_rows(out, inner, cost, |first, part| {
        let (mut block, mut skipped) = (first / per_batch, first % per_batch);
        let mut rows = part.chunks_exact_mut(inner);
        while rows.len() > 0 {
            let source = &source[block * choices * inner..][..choices * inner];
            let indices = &indices[block / outer * per_batch..][skipped..per_batch];
            for (&index, row) in indices.iter().zip(&mut rows) {
                match (index as usize, row) {
                    (index, row) if index >= choices => row.fill(T::default()),
                    (index, [cell]) => *cell = source[index].clone(),
                    (index, row) => row.clone_from_slice(&source[index * inner..][..inner]),
                }
            }
            (block, skipped) = (block + 1, 0);
        }
    });
}
