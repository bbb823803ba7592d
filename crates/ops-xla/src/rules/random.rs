//! Random numbers. JAX's usual generator needs none of this, since it is spelled in integer ops.

use weir_core::{DType, Result, bail};
use weir_graph::{Attr, Attrs};

use crate::call::{Call, known_dims};
use crate::terms::Size;
use crate::value::Value;

const UNIFORM: i64 = 1;
/// The other algorithms are Philox, and the default, which on a CPU is Philox too.
const THREE_FRY: i64 = 1;
/// Its number among the algorithms of TensorFlow's ops.
const PHILOX: i64 = 1;

/// Between `a` and `b`, or around `a` with a deviation of `b`.
pub fn rng(call: &Call) -> Result<Value> {
    let (t, [a, b, shape], dtype) = (call.t, call.operands()?, call.dtype()?);
    let dims = t.sizes_in(shape)?;
    let draw = |op, inputs: &[_], attrs| {
        t.effect(op, inputs, attrs).map(|it| Value::whole(it[0], dims.clone()))
    };
    if dtype.is_integer() {
        let [least, limit] = [a, b].map(|bound| t.cast(t.dense(bound)?, DType::I64));
        return t.converted(
            &draw("RandomUniformInt", &[t.vector(&dims)?, least?, limit?], Attrs::default())?,
            dtype,
        );
    }
    let (op, scale) = match call.op.int("rng_distribution")? {
        UNIFORM => ("RandomUniform", t.map("Sub", [b, a])?),
        _ => ("RandomStandardNormal", b.clone()),
    };
    let standard = draw(op, &[t.vector(&dims)?], Attrs::from_iter([("dtype", Attr::Type(dtype))]))?;
    t.map("AddV2", [&t.map("Mul", [&standard, &scale])?, a])
}

/// The state is a key and a counter of 128 bits. If it is too short, the key is the upper half too.
pub fn bit_generator(call: &Call) -> Result<Vec<Value>> {
    let (t, [state], result) = (call.t, call.operands()?, call.result_type(1)?);
    let len = if let [len] = state.dims[..] { len.known() } else { None };
    if call.op.int("rng_algorithm")? == THREE_FRY
        || !matches!(len, Some(2 | 3))
        || !result.dtype.is_integer()
    {
        bail!(Unimplemented, "only integers from Philox are supported");
    }
    let dims =
        call.operands.get(1).map_or_else(|| known_dims(result), |shape| t.sizes_in(shape))?;
    let [key, low, high] = [0, 1, if len == Some(3) { 2 } else { 0 }]
        .map(|at| t.slice_axis(state, 0, Size::of(at), Size::ONE));
    let (key, low, high) = (key?, low?, high?);
    let drawn = if result.dtype.width() == 8 { DType::U64 } else { DType::U32 };
    let counter = t.dense(&t.concatenate(&[low.clone(), high.clone()], 0)?)?;
    let inputs = [t.vector(&dims)?, t.dense(&key)?, counter, t.int(DType::I32, PHILOX)?];
    let bits =
        t.apply_with("StatelessRandomUniformFullIntV2", &inputs, [("dtype", Attr::Type(drawn))])?;

    let used = t.steps_in(t.product(&dims)?, Size::of(16 / drawn.width() as i64))?;
    let next = t.map("AddV2", [&low, &Value::scalar(t.cast(t.scalar(used)?, DType::U64)?)])?;
    let carried =
        t.map("AddV2", [&high, &t.converted(&t.map("Less", [&next, &low])?, DType::U64)?])?;
    let parts = [key, next, carried];
    let state = t.concatenate(&parts[..if len == Some(3) { 3 } else { 2 }], 0)?;
    Ok(vec![state, Value::whole(t.cast(bits, result.dtype)?, dims)])
}
