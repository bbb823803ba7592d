//! Reads rows of a resource variable, as embeddings do.

use weir_core::{DType, Result, Tensor};
use weir_graph::{Fact, Node};
use weir_op::engine::gather;
use weir_op::engine::gather_nd::{gather_nd, gather_nd_shape};
use weir_op::state::{held_shape, same_type};
use weir_op::{Effects, Kernel, Op};

use super::Kind;
use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("ResourceGather", rows_shape, rows)
        .with_effects(Effects::ReadsVariables)
        .with_gradient(gradient::resource_gather),
    Op::new("ResourceGatherNd", slices_shape, slices)
        .with_effects(Effects::ReadsVariables)
        .with_gradient(gradient::resource_gather_nd),
];

fn value_of(handle: &Tensor, dtype: DType) -> Result<Tensor> {
    let value = Kind::Resource.variable(handle)?.read()?;
    same_type(value.dtype(), dtype).map(|()| value)
}

fn batch_dims(node: &Node) -> Result<i64> {
    node.attr::<usize>("batch_dims").map(|count| count as i64)
}

fn rows_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (source, batch) = (held_shape(inputs[0], node.attr("dtype")?)?, batch_dims(node)?);
    Ok(vec![gather::gather_shape(&source, &inputs[1].shape, Some(batch), batch)?.into()])
}

fn rows(node: &Node) -> Result<Kernel> {
    let (dtype, batch) = (node.attr("dtype")?, batch_dims(node)?);
    Ok(Kernel::new(move |context, inputs| {
        gather::gather(context, &value_of(&inputs[0], dtype)?, &inputs[1], batch, batch)
    }))
}

fn slices_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let source = held_shape(inputs[0], node.attr("dtype")?)?;
    Ok(vec![gather_nd_shape(&source, &inputs[1].shape)?.into()])
}

fn slices(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("dtype")?;
    Ok(Kernel::new(move |context, inputs| {
        gather_nd(context, &value_of(&inputs[0], dtype)?, &inputs[1], false)
    }))
}
