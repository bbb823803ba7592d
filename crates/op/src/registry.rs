//! The ops that can run, by name.

use rustc_hash::FxHashMap;

use crate::Op;

#[derive(Default)]
pub struct Registry(FxHashMap<&'static str, Op>);

impl Registry {
    pub fn find(&self, name: &str) -> Option<&Op> {
        self.0.get(name)
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Op> {
        self.0.values()
    }
}

impl FromIterator<Op> for Registry {
    fn from_iter<I: IntoIterator<Item = Op>>(ops: I) -> Self {
        Self(ops.into_iter().map(|op| (op.name, op)).collect())
    }
}
