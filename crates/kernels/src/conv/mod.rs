//! Two-dimensional convolution of NHWC images.

mod direct;
pub(crate) mod geometry;
mod slope;
pub mod stack;
mod winograd;

use std::sync::OnceLock;

use crate::epilogue::{Epilogue, Target};
use crate::gemm::blocks::{self, Rows};
use crate::gemm::pack::{Panels, pack};
use crate::gemm::{Matrix, multiply_unpacked};
use crate::memory::{Buffer, FirstFailure, OutOfMemory, product};
use crate::pool::Pool;
use crate::simd::{Simd, with_simd};
use direct::Patches;
use geometry::Geometry;
pub use geometry::{Images, Padding, Window};
pub use slope::add_filter_slope;

/// Everything about a convolution that does not depend on the size of the images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FilterShape {
    pub window: Window,
    /// The channels of the images, over all groups.
    pub input_channels: usize,
    /// The channels of the output, over all groups.
    pub output_channels: usize,
    pub groups: usize,
}

impl FilterShape {
    /// The number of products in each result.
    fn depth(&self) -> usize {
        product([self.window.size[0], self.window.size[1], self.input_channels / self.groups])
    }

    fn assert_fits(&self, filter: &[f32]) {
        let FilterShape { input_channels, output_channels, groups, .. } = *self;
        let divides = |channels: usize| groups > 0 && channels.is_multiple_of(groups);
        assert!(divides(input_channels) && divides(output_channels), "groups must divide channels");
        assert_eq!(filter.len(), product([self.depth(), output_channels]), "wrong filter length");
    }

    /// What is read in place of padding.
    fn zeros(&self) -> Result<Buffer, OutOfMemory> {
        let row = product([self.window.size[1], self.input_channels / self.groups]);
        Buffer::zeroed(row.min(product([self.depth(), self.output_channels])))
    }
}

/// A filter, rearranged once for many convolutions.
#[derive(Debug)]
pub struct PackedFilter {
    shape: FilterShape,
    /// A packed matrix for each group.
    values: Buffer,
    zeros: Buffer,
    /// The form that Winograd's method may keep.
    transformed: OnceLock<Option<Buffer>>,
}

impl PackedFilter {
    /// Packs `filter`, which is `[height, width, input_channels / groups, output_channels]` (HWIO).
    pub fn new(filter: &[f32], shape: FilterShape) -> Result<PackedFilter, OutOfMemory> {
        shape.assert_fits(filter);
        let values = with_simd!(V => pack_groups::<V>(filter, &shape))?;
        Ok(PackedFilter { shape, values, zeros: shape.zeros()?, transformed: OnceLock::new() })
    }

    pub fn shape(&self) -> &FilterShape {
        &self.shape
    }

    /// One of the packed matrices.
    fn panels<V: Simd>(&self, index: usize, depth: usize, columns: usize) -> Panels<'_> {
        Panels::new::<V>(&self.values[index * Panels::len::<V>(depth, columns)..], depth, columns)
    }
}

fn pack_groups<V: Simd>(filter: &[f32], shape: &FilterShape) -> Result<Buffer, OutOfMemory> {
    let (depth, columns) = (shape.depth(), shape.output_channels / shape.groups);
    let group_len = Panels::len::<V>(depth, columns);
    let mut values = Buffer::to_fill(product([shape.groups, group_len]))?;
    let filter = Matrix::new(filter, depth, shape.output_channels);
    for (group, out) in values.chunks_exact_mut(group_len.max(1)).enumerate() {
        pack::<V>(filter.slice_columns(group * columns..(group + 1) * columns), out);
    }
    Ok(values)
}

/// Convolves zero-padded images, and writes NHWC images of [`Window::output_size`] to `out`.
///
/// Where Winograd's method is used, an infinite or NaN input spoils every result in its tile of
/// up to 4 by 4 pixels, and not only those whose window holds it.
pub fn conv2d(
    pool: &Pool,
    input: Images,
    filter: &PackedFilter,
    padding: Padding,
    out: &mut [f32],
    epilogue: &Epilogue,
) -> Result<(), OutOfMemory> {
    convolve(pool, input, Weights::Packed(filter), padding, out, epilogue)
}

/// [`conv2d`] with an HWIO filter that is used only once.
pub fn conv2d_unpacked(
    pool: &Pool,
    input: Images,
    filter: &[f32],
    shape: FilterShape,
    padding: Padding,
    out: &mut [f32],
    epilogue: &Epilogue,
) -> Result<(), OutOfMemory> {
    shape.assert_fits(filter);
    let geometry = Geometry::new(input, &shape.window, padding, out, shape.output_channels);
    if with_simd!(V => winograd::pays::<V>(&shape, &geometry, false)) {
        return conv2d(pool, input, &PackedFilter::new(filter, shape)?, padding, out, epilogue);
    }
    convolve(pool, input, Weights::Plain(filter, shape, &shape.zeros()?), padding, out, epilogue)
}

#[derive(Clone, Copy)]
enum Weights<'a> {
    Packed(&'a PackedFilter),
    /// With their shape, and its zeros.
    Plain(&'a [f32], FilterShape, &'a [f32]),
}

impl Weights<'_> {
    fn shape_and_zeros(&self) -> (FilterShape, &[f32]) {
        match *self {
            Weights::Packed(filter) => (filter.shape, &filter.zeros),
            Weights::Plain(_, shape, zeros) => (shape, zeros),
        }
    }

    /// # Safety
    /// `left` has a row of the filter's depth for each of the `pixels`, and `target` is the
    /// group's part of the output.
    unsafe fn multiply<V: Simd>(
        self,
        pool: &Pool,
        left: &impl Rows,
        pixels: usize,
        group: usize,
        target: &Target,
    ) -> Result<(), OutOfMemory> {
        let (shape, _) = self.shape_and_zeros();
        let (depth, columns) = (shape.depth(), shape.output_channels / shape.groups);
        // SAFETY: The caller's promises are passed on.
        unsafe {
            match self {
                Weights::Packed(filter) => {
                    blocks::multiply::<V>(
                        pool,
                        left,
                        pixels,
                        filter.panels::<V>(group, depth, columns),
                        target,
                    );
                    Ok(())
                }
                Weights::Plain(values, ..) => {
                    let right = Matrix::new(values, depth, shape.output_channels)
                        .slice_columns(group * columns..(group + 1) * columns);
                    multiply_unpacked::<V>(pool, left, pixels, right, target)
                }
            }
        }
    }
}

fn convolve(
    pool: &Pool,
    input: Images,
    weights: Weights,
    padding: Padding,
    out: &mut [f32],
    epilogue: &Epilogue,
) -> Result<(), OutOfMemory> {
    let (FilterShape { window, input_channels, output_channels, .. }, _) =
        weights.shape_and_zeros();
    assert_eq!(input.channels, input_channels, "the filter is for another number of channels");
    let geometry = Geometry::new(input, &window, padding, out, output_channels);
    if out.is_empty() {
        return Ok(());
    }
    let target =
        Target::new(out, [geometry.output_pixels(), output_channels], output_channels, epilogue);
    // SAFETY: The shapes were checked above, and `out` is borrowed throughout.
    with_simd!(V => unsafe {
        match weights {
            Weights::Packed(filter) if winograd::pays::<V>(&filter.shape, &geometry, true) => {
                winograd::convolve::<V>(pool, &geometry, filter, &target)
            }
            _ => convolve_groups::<V>(pool, &geometry, weights, &target),
        }
    })
}

/// # Safety
/// The geometry and the target are those of a convolution with these weights.
unsafe fn convolve_groups<V: Simd>(
    pool: &Pool,
    geometry: &Geometry,
    weights: Weights,
    target: &Target,
) -> Result<(), OutOfMemory> {
    let (shape, zeros) = weights.shape_and_zeros();
    let FilterShape { window, input_channels, output_channels, groups } = shape;
    let (pixels, depth) = (geometry.output_pixels(), shape.depth());
    let (channels, columns) = (input_channels / groups, output_channels / groups);
    let same_size = [geometry.down, geometry.across].iter().all(|axis| axis.input == axis.output);
    let pointwise = window.size == [1, 1] && window.strides == [1, 1] && same_size && depth > 0;
    let failure = FirstFailure::default();
    let convolve = |group: usize| {
        let target = target.skip_columns(group * columns);
        let channels = group * channels..(group + 1) * channels;
        // SAFETY: Either left-hand side has a row of `depth` values for each output pixel, and
        // each group has its own columns.
        failure.note(unsafe {
            if pointwise {
                let rows = Matrix::new(geometry.input.values, pixels, input_channels)
                    .slice_columns(channels);
                weights.multiply::<V>(pool, &rows, pixels, group, &target)
            } else {
                let rows = Patches { geometry: *geometry, channels, zeros };
                weights.multiply::<V>(pool, &rows, pixels, group, &target)
            }
        })
    };
    if groups < 2 * pool.threads() {
        (0..groups).for_each(convolve);
    } else {
        let cycles = blocks::cycles::<V>(pixels, depth, columns);
        pool.for_ranges(groups, cycles, |groups| groups.for_each(convolve));
    }
    failure.into_result()
}
