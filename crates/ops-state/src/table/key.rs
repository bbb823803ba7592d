//! The types of a table's keys.

use std::fmt::Debug;
use std::hash::Hash;

use weir_core::{Bytes, Element, Result, try_copied};
use weir_op::text::murmur;

pub trait Key: Element + Debug + Eq + Hash {
    /// TensorFlow's hash, which decides the layout of a dense table.
    fn fingerprint(&self) -> u64;

    /// A copy that keeps nothing else alive.
    fn detached(&self) -> Result<Self> {
        Ok(self.clone())
    }
}

impl Key for i32 {
    fn fingerprint(&self) -> u64 {
        *self as u64
    }
}

impl Key for i64 {
    fn fingerprint(&self) -> u64 {
        *self as u64
    }
}

impl Key for Bytes {
    fn fingerprint(&self) -> u64 {
        murmur(self)
    }

    fn detached(&self) -> Result<Self> {
        try_copied(self).map(Self::from)
    }
}
