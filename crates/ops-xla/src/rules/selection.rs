//! `select_and_scatter`, which is how a gradient finds the element that each window chose.

use weir_core::{Result, bail, ensure};

use super::indexing::update_rows;
use super::pooling::max_pool_gradient;
use super::reduction::sole_op;
use super::window::{Window, windows};
use crate::call::Call;
use crate::terms::Size;
use crate::value::Value;

/// The number of `>=` among the directions of comparison.
const AT_LEAST: i64 = 2;
/// Each element of a window takes a few ops.
const MAX_WINDOW: i64 = 1 << 10;

pub fn select_and_scatter(call: &Call) -> Result<Value> {
    let (t, [x, upstream, initial]) = (call.t, call.operands()?);
    let (rank, ones) = (x.rank(), || Ok(vec![Size::ONE; x.rank()]));
    ensure!(upstream.rank() == rank, "the operands' ranks differ");
    let [lens, strides] =
        ["window_dimensions", "window_strides"].map(|name| call.sizes(name, rank));
    let windows = windows([lens, strides, ones(), ones(), call.sizes("padding", 2 * rank)])?;
    let (choice, combination) = (call.region(0)?, call.region(1)?);
    if upstream.dims.contains(&Size::ZERO) {
        return Ok(Value::splat(t.dense(initial)?, x.dims.clone()));
    }
    if sole_op(choice) == Some("compare")
        && choice.operations[0].int("comparison_direction")? == AT_LEAST
        && choice.operations[0].operands[0] == choice.arguments[0].0
        && sole_op(combination) == Some("add")
        && let Some(slopes) = max_pool_gradient(t, x, upstream, &windows)?
    {
        return t.map("AddV2", [&slopes, initial]);
    }
    let (count, chosen) = (t.product(&x.dims)?, t.product(&upstream.dims)?);
    let rows = t.reshaped(&choose(call, x, &windows, &upstream.dims)?, vec![chosen, Size::ONE])?;
    let table = Value::splat(t.dense(initial)?, vec![count.plus(1)]);
    let updates = [t.reshaped(upstream, vec![chosen])?];
    let table = update_rows(call, combination, vec![table], &rows, &updates)?.remove(0);
    t.reshaped(&t.slice_axis(&table, 0, Size::ZERO, count)?, x.dims.clone())
}

/// For windows in the shape `dims`, the position in the flat `x` that each chooses. Padding has the
/// position after the last, and loses to any element.
fn choose(call: &Call, x: &Value, windows: &[Window], dims: &[Size]) -> Result<Value> {
    let (t, lens) = (call.t, Vec::from_iter(windows.iter().map(|window| window.len)));
    let Some(area) = t.product(&lens)?.known().filter(|&area| area <= MAX_WINDOW) else {
        bail!(Unimplemented, "a window may have at most {MAX_WINDOW} elements");
    };
    let (count, edges) = (t.product(&x.dims)?, Vec::from_iter(windows.iter().map(|it| it.edges)));
    let nowhere = Value::scalar(t.scalar(count)?);
    let positions =
        t.pad(&t.reshaped(&t.iota(vec![count], 0)?, x.dims.clone())?, nowhere.core, &edges)?;
    let values = t.pad(x, t.int(t.dtype(x.core), 0)?, &edges)?;
    let strides = Vec::from_iter(windows.iter().map(|window| Size::of(window.stride)));
    let candidates = |mut number: i64| {
        let mut starts = lens.clone();
        for start in starts.iter_mut().rev() {
            (*start, number) = (Size::of(number % start.offset), number / start.offset);
        }
        let cut = |whole| t.strided(whole, &starts, &strides, dims.to_vec());
        cut(&values).and_then(|value| Ok([value, cut(&positions)?]))
    };
    let contest = |[best, place]: [Value; 2], number| {
        let [value, position] = candidates(number)?;
        let holds = call.interpreter.map(call.region(0)?, vec![best.clone(), value.clone()])?;
        ensure!(holds.len() == 1, "the selection must return one truth value");
        let wins = t.map("LogicalAnd", [&t.map("NotEqual", [&place, &nowhere])?, &holds[0]])?;
        let stays = t.map("LogicalOr", [&wins, &t.map("Equal", [&position, &nowhere])?])?;
        Ok([
            t.map("SelectV2", [&stays, &best, &value])?,
            t.map("SelectV2", [&stays, &place, &position])?,
        ])
    };
    (1..area).try_fold(candidates(0)?, contest).map(|[_, place]| place)
}
