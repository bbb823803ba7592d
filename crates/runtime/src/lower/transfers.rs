//! `Send` and `Recv`, which join the parts of a graph that run apart.
//!
//! Both run even on a branch that is not taken, since the other side waits to learn that.

use std::sync::Arc;

use weir_core::{DType, PartialShape, Result, Tensor};
use weir_graph::{Fact, Node};
use weir_op::program::{Action, ValueId};
use weir_op::rendezvous::key_prefix;
use weir_op::text::murmur;
use weir_op::{Effects, Kernel};

use super::{Lowering, unknown_outputs};

/// On a `Recv` whose tensor lies on no branch, which lets the steps after it be fused.
pub const ALWAYS_LIVE: &str = "_weir_always_live";

impl Lowering<'_> {
    pub(super) fn send(
        &mut self,
        node: &Arc<Node>,
        mut inputs: Vec<ValueId>,
        guards: Vec<ValueId>,
    ) -> Result<Vec<ValueId>> {
        inputs.extend(self.iteration);
        let action = Action::Send(key_prefix(node)?.into());
        Ok(self.step(action, node, Effects::Writes, inputs, guards, Vec::new()))
    }

    pub(super) fn receive(&mut self, node: &Arc<Node>) -> Result<Vec<ValueId>> {
        let (action, inputs) = (Action::Receive(key_prefix(node)?.into()), self.iteration);
        let facts = unknown_outputs(node);
        Ok(self.step(action, node, Effects::Writes, Vec::from_iter(inputs), Vec::new(), facts))
    }

    /// Iteration 0 of the frame that `enter` leads into. Its number is the one that TensorFlow
    /// derives, because the tasks of a cluster must agree on it.
    pub(super) fn first_iteration(&mut self, enter: &Arc<Node>) -> Result<ValueId> {
        let name = murmur(enter.attr::<&str>("frame_name")?.as_bytes());
        let kernel = Kernel::new(move |_, inputs| {
            let outer = if inputs.is_empty() { &[0, 0] } else { inputs[0].elements::<u64>()? };
            Tensor::new(&[2], &[combine(outer[0], combine(outer[1], name)), 0])
        });
        let outer = Vec::from_iter(self.iteration);
        Ok(self.bookkeeping(enter, kernel, outer, vec![iteration_fact()])[0])
    }

    pub(super) fn next_iteration(&mut self, node: &Arc<Node>, current: ValueId) -> ValueId {
        let kernel = Kernel::new(|_, inputs| {
            let current = inputs[0].elements::<u64>()?;
            Tensor::new(&[2], &[current[0], current[1] + 1])
        });
        self.bookkeeping(node, kernel, vec![current], vec![iteration_fact()])[0]
    }
}

pub(super) fn iteration_fact() -> Fact {
    Fact::new(DType::U64, PartialShape::known(&[2]))
}

fn combine(a: u64, b: u64) -> u64 {
    a ^ b.wrapping_add(0x9e37_79b9_7f4a_7800).wrapping_add(a << 10).wrapping_add(a >> 4)
}
