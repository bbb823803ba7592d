//! Reductions of sliding windows: running totals, and all that is not pooling.

use weir_core::{Result, bail, ensure};
use weir_graph::{Attr, Edge};
use weir_stablehlo::Region;

use super::conversion::widened;
use super::pooling::pool;
use super::reduction::Reducer;
use crate::call::{Call, checked_steps};
use crate::terms::{Size, Terms};
use crate::value::Value;

/// One for each axis.
#[derive(Clone, Copy, PartialEq)]
pub struct Window {
    pub len: Size,
    pub stride: i64,
    /// How far apart the input's elements lie, with the initial value between them.
    pub spread: i64,
    pub dilation: i64,
    pub edges: [Size; 2],
}

pub const FLAT: Window =
    Window { len: Size::ONE, stride: 1, spread: 1, dilation: 1, edges: [Size::ZERO; 2] };

impl Window {
    /// How many fit along an axis of `len`.
    pub fn count(&self, t: &Terms, len: Size) -> Result<Size> {
        t.steps_in(self.starts(t, len)?.0, Size::of(self.stride))
    }

    /// See [`Terms::window_starts`].
    pub fn starts(&self, t: &Terms, len: Size) -> Result<(Size, Size)> {
        let len =
            t.sum(t.span(len, Size::of(self.spread))?, t.sum(self.edges[0], self.edges[1])?)?;
        t.window_starts(t.difference(len, t.span(self.len, Size::of(self.dilation))?)?.plus(1))
    }
}

/// From lists with one number for each axis, and two for the edges.
pub fn windows(
    [lens, strides, spreads, dilations, edges]: [Result<Vec<Size>>; 5],
) -> Result<Vec<Window>> {
    let (lens, edges) = (lens?, edges?);
    let (strides, spreads, dilations) =
        (checked_steps(&strides?)?, checked_steps(&spreads?)?, checked_steps(&dilations?)?);
    ensure!(lens.iter().all(|len| len.known().is_none_or(|len| len > 0)), "a window is empty");
    let window = |at: usize| Window {
        len: lens[at],
        stride: strides[at],
        spread: spreads[at],
        dilation: dilations[at],
        edges: [edges[2 * at], edges[2 * at + 1]],
    };
    Ok((0..lens.len()).map(window).collect())
}

pub fn reduce_window(call: &Call) -> Result<Vec<Value>> {
    let rank = call.operands::<1>()?[0].rank();
    let names = ["window_dimensions", "window_strides", "base_dilations", "window_dilations"];
    let [lens, strides, spreads, dilations] = names.map(|name| call.sizes(name, rank));
    let windows = windows([lens, strides, spreads, dilations, call.sizes("padding", 2 * rank)])?;
    slide(call, call.region(0)?, &call.operands, &windows)
}

pub fn dynamic_reduce_window(call: &Call) -> Result<Vec<Value>> {
    let rank = call.operands::<1>()?[0].rank();
    let Some((operands, [lists @ .., edges])) = call.operands.split_last_chunk::<5>() else {
        bail!(InvalidArgument, "it lacks the operands that describe its window");
    };
    let [lens, strides, spreads, dilations] =
        lists.each_ref().map(|list| call.sizes_in(list, rank));
    let windows = windows([lens, strides, spreads, dilations, call.sizes_in(edges, 2 * rank)])?;
    slide(call, call.computation()?, operands, &windows)
}

fn slide(
    call: &Call,
    region: &Region,
    operands: &[Value],
    windows: &[Window],
) -> Result<Vec<Value>> {
    let (reducer, inputs) = Reducer::new(call, region, operands)?;
    let axes = Vec::from_iter((0..windows.len()).filter(|&axis| windows[axis] != FLAT));
    if let [axis] = axes[..] {
        let (window, len) = (windows[axis], inputs[0].dims[axis]);
        let from_start = Window { len, edges: [len.plus(-1), Size::ZERO], ..FLAT };
        if window == from_start
            || window == (Window { edges: [Size::ZERO, len.plus(-1)], ..from_start })
        {
            return accumulate(&reducer, inputs, axis, window != from_start);
        }
    }
    if let [x] = inputs
        && let Some(pooled) = pool(&reducer, x, windows, &axes)?
    {
        return Ok(vec![pooled]);
    }
    // A window's total is that of its rows' totals.
    let along =
        |inputs: Vec<Value>, &axis: &usize| slide_axis(&reducer, &inputs, axis, &windows[axis]);
    axes.iter().try_fold(inputs.to_vec(), along)
}

fn slide_axis(
    reducer: &Reducer,
    inputs: &[Value],
    axis: usize,
    window: &Window,
) -> Result<Vec<Value>> {
    let t = reducer.call.t;
    let dims = vec![window.count(t, inputs[0].dims[axis])?, window.len];
    let steps = |axis, step| {
        t.elementwise([&t.iota(dims.clone(), axis)?], |[x]| t.with_int("Mul", x, step))
    };
    let positions = t.map("AddV2", [&steps(0, window.stride)?, &steps(1, window.dilation)?])?;
    let mut spreads = vec![Size::ONE; axis];
    spreads.push(Size::of(window.spread));
    let unfold = |(x, &filler): (&Value, &Edge)| {
        t.gather(
            &t.pad_axis(&t.dilate(x, filler, &spreads)?, filler, axis, window.edges)?,
            axis,
            &positions,
        )
    };
    let unfolded = inputs.iter().zip(&reducer.initial).map(unfold).collect::<Result<Vec<_>>>()?;
    reducer.reduce(&unfolded, &[axis + 1])
}

/// Each window reaches from one end of `axis` to its own position.
fn accumulate(
    reducer: &Reducer,
    inputs: &[Value],
    axis: usize,
    is_backward: bool,
) -> Result<Vec<Value>> {
    let t = reducer.call.t;
    let op = match (reducer.ordinary_op(), inputs) {
        (Some("Sum"), [_]) => "Cumsum",
        (Some("Prod"), [_]) => "Cumprod",
        _ => {
            let flipped = if is_backward { vec![axis] } else { vec![] };
            let turn = |all: &[Value]| {
                all.iter().map(|x| t.reverse(x, &flipped)).collect::<Result<Vec<_>>>()
            };
            return reducer.begin(turn(&reducer.running(&turn(inputs)?, axis)?)?);
        }
    };
    let (x, dtype) = (&inputs[0], t.dtype(inputs[0].core));
    let inputs = [t.cast(t.dense(x)?, widened(dtype))?, t.axis(axis)?];
    let totals = t.apply_with(op, &inputs, [("reverse", Attr::Bool(is_backward))])?;
    reducer.begin(vec![Value::whole(t.cast(totals, dtype)?, x.dims.clone())])
}
