//! Rearranging elements in ways that the shapes fix.

use std::ops::Range;

use weir_core::DType;

use super::{Array, Module, Operand, Type, ints};

impl Module {
    /// An array whose elements are their positions along `axis`.
    pub fn iota(&self, dtype: DType, dims: &[usize], axis: usize) -> Array<'_> {
        self.emit_one(
            "iota",
            &[],
            &format!("iota_dimension = {axis} : i64"),
            Type::new(dtype, dims),
        )
    }

    pub fn concatenate<'m>(&'m self, parts: &[Array<'m>], axis: usize) -> Array<'m> {
        let mut dims = parts[0].dims();
        dims[axis] = parts.iter().map(|part| part.dims()[axis]).sum();
        self.emit_one(
            "concatenate",
            parts,
            &format!("dimension = {axis} : i64"),
            parts[0].shaped(&dims),
        )
    }

    /// Joins arrays of one shape along a new axis.
    pub fn stack<'m>(&'m self, parts: &[Array<'m>], axis: usize) -> Array<'m> {
        self.concatenate(&Vec::from_iter(parts.iter().map(|part| part.expand(axis))), axis)
    }
}

impl<'m> Array<'m> {
    pub fn reshape(self, dims: &[usize]) -> Self {
        self.moved("reshape", &[], "", dims, self.dims() == dims)
    }

    pub fn flatten(self) -> Self {
        self.reshape(&[self.len()])
    }

    /// With a new axis of size 1.
    pub fn expand(self, axis: usize) -> Self {
        let mut dims = self.dims();
        dims.insert(axis, 1);
        self.reshape(&dims)
    }

    /// Repeated to fill `dims`, whose last axes are its own.
    pub fn broadcast(self, dims: &[usize]) -> Self {
        self.spread(dims, dims.len() - self.rank()..dims.len())
    }

    /// Repeated to fill `dims`, among which its own axes are `axes`.
    pub fn spread(self, dims: &[usize], axes: impl IntoIterator<Item = usize>) -> Self {
        let attribute = ints("broadcast_dimensions", axes);
        self.moved("broadcast_in_dim", &[], &attribute, dims, self.dims() == dims)
    }

    pub fn transpose(self, order: &[usize]) -> Self {
        let old = self.dims();
        let dims: Vec<_> = order.iter().map(|&axis| old[axis]).collect();
        self.moved("transpose", &[], &ints("permutation", order), &dims, order.is_sorted())
    }

    /// With the other axes in their old order.
    pub fn move_axis(self, from: usize, to: usize) -> Self {
        let mut order: Vec<_> = (0..self.rank()).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.transpose(&order)
    }

    pub fn reverse(self, axes: &[usize]) -> Self {
        self.moved("reverse", &[], &ints("dimensions", axes), &self.dims(), axes.is_empty())
    }

    /// Along each axis, `counts` elements from `starts` on, `strides` apart.
    pub fn slice(self, starts: &[usize], counts: &[usize], strides: &[usize]) -> Self {
        let limit = |axis: usize| match counts[axis] {
            0 => starts[axis],
            count => starts[axis] + (count - 1) * strides[axis] + 1,
        };
        let limits = ints("limit_indices", (0..self.rank()).map(limit));
        let attributes = [ints("start_indices", starts), limits, ints("strides", strides)];
        self.moved("slice", &[], &attributes.join(", "), counts, self.dims() == counts)
    }

    /// The part within `range` along one axis.
    pub fn narrow(self, axis: usize, range: Range<usize>) -> Self {
        let (mut starts, mut counts) = (vec![0; self.rank()], self.dims());
        (starts[axis], counts[axis]) = (range.start, range.len());
        self.slice(&starts, &counts, &vec![1; self.rank()])
    }

    /// The part at `index` along one axis, without that axis.
    pub fn at(self, axis: usize, index: usize) -> Self {
        let mut dims = self.dims();
        dims.remove(axis);
        self.narrow(axis, index..index + 1).reshape(&dims)
    }

    /// For each axis, how many of `value` go before, after and between the elements. A negative
    /// margin drops elements.
    pub fn pad(self, value: impl Operand<'m>, margins: &[[i64; 3]]) -> Self {
        let size = |(&size, &[before, after, between]): (&usize, &[i64; 3])| {
            (before + after + size as i64 + size.saturating_sub(1) as i64 * between) as usize
        };
        let dims: Vec<_> = self.dims().iter().zip(margins).map(size).collect();
        let names = ["edge_padding_low", "edge_padding_high", "interior_padding"];
        let attributes =
            [0, 1, 2].map(|side| ints(names[side], margins.iter().map(|all| all[side])));
        let is_same = margins.iter().all(|margins| *margins == [0; 3]);
        self.moved("pad", &[value.beside(self)], &attributes.join(", "), &dims, is_same)
    }

    /// The inverse of [`Self::slice`]: zeros of shape `dims`, with these elements in their places.
    pub fn unslice(self, dims: &[usize], starts: &[usize], strides: &[usize]) -> Self {
        let margins = |(axis, &count): (usize, &usize)| {
            let (start, between) = (starts[axis] as i64, strides[axis] as i64 - 1);
            let covered = count as i64 + count.saturating_sub(1) as i64 * between;
            [start, dims[axis] as i64 - start - covered, between]
        };
        self.pad(0.0, &Vec::from_iter(self.dims().iter().enumerate().map(margins)))
    }

    fn moved(
        self,
        op: &str,
        others: &[Self],
        attributes: &str,
        dims: &[usize],
        is_same: bool,
    ) -> Self {
        if is_same {
            return self;
        }
        self.module.emit_one(op, &[&[self], others].concat(), attributes, self.shaped(dims))
    }
}
