//! Depthwise convolution of NHWC images: each channel has its own window of weights.

use std::ops::Range;

use crate::conv::geometry::{Geometry, Images, Padding, Window};
use crate::epilogue::{Epilogue, Target};
use crate::memory::{OutOfMemory, product, with_scratch};
use crate::pool::Pool;
use crate::simd::{Simd, for_each_vector, vectorized, with_simd};

/// Output pixels computed together. With a row of five weights they fit in 16 registers.
const RUN: usize = 7;

/// Convolves each channel of zero-padded images, and writes images of [`Window::output_size`].
///
/// `filter` is `[height, width, channels, multiplier]`, and needs no packing. Its length gives the
/// multiplier. The output has `channels * multiplier` channels.
pub fn depthwise_conv2d(
    pool: &Pool,
    input: Images,
    filter: &[f32],
    window: &Window,
    padding: Padding,
    out: &mut [f32],
    epilogue: &Epilogue,
) -> Result<(), OutOfMemory> {
    let per_multiple = product([window.size[0], window.size[1], input.channels]);
    assert!(filter.len().is_multiple_of(per_multiple), "wrong filter length");
    let multiplier = filter.len() / per_multiple.max(1);
    let channels = input.channels * multiplier;
    let geometry = Geometry::new(input, window, padding, out, channels);
    if out.is_empty() {
        return Ok(());
    }
    if multiplier > 1 {
        return with_scratch(product([input.values.len(), multiplier]), |repeated| {
            for (copies, &value) in repeated.chunks_exact_mut(multiplier).zip(input.values) {
                copies.fill(value);
            }
            let input = Images { values: repeated, channels, ..input };
            depthwise_conv2d(pool, input, filter, window, padding, out, epilogue)
        });
    }
    let target = Target::new(out, [geometry.output_pixels(), channels], channels, epilogue);
    let job = Depthwise { geometry, filter, target };
    with_simd!(V => {
        let row_cycles = product([geometry.across.output, filter.len()]) / V::LANES;
        // SAFETY: The shapes were checked above, and each task has its own rows.
        pool.for_ranges(geometry.output_rows(), row_cycles, |rows| unsafe { job.rows::<V>(rows) })
    });
    Ok(())
}

/// Its methods require that this thread may write the output rows that they are given.
#[derive(Clone, Copy)]
struct Depthwise<'a> {
    geometry: Geometry<'a>,
    filter: &'a [f32],
    target: Target,
}

impl Depthwise<'_> {
    unsafe fn rows<V: Simd>(&self, rows: Range<usize>) {
        let Geometry { input, across, .. } = self.geometry;
        for row in rows {
            // SAFETY: The caller vouches for the row, and the constants match the window.
            unsafe {
                match (across.size, across.stride, across.dilation) {
                    (3, 1, 1) => vectorized!(V, self.row_in_runs::<V, 3, 1>(row)),
                    (3, 2, 1) => vectorized!(V, self.row_in_runs::<V, 3, 2>(row)),
                    (5, 1, 1) => vectorized!(V, self.row_in_runs::<V, 5, 1>(row)),
                    (5, 2, 1) => vectorized!(V, self.row_in_runs::<V, 5, 2>(row)),
                    _ => vectorized!(V, self.row_by_pixel::<V>(row)),
                }
                self.target.activate::<V>(
                    row * across.output..(row + 1) * across.output,
                    0..input.channels,
                );
            }
        }
    }

    #[inline(always)]
    unsafe fn row_by_pixel<V: Simd>(self, row: usize) {
        let Geometry { input, down, across } = self.geometry;
        let (image, y) = (row / down.output, row % down.output);
        for x in 0..across.output {
            let (taps_down, taps_across, pixel) =
                (down.taps(y), across.taps(x), row * across.output + x);
            // SAFETY: The taps are inside the image and the filter, and the pixel is in the row.
            unsafe {
                for_each_vector!(V, input.channels, |lanes| {
                    let mut sum = V::zero();
                    for i in taps_down.clone() {
                        for j in taps_across.clone() {
                            let from = self.geometry.pixel(
                                image,
                                down.position(y, i),
                                across.position(x, j),
                            );
                            let value = V::load_up_to(from.add(lanes.start), lanes.len());
                            sum = value.mul_add(self.weights(i * across.size + j, &lanes), sum);
                        }
                    }
                    self.target.store([[sum]], pixel..pixel + 1, lanes);
                });
            }
        }
    }

    #[inline(always)]
    unsafe fn weights<V: Simd>(&self, tap: usize, lanes: &Range<usize>) -> V {
        let offset = tap * self.geometry.input.channels + lanes.start;
        // SAFETY: Callers pass a tap of the window and channels of the image.
        unsafe { V::load_up_to(self.filter.as_ptr().add(offset), lanes.len()) }
    }

    /// Loads each input once for all the windows of a run that hold it.
    #[inline(always)]
    unsafe fn row_in_runs<V: Simd, const WIDTH: usize, const STRIDE: usize>(self, row: usize) {
        let Geometry { input, down, across } = self.geometry;
        let (image, y) = (row / down.output, row % down.output);
        let (taps, span) = (down.taps(y), (RUN - 1) * STRIDE + WIDTH);
        for x in (0..across.output).step_by(RUN) {
            let (left, first) = (across.position(x, 0), row * across.output + x);
            let corner = self.geometry.pixel(image, down.position(y, taps.start), left);
            let count = RUN.min(across.output - x);
            // SAFETY: The taps and the flagged columns are inside the image, and the pixels are
            // in the row.
            unsafe {
                if count == RUN && left < input.width && left + span <= input.width {
                    for_each_vector!(V, input.channels, |lanes| {
                        let sums = self.run::<V, WIDTH, STRIDE>(corner, &taps, u32::MAX, &lanes);
                        self.target.store_column(sums, first..first + RUN, lanes);
                    });
                } else {
                    let flag =
                        |column| u32::from(left.wrapping_add(column) < input.width) << column;
                    let inside = (0..span).map(flag).sum();
                    for_each_vector!(V, input.channels, |lanes| {
                        let sums = self.run::<V, WIDTH, STRIDE>(corner, &taps, inside, &lanes);
                        self.target.store_column(sums, first..first + count, lanes);
                    });
                }
            }
        }
    }

    /// Sums a run of windows. `inside` has a bit for each input column that is not padding.
    #[inline(always)]
    unsafe fn run<V: Simd, const WIDTH: usize, const STRIDE: usize>(
        &self,
        corner: *const f32,
        taps: &Range<usize>,
        inside: u32,
        lanes: &Range<usize>,
    ) -> [V; RUN] {
        let Images { width, channels, .. } = self.geometry.input;
        let pitch = (width * channels).wrapping_mul(self.geometry.down.dilation);
        let (mut sums, mut line) = ([V::zero(); RUN], corner.wrapping_add(lanes.start));
        for tap in taps.clone() {
            let mut weights = [V::zero(); WIDTH];
            for (column, weight) in weights.iter_mut().enumerate() {
                // SAFETY: The tap is inside the window.
                *weight = unsafe { self.weights(tap * WIDTH + column, lanes) };
            }
            // Written out, because the compiler does not unroll so long a loop, and then keeps the
            // sums in memory.
            macro_rules! columns {
                ($($column:literal)*) => {$(
                    if $column < (RUN - 1) * STRIDE + WIDTH && inside >> $column & 1 != 0 {
                        // SAFETY: The caller flags only columns inside the image.
                        let value = unsafe { V::load_up_to(line.wrapping_add(channels * $column), lanes.len()) };
                        for (pixel, sum) in sums.iter_mut().enumerate() {
                            if let Some(&weight) = weights.get(usize::wrapping_sub($column, pixel * STRIDE)) {
                                *sum = value.mul_add(weight, *sum);
                            }
                        }
                    }
                )*};
            }
            const { assert!((RUN - 1) * STRIDE + WIDTH <= 17) };
            columns!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
            line = line.wrapping_add(pitch);
        }
        sums
    }
}
