//! The registry's row for an op that a plugin has defined or has kernels for.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_core::{DType, Result, bail};
use weir_graph::signature::catalog;
use weir_graph::{Library, Node};
use weir_op::{Effects, Functions, Kernel, Op, Registry};

use crate::kernels::{Registration, choose, registrations};
use crate::ops::shapes;

/// Brings the row up to date. Kernels may be registered before their op, which then has none yet.
pub fn refresh(registry: &Registry, name: &str) {
    static REFRESHING: Mutex<()> = Mutex::new(());
    let _turn = REFRESHING.lock();
    let Some(signature) = catalog::find(name) else { return };
    let mut row = match registry.find_own(name) {
        Some(&own) => own,
        None => Op::new(&signature.name, shapes, |node| chosen(node, Library::default()))
            .with_effects_of(effects),
    }
    .or_functional(kernel);
    if registrations(name).any(|it| it.code.is_async()) {
        row = row.blocking();
    }
    (row.is_shareable, row.reads_input_names) = (is_shareable, true);
    registry.add(row);
}

/// Never `None`: a plugin does not expect its kernel to run while a graph is built or optimized.
fn effects(node: &Node) -> Effects {
    let takes_resource = node.inputs().iter().any(|port| port.dtype == DType::Resource);
    match Effects::assumed(node) {
        Effects::None if !takes_resource => Effects::Volatile,
        _ => Effects::Writes,
    }
}

fn is_shareable(node: &Node) -> bool {
    let is_plain = |it: &Registration| !it.code.is_async();
    effects(node) == Effects::Volatile && choose(node).is_some_and(is_plain)
}

fn kernel(node: &Node, functions: &Arc<dyn Functions>) -> Result<Kernel> {
    // Our own kernels have priority 0 and no label.
    let is_outranked =
        !label(node).is_empty() || choose(node).is_some_and(|it| it.def.priority >= 0);
    match functions.registry().find_own(node.op()).filter(|_| !is_outranked) {
        Some(Op { functional_kernel: Some(own), .. }) => own(node, functions),
        Some(own) => (own.kernel)(node),
        None => chosen(node, functions.library().clone()),
    }
}

fn chosen(node: &Node, library: Library) -> Result<Kernel> {
    let Some(registration) = choose(node) else {
        bail!(NotFound, "no kernel has been registered for {} with {}", node.op(), node.attrs());
    };
    registration.kernel(node, library)
}

/// That of the kernel which the node asks for.
pub fn label(node: &Node) -> &str {
    node.attr("_kernel").unwrap_or_default()
}
