//! What a graph asks of shape inference, and how much work it allows for that.

use weir_core::{PartialShape, Result};

use crate::{Fact, Library, Node};

/// Shape inference, which needs to know the ops.
pub trait Infer {
    /// One fact for each of the node's outputs. `library` has the functions that it may call.
    fn infer(&self, node: &Node, inputs: &[&Fact], library: &Library) -> Result<Vec<Fact>>;

    /// The same for one of a graph's nodes, which share an allowance.
    fn infer_within(
        &self,
        node: &Node,
        inputs: &[&Fact],
        library: &Library,
        _allowance: &mut CallAllowance,
    ) -> Result<Vec<Fact>> {
        self.infer(node, inputs, library)
    }
}

/// How many nodes of functions inference may visit for all the calls of one graph. Many calls of a
/// huge function would otherwise take quadratic time. Once it is spent, calls get only their types.
#[derive(Clone, Copy, Default)]
pub struct CallAllowance {
    limit: usize,
    spent: usize,
}

impl CallAllowance {
    const FREE: usize = 1 << 20;
    const PER_NODE: usize = 16;

    /// For a graph that now has so many nodes, with those of its functions.
    pub(crate) fn resize(&mut self, nodes: usize) {
        self.limit = Self::FREE + Self::PER_NODE * nodes;
    }

    pub fn is_spent(&self) -> bool {
        self.spent > self.limit
    }

    pub fn spend(&mut self, nodes: usize) {
        self.spent += nodes;
    }
}

/// Infers only the types. For a node whose inputs are not all there yet, or make no sense.
pub(crate) struct TypesOnly;

impl Infer for TypesOnly {
    fn infer(&self, node: &Node, _: &[&Fact], _: &Library) -> Result<Vec<Fact>> {
        Ok(node.outputs().iter().map(|port| Fact::new(port.dtype, PartialShape::UNKNOWN)).collect())
    }
}
