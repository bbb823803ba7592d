//! Ops that make, move or cut tensors. A dynamic one takes as operands what its twin has as
//! attributes or in its type.

use weir_core::{DType, Result, ensure};

use crate::call::{Call, checked_steps};
use crate::terms::Size;
use crate::value::Value;

pub fn constant(call: &Call) -> Result<Value> {
    let dims = call.result_dims()?;
    let stored = call.t.measured(call.t.stored(call.op.elements("value")?)?)?;
    Ok(if stored.rank() == 0 { Value::splat(stored.core, dims) } else { stored })
}

pub fn iota(call: &Call, dims: Vec<Size>) -> Result<Value> {
    let axis = call.axis("iota_dimension", dims.len())?;
    call.t.converted(&call.t.iota(dims, axis)?, call.dtype()?)
}

pub fn dimension_size(call: &Call) -> Result<Value> {
    let [x] = call.operands()?;
    Ok(Value::scalar(call.t.scalar(x.dims[call.axis("dimension", x.rank())?])?))
}

pub fn broadcast(call: &Call) -> Result<Value> {
    let ([x], outer) = (call.operands()?, call.op.ints("broadcast_sizes")?);
    let places = Vec::from_iter(outer.len()..outer.len() + x.rank());
    Ok(x.placed(&places, outer.into_iter().map(Size::of).chain(x.dims.clone()).collect()))
}

pub fn broadcast_in_dim(call: &Call) -> Result<Value> {
    stretch(call, call.result_dims()?)
}

pub fn dynamic_broadcast_in_dim(call: &Call) -> Result<Value> {
    stretch(call, call.t.sizes_in(&call.operands::<2>()?[1])?)
}

fn stretch(call: &Call, dims: Vec<Size>) -> Result<Value> {
    let (t, [x]) = (call.t, call.operands()?);
    let places = call.axes("broadcast_dimensions", dims.len())?;
    ensure!(places.len() == x.rank(), "{places:?} must have a place for each of {} axes", x.rank());
    let mut own = dims.clone();
    x.held().into_iter().for_each(|axis| own[places[axis]] = x.dims[axis]);
    let shapes = [Size::shape(&own), Size::shape(&dims)];
    ensure!(shapes[0].merge(&shapes[1]).is_ok(), "{} cannot stretch to {}", shapes[0], shapes[1]);
    // JAX stretches only the axes whose size it knows to be 1. Others may leave that to the run.
    if own == dims
        || call.interpreter.module.attributes.find("jax.uses_shape_polymorphism").is_some()
    {
        return Ok(x.placed(&places, dims));
    }
    let inputs = [t.dense(&x.placed(&places, own))?, t.vector(&dims)?];
    Ok(Value::whole(t.apply("BroadcastTo", &inputs)?, dims))
}

pub fn reshape(call: &Call) -> Result<Value> {
    call.t.reshaped(&call.operands::<1>()?[0], call.result_dims()?)
}

pub fn dynamic_reshape(call: &Call) -> Result<Value> {
    let [x, shape] = call.operands()?;
    call.t.reshaped(x, call.t.sizes_in(shape)?)
}

pub fn transpose(call: &Call) -> Result<Value> {
    let [x] = call.operands()?;
    let order = call.axes("permutation", x.rank())?;
    ensure!(order.len() == x.rank(), "{order:?} is no order of {} axes", x.rank());
    Ok(x.transposed(&order))
}

pub fn reverse(call: &Call) -> Result<Value> {
    let [x] = call.operands()?;
    call.t.reverse(x, &call.axes("dimensions", x.rank())?)
}

pub fn concatenate(call: &Call) -> Result<Value> {
    let rank = call.operands::<1>()?[0].rank();
    ensure!(call.operands.iter().all(|part| part.rank() == rank), "the operands' ranks differ");
    call.t.concatenate(&call.operands, call.axis("dimension", rank)?)
}

pub fn slice(call: &Call) -> Result<Value> {
    let [x] = call.operands()?;
    let [starts, limits, steps] =
        ["start_indices", "limit_indices", "strides"].map(|name| call.sizes(name, x.rank()));
    cut(call, x, [starts?, limits?, steps?])
}

pub fn real_dynamic_slice(call: &Call) -> Result<Value> {
    let [x, lists @ ..] = call.operands::<4>()?;
    let [starts, limits, steps] = lists.each_ref().map(|list| call.sizes_in(list, x.rank()));
    cut(call, x, [starts?, limits?, steps?])
}

fn cut(call: &Call, x: &Value, [starts, limits, steps]: [Vec<Size>; 3]) -> Result<Value> {
    let t = call.t;
    checked_steps(&Vec::from_iter(steps.iter().copied().filter(|step| step.known().is_some())))?;
    let len = |axis: usize| t.steps_in(t.difference(limits[axis], starts[axis])?, steps[axis]);
    let dims = (0..x.rank()).map(len).collect::<Result<Vec<_>>>()?;
    let dims = Value::splat(x.core, dims).refined(&call.result_type(0)?.shape)?.dims;
    t.strided(x, &starts, &steps, dims)
}

pub fn dynamic_slice(call: &Call) -> Result<Value> {
    let [x] = call.operands()?;
    call.t.clamped_slice(x, corner(call, x, 1)?, call.sizes("slice_sizes", x.rank())?)
}

pub fn dynamic_update_slice(call: &Call) -> Result<Value> {
    let [x, part] = call.operands()?;
    if x.dims == part.dims {
        Ok(part.clone())
    } else {
        call.t.overwrite(x, part, &corner(call, x, 2)?)
    }
}

/// A position in `x`, which the operands from `first` on give as scalars.
fn corner(call: &Call, x: &Value, first: usize) -> Result<Vec<Size>> {
    let (t, scalars) = (call.t, &call.operands[first..]);
    let fits = scalars.len() == x.rank() && scalars.iter().all(|scalar| scalar.rank() == 0);
    ensure!(fits, "it needs a scalar start for each of {} axes", x.rank());
    let start = |scalar: &Value| match t.dtype(scalar.core) {
        DType::I64 if t.is_counter(scalar.core) => Ok(t.size(scalar.core)),
        _ => Ok(t.size(t.dense(&t.positions(scalar)?)?)),
    };
    scalars.iter().map(start).collect()
}

pub fn pad(call: &Call) -> Result<Value> {
    let rank = call.operands::<1>()?[0].rank();
    let [low, high, gaps] = ["edge_padding_low", "edge_padding_high", "interior_padding"]
        .map(|it| call.sizes(it, rank));
    surround(call, [low?, high?, gaps?])
}

pub fn dynamic_pad(call: &Call) -> Result<Value> {
    let [x, _, lists @ ..] = call.operands::<5>()?;
    let [low, high, gaps] = lists.each_ref().map(|list| call.sizes_in(list, x.rank()));
    surround(call, [low?, high?, gaps?])
}

fn surround(call: &Call, [low, high, gaps]: [Vec<Size>; 3]) -> Result<Value> {
    let (t, [x, filler]) = (call.t, call.operands()?);
    let (filler, steps) = (t.dense(filler)?, Vec::from_iter(gaps.iter().map(|gap| gap.plus(1))));
    let edges = Vec::from_iter(low.into_iter().zip(high).map(<[Size; 2]>::from));
    t.pad(&t.dilate(x, filler, &steps)?, filler, &edges)
}
