//! Picks slices of a tensor by tuples of indices.

use std::fmt::Debug;

use weir_core::{
    Cell, DType, Dims, Error, PartialShape, Result, Tensor, bail, ensure, error, with_cell,
};
use weir_kernels::Pool;

use super::gather::with_indices;
use super::strided::BYTES_PER_CYCLE;
use super::try_for_rows;
use crate::Context;

/// The shape that [`gather_nd`] gives.
pub fn gather_nd_shape(params: &PartialShape, indices: &PartialShape) -> Result<PartialShape> {
    ensure!(indices.rank() != Some(0), "the indices cannot be a scalar");
    let (Some(dims), Some([outer @ .., Some(depth)])) = (params.dims(), indices.dims()) else {
        return Ok(PartialShape::UNKNOWN);
    };
    ensure!(*depth <= dims.len(), "{depth} indices are too many for shape {params}");
    Ok(PartialShape::new([outer, &dims[*depth..]].concat()))
}

/// What `GatherNd` gives. A tuple that is out of range gives zeros if it `ignores_bad`.
pub fn gather_nd(
    context: &Context,
    params: &Tensor,
    indices: &Tensor,
    ignores_bad: bool,
) -> Result<Tensor> {
    let (given @ [_, ..], [outer @ .., depth]) = (params.dims(), indices.dims()) else {
        bail!(InvalidArgument, "neither params nor indices can be a scalar");
    };
    let Some((indexed, inner)) = given.split_at_checked(*depth) else {
        bail!(InvalidArgument, "{depth} indices are too many for shape {given:?}");
    };
    let count: usize = outer.iter().product();
    ensure!(count == 0 || !params.is_empty(), "cannot gather from the empty shape {given:?}");
    let dims: Dims = outer.iter().chain(inner).copied().collect();
    let mut result = context.allocate(params.dtype(), &dims)?;
    let lookup = Lookup { dims: indexed, len: inner.iter().product(), ignores_bad };
    with_cell!(params.dtype(), T => {
        let (source, out) = (params.cells::<T>()?, result.cells_mut()?);
        if indices.dtype() == DType::I32 {
            lookup.copy(context.pool, source, indices.elements::<i32>()?, out)
        } else {
            with_indices(context, indices, |wide| lookup.copy(context.pool, source, wide, out))
        }
    })?;
    Ok(result)
}

/// Finds slices of `len` elements by tuples of indices into `dims`.
#[derive(Clone, Copy)]
struct Lookup<'a> {
    dims: &'a [usize],
    len: usize,
    ignores_bad: bool,
}

impl Lookup<'_> {
    /// One loop finds and copies, so that the arithmetic is done while the copies wait for memory.
    fn copy<T: Cell, I: Copy + Debug + Into<i64> + Sync>(
        self,
        pool: &Pool,
        source: &[T],
        indices: &[I],
        out: &mut [T],
    ) -> Result<()> {
        const INDEX_CYCLES: usize = 4;
        let Self { dims, len, ignores_bad } = self;
        let cost = (dims.len() + 1) * INDEX_CYCLES + len * size_of::<T>() / BYTES_PER_CYCLE;
        try_for_rows(pool, out, len, cost, &|first, out| {
            for (row, out) in (first..).zip(out.chunks_exact_mut(len)) {
                let tuple = &indices[row * dims.len()..][..dims.len()];
                let position = tuple.iter().zip(dims).try_fold(0, |flat, (&index, &dim)| {
                    let index = index.into() as u64;
                    (index < dim as u64).then(|| flat * dim + index as usize)
                });
                match (position, out) {
                    (Some(at), [cell]) => *cell = source[at].clone(),
                    (Some(at), out) => out.clone_from_slice(&source[at * len..][..len]),
                    (None, out) if ignores_bad => out.fill(T::default()),
                    (None, _) => return Err(outside(row, tuple, dims)),
                }
            }
            Ok(())
        })
    }
}

/// Out of line, or the loop would keep the message's arguments in memory.
#[cold]
pub(super) fn outside(row: usize, tuple: &[impl Debug], dims: &[usize]) -> Error {
    error!(InvalidArgument, "indices[{row}] = {tuple:?} is outside {dims:?}")
}
