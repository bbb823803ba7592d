//! Reads rows of a resource variable, as embeddings do.

use weir_core::{DType, Dims, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::gather::{self, Slices, pick, with_indices};
use weir_op::{Effects, Kernel, Op};

use super::Kind;
use crate::common::{held_shape, same_type};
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
    let indices = inputs[1].shape.dims().and_then(<[_]>::split_last);
    let (Some(source), Some((&Some(depth), outer))) = (source.dims(), indices) else {
        return Ok(vec![Fact::default()]);
    };
    ensure!(depth <= source.len(), "an index has {depth} parts, but the rank is {}", source.len());
    Ok(vec![PartialShape::new(outer.iter().chain(&source[depth..]).copied()).into()])
}

fn slices(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("dtype")?;
    Ok(Kernel::new(move |context, inputs| {
        let (source, indices) = (value_of(&inputs[0], dtype)?, &inputs[1]);
        let dims = source.dims();
        let parts = indices.dims().split_last().filter(|_| !dims.is_empty());
        let Some((&depth, outer)) = parts.filter(|&(&depth, _)| depth <= dims.len()) else {
            bail!(InvalidArgument, "cannot gather {:?} from {dims:?}", indices.dims());
        };
        let is_possible = !source.is_empty() || outer.contains(&0);
        ensure!(is_possible, "cannot gather from the empty shape {dims:?}");
        let mut places = context.zeros(DType::I64, outer)?;
        with_indices(context, indices, |indices| {
            let places = places.elements_mut::<i64>()?;
            for (place, index) in places.iter_mut().zip(indices.chunks(depth.max(1))) {
                for (&part, &size) in index.iter().zip(dims) {
                    ensure!((part as usize) < size, "index {index:?} is outside shape {dims:?}");
                    *place = *place * size as i64 + part;
                }
            }
            Ok(())
        })?;
        let result: Dims = outer.iter().chain(&dims[depth..]).copied().collect();
        pick(context, &source, Slices::new(dims, 0..depth), places.elements()?, &result)
    }))
}
