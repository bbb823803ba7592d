//! Products too thin to repay packing, which read both matrices in place.

use std::ops::Range;

use super::Matrix;
use crate::epilogue::Target;
use crate::simd::{Simd, for_each_vector, vectorized};

/// Up to this many rows, reading the right-hand matrix in place beats packing it.
pub(super) const MAX_UNPACKED_ROWS: usize = 2;

/// Whether a right-hand matrix has so few columns that vectors are better laid along its depth.
pub(super) fn suits(depth: usize, columns: usize) -> bool {
    columns <= 4 && depth >= 16 * columns.max(1)
}

/// Computes part of a product as dot products of the contiguous rows of `left` and `transposed`.
///
/// # Safety
/// This thread may write these results.
pub(super) unsafe fn dot_products<V: Simd>(
    left: Matrix,
    transposed: Matrix,
    part: [Range<usize>; 2],
    target: &Target,
) {
    let [rows, columns] = part;
    vectorized!(
        V,
        for row in rows.clone() {
            for column in columns.clone() {
                let sum = dot::<V>(left.row(row), transposed.row(column));
                // SAFETY: The caller vouches for this result.
                unsafe { *target.address(row, column) = sum };
            }
        }
    );
    // SAFETY: The caller vouches for these results.
    unsafe { target.finish::<V>(rows, columns) }
}

#[inline(always)]
fn dot<V: Simd>(a: &[f32], b: &[f32]) -> f32 {
    let mut chains = [V::zero(); 4];
    let group = chains.len() * V::LANES;
    for (a, b) in a.chunks_exact(group).zip(b.chunks_exact(group)) {
        for (index, chain) in chains.iter_mut().enumerate() {
            *chain =
                V::read(&a[index * V::LANES..]).mul_add(V::read(&b[index * V::LANES..]), *chain);
        }
    }
    let mut total = (chains[0] + chains[1]) + (chains[2] + chains[3]);
    let done = a.len() / group * group;
    let (a, b) = (&a[done..], &b[done..a.len()]);
    for_each_vector!(V, a.len(), |lanes| {
        total = V::read(&a[lanes.clone()]).mul_add(V::read(&b[lanes]), total);
    });
    total.sum()
}

/// Computes part of a product as weighted sums of the contiguous rows of `right`.
///
/// # Safety
/// This thread may write these results.
pub(super) unsafe fn weighted_rows<V: Simd>(
    left: Matrix,
    right: Matrix,
    part: [Range<usize>; 2],
    target: &Target,
) {
    const GROUP: usize = 4;
    let [rows, columns] = part;
    let right = right.slice_columns(columns.clone());
    vectorized!(
        V,
        for row in rows.clone() {
            // SAFETY: The caller vouches for this part of the row.
            let sums = unsafe {
                std::slice::from_raw_parts_mut(target.address(row, columns.start), columns.len())
            };
            sums.fill(0.0);
            let grouped = right.rows / GROUP * GROUP;
            for step in (0..grouped).step_by(GROUP) {
                add_rows::<V, GROUP>(sums, left.row(row), &right, step);
            }
            for step in grouped..right.rows {
                add_rows::<V, 1>(sums, left.row(row), &right, step);
            }
        }
    );
    // SAFETY: The caller vouches for these results.
    unsafe { target.finish::<V>(rows, columns) }
}

#[inline(always)]
fn add_rows<V: Simd, const COUNT: usize>(
    sums: &mut [f32],
    weights: &[f32],
    right: &Matrix,
    first: usize,
) {
    let terms: [_; COUNT] =
        std::array::from_fn(|i| (weights[first + i], &right.row(first + i)[..sums.len()]));
    for_each_vector!(V, sums.len(), |lanes| {
        let mut sum = V::read(&sums[lanes.clone()]);
        for (weight, row) in terms {
            sum = V::splat(weight).mul_add(V::read(&row[lanes.clone()]), sum);
        }
        sum.write(&mut sums[lanes]);
    });
}
