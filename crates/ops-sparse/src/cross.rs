//! Feature crosses: every way to take one value from each column, as a hash or as a joined string.

use smallvec::smallvec;
use weir_core::{Bytes, DType, Element, Result, Tensor, ensure, error, try_filled};
use weir_graph::{Fact, Node};
use weir_op::{Context, Inputs, Kernel, Op, Outputs};

use crate::layout::{Sparse, facts};

pub const OPS: &[Op] = &[Op::new("SparseCross", shape, kernel)];

/// A column's values, and where each row's begin and end among them.
struct Column<T> {
    values: Vec<T>,
    bounds: Vec<usize>,
}

fn shape(_: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    facts([&[None, Some(2)], &[None], &[Some(2)]])
}

fn kernel(node: &Node) -> Result<Kernel> {
    let sparse: usize = node.attr("N")?;
    let given = node.attr::<Vec<DType>>("sparse_types")?.len();
    ensure!(given == sparse, "{sparse} sparse columns cannot have {given} tensors of values");
    if node.outputs()[1].dtype == DType::String {
        return Ok(Kernel::multiple(move |context, inputs| {
            let columns = columns(inputs, sparse, Bytes::clone, |int| int.to_string().into())?;
            cross(context, &columns, |parts| Bytes::from(parts.join(&b"_X_"[..])))
        }));
    }
    let key = node.attr::<i64>("hash_key")? as u64;
    let buckets = Some(node.attr("num_buckets")?).filter(|&count| count > 0).unwrap_or(i64::MAX);
    Ok(Kernel::multiple(move |context, inputs| {
        let columns =
            columns(inputs, sparse, |text| farmhash2::fingerprint64(text), |&int| int as u64)?;
        cross(context, &columns, |parts| {
            (parts.iter().copied().fold(key, chain_hashes) % buckets as u64) as i64
        })
    }))
}

/// One fingerprint for two in order. Trained weights depend on every bit of it.
fn chain_hashes(first: u64, second: u64) -> u64 {
    const FACTOR: u64 = 0xc6a4_a793_5bd1_e995;
    let fold = |bits: u64| bits ^ (bits >> 47);
    let mixed = first ^ FACTOR ^ fold(second.wrapping_mul(FACTOR)).wrapping_mul(FACTOR);
    fold(fold(mixed.wrapping_mul(FACTOR)).wrapping_mul(FACTOR))
}

/// The inputs are the indices, the values and the shapes of `sparse` columns, and then dense ones.
fn columns<T>(
    inputs: &Inputs,
    sparse: usize,
    of_string: fn(&Bytes) -> T,
    of_int: fn(&i64) -> T,
) -> Result<Vec<Column<T>>> {
    let convert = |values: &Tensor| -> Result<Vec<T>> {
        Ok(match values.dtype() {
            DType::String => values.elements()?.iter().map(of_string).collect(),
            _ => values.elements()?.iter().map(of_int).collect(),
        })
    };
    let mut columns = Vec::new();
    for at in 0..sparse {
        let parts = [0, 1, 2].map(|part| &inputs[part * sparse + at]);
        let matrix = Sparse::new(parts)?;
        ensure!(matrix.shape.len() == 2, "a column of shape {:?} is no matrix", matrix.shape);
        let (rows, mut bounds) = (matrix.rows()?, try_filled(0, matrix.row_count()? + 1)?);
        // As in TensorFlow, a value that is out of order ends the column.
        for row in 1..bounds.len() {
            let start = bounds[row - 1];
            bounds[row] = start + rows[start..].iter().take_while(|&&at| at == row - 1).count();
        }
        columns.push(Column { values: convert(parts[1])?, bounds });
    }
    for dense in inputs.iter().skip(3 * sparse) {
        let [rows, width] = dense.with_rank()?;
        let mut bounds = try_filled(0, rows + 1)?;
        bounds.iter_mut().enumerate().for_each(|(row, bound)| *bound = row * width);
        columns.push(Column { values: convert(dense)?, bounds });
    }
    let agree = columns.iter().all(|column| column.bounds.len() == columns[0].bounds.len());
    ensure!(agree, "all columns must have the same number of rows");
    Ok(columns)
}

fn cross<T: Clone, U: Element>(
    context: &Context,
    columns: &[Column<T>],
    combine: impl Fn(&[T]) -> U,
) -> Result<Outputs> {
    let rows = columns.first().map_or(0, |column| column.bounds.len() - 1);
    let choices =
        |row: usize| columns.iter().map(move |c| &c.values[c.bounds[row]..c.bounds[row + 1]]);
    let width = |row| choices(row).fold(1usize, |count, values| count.saturating_mul(values.len()));
    let total = (0..rows).map(width).try_fold(0, usize::checked_add);
    let total = total.ok_or_else(|| error!(InvalidArgument, "there are too many crosses"))?;
    let mut indices = context.allocate(DType::I64, &[total, 2])?;
    let mut values = context.allocate(U::DTYPE, &[total])?;
    let places = (0..rows).flat_map(|row| (0..width(row)).map(move |column| (row, column)));
    let slots = indices.elements_mut::<i64>()?.chunks_mut(2).zip(values.elements_mut()?);
    let mut parts = Vec::new();
    for ((row, column), (index, value)) in places.zip(slots) {
        parts.clear();
        let mut rest = column;
        for values in choices(row).rev() {
            parts.push(values[rest % values.len()].clone());
            rest /= values.len();
        }
        parts.reverse();
        index.copy_from_slice(&[row as i64, column as i64]);
        *value = combine(&parts);
    }
    let widest = (0..rows).map(width).max().unwrap_or(0);
    Ok(smallvec![indices, values, Tensor::new(&[2], &[rows as i64, widest as i64])?])
}
