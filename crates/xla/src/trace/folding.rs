//! Finds the elements of the arrays that XLA needs when it compiles, such as shapes and axes.
//!
//! Our own kernels compute them. If that takes an argument's elements, the executable serves only
//! calls with the same ones.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_core::{Arena, Result, Tensor, bail};
use weir_graph::Node;
use weir_op::{Context, Outputs, Registry};

use super::Argument;
use crate::hlo::{Array, Source};

/// What is larger is data, and compiling again for each new value of it would never pay.
const MAX_ELEMENTS: usize = 1 << 12;

pub struct Folder {
    pub registry: &'static Registry,
    arguments: Vec<Argument>,
    /// By array, like `values`.
    recipes: RefCell<FxHashMap<usize, Recipe>>,
    values: RefCell<FxHashMap<usize, Tensor>>,
    consulted: RefCell<Vec<usize>>,
}

/// An output of a pure op.
struct Recipe {
    node: Arc<Node>,
    inputs: Vec<usize>,
    output: usize,
}

impl Folder {
    pub fn new(registry: &'static Registry, arguments: &[Argument]) -> Self {
        let (recipes, values, consulted) = Default::default();
        Self { registry, arguments: arguments.to_vec(), recipes, values, consulted }
    }

    pub fn note(&self, array: Array<'_>, node: &Arc<Node>, inputs: &[Array<'_>], output: usize) {
        let inputs = inputs.iter().map(|input| input.id).collect();
        self.recipes.borrow_mut().insert(array.id, Recipe { node: node.clone(), inputs, output });
    }

    /// The elements, if they need no finding.
    pub fn known(&self, array: Array<'_>) -> Option<Tensor> {
        match array.source() {
            Some(Source::Constant(tensor)) => Some(tensor),
            _ => self.values.borrow().get(&array.id).cloned(),
        }
    }

    pub fn value(&self, wanted: Array<'_>) -> Result<Tensor> {
        let (recipes, array) = (self.recipes.borrow(), |id| Array { id, ..wanted });
        let (mut needed, mut pending) = (BTreeSet::new(), vec![wanted.id]);
        while let Some(id) = pending.pop() {
            if self.known(array(id)).is_some() || !needed.insert(id) {
                continue;
            }
            let is_reachable = recipes.contains_key(&id) || array(id).source().is_some();
            if !is_reachable || array(id).len() > MAX_ELEMENTS {
                bail!(Unimplemented, "XLA needs a constant where an input depends on the data");
            }
            pending.extend(recipes.get(&id).into_iter().flat_map(|recipe| &recipe.inputs));
        }
        // An array is younger than all that it is made of.
        for id in needed {
            let value = match array(id).source() {
                Some(Source::Input(index)) => {
                    self.consulted.borrow_mut().push(index);
                    self.arguments[index].value.as_ref().map(Tensor::copy).transpose()?
                }
                _ => {
                    let Recipe { node, inputs, output } = &recipes[&id];
                    let inputs = inputs.iter().filter_map(|&input| self.known(array(input)));
                    self.run(node, inputs.collect())?.into_iter().nth(*output)
                }
            };
            self.values.borrow_mut().extend(value.map(|value| (id, value)));
        }
        self.known(wanted).ok_or_else(|| weir_core::error!(Internal, "a constant was not found"))
    }

    /// Runs the kernel of a pure op.
    pub fn run(&self, node: &Node, inputs: Vec<Tensor>) -> Result<Outputs> {
        self.registry.kernel(node)?.call(&Context::detached(&mut Arena::default()), inputs)
    }

    /// The arguments whose elements have been read.
    pub fn consulted(&self) -> Vec<usize> {
        self.consulted.take()
    }
}
