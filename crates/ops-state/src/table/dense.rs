//! The store of a dense table: open addressing in two matrices, with a row for each bucket.
//!
//! Checkpoints hold those matrices, so hashing, probing and growth are exactly TensorFlow's.

use weir_core::{DType, Dims, Result, Tensor, bail, ensure, error};
use weir_graph::Node;
use weir_op::Context;

use super::key::Key;
use super::{Store, set_rows};

const MIN_BUCKETS: usize = 4;

#[derive(Clone, Copy)]
pub struct Sizing {
    buckets: i64,
    max_load: f32,
}

impl Sizing {
    pub fn of(node: &Node) -> Result<Self> {
        let (buckets, max_load) =
            (node.attr("initial_num_buckets")?, node.attr("max_load_factor")?);
        Ok(Self { buckets, max_load })
    }
}

#[derive(Clone, Debug)]
pub struct Dense<K> {
    key_dims: Dims,
    /// The key of a bucket that was never used.
    empty: Vec<K>,
    /// The key of a bucket whose entry was removed. The first version has none.
    deleted: Option<Vec<K>>,
    max_load: f32,
    keys: Tensor,
    values: Tensor,
    len: usize,
}

impl<K: Key> Dense<K> {
    pub fn new(
        empty: &Tensor,
        deleted: Option<&Tensor>,
        (value_type, width): (DType, usize),
        Sizing { buckets, max_load }: Sizing,
    ) -> Result<Self> {
        ensure!(max_load > 0.0 && max_load < 1.0, "max_load_factor {max_load} is not in (0, 1)");
        let key_dims = Dims::from_slice(empty.dims());
        ensure!(key_dims.len() <= 1, "a key must be a scalar or a vector, not {key_dims:?}");
        ensure!(!empty.is_empty(), "a key must have at least one element");
        if let Some(deleted) = deleted {
            let fits = deleted.dims() == empty.dims() && deleted != empty;
            ensure!(
                fits,
                "the deleted key {deleted:?} must be another one like the empty {empty:?}"
            );
        }
        let owned =
            |key: &Tensor| key.elements()?.iter().map(K::detached).collect::<Result<Vec<_>>>();
        let table = Self {
            key_dims,
            empty: owned(empty)?,
            deleted: deleted.map(owned).transpose()?,
            max_load,
            keys: Tensor::zeros(K::DTYPE, &[0, empty.len()])?,
            values: Tensor::zeros(value_type, &[0, width])?,
            len: 0,
        };
        table.emptied(buckets.try_into().unwrap_or(0))
    }

    /// A table like this one with no entries.
    fn emptied(&self, buckets: usize) -> Result<Self> {
        let is_valid = buckets >= MIN_BUCKETS && buckets.is_power_of_two();
        ensure!(is_valid, "the buckets must be a power of 2 from {MIN_BUCKETS} up, not {buckets}");
        let mut keys = Tensor::zeros(K::DTYPE, &[buckets, self.empty.len()])?;
        let cells = keys.elements_mut::<K>()?.iter_mut();
        cells.zip(self.empty.iter().cycle()).for_each(|(cell, part)| cell.clone_from(part));
        let values = Tensor::zeros(self.values.dtype(), &[buckets, self.values.dims()[1]])?;
        Ok(Self { keys, values, len: 0, ..self.clone() })
    }

    fn buckets(&self) -> usize {
        self.keys.dims()[0]
    }

    fn is_marker(&self, key: &[K]) -> bool {
        key == self.empty || self.deleted.as_deref() == Some(key)
    }

    /// The rows of `keys`, whatever they hold.
    fn split<'a>(&self, keys: &'a Tensor) -> Result<impl Iterator<Item = &'a [K]> + use<'a, K>> {
        let (count, size) = (keys.dims().first().copied().unwrap_or(1), self.empty.len());
        let (cells, given) = (keys.elements::<K>()?, keys.dims());
        let fits = count.checked_mul(size) == Some(cells.len());
        ensure!(fits, "expected {count} keys of shape {:?}, but got {given:?}", self.key_dims);
        Ok((0..count).map(move |at| &cells[at * size..][..size]))
    }

    /// The first bucket on the way of `key` that holds it or `is_end`, and whether it holds it.
    fn probe(&self, key: &[K], is_end: impl Fn(&[K]) -> bool) -> Result<(usize, bool)> {
        ensure!(!self.is_marker(key), "the empty key and the deleted key cannot be used: {key:?}");
        let (held, buckets) = (self.keys.elements::<K>()?, self.buckets());
        let mut bucket = fingerprint(key) as usize;
        for step in 0..buckets {
            bucket = bucket.wrapping_add(step) & (buckets - 1);
            let found = &held[bucket * key.len()..][..key.len()];
            if found == key || is_end(found) {
                return Ok((bucket, found == key));
            }
        }
        bail!(Internal, "the table has no empty bucket")
    }

    fn find(&self, key: &[K]) -> Result<Option<usize>> {
        let (bucket, is_there) = self.probe(key, |found| found == self.empty)?;
        Ok(is_there.then_some(bucket))
    }

    fn set_key(&mut self, bucket: usize, key: &[K]) -> Result<()> {
        let cells = self.keys.elements_mut::<K>()?[bucket * key.len()..].iter_mut();
        cells.zip(key).try_for_each(|(cell, part)| part.detached().map(|part| *cell = part))
    }

    /// Inserts without growing. What came before a refused key stays.
    fn put(&mut self, keys: &Tensor, values: &Tensor, skips_markers: bool) -> Result<()> {
        let mut rows = Vec::new();
        let result = self.split(keys)?.try_for_each(|key| {
            if skips_markers && self.is_marker(key) {
                rows.push(-1);
                return Ok(());
            }
            let (bucket, is_there) = self.probe(key, |found| self.is_marker(found))?;
            if !is_there {
                self.set_key(bucket, key)?;
                self.len += 1;
            }
            rows.push(bucket as i64);
            Ok(())
        });
        set_rows(&mut self.values, &rows, values).and(result)
    }
}

fn fingerprint<K: Key>(key: &[K]) -> u64 {
    let combine = |hash: u64, part: &K| {
        let spread = (hash << 10).wrapping_add(hash >> 4).wrapping_add(0x9e37_79b9_7f4a_7800);
        hash ^ part.fingerprint().wrapping_add(spread)
    };
    if let [only] = key { only.fingerprint() } else { key.iter().fold(0, combine) }
}

impl<K: Key> Store for Dense<K> {
    fn key_dims(&self) -> &[usize] {
        &self.key_dims
    }

    fn len(&self) -> usize {
        self.len
    }

    fn values(&self) -> &Tensor {
        &self.values
    }

    fn locate(&self, keys: &Tensor) -> Result<Vec<i64>> {
        self.split(keys)?.map(|key| Ok(self.find(key)?.map_or(-1, |row| row as i64))).collect()
    }

    fn insert(&mut self, keys: &Tensor, values: &Tensor) -> Result<()> {
        // Every key counts as a new one.
        let needed = self.len + self.split(keys)?.count();
        let mut sizes = std::iter::successors(Some(self.buckets()), |size| size.checked_mul(2));
        let buckets = sizes.find(|&size| needed as f32 <= size as f32 * self.max_load);
        let buckets =
            buckets.ok_or_else(|| error!(ResourceExhausted, "no room for {needed} keys"))?;
        if buckets > self.buckets() {
            let mut larger = self.emptied(buckets)?;
            larger.put(&self.keys, &self.values, true)?;
            *self = larger;
        }
        self.put(keys, values, false)
    }

    fn remove(&mut self, keys: &Tensor) -> Result<()> {
        let Some(deleted) = self.deleted.clone() else {
            bail!(Unimplemented, "a table that has no deleted key cannot remove entries");
        };
        for key in self.split(keys)? {
            if let Some(bucket) = self.find(key)? {
                self.set_key(bucket, &deleted)?;
                self.len -= 1;
            }
        }
        Ok(())
    }

    fn import(&mut self, keys: &Tensor, values: &Tensor) -> Result<()> {
        let ([buckets, _], given) = (keys.with_rank()?, values.dims());
        let dims = [buckets, self.values.dims()[1]];
        ensure!(given == dims, "the values must have shape {dims:?}, not {given:?}");
        ensure!(buckets > 0, "a dense table needs at least one bucket");
        let len = self.split(keys)?.filter(|key| !self.is_marker(key)).count();
        (self.keys, self.values, self.len) =
            (keys.clone().into_private()?, values.clone().into_private()?, len);
        Ok(())
    }

    fn export(&self, _: &Context<'_>) -> Result<[Tensor; 2]> {
        Ok([self.keys.clone(), self.values.clone()])
    }
}
