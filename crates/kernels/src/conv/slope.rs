//! The slope of a small filter, straight from the images and the slope of their output.
//!
//! A tile of the filter stays in registers while the pixels of a band pass by, so nothing is copied.

use std::ops::Range;

use super::geometry::{Axis, Geometry, Images, Padding, Window};
use crate::isa::l2_bytes;
use crate::memory::product;
use crate::pool::{Pool, share};
use crate::simd::{Simd, vectorized, with_simd};

/// The channels of a tile.
const MAX_CHANNELS: usize = 6;
/// Fewer pixels than this would not repay a pass over the filter.
const BAND_PIXELS: usize = 128;

struct Job<'a> {
    images: Images<'a>,
    slope: &'a [f32],
    outputs: usize,
    axes: [Axis; 2],
}

/// Adds to `filter` its slope, unless a matrix product would be faster. Says whether it did.
pub fn add_filter_slope(
    pool: &Pool,
    (images, window, padding): (Images, Window, Padding),
    slope: &[f32],
    filter: &mut [f32],
) -> bool {
    let depth = product([window.size[0], window.size[1], images.channels]);
    assert!(filter.len().is_multiple_of(depth), "wrong filter length");
    let outputs = filter.len() / depth.max(1);
    if outputs == 0 {
        return false;
    }
    let Geometry { down, across, .. } = Geometry::new(images, &window, padding, slope, outputs);
    let job = Job { images, slope, outputs, axes: [down, across] };
    with_simd!(V => {
        if slope.is_empty() || !outputs.is_multiple_of(V::LANES) || size_of_val(filter) > l2_bytes() / 2 {
            return false;
        }
        // Each part reads all the pixels, so there are no more parts than threads.
        let rows = depth.div_ceil(pool.threads());
        pool.for_rows(filter, rows * outputs, rows * slope.len() / (2 * V::LANES), |part, out| {
            vectorized!(V, job.add::<V>(part * rows, out))
        });
    });
    true
}

impl Job<'_> {
    /// `out` has the filter's rows from `first` on, each for one channel of one tap.
    #[inline(always)]
    fn add<V: Simd>(&self, first: usize, out: &mut [f32]) {
        let (channels, [down, across]) = (self.images.channels, self.axes);
        let (lines, end) = (self.images.batch * down.output, first + out.len() / self.outputs);
        let band = BAND_PIXELS.div_ceil(across.output);
        for lines in (0..lines).step_by(band).map(|top| top..lines.min(top + band)) {
            for tap in first / channels..end.div_ceil(channels) {
                let rows = first.max(tap * channels)..end.min((tap + 1) * channels);
                let tiles = rows.len().div_ceil(MAX_CHANNELS);
                for tile in (0..tiles).map(|index| share(rows.len(), tiles, index)) {
                    let row = rows.start + tile.start;
                    for column in (0..self.outputs).step_by(V::PANEL) {
                        let out = &mut out[(row - first) * self.outputs + column..];
                        let vectors = (self.outputs - column).min(V::PANEL) / V::LANES;
                        macro_rules! by_size {
                            ($($rows:literal)*) => {
                                match (tile.len(), vectors) {
                                    $(($rows, 1) => self.tile::<V, $rows, 1>(lines.clone(), row, column, out),
                                    ($rows, 2) => self.tile::<V, $rows, 2>(lines.clone(), row, column, out),
                                    ($rows, 3) if V::TILE_VECTORS > 2 => self.tile::<V, $rows, 3>(lines.clone(), row, column, out),
                                    ($rows, 4) if V::TILE_VECTORS > 2 => self.tile::<V, $rows, 4>(lines.clone(), row, column, out),)*
                                    _ => unreachable!("a tile has at most {MAX_CHANNELS} channels and a panel"),
                                }
                            };
                        }
                        by_size!(1 2 3 4 5 6);
                    }
                }
            }
        }
    }

    /// Adds what these lines of output contribute to `ROWS` channels of one tap, in `VECTORS` columns.
    #[inline(always)]
    fn tile<V: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        lines: Range<usize>,
        row: usize,
        column: usize,
        out: &mut [f32],
    ) {
        let (channels, outputs, [down, across]) = (self.images.channels, self.outputs, self.axes);
        let (tap_y, tap_x) = (row / channels / across.size, row / channels % across.size);
        let is_inside = |&x: &usize| across.position(x, tap_x) < across.input;
        let mut places = (0..across.output).filter(is_inside);
        let Some(left) = places.next() else { return };
        let (count, step) =
            (places.next_back().unwrap_or(left) - left + 1, across.stride * channels);
        let (mut image, mut y) = (lines.start / down.output, lines.start % down.output);
        let mut sums = [[V::splat(0.0); VECTORS]; ROWS];
        for line in lines {
            let source = down.position(y, tap_y);
            if source < down.input {
                let pixel =
                    (image * down.input + source) * across.input + across.position(left, tap_x);
                let xs = &self.images.values[pixel * channels + row % channels..]
                    [..(count - 1) * step + ROWS];
                let dys = &self.slope[(line * across.output + left) * outputs + column..]
                    [..(count - 1) * outputs + VECTORS * V::LANES];
                for at in 0..count {
                    // SAFETY: Both slices were cut to hold what the last pixel reads.
                    unsafe {
                        let (x, dy) = (xs.as_ptr().add(at * step), dys.as_ptr().add(at * outputs));
                        let mut slopes = [V::splat(0.0); VECTORS];
                        for (vector, slope) in slopes.iter_mut().enumerate() {
                            *slope = V::load(dy.add(vector * V::LANES));
                        }
                        for (channel, sums) in sums.iter_mut().enumerate() {
                            let x = V::splat(*x.add(channel));
                            for (sum, &slope) in sums.iter_mut().zip(&slopes) {
                                *sum = x.mul_add(slope, *sum);
                            }
                        }
                    }
                }
            }
            (image, y) = if y + 1 == down.output { (image + 1, 0) } else { (image, y + 1) };
        }
        for (channel, sums) in sums.into_iter().enumerate() {
            for (vector, sum) in sums.into_iter().enumerate() {
                let to = out[channel * outputs + vector * V::LANES..][..V::LANES].as_mut_ptr();
                // SAFETY: The slice holds one vector.
                unsafe { (V::load(to) + sum).store(to) };
            }
        }
    }
}
