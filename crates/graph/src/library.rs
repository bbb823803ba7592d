//! The functions that a graph can call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weir_core::{Result, bail, ensure, error};
use weir_proto::NodeDef;

use crate::signature::catalog;
use crate::{Function, Signature};

/// Functions by name. A clone is a cheap snapshot.
#[derive(Clone, Default)]
pub struct Library(Arc<BTreeMap<String, Arc<Function>>>);

impl Library {
    pub fn find(&self, name: &str) -> Option<&Arc<Function>> {
        self.0.get(name)
    }

    pub fn get(&self, name: &str) -> Result<&Arc<Function>> {
        self.find(name).ok_or_else(|| error!(NotFound, "there is no function '{name}'"))
    }

    /// In order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<Function>> {
        self.0.values()
    }

    /// Adding the same function again changes nothing.
    pub fn add(&mut self, function: Arc<Function>) -> Result<()> {
        let name = function.name();
        ensure!(catalog::find(name).is_none(), "function '{name}' has the name of an op");
        match self.find(name) {
            Some(known) => {
                ensure!(known.def() == function.def(), "another function is named '{name}'")
            }
            None => drop(Arc::make_mut(&mut self.0).insert(name.into(), function)),
        }
        Ok(())
    }

    /// The signature of what a node's `op` field names: an op, or one of these functions.
    pub fn signature(&self, op: &str) -> Result<Arc<Signature>> {
        match catalog::find(op).or_else(|| self.find(op).map(|function| function.signature())) {
            Some(signature) => Ok(signature.clone()),
            None => bail!(NotFound, "op type not registered: '{op}'"),
        }
    }

    /// Checks that every one of `nodes` has a signature, and lists all that do not.
    pub(crate) fn check_ops<'a>(&self, nodes: impl Iterator<Item = &'a NodeDef>) -> Result<()> {
        let is_unknown = |op: &&str| catalog::find(op).is_none() && self.find(op).is_none();
        let unknown: BTreeSet<_> = nodes.map(|node| node.op.as_str()).filter(is_unknown).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        bail!(
            NotFound,
            "op types not registered: '{}'. They are not part of TensorFlow 2.22: they come from \
             another package, a custom op library or a newer version",
            Vec::from_iter(unknown).join("', '")
        )
    }
}
