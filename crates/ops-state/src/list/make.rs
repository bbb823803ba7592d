//! Makes lists, empty or from the rows of a tensor.

use weir_core::{PartialShape, Result, Tensor, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::rows::{check_item, rows_of, split, unstack};
use weir_op::shape::require_scalars;
use weir_op::state::{count, scalar, variant, without_first};
use weir_op::{Kernel, Op};

use super::{List, inferred_shape, list_fact, same_list};
use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("EmptyTensorList", shape_from::<0>, empty),
    Op::new("TensorListReserve", reserve_shape, reserve),
    Op::new("TensorListFromTensor", from_tensor_shape, from_tensor)
        .with_gradient(gradient::list::from_tensor),
    Op::new("TensorListSplit", split_shape, from_split).with_gradient(gradient::list::split),
    Op::new("TensorListScatter", shape_from::<2>, scatter).with_gradient(gradient::list::scatter),
    Op::new("TensorListScatterV2", shape_from::<2>, scatter).with_gradient(gradient::list::scatter),
    Op::new("TensorListScatterIntoExistingList", scatter_into_shape, scatter_into)
        .with_gradient(gradient::list::scatter_into),
];

/// A new list, whose item shape is spelled by input number `INPUT`.
fn shape_from<const INPUT: usize>(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![list_fact(node, inferred_shape(inputs[INPUT])?)?])
}

fn empty(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("element_dtype")?;
    Ok(Kernel::new(move |_, inputs| {
        let limit = match *scalar::<i32>(&inputs[1])? {
            -1 => None,
            limit => usize::try_from(limit).ok(),
        };
        variant(List { limit, ..List::new(dtype, &inputs[0])? })
    }))
}

fn reserve_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(&inputs[1..])?;
    shape_from::<0>(node, inputs)
}

fn reserve(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("element_dtype")?;
    Ok(Kernel::new(move |_, inputs| {
        let mut list = List::new(dtype, &inputs[0])?;
        list.resize(count(&inputs[1])?)?;
        variant(list)
    }))
}

fn from_tensor_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    without_first(&inputs[0].shape)?.merge(&inferred_shape(inputs[1])?)?;
    shape_from::<1>(node, inputs)
}

fn from_tensor(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let tensor = inputs.take(0).into_private()?;
        let list = List::new(tensor.dtype(), &inputs[1])?;
        check_item(&list.item_shape, rows_of(&tensor)?.1)?;
        variant(List { items: unstack(&tensor)?.into_iter().map(Some).collect(), ..list })
    }))
}

fn split_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[2].shape.with_rank::<1>()?;
    without_first(&inputs[0].shape)?.merge(&without_first(&inferred_shape(inputs[1])?)?)?;
    shape_from::<1>(node, inputs)
}

fn from_split(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let tensor = inputs.take(0).into_private()?;
        let mut list = List::new(tensor.dtype(), &inputs[1])?;
        check_item(&without_first(&list.item_shape)?, rows_of(&tensor)?.1)?;
        for (index, item) in split(&tensor, &inputs[2])?.into_iter().enumerate() {
            list.set(index, item)?;
        }
        variant(list)
    }))
}

/// Sets the items at `indices`, which must be below `limit`, to the rows of `tensor`.
fn scatter_rows(list: &mut List, tensor: Tensor, indices: &Tensor, limit: usize) -> Result<()> {
    let (rows, [given]) = (rows_of(&tensor)?.0, indices.with_rank()?);
    ensure!(rows == given, "got {given} indices for {rows} rows");
    for (&index, row) in indices.elements::<i32>()?.iter().zip(unstack(&tensor.into_private()?)?) {
        ensure!(index >= 0 && (index as usize) < limit, "the list can have no item {index}");
        list.set(index as usize, row)?;
    }
    Ok(())
}

fn scatter(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let mut list = List::new(inputs[0].dtype(), &inputs[2])?;
        let mut limit = usize::MAX;
        if inputs.len() > 3 && *scalar::<i32>(&inputs[3])? != -1 {
            limit = count(&inputs[3])?;
            list.resize(limit)?;
        }
        scatter_rows(&mut list, inputs.take(0), &inputs[1], limit)?;
        variant(list)
    }))
}

fn scatter_into_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    without_first(&inputs[1].shape)?;
    inputs[2].shape.merge(&PartialShape::of_rank(1))?;
    same_list(node, inputs)
}

fn scatter_into(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let mut handle = inputs.take(0);
        scatter_rows(handle.object_mut()?, inputs.take(1), &inputs[2], usize::MAX)?;
        Ok(handle)
    }))
}
