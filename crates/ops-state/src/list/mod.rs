//! Tensor lists, in which TensorFlow 2 loops keep their sequences.
//!
//! A list is a value: an op that changes one returns another. It changes the list in place when
//! nothing else holds it, so a loop that sets or appends takes linear time.
//!
//! A list's fact gives only the item shape that the list enforces, which no later op can falsify.

pub mod batch;
pub mod item;
pub mod make;
pub mod parts;
pub mod stack;

use std::sync::Arc;

use weir_core::{DType, Object, Opaque, PartialShape, Result, Tensor, VariantParts, ensure, error};
use weir_graph::{Fact, Node};
use weir_op::engine::rows::{check_item, grow};
use weir_op::state::{held_shape, same_type, sum, zeros_like};

#[derive(Clone, Debug)]
struct List {
    dtype: DType,
    item_shape: PartialShape,
    /// An item that was never set reads as zeros.
    items: Vec<Option<Tensor>>,
    /// The length beyond which nothing can be pushed.
    limit: Option<usize>,
}

impl Opaque for List {
    fn parts(&self) -> Result<VariantParts> {
        Ok(parts::of(self))
    }

    fn zeros_like(&self) -> Result<Object> {
        let items = self.items.iter().map(|item| item.as_ref().map(zeros_like).transpose());
        Ok(self.with_items(self.item_shape.clone(), items.collect::<Result<_>>()?))
    }

    fn plus(&self, other: &Object) -> Result<Object> {
        let other: &Self = other.get()?;
        same_type(self.dtype, other.dtype)?;
        let (len, others) = (self.items.len(), other.items.len());
        ensure!(len == others, "cannot add lists of {len} and {others} items");
        let items = self.items.iter().zip(&other.items).map(|pair| match pair {
            (Some(a), Some(b)) => sum(a, b).map(Some),
            (only, None) | (None, only) => Ok(only.clone()),
        });
        Ok(self
            .with_items(self.item_shape.merge(&other.item_shape)?, items.collect::<Result<_>>()?))
    }
}

impl List {
    /// An empty list. `item_shape` spells a shape.
    fn new(dtype: DType, item_shape: &Tensor) -> Result<Self> {
        Ok(Self { dtype, item_shape: spelled_shape(item_shape)?, items: Vec::new(), limit: None })
    }

    fn with_items(&self, item_shape: PartialShape, items: Vec<Option<Tensor>>) -> Object {
        Object::new(Arc::new(Self { dtype: self.dtype, item_shape, items, limit: None }))
    }

    fn of(handle: &Tensor, dtype: DType) -> Result<&Self> {
        let list = handle.object::<Self>()?;
        same_type(list.dtype, dtype).map(|()| list)
    }

    fn resize(&mut self, len: usize) -> Result<()> {
        grow(&mut self.items, len)?;
        self.items.resize(len, None);
        Ok(())
    }

    fn get(&self, index: i32) -> Result<Option<&Tensor>> {
        let len = self.items.len();
        let item = usize::try_from(index).ok().and_then(|index| self.items.get(index));
        item.map(Option::as_ref)
            .ok_or_else(|| error!(InvalidArgument, "a list of {len} items has no item {index}"))
    }

    /// Sets an item, growing the list to hold it, and returns the one that was there.
    fn set(&mut self, index: usize, item: Tensor) -> Result<Option<Tensor>> {
        same_type(self.dtype, item.dtype())?;
        check_item(&self.item_shape, item.dims())?;
        if index >= self.items.len() {
            self.resize(index + 1)?;
        }
        Ok(self.items[index].replace(item.into_private()?))
    }

    /// What the list and the tensor `expected` together say of the items' shape.
    fn item_shape_with(&self, expected: &Tensor) -> Result<PartialShape> {
        self.item_shape.merge(&spelled_shape(expected)?)
    }
}

/// A vector in which -1 is an unknown size, or the scalar -1 for an unknown rank.
fn spelled_shape(tensor: &Tensor) -> Result<PartialShape> {
    let sizes = tensor.to_ints()?;
    if tensor.rank() == 1 {
        return PartialShape::from_signed(sizes);
    }
    ensure!(tensor.rank() == 0 && sizes[0] == -1, "a shape must be a vector or -1, not {tensor:?}");
    Ok(PartialShape::UNKNOWN)
}

/// Like [`spelled_shape`], for a fact.
fn inferred_shape(fact: &Fact) -> Result<PartialShape> {
    ensure!(fact.shape.rank() <= Some(1), "a shape must be a vector, but has shape {}", fact.shape);
    fact.value().map_or_else(|| fact.as_shape(), spelled_shape)
}

/// What is known of the items of the list `handle`, which is an input of `node`.
fn item_shape(node: &Node, handle: &Fact) -> Result<PartialShape> {
    held_shape(handle, node.attr("element_dtype")?)
}

fn list_fact(node: &Node, item_shape: PartialShape) -> Result<Fact> {
    Ok(Fact::holding(node.attr("element_dtype")?, item_shape))
}

/// The shape function of an op that returns its first input, changed.
fn same_list(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![list_fact(node, item_shape(node, inputs[0])?)?])
}
