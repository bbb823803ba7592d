//! Winograd's minimal filtering for 3 by 3 windows (Lavin and Gray, 2016).
//!
//! Tiles of the image and the filter are evaluated at 36 points, multiplied point by point (one
//! matrix product each, over the channels), and interpolated back to 4 by 4 pixels.
//!
//! A transformed filter is four times as large. So a large one is transformed as it is used, a
//! panel at a time, which is faster than fetching it from memory, and gives the same bits.

mod filter;
mod points;
mod tiles;

use std::ops::Range;

use filter::transform_row;
use points::{POINTS, SIDE};
use tiles::Tiles;

use super::geometry::Geometry;
use super::{FilterShape, PackedFilter};
use crate::epilogue::{Epilogue, Target};
use crate::gemm::pack::Panels;
use crate::gemm::tile::{MAX_ROWS, Segment, Strip, steps_per_prefetch};
use crate::gemm::{Matrix, blocks};
use crate::isa::l2_bytes;
use crate::memory::{FirstFailure, OutOfMemory, product, with_scratch};
use crate::pool::{Pool, share};
use crate::simd::{MAX_LANES, Simd, vectorized};

const GRID: usize = POINTS * POINTS;
/// A transformed filter of up to this many values is kept, once enough tiles have needed it.
const MAX_KEPT: usize = 1 << 18;
/// How many values of a panel are transformed at a time, for each point.
const PIECE: usize = 2048;
/// This many tiles repay reading or transforming a filter that is not in the cache.
const LARGE_BATCH: usize = 9 * MAX_ROWS;

pub(super) fn applies(shape: &FilterShape) -> bool {
    let FilterShape { window, input_channels, output_channels, groups } = *shape;
    let plain = window.size == [3, 3] && window.strides == [1, 1] && window.dilations == [1, 1];
    plain && groups == 1 && input_channels.min(output_channels) >= MAX_LANES
}

/// Whether this method should be faster than the direct one, which can do without packing.
pub(super) fn pays<V: Simd>(shape: &FilterShape, geometry: &Geometry, is_packed: bool) -> bool {
    // Each cost is in multiply-adds that take as long.
    const PACKING_A_WEIGHT: f64 = 30.0;
    const FETCHING_A_WEIGHT: f64 = 14.0;
    const TRANSFORMING_A_PIXEL: f64 = 14.0;
    // The second-level cache bounds this, so it does not speed up with the widest vectors.
    let transforming_a_weight = if V::LANES > 8 { 12.0 } else { 3.0 };
    let FilterShape { input_channels, output_channels, .. } = *shape;
    if !applies(shape) {
        return false;
    }
    let Geometry { input, down, across } = geometry;
    let tiles = product([input.batch, down.output.div_ceil(SIDE), across.output.div_ceil(SIDE)]);
    let (tiles, inputs, outputs) = (tiles as f64, input_channels as f64, output_channels as f64);
    let per_tile = 1.0 + TRANSFORMING_A_PIXEL * (inputs + outputs) / (inputs * outputs);
    let packing = if is_packed { 0.0 } else { 9.0 * PACKING_A_WEIGHT };
    let direct = 9.0 * (geometry.output_pixels() as f64).max(FETCHING_A_WEIGHT);
    GRID as f64 * (tiles * per_tile + transforming_a_weight) + packing < direct
}

/// # Safety
/// The geometry and the target are those of a convolution with this filter.
pub(super) unsafe fn convolve<V: Simd>(
    pool: &Pool,
    geometry: &Geometry,
    filter: &PackedFilter,
    target: &Target,
) -> Result<(), OutOfMemory> {
    let FilterShape { input_channels, output_channels, .. } = filter.shape;
    let job = Job { tiles: Tiles::new(geometry, &filter.zeros), filter };
    let (tiles, len) = (job.tiles.count(), product([GRID, input_channels, output_channels]));
    let kept = (len <= MAX_KEPT && tiles > 4 * MAX_ROWS)
        .then(|| filter.transformed.get_or_init(|| filter.transform::<V>().ok()).as_deref())
        .flatten();
    let cycles = blocks::cycles::<V>(tiles * GRID, input_channels, output_channels);
    let threads = pool.tasks_for(cycles).min(pool.threads());
    // A batch of tiles should fit in the cache, yet be large enough to repay reading the filter.
    let tile_bytes = GRID * input_channels.max(output_channels) * size_of::<f32>();
    let filter_is_cached = kept.is_some_and(|kept| size_of_val(kept) <= 2 * l2_bytes());
    let least = if filter_is_cached { 3 * MAX_ROWS } else { LARGE_BATCH };
    let mut batches = tiles.div_ceil((l2_bytes() / 4 / tile_bytes).max(least));
    // Threads that share tiles repeat their transform, but each reads only part of the filter.
    let panels = output_channels.div_ceil(V::PANEL);
    let shares_tiles =
        tiles < threads * if kept.is_some() { 4 * MAX_ROWS } else { LARGE_BATCH / 2 };
    let slices = if shares_tiles { (threads / batches).clamp(1, panels) } else { 1 };
    batches = batches.next_multiple_of(threads / slices).min(tiles);
    let failure = FirstFailure::default();
    pool.run(batches * slices, |task| {
        let (tiles, panels) =
            (share(tiles, batches, task / slices), share(panels, slices, task % slices));
        let columns = panels.start * V::PANEL..output_channels.min(panels.end * V::PANEL);
        // SAFETY: Each task has its own tiles or its own channels.
        failure.note(unsafe {
            match kept {
                Some(kept) => job.by_point::<V>(kept, tiles, columns, target),
                None => job.by_panel::<V>(tiles, columns, target),
            }
        });
    });
    failure.into_result()
}

/// Its methods require that this thread may write the output channels of the tiles that they get.
///
/// Each point has a slot of scratch space, with a row of whole vectors for each tile.
struct Job<'a> {
    tiles: Tiles<'a>,
    filter: &'a PackedFilter,
}

/// An odd number of cache lines spreads slots over the cache.
fn slot_len(rows: usize, width: usize) -> usize {
    (product([rows, width]).div_ceil(MAX_LANES) | 1).saturating_mul(MAX_LANES)
}

impl Job<'_> {
    /// Works with a filter that is transformed already.
    unsafe fn by_point<V: Simd>(
        &self,
        transformed: &[f32],
        tiles: Range<usize>,
        columns: Range<usize>,
        target: &Target,
    ) -> Result<(), OutOfMemory> {
        let FilterShape { input_channels, output_channels, .. } = self.filter.shape;
        let slot =
            slot_len(tiles.len(), input_channels.max(columns.len()).next_multiple_of(V::LANES));
        let weights = |point: usize| {
            let values = &transformed[point % GRID * (transformed.len() / GRID)..];
            Panels::new::<V>(values, input_channels, output_channels).slice_columns(columns.clone())
        };
        with_scratch(product([GRID + 1, slot]), |scratch| {
            self.read::<V>(tiles.clone(), &mut scratch[slot..]);
            // A point's products overwrite the previous point's inputs.
            for point in 0..GRID {
                let (products, inputs) = scratch[point * slot..].split_at_mut(slot);
                multiply::<V>(
                    inputs,
                    tiles.len(),
                    weights(point),
                    products,
                    weights(point + 1).start(),
                );
            }
            // SAFETY: The caller vouches for the results.
            unsafe { self.write::<V>(tiles, columns.clone(), &scratch[..GRID * slot], target) };
            Ok(())
        })
    }

    /// Transforms the filter on the way, in pieces that stay in the cache.
    unsafe fn by_panel<V: Simd>(
        &self,
        tiles: Range<usize>,
        columns: Range<usize>,
        target: &Target,
    ) -> Result<(), OutOfMemory> {
        let (rows, depth) = (tiles.len(), self.filter.shape.input_channels);
        let inputs_len = product([GRID, slot_len(rows, depth.next_multiple_of(V::LANES))]);
        let (products_len, weights_len) =
            (GRID * slot_len(rows, V::PANEL), POINTS * slot_len(1, PIECE));
        with_scratch(inputs_len.saturating_add(products_len + weights_len), |scratch| {
            let (inputs, rest) = scratch.split_at_mut(inputs_len);
            let (products, weights) = rest.split_at_mut(products_len);
            self.read::<V>(tiles.clone(), inputs);
            for first in columns.clone().step_by(V::PANEL) {
                let panel = first..columns.end.min(first + V::PANEL);
                self.multiply_panel::<V>(inputs, rows, panel.clone(), weights, products);
                // SAFETY: The caller vouches for the results.
                unsafe { self.write::<V>(tiles.clone(), panel, products, target) };
            }
            Ok(())
        })
    }

    /// Fills the slots of `products` for one panel. `weights` has a slot for a row of points.
    fn multiply_panel<V: Simd>(
        &self,
        inputs: &[f32],
        rows: usize,
        panel: Range<usize>,
        weights: &mut [f32],
        products: &mut [f32],
    ) {
        let (depth, piece) = (self.filter.shape.input_channels, PIECE / V::PANEL);
        let [stride, width] = [depth, panel.len()].map(|len| len.next_multiple_of(V::LANES));
        let (input_slot, product_slot) = (inputs.len() / GRID, products.len() / GRID);
        let (weight_slot, strips) = (weights.len() / POINTS, rows.div_ceil(MAX_ROWS));
        assert!(rows * stride <= input_slot && rows * width <= product_slot);
        let sums = Target::new(products, [rows, panel.len()], width, &Epilogue::default());
        let taps = self.filter.taps::<V>(panel.start);
        // Each point fetches a quarter of one tap of the next piece.
        let prefetch_step =
            (steps_per_prefetch::<V>() * V::PANEL * size_of::<f32>() / 4).div_ceil(strips);
        for top in (0..depth).step_by(piece) {
            let bottom = depth.min(top + piece);
            let next = if bottom < depth { bottom * V::PANEL } else { taps.len() };
            for point in 0..GRID {
                if point % POINTS == 0 {
                    transform_row::<V>(
                        taps,
                        top * width..bottom * width,
                        point / POINTS,
                        weights,
                        weight_slot,
                    );
                }
                let target = sums.moved_by(point * product_slot);
                let upcoming = next + point / 4 * depth * V::PANEL + point % 4 * PIECE / 4;
                for index in 0..strips {
                    let rows = share(rows, strips, index);
                    let left = inputs[point * input_slot + rows.start * stride + top..].as_ptr();
                    let starts = std::array::from_fn(|row| left.wrapping_add(row * stride));
                    let strip = Strip {
                        segments: &[Segment { rows: starts, len: bottom - top }],
                        rows,
                        panels: weights[point % POINTS * weight_slot..]
                            .as_ptr()
                            .wrapping_sub(top * width),
                        depth: 0,
                        first_depth: top,
                        target: &target,
                        upcoming: taps.as_ptr().wrapping_add(upcoming + index * PIECE / 4 / strips),
                        prefetch_step,
                    };
                    // SAFETY: The point's slots hold these rows, as asserted, and its weights hold
                    // the piece from `top` on, as `transform_row` checks.
                    unsafe { strip.run::<V>(0..panel.len()) };
                }
            }
        }
    }

    /// Fills a slot for each point.
    fn read<V: Simd>(&self, tiles: Range<usize>, slots: &mut [f32]) {
        let depth = self.filter.shape.input_channels.next_multiple_of(V::LANES);
        let (slot, start) = (slots.len() / GRID, slots.as_mut_ptr());
        assert!(tiles.len() * depth <= slot && tiles.end <= self.tiles.count());
        vectorized!(
            V,
            for (index, tile) in tiles.enumerate() {
                // SAFETY: Each slot has room for this row.
                unsafe { self.tiles.transform_input::<V>(tile, start.add(index * depth), slot) };
            }
        );
    }

    unsafe fn write<V: Simd>(
        &self,
        tiles: Range<usize>,
        columns: Range<usize>,
        slots: &[f32],
        target: &Target,
    ) {
        let (slot, width) = (slots.len() / GRID, columns.len().next_multiple_of(V::LANES));
        assert!(tiles.len() * width <= slot);
        let target = target.skip_columns(columns.start);
        vectorized!(
            V,
            for (index, tile) in tiles.enumerate() {
                let row = slots[index * width..].as_ptr();
                // SAFETY: Each slot holds this row, and the caller vouches for the results.
                unsafe {
                    self.tiles.transform_output::<V>(tile, row, slot, columns.len(), &target)
                };
            }
        );
    }
}

/// Multiplies the rows in one slot into another, and prefetches from `upcoming` meanwhile.
fn multiply<V: Simd>(
    inputs: &[f32],
    rows: usize,
    weights: Panels,
    products: &mut [f32],
    upcoming: *const f32,
) {
    let Panels { depth, columns, .. } = weights;
    let inputs = Matrix::strided(inputs, rows, depth, depth.next_multiple_of(V::LANES), 1);
    let width = columns.next_multiple_of(V::LANES);
    let products = Target::new(products, [rows, columns], width, &Epilogue::default());
    // SAFETY: The three matrices were checked against their slices, which we have borrowed.
    unsafe { blocks::multiply_part::<V>(&inputs, 0..rows, weights, &products, upcoming) };
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conv::{Images, Padding, Window};
    use crate::simd::portable::Portable;

    #[test]
    fn it_pays_for_wide_layers_on_images_of_several_tiles() {
        let pays_for = |side: usize, channels: usize, stride: usize| {
            let window = Window { size: [3, 3], strides: [stride; 2], dilations: [1, 1] };
            let padding = Padding { top: 1, left: 1, bottom: 1, right: 1 };
            let values = &vec![0.0; side * side * channels];
            let images = Images { values, batch: 1, height: side, width: side, channels };
            let out = &values[..side.div_ceil(stride).pow(2) * channels];
            let geometry = Geometry::new(images, &window, padding, out, channels);
            let (input_channels, output_channels) = (channels, channels);
            let shape = FilterShape { window, input_channels, output_channels, groups: 1 };
            [pays::<Portable<8>>, pays::<Portable<16>>].map(|pays| pays(&shape, &geometry, true))
        };
        assert_eq!([pays_for(56, 64, 1), pays_for(14, 256, 1)], [[true; 2]; 2]);
        assert_eq!(pays_for(7, 512, 1), [true, false], "four tiles repay only narrow vectors");
        assert_eq!(pays_for(2, 512, 1), [false; 2], "one does not repay transforming the weights");
        assert_eq!([pays_for(56, 8, 1), pays_for(56, 64, 2)], [[false; 2]; 2]);
    }
}
