//! Cuts tensors along their first dimension and joins them again.

use smallvec::smallvec;
use weir_core::{
    DType, Dims, PartialShape, Result, Tensor, bail, element_count, ensure, error, try_grow,
    try_reserved, with_cell,
};

use crate::{Context, Outputs};

/// A view of each row.
pub fn unstack(tensor: &Tensor) -> Result<Vec<Tensor>> {
    let (rows, row_dims, row_len) = rows_of(tensor)?;
    let mut views = Vec::new();
    grow(&mut views, rows)?;
    for row in 0..rows {
        views.push(tensor.view(row * row_len, row_dims)?);
    }
    Ok(views)
}

/// Views of runs of rows, as long as the int64 vector `lengths` says.
pub fn split(tensor: &Tensor, lengths: &Tensor) -> Result<Vec<Tensor>> {
    let (rows, row_dims, row_len) = rows_of(tensor)?;
    lengths.with_rank::<1>()?;
    let (mut start, mut views) = (0, try_reserved::<Tensor>(lengths.len())?);
    for &length in lengths.elements::<i64>()? {
        let fits = usize::try_from(length).is_ok_and(|length| length <= rows - start);
        ensure!(fits, "cannot take {length} rows from row {start} of {rows}");
        views.push(tensor.view(start * row_len, &prepend(length as usize, row_dims))?);
        start += length as usize;
    }
    ensure!(start == rows, "the lengths add up to {start}, but there are {rows} rows");
    Ok(views)
}

/// A tensor of shape `dims` that holds the pieces in order. Each comes with its number of
/// elements, and a missing one is zeros.
fn join(
    context: &Context<'_>,
    dtype: DType,
    dims: &[usize],
    pieces: &mut dyn Iterator<Item = (usize, Option<&Tensor>)>,
) -> Result<Tensor> {
    let mut joined = context.allocate(dtype, dims)?;
    with_cell!(dtype, T => {
        let mut rest = joined.cells_mut::<T>()?;
        for (len, piece) in pieces {
            let (target, after) = rest.split_at_mut(len);
            match piece {
                Some(piece) => target.clone_from_slice(piece.cells()?),
                None => target.fill(T::default()),
            }
            rest = after;
        }
    });
    Ok(joined)
}

/// Stacks `items`, all of which must have one shape that `shape` admits.
pub fn stack<'a>(
    context: &Context<'_>,
    dtype: DType,
    shape: &PartialShape,
    items: impl ExactSizeIterator<Item = Option<&'a Tensor>> + Clone,
) -> Result<Tensor> {
    let item_dims = common_dims(shape, items.clone().flatten().map(Tensor::dims))?;
    let dims = prepend(items.len(), &item_dims);
    if let (1, Some(Some(only))) = (items.len(), items.clone().next()) {
        return only.clone().reshaped(&dims);
    }
    let len = element_count(&item_dims)?;
    join(context, dtype, &dims, &mut items.map(|item| (len, item)))
}

/// Stacks `items` of the rank of `shape`, each filled up with the scalar `filler` to the sizes of
/// `shape` or, where those are open, to the largest.
pub fn stack_padded(
    context: &Context<'_>,
    shape: &PartialShape,
    filler: &Tensor,
    items: &[&Tensor],
) -> Result<Tensor> {
    let wanted = shape.dims().unwrap_or_default();
    let mut dims = Dims::from_iter(wanted.iter().map(|size| size.unwrap_or(0)));
    for item in items {
        let given = item.dims();
        ensure!(
            item.dtype() == filler.dtype(),
            "cannot pad {} with {}",
            item.dtype(),
            filler.dtype()
        );
        ensure!(
            given.len() == dims.len(),
            "an item of shape {given:?} cannot be padded to {shape}"
        );
        for ((size, wanted), &given) in dims.iter_mut().zip(wanted).zip(given) {
            if wanted.is_some_and(|wanted| wanted < given) {
                bail!(
                    DataLoss,
                    "an item of shape {:?} is too large to be padded to {shape}",
                    item.dims()
                );
            }
            *size = given.max(*size);
        }
    }
    let mut joined = context.allocate(filler.dtype(), &prepend(items.len(), &dims))?;
    let (len, outer) = (element_count(&dims)?, dims.len().saturating_sub(1));
    with_cell!(filler.dtype(), T => {
        let out = joined.cells_mut::<T>()?;
        out.fill(filler.cells::<T>()?.first().cloned().unwrap_or_default());
        for (item, out) in items.iter().zip(out.chunks_mut(len.max(1))) {
            let width = item.dims().last().map_or(1, |&width| width.max(1));
            for (mut row, run) in item.cells::<T>()?.chunks(width).enumerate() {
                let (mut start, mut stride) = (0, dims.last().copied().unwrap_or(1));
                for axis in (0..outer).rev() {
                    start += row % item.dims()[axis] * stride;
                    (row, stride) = (row / item.dims()[axis], stride * dims[axis]);
                }
                out[start..][..width].clone_from_slice(run);
            }
        }
    });
    Ok(joined)
}

/// Joins pieces whose rows have one shape that `row` admits. Each comes with its number of rows,
/// and those numbers are the second output.
pub fn concat(
    context: &Context<'_>,
    dtype: DType,
    row: &PartialShape,
    pieces: &[(usize, Option<&Tensor>)],
) -> Result<Outputs> {
    let row_dims = common_dims(row, pieces.iter().filter_map(|piece| piece.1?.dims().get(1..)))?;
    let total = pieces.iter().fold(0, |total: usize, piece| total.saturating_add(piece.0));
    let row_len = element_count(&row_dims)?;
    let mut sized = pieces.iter().map(|&(rows, piece)| (rows * row_len, piece));
    let joined = join(context, dtype, &prepend(total, &row_dims), &mut sized)?;
    let lengths: Vec<i64> = pieces.iter().map(|piece| piece.0 as i64).collect();
    Ok(smallvec![joined, Tensor::new(&[lengths.len()], &lengths)?])
}

/// The one shape that `shape` and all of `seen` describe.
pub fn common_dims<'a>(
    shape: &PartialShape,
    mut seen: impl Iterator<Item = &'a [usize]>,
) -> Result<Dims> {
    let Some(first) = seen.next() else {
        return shape.to_known().ok_or_else(|| {
            error!(
                InvalidArgument,
                "no item has been set, and their shape is only known as {shape}"
            )
        });
    };
    check_item(shape, first)?;
    if let Some(other) = seen.find(|&other| other != first) {
        bail!(InvalidArgument, "items must have one shape, but have {first:?} and {other:?}");
    }
    Ok(first.into())
}

#[inline]
pub fn check_item(shape: &PartialShape, dims: &[usize]) -> Result<()> {
    ensure!(shape.admits(dims), "an item has shape {dims:?}, but must have shape {shape}");
    Ok(())
}

pub fn prepend(first: usize, rest: &[usize]) -> Dims {
    [first].into_iter().chain(rest.iter().copied()).collect()
}

/// Makes room for `len` items in all.
pub fn grow<T>(items: &mut Vec<T>, len: usize) -> Result<()> {
    try_grow(items, len.saturating_sub(items.len()))
}

/// The number of rows, their shape and their number of elements.
pub fn rows_of(tensor: &Tensor) -> Result<(usize, &[usize], usize)> {
    let Some((&rows, row_dims)) = tensor.dims().split_first() else {
        bail!(InvalidArgument, "expected at least one dimension, but got a scalar");
    };
    Ok((rows, row_dims, row_dims.iter().product()))
}
