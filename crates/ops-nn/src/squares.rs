//! Ops that are built on sums of squares: local response normalization and the L2 loss.

use weir_core::{DType, PartialShape, Result, Tensor, ensure};
use weir_graph::{Fact, Node};
use weir_kernels::vecmath;
use weir_op::engine::number::Number;
use weir_op::engine::reduce::{Axes, sum};
use weir_op::shape::scalars;
use weir_op::{Context, Inputs, Kernel, Op, typed};

use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("LRN", response_shape, local_response).with_gradient(gradient::local_response),
    Op::new("L2Loss", scalars, |node| typed!(node, [f32, f64] => Kernel::new(l2_loss::<T>)))
        .with_gradient(|op| op.chain(|x, _| x)),
];

fn response_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![PartialShape::new(inputs[0].shape.with_rank::<4>()?).into()])
}

/// `x * (bias + alpha * s) ^ -beta`, where `s` sums the squares of the neighbouring channels.
fn local_response(node: &Node) -> Result<Kernel> {
    let radius: usize = node.attr("depth_radius")?;
    ensure!(i32::try_from(radius).is_ok(), "depth_radius {radius} is too large");
    let (bias, alpha, beta): (f32, f32, f32) =
        (node.attr("bias")?, node.attr("alpha")?, node.attr("beta")?);
    typed!(node, [f32] => Kernel::new(move |context, inputs| {
        let ([.., channels], values) = (inputs[0].with_rank::<4>()?, inputs[0].elements::<f32>()?);
        let mut output = context.allocate(DType::F32, inputs[0].dims())?;
        let cost = channels.saturating_mul(4);
        context.pool.for_rows(output.elements_mut()?, channels, cost, |first, out| {
            let rows = values[first * channels..].chunks(channels);
            for (out, row) in out.chunks_mut(channels).zip(rows) {
                neighbouring_squares(row, radius, out);
                out.iter_mut().for_each(|s| *s = bias + alpha * *s);
                raise(out, -beta);
                out.iter_mut().zip(row).for_each(|(factor, x)| *factor *= x);
            }
        });
        Ok(output)
    }))
}

fn neighbouring_squares(row: &[f32], radius: usize, out: &mut [f32]) {
    let add = |sums: &mut [f32], values: &[f32]| {
        sums.iter_mut().zip(values).for_each(|(s, x)| *s += x * x)
    };
    out.fill(0.0);
    add(out, row);
    for distance in 1..=radius.min(row.len() - 1) {
        add(out, &row[distance..]);
        add(&mut out[distance..], row);
    }
}

fn raise(values: &mut [f32], power: f32) {
    if power == -1.0 {
        return values.iter_mut().for_each(|x| *x = x.recip());
    }
    vecmath::log_in_place(values);
    values.iter_mut().for_each(|x| *x *= power);
    vecmath::exp_in_place(values);
}

fn l2_loss<T: Number>(context: &Context, inputs: &mut Inputs) -> Result<Tensor> {
    let (mut halves, half) = (context.writable(inputs.take(0))?, T::ONE.over(T::from_count(2)));
    halves.elements_mut::<T>()?.iter_mut().for_each(|x| *x = x.times(*x).times(half));
    let loss = sum::<T>(context, &halves, &Axes::from_elem(true, halves.rank()), false);
    context.recycle(halves);
    loss
}
