//! Ops that read slices by index.

use weir_core::Result;
use weir_graph::{Fact, Node};
use weir_op::engine::scatter::ignores_bad_indices;
use weir_op::engine::{gather, gather_nd};
use weir_op::{Kernel, Op};

use crate::facts::{moved, only, scalar_int};
use crate::gradient;
use crate::ints;

pub const OPS: &[Op] = &[
    Op::new("Gather", gather_shape, gather).with_gradient(gradient::gather),
    Op::new("GatherV2", gather_shape, gather).with_gradient(gradient::gather),
    Op::new("GatherNd", gather_nd_shape, gather_nd).with_gradient(gradient::gather_nd),
];

/// The first version has no such attribute.
fn batch_dims(node: &Node) -> i64 {
    node.attr("batch_dims").unwrap_or(0)
}

fn gather_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let axis = inputs.get(2).map_or(Ok(Some(0)), |axis| scalar_int(axis))?;
    let shape = gather::gather_shape(&inputs[0].shape, &inputs[1].shape, axis, batch_dims(node))?;
    moved(node, inputs, 0..1, gather, [shape])
}

fn gather(node: &Node) -> Result<Kernel> {
    let batch_dims = batch_dims(node);
    Ok(Kernel::new(move |context, inputs| {
        let axis = if inputs.len() > 2 { ints::scalar(&inputs[2], "the axis")? } else { 0 };
        gather::gather(context, &inputs[0], &inputs[1], axis, batch_dims)
    }))
}

fn gather_nd_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    only(gather_nd::gather_nd_shape(&inputs[0].shape, &inputs[1].shape)?)
}

fn gather_nd(node: &Node) -> Result<Kernel> {
    let ignores_bad = ignores_bad_indices(node)?;
    Ok(Kernel::new(move |context, inputs| {
        gather_nd::gather_nd(context, &inputs[0], &inputs[1], ignores_bad)
    }))
}
