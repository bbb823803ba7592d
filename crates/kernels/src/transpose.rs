//! Transposes matrices of 4-byte values.

use crate::memory::assert_holds;
use crate::simd::{Simd, vectorized, with_simd};

const BLOCK: usize = 8;
/// Input rows handled together, so that whole cache lines of the output are written at once.
const BAND: usize = 32;
/// A stretch of a margin this long stays in the first cache while it is gone over several times.
const MARGIN_BAND: usize = 256;

/// Writes the transpose of `input`, which has `[rows, columns]` values, to `out`.
///
/// Strides are the distances between rows. Bits are copied unchanged, so any 4-byte type may be
/// cast to `f32` for this.
pub fn transpose(
    input: &[f32],
    shape: [usize; 2],
    input_stride: usize,
    out: &mut [f32],
    out_stride: usize,
) {
    let [rows, columns] = shape;
    // The other side of an empty matrix may be too long to walk.
    if shape.contains(&0) {
        return;
    }
    assert_holds(input.len(), shape, [input_stride, 1]);
    assert_holds(out.len(), [columns, rows], [out_stride, 1]);
    let (from, to) = (input.as_ptr(), out.as_mut_ptr());
    let [whole_rows, whole_columns] = shape.map(|len| len / BLOCK * BLOCK);
    with_simd!(V => vectorized!(V, for band in (0..whole_rows).step_by(BAND) {
        for column in (0..whole_columns).step_by(BLOCK) {
            for row in (band..whole_rows.min(band + BAND)).step_by(BLOCK) {
                // SAFETY: The block is inside both matrices, whose extents were checked.
                unsafe {
                    let (from, to) = (from.add(row * input_stride + column), to.add(column * out_stride + row));
                    V::transpose_block(from, input_stride, to, out_stride);
                }
            }
        }
    }));
    // SAFETY: The indices below are inside both matrices, whose extents were checked.
    let copy = |row: usize, column: usize| unsafe {
        *to.add(column * out_stride + row) = *from.add(row * input_stride + column);
    };
    // The margins are narrow, so the inner loops run along them.
    for band in (0..whole_rows).step_by(MARGIN_BAND) {
        for column in whole_columns..columns {
            (band..whole_rows.min(band + MARGIN_BAND)).for_each(|row| copy(row, column));
        }
    }
    for band in (0..columns).step_by(MARGIN_BAND) {
        for row in whole_rows..rows {
            (band..columns.min(band + MARGIN_BAND)).for_each(|column| copy(row, column));
        }
    }
}
