//! Cuts a product into parts for threads, blocks for the caches, and strips for the micro-kernel.
//!
//! A block of the panels stays in the second-level cache while every strip of rows passes over it,
//! and each strip prefetches its share of the next block.

use std::ops::Range;

use smallvec::SmallVec;

use super::Matrix;
use super::pack::Panels;
use super::tile::{MAX_ROWS, ROW_VECTORS, Segment, Strip, steps_per_prefetch};
use crate::epilogue::Target;
use crate::isa::l2_bytes;
use crate::pool::{Pool, share};
use crate::simd::Simd;

pub(crate) type Segments = SmallVec<[Segment; 64]>;

/// The left-hand side of a product, read in place.
pub(crate) trait Rows: Sync {
    /// Appends the segments that cover `depth` for at most [`MAX_ROWS`] rows.
    fn segments(&self, rows: Range<usize>, depth: Range<usize>, segments: &mut Segments);
}

/// The matrix must have contiguous rows.
impl Rows for Matrix<'_> {
    #[inline(always)]
    fn segments(&self, rows: Range<usize>, depth: Range<usize>, segments: &mut Segments) {
        let start = |row| {
            self.values.as_ptr().wrapping_add((rows.start + row) * self.row_stride + depth.start)
        };
        segments.push(Segment { rows: std::array::from_fn(start), len: depth.len() });
    }
}

/// The rough cost of a product. One with few rows waits for its weights instead of computing.
pub(crate) fn cycles<V: Simd>(rows: usize, depth: usize, columns: usize) -> usize {
    crate::memory::product([rows.max(4), depth + 8, columns.div_ceil(V::LANES)]) / 2
}

/// A grid that divides the results of a product among tasks. No part is empty, since an empty one
/// would start past the end of the operands.
#[derive(Clone, Copy)]
pub(super) struct Split {
    shape: [usize; 2],
    /// Parts start at multiples of these.
    units: [usize; 2],
    parts: [usize; 2],
}

impl Split {
    /// Cuts the longer side, so that the smaller operand is the one that every task reads.
    pub fn new<V: Simd>(tasks: usize, threads: usize, shape: [usize; 2]) -> Split {
        let [rows, columns] = shape;
        let units = [MAX_ROWS, if rows == 1 { ROW_VECTORS * V::LANES } else { V::PANEL }];
        let mut parts = [1, 1];
        if tasks > 1 {
            let (long, short) = if columns > rows { (1, 0) } else { (0, 1) };
            let counts = [0, 1].map(|axis| shape[axis].div_ceil(units[axis]).max(1));
            // A unit can be much work, so the parts must get nearly equal numbers of them.
            let even =
                |parts: &usize| counts[long].next_multiple_of(*parts) * 8 <= counts[long] * 9;
            let threads = threads.min(tasks);
            if let Some(even) = (1..=tasks / threads).rev().map(|each| each * threads).find(even) {
                parts[long] = even.min(counts[long]);
            } else {
                let mut divisors =
                    (1..threads).rev().filter(|&parts| threads.is_multiple_of(parts));
                parts[short] = (threads / divisors.find(even).unwrap_or(1)).min(counts[short]);
                parts[long] = (threads / parts[short]).min(counts[long]);
            }
        }
        Split { shape, units, parts }
    }

    pub fn tasks(&self) -> usize {
        self.parts[0] * self.parts[1]
    }

    /// The rows and the columns of a task. Neighboring tasks share the larger operand's part.
    pub fn part(&self, task: usize) -> [Range<usize>; 2] {
        if self.tasks() == 1 {
            return self.shape.map(|len| 0..len);
        }
        let [down, across] = self.parts;
        let by_columns = self.shape[1] > self.shape[0];
        let index =
            if by_columns { [task % down, task / down] } else { [task / across, task % across] };
        [0, 1].map(|axis| {
            let (len, unit) = (self.shape[axis], self.units[axis]);
            let units = share(len.div_ceil(unit), self.parts[axis], index[axis]);
            units.start * unit..len.min(units.end * unit)
        })
    }
}

/// Computes a whole product on the pool.
///
/// # Safety
/// `left` has `rows` rows as long as `right` is deep, and `target` has the product's shape.
pub(crate) unsafe fn multiply<V: Simd>(
    pool: &Pool,
    left: &impl Rows,
    rows: usize,
    right: Panels,
    target: &Target,
) {
    let tasks = pool.tasks_for(cycles::<V>(rows, right.depth, right.columns));
    let split = Split::new::<V>(tasks, pool.threads(), [rows, right.columns]);
    pool.run(split.tasks(), |task| {
        let [rows, columns] = split.part(task);
        let following = right.start().wrapping_add(columns.end % right.columns * right.depth);
        let (target, right) = (target.skip_columns(columns.start), right.slice_columns(columns));
        // SAFETY: The parts are disjoint and inside the product.
        unsafe { multiply_part::<V>(left, rows, right, &target, following) }
    });
}

/// Computes some rows of a product on this thread, and prefetches the panels at `following` last.
///
/// # Safety
/// `left` has these rows, as long as `right` is deep, and this thread may write their results.
pub(crate) unsafe fn multiply_part<V: Simd>(
    left: &impl Rows,
    rows: Range<usize>,
    right: Panels,
    target: &Target,
    following: *const f32,
) {
    let Panels { depth, columns, .. } = right;
    let strips = rows.len().div_ceil(MAX_ROWS);
    if strips == 0 {
        return;
    }
    let [block_depth, block_width] = block_shape::<V>(rows.len(), depth);
    let share_len = (block_depth * V::PANEL).div_ceil(strips);
    let prefetch_step =
        (steps_per_prefetch::<V>() * V::PANEL * size_of::<f32>()).div_ceil(strips).min(64);
    let (partial, mut segments) = (target.plain(), Segments::new());
    for first_depth in (0..depth.max(1)).step_by(block_depth) {
        let steps = first_depth..depth.min(first_depth + block_depth);
        for first in (0..columns).step_by(block_width) {
            let block = first..columns.min(first + block_width);
            let next_block = match (block.end < columns, steps.end < depth) {
                (true, _) => right.start().wrapping_add(block.end * depth + steps.start * V::PANEL),
                (false, true) => right.start().wrapping_add(steps.end * V::PANEL),
                (false, false) => following,
            };
            for index in 0..strips {
                let part = share(rows.len(), strips, index);
                let rows = rows.start + part.start..rows.start + part.end;
                segments.clear();
                left.segments(rows.clone(), steps.clone(), &mut segments);
                let strip = Strip {
                    segments: &segments,
                    rows,
                    panels: right.start(),
                    depth,
                    first_depth,
                    target: if steps.end < depth { &partial } else { target },
                    upcoming: next_block
                        .wrapping_add(index * share_len)
                        .wrapping_sub(first * depth),
                    prefetch_step,
                };
                // SAFETY: The strip is inside the part that the caller vouches for.
                unsafe { strip.run::<V>(block.clone()) };
            }
        }
    }
}

/// The depth and the width of a block of panels.
fn block_shape<V: Simd>(rows: usize, depth: usize) -> [usize; 2] {
    const MAX_DEPTH: usize = 768;
    let cache = l2_bytes() / size_of::<f32>();
    let max_depth = MAX_DEPTH.min(cache / 4 / V::PANEL);
    let block_depth = depth.div_ceil(depth.div_ceil(max_depth).max(1)).max(1).next_multiple_of(16);
    // If the rows stay in the cache too, narrow blocks cost nothing and leave them more room.
    let block_len =
        if rows.saturating_mul(block_depth) <= cache / 2 { cache / 8 } else { cache / 4 };
    [block_depth, (block_len / block_depth / V::PANEL).max(1) * V::PANEL]
}

/// Computes the product of one row on the pool, going through the panels in either direction.
///
/// Alternating lets a product begin with what the last one left in the cache, when not all fits.
///
/// # Safety
/// `row` is as long as `right` is deep, and `target` has the product's shape.
pub(super) unsafe fn multiply_row<V: Simd>(
    pool: &Pool,
    row: &[f32],
    right: Panels,
    target: &Target,
    backwards: bool,
) {
    let Panels { depth, columns, .. } = right;
    let width = ROW_VECTORS * V::LANES;
    pool.for_ranges(columns.div_ceil(width), cycles::<V>(1, depth, width), |tiles| {
        let strip = Strip {
            segments: &[Segment { rows: [row.as_ptr(); MAX_ROWS], len: depth }],
            rows: 0..1,
            panels: right.start(),
            depth,
            first_depth: 0,
            target,
            upcoming: right.start(),
            prefetch_step: 0,
        };
        for index in 0..tiles.len() {
            let first = width * if backwards { tiles.end - 1 - index } else { tiles.start + index };
            // SAFETY: The tasks have disjoint columns of the product.
            unsafe { strip.run::<V>(first..columns.min(first + width)) };
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::portable::Portable;

    #[test]
    fn no_part_is_empty_when_threads_outnumber_panels() {
        for threads in [4, 16, 64] {
            for columns in 1..600 {
                let split = Split::new::<Portable<4>>(threads.max(16), threads, [8, columns]);
                let parts = Vec::from_iter((0..split.tasks()).map(|task| split.part(task)));
                assert!(!parts.iter().flatten().any(|range| range.is_empty()), "{parts:?}");
                let results: usize = parts.iter().map(|part| part[0].len() * part[1].len()).sum();
                assert_eq!(results, 8 * columns);
            }
        }
    }
}
