//! Convolutions as products with a matrix that has one row, or patch, for each output pixel.
//! Only a few of its rows exist at a time.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use weir_core::{DType, Result, Tensor};
use weir_kernels::conv::add_filter_slope;
use weir_kernels::{dispatch, transpose};
use weir_op::engine::for_chunks;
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
        dispatch(
            #[inline(always)]
            || {
                for (pixel, patch) in block.pixels.clone().zip(patches.chunks(block.patch_len)) {
                    block.for_runs(
                        pixel,
                        #[inline(always)]
                        |in_patch, in_input| add(&mut out[in_input], &patch[in_patch]),
                    );
                }
            },
        );
        Ok(())
    })
}

/// A product copies its left side if that is transposed, so that is the narrower of the two.
pub fn filter_slope<T: Number>(job: &Job, [input, slope]: Two<T>, out: &mut [T]) -> Result<()> {
    if const { matches!(T::DTYPE, DType::F32) } && (job.groups, job.placement.rank) == (1, 2) {
        let images = job.placement.planar(cast_slice(input));
        if add_filter_slope(job.pool, images, cast_slice(slope), cast_slice_mut(out)) {
            return Ok(());
        }
    }
    let mut parts = Tensor::zeros(T::DTYPE, &[2, out.len()])?;
    let (terms, sums) = parts.elements_mut::<T>()?.split_at_mut(out.len());
    let patch_len = out.len() / job.outputs;
    let is_transposed = T::DTYPE == DType::F32 && patch_len > job.outputs / job.groups;
    for_blocks(job, &mut |block, patches| {
        let (patches, slope) = (block.gather(input, patches), block.output(slope));
        let first = block.group * block.columns;
        if is_transposed {
            multiply_into(
                job.pool,
                slope.transposed(),
                patches,
                &mut terms[first * patch_len..],
                patch_len,
            )?;
        } else {
            multiply_into(job.pool, patches.transposed(), slope, &mut terms[first..], job.outputs)?;
        }
        if block.group == job.groups - 1 {
            for_chunks(job.pool, sums, 1, &|start, sums| {
                dispatch(
                    #[inline(always)]
                    || add(sums, &terms[start..]),
                )
            });
        }
        Ok(())
    })?;
    if is_transposed {
        transpose(
            cast_slice(sums),
            [job.outputs, patch_len],
            patch_len,
            cast_slice_mut(out),
            job.outputs,
        );
    } else {
        out.copy_from_slice(sums);
    }
    Ok(())
}

#[inline(always)]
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
    #[inline(always)]
    fn for_runs(&self, pixel: usize, mut visit: impl FnMut(Range<usize>, Range<usize>)) {
        let Job { placement, depth, groups, .. } = self.job;
        let dilation = placement.slides[2].dilation;
        placement.for_tap_rows(
            pixel,
            #[inline(always)]
            |tap, input_pixel, taps| {
                // A whole row of the window is one run when nothing interrupts it.
                let (runs, len) =
                    if *groups == 1 && dilation == 1 { (1, taps * depth) } else { (taps, *depth) };
                for run in 0..runs {
                    let to = (tap + run) * depth;
                    let from =
                        (input_pixel + run * dilation) * placement.channels + self.group * depth;
                    visit(to..to + len, from..from + len);
                }
            },
        );
    }

    fn gather<'a, T: Number>(&self, input: &[T], patches: &'a mut [T]) -> Matrix<'a, T> {
        self.job.pool.for_rows(
            patches,
            self.patch_len,
            32 + self.patch_len / 4,
            |first, patches| {
                for (pixel, patch) in
                    (self.pixels.start + first..).zip(patches.chunks_mut(self.patch_len))
                {
                    let mut filled = 0;
                    let mut pad = |patch: &mut [T], next: Range<usize>| {
                        if filled < next.start {
                            patch[filled..next.start].fill(T::ZERO);
                        }
                        filled = next.end;
                    };
                    self.for_runs(pixel, |to, from| {
                        pad(patch, to.clone());
                        patch[to].copy_from_slice(&input[from]);
                    });
                    pad(patch, self.patch_len..self.patch_len);
                }
            },
        );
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
