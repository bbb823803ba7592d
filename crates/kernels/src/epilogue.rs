//! What happens to the sums of a product or a convolution on their way to memory.

use std::ops::Range;
use std::ptr::null;

use crate::memory::assert_holds;
use crate::simd::{MAX_LANES, Pair, Simd, for_each_vector, prefetch, vectorized};
use crate::vecmath::{Activation, Mapping};

/// Turns each sum into `activation(sum * scale + bias + residual)`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epilogue<'a> {
    /// One factor per column or output channel.
    pub scale: Option<&'a [f32]>,
    /// One term per column or output channel.
    pub bias: Option<&'a [f32]>,
    /// One term per result, laid out like the output.
    pub residual: Option<&'a [f32]>,
    pub activation: Activation,
}

/// An output matrix and its epilogue, with lengths checked and then forgotten. Null means absent.
///
/// Its users keep the slices borrowed, stay inside the shape, and give each result to one thread.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    out: *mut f32,
    stride: usize,
    scale: *const f32,
    bias: *const f32,
    residual: *const f32,
    activation: Activation,
}

// SAFETY: Only unsafe methods follow the pointers, and their callers rule out races.
unsafe impl Sync for Target {}

impl Target {
    pub fn new(out: &mut [f32], shape: [usize; 2], stride: usize, epilogue: &Epilogue) -> Target {
        assert!(shape[0] <= 1 || stride >= shape[1], "the output's rows overlap");
        assert_holds(out.len(), shape, [stride, 1]);
        if let Some(residual) = epilogue.residual {
            assert_holds(residual.len(), shape, [stride, 1]);
        }
        for per_column in [epilogue.scale, epilogue.bias].into_iter().flatten() {
            assert_eq!(per_column.len(), shape[1], "scale and bias need one value per column");
        }
        let start = |values: Option<&[f32]>| values.map_or(null(), <[f32]>::as_ptr);
        Target {
            out: out.as_mut_ptr(),
            stride,
            scale: start(epilogue.scale),
            bias: start(epilogue.bias),
            residual: start(epilogue.residual),
            activation: epilogue.activation,
        }
    }

    /// The same matrix, `offset` values further into the output and the residual.
    pub fn moved_by(self, offset: usize) -> Target {
        Target {
            out: self.out.wrapping_add(offset),
            residual: advance(self.residual, offset),
            ..self
        }
    }

    /// The matrix without its first `rows` rows.
    pub fn skip_rows(self, rows: usize) -> Target {
        self.moved_by(rows * self.stride)
    }

    /// The matrix without its first `columns` columns.
    pub fn skip_columns(self, columns: usize) -> Target {
        let (scale, bias) = (advance(self.scale, columns), advance(self.bias, columns));
        Target { scale, bias, ..self.moved_by(columns) }
    }

    /// The same matrix with no epilogue, for partial sums.
    pub fn plain(self) -> Target {
        Target {
            scale: null(),
            bias: null(),
            residual: null(),
            activation: Activation::None,
            ..self
        }
    }

    #[inline(always)]
    pub fn address(&self, row: usize, column: usize) -> *mut f32 {
        self.out.wrapping_add(row * self.stride + column)
    }

    /// Stores a tile of sums, with all of the epilogue that [`Target::activate`] does not do.
    ///
    /// # Safety
    /// `rows` has at most `ROWS` rows, `columns` ends inside the tile's last vector, and this
    /// thread may write those results.
    #[inline(always)]
    pub unsafe fn store<V: Simd, const ROWS: usize, const VECTORS: usize>(
        &self,
        mut tile: [[V; VECTORS]; ROWS],
        rows: Range<usize>,
        columns: Range<usize>,
    ) {
        let Target { out, stride, scale, bias, residual, activation } = *self;
        let (first, height) = (rows.start * stride + columns.start, rows.end - rows.start);
        let lanes = |vector| lanes_of::<V, VECTORS>(vector, columns.end - columns.start);
        // SAFETY: Every access is to the rows and columns that the caller vouches for.
        unsafe {
            if !scale.is_null() || !bias.is_null() {
                for vector in 0..VECTORS {
                    let (column, lanes) = (columns.start + vector * V::LANES, lanes(vector));
                    let (mut factor, mut term) = (V::splat(1.0), V::splat(-0.0));
                    if !scale.is_null() {
                        factor = V::load_up_to(scale.add(column), lanes);
                    }
                    if !bias.is_null() {
                        term = V::load_up_to(bias.add(column), lanes);
                    }
                    for row in &mut tile {
                        row[vector] = row[vector].mul_add(factor, term);
                    }
                }
            }
            if !residual.is_null() {
                for_each_cell!(tile, |row, vector, sum| if row < height {
                    let at = residual.add(first + row * stride + vector * V::LANES);
                    *sum = *sum + V::load_up_to(at, lanes(vector));
                });
            }
            if let Activation::Clamp { min, max } = activation {
                for_each_cell!(tile, |_row, _vector, sum| {
                    *sum = sum.at_least(V::splat(min)).at_most(V::splat(max));
                });
            }
            for_each_cell!(tile, |row, vector, sum| if row < height {
                sum.store_up_to(out.add(first + row * stride + vector * V::LANES), lanes(vector));
            });
        }
    }

    /// [`Target::store`] for a tile that is one vector wide.
    ///
    /// # Safety
    /// As for that.
    #[inline(always)]
    pub unsafe fn store_column<V: Simd, const ROWS: usize>(
        &self,
        sums: [V; ROWS],
        rows: Range<usize>,
        columns: Range<usize>,
    ) {
        let mut tile = [[V::zero()]; ROWS];
        for (cells, sum) in tile.iter_mut().zip(sums) {
            *cells = [sum];
        }
        // SAFETY: The contract is the same.
        unsafe { self.store(tile, rows, columns) }
    }

    /// Applies an activation that needs too many registers for [`Target::store`], after that.
    ///
    /// # Safety
    /// This thread may write these results.
    #[inline(always)]
    pub unsafe fn activate<V: Simd>(&self, rows: Range<usize>, columns: Range<usize>) {
        if !matches!(self.activation, Activation::None | Activation::Clamp { .. }) {
            let start = self.address(rows.start, columns.start);
            let (rows, len, stride) = (rows.len(), columns.len(), self.stride);
            let (rows, len) = if len == stride { (1, rows * len) } else { (rows, len) };
            let mapping = Mapping { from: start, to: start, len, rows, stride };
            // SAFETY: The mapping covers the results that the caller vouches for.
            unsafe { self.activation.map::<Pair<V>>(mapping) };
        }
    }

    /// Asks for the cache lines that storing these results will touch.
    #[inline(always)]
    pub fn prefetch(&self, rows: Range<usize>, first_column: usize, width: usize) {
        for start in [self.residual, self.out.cast_const()] {
            if !start.is_null() {
                for row in 0..rows.end - rows.start {
                    let start = start.wrapping_add((rows.start + row) * self.stride + first_column);
                    for line in 0..width.div_ceil(MAX_LANES) {
                        prefetch::<1>(start.wrapping_add(line * MAX_LANES));
                    }
                }
            }
        }
    }

    /// Applies the whole epilogue to plain sums that are already in the output.
    ///
    /// # Safety
    /// This thread may write these results.
    pub unsafe fn finish<V: Simd>(&self, rows: Range<usize>, columns: Range<usize>) {
        // SAFETY: Every access is to the rows and columns that the caller vouches for.
        unsafe {
            vectorized!(
                V,
                for row in rows.clone() {
                    for_each_vector!(V, columns.len(), |lanes| {
                        let lanes = columns.start + lanes.start..columns.start + lanes.end;
                        let sums = V::load_up_to(self.address(row, lanes.start), lanes.len());
                        self.store([[sums]], row..row + 1, lanes);
                    });
                }
            );
            self.activate::<V>(rows, columns);
        }
    }
}

fn advance(optional: *const f32, offset: usize) -> *const f32 {
    if optional.is_null() { optional } else { optional.wrapping_add(offset) }
}

/// The lanes in use in one vector of a tile that is `width` columns wide.
#[inline(always)]
pub(crate) fn lanes_of<V: Simd, const VECTORS: usize>(vector: usize, width: usize) -> usize {
    if vector + 1 < VECTORS { V::LANES } else { width - vector * V::LANES }
}

/// Runs a block for each vector of a tile, with its row, its index in the row, and a reference.
macro_rules! for_each_cell {
    ($tile:expr, |$row:ident, $vector:ident, $cell:ident| $body:expr) => {
        for ($row, cells) in $tile.iter_mut().enumerate() {
            for ($vector, $cell) in cells.iter_mut().enumerate() {
                $body
            }
        }
    };
}
pub(crate) use for_each_cell;
