//! Counts how often each integer occurs in each row, or adds up weights in place of ones.

use std::iter::repeat_n;

use weir_core::{Dims, Result, Tensor, ensure, with_element};
use weir_graph::{Fact, Node};
use weir_op::engine::gather::with_indices;
use weir_op::engine::number::Number;
use weir_op::engine::splits::row_ranges;
use weir_op::shape::unknown;
use weir_op::{Context, Inputs, Kernel, Op};

use crate::layout::{Sparse, facts, known_size, scalar_size};

pub const OPS: &[Op] = &[
    Op::new(
        "Bincount",
        |_, inputs| facts([&[known_size(inputs[1])?]]),
        |node| kernel(node, 0, |_| Ok(None)),
    ),
    Op::new("DenseBincount", dense_shape, |node| kernel(node, 0, dense_rows)),
    Op::new("RaggedBincount", unknown, |node| kernel(node, 1, ragged_rows)),
    Op::new("SparseBincount", sparse_shape, |node| kernel(node, 1, sparse_rows)),
];

/// How many rows there are, and the row of each value. Values that are counted together have none.
type Rows = Option<(usize, Vec<usize>)>;

fn dense_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let values = &inputs[0].shape;
    ensure!(values.rank() <= Some(2), "values of shape {values} have more than two axes");
    match (values.dims(), known_size(inputs[1])?) {
        (Some(&[rows, _]), bins) => facts([&[rows, bins]]),
        (Some(_), bins) => facts([&[bins]]),
        _ => Ok(vec![Fact::default()]),
    }
}

fn sparse_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let bins = known_size(inputs[3])?;
    match (inputs[2].as_shape()?.dims(), bins.and(inputs[2].value())) {
        (Some([_]), Some(_)) => facts([&[bins]]),
        (Some(&[rows, _]), Some(_)) => facts([&[rows, bins]]),
        _ => Ok(vec![Fact::default()]),
    }
}

fn dense_rows(inputs: &Inputs) -> Result<Rows> {
    if inputs[0].rank() < 2 {
        return Ok(None);
    }
    let [rows, width] = inputs[0].with_rank()?;
    Ok(Some((rows, (0..inputs[0].len()).map(|at| at / width).collect())))
}

fn ragged_rows(inputs: &Inputs) -> Result<Rows> {
    let ranges = row_ranges(&inputs[0], inputs[1].len())?;
    let rows = ranges.iter().enumerate().flat_map(|(row, range)| repeat_n(row, range.len()));
    Ok(Some((ranges.len(), rows.collect())))
}

fn sparse_rows(inputs: &Inputs) -> Result<Rows> {
    let sparse = Sparse::new(inputs.first())?;
    Ok(if sparse.shape.len() == 1 { None } else { Some((sparse.row_count()?, sparse.rows()?)) })
}

/// The integers are input `values`. The last two inputs are the number of bins and the weights.
fn kernel(node: &Node, values: usize, rows: fn(&Inputs) -> Result<Rows>) -> Result<Kernel> {
    let is_binary = node.attr("binary_output").unwrap_or(false);
    let last = node.inputs().len() - 1;
    Ok(Kernel::new(move |context, inputs| {
        let (bins, weights) = (scalar_size(&inputs[last - 1])?, &inputs[last]);
        let (rows, values) = (rows(inputs)?, &inputs[values]);
        let fits = weights.is_empty() || weights.dims() == values.dims();
        ensure!(fits, "weights {:?} do not fit values {:?}", weights.dims(), values.dims());
        with_indices(context, values, |values| {
            with_element!(weights.dtype(), T in [f32, f64, i32, i64] => {
                count::<T>(context, values, weights.elements()?, &rows, bins, is_binary)
            })
        })
    }))
}

fn count<T: Number>(
    context: &Context,
    values: &[i64],
    weights: &[T],
    rows: &Rows,
    bins: usize,
    is_binary: bool,
) -> Result<Tensor> {
    let dims: Dims = rows.iter().map(|rows| rows.0).chain([bins]).collect();
    let mut output = context.zeros(T::DTYPE, &dims)?;
    let totals = output.elements_mut::<T>()?;
    for (at, &value) in values.iter().enumerate() {
        ensure!(value >= 0, "the values must be non-negative, but one is {value}");
        if (value as usize) < bins {
            let row = rows.as_ref().map_or(0, |rows| rows.1[at]);
            let total = &mut totals[row * bins + value as usize];
            let weight = weights.get(at).copied().unwrap_or(T::ONE);
            *total = if is_binary { T::ONE } else { total.plus(weight) };
        }
    }
    Ok(output)
}
