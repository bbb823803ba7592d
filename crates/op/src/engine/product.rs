//! Matrix products. `f32` takes the tuned GEMM, `f64` plain tiles, and other types a plain loop.

use bytemuck::{cast_slice, cast_slice_mut};
use smallvec::SmallVec;
use weir_core::{DType, Result, Tensor, ensure};
use weir_kernels::gemm::{self, Offsets};
use weir_kernels::{Epilogue, Pool, dispatch};

use crate::Context;
use crate::engine::broadcast::{self, Layout};
use crate::engine::number::Number;

/// How many products of a batch are handed to the GEMM at once.
const BATCH: usize = 64;
/// The rows and columns of `f64` sums that fit in the registers of AVX2.
const TILE: [usize; 2] = [4, 8];

/// A matrix inside a slice.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a, T> {
    pub values: &'a [T],
    /// Rows and columns.
    pub dims: [usize; 2],
    pub strides: [usize; 2],
}

impl<'a, T: Number> Matrix<'a, T> {
    /// A row-major matrix at the start of `values`.
    pub fn new(values: &'a [T], rows: usize, columns: usize) -> Self {
        Self { values, dims: [rows, columns], strides: [columns, 1] }
    }

    pub fn transposed(mut self) -> Self {
        self.dims.reverse();
        self.strides.reverse();
        self
    }

    fn as_f32(self) -> gemm::Matrix<'a> {
        let Self { values, dims, strides } = self;
        gemm::Matrix::strided(cast_slice(values), dims[0], dims[1], strides[0], strides[1])
    }
}

/// Overwrites the matrix in `out` whose rows start `out_stride` apart. No dimension may be zero.
pub fn multiply_into<T: Number>(
    pool: &Pool,
    a: Matrix<T>,
    b: Matrix<T>,
    out: &mut [T],
    out_stride: usize,
) -> Result<()> {
    multiply_each(pool, a, b, &[Offsets::default()], out, out_stride)
}

/// Multiplies the matrices in the last two axes, each `transposed` first if it says so.
/// The axes before those broadcast.
pub fn multiply<T: Number>(
    context: &Context,
    a: &Tensor,
    b: &Tensor,
    transposed: [bool; 2],
) -> Result<Tensor> {
    let (a_batch, mut left) = matrices::<T>(a, transposed[0])?;
    let (b_batch, right) = matrices::<T>(b, transposed[1])?;
    let ([rows, depth], [b_depth, columns]) = (left.dims, right.dims);
    // Programs match this wording of TensorFlow's.
    let shape = |matrix: &Tensor| format!("{:?}", matrix.dims()).replace(' ', "");
    ensure!(depth == b_depth, "Matrix size-incompatible: In[0]: {}, In[1]: {}", shape(a), shape(b));
    let batch = broadcast::dims(a_batch, b_batch)?;
    let mut dims = batch.clone();
    dims.extend([rows, columns]);
    if a.is_empty() || b.is_empty() {
        return context.zeros(T::DTYPE, &dims);
    }
    let mut output = context.allocate(T::DTYPE, &dims)?;
    context.count_products(output.len(), depth);
    let (count, out) = (batch.iter().product(), output.elements_mut()?);
    if count == 1 || (b.len() == depth * columns && !transposed[0]) {
        left.dims[0] *= count;
        multiply_into(context.pool, left, right, out, columns)?;
        return Ok(output);
    }
    let layout = Layout::new(&batch, [a_batch, b_batch]);
    for first in (0..count).step_by(BATCH) {
        let offsets = (first..count.min(first + BATCH)).map(|index| {
            let [a, b] = layout.offsets(index);
            Offsets { a: a * rows * depth, b: b * depth * columns, out: index * rows * columns }
        });
        let offsets: SmallVec<[Offsets; BATCH]> = offsets.collect();
        multiply_each(context.pool, left, right, &offsets, out, columns)?;
    }
    Ok(output)
}

/// The batch dimensions of `tensor`, and its first matrix.
fn matrices<T: Number>(tensor: &Tensor, transposed: bool) -> Result<(&[usize], Matrix<'_, T>)> {
    ensure!(tensor.rank() >= 2, "shape {:?} must have rank 2 or more", tensor.dims());
    let (batch, dims) = tensor.dims().split_at(tensor.rank() - 2);
    let matrix = Matrix::new(tensor.elements()?, dims[0], dims[1]);
    Ok((batch, if transposed { matrix.transposed() } else { matrix }))
}

fn multiply_each<T: Number>(
    pool: &Pool,
    a: Matrix<T>,
    b: Matrix<T>,
    batch: &[Offsets],
    out: &mut [T],
    out_stride: usize,
) -> Result<()> {
    if const { matches!(T::DTYPE, DType::F32) } {
        let (a, b, out) = (a.as_f32(), b.as_f32(), cast_slice_mut(out));
        gemm::gemm_batched(pool, a, b, batch, out, out_stride, &Epilogue::default())?;
        return Ok(());
    }
    let ([rows, depth], columns) = (a.dims, b.dims[1]);
    for offsets in batch {
        let out = &mut out[offsets.out..][..(rows - 1) * out_stride + columns];
        pool.for_rows(out, out_stride, depth * columns, |first, out| {
            let a = Matrix { values: &a.values[offsets.a + first * a.strides[0]..], ..a };
            let b = Matrix { values: &b.values[offsets.b..], ..b };
            let mut tiled = [0, 0];
            if const { matches!(T::DTYPE, DType::F64) } && b.strides[1] == 1 {
                let rows = out.len().div_ceil(out_stride);
                tiled = [rows - rows % TILE[0], columns - columns % TILE[1]];
                dispatch(
                    #[inline(always)]
                    || multiply_tiles(a, b, tiled, out, out_stride),
                );
            }
            for (row, out) in out.chunks_mut(out_stride).enumerate() {
                let done = if row < tiled[0] { tiled[1] } else { 0 };
                if done < columns {
                    let (row, b) = (
                        &a.values[row * a.strides[0]..],
                        Matrix { values: &b.values[done..], ..b },
                    );
                    multiply_row(row, a.strides[1], b, &mut out[done..columns]);
                }
            }
        });
    }
    Ok(())
}

/// Computes the first rows and columns, which are whole tiles. The rows of `b` are contiguous.
#[inline(always)]
fn multiply_tiles<T: Number>(
    a: Matrix<T>,
    b: Matrix<T>,
    [rows, columns]: [usize; 2],
    out: &mut [T],
    out_stride: usize,
) {
    for left in (0..columns).step_by(TILE[1]) {
        for top in (0..rows).step_by(TILE[0]) {
            let mut sums = [[T::ZERO; TILE[1]]; TILE[0]];
            for index in 0..b.dims[0] {
                let terms = &b.values[index * b.strides[0] + left..][..TILE[1]];
                for (row, sums) in (top..).zip(&mut sums) {
                    let x = a.values[row * a.strides[0] + index * a.strides[1]];
                    for (sum, &y) in sums.iter_mut().zip(terms) {
                        *sum = sum.plus(x.times(y));
                    }
                }
            }
            for (row, sums) in (top..).zip(&sums) {
                out[row * out_stride + left..][..TILE[1]].copy_from_slice(sums);
            }
        }
    }
}

/// Walks `b` in the order that it is stored in.
fn multiply_row<T: Number>(row: &[T], step: usize, b: Matrix<T>, out: &mut [T]) {
    let row = row.iter().step_by(step).take(b.dims[0]);
    if b.strides[1] == 1 {
        out.fill(T::ZERO);
        for (index, x) in row.enumerate() {
            let terms = out.iter_mut().zip(&b.values[index * b.strides[0]..]);
            terms.for_each(|(sum, &y)| *sum = sum.plus(x.times(y)));
        }
        return;
    }
    for (index, out) in out.iter_mut().enumerate() {
        let column = b.values[index * b.strides[1]..].iter().step_by(b.strides[0]);
        *out = row.clone().zip(column).fold(T::ZERO, |sum, (x, &y)| sum.plus(x.times(y)));
    }
}
