//! Ops that combine the elements along axes.

use weir_core::{DType, Result, axis_index, ensure};

use super::{Row, one, several, values};
use crate::hlo::{Array, Combiner, Window};
use crate::trace::{Site, Value};

pub const ROWS: &[Row] = &[
    one("Sum", |op| reduce(op, op.array(0)?, Combiner::Add)).fixing(&[1]),
    one("Prod", |op| reduce(op, op.array(0)?, Combiner::Multiply)).fixing(&[1]),
    one("Max", |op| reduce(op, op.array(0)?, Combiner::Max)).fixing(&[1]),
    one("Min", |op| reduce(op, op.array(0)?, Combiner::Min)).fixing(&[1]),
    one("Any", |op| reduce(op, op.array(0)?, Combiner::Max)).fixing(&[1]),
    one("All", |op| reduce(op, op.array(0)?, Combiner::Min)).fixing(&[1]),
    one("Mean", mean).fixing(&[1]),
    one("ArgMax", |op| position(op, Combiner::Max)).fixing(&[1]),
    one("ArgMin", |op| position(op, Combiner::Min)).fixing(&[1]),
    one("Cumsum", |op| accumulate(op, Combiner::Add)).fixing(&[1]),
    one("Cumprod", |op| accumulate(op, Combiner::Multiply)).fixing(&[1]),
    several("TopKV2", top).fixing(&[1]),
];

fn reduce<'m>(op: &Site<'m>, x: Array<'m>, combiner: Combiner) -> Result<Array<'m>> {
    let axes = op.ints(1)?.into_iter().map(|axis| axis_index(axis, x.rank()));
    let mut axes = axes.collect::<Result<Vec<_>>>()?;
    axes.sort_unstable();
    ensure!(axes.is_sorted_by(|a, b| a < b), "an axis is named twice");
    Ok(x.wide().reduce(combiner, &axes).reshape(&op.output_dims(0)?))
}

fn mean<'m>(op: &Site<'m>) -> Result<Array<'m>> {
    let x = op.array(0)?;
    let is_narrow = x.dtype().is_integer() && x.dtype() != DType::U64;
    let sums = reduce(op, if is_narrow { x.convert(DType::I64) } else { x }, Combiner::Add)?;
    let count = x.len() / sums.len().max(1);
    Ok(if count == 0 && !x.dtype().is_float() { sums } else { sums / count })
}

/// The first position of the extreme, which is never that of a NaN unless all are.
fn position<'m>(op: &Site<'m>, combiner: Combiner) -> Result<Array<'m>> {
    let [x] = op.real()?;
    let (dims, axis) = (x.dims(), op.axis(1, x.rank())?);
    ensure!(dims[axis] > 0, "the axis is empty");
    let x = x.except(x.is_nan(), combiner.identity(x));
    let is_extreme = x.compare("EQ", x.reduce(combiner, &[axis]).expand(axis));
    Ok(is_extreme
        .select(op.module.iota(DType::I64, &dims, axis), dims[axis])
        .reduce(Combiner::Min, &[axis]))
}

fn accumulate<'m>(op: &Site<'m>, combiner: Combiner) -> Result<Array<'m>> {
    let [x] = op.wide()?;
    let axis = op.axis(1, x.rank())?;
    ensure!(op.array(1)?.rank() == 0, "the axis must be a scalar");
    Ok(running(x, combiner, axis, op.attr("exclusive")?, op.attr("reverse")?))
}

/// Combines each element with all before it along `axis`.
pub fn running(
    x: Array<'_>,
    combiner: Combiner,
    axis: usize,
    is_exclusive: bool,
    is_reversed: bool,
) -> Array<'_> {
    if x.len() == 0 {
        return x;
    }
    let (size, lag) = (x.dims()[axis], i64::from(is_exclusive));
    let mut margins = [size as i64 - 1 + lag, 0];
    let mut windows = vec![Window::POINT; x.rank()];
    if is_reversed {
        margins.reverse();
    }
    windows[axis] = Window { size, margins, ..Window::POINT };
    let first = usize::from(is_exclusive && is_reversed);
    x.pool(combiner, &windows).narrow(axis, first..first + size)
}

fn top<'m>(op: &Site<'m>) -> Result<Vec<Value<'m>>> {
    let (x, dims) = (op.array(0)?, op.output_dims(0)?);
    let last = dims.len() - 1;
    values(x.wide().sorted().map(|all| all.narrow(last, 0..dims[last])))
}
