//! Sorting, which is always stable, and the largest few.

use weir_core::{DType, Result, bail, ensure};
use weir_graph::{Attr, Attrs, Edge};
use weir_stablehlo::{Attribute, Region};

use super::conversion::place_in_order;
use crate::call::{Call, checked_axes};
use crate::terms::{Size, Terms};
use crate::value::Value;

/// One of the comparisons by which a comparator orders, each deciding the ties of the one before.
#[derive(PartialEq)]
struct Key {
    sides: [Edge; 2],
    ascends: bool,
}

pub fn sort(call: &Call) -> Result<Vec<Value>> {
    let (rank, axis) = (call.operands::<1>()?[0].rank(), call.op.int("dimension")?);
    let axis =
        checked_axes(&[if axis < 0 { axis + rank as i64 } else { axis }], rank, "dimension")?;
    sorted(call, call.region(0)?, &call.operands, axis[0])
}

/// The exact answer is as good an approximation as any.
pub fn approximate_top_k(call: &Call) -> Result<Vec<Value>> {
    let (t, [x, positions, _, _]) = (call.t, call.operands()?);
    let Some(&Attribute::Int(axis)) = call.op.setting("mhlo.backend_config", "reduction_dim")
    else {
        bail!(InvalidArgument, "it lacks its reduction_dim");
    };
    let axis = checked_axes(&[axis], x.rank(), "reduction_dim")?[0];
    let count = match (call.result_type(0)?.shape.dim(axis as i64), call.operands.get(4)) {
        (Some(known), _) => Size::of(known as i64),
        (None, Some(count)) => call.sizes_in(count, 1)?[0],
        (None, None) => bail!(InvalidArgument, "it does not say how many it keeps"),
    };
    let all = sorted(call, call.computation()?, &[x.clone(), positions.clone()], axis)?;
    all.iter().map(|x| t.slice_axis(x, axis, Size::ZERO, count)).collect()
}

/// The `count` largest of each row, and their positions. NaN is larger than any number.
pub fn top_k(call: &Call, count: Size) -> Result<Vec<Value>> {
    let (t, [x]) = (call.t, call.operands()?);
    let Some((_, outer)) = x.dims.split_last() else {
        bail!(InvalidArgument, "a scalar has no rows")
    };
    let rows = t.dense(x)?;
    let keys = if t.dtype(rows).is_float() { place_in_order(t, rows)? } else { rows };
    let positions = largest(t, keys, count)?;
    let results = [pick(t, rows, positions, outer.len())?, positions];
    Ok(results.map(|core| Value::whole(core, [outer, &[count]].concat())).into())
}

/// The positions of the `count` largest in each row. Of equals, the first comes first.
fn largest(t: &Terms, keys: Edge, count: Size) -> Result<Edge> {
    Ok(t.outputs("TopKV2", &[keys, t.scalar(count)?], Attrs::default())?[1])
}

/// Takes `positions` from each row along the `last` axis.
fn pick(t: &Terms, rows: Edge, positions: Edge, last: usize) -> Result<Edge> {
    t.apply_with(
        "GatherV2",
        &[rows, positions, t.axis(last)?],
        [("batch_dims", Attr::Int(last as i64))],
    )
}

fn sorted(call: &Call, comparator: &Region, inputs: &[Value], axis: usize) -> Result<Vec<Value>> {
    let (t, order) = (call.t, [inputs[0].other_axes(&[axis]), vec![axis]].concat());
    ensure!(inputs.iter().all(|x| x.rank() == order.len()), "the operands' ranks differ");
    let (dims, last) = (inputs[0].dims_at(&order), order.len() - 1);
    if dims[last] == Size::ONE {
        return Ok(inputs.to_vec());
    }
    let turn = |x: &Value| Ok(Value::whole(t.dense(&x.transposed(&order))?, dims.clone()));
    let rows = inputs.iter().map(turn).collect::<Result<Vec<_>>>()?;
    let keys = match keys(call, comparator, &rows)? {
        Some(keys) => keys,
        None => vec![(ranks(call, comparator, &rows)?, true)],
    };
    let mut positions = None;
    for (key, ascends) in keys.into_iter().rev() {
        let key = positions.map_or(Ok(key), |positions| pick(t, key, positions, last))?;
        let reverse = if t.dtype(key).is_integer() { "Invert" } else { "Neg" };
        let next = largest(t, if ascends { t.apply(reverse, &[key])? } else { key }, dims[last])?;
        positions = Some(positions.map_or(Ok(next), |positions| pick(t, positions, next, last))?);
    }
    let reorder = |x: &Value| {
        let core = positions.map_or(Ok(x.core), |positions| pick(t, x.core, positions, last))?;
        Ok(x.with_core(core).restored(&order))
    };
    rows.iter().map(reorder).collect()
}

fn precedes(call: &Call, comparator: &Region, a: &[Value], b: &[Value]) -> Result<Value> {
    let pairs = a.iter().zip(b).flat_map(|(a, b)| [a.clone(), b.clone()]);
    let results = call.interpreter.map(comparator, pairs.collect())?;
    ensure!(results.len() == 1, "a comparator must return one truth value");
    Ok(results[0].clone())
}

/// The keys of `rows` and whether they ascend, if the comparator only compares the same function
/// of both its sides. Trying it against unknown rows shows that.
fn keys(call: &Call, comparator: &Region, rows: &[Value]) -> Result<Option<Vec<(Edge, bool)>>> {
    let t = call.t;
    let others = rows.iter().map(|x| t.unknown_like(x)).collect::<Result<Vec<_>>>()?;
    let compare = |a, b| precedes(call, comparator, a, b).map(|it| comparisons(t, it.core));
    let (Some(forward), backward, neither) =
        (compare(rows, &others)?, compare(&others, rows)?, compare(&others, &others)?)
    else {
        return Ok(None);
    };
    let with_sides = |[a, b]: [usize; 2]| {
        Some(Vec::from_iter(
            forward.iter().map(|key| Key { sides: [key.sides[a], key.sides[b]], ..*key }),
        ))
    };
    let is_whole = |key: &Key| t.shape(key.sides[0]).rank() == Some(rows[0].rank());
    let suits = backward == with_sides([1, 0])
        && neither == with_sides([1, 1])
        && forward.iter().all(is_whole);
    Ok(suits.then(|| forward.iter().map(|key| (key.sides[0], key.ascends)).collect()))
}

/// Reads `a < b || a == b && (...)`.
fn comparisons(t: &Terms, mut result: Edge) -> Option<Vec<Key>> {
    let key = |x| {
        let less = t.parts(x, "Less").map(|sides| Key { sides, ascends: true });
        less.or_else(|| t.parts(x, "Greater").map(|sides| Key { sides, ascends: false }))
    };
    let mut keys = Vec::new();
    while let Some([first, tied]) = t.parts(result, "LogicalOr") {
        let (first, [is_tie, rest]) = (key(first)?, t.parts(tied, "LogicalAnd")?);
        (t.parts(is_tie, "Equal")? == first.sides).then(|| keys.push(first))?;
        result = rest;
    }
    keys.push(key(result)?);
    Some(keys)
}

/// How many elements of its row come before each, from a comparison of all pairs.
fn ranks(call: &Call, comparator: &Region, rows: &[Value]) -> Result<Edge> {
    let (t, rank) = (call.t, rows[0].rank());
    let dims = [&rows[0].dims[..], &rows[0].dims[rank - 1..]].concat();
    let along = |axis: usize| {
        let places = Vec::from_iter((0..rank - 1).chain([axis]));
        Vec::from_iter(rows.iter().map(|x| x.placed(&places, dims.clone())))
    };
    let (own, other) = (along(rank - 1), along(rank));
    let is_earlier =
        t.map("Less", [&t.iota(dims.clone(), rank)?, &t.iota(dims.clone(), rank - 1)?])?;
    let holds = t.map("LogicalNot", [&precedes(call, comparator, &own, &other)?])?;
    let is_before =
        t.map("SelectV2", [&is_earlier, &holds, &precedes(call, comparator, &other, &own)?])?;
    t.apply("Sum", &[t.cast(t.dense(&is_before)?, DType::I32)?, t.axis(rank)?])
}
