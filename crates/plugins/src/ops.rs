//! The ops of plugins.

use std::cell::RefCell;

use weir_core::{Ledger, PartialShape, Result};
use weir_graph::signature::catalog;
use weir_graph::{Fact, Node, Signature};
use weir_op::{Registry, shape};

use crate::{OpSpec, rows};

/// Gives a shape for each output of a node.
pub type ShapeRule = Box<dyn Fn(&Node, &[&Fact]) -> Result<Vec<PartialShape>> + Send + Sync>;

static RULES: Ledger<ShapeRule> = Ledger::new();

thread_local!(static RECORDED: RefCell<Option<Vec<&'static Signature>>> = const { RefCell::new(None) });

/// Without a `rule`, nothing is known of the shapes of the op's outputs.
pub fn register_op(registry: &Registry, spec: &OpSpec, rule: Option<ShapeRule>) -> Result<()> {
    let signature = catalog::add(spec.signature()?)?;
    if let Some(rule) = rule {
        RULES.add(&signature.name, rule);
    }
    rows::refresh(registry, &signature.name);
    RECORDED.with_borrow_mut(|recorded| recorded.iter_mut().for_each(|ops| ops.push(signature)));
    Ok(())
}

/// Runs `work`, and also gives the ops that it registered on this thread.
pub fn recording<T>(work: impl FnOnce() -> T) -> (T, Vec<&'static Signature>) {
    let outer = RECORDED.replace(Some(Vec::new()));
    (work(), RECORDED.replace(outer).unwrap_or_default())
}

pub fn shapes(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    match RULES.all(node.op()).next() {
        Some(rule) => Ok(rule(node, inputs)?.into_iter().map(Fact::from).collect()),
        None => shape::unknown(node, inputs),
    }
}
