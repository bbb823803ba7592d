//! Tensor arrays and stacks, in which TensorFlow 1 loops keep their sequences.
//!
//! Unlike a list, an array is a resource that ops change. A `flow` scalar passes from op to op
//! only to order them. Each item is written once, except in a gradient's array, where writes add.

mod handle;
pub mod ops;
pub mod stack;

use rustc_hash::FxHashMap;
use weir_core::{Bytes, DType, Dims, Object, PartialShape, Result, Tensor, bail, ensure, error};
use weir_op::Context;
use weir_op::engine::combine::Combine;

use self::handle::{open, with_content};
use weir_op::engine::rows::{check_item, common_dims, grow};
use weir_op::state::{same_type, with_first};

#[derive(Debug, Default)]
struct TensorArray {
    dtype: DType,
    item_shape: PartialShape,
    items: Vec<Item>,
    may_grow: bool,
    clears_after_read: bool,
    has_identical_shapes: bool,
    adds_writes: bool,
    /// The arrays for its gradients, by the name of the backward pass.
    gradients: FxHashMap<Bytes, Object>,
}

#[derive(Clone, Debug, Default)]
struct Item {
    /// Absent while the item is zeros, and once it has been cleared.
    value: Option<Tensor>,
    /// Known once it has been written.
    dims: Option<Dims>,
    was_read: bool,
}

impl TensorArray {
    fn with<R>(
        context: &Context<'_>,
        handle: &Tensor,
        work: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        with_content(context, handle, |array| {
            work(array.as_mut().ok_or_else(|| error!(NotFound, "the TensorArray is closed"))?)
        })
    }

    fn resize(&mut self, len: usize) -> Result<()> {
        grow(&mut self.items, len)?;
        self.items.resize(len, Item::default());
        Ok(())
    }

    fn position(&self, index: i32) -> Result<usize> {
        let len = self.items.len();
        ensure!((index as usize) < len, "a TensorArray of size {len} has no item {index}");
        Ok(index as usize)
    }

    fn write(&mut self, index: i32, value: Tensor) -> Result<()> {
        if self.may_grow && index >= 0 && index as usize >= self.items.len() {
            self.resize(index as usize + 1)?;
        }
        let position = self.position(index)?;
        same_type(self.dtype, value.dtype())?;
        check_item(&self.item_shape, value.dims())?;
        if self.has_identical_shapes {
            self.item_shape = PartialShape::known(value.dims());
        }
        let item = &mut self.items[position];
        ensure!(!item.was_read, "cannot write item {index} of a TensorArray: it has been read");
        if let Some(dims) = &item.dims {
            ensure!(self.adds_writes, "item {index} of a TensorArray has already been written");
            check_item(&PartialShape::known(dims), value.dims())?;
        }
        item.dims = Some(value.dims().into());
        match &mut item.value {
            Some(sum) => Combine::Add.apply(sum, &value)?,
            None => item.value = Some(value),
        }
        Ok(())
    }

    fn read(&mut self, context: &Context<'_>, index: i32) -> Result<Tensor> {
        let position = self.position(index)?;
        let item = &mut self.items[position];
        if item.was_read && self.clears_after_read {
            bail!(InvalidArgument, "item {index} of a TensorArray was cleared when it was read");
        }
        let value = if self.clears_after_read { item.value.take() } else { item.value.clone() };
        let value = match value {
            Some(value) => value,
            None => {
                let dims = common_dims(&self.item_shape, item.dims.as_deref().into_iter())?;
                context.zeros(self.dtype, &dims)?
            }
        };
        item.was_read = true;
        Ok(value)
    }

    /// Writes `pieces` as the first items, and as all of them.
    fn fill(&mut self, pieces: Vec<Tensor>) -> Result<()> {
        let (len, given) = (self.items.len(), pieces.len());
        let fits = given == len || (self.may_grow && given > len);
        ensure!(fits, "cannot fill a TensorArray of size {len} with {given} pieces");
        (0..).zip(pieces).try_for_each(|(index, piece)| self.write(index, piece))
    }

    fn read_all(&mut self, context: &Context<'_>) -> Result<Vec<Tensor>> {
        (0..self.items.len() as i32).map(|index| self.read(context, index)).collect()
    }

    /// The array that collects this one's gradients in the backward pass `source`. The shapes of
    /// its items begin with `outer`.
    fn gradient(&mut self, source: &Bytes, outer: &[usize]) -> Object {
        self.may_grow = false;
        let longer = |dims: &Dims| outer.iter().chain(dims).copied().collect();
        let zeros = |item: &Item| Item { dims: item.dims.as_ref().map(longer), ..Item::default() };
        let grown = |shape, &size: &usize| with_first(Some(size), &shape);
        let twin = || {
            open(Self {
                dtype: self.dtype,
                item_shape: outer.iter().rfold(self.item_shape.clone(), grown),
                items: self.items.iter().map(zeros).collect(),
                clears_after_read: true,
                adds_writes: true,
                ..Self::default()
            })
        };
        self.gradients.entry(source.clone()).or_insert_with(twin).clone()
    }
}
