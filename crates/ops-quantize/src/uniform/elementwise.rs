//! Into and out of uniform quantization, and elementwise ops within it.

use weir_core::{DType, Result, Tensor, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::broadcast;
use weir_op::engine::cast::cast;
use weir_op::engine::strided::broadcast_to;
use weir_op::shape::like_first_input;
use weir_op::{Context, Kernel, Op};

use super::{Spec, quantized, rescaled};
use crate::levels::{doubles, mapped_by_position};

pub const OPS: &[Op] = &[
    Op::new("UniformQuantize", like_first_input, convert),
    Op::new("UniformDequantize", like_first_input, convert),
    Op::new("UniformRequantize", like_first_input, requantize),
    Op::new("UniformQuantizedAdd", sum_shape, add),
    Op::new("UniformQuantizedClipByValue", like_first_input, clip),
];

fn convert(node: &Node) -> Result<Kernel> {
    let (spec, dtype) = (Spec::of(node, "")?, node.outputs()[0].dtype);
    Ok(Kernel::new(move |context, inputs| {
        let parameters = spec.parameters(inputs[0].dims(), [&inputs[1], &inputs[2]])?;
        let change = |x, at| match parameters.at(at) {
            (scale, zero) if dtype == DType::F32 => f64::from((x - zero) as f32 * scale),
            (scale, zero) => spec.clamp(quantized(x, 1.0 / scale, zero)),
        };
        cast(context, mapped_by_position(context, &inputs[0], change)?, dtype)
    }))
}

fn specs<const N: usize>(node: &Node, prefixes: [&str; N]) -> Result<Vec<Spec>> {
    prefixes.into_iter().map(|prefix| Spec::of(node, prefix)).collect()
}

fn requantize(node: &Node) -> Result<Kernel> {
    let (specs, dtype) = (specs(node, ["input_", "output_"])?, node.outputs()[0].dtype);
    let agree = specs[0].axis.zip(specs[1].axis).is_none_or(|(from, to)| from == to);
    ensure!(agree, "the input and the output are quantized along different axes");
    Ok(Kernel::new(move |context, inputs| {
        let from = specs[0].parameters(inputs[0].dims(), [&inputs[1], &inputs[2]])?;
        let to = specs[1].parameters(inputs[0].dims(), [&inputs[3], &inputs[4]])?;
        let change = |int, at| {
            let ((scale, zero), (new_scale, new_zero)) = (from.at(at), to.at(at));
            specs[1].clamp(rescaled(int - zero, f64::from(scale) / f64::from(new_scale)) + new_zero)
        };
        cast(context, mapped_by_position(context, &inputs[0], change)?, dtype)
    }))
}

fn sum_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![broadcast::shape(&inputs[0].shape, &inputs[1].shape)?.into()])
}

fn widened(context: &Context, tensor: &Tensor, dims: &[usize]) -> Result<Tensor> {
    broadcast_to(context, &doubles(context, tensor)?, dims)
}

fn add(node: &Node) -> Result<Kernel> {
    let specs = specs(node, ["lhs_", "rhs_", "output_"])?;
    Ok(Kernel::new(move |context, inputs| {
        let dims = broadcast::dims(inputs[0].dims(), inputs[1].dims())?;
        let parameters = |at: usize| {
            // Broadcasting adds axes in front of an operand's own.
            let added = if at < 2 { dims.len() - inputs[at].rank() } else { 0 };
            let spec = Spec { axis: specs[at].axis.map(|axis| axis + added), ..specs[at] };
            spec.parameters(&dims, [&inputs[2 + 2 * at], &inputs[3 + 2 * at]])
        };
        let (left, right, sum) = (parameters(0)?, parameters(1)?, parameters(2)?);
        let others = widened(context, &inputs[1], &dims)?;
        let others = others.elements::<f64>()?;
        let change = |int, at| {
            let (new_scale, new_zero) = sum.at(at);
            let term = |int: f64, (scale, zero)| {
                rescaled(int - zero, f64::from(scale) / f64::from(new_scale))
            };
            specs[2].clamp(term(int, left.at(at)) + term(others[at], right.at(at)) + new_zero)
        };
        cast(
            context,
            mapped_by_position(context, &widened(context, &inputs[0], &dims)?, change)?,
            DType::QI32,
        )
    }))
}

fn clip(node: &Node) -> Result<Kernel> {
    let spec = Spec::of(node, "")?;
    Ok(Kernel::new(move |context, inputs| {
        let [ints, least, greatest, scales, zeros] = inputs.first();
        let channels = spec.parameters(ints.dims(), [scales, zeros])?.channels;
        let fits = least.dims() == scales.dims() && greatest.dims() == scales.dims();
        ensure!(fits, "{least:?} and {greatest:?} must have the shape of {scales:?}");
        let (least, greatest) = (doubles(context, least)?, doubles(context, greatest)?);
        let (ints, ranges) = (doubles(context, ints)?, channels.ranges::<f64>(&least, &greatest)?);
        let clipped =
            channels.map(context, &ints, &ranges, |int: f64, [low, high]| int.max(low).min(high));
        cast(context, clipped?, DType::QI32)
    }))
}
