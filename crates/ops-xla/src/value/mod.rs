//! A StableHLO tensor, as a term and a way to look at it.
//!
//! JAX broadcasts every operand to its full size, and transposes freely. Here those only change
//! the view. An elementwise op then works on the small tensors as they lie, which is also how
//! TensorFlow's exporters write it and how fusions expect it.

mod control;
mod elementwise;
mod layout;
mod lists;
mod moves;

use weir_core::{PartialShape, Result, ensure};
use weir_graph::Edge;

use crate::terms::Size;

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub core: Edge,
    /// For each axis of the core, the axis of the value that it holds, or none if its size is 1.
    /// Along any other axis, the value repeats.
    pub axes: Vec<Option<usize>>,
    pub dims: Vec<Size>,
}

impl Value {
    /// All of `core` as it is, which has these `dims`.
    pub fn whole(core: Edge, dims: Vec<Size>) -> Self {
        Self { core, axes: plain_axes(&dims), dims }
    }

    pub fn scalar(core: Edge) -> Self {
        Self::splat(core, Vec::new())
    }

    /// The scalar `core` in every place.
    pub fn splat(core: Edge, dims: Vec<Size>) -> Self {
        Self { core, axes: Vec::new(), dims }
    }

    pub fn rank(&self) -> usize {
        self.dims.len()
    }

    pub fn dims_at(&self, axes: &[usize]) -> Vec<Size> {
        axes.iter().map(|&axis| self.dims[axis]).collect()
    }

    /// The axes that are not among these, in order.
    pub fn other_axes(&self, axes: &[usize]) -> Vec<usize> {
        (0..self.rank()).filter(|axis| !axes.contains(axis)).collect()
    }

    /// The axes that the core holds, in its order.
    pub fn held(&self) -> Vec<usize> {
        self.axes.iter().flatten().copied().collect()
    }

    /// Where the core has those of `axes` that it holds, in its order.
    pub fn places(&self, axes: &[usize]) -> Vec<usize> {
        let is_wanted = |&place: &usize| self.axes[place].is_some_and(|axis| axes.contains(&axis));
        (0..self.axes.len()).filter(is_wanted).collect()
    }

    /// The same view of another core.
    pub fn with_core(&self, core: Edge) -> Self {
        Self { core, ..self.clone() }
    }

    /// Whether the core has fewer elements than the value.
    pub fn repeats(&self) -> bool {
        (0..self.rank()).any(|axis| self.dims[axis] != Size::ONE && !self.holds(axis))
    }

    pub fn holds(&self, axis: usize) -> bool {
        self.axes.contains(&Some(axis))
    }

    /// A value of `dims`, in which each of our axes has one of `places`, and which repeats along
    /// the others.
    pub fn placed(&self, places: &[usize], dims: Vec<Size>) -> Self {
        let axes = self.axes.iter().map(|axis| axis.map(|axis| places[axis])).collect();
        Self { core: self.core, axes, dims }
    }

    /// The value whose axes are ours in this `order`, which may leave out those of size 1.
    pub fn transposed(&self, order: &[usize]) -> Self {
        let place = |axis: &Option<usize>| order.iter().position(|&old| Some(old) == *axis);
        Self {
            core: self.core,
            axes: self.axes.iter().map(place).collect(),
            dims: self.dims_at(order),
        }
    }

    /// Undoes [`Self::transposed`], for an `order` of all axes.
    pub fn restored(&self, order: &[usize]) -> Self {
        let mut inverse = Vec::from_iter(0..order.len());
        inverse.sort_by_key(|&at| order[at]);
        self.transposed(&inverse)
    }

    /// With the sizes that its type declares.
    pub fn refined(mut self, shape: &PartialShape) -> Result<Self> {
        let known = Size::shape(&self.dims);
        ensure!(known.merge(shape).is_ok(), "expected shape {shape}, but got {known}");
        for (dim, declared) in self.dims.iter_mut().zip(shape.dims().unwrap_or_default()) {
            *dim = declared.map_or(*dim, |size| Size::of(size as i64));
        }
        self.axes
            .iter_mut()
            .for_each(|axis| _ = axis.take_if(|axis| self.dims[*axis] == Size::ONE));
        Ok(self)
    }

    /// The shape of `values`, which must agree except for scalars. Of sizes that are equal in a run
    /// it takes the earliest, which is the least likely to keep a large tensor alive.
    pub fn common_dims(values: &[&Self]) -> Result<Vec<Size>> {
        let mut shapes = values.iter().map(|value| &value.dims).filter(|dims| !dims.is_empty());
        let first = shapes.next().cloned().unwrap_or_default();
        shapes.try_fold(first, |a, b| {
            let shapes = [Size::shape(&a), Size::shape(b)];
            ensure!(shapes[0].merge(&shapes[1]).is_ok(), "the shapes {shapes:?} differ");
            Ok(a.iter().zip(b).map(|(&a, &b)| if a.open <= b.open { a } else { b }).collect())
        })
    }
}

fn plain_axes(dims: &[Size]) -> Vec<Option<usize>> {
    dims.iter().enumerate().map(|(axis, &dim)| (dim != Size::ONE).then_some(axis)).collect()
}
