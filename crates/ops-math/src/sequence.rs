//! Evenly spaced numbers.

use weir_core::{DType, Dim, Element, PartialShape, Result, Tensor, bf16, ensure, error, f16};
use weir_graph::{Fact, Node};
use weir_op::engine::number::{Number, Real};
use weir_op::{Context, Inputs, Kernel, Op, typed};

pub const OPS: &[Op] = &[
    Op::new(
        "Range",
        range_shape,
        |node| typed!(node, [f32, f64, i32, i64] => Kernel::new(range::<T>)),
    )
    .stopping_gradients(),
    Op::new(
        "LinSpace",
        lin_space_shape,
        |node| typed!(node, [f32, f64] => Kernel::new(lin_space::<T>)),
    )
    .stopping_gradients(),
];

trait Steps: Real + std::fmt::Display {
    /// How many steps of `delta` it takes to get from `self` to `limit` or past it.
    fn steps_to(self, limit: Self, delta: Self) -> Option<usize>;
}

macro_rules! steps {
    ($([$($type:ty),*] $steps:expr;)*) => {$($(
        impl Steps for $type {
            fn steps_to(self, limit: Self, delta: Self) -> Option<usize> {
                let steps: fn(Self, Self, Self) -> _ = $steps;
                num_traits::cast(steps(self, limit, delta))
            }
        }
    )*)*};
}

steps! {
    [f32, f64] |start, limit, delta| ((limit - start) / delta).abs().ceil();
    [i32, i64] |start, limit, delta| start.abs_diff(limit).div_ceil(delta.unsigned_abs());
}

fn range_len<T: Steps>(start: T, limit: T, delta: T) -> Result<usize> {
    ensure!(delta != T::ZERO, "Requires delta != 0");
    let leads_there = if delta > T::ZERO { start <= limit } else { start >= limit };
    ensure!(leads_there, "steps of {delta} do not lead from {start} to {limit}");
    let len = start.steps_to(limit, delta).filter(|&len| isize::try_from(len).is_ok());
    len.ok_or_else(|| error!(InvalidArgument, "there are too many steps from {start} to {limit}"))
}

fn expect_scalars(inputs: &[&Fact]) -> Result<()> {
    inputs.iter().try_for_each(|input| input.shape.with_rank::<0>().map(drop))
}

fn range_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    fn len<S: Element + Copy, T: Steps + From<S>>(inputs: &[&Fact]) -> Result<Dim> {
        let value = |index: usize| Some(T::from(*inputs[index].value()?.item::<S>().ok()?));
        let [Some(start), Some(limit), Some(delta)] = [0, 1, 2].map(value) else { return Ok(None) };
        range_len(start, limit, delta).map(Some)
    }
    expect_scalars(inputs)?;
    let len = match node.inputs()[0].dtype {
        DType::F16 => len::<f16, f32>(inputs),
        DType::BF16 => len::<bf16, f32>(inputs),
        DType::F32 => len::<f32, f32>(inputs),
        DType::F64 => len::<f64, f64>(inputs),
        DType::I32 => len::<i32, i32>(inputs),
        _ => len::<i64, i64>(inputs),
    };
    Ok(vec![PartialShape::new([len?]).into()])
}

fn range<T: Steps>(context: &Context, inputs: &mut Inputs) -> Result<Tensor> {
    let (&start, &limit, &delta) = (inputs[0].item::<T>()?, inputs[1].item()?, inputs[2].item()?);
    spaced(context, start, delta, range_len(start, limit, delta)?)
}

fn lin_space_len(count: i64) -> Result<usize> {
    ensure!(count > 0, "Requires num > 0: {count}");
    Ok(count as usize)
}

fn lin_space_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    expect_scalars(inputs)?;
    Ok(vec![PartialShape::new([inputs[2].int().map(lin_space_len).transpose()?]).into()])
}

fn lin_space<T: Number>(context: &Context, inputs: &mut Inputs) -> Result<Tensor> {
    inputs.iter().try_for_each(|input| input.with_rank::<0>().map(drop))?;
    let (&start, &stop) = (inputs[0].item::<T>()?, inputs[1].item::<T>()?);
    let len = lin_space_len(inputs[2].to_int()?)?;
    let mut output = spaced(context, start, stop.minus(start).over(T::from_count(len - 1)), len)?;
    output.elements_mut()?[len - 1] = stop;
    output.elements_mut()?[0] = start;
    Ok(output)
}

fn spaced<T: Number>(context: &Context, start: T, delta: T, len: usize) -> Result<Tensor> {
    let mut output = context.allocate(T::DTYPE, &[len])?;
    for (index, out) in output.elements_mut()?.iter_mut().enumerate() {
        *out = start.plus(T::from_count(index).times(delta));
    }
    Ok(output)
}
