//! Products that read the right-hand matrix where it lies, because too few rows would use it to
//! repay packing.
//!
//! It is taken in shallow bands, whose rows are long runs of memory. A band stays in the
//! second-level cache while every strip passes over it.

use std::ops::Range;

use super::Matrix;
use super::blocks::{Rows, Segments};
use super::tile::{MAX_ROWS, Strip};
use crate::epilogue::Target;
use crate::isa::l2_bytes;
use crate::pool::share;
use crate::simd::Simd;

/// With more rows than this, packing pays. It does so sooner where a panel is a single cache line
/// wide, unless the matrix stays in the first cache.
const MAX_UNPACKED_ROWS: usize = 256;
const ROWS_PER_PANEL_COLUMN: usize = 4;
const SMALL_LEN: usize = 8 << 10;

/// How many of the first columns of `right` are better read in place by this many rows.
pub(super) fn columns<V: Simd>(rows: usize, right: &Matrix) -> usize {
    let is_small = right.rows.saturating_mul(right.columns) <= SMALL_LEN;
    let most = if is_small { MAX_UNPACKED_ROWS } else { ROWS_PER_PANEL_COLUMN * V::PANEL };
    let suits = right.column_stride == 1 && right.rows > 0 && rows <= most;
    if suits { right.columns / V::PANEL * V::PANEL } else { 0 }
}

/// Computes some rows of a product on this thread. `right` has a whole number of panels' columns.
///
/// # Safety
/// `left` has these rows, as long as `right` is deep, and this thread may write their results.
pub(super) unsafe fn multiply_part<V: Simd>(
    left: &impl Rows,
    rows: Range<usize>,
    right: Matrix,
    target: &Target,
) {
    let strips = rows.len().div_ceil(MAX_ROWS);
    if strips == 0 || right.columns == 0 {
        return;
    }
    let [band_depth, band_width] = band_shape::<V>(rows.len(), &right);
    let (partial, mut segments) = (target.plain(), Segments::new());
    let (start, stride) = (right.values.as_ptr(), right.row_stride);
    for first in (0..right.columns).step_by(band_width) {
        let columns = first..right.columns.min(first + band_width);
        for first_depth in (0..right.rows).step_by(band_depth) {
            let steps = first_depth..right.rows.min(first_depth + band_depth);
            let is_last = steps.end == right.rows;
            for index in 0..strips {
                let part = share(rows.len(), strips, index);
                let rows = rows.start + part.start..rows.start + part.end;
                segments.clear();
                left.segments(rows.clone(), steps.clone(), &mut segments);
                let strip = Strip {
                    segments: &segments,
                    rows,
                    panels: start,
                    depth: stride,
                    first_depth,
                    target: if is_last { target } else { &partial },
                    upcoming: start,
                    prefetch_step: 0,
                };
                // SAFETY: The strip is inside the part that the caller vouches for.
                unsafe { strip.run_in_place::<V>(columns.clone()) };
            }
        }
    }
}

/// The depth and the width of a band. The sums that it adds to must stay in the cache too.
fn band_shape<V: Simd>(rows: usize, right: &Matrix) -> [usize; 2] {
    let cache = l2_bytes() / size_of::<f32>();
    let widest = (cache / 4 / rows.max(64)).max(V::PANEL);
    let width = right.columns.div_ceil(right.columns.div_ceil(widest)).next_multiple_of(V::PANEL);
    // Few rows wait for memory, which streams best from few places at a time.
    let deepest = (cache / 4 / width).clamp(16, 768).min(4 * rows.max(8));
    [right.rows.div_ceil(right.rows.div_ceil(deepest)).next_multiple_of(4), width]
}
