//! Ops that walk along one axis in order: running totals, and the positions of extremes.

use num_traits::Float;
use weir_core::{Bool, DType, Dims, PartialShape, Result, Tensor, axis_index, ensure};
use weir_graph::{Fact, Node};
use weir_kernels::dispatch;
use weir_op::engine::cast::{cast, converted};
use weir_op::engine::for_chunks;
use weir_op::engine::number::{Complex, Number, Real};
use weir_op::shape::like_first_input;
use weir_op::{Context, Kernel, Op, typed};

use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new(
        "Cumsum",
        like_first_input,
        |node| typed!(node, [f32, f64, i32, i64, u64, Complex] => running(node, T::ZERO, T::plus)?),
    )
    .with_gradient(gradient::cumsum),
    Op::new(
        "Cumprod",
        like_first_input,
        |node| typed!(node, [f32, f64, i32, i64, u64, Complex] => running(node, T::ONE, T::times)?),
    )
    .with_gradient(gradient::cumprod),
    Op::new(
        "CumulativeLogsumexp",
        like_first_input,
        |node| typed!(node, [f32, f64] => running(node, T::LEAST, log_sum_exp::<T>)?),
    )
    .with_gradient(gradient::cumulative_logsumexp),
    Op::new("ArgMax", position_shape, position::<true>),
    Op::new("ArgMin", position_shape, position::<false>),
];

/// How many candidates for an extreme are compared side by side.
const LANES: usize = 64;

/// The index of the scalar `axis`, its size, and the distance between its elements.
fn along(input: &Tensor, axis: &Tensor) -> Result<[usize; 3]> {
    ensure!(axis.rank() == 0, "the axis must be a scalar, but has shape {:?}", axis.dims());
    let axis = axis_index(axis.to_int()?, input.rank())?;
    Ok([axis, input.dims()[axis], input.dims()[axis + 1..].iter().product()])
}

fn running<T: Number>(
    node: &Node,
    identity: T,
    combine: impl Fn(T, T) -> T + Send + Sync + 'static,
) -> Result<Kernel> {
    let (exclusive, reverse): (bool, bool) = (node.attr("exclusive")?, node.attr("reverse")?);
    Ok(Kernel::new(move |context, inputs| {
        let [input, axis] = inputs.first();
        let [_, count, inner] = along(input, axis)?;
        let (values, mut output) =
            (input.elements::<T>()?, context.allocate(T::DTYPE, input.dims())?);
        let (len, row) =
            (count * inner, |step| inner * if reverse { count - 1 - step } else { step });
        context.pool.for_rows(output.elements_mut::<T>()?, len, len, |first, out| {
            for (out, values) in out.chunks_mut(len).zip(values[first * len..].chunks(len)) {
                for index in row(0)..row(0) + inner {
                    out[index] =
                        if exclusive { identity } else { combine(identity, values[index]) };
                }
                for step in 1..count {
                    let (previous, next) = (row(step - 1), row(step));
                    let terms = &values[if exclusive { previous } else { next }..][..inner];
                    for (column, &term) in terms.iter().enumerate() {
                        out[next + column] = combine(out[previous + column], term);
                    }
                }
            }
        });
        Ok(output)
    }))
}

/// As in TensorFlow, a NaN term counts as equal to the total so far.
fn log_sum_exp<T: Float>(total: T, term: T) -> T {
    let (low, high) = (total.min(term), total.max(term));
    if high.is_infinite() { high } else { (low - high).exp().ln_1p() + high }
}

fn position_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[1].shape.with_rank::<0>()?;
    let shape = match (inputs[0].shape.dims(), inputs[1].int()) {
        (None, _) => PartialShape::UNKNOWN,
        (Some([] | [_]), _) => PartialShape::scalar(),
        (Some(dims), None) => PartialShape::of_rank(dims.len() - 1),
        (Some(dims), Some(axis)) => {
            let axis = axis_index(axis, dims.len())?;
            PartialShape::new([&dims[..axis], &dims[axis + 1..]].concat())
        }
    };
    Ok(vec![shape.into()])
}

fn position<const MAX: bool>(node: &Node) -> Result<Kernel> {
    let dtype = node.outputs()[0].dtype;
    typed!(node,
        [f32, f64, i32, i64, u64] => Kernel::new(move |context, inputs| {
            cast(context, extremes::<T, MAX>(context, &inputs[0], &inputs[1])?, dtype)
        }),
        [Bool] => Kernel::new(move |context, inputs| {
            let numbers = converted(context, &inputs[0], DType::I32)?;
            cast(context, extremes::<i32, MAX>(context, &numbers, &inputs[1])?, dtype)
        }),
    )
}

/// The first of equal extremes wins, and NaN never does.
fn extremes<T: Real, const MAX: bool>(
    context: &Context,
    input: &Tensor,
    axis: &Tensor,
) -> Result<Tensor> {
    let [axis, count, inner] = along(input, axis)?;
    ensure!(count > 0, "Reduction axis {axis} is empty in shape {:?}", input.dims());
    let mut dims = Dims::from_slice(input.dims());
    dims.remove(axis);
    let (values, mut output) = (input.elements::<T>()?, context.allocate(DType::I64, &dims)?);
    let cost = count.saturating_mul(2);
    for_chunks(context.pool, output.elements_mut::<i64>()?, cost, &|mut position, mut out| {
        while !out.is_empty() {
            let (block, column) = (position / inner, position % inner);
            let len = if inner == 1 { out.len() } else { out.len().min(inner - column).min(LANES) };
            let (run, rest) = out.split_at_mut(len);
            let values = &values[block * count * inner + column..];
            dispatch(
                #[inline(always)]
                || match inner {
                    1 => in_rows::<T, MAX>(values, count, run),
                    _ => in_columns::<T, MAX>(values, count, inner, run),
                },
            );
            (position, out) = (position + len, rest);
        }
    });
    Ok(output)
}

#[inline(always)]
fn worst<T: Real, const MAX: bool>() -> T {
    if MAX { T::LEAST_FINITE } else { T::GREATEST_FINITE }
}

#[inline(always)]
fn beats<T: Real, const MAX: bool>(value: T, best: T) -> bool {
    if MAX { value > best } else { value < best }
}

/// Finds the extreme of a row's whole runs first and its position after, since both vectorize.
#[inline(always)]
fn in_rows<T: Real, const MAX: bool>(values: &[T], count: usize, out: &mut [i64]) {
    for (row, out) in values.chunks(count).zip(out) {
        let (runs, rest) = row.as_chunks::<LANES>();
        let (mut best, mut position) = (worst::<T, MAX>(), 0);
        if !runs.is_empty() {
            let mut lanes = [best; LANES];
            for run in runs {
                for (lane, &value) in lanes.iter_mut().zip(run) {
                    *lane = if beats::<T, MAX>(value, *lane) { value } else { *lane };
                }
            }
            best = lanes.into_iter().fold(best, |a, b| if beats::<T, MAX>(b, a) { b } else { a });
        }
        if best != worst::<T, MAX>() {
            let holds = |run: &[T; LANES]| run.iter().fold(false, |found, &x| found | (x == best));
            let start = LANES * runs.iter().position(holds).unwrap_or(0);
            position = start + row[start..].iter().position(|&x| x == best).unwrap_or(0);
        }
        for (index, &value) in (count - rest.len()..).zip(rest) {
            if beats::<T, MAX>(value, best) {
                (best, position) = (value, index);
            }
        }
        *out = position as i64;
    }
}

/// For at most [`LANES`] neighbouring columns.
#[inline(always)]
fn in_columns<T: Real, const MAX: bool>(values: &[T], rows: usize, stride: usize, out: &mut [i64]) {
    let mut lanes = [worst::<T, MAX>(); LANES];
    out.fill(0);
    for row in 0..rows {
        for ((out, best), &value) in out.iter_mut().zip(&mut lanes).zip(&values[row * stride..]) {
            let wins = beats::<T, MAX>(value, *best);
            *best = if wins { value } else { *best };
            *out = if wins { row as i64 } else { *out };
        }
    }
}
