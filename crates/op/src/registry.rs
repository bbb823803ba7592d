//! What the runtime is handed: the ops that can run, and the passes that make them faster.

use std::sync::atomic::AtomicBool;

use rustc_hash::FxHashMap;
use weir_core::{Arena, Bytes, Ledger, MAX_RANK, PartialShape, Result, Sandbox, bail};
use weir_graph::{Attrs, Fact, Library, Node};
use weir_kernels::FloatMode;

use crate::program::Pass;
use crate::{Context, Effects, Kernel, Op, shape};

/// What a kernel may allocate to compute a fact.
const FOLDING_BYTES: usize = 64 << 20;

pub struct Registry {
    ops: FxHashMap<&'static str, Op>,
    passes: Vec<Box<dyn Pass>>,
    /// The rows of plugins, of which the latest counts, also before one of our own.
    added: Ledger<Op>,
    rewriters: Ledger<Box<dyn Rewriter>>,
}

/// A plugin that optimizes whole graphs.
pub trait Rewriter: Send + Sync {
    /// Gives the GraphDef to run in place of `graph_def`. `fetched` names the tensors and nodes that
    /// are asked for, and `kept` the nodes that must remain.
    fn rewrite(&self, graph_def: &Bytes, fetched: &[String], kept: &[String]) -> Result<Bytes>;
}

impl Registry {
    pub fn new(ops: impl IntoIterator<Item = Op>, passes: Vec<Box<dyn Pass>>) -> Self {
        let (ops, (added, rewriters)) =
            (ops.into_iter().map(|op| (op.name, op)), Default::default());
        Self { ops: ops.collect(), passes, added, rewriters }
    }

    /// Plans and kernels that have been made stay as they are.
    pub fn add(&self, op: Op) {
        self.added.add(op.name, op);
    }

    pub fn add_rewriter(&self, rewriter: Box<dyn Rewriter>) {
        self.rewriters.add("", rewriter);
    }

    /// In the order that they run.
    pub fn rewriters(&self) -> impl Iterator<Item = &dyn Rewriter> {
        self.rewriters.all("").map(|rewriter| &**rewriter)
    }

    /// In the order that they run.
    pub fn passes(&self) -> &[Box<dyn Pass>] {
        &self.passes
    }

    pub fn find(&self, name: &str) -> Option<&Op> {
        self.added.all(name).last().or_else(|| self.find_own(name))
    }

    /// Like [`Self::find`], as if there were no plugins.
    pub fn find_own(&self, name: &str) -> Option<&Op> {
        self.ops.get(name)
    }

    pub fn kernel(&self, node: &Node) -> Result<Kernel> {
        let Some(op) = self.find(node.op()) else { bail!(Unimplemented, "no kernel for {node}") };
        (op.kernel)(node)
    }

    /// The kernel of an op with these attributes, for one op to be made of another.
    pub fn kernel_of(&self, op: &str, attrs: Attrs) -> Result<Kernel> {
        self.kernel(&Node::new(op.into(), Library::default().signature(op)?, attrs)?)
    }

    /// Our own, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &Op> {
        self.ops.values()
    }

    pub fn effects(&self, node: &Node) -> Effects {
        self.find(node.op()).map_or_else(|| Effects::assumed(node), |op| op.effects(node))
    }

    /// The facts of a node's outputs. Small outputs of known inputs are computed.
    pub fn infer(&self, node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        let op = self.find(node.op());
        let mut facts = op.map_or(shape::unknown as _, |op| op.shape)(node, inputs)?;
        if facts.len() != node.outputs().len() {
            bail!(Internal, "the shape function gave {} facts", facts.len());
        }
        for (fact, port) in facts.iter_mut().zip(node.outputs()) {
            fact.dtype = port.dtype;
            // No run gets this far, and a chain of nodes could double the rank or a size at each.
            let sizes = fact.shape.dims().unwrap_or_default();
            if sizes.len() > MAX_RANK || sizes.iter().any(|&size| size > Some(isize::MAX as usize))
            {
                fact.shape = PartialShape::UNKNOWN;
            }
        }
        Ok(op.and_then(|op| evaluate(op, node, inputs, &facts)).unwrap_or(facts))
    }
}

/// A kernel's error is left for the run that reaches it. So are strings, whose shape does not tell
/// their size.
fn evaluate(op: &Op, node: &Node, inputs: &[&Fact], outputs: &[Fact]) -> Option<Vec<Fact>> {
    let is_small = |fact: &Fact| {
        fact.dtype.is_plain()
            && fact.shape.element_count().is_some_and(|count| count <= Fact::MAX_ELEMENTS)
    };
    let is_worthwhile = !inputs.is_empty()
        && inputs.iter().all(|input| input.value().is_some())
        && outputs.iter().all(is_small)
        && outputs.iter().any(|output| output.value().is_none())
        && op.effects(node) == Effects::None;
    if !is_worthwhile {
        return None;
    }
    // Nobody has said yet whether the graph is trusted, and some kernels read files.
    let sandbox = Sandbox::current().unwrap_or_else(|| Sandbox::new(FOLDING_BYTES, None));
    let _held = (FloatMode::enter(), sandbox.enter());
    let mut arena = Arena::default();
    let mut context = Context::detached(&mut arena);
    // Nobody could stop a long loop here, so it ends where it first looks for an interruption.
    let is_cancelled = AtomicBool::new(true);
    context.interruptions.is_cancelled = Some(&is_cancelled);
    let tensors = inputs.iter().filter_map(|input| input.value().cloned());
    Some((op.kernel)(node).ok()?.call(&context, tensors).ok()?.iter().map(Fact::of).collect())
}
