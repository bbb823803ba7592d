//! Lookup tables, such as vocabularies. The old ops pass the same handle on a reference edge.

pub mod ops;
pub mod text_file;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use weir_core::{Bytes, DType, Dims, Opaque, Result, Tensor, bail, ensure};

use crate::common::same_type;

/// A key is its bytes, whatever its type.
type Entries = FxHashMap<Bytes, Tensor>;

#[derive(Debug)]
struct Table {
    key_type: DType,
    value_type: DType,
    value_dims: Dims,
    /// A table that is not mutable is filled once, and is empty until then.
    is_mutable: bool,
    entries: RwLock<Entries>,
}

impl Opaque for Table {}

impl Table {
    fn check_types(&self, keys: DType, values: DType) -> Result<()> {
        same_type(keys, self.key_type).and(same_type(values, self.value_type))
    }

    /// The shape of the values of `keys`.
    fn dims_for(&self, keys: &Tensor) -> Dims {
        keys.dims().iter().chain(&self.value_dims).copied().collect()
    }

    /// Pairs each key with its value.
    fn pairs(&self, keys: &Tensor, values: &Tensor) -> Result<Vec<(Bytes, Tensor)>> {
        self.check_types(keys.dtype(), values.dtype())?;
        let (dims, given) = (self.dims_for(keys), values.dims());
        ensure!(&dims[..] == given, "the values must have shape {dims:?}, not {given:?}");
        let (values, len) =
            (values.clone().into_private()?, self.value_dims.iter().product::<usize>());
        let pair = |(index, key)| {
            let value = values.view(index * len, &self.value_dims)?;
            // A view would keep its whole batch alive after the rest has been replaced.
            Ok((Bytes::copy_from_slice(key), if self.is_mutable { value.copy()? } else { value }))
        };
        each_key(keys)?.enumerate().map(pair).collect()
    }

    /// Fills a table that is not mutable. Doing so again with as many entries changes nothing.
    fn initialize(&self, keys: &Tensor, values: &Tensor) -> Result<()> {
        ensure!(!self.is_mutable, "a mutable table cannot be initialized");
        let pairs = self.pairs(keys, values)?;
        ensure!(!pairs.is_empty(), "a table cannot be initialized with no keys");
        let mut entries = self.entries.write();
        if entries.len() == pairs.len() {
            return Ok(());
        } else if !entries.is_empty() {
            bail!(FailedPrecondition, "the table is already initialized with different data");
        }
        let mut filled = Entries::with_capacity_and_hasher(pairs.len(), Default::default());
        for (index, (key, value)) in pairs.into_iter().enumerate() {
            if *filled.entry(key).or_insert_with(|| value.clone()) != value {
                let key = keys.view(index, &[])?;
                bail!(
                    FailedPrecondition,
                    "a table's key comes twice, with different values: {key:?}"
                );
            }
        }
        *entries = filled;
        Ok(())
    }

    fn require_mutable(&self) -> Result<()> {
        if !self.is_mutable {
            bail!(Unimplemented, "a HashTable cannot be changed: use a MutableHashTable");
        }
        Ok(())
    }
}

fn each_key(keys: &Tensor) -> Result<impl ExactSizeIterator<Item = &[u8]>> {
    let width = keys.dtype().width();
    let (strings, plain): (&[Bytes], &[u8]) =
        if width == 0 { (keys.elements()?, &[]) } else { (&[], keys.bytes()?) };
    Ok((0..keys.len()).map(move |index| match strings.get(index) {
        Some(string) => &string[..],
        None => &plain[index * width..][..width],
    }))
}
