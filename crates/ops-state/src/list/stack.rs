//! Joins a list's items into one tensor.

use weir_core::{PartialShape, Result, Tensor, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::rows::{self, rows_of};
use weir_op::state::{with_first, without_first};
use weir_op::{Kernel, Op};

use super::{List, inferred_shape, item_shape, spelled_shape};
use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("TensorListStack", stack_shape, stack).with_gradient(gradient::list::stack),
    Op::new("TensorListGather", gather_shape, gather).with_gradient(gradient::list::gather),
    Op::new("TensorListConcat", concat_shape, concat).with_gradient(gradient::list::concat),
    Op::new("TensorListConcatV2", concat_shape, concat).with_gradient(gradient::list::concat),
];

fn expected_length(node: &Node) -> Result<Option<usize>> {
    let length: i64 = node.attr("num_elements")?;
    ensure!(length >= -1, "a list cannot have {length} items");
    Ok(usize::try_from(length).ok())
}

fn stack_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[0].shape.with_rank::<0>()?;
    let shape = item_shape(node, inputs[0])?.merge(&inferred_shape(inputs[1])?)?;
    Ok(vec![with_first(expected_length(node)?, &shape).into()])
}

fn stack(node: &Node) -> Result<Kernel> {
    let (dtype, expected) = (node.attr("element_dtype")?, expected_length(node)?);
    Ok(Kernel::new(move |context, inputs| {
        let list = List::of(&inputs[0], dtype)?;
        let (len, expected) = (list.items.len(), expected.unwrap_or(list.items.len()));
        ensure!(len == expected, "expected a list of {expected} items, but it has {len}");
        let shape = list.item_shape_with(&inputs[1])?;
        rows::stack(context, dtype, &shape, list.items.iter().map(Option::as_ref))
    }))
}

fn gather_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let shape = item_shape(node, inputs[0])?.merge(&inferred_shape(inputs[2])?)?;
    let [count] = inputs[1].shape.with_rank().unwrap_or_default();
    Ok(vec![with_first(count, &shape).into()])
}

fn gather(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("element_dtype")?;
    Ok(Kernel::new(move |context, inputs| {
        let list = List::of(&inputs[0], dtype)?;
        let items = inputs[1].elements()?.iter().map(|&index| list.get(index));
        let items = items.collect::<Result<Vec<_>>>()?;
        rows::stack(context, dtype, &list.item_shape_with(&inputs[2])?, items.into_iter())
    }))
}

fn concat_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let expected =
        inputs.get(1).map_or_else(|| node.attr("element_shape"), |&f| inferred_shape(f))?;
    let row = without_first(&item_shape(node, inputs[0])?.merge(&expected)?)?;
    Ok(vec![with_first(None, &row).into(), PartialShape::of_rank(1).into()])
}

fn concat(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("element_dtype")?;
    let declared: Option<PartialShape> = node.attr("element_shape").ok();
    Ok(Kernel::multiple(move |context, inputs| {
        let list = List::of(&inputs[0], dtype)?;
        let expected = declared.clone().map_or_else(|| spelled_shape(&inputs[1]), Ok)?;
        let row = without_first(&expected)?.merge(&without_first(&list.item_shape)?)?;
        let given = if declared.is_none() { inputs[2].elements::<i64>()? } else { &[] };

        // An item that was never set has as many rows as all others, or else as many as `given`.
        let mut usual = list.item_shape.dim(0);
        if usual.is_none() && row.to_known().is_none() {
            let mut counts = list.items.iter().flatten().map(|item| item.dims().first().copied());
            usual = counts.next().flatten().filter(|&first| counts.all(|n| n == Some(first)));
        }
        let pieces = list.items.iter().enumerate().map(|(index, item)| {
            let rows = match item {
                Some(item) => Some(rows_of(item)?.0),
                None => usual.or_else(|| usize::try_from(*given.get(index)?).ok()),
            };
            ensure!(rows.is_some(), "item {index} was never set, and its length is unknown");
            Ok((rows.unwrap_or_default(), item.as_ref()))
        });
        let pieces: Vec<(usize, Option<&Tensor>)> = pieces.collect::<Result<_>>()?;
        rows::concat(context, dtype, &row, &pieces)
    }))
}
