//! The Cholesky factor of a [`Csr`], and an order of its rows that keeps the factor sparse.

use weir_core::{DType, PartialShape, Result, Tensor, ensure, error, merge_dims, with_element};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::engine::number::{Complex, Number};
use weir_op::state::variant;
use weir_op::{Context, Kernel, Op};

use super::{Csr, held, holding, value_type};

pub const OPS: &[Op] = &[
    Op::new("SparseMatrixOrderingAMD", order_shape, order),
    Op::new("SparseMatrixSparseCholesky", |node, inputs| holding(node, held(inputs[0])), cholesky),
];

fn order_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let shape = held(inputs[0]);
    let side = merge_dims(shape.dim(-1), shape.dim(-2))?;
    let dims = |dims: &[_]| PartialShape::new([&dims[..dims.len() - 2], &[side]].concat());
    Ok(vec![shape.dims().map(dims).unwrap_or_default().into()])
}

fn side(matrix: &Csr) -> Result<usize> {
    let [_, height, width] = matrix.sizes();
    ensure!(height == width, "the matrix must be square, but has shape {:?}", matrix.dims);
    Ok(height)
}

fn order(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let matrix = Csr::of_any_type(&inputs[0])?;
        let side = side(matrix)?;
        let mut orders = context.allocate(DType::I32, &matrix.dims[..matrix.dims.len() - 1])?;
        for (at, out) in orders.elements_mut::<i32>()?.chunks_mut(side.max(1)).enumerate() {
            // With a whole diagonal and rows in order, the library has no special case to meet.
            let (mut starts, mut columns) = (vec![0], Vec::new());
            for row in 0..side {
                let mut own = [&matrix.columns[matrix.row(at * side + row)], &[row]].concat();
                own.sort_unstable();
                own.dedup();
                columns.extend(own);
                starts.push(columns.len());
            }
            let (order, ..) = amd::order(side, &starts, &columns, &amd::Control::default())
                .map_err(|status| error!(Internal, "the ordering failed: {status:?}"))?;
            out.iter_mut().zip(order).for_each(|(out, row)| *out = row as i32);
        }
        Ok(orders)
    }))
}

fn cholesky(node: &Node) -> Result<Kernel> {
    let dtype = value_type(node)?;
    let is_real = matches!(dtype, DType::F32 | DType::F64);
    Ok(Kernel::new(move |context, inputs| {
        let (matrix, orders) = (Csr::of(&inputs[0], dtype)?, &inputs[1]);
        let (side, wanted) = (side(matrix)?, &matrix.dims[..matrix.dims.len() - 1]);
        ensure!(orders.dims() == wanted, "the permutation must have shape {wanted:?}: {orders:?}");
        let values = cast(
            context,
            matrix.values.clone(),
            if is_real { DType::F64 } else { DType::Complex128 },
        )?;
        let (places, values) = with_element!(values.dtype(), T in [f64, Complex] => {
            let (mut places, mut factor) = (Vec::new(), Vec::new());
            for (at, order) in orders.elements::<i32>()?.chunks(side.max(1)).enumerate() {
                let rows = permuted::<T>(matrix, values.elements()?, at * side, order)?;
                for (column, entries) in factorize(context, &rows)?.into_iter().enumerate() {
                    places.extend(entries.iter().map(|entry| [at * side + entry.0, column]));
                    factor.extend(entries.iter().map(|entry| entry.1));
                }
            }
            Ok((places, Tensor::new(&[factor.len()], &factor)?))
        })?;
        variant(Csr::new(&matrix.dims, &places, cast(context, values, dtype)?)?)
    }))
}

/// Each entry of a row or a column, with its other coordinate.
type Line<T> = Vec<(usize, T)>;

/// The rows of the lower triangle of the matrix that starts at row `first`, in the given order.
/// Only its own lower triangle is read.
fn permuted<T: Number>(
    matrix: &Csr,
    values: &[T],
    first: usize,
    order: &[i32],
) -> Result<Vec<Line<T>>> {
    let mut ranks = vec![usize::MAX; order.len()];
    for (rank, &row) in order.iter().enumerate() {
        let is_new = ranks.get(row as usize) == Some(&usize::MAX);
        ensure!(is_new, "the permutation has {row}, which is repeated or out of range");
        ranks[row as usize] = rank;
    }
    let mut rows = vec![Vec::new(); order.len()];
    for row in 0..order.len() {
        for at in matrix.row(first + row).filter(|&at| matrix.columns[at] <= row) {
            match (ranks[row], ranks[matrix.columns[at]]) {
                (row, column) if column <= row => rows[row].push((column, values[at])),
                (column, row) => rows[row].push((column, values[at].conjugate())),
            }
        }
    }
    Ok(rows)
}

/// The columns of the factor, each with its diagonal first. Row after row is found by a sparse
/// triangular solve, whose pattern is what the row's entries reach in the elimination tree.
fn factorize<T: Number + From<f64> + Into<Complex>>(
    context: &Context,
    rows: &[Line<T>],
) -> Result<Vec<Line<T>>> {
    let mut columns: Vec<Line<T>> = Vec::new();
    let (mut work, mut seen_by) = (vec![T::ZERO; rows.len()], vec![usize::MAX; rows.len()]);
    for (row, entries) in rows.iter().enumerate() {
        context.may_wait()?;
        let mut pattern = Vec::new();
        for &(mut column, value) in entries {
            work[column] = work[column].plus(value);
            while column < row && std::mem::replace(&mut seen_by[column], row) != row {
                pattern.push(column);
                // A column's parent is its first entry below the diagonal.
                column = columns[column].get(1).map_or(row, |entry| entry.0);
            }
        }
        pattern.sort_unstable();
        for column in pattern {
            let value = std::mem::replace(&mut work[column], T::ZERO).over(columns[column][0].1);
            columns[column].push((row, value));
            for &(below, entry) in &columns[column][1..] {
                work[below] = work[below].minus(value.times(entry.conjugate()));
            }
        }
        let pivot = std::mem::replace(&mut work[row], T::ZERO).into().re;
        ensure!(pivot > 0.0, "the matrix is not positive definite");
        columns.push(vec![(row, T::from(pivot.sqrt()))]);
    }
    Ok(columns)
}
