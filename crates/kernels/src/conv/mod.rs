//! Two-dimensional convolution of NHWC images.

mod direct;
pub(crate) mod geometry;
mod winograd;

use crate::epilogue::{Epilogue, Target};
use crate::gemm::pack::{Panels, pack};
use crate::gemm::{Matrix, blocks};
use crate::memory::{Buffer, OutOfMemory, product};
use crate::pool::Pool;
use crate::simd::{Simd, with_simd};
use direct::Patches;
use geometry::Geometry;
pub use geometry::{Images, Padding, Window};
use winograd::Scheme;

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
}

/// A filter, rearranged once for many convolutions.
#[derive(Debug)]
pub struct PackedFilter {
    shape: FilterShape,
    winograd: Option<Scheme>,
    /// Packed matrices: one for each group, or for each point of a Winograd tile.
    values: Buffer,
    /// What is read in place of padding.
    zeros: Buffer,
}

impl PackedFilter {
    /// Packs `filter`, which is `[height, width, input_channels / groups, output_channels]` (HWIO).
    ///
    /// `expected_output` is the likely `[batch, height, width]` of the output. It only selects the
    /// method, and the filter works on any size. Without it, a large image is assumed.
    /// A single pixel selects the direct method, which is also the cheapest to pack.
    pub fn new(
        filter: &[f32],
        shape: FilterShape,
        expected_output: Option<[usize; 3]>,
    ) -> Result<PackedFilter, OutOfMemory> {
        let FilterShape { window, input_channels, output_channels, groups } = shape;
        let divides = |channels: usize| groups > 0 && channels.is_multiple_of(groups);
        assert!(divides(input_channels) && divides(output_channels), "groups must divide channels");
        assert_eq!(filter.len(), product([shape.depth(), output_channels]), "wrong filter length");
        let winograd = Scheme::choose(&shape, expected_output.unwrap_or([1, 28, 28]));
        let values = with_simd!(V => match winograd {
            Some(scheme) => scheme.pack::<V>(filter, &shape),
            None => pack_groups::<V>(filter, &shape),
        })?;
        let zeros =
            Buffer::zeroed(filter.len().min(product([window.size[1], input_channels / groups])))?;
        Ok(PackedFilter { shape, winograd, values, zeros })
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
    let mut values = Buffer::zeroed(product([shape.groups, group_len]))?;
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
    let FilterShape { window, input_channels, output_channels, .. } = filter.shape;
    assert_eq!(input.channels, input_channels, "the filter is for another number of channels");
    let geometry = Geometry::new(input, &window, padding, out, output_channels);
    if out.is_empty() {
        return Ok(());
    }
    let target =
        Target::new(out, [geometry.output_pixels(), output_channels], output_channels, epilogue);
    // SAFETY: The shapes were checked above, and `out` is borrowed throughout.
    with_simd!(V => unsafe {
        match filter.winograd {
            Some(scheme) => return scheme.convolve::<V>(pool, &geometry, filter, &target),
            None => convolve_groups::<V>(pool, &geometry, filter, &target),
        }
    });
    Ok(())
}

/// # Safety
/// The geometry and the target are those of a convolution with this filter.
unsafe fn convolve_groups<V: Simd>(
    pool: &Pool,
    geometry: &Geometry,
    filter: &PackedFilter,
    target: &Target,
) {
    let FilterShape { window, input_channels, output_channels, groups } = filter.shape;
    let (pixels, depth) = (geometry.output_pixels(), filter.shape.depth());
    let (channels, columns) = (input_channels / groups, output_channels / groups);
    let same_size = [geometry.down, geometry.across].iter().all(|axis| axis.input == axis.output);
    let pointwise = window.size == [1, 1] && window.strides == [1, 1] && same_size && depth > 0;
    let convolve = |group: usize| {
        let (panels, target) =
            (filter.panels::<V>(group, depth, columns), target.skip_columns(group * columns));
        let channels = group * channels..(group + 1) * channels;
        // SAFETY: Either left-hand side has a row of `depth` values for each output pixel, and
        // each group has its own columns.
        unsafe {
            if pointwise {
                let rows = Matrix::new(geometry.input.values, pixels, input_channels)
                    .slice_columns(channels);
                blocks::multiply::<V>(pool, &rows, pixels, panels, &target);
            } else {
                let rows = Patches { geometry: *geometry, channels, zeros: &filter.zeros };
                blocks::multiply::<V>(pool, &rows, pixels, panels, &target);
            }
        }
    };
    if groups < 2 * pool.threads() {
        (0..groups).for_each(convolve);
    } else {
        let cycles = blocks::cycles::<V>(pixels, depth, columns);
        pool.for_ranges(groups, cycles, |groups| groups.for_each(convolve));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_grow_with_the_image() {
        let window = Window { size: [3, 3], strides: [1, 1], dilations: [1, 1] };
        for channels in [64, 128, 512] {
            let shape = FilterShape {
                window,
                input_channels: channels,
                output_channels: channels,
                groups: 1,
            };
            let chosen = [1, 7, 64].map(|side| Scheme::choose(&shape, [1, side, side]));
            assert_eq!(chosen, [None, Some(Scheme::TwoByTwo), Some(Scheme::FourByFour)]);
        }
    }
}
