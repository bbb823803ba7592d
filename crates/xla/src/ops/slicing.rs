//! Slices, whose start may be left to the run where their size does not depend on it.

use weir_core::{DType, Result, bail, ensure};

use super::{Row, one};
use crate::hlo::Array;
use crate::trace::Site;

pub const ROWS: &[Row] = &[
    one("Slice", slice).fixing(&[2]),
    one("StridedSlice", strided_slice).fixing(&[3]),
    one("StridedSliceGrad", strided_slope).fixing(&[0, 3]),
    one("XlaDynamicSlice", dynamic_slice).fixing(&[2]),
    one("XlaDynamicUpdateSlice", dynamic_update),
];

/// The elements of the vector at `input`, which has one for each of `rank` axes.
fn starts<'m>(op: &Site<'m>, input: usize, rank: usize) -> Result<Vec<Array<'m>>> {
    let all = op.array(input)?.convert(DType::I64);
    ensure!(all.dims() == [rank], "there must be a start for each axis");
    Ok((0..rank).map(|axis| all.at(0, axis)).collect())
}

fn slice<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (x, sizes) = (op.array(0)?, op.ints(2)?);
    let whole = x.dims();
    if op.known(1).is_some() || sizes.contains(&-1) && op.tensor(1).is_ok() {
        let (starts, dims) = (op.sizes(1)?, op.output_dims(0)?);
        let fits = |axis: usize| starts[axis] + dims[axis] <= whole[axis];
        ensure!(starts.len() == x.rank() && (0..x.rank()).all(fits), "the slice lies outside");
        return Ok(x.slice(&starts, &dims, &vec![1; x.rank()]));
    }
    // The rest of an axis has a fixed size only if it is all of it, which the run then requires.
    ensure!(sizes.len() == x.rank() && sizes.iter().all(|&size| size >= -1), "a size is wrong");
    let size = |(&size, &limit): (&i64, &usize)| usize::try_from(size).unwrap_or(limit);
    let (starts, dims) =
        (starts(op, 1, x.rank())?, Vec::from_iter(sizes.iter().zip(&whole).map(size)));
    for ((&start, &size), &limit) in starts.iter().zip(&dims).zip(&whole) {
        ensure!(size <= limit, "the slice lies outside");
        op.require_below(start, limit - size + 1);
    }
    Ok(x.block(&starts, &dims))
}

fn dynamic_slice<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (x, dims) = (op.array(0)?, op.sizes(2)?);
    let fits =
        dims.len() == x.rank() && dims.iter().zip(x.dims()).all(|(&size, limit)| size <= limit);
    ensure!(fits, "the slice is larger than the input");
    Ok(x.block(&starts(op, 1, x.rank())?, &dims))
}

fn dynamic_update<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let [x, block] = op.arrays()?;
    let fits = block.rank() == x.rank()
        && block.dims().iter().zip(x.dims()).all(|(&size, limit)| size <= limit);
    ensure!(fits, "the update is larger than the input");
    Ok(x.with_block(&starts(op, 2, x.rank())?, block))
}

/// What a strided slice takes. The lists have an entry for each axis of the input.
#[derive(Default)]
struct Cut<'m> {
    starts: Vec<usize>,
    counts: Vec<usize>,
    strides: Vec<usize>,
    reversed: Vec<usize>,
    /// The axes at which a single position is only known in a run.
    picks: Vec<(usize, Array<'m>)>,
    output: Vec<usize>,
}

impl<'m> Cut<'m> {
    /// Inputs 1 to 3 are where each entry begins, where it ends, and its stride.
    fn new(op: &Site<'m>, dims: &[usize]) -> Result<Self> {
        let strides = op.ints(3)?;
        let fits = |input| op.array(input).is_ok_and(|list| list.dims() == [strides.len()]);
        ensure!(
            (1..=3).all(fits) && strides.len() < 32,
            "the bounds must be vectors of one length"
        );
        let has = |mask: &str, entry: usize| {
            op.attr::<i64>(mask).is_ok_and(|mask| mask >> entry & 1 != 0)
        };
        let takes_axis =
            |entry: &usize| !has("ellipsis_mask", *entry) && !has("new_axis_mask", *entry);
        let ellipses = (0..strides.len()).filter(|&entry| has("ellipsis_mask", entry)).count();
        let spare = dims.len().checked_sub((0..strides.len()).filter(takes_axis).count());
        let Some(spare) = spare.filter(|_| ellipses <= 1) else {
            bail!(InvalidArgument, "the slice does not fit the rank");
        };
        let mut cut = Self::default();
        for (entry, &stride) in strides.iter().enumerate() {
            let axis = cut.counts.len();
            if has("ellipsis_mask", entry) {
                dims[axis..axis + spare]
                    .iter()
                    .try_for_each(|&size| cut.range(size, None, None, 1))?;
            } else if has("new_axis_mask", entry) {
                cut.output.push(1);
            } else if has("shrink_axis_mask", entry) {
                ensure!(stride > 0, "an index must have a positive stride");
                cut.pick(op, dims[axis], entry)?;
            } else {
                let bound = |mask, input| {
                    (!has(mask, entry)).then(|| op.ints(input).map(|all| all[entry])).transpose()
                };
                cut.range(dims[axis], bound("begin_mask", 1)?, bound("end_mask", 2)?, stride)?;
            }
        }
        dims[cut.counts.len()..].iter().try_for_each(|&size| cut.range(size, None, None, 1))?;
        Ok(cut)
    }

    fn range(
        &mut self,
        size: usize,
        begin: Option<i64>,
        end: Option<i64>,
        stride: i64,
    ) -> Result<()> {
        ensure!(stride != 0, "a stride cannot be 0");
        let (size, step) = (size as i64, stride.saturating_abs());
        let (first, last) = if stride > 0 { (0, size) } else { (size - 1, -1) };
        let place = |bound: i64| {
            if bound < 0 { bound + size } else { bound }.clamp(first.min(last), first.max(last))
        };
        let (begin, end) = (begin.map_or(first, place), end.map_or(last, place));
        let count = (((end - begin) * stride.signum()).max(0) as u64).div_ceil(step as u64) as i64;
        let lowest = if stride > 0 { begin } else { begin - (count - 1).max(0) * step };
        self.reversed.extend((stride < 0).then_some(self.counts.len()));
        self.push(
            if count == 0 { 0 } else { lowest as usize },
            count as usize,
            if count > 1 { step as usize } else { 1 },
        );
        self.output.push(count as usize);
        Ok(())
    }

    fn pick(&mut self, op: &Site<'m>, size: usize, entry: usize) -> Result<()> {
        if let Some(begins) = op.known(1) {
            self.push(weir_core::axis_index(begins.to_ints()?[entry], size)?, 1, 1);
            return Ok(());
        }
        ensure!(size > 0, "an empty axis has no index");
        let index = op.array(1)?.at(0, entry).convert(DType::I64);
        let index = index.except(index.compare("LT", 0.0), index + size);
        op.require_below(index, size);
        self.picks.push((self.counts.len(), index));
        self.push(0, 1, 1);
        Ok(())
    }

    fn push(&mut self, start: usize, count: usize, stride: usize) {
        self.starts.push(start);
        self.counts.push(count);
        self.strides.push(stride);
    }

    /// The start and the shape of the block that the picks leave of `dims`.
    fn picked(&self, op: &Site<'m>, dims: &[usize]) -> (Vec<Array<'m>>, Vec<usize>) {
        let (mut starts, mut dims) =
            (vec![op.module.number(DType::I64, 0); dims.len()], dims.to_vec());
        self.picks.iter().for_each(|&(axis, index)| (starts[axis], dims[axis]) = (index, 1));
        (starts, dims)
    }
}

fn strided_slice<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let mut x = op.array(0)?;
    let cut = Cut::new(op, &x.dims())?;
    if !cut.picks.is_empty() {
        let (starts, dims) = cut.picked(op, &x.dims());
        x = x.block(&starts, &dims);
    }
    Ok(x.slice(&cut.starts, &cut.counts, &cut.strides).reverse(&cut.reversed).reshape(&cut.output))
}

fn strided_slope<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let (dims, slope) = (op.sizes(0)?, op.array(4)?);
    let cut = Cut::new(op, &dims)?;
    ensure!(slope.dims() == cut.output, "the gradient does not have the slice's shape");
    let (starts, block) = cut.picked(op, &dims);
    let slope = slope.reshape(&cut.counts).reverse(&cut.reversed).unslice(
        &block,
        &cut.starts,
        &cut.strides,
    );
    Ok(if cut.picks.is_empty() {
        slope
    } else {
        op.module.zeros(slope.dtype(), &dims).with_block(&starts, slope)
    })
}
