//! Ops that read or write at the positions that a tensor gives.

use weir_core::{DType, Result, axis_index, bail, ensure};

use super::layout::rearrange;
use super::{Row, folded, one};
use crate::hlo::{Array, Combiner};
use crate::trace::Site;

pub const ROWS: &[Row] = &[
    one("Gather", |op| gather(op, op.array(0)?, Some(0))),
    one("GatherV2", |op| gather(op, op.array(0)?, Some(op.tensor(2)?.to_int()?))).fixing(&[2]),
    one("ResourceGather", |op| gather(op, op.read(0, op.output_type(0))?, None)),
    one("GatherNd", gather_nd),
    one("ScatterNd", scatter_into_zeros).fixing(&[2]),
    one("TensorScatterUpdate", |op| scatter_into(op, Combiner::Replace)),
    one("TensorScatterAdd", |op| scatter_into(op, Combiner::Add)),
    one("TensorScatterMax", |op| scatter_into(op, Combiner::Max)),
    one("TensorScatterMin", |op| scatter_into(op, Combiner::Min)),
    one("UnsortedSegmentSum", segment_sum).fixing(&[2]),
    one("Bincount", |op| count(op, op.array(0)?.len(), 1)).fixing(&[1]),
    one("DenseBincount", count_rows).fixing(&[1]),
    one("ReverseSequence", reverse_sequence),
    one("DynamicStitch", stitch),
    one("ParallelDynamicStitch", stitch),
    folded("InvertPermutation"),
];

/// Without an `axis`, it is the first after those of the batch.
fn gather<'m>(op: &Site<'m>, source: Array<'m>, axis: Option<i64>) -> Result<Array<'m>> {
    let (indices, dims) = (op.array(1)?, source.dims());
    let batch = match op.attr("batch_dims").unwrap_or(0i64) {
        batch @ 0.. => batch as usize,
        batch => axis_index(batch, indices.rank())?,
    };
    let axis = axis_index(axis.unwrap_or(batch as i64), dims.len())?;
    ensure!(batch <= axis && indices.dims().starts_with(&dims[..batch]), "the batches do not fit");
    if indices.len() == 0 || source.len() == 0 {
        ensure!(indices.len() == 0 || dims[axis] > 0, "there is nothing to gather from");
        let result = [&dims[..axis], &indices.dims()[batch..], &dims[axis + 1..]].concat();
        return Ok(op.module.zeros(source.dtype(), &result));
    }
    op.require_below(indices, dims[axis]);
    Ok(source.take(axis, indices, batch))
}

/// Requires that the last axis of `indices` lists positions in `dims`, and gives how many each has.
fn positions<'m>(op: &Site<'m>, indices: Array<'m>, dims: &[usize]) -> Result<usize> {
    let Some(&depth) = indices.dims().last().filter(|&&depth| depth <= dims.len()) else {
        bail!(InvalidArgument, "the indices do not fit the rank");
    };
    if op.attr("bad_indices_policy").is_ok_and(|policy: &str| policy == "IGNORE") {
        bail!(Unimplemented, "XLA cannot ignore bad indices");
    }
    ensure!(indices.len() == 0 || !dims.contains(&0), "an empty tensor has no positions");
    (0..depth).for_each(|axis| op.require_below(indices.at(indices.rank() - 1, axis), dims[axis]));
    Ok(depth)
}

fn gather_nd<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let [source, indices] = op.arrays()?;
    Ok(match positions(op, indices, &source.dims())? {
        0 => source.broadcast(&op.output_dims(0)?),
        _ if indices.len() == 0 => op.module.zeros(source.dtype(), &op.output_dims(0)?),
        depth => source.gather(0..depth, indices, 0),
    })
}

pub fn scatter_nd<'m>(
    op: &Site<'m>,
    [target, indices, updates]: [Array<'m>; 3],
    combiner: Combiner,
) -> Result<Array<'m>> {
    // A vector lists positions along the first axis.
    let indices = if indices.rank() == 1 { indices.expand(1) } else { indices };
    let depth = positions(op, indices, &target.dims())?;
    let dims = [&indices.dims()[..indices.rank() - 1], &target.dims()[depth..]].concat();
    ensure!(depth > 0 && updates.dims() == dims, "the updates do not fit the indices");
    Ok(target.scatter(indices, updates, combiner))
}

fn scatter_into<'m>(op: &Site<'m>, combiner: Combiner) -> Result<Array<'m>> {
    scatter_nd(op, op.arrays()?, combiner)
}

fn scatter_into_zeros<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let [indices, updates] = op.arrays()?;
    scatter_nd(
        op,
        [op.module.zeros(updates.dtype(), &op.sizes(2)?), indices, updates],
        Combiner::Add,
    )
}

/// Combines `updates` into the rows of `target` at `indices`. Those outside it are dropped.
pub fn scatter_rows<'m>(
    target: Array<'m>,
    indices: Array<'m>,
    updates: Array<'m>,
    combiner: Combiner,
) -> Result<Array<'m>> {
    ensure!(target.rank() > 0, "a scalar has no rows");
    let dims = [&indices.dims()[..], &target.dims()[1..]].concat();
    ensure!(updates.rank() == 0 || updates.dims() == dims, "the updates do not fit the indices");
    if target.len() == 0 {
        return Ok(target);
    }
    Ok(target.scatter(indices.expand(indices.rank()), updates.broadcast(&dims), combiner))
}

fn segment_sum<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let ([x, segments], dims) = (op.wide()?, op.output_dims(0)?);
    op.require(segments.convert(DType::I64).compare("LT", dims[0]));
    scatter_rows(op.module.zeros(x.dtype(), &dims), segments, x, Combiner::Add)
}

/// Gives the counts of `rows` runs of `width` numbers, one run's after another's.
fn count<'m>(op: &Site<'m>, width: usize, rows: usize) -> Result<Array<'m>> {
    let [numbers, _, weights] = op.arrays()?;
    let (dims, dtype) = (op.output_dims(0)?, op.output_type(0));
    let (bins, is_binary) = (dims[dims.len() - 1], op.attr("binary_output").unwrap_or(false));
    ensure!(weights.len() == 0 || weights.dims() == numbers.dims(), "the weights do not fit");
    let weights = match weights.len() == 0 || is_binary {
        true => op.module.number(dtype, 1),
        false => weights.reshape(&[rows, width]),
    };
    let numbers = numbers.convert(DType::I64).reshape(&[rows, width]);
    op.require(numbers.compare("GE", 0.0));
    let places = numbers
        .compare("LT", bins)
        .select(op.module.iota(DType::I64, &[rows, width], 0) * bins + numbers, -1.0);
    let combiner = if is_binary { Combiner::Replace } else { Combiner::Add };
    scatter_rows(op.module.zeros(dtype, &[rows * bins]), places, weights, combiner)
        .map(|counts| counts.reshape(&dims))
}

fn count_rows<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    match op.array(0)?.dims()[..] {
        [width] => count(op, width, 1),
        [rows, width] => count(op, width, rows),
        _ => bail!(InvalidArgument, "the input must be a vector or a matrix"),
    }
}

fn reverse_sequence<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let [x, lengths] = op.arrays()?;
    let (batch, time): (usize, usize) = (op.attr("batch_dim")?, op.attr("seq_dim")?);
    ensure!(batch != time && batch.max(time) < x.rank(), "the two axes must differ");
    let dims = [x.dims()[batch], x.dims()[time]];
    op.require_below(lengths, dims[1] + 1);
    if x.len() == 0 {
        return Ok(x);
    }
    let (steps, lengths) =
        (op.module.iota(DType::I64, &dims, 1), lengths.convert(DType::I64).expand(1));
    let sources = steps.compare("LT", lengths).select(lengths - 1.0 - steps, steps);
    let time = if time < batch { time + 1 } else { time };
    Ok(x.move_axis(batch, 0).take(time, sources, 1).move_axis(0, batch))
}

fn stitch<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    rearrange(op, |input| input >= op.inputs.len() / 2)
}
