//! Changes every list in a tensor of lists.

use weir_core::{Object, PartialShape, Result, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::rows::{grow, rows_of, unstack};
use weir_op::state::{same_type, without_first};
use weir_op::{Kernel, Op};

use super::{List, item_shape, list_fact};

pub const OPS: &[Op] = &[
    Op::new("TensorListConcatLists", concat_shape, concat).stopping_gradients(),
    Op::new("TensorListPushBackBatch", push_shape, push).stopping_gradients(),
];

fn lists_fact(node: &Node, shape: PartialShape, item_shape: PartialShape) -> Result<Vec<Fact>> {
    let mut fact = list_fact(node, item_shape)?;
    fact.shape = shape;
    Ok(vec![fact])
}

fn concat_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let items = item_shape(node, inputs[0])?.merge(&item_shape(node, inputs[1])?)?;
    lists_fact(node, inputs[0].shape.merge(&inputs[1].shape)?, items)
}

fn concat(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("element_dtype")?;
    Ok(Kernel::new(move |_, inputs| {
        let (mut lists, others) = (inputs.take(0), &inputs[1]);
        let (dims, given) = (lists.dims(), others.dims());
        ensure!(dims == given, "cannot join tensors of lists of shapes {dims:?} and {given:?}");
        for (list, other) in lists.cells_mut::<Object>()?.iter_mut().zip(others.cells::<Object>()?)
        {
            let (list, other) = (list.make_mut::<List>()?, other.get::<List>()?);
            same_type(list.dtype, dtype).and(same_type(other.dtype, dtype))?;
            let (shape, given) = (&list.item_shape, &other.item_shape);
            ensure!(shape == given, "cannot join lists whose items are {shape} and {given}");
            let len = list.items.len() + other.items.len();
            grow(&mut list.items, len)?;
            list.items.extend_from_slice(&other.items);
        }
        Ok(lists)
    }))
}

fn push_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let items = item_shape(node, inputs[0])?;
    items.merge(&without_first(&inputs[1].shape)?)?;
    lists_fact(node, inputs[0].shape.merge(&PartialShape::new([inputs[1].shape.dim(0)]))?, items)
}

fn push(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let (mut lists, items) = (inputs.take(0), inputs.take(1).into_private()?);
        let ([count], (rows, ..)) = (lists.with_rank()?, rows_of(&items)?);
        ensure!(count == rows, "got {rows} items for {count} lists");
        for (list, item) in lists.cells_mut::<Object>()?.iter_mut().zip(unstack(&items)?) {
            let list = list.make_mut::<List>()?;
            list.set(list.items.len(), item)?;
        }
        Ok(lists)
    }))
}
