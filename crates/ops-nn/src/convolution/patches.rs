//! Convolutions as products with a matrix that has one row, or patch, for each output pixel.
//! Only a few of its rows exist at a time.

use std::ops::Range;

use weir_core::{Result, Tensor};
use weir_op::engine::number::Number;
use weir_op::engine::product::{Matrix, multiply_into};

use super::{Job, Two};

/// About how many elements of patches exist at a time.
const BLOCK_LEN: usize = 1 << 17;
/// Fewer patches than this would not repay a pass over the filter.
const MIN_BLOCK_ROWS: usize = 128;

/// The patches of some output pixels, in the channels of one group.
struct Block<'a> {
    job: &'a Job<'a>,
    pixels: Range<usize>,
    group: usize,
    patch_len: usize,
    /// The output channels of the group.
    columns: usize,
}

pub fn forward<T: Number>(job: &Job, [input, filter]: Two<T>, out: &mut [T]) -> Result<()> {
    for_blocks(job, &mut |block, patches| {
        let (patches, out) = (block.gather(input, patches), &mut out[block.output_start()..]);
        multiply_into(job.pool, patches, block.filter(filter), out, job.outputs)
    })
}

pub fn input_slope<T: Number>(job: &Job, [filter, slope]: Two<T>, out: &mut [T]) -> Result<()> {
    for_blocks(job, &mut |block, patches| {
        let filter = block.filter(filter).transposed();
        multiply_into(job.pool, block.output(slope), filter, patches, block.patch_len)?;
        for (pixel, patch) in block.pixels.clone().zip(patches.chunks(block.patch_len)) {
            block.for_runs(pixel, |in_patch, in_input| add(&mut out[in_input], &patch[in_patch]));
        }
        Ok(())
    })
}

pub fn filter_slope<T: Number>(job: &Job, [input, slope]: Two<T>, out: &mut [T]) -> Result<()> {
    let mut part = Tensor::zeros(T::DTYPE, &[out.len()])?;
    let terms = part.elements_mut::<T>()?;
    for_blocks(job, &mut |block, patches| {
        let patches = block.gather(input, patches).transposed();
        let columns = &mut terms[block.group * block.columns..];
        multiply_into(job.pool, patches, block.output(slope), columns, job.outputs)?;
        if block.group == job.groups - 1 {
            add(out, terms);
        }
        Ok(())
    })
}

fn add<T: Number>(sums: &mut [T], terms: &[T]) {
    sums.iter_mut().zip(terms).for_each(|(sum, &term)| *sum = sum.plus(term));
}

/// Gets a block, and room for its patches.
type Visit<'a, T> = dyn FnMut(&Block, &mut [T]) -> Result<()> + 'a;

fn for_blocks<T: Number>(job: &Job, visit: &mut Visit<T>) -> Result<()> {
    let Job { placement, groups, depth, outputs, .. } = *job;
    let (count, patch_len) =
        (placement.batch * placement.output_pixels(), placement.taps() * depth);
    let rows = (BLOCK_LEN / patch_len).max(MIN_BLOCK_ROWS).min(count);
    let mut room = Tensor::zeros(T::DTYPE, &[rows, patch_len])?;
    for first in (0..count).step_by(rows) {
        for group in 0..groups {
            let (pixels, columns) = (first..count.min(first + rows), outputs / groups);
            let patches = &mut room.elements_mut()?[..pixels.len() * patch_len];
            visit(&Block { job, pixels, group, patch_len, columns }, patches)?;
        }
    }
    Ok(())
}

impl Block<'_> {
    /// Gives where each run of channels lies in the patch of `pixel`, and where in the input.
    fn for_runs(&self, pixel: usize, mut visit: impl FnMut(Range<usize>, Range<usize>)) {
        let Job { placement, depth, .. } = self.job;
        placement.for_taps(pixel, |tap, input_pixel| {
            let start = input_pixel * placement.channels + self.group * depth;
            visit(tap * depth..(tap + 1) * depth, start..start + depth);
        });
    }

    fn gather<'a, T: Number>(&self, input: &[T], patches: &'a mut [T]) -> Matrix<'a, T> {
        self.job.pool.for_rows(patches, self.patch_len, self.patch_len, |first, patches| {
            for (pixel, patch) in
                (self.pixels.start + first..).zip(patches.chunks_mut(self.patch_len))
            {
                patch.fill(T::ZERO);
                self.for_runs(pixel, |to, from| patch[to].copy_from_slice(&input[from]));
            }
        });
        Matrix::new(patches, self.pixels.len(), self.patch_len)
    }

    fn output_start(&self) -> usize {
        self.pixels.start * self.job.outputs + self.group * self.columns
    }

    fn output<'a, T>(&self, values: &'a [T]) -> Matrix<'a, T> {
        self.group_columns(&values[self.output_start()..], self.pixels.len())
    }

    fn filter<'a, T>(&self, values: &'a [T]) -> Matrix<'a, T> {
        self.group_columns(&values[self.group * self.columns..], self.patch_len)
    }

    fn group_columns<'a, T>(&self, values: &'a [T], rows: usize) -> Matrix<'a, T> {
        Matrix { values, dims: [rows, self.columns], strides: [self.job.outputs, 1] }
    }
}
