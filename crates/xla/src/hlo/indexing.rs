//! Reading and writing at positions that are only known in a run. XLA reads the nearest element
//! for a position outside an array, and drops a scattered write to one.

use std::ops::Range;

use super::{Array, Combiner, ints, list};

impl<'m> Array<'m> {
    /// The block of shape `dims` at `starts`, which are scalars of one type.
    pub fn block(self, starts: &[Self], dims: &[usize]) -> Self {
        let operands = [&[self], starts].concat();
        self.module.emit_one(
            "dynamic_slice",
            &operands,
            &ints("slice_sizes", dims),
            self.shaped(dims),
        )
    }

    pub fn with_block(self, starts: &[Self], block: Self) -> Self {
        let operands = [&[self, block], starts].concat();
        self.module.emit_one("dynamic_update_slice", &operands, "", self.of())
    }

    /// The slices at `indices` along `axis`. The first `batch` axes of both arrays go together.
    pub fn take(self, axis: usize, indices: Self, batch: usize) -> Self {
        self.gather(axis..axis + 1, indices.expand(indices.rank()), batch)
    }

    /// Like [`Self::take`] along several axes, whose positions the last axis of `indices` lists.
    pub fn gather(self, axes: Range<usize>, indices: Self, batch: usize) -> Self {
        let (old, last) = (self.dims(), indices.rank() - 1);
        let dims = [&old[..axes.start], &indices.dims()[batch..last], &old[axes.end..]].concat();
        let offsets = (batch..axes.start).chain(axes.start + last - batch..dims.len());
        let size = |axis: usize| if axis < batch || axes.contains(&axis) { 1 } else { old[axis] };
        let (sizes, picked, batch) =
            (ints("slice_sizes", (0..old.len()).map(size)), list(axes.clone()), list(0..batch));
        let attributes = format!(
            "dimension_numbers = #stablehlo.gather<offset_dims = [{}], \
             collapsed_slice_dims = [{picked}], operand_batching_dims = [{batch}], \
             start_indices_batching_dims = [{batch}], start_index_map = [{picked}], \
             index_vector_dim = {last}>, {sizes}",
            list(offsets)
        );
        self.module.emit_one("gather", &[self, indices], &attributes, self.shaped(&dims))
    }

    /// Combines `updates` into the slices whose first positions the last axis of `indices` lists.
    pub fn scatter(self, indices: Self, updates: Self, combiner: Combiner) -> Self {
        let last = indices.rank() - 1;
        let picked = list(0..indices.dims()[last]);
        let attributes = format!(
            "scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [{}], \
             inserted_window_dims = [{picked}], scatter_dims_to_operand_dims = [{picked}], \
             index_vector_dim = {last}>",
            list(last..updates.rank())
        );
        let (operands, regions) = ([self, indices, updates], [combiner.region(self)]);
        self.module.emit("scatter", &operands, &attributes, &regions, vec![self.of()])[0]
    }
}
