//! Reads and changes a list one item at a time.

use smallvec::smallvec;
use weir_core::{DType, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::rows::{check_item, common_dims};
use weir_op::shape::require_scalars;
use weir_op::state::{count, same_type, scalar};
use weir_op::{Kernel, Op, shape};

use super::{List, inferred_shape, item_shape, list_fact, same_list, spelled_shape};
use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("TensorListLength", shape::scalars, length).stopping_gradients(),
    Op::new("TensorListElementShape", element_shape_shape, element_shape).stopping_gradients(),
    Op::new("TensorListGetItem", get_shape, get).with_gradient(gradient::list::get_item),
    Op::new("TensorListSetItem", set_shape, set).with_gradient(gradient::list::set_item),
    Op::new("TensorListPushBack", same_list, push).with_gradient(gradient::list::push_back),
    Op::new("TensorListPopBack", pop_shape, pop).with_gradient(gradient::list::pop_back),
    Op::new("TensorListResize", resize_shape, resize).with_gradient(gradient::list::resize),
];

fn length(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        context.scalar(inputs[0].object::<List>()?.items.len() as i32)
    }))
}

fn element_shape_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let rank = inputs[0].handle.as_ref().and_then(|held| held.shape.rank());
    Ok(vec![rank.map(|rank| PartialShape::known(&[rank])).unwrap_or_default().into()])
}

fn element_shape(node: &Node) -> Result<Kernel> {
    let dtype: DType = node.attr("shape_type")?;
    Ok(Kernel::new(move |_, inputs| {
        let shape = &inputs[0].object::<List>()?.item_shape;
        match shape.rank() {
            Some(rank) => Tensor::from_ints(dtype, &[rank], &shape.signed().collect::<Vec<_>>()),
            None => Tensor::from_ints(dtype, &[], &[-1]),
        }
    }))
}

fn get_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![item_shape(node, inputs[0])?.merge(&inferred_shape(inputs[2])?)?.into()])
}

fn get(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("element_dtype")?;
    Ok(Kernel::new(move |context, inputs| {
        let list = List::of(&inputs[0], dtype)?;
        if let Some(item) = list.get(*scalar(&inputs[1])?)? {
            check_item(&spelled_shape(&inputs[2])?, item.dims())?;
            return Ok(item.clone());
        }
        let shape = list.item_shape_with(&inputs[2])?;
        let others = || common_dims(&shape, list.items.iter().flatten().map(Tensor::dims));
        context.zeros(dtype, &shape.to_known().map_or_else(others, Ok)?)
    }))
}

fn set_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    item_shape(node, inputs[0])?.merge(&inputs[2].shape)?;
    same_list(node, inputs)
}

fn set(node: &Node) -> Result<Kernel> {
    let may_grow: bool = node.attr("resize_if_index_out_of_bounds")?;
    Ok(Kernel::new(move |context, inputs| {
        let (mut handle, index) = (inputs.take(0), count(&inputs[1])?);
        let list = handle.object_mut::<List>()?;
        if !may_grow {
            list.get(index as i32)?;
        }
        if let Some(replaced) = list.set(index, inputs.take(2))? {
            context.recycle(replaced);
        }
        Ok(handle)
    }))
}

fn push(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let mut handle = inputs.take(0);
        let list = handle.object_mut::<List>()?;
        let len = list.items.len();
        ensure!(list.limit.is_none_or(|limit| len < limit), "the list is full with {len} items");
        list.set(len, inputs.take(1))?;
        Ok(handle)
    }))
}

fn pop_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let shape = item_shape(node, inputs[0])?;
    Ok(vec![list_fact(node, shape.clone())?, shape.into()])
}

fn pop(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("element_dtype")?;
    Ok(Kernel::multiple(move |context, inputs| {
        let mut handle = inputs.take(0);
        let list = handle.object_mut::<List>()?;
        same_type(list.dtype, dtype)?;
        let item = match list.items.pop() {
            Some(Some(item)) => item,
            Some(None) => {
                let dims = common_dims(&list.item_shape_with(&inputs[1])?, std::iter::empty())?;
                context.zeros(dtype, &dims)?
            }
            None => bail!(InvalidArgument, "cannot pop from an empty list"),
        };
        Ok(smallvec![handle, item])
    }))
}

fn resize_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(&inputs[1..])?;
    let mut fact = Fact::scalar();
    fact.handle.clone_from(&inputs[0].handle);
    Ok(vec![fact])
}

fn resize(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let mut handle = inputs.take(0);
        handle.object_mut::<List>()?.resize(count(&inputs[1])?)?;
        Ok(handle)
    }))
}
