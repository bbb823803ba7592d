//! Cuts a graph into one part for each task.
//!
//! `place` gives each node a device. `open` replaces each call, branch or loop that reaches into
//! several tasks with its nodes, until none is left. `cut` puts a `_Send` and a `_Recv` on each edge
//! between devices, and `encode` writes a part as a graph or as a function.

mod cut;
mod encode;
mod flat;
mod open;
mod place;

pub use cut::{Part, address};
pub use encode::{GraphPart, Port};
pub use flat::Flat;
pub use open::callees;
pub use place::Placer;
use weir_core::{Result, bail};
use weir_graph::NodeId;

/// Calls that reach into several tasks may nest this deep.
const MAX_NESTING: usize = 64;

impl Flat<'_> {
    /// `root` is a call that is opened even if it could stay whole.
    pub fn split(mut self, placer: &Placer<'_>, mut root: Option<NodeId>) -> Result<Vec<Part>> {
        for _ in 0..MAX_NESTING {
            let needed = self.needed();
            let placement = placer.place(&self, &needed)?;
            let is_wide = |&id: &NodeId| Some(id) == root || placer.is_wide(&self, id, &placement);
            let wide = Vec::from_iter(needed.iter().copied().filter(is_wide));
            if wide.is_empty() {
                return cut::cut(self, &needed, placement.agreed()?, placer.devices);
            }
            self.open(&wide, root.take())?;
        }
        bail!(
            Unimplemented,
            "functions that span tasks cannot recurse, or nest over {MAX_NESTING} deep"
        )
    }
}
