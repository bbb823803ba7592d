//! Dot-product attention, a block of queries at a time, so that the scores never leave the cache.

use std::ops::Range;

use crate::arithmetic::{Arithmetic, Cycle};
use crate::epilogue::{Epilogue, Target};
use crate::gemm::blocks::cycles;
use crate::gemm::{Matrix, unpacked_part};
use crate::isa::l2_bytes;
use crate::memory::{FirstFailure, OutOfMemory, product, with_scratch};
use crate::normalize::softmax_in_place;
use crate::pool::{Pool, share};
use crate::simd::{Simd, with_simd};

/// A matrix for each head of each item of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Heads<'a> {
    pub values: &'a [f32],
    /// From one item, head, row and column to the next. Zero repeats an axis.
    pub strides: [usize; 4],
}

/// `softmax(adjusted(queries * keys)) * values`, for each head.
#[derive(Clone, Copy, Debug)]
pub struct Attention<'a> {
    /// The numbers of items, heads, queries and keys.
    pub scores: [usize; 4],
    /// The length of a query or a key.
    pub depth: usize,
    /// The length of a value or a result.
    pub width: usize,
    /// A row for each query.
    pub queries: Heads<'a>,
    /// A column for each key.
    pub keys: Heads<'a>,
    /// A row for each key.
    pub values: Heads<'a>,
    /// Scales and masks, in order. A row of each is contiguous or repeats one value.
    pub adjustments: &'a [(Arithmetic, Heads<'a>)],
}

impl<'a> Heads<'a> {
    /// The values from the start of a row on.
    fn from(&self, [item, head, row]: [usize; 3]) -> &'a [f32] {
        let [items, heads, rows, _] = self.strides;
        self.values.get(item * items + head * heads + row * rows..).unwrap_or_default()
    }

    fn matrix(&self, corner: [usize; 3], rows: usize, columns: usize) -> Matrix<'a> {
        Matrix::strided(self.from(corner), rows, columns, self.strides[2], self.strides[3])
    }
}

impl Attention<'_> {
    /// Writes a result for each query. `order` lists the axes of `out`, outermost first, as indices
    /// into items, heads and queries.
    pub fn run(&self, pool: &Pool, order: [usize; 3], out: &mut [f32]) -> Result<(), OutOfMemory> {
        let [items, heads, queries, keys] = self.scores;
        assert!((0..3).all(|axis| order.contains(&axis)), "the order must name each axis");
        assert_eq!(out.len(), product([items, heads, queries, self.width]), "wrong output length");
        if out.is_empty() || keys == 0 {
            out.fill(0.0);
            return Ok(());
        }
        let (mut strides, mut stride) = ([0; 3], self.width);
        for axis in order.into_iter().rev() {
            (strides[axis], stride) = (stride, stride * self.scores[axis]);
        }
        let target = Target::new(out, [queries, self.width], strides[2], &Epilogue::default());
        // Each block packs the keys again, so it has to be tall. The threads have no say in this,
        // since the height selects the method of a product.
        let blocks = queries.div_ceil((l2_bytes() / 4 / size_of::<f32>() / keys).clamp(48, 192));
        let (failure, height) = (FirstFailure::default(), queries.div_ceil(blocks));
        with_simd!(V => {
            let cost = cycles::<V>(height, self.depth.saturating_add(self.width), keys);
            pool.for_ranges(items * heads * blocks, cost, |tasks| for task in tasks {
                let (item, head) = (task / blocks / heads, task / blocks % heads);
                let rows = share(queries, blocks, task % blocks);
                let target = target.moved_by(item * strides[0] + head * strides[1]);
                // SAFETY: The strides lay out all of `out`, and each task has its own queries.
                failure.note(unsafe { self.block::<V>(item, head, rows, &target) });
            })
        });
        failure.into_result()
    }

    /// # Safety
    /// This thread may write these rows of the head's results.
    unsafe fn block<V: Simd>(
        &self,
        item: usize,
        head: usize,
        rows: Range<usize>,
        target: &Target,
    ) -> Result<(), OutOfMemory> {
        let (height, count) = (rows.len(), self.scores[3]);
        let queries = self.queries.matrix([item, head, rows.start], height, self.depth);
        let keys = self.keys.matrix([item, head, 0], self.depth, count);
        let values = self.values.matrix([item, head, 0], count, self.width);
        with_scratch(product([height + 2, count]), |scratch| {
            let (scale, scratch) = scratch.split_at_mut(count);
            let (bias, scores) = scratch.split_at_mut(count);
            let later = self.fold_adjustments([item, head, 0], scale, bias);
            let epilogue = Epilogue { scale: Some(scale), bias: Some(bias), ..Epilogue::default() };
            let sums = Target::new(scores, [height, count], count, &epilogue);
            // SAFETY: The scores are ours, and have the product's shape.
            unsafe { unpacked_part::<V>(queries, keys, [0..height, 0..count], &sums) }?;
            for (arithmetic, operand) in later {
                adjust(scores, count, *arithmetic, operand, [item, head, rows.start]);
            }
            softmax_in_place(scores, count);
            let (weights, target) =
                (Matrix::new(scores, height, count), target.skip_rows(rows.start));
            // SAFETY: The caller vouches for these results.
            unsafe { unpacked_part::<V>(weights, values, [0..height, 0..self.width], &target) }
        })
    }

    /// Makes a factor and a term for each key of the first scales and the first shifts after them,
    /// as far as all queries share them. Gives the adjustments that are left.
    fn fold_adjustments(
        &self,
        corner: [usize; 3],
        scale: &mut [f32],
        bias: &mut [f32],
    ) -> &[(Arithmetic, Heads<'_>)] {
        use Arithmetic::{Add, Div, Mul, Sub};
        let mut rest = self.adjustments;
        for (row, neutral, kinds) in [(scale, 1.0, [Mul, Div]), (bias, -0.0, [Add, Sub])] {
            row.fill(neutral);
            while let [(arithmetic, operand), later @ ..] = rest
                && kinds.contains(arithmetic)
                && operand.strides[2] == 0
            {
                adjust(row, row.len(), *arithmetic, operand, corner);
                rest = later;
            }
        }
        rest
    }
}

fn adjust(
    scores: &mut [f32],
    columns: usize,
    arithmetic: Arithmetic,
    operand: &Heads,
    corner: [usize; 3],
) {
    let (values, [.., row_stride, column_stride]) = (operand.from(corner), operand.strides);
    assert!(column_stride <= 1, "an adjustment's row must be contiguous");
    let row_len = if column_stride == 0 { 1 } else { columns };
    let run_len = if row_stride == 0 { scores.len() } else { columns };
    for (row, run) in scores.chunks_mut(run_len).enumerate() {
        let values = &values[row * row_stride..][..row_len];
        arithmetic.apply(run, Cycle { values, repeats: 1 }, 0);
    }
}
