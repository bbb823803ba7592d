//! The functions that a graph can call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weir_core::{Result, ResultExt, ensure, error};

use crate::foreign::not_registered;
use crate::signature::catalog;
use crate::{Attr, Function, Signature};

/// Functions by name. A clone is a cheap snapshot.
#[derive(Clone, Default)]
pub struct Library {
    functions: Arc<BTreeMap<String, Arc<Function>>>,
    /// See [`Self::size`].
    size: usize,
    /// By function, the name of the one that gives its gradient.
    gradients: Arc<BTreeMap<String, String>>,
}

impl Library {
    pub fn find(&self, name: &str) -> Option<&Arc<Function>> {
        self.functions.get(name)
    }

    pub fn get(&self, name: &str) -> Result<&Arc<Function>> {
        self.find(name).ok_or_else(|| error!(NotFound, "there is no function '{name}'"))
    }

    /// The functions and their nodes, counted together.
    pub fn size(&self) -> usize {
        self.size
    }

    /// In order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Arc<Function>> {
        self.functions.values()
    }

    /// The functions among `names`, and those that they may call at any depth.
    pub fn reachable(&self, mut names: Vec<String>) -> Result<Vec<Arc<Function>>> {
        let mut reached = BTreeMap::new();
        while let Some(name) = names.pop() {
            let Some(function) = self.find(&name) else { continue };
            if reached.insert(name, function.clone()).is_some() {
                continue;
            }
            for def in &function.def().node_def {
                names.push(def.op.clone());
                for value in def.attr.values().filter(|value| Attr::holds_functions(value)) {
                    let place = || format!("node '{}' of function '{}'", def.name, function.name());
                    Attr::from_proto(value).within(place)?.add_function_names(&mut names);
                }
            }
        }
        Ok(reached.into_values().collect())
    }

    /// The name of each function that has a gradient function, and the name of that.
    pub fn gradients(&self) -> &BTreeMap<String, String> {
        &self.gradients
    }

    /// Adding the same function again changes nothing.
    pub fn add(&mut self, function: Arc<Function>) -> Result<()> {
        self.check(&function)?;
        if self.find(function.name()).is_none() {
            self.size += function.size();
            Arc::make_mut(&mut self.functions).insert(function.name().into(), function);
        }
        Ok(())
    }

    /// Adds both functions, or neither.
    pub fn add_with_gradient(
        &mut self,
        function: Arc<Function>,
        gradient: Arc<Function>,
    ) -> Result<()> {
        self.check(&function)?;
        self.check(&gradient)?;
        check_same(&gradient, Some(&function).filter(|other| other.name() == gradient.name()))?;
        self.set_gradient(function.name(), gradient.name())?;
        self.add(function)?;
        self.add(gradient)
    }

    pub(crate) fn set_gradient(&mut self, function: &str, gradient: &str) -> Result<()> {
        if let Some(known) = self.gradients.get(function) {
            ensure!(
                known == gradient,
                "Cannot assign gradient function '{gradient}' to '{function}' because it already \
                 has gradient function '{known}'"
            );
        }
        Arc::make_mut(&mut self.gradients).insert(function.into(), gradient.into());
        Ok(())
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        ensure!(self.find(name).is_some(), "there is no function '{name}' to remove");
        let removed = Arc::make_mut(&mut self.functions).remove(name);
        self.size -= removed.as_deref().map_or(0, Function::size);
        Arc::make_mut(&mut self.gradients).remove(name);
        Ok(())
    }

    fn check(&self, function: &Function) -> Result<()> {
        let name = function.name();
        ensure!(catalog::find(name).is_none(), "function '{name}' has the name of an op");
        check_same(function, self.find(name))
    }

    /// The signature of what a node's `op` field names: an op, or one of these functions.
    pub fn signature(&self, op: &str) -> Result<Arc<Signature>> {
        match catalog::find(op).or_else(|| self.find(op).map(|function| function.signature())) {
            Some(signature) => Ok(signature.clone()),
            None => Err(not_registered(&[op])),
        }
    }

    /// Checks that every one of `ops` has a signature, and lists all that do not.
    pub(crate) fn check_ops<'a>(&self, ops: impl Iterator<Item = &'a str>) -> Result<()> {
        let is_unknown = |op: &&str| catalog::find(op).is_none() && self.find(op).is_none();
        let unknown: BTreeSet<_> = ops.filter(is_unknown).collect();
        if unknown.is_empty() { Ok(()) } else { Err(not_registered(&Vec::from_iter(unknown))) }
    }
}

fn check_same(function: &Function, namesake: Option<&Arc<Function>>) -> Result<()> {
    let is_same = namesake.is_none_or(|other| other.def() == function.def());
    ensure!(is_same, "another function is named '{}'", function.name());
    Ok(())
}
