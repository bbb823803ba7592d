//! Adding one number to each channel.

use weir_core::{Dims, PartialShape, Result, axis_index, ensure, merge_dims};
use weir_graph::{Fact, Node};
use weir_op::engine::broadcast::binary::tuned;
use weir_op::engine::number::{Complex, Number};
use weir_op::engine::reduce::{Axes, sum};
use weir_op::{Kernel, Op, typed};

use crate::format::Format;
use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("BiasAdd", shape, kernel).with_gradient(gradient::bias_add),
    Op::new("BiasAddV1", shape, kernel).with_gradient(gradient::bias_add),
    Op::new("BiasAddGrad", gradient_shape, gradient_kernel).with_gradient(gradient::bias_add_grad),
];

fn channel_axis(format: Format, rank: usize) -> Result<usize> {
    ensure!(rank >= 2, "the input must have rank 2 or more, but has rank {rank}");
    axis_index(format.channel_axis(), rank)
}

/// A graph is held to one more dimension than a run, if the channels come first.
fn declared_channel_axis(format: Format, rank: usize) -> Result<usize> {
    ensure!(rank > 2 || !format.channels_first, "an NCHW input must have rank 3 or more");
    channel_axis(format, rank)
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let [channels] = inputs[1].shape.with_rank()?;
    let Some(dims) = inputs[0].shape.dims() else { return Ok(vec![Fact::default()]) };
    let (axis, mut dims) = (declared_channel_axis(Format::of(node), dims.len())?, dims.to_vec());
    dims[axis] = merge_dims(dims[axis], channels)?;
    Ok(vec![PartialShape::new(dims).into()])
}

fn kernel(node: &Node) -> Result<Kernel> {
    let format = Format::of(node);
    let add = typed!(node, [f32, f64, i32, i64, u64, Complex] => tuned(T::plus))?;
    Ok(Kernel::multiple(move |context, inputs| {
        let (dims, bias) = (inputs[0].dims(), inputs[1].dims());
        let axis = channel_axis(format, dims.len())?;
        ensure!(bias == [dims[axis]], "a bias of shape {bias:?} does not fit shape {dims:?}");
        if axis == dims.len() - 1 {
            return add.run(context, inputs);
        }
        let mut column = Dims::from_slice(bias);
        column.resize(dims.len() - axis, 1);
        add.call(context, [inputs.take(0), inputs.take(1).reshaped(&column)?])
    }))
}

fn gradient_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (format, shape) = (Format::of(node), &inputs[0].shape);
    shape.rank().map(|rank| declared_channel_axis(format, rank)).transpose()?;
    Ok(vec![PartialShape::new([shape.dim(format.channel_axis())]).into()])
}

fn gradient_kernel(node: &Node) -> Result<Kernel> {
    let format = Format::of(node);
    typed!(node, [f32, f64, i32, i64, u64, Complex] => Kernel::new(move |context, inputs| {
        let kept = channel_axis(format, inputs[0].rank())?;
        let axes: Axes = (0..inputs[0].rank()).map(|axis| axis != kept).collect();
        sum::<T>(context, &inputs[0], &axes, false)
    }))
}
