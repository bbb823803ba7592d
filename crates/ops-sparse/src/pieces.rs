//! Joins sparse tensors along an axis, and cuts them apart.

use weir_core::{Dim, Result, Tensor, axis_index, bail, ensure, error, merge_dims, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::gather::pick_along;
use weir_op::{Kernel, Op, Outputs};

use crate::gradient;
use crate::layout::{Entries, Indices, Sparse, joined, size};
use crate::shape::{facts, sparse_facts};

pub const OPS: &[Op] = &[
    Op::new("SparseConcat", concat_shape, concat).stopping_gradients(),
    Op::new("SparseSplit", split_shape, split),
    Op::new("SparseSlice", |_, inputs| sparse_facts(inputs[2].shape.element_count()), slice)
        .with_gradient(gradient::slice),
    Op::new(
        "SparseSliceGrad",
        |_, inputs| facts([&inputs[1].shape.with_rank::<2>()?[..1]]),
        slice_backward,
    ),
];

fn concat_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let parts = inputs.len() / 3;
    let (mut total, mut rank, mut sizes): (Dim, Dim, Dim) = (Some(0), None, None);
    for at in 0..parts {
        let [indices, values, shape] = [0, 1, 2].map(|part| &inputs[part * parts + at].shape);
        let ([count, coordinates], [values]) = (indices.with_rank()?, values.with_rank()?);
        let count = merge_dims(count, values)?;
        total = total.zip(count).and_then(|(total, count)| total.checked_add(count));
        rank = merge_dims(rank, coordinates)?;
        sizes = merge_dims(sizes, shape.with_rank::<1>()?[0])?;
    }
    facts([&[total, rank], &[total], &[sizes]])
}

/// The inputs are all the indices, then all the values, then all the shapes.
fn concat(node: &Node) -> Result<Kernel> {
    let (axis, count): (i64, usize) = (node.attr("concat_dim")?, node.attr("N")?);
    Ok(Kernel::multiple(move |context, inputs| {
        let part = |at: usize| Sparse::new([0, 1, 2].map(|part| &inputs[part * count + at]));
        let parts = (0..count).map(part).collect::<Result<Vec<_>>>()?;
        let (mut shape, axis) = (parts[0].shape.to_vec(), axis_index(axis, parts[0].rank())?);
        shape[axis] = 0;
        let mut entries = Entries::default();
        for part in &parts {
            let fits = part.dims()?.len() == shape.len()
                && (0..shape.len()).all(|at| at == axis || part.shape[at] == shape[at]);
            ensure!(fits, "cannot join shapes {:?} and {:?}", parts[0].shape, part.shape);
            let has_room = part.indices.count == 0 || !part.shape.contains(&0);
            ensure!(has_room, "shape {:?} has no room for values", part.shape);
            for index in part.indices.iter() {
                entries.push(shifted(index, axis, shape[axis]), entries.count())?;
            }
            let total = shape[axis].checked_add(part.shape[axis]);
            shape[axis] = total.ok_or_else(|| error!(InvalidArgument, "the result is too long"))?;
        }
        let values = joined(context, parts[0].values.dtype(), parts.iter().map(|p| p.values))?;
        entries.sorted(shape.len())?.finish(context, &values, &shape)
    }))
}

fn shifted(index: &[i64], axis: usize, offset: i64) -> impl Iterator<Item = i64> {
    let shift = move |(at, &x): (usize, &i64)| if at == axis { x.wrapping_add(offset) } else { x };
    index.iter().enumerate().map(shift)
}

fn split_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (piece, count) = (sparse_facts(inputs[3].shape.element_count())?, node.outputs().len() / 3);
    Ok(piece.into_iter().flat_map(|part| std::iter::repeat_n(part, count)).collect())
}

/// If the pieces cannot be equal, the first ones are longer by one.
fn split(node: &Node) -> Result<Kernel> {
    let count: i64 = node.attr("num_split")?;
    Ok(Kernel::multiple(move |context, inputs| {
        let [axis, indices, values, shape] = inputs.first();
        let (sparse, []) = (Sparse::new([indices, values, shape])?, axis.with_rank()?);
        let axis = axis_index(axis.to_int()?, sparse.dims()?.len())?;
        let len = sparse.shape[axis];
        ensure!(count <= len, "cannot split an axis of size {len} into {count} pieces");
        sparse.check_bounds()?;
        let starts: Vec<i64> =
            (0..=count).map(|at| at * (len / count) + at.min(len % count)).collect();

        let mut pieces = try_filled(Entries::default(), count as usize)?;
        for (origin, index) in sparse.indices.iter().enumerate() {
            let piece = starts.partition_point(|&start| start <= index[axis]) - 1;
            pieces[piece].push(shifted(index, axis, -starts[piece]), origin)?;
        }
        let mut shape = sparse.shape.to_vec();
        let pieces = pieces.iter().zip(starts.windows(2)).map(|(piece, bounds)| {
            shape[axis] = bounds[1] - bounds[0];
            piece.finish(context, values, &shape)
        });
        let pieces: Vec<Outputs> = pieces.collect::<Result<_>>()?;
        Ok((0..3).flat_map(|part| pieces.iter().map(move |piece| piece[part].clone())).collect())
    }))
}

fn slice(_: &Node) -> Result<Kernel> {
    Ok(Kernel::multiple(|context, inputs| {
        let sparse = Sparse::new(inputs.first())?;
        let rank = sparse.dims()?.len();
        let (starts, sizes) = (for_each_axis(&inputs[3], rank)?, for_each_axis(&inputs[4], rank)?);
        let kept = |axis: usize| {
            let room = sparse.shape[axis].saturating_sub(starts[axis]).max(0);
            size(sizes[axis]).map(|_| sizes[axis].min(room))
        };
        let shape = (0..rank).map(kept).collect::<Result<Vec<_>>>()?;
        let mut entries = Entries::default();
        for (origin, index) in sparse.indices.iter().enumerate() {
            let moved = index.iter().zip(starts).map(|(at, &start)| at.saturating_sub(start));
            if moved.clone().zip(sizes).all(|(at, &size)| (0..size).contains(&at)) {
                entries.push(moved, origin)?;
            }
        }
        entries.finish(context, sparse.values, &shape)
    }))
}

fn for_each_axis(vector: &Tensor, rank: usize) -> Result<&[i64]> {
    let dims = vector.dims();
    ensure!(dims == [rank], "expected a number for each of {rank} axes, but got shape {dims:?}");
    vector.elements()
}

fn slice_backward(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let [gradient, whole, starts, slice] = inputs.first();
        let (whole, slice) = (Indices::new(whole)?, Indices::new(slice)?);
        let starts = for_each_axis(starts, whole.rank)?;
        let fits = gradient.dims() == [slice.count]
            && slice.rank == whole.rank
            && slice.count <= whole.count;
        ensure!(fits, "the gradient and the indices of the slice and of the whole do not fit");
        let (mut origins, mut next) = (try_filled(-1, whole.count)?, 0);
        for (origin, index) in origins.iter_mut().zip(whole.iter()) {
            let moved = index.iter().zip(starts).map(|(at, &start)| at.wrapping_sub(start));
            if next < slice.count && moved.eq(slice.get(next).iter().copied()) {
                (*origin, next) = (next as i64, next + 1);
            }
        }
        if next < slice.count {
            bail!(Internal, "index {:?} of the slice is not in the whole", slice.get(next));
        }
        pick_along(context, gradient, 0, &origins)
    }))
}
