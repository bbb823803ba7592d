//! Ops that give the same elements another arrangement.

use weir_core::{DType, Result, Tensor, axis_index, bail, ensure, try_reserved};

use super::{Row, as_formatted, channels_last, one, several, values};
use crate::hlo::Array;
use crate::trace::{Site, Value};

pub const ROWS: &[Row] = &[
    several("Identity", forward),
    several("IdentityN", forward),
    several("PlaceholderWithDefault", forward),
    several("PreventGradient", forward),
    several("Snapshot", forward),
    several("StopGradient", forward),
    several("_EagerConst", forward),
    one("EnsureShape", |op| op.array(0)),
    one("Reshape", reshape).fixing(&[1]),
    one("ExpandDims", reshape).fixing(&[1]),
    one("Squeeze", reshape),
    one("BroadcastTo", broadcast).fixing(&[1]),
    one("Transpose", transpose).fixing(&[1]),
    one("ConjugateTranspose", |op| transpose(op).map(Array::conjugate)).fixing(&[1]),
    one("ReverseV2", reverse).fixing(&[1]),
    one("Tile", tile).fixing(&[1]),
    one("ConcatV2", concatenate).fixing(&[-1]),
    one("Pack", pack),
    several("Unpack", unpack),
    several("Split", |op| split(op, 1, 0)).fixing(&[0]),
    several("SplitV", |op| split(op, 0, 2)).fixing(&[1, 2]),
    one("Pad", |op| pad(op, op.module.number(op.output_type(0), 0))).fixing(&[1]),
    one("PadV2", |op| pad(op, op.scalar(2)?)).fixing(&[1]),
    one("MirrorPad", mirror).fixing(&[1]),
    one("MirrorPadGrad", mirror_slope).fixing(&[1]),
    one("SpaceToBatchND", space_to_batch).fixing(&[1, 2]),
    one("BatchToSpaceND", batch_to_space).fixing(&[1, 2]),
    one("SpaceToDepth", |op| regroup(op, true)),
    one("DepthToSpace", |op| regroup(op, false)),
];

fn forward<'m>(op: &Site<'m>) -> Result<Vec<Value<'m>>> {
    Ok(op.inputs.clone())
}

fn reshape<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (x, dims) = (op.array(0)?, op.output_dims(0)?);
    ensure!(x.len() == dims.iter().product(), "the number of elements differs");
    Ok(x.reshape(&dims))
}

fn broadcast<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (x, dims) = (op.array(0)?, op.sizes(1)?);
    let fits = x.rank() <= dims.len() && crate::hlo::broadcast_dims(&x.dims(), &dims) == dims;
    ensure!(fits, "the input does not broadcast to the shape");
    Ok(x.broadcast(&dims))
}

/// The axes that input 1 names, each of them once.
fn distinct_axes(op: &Site<'_>, rank: usize) -> Result<Vec<usize>> {
    let axes =
        op.ints(1)?.into_iter().map(|axis| axis_index(axis, rank)).collect::<Result<Vec<_>>>()?;
    let is_new = |(index, axis): (usize, &usize)| !axes[..index].contains(axis);
    ensure!(
        op.array(1)?.rank() == 1 && axes.iter().enumerate().all(is_new),
        "the axes must differ"
    );
    Ok(axes)
}

fn transpose<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let x = op.array(0)?;
    let order = distinct_axes(op, x.rank())?;
    ensure!(order.len() == x.rank(), "the permutation must name every axis");
    Ok(x.transpose(&order))
}

fn reverse<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let x = op.array(0)?;
    Ok(x.reverse(&distinct_axes(op, x.rank())?))
}

fn tile<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (x, dims) = (op.array(0)?, op.output_dims(0)?);
    let pairs: Vec<_> =
        op.sizes(1)?.into_iter().zip(x.dims()).flat_map(<[usize; 2]>::from).collect();
    Ok(x.spread(&pairs, (0..x.rank()).map(|axis| 2 * axis + 1)).reshape(&dims))
}

fn concatenate<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let last = op.inputs.len() - 1;
    let parts = (0..last).map(|index| op.array(index)).collect::<Result<Vec<_>>>()?;
    Ok(op.module.concatenate(&parts, op.axis(last, parts[0].rank())?))
}

fn pack<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let parts = op.inputs.iter().map(Value::array).collect::<Result<Vec<_>>>()?;
    Ok(op.module.stack(&parts, axis_index(op.attr("axis")?, parts[0].rank() + 1)?))
}

fn unpack<'m>(op: &Site<'m>) -> Result<Vec<Value<'m>>> {
    let x = op.array(0)?;
    let axis = axis_index(op.attr("axis")?, x.rank())?;
    ensure!(x.dims()[axis] == op.node.outputs().len(), "the axis has another size than num");
    values((0..x.dims()[axis]).map(|index| x.at(axis, index)))
}

fn split<'m>(op: &Site<'m>, whole: usize, axis: usize) -> Result<Vec<Value<'m>>> {
    let x = op.array(whole)?;
    let (axis, mut end, mut parts) = (op.axis(axis, x.rank())?, 0, Vec::new());
    for index in 0..op.node.outputs().len() {
        let start = end;
        end += op.output_dims(index)?[axis];
        parts.push(x.narrow(axis, start..end));
    }
    ensure!(end == x.dims()[axis], "the parts do not add up to the input");
    values(parts)
}

/// How many elements go before and after each of `count` axes.
fn margins(op: &Site<'_>, input: usize, count: usize) -> Result<Vec<[usize; 2]>> {
    let given = op.tensor(input)?;
    ensure!(given.dims() == [count, 2], "there must be two margins for each axis");
    let sizes = given.to_ints()?.into_iter().map(usize::try_from).collect::<Result<Vec<_>, _>>();
    let Ok(sizes) = sizes else { bail!(InvalidArgument, "a margin cannot be negative") };
    Ok(sizes.as_chunks().0.to_vec())
}

fn edges(margins: impl IntoIterator<Item = [usize; 2]>) -> Vec<[i64; 3]> {
    margins.into_iter().map(|[before, after]| [before as i64, after as i64, 0]).collect()
}

fn pad<'m>(op: &Site<'m>, value: Array<'m>) -> Result<Array<'m>> {
    let x = op.array(0)?;
    op.output_dims(0)?;
    Ok(x.pad(value, &edges(margins(op, 1, x.rank())?)))
}

/// For each axis, the ranges of an input of shape `dims` that are mirrored before and after it.
fn mirrored(op: &Site<'_>, dims: &[usize]) -> Result<Vec<[std::ops::Range<usize>; 2]>> {
    let skip = usize::from(op.attr::<&str>("mode")? == "REFLECT");
    let ranges = |(&size, [before, after]): (&usize, [usize; 2])| {
        ensure!(before.max(after) + skip <= size, "a margin is larger than the input");
        Ok([skip..skip + before, size - skip - after..size - skip])
    };
    dims.iter().zip(margins(op, 1, dims.len())?).map(ranges).collect()
}

fn mirror<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let mut x = op.array(0)?;
    for (axis, ranges) in mirrored(op, &x.dims())?.into_iter().enumerate() {
        let [before, after] = ranges.map(|range| x.narrow(axis, range).reverse(&[axis]));
        x = op.module.concatenate(&[before, x, after], axis);
    }
    Ok(x)
}

fn mirror_slope<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let ([mut slope], dims) = (op.wide()?, op.output_dims(0)?);
    for (axis, [before, after]) in mirrored(op, &dims)?.into_iter().enumerate() {
        let (start, end) = (before.len(), before.len() + dims[axis]);
        let inner = slope.narrow(axis, start..end);
        let folded = |from: usize, onto: std::ops::Range<usize>| {
            let mut starts = vec![0; dims.len()];
            starts[axis] = onto.start;
            let part = slope.narrow(axis, from..from + onto.len()).reverse(&[axis]);
            part.unslice(&inner.dims(), &starts, &vec![1; dims.len()])
        };
        slope = inner + folded(0, before) + folded(end, after);
    }
    Ok(slope)
}

/// The sizes of a block, and a margin for each of `rank` axes.
fn blocks(op: &Site<'_>, rank: usize) -> Result<(Vec<usize>, Vec<[i64; 3]>)> {
    let block = op.sizes(1)?;
    ensure!(block.len() < rank && !block.contains(&0), "the block does not fit the input");
    let mut margins = [vec![[0; 2]], margins(op, 2, block.len())?].concat();
    margins.resize(rank, [0; 2]);
    Ok((block, edges(margins)))
}

fn space_to_batch<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (x, result) = (op.array(0)?, op.output_dims(0)?);
    let (block, margins) = blocks(op, x.rank())?;
    let count = block.len();
    let mut dims = vec![x.dims()[0]];
    dims.extend((0..count).flat_map(|axis| [result[axis + 1], block[axis]]));
    dims.push(result[count + 1..].iter().product());
    let (within, across) =
        ((0..count).map(|axis| 2 * axis + 2), (0..count).map(|axis| 2 * axis + 1));
    let order: Vec<_> = within.chain([0]).chain(across).chain([2 * count + 1]).collect();
    Ok(x.pad(0.0, &margins).reshape(&dims).transpose(&order).reshape(&result))
}

fn batch_to_space<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (x, batch) = (op.array(0)?, op.output_dims(0)?[0]);
    let ((block, margins), mut whole) = (blocks(op, x.rank())?, x.dims());
    let count = block.len();
    let dims =
        [&block[..], &[batch], &whole[1..=count], &[whole[count + 1..].iter().product()]].concat();
    let spatial = (0..count).flat_map(|axis| [count + 1 + axis, axis]);
    let order: Vec<_> = [count].into_iter().chain(spatial).chain([2 * count + 1]).collect();
    whole[0] = batch;
    (0..count).for_each(|axis| whole[axis + 1] *= block[axis]);
    let crops: Vec<_> = margins.into_iter().map(|margins| margins.map(|margin| -margin)).collect();
    Ok(x.reshape(&dims).transpose(&order).reshape(&whole).pad(0.0, &crops))
}

fn regroup<'m>(op: &Site<'m>, to_depth: bool) -> Result<Array<'m>> {
    let (x, side) = (op.array(0)?, op.attr::<usize>("block_size")?);
    ensure!(x.rank() == 4, "the images must have rank 4");
    let x = channels_last(op, x);
    let [batch, height, width, depth] = [0, 1, 2, 3].map(|axis| x.dims()[axis]);
    let (split, joined) = match to_depth {
        true => (
            [batch, height / side, side, width / side, side, depth],
            [batch, height / side, width / side, depth * side * side],
        ),
        false => (
            [batch, height, width, side, side, depth / side / side],
            [batch, height * side, width * side, depth / side / side],
        ),
    };
    Ok(as_formatted(op, x.reshape(&split).transpose(&[0, 1, 3, 2, 4, 5]).reshape(&joined)))
}

/// Lowers an op that only moves the elements of its `moved` inputs, and fills in zeros. Its kernel
/// is given their numbers in their place, and so shows where each goes.
pub fn rearrange<'m>(op: &Site<'m>, moved: impl Fn(usize) -> bool) -> Result<Array<'m>> {
    let mut pool = vec![op.module.zeros(op.output_type(0), &[1])];
    let (mut inputs, mut count) = (Vec::new(), 1);
    for index in 0..op.inputs.len() {
        if !moved(index) {
            inputs.push(op.tensor(index)?);
            continue;
        }
        let array = op.array(index)?;
        let mut numbers = try_reserved::<i64>(array.len())?;
        numbers.extend(count..count + array.len() as i64);
        inputs.push(Tensor::from_ints(DType::I32, &array.dims(), &numbers)?);
        pool.push(array.flatten());
        count += array.len() as i64;
    }
    let places = op.probe(&op.retyped(DType::I32)?, inputs)?.swap_remove(0);
    Ok(op.module.concatenate(&pool, 0).take(0, op.module.constant(places), 0))
}
