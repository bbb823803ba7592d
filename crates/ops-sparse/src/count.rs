//! Counts how often each integer occurs in each row, or adds up weights in place of ones.

use std::iter::repeat_n;

use weir_core::{Dims, Result, Tensor, ensure, try_filled, with_element};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::engine::combine::{Combine, place};
use weir_op::engine::gather::{Slices, with_indices};
use weir_op::engine::number::Number;
use weir_op::engine::splits::row_ranges;
use weir_op::engine::strided::broadcast_to;
use weir_op::shape::unknown;
use weir_op::{Context, Inputs, Kernel, Op};

use crate::layout::{Entries, Sparse, scalar_size};
use crate::shape::{facts, known_size, sparse_facts};

pub const OPS: &[Op] = &[
    Op::new(
        "Bincount",
        |_, inputs| facts([&[known_size(inputs[1])?]]),
        |node| kernel(node, 0, |_| Ok(None)),
    ),
    Op::new("DenseBincount", dense_shape, |node| kernel(node, 0, dense_rows)),
    Op::new("RaggedBincount", unknown, |node| kernel(node, 1, ragged_rows)),
    Op::new("SparseBincount", sparse_shape, |node| kernel(node, 1, sparse_rows)),
    Op::new("DenseCountSparseOutput", dense_seen_shape, |node| {
        only_seen(node, 0, |inputs| {
            ensure!(inputs[0].rank() > 0, "the values must not be a scalar");
            dense_rows(inputs)
        })
    }),
    Op::new(
        "RaggedCountSparseOutput",
        |_, _| sparse_facts(Some(2)),
        |node| only_seen(node, 1, ragged_rows),
    ),
    Op::new(
        "SparseCountSparseOutput",
        |_, inputs| sparse_facts(inputs[0].shape.with_rank::<2>()?[1].map(|rank| rank.min(2))),
        |node| only_seen(node, 1, sparse_rows),
    ),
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

fn dense_seen_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (values, weights) = (&inputs[0].shape, &inputs[1].shape);
    let stand_for_ones = weights.dims().is_some_and(|dims| dims.contains(&Some(0)));
    sparse_facts(match weights.element_count() {
        _ if stand_for_ones => values.rank(),
        Some(_) => values.merge(weights)?.rank(),
        None => values.merge(weights).map(|_| values.rank())?,
    })
}

fn dense_rows(inputs: &Inputs) -> Result<Rows> {
    if inputs[0].rank() < 2 {
        return Ok(None);
    }
    let [rows, width] = inputs[0].with_rank()?;
    Ok(Some((rows, (0..inputs[0].len()).map(|at| at / width).collect())))
}

fn ragged_rows(inputs: &Inputs) -> Result<Rows> {
    let ranges = row_ranges(&inputs[0].view(0, &[inputs[0].len()])?, inputs[1].len())?;
    let rows = ranges.iter().enumerate().flat_map(|(row, range)| repeat_n(row, range.len()));
    Ok(Some((ranges.len(), rows.collect())))
}

fn sparse_rows(inputs: &Inputs) -> Result<Rows> {
    let sparse = Sparse::new(inputs.first())?;
    sparse.check_bounds()?;
    Ok(if sparse.rank() == 1 { None } else { Some((sparse.row_count()?, sparse.rows()?)) })
}

/// The integers are input `values`. The last two inputs are the number of bins and the weights.
fn kernel(node: &Node, values: usize, rows: fn(&Inputs) -> Result<Rows>) -> Result<Kernel> {
    let is_binary = node.attr("binary_output").unwrap_or(false);
    let (last, is_dense) = (node.inputs().len() - 1, node.op() == "DenseBincount");
    let is_sparse = node.op() == "SparseBincount";
    Ok(Kernel::new(move |context, inputs| {
        let (bins, weights) = (scalar_size(&inputs[last - 1])?, &inputs[last]);
        let (rows, values) = (rows(inputs)?, &inputs[values]);
        if is_dense || !is_binary && weights.len() != values.len() {
            check_weights(weights, values)?;
        }
        with_indices(context, values, |values| {
            // As in TensorFlow, the rows of a sparse tensor alone may hold negative values.
            if !is_sparse || rows.is_none() {
                check_signs(values)?;
            }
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
        if (value as usize) < bins {
            let row = rows.as_ref().map_or(0, |rows| rows.1[at]);
            let total = &mut totals[row * bins + value as usize];
            let weight = weights.get(at).copied().unwrap_or(T::ONE);
            *total = if is_binary { T::ONE } else { total.plus(weight) };
        }
    }
    Ok(output)
}

fn check_signs(values: &[i64]) -> Result<()> {
    let least = values.iter().copied().min().unwrap_or(0);
    ensure!(least >= 0, "the values must be non-negative, but one is {least}");
    Ok(())
}

fn check_weights(weights: &Tensor, values: &Tensor) -> Result<()> {
    let fits = weights.is_empty() || weights.dims() == values.dims();
    ensure!(fits, "weights {:?} do not fit values {:?}", weights.dims(), values.dims());
    Ok(())
}

/// Like [`kernel`], but gives a sparse tensor of the bins that are used. The last input is the
/// weights.
fn only_seen(node: &Node, values: usize, rows: fn(&Inputs) -> Result<Rows>) -> Result<Kernel> {
    let is_binary: bool = node.attr("binary_output")?;
    let least: i64 = node.attr("minlength")?;
    let limit = Some(node.attr::<i64>("maxlength")?).filter(|&limit| limit >= 0);
    Ok(Kernel::multiple(move |context, inputs| {
        let (rows, weights) = (rows(inputs)?, &inputs[inputs.len() - 1]);
        ensure!(rows.as_ref().is_none_or(|rows| rows.0 > 0), "there must be at least one row");
        check_weights(weights, &inputs[values])?;
        let values = inputs[values].to_ints()?;
        check_signs(&values)?;

        let bin = |at: usize| (rows.as_ref().map(|rows| rows.1[at] as i64), values[at]);
        let counted = (0..values.len()).filter(|&at| limit.is_none_or(|limit| values[at] < limit));
        let mut counted: Vec<_> = counted.map(|at| (bin(at), at)).collect();
        counted.sort_unstable();
        let (mut bins, mut targets) = (Entries::default(), try_filled(-1, values.len())?);
        for members in counted.chunk_by(|a, b| a.0 == b.0) {
            let ((row, value), target) = (members[0].0, bins.count());
            members.iter().for_each(|&(_, at)| targets[at] = target as i64);
            bins.push(row.into_iter().chain([value]), target)?;
        }

        let mut totals = context.zeros(weights.dtype(), &[bins.count()])?;
        let weights = if is_binary || weights.is_empty() {
            let one = cast(context, context.scalar(1)?, weights.dtype())?;
            broadcast_to(context, &one, &[values.len()])?
        } else {
            weights.clone()
        };
        let combine = if is_binary { Combine::Assign } else { Combine::Add };
        place(combine, &mut totals, Slices::new(&[bins.count()], 0..1), &targets, &weights)?;
        let largest = values.iter().copied().max().unwrap_or(0);
        let width = limit.unwrap_or(largest.saturating_add(1).max(least));
        let shape: Vec<i64> = rows.iter().map(|rows| rows.0 as i64).chain([width]).collect();
        bins.finish(context, &totals, &shape)
    }))
}
