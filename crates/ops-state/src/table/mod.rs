//! Lookup tables, such as vocabularies. The old ops pass the same handle on a reference edge.

mod dense;
mod key;
pub mod make;
mod map;
pub mod ops;
pub mod text_file;

use std::fmt::Debug;

use parking_lot::RwLock;
use weir_core::{DType, Dims, Error, Opaque, Result, Tensor, bail, ensure, error, with_cell};
use weir_op::Context;
use weir_op::engine::combine::{Combine, place};
use weir_op::engine::gather::Slices;
use weir_op::state::same_type;

/// What a handle leads to. A table that was destroyed can be made again under its name, and old
/// handles then lead to the new one.
#[derive(Debug)]
struct Slot {
    /// An anonymous table has none, and lasts as long as its handles.
    name: Option<String>,
    table: RwLock<Option<Table>>,
}

impl Opaque for Slot {
    fn destroy(&self) -> Result<()> {
        match self.name {
            Some(_) => self.table.write().take().map(drop).ok_or_else(|| self.destroyed()),
            None => Ok(()),
        }
    }
}

impl Slot {
    fn destroyed(&self) -> Error {
        error!(NotFound, "table '{}' has been destroyed", self.name.as_deref().unwrap_or_default())
    }
}

#[derive(Debug)]
struct Table {
    form: Form,
    store: Box<dyn Store>,
}

#[derive(Clone, Debug, PartialEq)]
struct Form {
    kind: Kind,
    key_type: DType,
    value_type: DType,
    value_dims: Dims,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    /// Filled once, and empty until then.
    Fixed,
    Mutable,
    Dense,
}

/// The keys, and a matrix with a row for the value of each. Arguments have been checked.
trait Store: Debug + Send + Sync {
    fn key_dims(&self) -> &[usize];
    fn len(&self) -> usize;
    fn values(&self) -> &Tensor;
    /// The row of each key, or -1.
    fn locate(&self, keys: &Tensor) -> Result<Vec<i64>>;
    fn insert(&mut self, keys: &Tensor, values: &Tensor) -> Result<()>;
    fn remove(&mut self, keys: &Tensor) -> Result<()>;
    /// Replaces everything with what [`Self::export`] gave.
    fn import(&mut self, keys: &Tensor, values: &Tensor) -> Result<()>;
    /// The keys and a matrix of values.
    fn export(&self, context: &Context<'_>) -> Result<[Tensor; 2]>;
}

/// Sets `rows` of `matrix` to those of `values`, in order. A negative row is skipped.
fn set_rows(matrix: &mut Tensor, rows: &[i64], values: &Tensor) -> Result<()> {
    place(Combine::Assign, matrix, Slices::new(matrix.dims(), 0..1), rows, values)
}

impl Table {
    fn read<R>(handle: &Tensor, work: impl FnOnce(&Self) -> Result<R>) -> Result<R> {
        let slot = handle.object::<Slot>()?;
        work(slot.table.read().as_ref().ok_or_else(|| slot.destroyed())?)
    }

    fn write(handle: &Tensor, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let slot = handle.object::<Slot>()?;
        work(slot.table.write().as_mut().ok_or_else(|| slot.destroyed())?)
    }

    fn check_types(&self, keys: DType, values: DType) -> Result<()> {
        same_type(keys, self.form.key_type).and(same_type(values, self.form.value_type))
    }

    fn is_unfilled(&self) -> bool {
        self.form.kind == Kind::Fixed && self.store.len() == 0
    }

    /// The shape of the values of `keys`.
    fn dims_for(&self, keys: &Tensor) -> Result<Dims> {
        let (given, key_dims) = (keys.dims(), self.store.key_dims());
        let Some(outer) = given.strip_suffix(key_dims) else {
            bail!(InvalidArgument, "the keys' shape must end with {key_dims:?}, but is {given:?}");
        };
        Ok(outer.iter().chain(&self.form.value_dims).copied().collect())
    }

    fn check_pairs(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        self.check_types(keys.dtype(), values.dtype())?;
        let (dims, given) = (self.dims_for(keys)?, values.dims());
        ensure!(&dims[..] == given, "the values must have shape {dims:?}, not {given:?}");
        Ok(())
    }

    fn find(&self, context: &Context<'_>, keys: &Tensor, default: &Tensor) -> Result<Tensor> {
        self.check_types(keys.dtype(), default.dtype())?;
        let (dims, one, given) = (self.dims_for(keys)?, &self.form.value_dims[..], default.dims());
        let fits = given == one || given == &dims[..];
        ensure!(fits, "the default must have shape {one:?} or {dims:?}, not {given:?}");
        if self.is_unfilled() {
            bail!(FailedPrecondition, "the table is not initialized");
        }
        let (rows, width) = (self.store.locate(keys)?, one.iter().product::<usize>());
        // The other kinds use the first default for every key.
        let step = if self.form.kind == Kind::Mutable && given != one { width } else { 0 };
        let mut found = context.allocate(default.dtype(), &dims)?;
        with_cell!(default.dtype(), T => {
            let (values, defaults) = (self.store.values().cells::<T>()?, default.cells::<T>()?);
            let targets = found.cells_mut::<T>()?.chunks_exact_mut(width.max(1));
            for (at, (target, &row)) in targets.zip(&rows).enumerate() {
                let source = match usize::try_from(row) {
                    Ok(row) => &values[row * width..],
                    Err(_) => &defaults[at * step..],
                };
                match target {
                    [cell] => cell.clone_from(&source[0]),
                    _ => target.clone_from_slice(&source[..width]),
                }
            }
        });
        Ok(found)
    }

    /// Fills a fixed table. Doing so again with as many entries changes nothing.
    fn initialize(&mut self, context: &Context<'_>, keys: &Tensor, values: &Tensor) -> Result<()> {
        ensure!(self.form.kind == Kind::Fixed, "a mutable table cannot be initialized");
        self.check_pairs(keys, values)?;
        ensure!(!keys.is_empty(), "a table cannot be initialized with no keys");
        if self.store.len() == keys.len() {
            return Ok(());
        } else if !self.is_unfilled() {
            bail!(FailedPrecondition, "the table is already initialized with different data");
        }
        self.store.import(keys, values)?;
        if self.store.len() == keys.len() {
            return Ok(());
        }
        let kept = self.find(context, keys, values)?;
        let differs = |&at: &usize| kept.view(at, &[]) != values.view(at, &[]);
        if let Some(at) = (0..keys.len()).find(differs) {
            self.store.remove(keys)?;
            let key = keys.view(at, &[])?;
            bail!(FailedPrecondition, "a table's key comes twice, with different values: {key:?}");
        }
        Ok(())
    }

    fn mutable_store(&mut self) -> Result<&mut dyn Store> {
        if self.form.kind == Kind::Fixed {
            bail!(Unimplemented, "a HashTable cannot be changed: use a MutableHashTable");
        }
        Ok(&mut *self.store)
    }
}
