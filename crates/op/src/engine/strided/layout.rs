//! Where the elements of an array lie among those of a tensor.

use smallvec::SmallVec;

#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    pub size: usize,
    /// In elements. Zero repeats an element, and a negative one walks backwards.
    pub stride: isize,
}

/// An array whose element `(i, j, ..)` is number `start + i * stride[0] + j * stride[1] + ..`.
/// The caller keeps it inside its tensor. The strides of an empty one mean nothing.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(super) start: usize,
    pub(super) axes: SmallVec<[Axis; 8]>,
}

impl Layout {
    /// All of a tensor of shape `dims`.
    #[inline]
    pub fn of(dims: &[usize]) -> Self {
        let mut layout = Self::repeated(dims);
        let mut stride = 1isize;
        for axis in layout.axes.iter_mut().rev() {
            axis.stride = stride;
            stride = stride.wrapping_mul(axis.size as isize);
        }
        layout
    }

    /// A tensor's first element at every position of shape `dims`.
    #[inline]
    pub fn repeated(dims: &[usize]) -> Self {
        Self { start: 0, axes: dims.iter().map(|&size| Axis { size, stride: 0 }).collect() }
    }

    pub fn dims(&self) -> weir_core::Dims {
        self.axes.iter().map(|axis| axis.size).collect()
    }

    /// Keeps `len` neighbouring positions of `axis`, from `start` on.
    #[inline]
    #[must_use]
    pub fn narrowed(mut self, axis: usize, start: usize, len: usize) -> Self {
        self.select(axis, start, len, 1);
        self
    }

    /// Keeps `len` positions of `axis`: `start`, `start + step` and so on.
    #[inline]
    pub fn select(&mut self, axis: usize, start: usize, len: usize, step: isize) {
        let stride = self.axes[axis].stride;
        // What wraps is never used: the start of an empty array, the step of a single position.
        self.start = self.start.wrapping_add_signed(stride.wrapping_mul(start as isize));
        self.axes[axis] = Axis { size: len, stride: stride.wrapping_mul(step) };
    }

    /// Axis `i` of the result is axis `order[i]`.
    #[must_use]
    pub fn permuted(&self, order: &[usize]) -> Self {
        Self { start: self.start, axes: order.iter().map(|&axis| self.axes[axis]).collect() }
    }

    /// Inserts an axis along which everything repeats `size` times.
    pub fn repeat(&mut self, axis: usize, size: usize) {
        self.axes.insert(axis, Axis { size, stride: 0 });
    }

    /// Keeps the positions where axes `kept` and `dropped`, which have one size, agree.
    pub fn diagonal(&mut self, kept: usize, dropped: usize) {
        self.axes[kept].stride = self.axes[kept].stride.wrapping_add(self.axes[dropped].stride);
        self.axes.remove(dropped);
    }

    /// Whether the elements follow each other in order.
    #[inline]
    pub(super) fn is_contiguous(&self) -> bool {
        let mut expected = 1;
        self.axes.iter().rev().filter(|axis| axis.size != 1).all(|axis| {
            axis.stride
                == std::mem::replace(&mut expected, axis.stride.wrapping_mul(axis.size as isize))
        })
    }
}
