//! Evenly spaced numbers.

use weir_core::{
    Dim, Element, PartialShape, Result, Tensor, bf16, ensure, error, f16, with_element,
};
use weir_graph::{Fact, Node};
use weir_kernels::dispatch;
use weir_op::engine::for_chunks;
use weir_op::engine::number::Number;
use weir_op::shape::require_scalars;
use weir_op::{Context, Inputs, Kernel, Op, typed};

/// Narrow floats are not widened, because their rounding decides even how many numbers there are.
macro_rules! with_steps {
    ($node:expr, $type:ident => $body:expr) => {
        with_element!($node.inputs()[0].dtype, $type in [f16, bf16, f32, f64, i32, i64] => $body)
    };
}

pub const OPS: &[Op] = &[
    Op::new("Range", range_shape, |node| with_steps!(node, T => Ok(Kernel::new(range::<T>))))
        .stopping_gradients(),
    Op::new(
        "LinSpace",
        lin_space_shape,
        |node| typed!(node, [f32, f64] => Kernel::new(lin_space::<T>)),
    )
    .stopping_gradients(),
];

trait Steps: Element + Copy + Default + PartialOrd + std::fmt::Display {
    /// How many steps of `delta` it takes to get from `self` to `limit` or past it.
    fn steps_to(self, limit: Self, delta: Self) -> Option<usize>;
    fn after(self, steps: usize, delta: Self) -> Self;
}

macro_rules! steps {
    ($([$($type:ty),*] $steps:expr, $after:expr;)*) => {$($(
        impl Steps for $type {
            fn steps_to(self, limit: Self, delta: Self) -> Option<usize> {
                let steps: fn(Self, Self, Self) -> _ = $steps;
                num_traits::cast(steps(self, limit, delta))
            }

            #[inline(always)]
            fn after(self, steps: usize, delta: Self) -> Self {
                let after: fn(Self, usize, Self) -> Self = $after;
                after(self, steps, delta)
            }
        }
    )*)*};
}

steps! {
    [f16, bf16] |start, limit, delta| ((limit - start) / delta).to_f32().abs().ceil(),
        |start, steps, delta| start + Self::from_f32(steps as f32) * delta;
    [f32, f64] |start, limit, delta| ((limit - start) / delta).abs().ceil(),
        |start, steps, delta| start + steps as Self * delta;
    [i32, i64] |start, limit, delta| start.abs_diff(limit).div_ceil(delta.unsigned_abs()),
        |start, steps, delta| start.wrapping_add(delta.wrapping_mul(steps as Self));
}

fn range_len<T: Steps>(start: T, limit: T, delta: T) -> Result<usize> {
    ensure!(delta != T::default(), "Requires delta != 0");
    let leads_there = if delta > T::default() { start <= limit } else { start >= limit };
    ensure!(leads_there, "steps of {delta} do not lead from {start} to {limit}");
    let len = start.steps_to(limit, delta).filter(|&len| isize::try_from(len).is_ok());
    len.ok_or_else(|| error!(InvalidArgument, "there are too many steps from {start} to {limit}"))
}

fn range_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    fn len<T: Steps>(inputs: &[&Fact]) -> Result<Dim> {
        let value = |index: usize| inputs[index].value()?.item::<T>().ok().copied();
        let [Some(start), Some(limit), Some(delta)] = [0, 1, 2].map(value) else { return Ok(None) };
        range_len(start, limit, delta).map(Some)
    }
    require_scalars(inputs)?;
    let len = with_steps!(node, T => Ok(len::<T>(inputs))).unwrap_or(Ok(None))?;
    Ok(vec![PartialShape::new([len]).into()])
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
    require_scalars(inputs)?;
    Ok(vec![PartialShape::new([inputs[2].int().map(lin_space_len).transpose()?]).into()])
}

fn lin_space<T: Number + Steps>(context: &Context, inputs: &mut Inputs) -> Result<Tensor> {
    inputs.iter().try_for_each(|input| input.with_rank::<0>().map(drop))?;
    let (&start, &stop) = (inputs[0].item::<T>()?, inputs[1].item::<T>()?);
    let len = lin_space_len(inputs[2].to_int()?)?;
    let mut output = spaced(context, start, stop.minus(start).over(T::from_count(len - 1)), len)?;
    output.elements_mut()?[len - 1] = stop;
    output.elements_mut()?[0] = start;
    Ok(output)
}

fn spaced<T: Steps>(context: &Context, start: T, delta: T, len: usize) -> Result<Tensor> {
    let mut output = context.allocate(T::DTYPE, &[len])?;
    for_chunks(context.pool, output.elements_mut()?, 1, &|first, out| {
        dispatch(
            #[inline(always)]
            move || {
                for (index, out) in out.iter_mut().enumerate() {
                    *out = start.after(first + index, delta);
                }
            },
        )
    });
    Ok(output)
}
