//! The gradients of picking slices, from tensors and from variables alike.

use weir_core::DType;
use weir_graph::Attr;

use super::{Call, Term, apply};

/// Marks an `UnsortedSegmentSum` that makes a whole gradient of some rows, a vector of their int64
/// indices, and the number of all rows. Whoever can use those three never needs it computed.
pub const ROWS_MARK: &str = "_weir_rows";

impl<'a> Term<'a> {
    /// The gradient of `source`, given this one of its slices at `indices` along `axis`. The first
    /// `batch` axes of the source and of the indices correspond. Neither number is negative.
    pub fn ungather(self, source: Self, indices: Self, axis: Self, batch: Self) -> Self {
        if axis.fact().int() == Some(0) {
            let rows = match indices.static_shape().rank() {
                Some(1) => self,
                _ => {
                    let count = Self::pack([indices.size()]);
                    self.reshape(Self::join(&[count, source.shape().onward(1)]))
                }
            };
            let parts = [rows, indices.flattened().cast(DType::I64), source.dim(0)];
            return Call::new("UnsortedSegmentSum", parts)
                .with(ROWS_MARK, Attr::Bool(true))
                .output();
        }
        // Seen as [batch, outer, axis, inner], the source is one row for each of the first three.
        let shape = source.shape();
        let batches = shape.before(batch).product(0);
        let outer = shape.before(axis).onward(batch).product(0);
        let (size, inner) = (shape.gather(axis, 0), shape.onward(axis + 1).product(0));
        let (picks, one) = (indices.shape().onward(batch).product(0), self.scalar(1));
        let starts = ((batches * outer).range() * size).reshape(Self::pack([batches, outer, one]));
        let rows = starts + indices.cast(DType::I32).reshape(Self::pack([batches, one, picks]));
        let slices = self.reshape(Self::pack([batches, outer, picks, inner]));
        slices.segment_sum(rows, batches * outer * size).reshape(shape)
    }

    /// Like [`Self::ungather`], for `GatherNd`.
    pub fn ungather_nd(self, source: Self, indices: Self) -> Self {
        apply("ScatterNd", [indices, self, source.shape().cast(indices.dtype())])
    }

    /// This axis of `x` as an int32 that counts from the start.
    pub fn axis_of(self, x: Self) -> Self {
        match self.fact().int().and_then(|axis| i32::try_from(axis).ok()) {
            Some(axis @ 0..) => self.scalar(axis),
            _ => self.cast(DType::I32).floor_mod(x.rank()),
        }
    }
}
