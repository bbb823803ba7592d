//! Borrowed matrices with strides.

use std::ops::Range;

use crate::memory::{OutOfMemory, assert_holds, product, with_scratch};
use crate::transpose::transpose;

/// A matrix inside a slice.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    pub(super) values: &'a [f32],
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) row_stride: usize,
    pub(super) column_stride: usize,
}

impl<'a> Matrix<'a> {
    /// A row-major matrix at the start of `values`.
    #[inline]
    pub fn new(values: &'a [f32], rows: usize, columns: usize) -> Self {
        Matrix::strided(values, rows, columns, columns, 1)
    }

    /// The matrix whose element `(i, j)` is `values[i * row_stride + j * column_stride]`.
    #[inline]
    pub fn strided(
        values: &'a [f32],
        rows: usize,
        columns: usize,
        row_stride: usize,
        column_stride: usize,
    ) -> Self {
        assert_holds(values.len(), [rows, columns], [row_stride, column_stride]);
        // An axis of one element counts as contiguous, whatever its stride.
        let row_stride = if rows <= 1 { 1 } else { row_stride };
        let column_stride = if columns <= 1 { 1 } else { column_stride };
        Matrix { values, rows, columns, row_stride, column_stride }
    }

    /// The same values with rows and columns exchanged.
    #[inline]
    pub fn transposed(self) -> Self {
        let Matrix { values, rows, columns, row_stride, column_stride } = self;
        Matrix {
            values,
            rows: columns,
            columns: rows,
            row_stride: column_stride,
            column_stride: row_stride,
        }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The matrix of the same shape that starts `offset` values later.
    pub(super) fn moved_by(self, offset: usize) -> Self {
        let values = self.values.get(offset..).unwrap_or_default();
        Matrix::strided(values, self.rows, self.columns, self.row_stride, self.column_stride)
    }

    pub(super) fn slice_rows(self, rows: Range<usize>) -> Self {
        Matrix { rows: rows.len(), ..self }.moved_by(rows.start * self.row_stride)
    }

    pub(crate) fn slice_columns(self, columns: Range<usize>) -> Self {
        Matrix { columns: columns.len(), ..self }.moved_by(columns.start * self.column_stride)
    }

    /// One row of a matrix whose rows are contiguous.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &'a [f32] {
        &self.values[row * self.row_stride..][..self.columns]
    }

    /// Copies the matrix into contiguous rows that start `stride` apart.
    pub(super) fn copy_to(&self, out: &mut [f32], stride: usize) {
        if self.row_stride == 1 && self.column_stride != 1 {
            return transpose(
                self.values,
                [self.columns, self.rows],
                self.column_stride,
                out,
                stride,
            );
        }
        for (row, out) in out.chunks_mut(stride.max(1)).take(self.rows).enumerate() {
            for (column, out) in out[..self.columns].iter_mut().enumerate() {
                *out = self.values[row * self.row_stride + column * self.column_stride];
            }
        }
    }

    /// Calls `work` with this matrix if its rows are contiguous, or else with a copy whose rows are.
    pub(super) fn with_contiguous_rows(
        self,
        work: impl FnOnce(Matrix) -> Result<(), OutOfMemory>,
    ) -> Result<(), OutOfMemory> {
        if self.column_stride == 1 {
            return work(self);
        }
        with_scratch(product([self.rows, self.columns]), |copy| {
            self.copy_to(copy, self.columns);
            work(Matrix::new(copy, self.rows, self.columns))
        })
    }
}
