//! Work that combines many elements: reductions, windows, products and sorting.

use weir_core::DType;

use super::{Array, Type, ints, is_signed, list};

/// GPUs would otherwise multiply `f32` with a shorter fraction.
const PRECISION: &str =
    "precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Combiner {
    Add,
    Multiply,
    Max,
    Min,
    /// The second of the two.
    Replace,
}

/// How a window moves along one axis.
#[derive(Clone, Copy)]
pub struct Window {
    pub size: usize,
    pub stride: usize,
    pub margins: [i64; 2],
    /// The distance between its taps.
    pub dilation: usize,
    /// The distance at which the input's elements are set from each other.
    pub spacing: usize,
}

impl Window {
    pub const POINT: Self = Self { size: 1, stride: 1, margins: [0; 2], dilation: 1, spacing: 1 };

    /// How many places it has on an axis of this size.
    fn places(&self, size: usize) -> usize {
        let span = |count: usize, gap: usize| (count * gap).saturating_sub(gap - 1) as i64;
        let room = span(size, self.spacing) + self.margins[0] + self.margins[1];
        usize::try_from(room - span(self.size, self.dilation))
            .map_or(0, |room| room / self.stride + 1)
    }

    /// The attributes for the strides and the margins.
    fn movement(windows: &[Self]) -> String {
        let strides = ints("window_strides", windows.iter().map(|window| window.stride));
        let margins = list(windows.iter().map(|window| format!("{:?}", window.margins)));
        format!("{strides}, padding = dense<[{margins}]> : tensor<{}x2xi64>", windows.len())
    }

    fn extent(windows: &[Self]) -> String {
        let sizes = ints("window_dimensions", windows.iter().map(|window| window.size));
        format!("{sizes}, {}", Self::movement(windows))
    }
}

impl Combiner {
    /// The scalar that changes nothing when it is combined with an element of `array`.
    pub fn identity(self, array: Array<'_>) -> Array<'_> {
        let (module, dtype) = (array.module, array.dtype());
        let spare_bits = 64usize.saturating_sub(8 * dtype.width());
        match self {
            Self::Max if dtype.is_float() => module.number(dtype, f64::NEG_INFINITY),
            Self::Min if dtype.is_float() => module.number(dtype, f64::INFINITY),
            Self::Max if is_signed(dtype) => module.number(dtype, i64::MIN >> spare_bits),
            Self::Min if is_signed(dtype) => module.number(dtype, i64::MAX >> spare_bits),
            Self::Min => module.number(dtype, u64::MAX >> spare_bits),
            Self::Multiply => module.number(dtype, 1),
            Self::Add | Self::Max | Self::Replace => module.number(dtype, 0),
        }
    }

    pub(super) fn region(self, array: Array<'_>) -> String {
        array.module.lambda(vec![array.shaped(&[]); 2], |pair| {
            let (a, b) = (pair[0], pair[1]);
            vec![match self {
                Self::Add => a + b,
                Self::Multiply => a * b,
                Self::Max => a.max(b),
                Self::Min => a.min(b),
                Self::Replace => b,
            }]
        })
    }
}

impl<'m> Array<'m> {
    pub fn reduce(self, combiner: Combiner, axes: &[usize]) -> Self {
        if axes.is_empty() {
            return self;
        }
        let (operands, regions) = ([self, combiner.identity(self)], [combiner.region(self)]);
        let result = self.shaped(&self.dims_without(axes));
        self.module.emit("reduce", &operands, &ints("dimensions", axes), &regions, vec![result])[0]
    }

    pub fn sum(self, axes: &[usize]) -> Self {
        self.reduce(Combiner::Add, axes)
    }

    /// Whether every element is true.
    pub fn all(self) -> Self {
        self.reduce(Combiner::Min, &Vec::from_iter(0..self.rank()))
    }

    /// Combines the elements in each place of a window, which has a [`Window`] for each axis.
    pub fn pool(self, combiner: Combiner, windows: &[Window]) -> Self {
        let dims: Vec<_> =
            windows.iter().zip(self.dims()).map(|(window, size)| window.places(size)).collect();
        let (operands, regions) = ([self, combiner.identity(self)], [combiner.region(self)]);
        let result = vec![self.shaped(&dims)];
        self.module.emit("reduce_window", &operands, &Window::extent(windows), &regions, result)[0]
    }

    /// Adds each of `slopes` at the first largest element in its place of the window.
    pub fn unpool(self, slopes: Self, windows: &[Window]) -> Self {
        let keeps_first = |pair: &[Self]| vec![pair[0].compare("GE", pair[1])];
        let regions = [
            self.module.lambda(vec![self.shaped(&[]); 2], keeps_first),
            Combiner::Add.region(self),
        ];
        let (operands, result) = ([self, slopes, Combiner::Add.identity(self)], vec![self.of()]);
        self.module.emit(
            "select_and_scatter",
            &operands,
            &Window::extent(windows),
            &regions,
            result,
        )[0]
    }

    /// Slides `filter`, of shape `[spatial.., input, output]`, over images whose channels come last.
    /// `groups` splits the channels, and the batch.
    pub fn convolve(self, filter: Self, windows: &[Window], groups: [usize; 2]) -> Self {
        let (images, rank) = (self.dims(), windows.len());
        let mut dims = vec![images[0] / groups[1]];
        dims.extend(windows.iter().zip(&images[1..]).map(|(window, &size)| window.places(size)));
        dims.push(filter.dims()[rank + 1]);
        let spatial = list(0..rank);
        let attributes = [
            format!(
                "dimension_numbers = #stablehlo.conv<[b, {spatial}, f]x[{spatial}, i, o]->[b, {spatial}, f]>"
            ),
            format!(
                "feature_group_count = {} : i64, batch_group_count = {} : i64",
                groups[0], groups[1]
            ),
            ints("lhs_dilation", windows.iter().map(|window| window.spacing)),
            ints("rhs_dilation", windows.iter().map(|window| window.dilation)),
            Window::movement(windows),
            PRECISION.into(),
        ];
        self.module.emit_one(
            "convolution",
            &[self, filter],
            &attributes.join(", "),
            self.shaped(&dims),
        )
    }

    /// Sums products over the `summed` pairs of axes. The `batch` pairs come first in the result,
    /// then the other axes of `self`, then those of `other`.
    pub fn dot(self, other: Self, batch: &[[usize; 2]], summed: &[[usize; 2]]) -> Self {
        let side =
            |pairs: &[[usize; 2]], side: usize| Vec::from_iter(pairs.iter().map(|pair| pair[side]));
        let [left, right] = [0, 1].map(|index| (side(batch, index), side(summed, index)));
        let mut dims: Vec<_> = left.0.iter().map(|&axis| self.dims()[axis]).collect();
        dims.extend(self.dims_without(&[&left.0[..], &left.1].concat()));
        dims.extend(other.dims_without(&[&right.0[..], &right.1].concat()));
        let attributes = format!(
            "dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = {:?}, \
             rhs_batching_dimensions = {:?}, lhs_contracting_dimensions = {:?}, \
             rhs_contracting_dimensions = {:?}>, {PRECISION}",
            left.0, right.0, left.1, right.1
        );
        self.module.emit_one("dot_general", &[self, other], &attributes, self.shaped(&dims))
    }

    /// The elements along the last axis from the largest down, and their int32 positions. Equal
    /// ones keep their order, and NaN counts as largest.
    pub fn sorted(self) -> [Self; 2] {
        let (dims, last) = (self.dims(), self.rank() - 1);
        let positions = self.module.iota(DType::I32, &dims, last);
        let [element, position] = [self.shaped(&[]), Type::new(DType::I32, &[])];
        let precedes = |all: &[Self]| {
            vec![all[0].compare("GT", all[1]) | (all[0].is_nan() & !all[1].is_nan())]
        };
        let regions = [self
            .module
            .lambda(vec![element.clone(), element, position.clone(), position], precedes)];
        let attributes = format!("dimension = {last} : i64, is_stable = true");
        let results = vec![self.of(), positions.of()];
        let sorted = self.module.emit("sort", &[self, positions], &attributes, &regions, results);
        [sorted[0], sorted[1]]
    }

    fn dims_without(self, axes: &[usize]) -> Vec<usize> {
        let kept = self.dims().into_iter().enumerate().filter(|(axis, _)| !axes.contains(axis));
        kept.map(|(_, size)| size).collect()
    }
}
