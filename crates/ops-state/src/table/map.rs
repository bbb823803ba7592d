//! The store of a table whose layout nothing can see: a hash map from keys to rows.

use rustc_hash::FxHashMap;
use weir_core::{DType, Result, Tensor, try_grow_map};
use weir_op::Context;
use weir_op::engine::combine::{Combine, place};
use weir_op::engine::gather::{Slices, pick_along};

use super::key::Key;
use super::{Store, set_rows};

#[derive(Debug)]
pub struct Map<K> {
    rows: FxHashMap<K, i64>,
    /// The rows of keys that were removed.
    free: Vec<i64>,
    /// It may have spare rows at its end.
    values: Tensor,
}

impl<K: Key> Map<K> {
    pub fn new(value_type: DType, width: usize) -> Result<Self> {
        let values = Tensor::zeros(value_type, &[0, width])?;
        Ok(Self { rows: FxHashMap::default(), free: Vec::new(), values })
    }

    /// Makes room for `more` keys.
    fn reserve(&mut self, more: usize) -> Result<()> {
        let needed = self.rows.len() + more;
        try_grow_map(&mut self.rows, more)?;
        let [height, width] = self.values.with_rank()?;
        if needed > height {
            let mut larger = Tensor::zeros(self.values.dtype(), &[needed.max(2 * height), width])?;
            let start = Slices::new(self.values.dims(), 0..0);
            // With one update, only the first block of that size is written.
            place(Combine::Assign, &mut larger, start, &[0], &self.values)?;
            self.values = larger;
        }
        Ok(())
    }
}

impl<K: Key> Store for Map<K> {
    fn key_dims(&self) -> &[usize] {
        &[]
    }

    fn len(&self) -> usize {
        self.rows.len()
    }

    fn values(&self) -> &Tensor {
        &self.values
    }

    fn locate(&self, keys: &Tensor) -> Result<Vec<i64>> {
        Ok(keys.elements()?.iter().map(|key: &K| *self.rows.get(key).unwrap_or(&-1)).collect())
    }

    fn insert(&mut self, keys: &Tensor, values: &Tensor) -> Result<()> {
        let mut rows = self.locate(keys)?;
        self.reserve(rows.iter().filter(|&&row| row < 0).count())?;
        for (row, key) in rows.iter_mut().zip(keys.elements::<K>()?).filter(|(row, _)| **row < 0) {
            let next = self.rows.len() as i64;
            let entry = self.rows.entry(key.detached()?);
            *row = *entry.or_insert_with(|| self.free.pop().unwrap_or(next));
        }
        set_rows(&mut self.values, &rows, values)
    }

    fn remove(&mut self, keys: &Tensor) -> Result<()> {
        self.free.extend(keys.elements()?.iter().filter_map(|key: &K| self.rows.remove(key)));
        Ok(())
    }

    fn import(&mut self, keys: &Tensor, values: &Tensor) -> Result<()> {
        let mut fresh = Self::new(self.values.dtype(), self.values.dims()[1])?;
        fresh.insert(keys, values).map(|()| *self = fresh)
    }

    fn export(&self, context: &Context<'_>) -> Result<[Tensor; 2]> {
        let (keys, rows): (Vec<K>, Vec<i64>) =
            self.rows.iter().map(|(key, row)| (key.clone(), *row)).unzip();
        Ok([Tensor::new(&[keys.len()], &keys)?, pick_along(context, &self.values, 0, &rows)?])
    }
}
