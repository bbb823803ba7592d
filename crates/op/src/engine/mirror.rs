//! Padding an axis with its own mirror image.

use weir_core::{Result, ensure, try_filled};
use weir_graph::Node;

#[derive(Clone, Copy)]
pub struct Mirror {
    /// 1 if the edge itself is left out of the image, and otherwise 0.
    skipped: usize,
}

impl Mirror {
    /// Reads the `mode`.
    pub fn of(node: &Node) -> Result<Self> {
        Ok(Self { skipped: usize::from(node.attr::<&str>("mode")? == "REFLECT") })
    }

    pub fn check(self, dim: usize, margin @ [before, after]: [usize; 2]) -> Result<()> {
        let fits = before.max(after) + self.skipped <= dim;
        ensure!(fits, "paddings {margin:?} are too wide to mirror an axis of size {dim}");
        Ok(())
    }

    /// For each position of the padded axis, the one among `dim` that it shows.
    pub fn positions(self, dim: usize, margin @ [before, after]: [usize; 2]) -> Result<Vec<i64>> {
        self.check(dim, margin)?;
        let left = (self.skipped..self.skipped + before).rev();
        let sources = left.chain(0..dim).chain((0..dim - self.skipped).rev());
        let mut positions = try_filled(0i64, before + dim + after)?;
        positions.iter_mut().zip(sources).for_each(|(position, source)| *position = source as i64);
        Ok(positions)
    }
}
