//! `Batch` and its inverses. Each run is a batch of its own, since waiting for others gains nothing
//! on a CPU. `Unbatch` still takes batches of several runs apart.

use rustc_hash::FxHashMap;
use weir_core::{Opaque, PartialShape, Result, Tensor, ensure, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::gather::pick_along;
use weir_op::engine::philox::seeds_or_random;
use weir_op::engine::rows::{concat, prepend, rows_of, split};
use weir_op::state::{scalar, with_first, without_first};
use weir_op::{Effects, Kernel, Monitor, Op};

use crate::named::{Patience, finder};

pub const OPS: &[Op] = &[
    Op::new("Batch", batch_shape, batch).with_effects(Effects::Volatile),
    Op::new("Unbatch", |_, inputs| Ok(vec![any_rows(inputs[0])?]), unbatch).blocking(),
    Op::new("UnbatchGrad", rebatch_shape, rebatch).blocking(),
];

/// The rows of each run, by its id. Gradients are kept apart from results.
#[derive(Debug, Default)]
struct Pieces<const ARE_GRADIENTS: bool>(Monitor<FxHashMap<i64, Tensor>>);

impl<const ARE_GRADIENTS: bool> Opaque for Pieces<ARE_GRADIENTS> {}

fn any_rows(like: &Fact) -> Result<Fact> {
    Ok(with_first(None, &without_first(&like.shape)?).into())
}

fn batch_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let index = PartialShape::new([None, Some(3)]).into();
    inputs.iter().map(|input| any_rows(input)).chain([Ok(index), Ok(Fact::scalar())]).collect()
}

fn batch(node: &Node) -> Result<Kernel> {
    let (most, allowed): (usize, Vec<usize>) =
        (node.attr("max_batch_size")?, node.attr("allowed_batch_sizes")?);
    let is_valid =
        allowed.is_sorted_by(|a, b| a < b) && allowed.last().is_none_or(|&it| it == most);
    ensure!(is_valid, "allowed_batch_sizes must increase up to max_batch_size");
    Ok(Kernel::multiple(move |context, inputs| {
        let rows = rows_of(&inputs[0])?.0;
        ensure!(rows <= most, "{rows} rows are more than max_batch_size {most}");
        let size = allowed.iter().copied().find(|&size| size >= rows && rows > 0).unwrap_or(rows);
        let padded = |input: &Tensor| {
            ensure!(rows_of(input)?.0 == rows, "the inputs have different numbers of rows");
            let mut picks = try_filled(0, size)?;
            picks.iter_mut().zip(0..rows as i64).for_each(|(pick, row)| *pick = row);
            pick_along(context, input, 0, &picks)
        };
        let id = seeds_or_random([0, 0])[0].cast_signed();
        let index = Tensor::new(&[1, 3], &[id, 0, rows as i64]);
        inputs.iter().map(padded).chain([index, Tensor::scalar(id)]).collect()
    }))
}

/// An id, a first row and an end for each run of a batch.
fn runs(index: &Tensor) -> Result<&[[i64; 3]]> {
    ensure!(matches!(index.dims(), [_, 3]), "batch_index must have 3 columns: {index:?}");
    Ok(index.elements()?.as_chunks().0)
}

fn unbatch(node: &Node) -> Result<Kernel> {
    let (find, patience) = (finder::<Pieces<false>>(node)?, Patience::of(node));
    Ok(Kernel::new(move |context, inputs| {
        let [batch, index, id] = inputs.first();
        let (runs, id, handle) = (runs(index)?, *scalar::<i64>(id)?, find(context)?);
        let mut lengths =
            Vec::from_iter(runs.iter().map(|[_, start, end]| end.wrapping_sub(*start)));
        let used = lengths.iter().fold(0i64, |sum, &length| sum.saturating_add(length));
        lengths.push((rows_of(batch)?.0 as i64).saturating_sub(used));
        let pieces =
            split(&batch.clone().into_private()?, &Tensor::new(&[lengths.len()], &lengths)?)?;
        let monitor = &handle.object::<Pieces<false>>()?.0;
        monitor.update(|kept| kept.extend(runs.iter().map(|run| run[0]).zip(pieces)));
        monitor.wait(patience.begin(context), |kept| kept.remove(&id))
    }))
}

fn rebatch_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![inputs[2].shape.rank().map(PartialShape::of_rank).unwrap_or_default().into()])
}

fn rebatch(node: &Node) -> Result<Kernel> {
    let find = finder::<Pieces<true>>(node)?;
    Ok(Kernel::new(move |context, inputs| {
        let [batch, index, gradient, id] = inputs.first();
        let (id, row, handle) = (*scalar::<i64>(id)?, rows_of(gradient)?.1, find(context)?);
        let runs = if batch.is_empty() { &[] } else { runs(index)? };
        ensure!(batch.is_empty() || !runs.is_empty(), "batch_index is empty, but the batch is not");
        let (monitor, own) =
            (&handle.object::<Pieces<true>>()?.0, gradient.clone().into_private()?);
        let is_new = monitor.update(|kept| kept.insert(id, own).is_none());
        ensure!(is_new, "two runs have the id {id}");
        if runs.is_empty() {
            return Tensor::zeros(gradient.dtype(), &prepend(0, row));
        }
        let pieces: Vec<Tensor> = monitor.wait(
            || context.may_wait(),
            |kept| {
                let have_come = runs.iter().all(|run| kept.contains_key(&run[0]));
                have_come.then(|| runs.iter().filter_map(|run| kept.remove(&run[0])).collect())
            },
        )?;
        ensure!(pieces.len() == runs.len(), "batch_index has an id twice");
        ensure!(
            pieces.iter().all(|it| it.dtype() == gradient.dtype()),
            "the gradients differ in type"
        );
        let pieces = Vec::from_iter(pieces.iter().map(|piece| (piece.dims()[0], Some(piece))));
        Ok(concat(context, gradient.dtype(), &PartialShape::known(row), &pieces)?.swap_remove(0))
    }))
}
