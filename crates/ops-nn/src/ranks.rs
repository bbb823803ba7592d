//! Ops on the order of each row: one order statistic, and the nearest row that never rises.

use weir_core::{DType, PartialShape, Result, Tensor, ensure, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::{cast, compute_type};
use weir_op::engine::number::Real;
use weir_op::gradient::Backward;
use weir_op::{Context, Kernel, Op, Outputs, typed};

use crate::top_k::descending;

pub const OPS: &[Op] = &[
    Op::new("NthElement", nth_shape, nth_kernel).with_gradient(nth_gradient),
    Op::new("IsotonicRegression", isotonic_shape, isotonic_kernel).with_gradient(isotonic_gradient),
];

/// `shape` without its last axis, which must have a position `n`.
fn rows_of(shape: &PartialShape, n: Option<i64>) -> Result<PartialShape> {
    ensure!(shape.rank() != Some(0), "the input must not be a scalar");
    if let Some(n) = n {
        let fits = n >= 0 && shape.dim(-1).is_none_or(|columns| (n as usize) < columns);
        ensure!(fits, "the rows of shape {shape} have no element {n}");
    }
    Ok(shape
        .dims()
        .map(|dims| PartialShape::new(dims[..dims.len() - 1].to_vec()))
        .unwrap_or_default())
}

fn nth_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[1].value().map(Tensor::with_rank::<0>).transpose()?;
    Ok(vec![rows_of(&inputs[0].shape, inputs[1].int())?.into()])
}

fn nth_kernel(node: &Node) -> Result<Kernel> {
    let is_reversed: bool = node.attr("reverse")?;
    typed!(node, [f32, f64, i32, i64, u64] => Kernel::new(move |context, inputs| {
        let n = inputs[1].with_rank::<0>().and(inputs[1].to_int())?;
        nth::<T>(context, inputs.take(0), n, is_reversed)
    }))
}

fn nth<T: Real>(context: &Context, input: Tensor, n: i64, is_reversed: bool) -> Result<Tensor> {
    let dims = rows_of(&PartialShape::known(input.dims()), Some(n))?.to_known().unwrap_or_default();
    let columns = input.dims()[dims.len()];
    let place = if is_reversed { n as usize } else { columns - 1 - n as usize };
    let (mut rows, mut output) = (context.writable(input)?, context.allocate(T::DTYPE, &dims)?);
    context.pool.for_rows(
        rows.elements_mut::<T>()?,
        columns,
        columns.saturating_mul(8),
        |_, rows| {
            for row in rows.chunks_mut(columns) {
                row.select_nth_unstable_by(place, |&x, &y| descending(x, y));
            }
        },
    );
    let pairs = output.elements_mut()?.iter_mut().zip(rows.elements::<T>()?.chunks(columns));
    pairs.for_each(|(out, row)| *out = row[place]);
    context.recycle(rows);
    Ok(output)
}

/// Equal values share the slope.
fn nth_gradient(op: &Backward<'_>) {
    let chosen = op.y().expand_dims(-1).equals(op.x(0)).cast(op.y().dtype());
    op.give(0, || chosen / chosen.sum_keeping(-1) * op.dy().expand_dims(-1));
}

fn isotonic_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![inputs[0].shape.clone().into(); 2])
}

fn isotonic_kernel(node: &Node) -> Result<Kernel> {
    let dtype = node.outputs()[0].dtype;
    Ok(Kernel::multiple(move |context, inputs| {
        let mut values = context.writable(cast(context, inputs.take(0), compute_type(dtype))?)?;
        let mut segments = context.allocate(DType::I32, values.dims())?;
        let pool = if dtype == DType::F64 { pool_violators::<f64> } else { pool_violators::<f32> };
        pool(&mut values, segments.elements_mut()?)?;
        Ok(Outputs::from_iter([cast(context, values, dtype)?, segments]))
    }))
}

/// Joins neighbouring runs while the later one has the greater mean.
fn pool_violators<T: Real>(values: &mut Tensor, segments: &mut [i32]) -> Result<()> {
    let columns = values.dims().last().map_or(1, |&columns| columns.clamp(1, values.len().max(1)));
    let mean = |(sum, len): (T, usize)| sum.over(T::from_count(len));
    let mut runs = try_filled((T::ZERO, 0), columns)?;
    for (row, ids) in
        values.elements_mut::<T>()?.chunks_mut(columns).zip(segments.chunks_mut(columns))
    {
        runs.clear();
        for &value in &*row {
            let mut run = (value, 1);
            while let Some((sum, len)) = runs.pop_if(|before| mean(run) > mean(*before)) {
                run = (sum.plus(run.0), len + run.1);
            }
            runs.push(run);
        }
        let fitted =
            (0..).zip(&runs).flat_map(|(id, &run)| std::iter::repeat_n((mean(run), id), run.1));
        row.iter_mut().zip(ids).zip(fitted).for_each(|((value, id), fit)| (*value, *id) = fit);
    }
    Ok(())
}

/// Each element gets the mean slope of its segment.
fn isotonic_gradient(op: &Backward<'_>) {
    let (x, dy) = (op.x(0), op.dy().flattened());
    let places = x.size().range();
    let ids = places - places.floor_mod(x.dim(-1)) + op.output(1).flattened();
    let [sums, counts] =
        [dy, dy.zeros() + 1.0].map(|terms| terms.segment_sum(ids, x.size()).gather(ids, 0));
    op.give(0, || (sums / counts).reshape(x.shape()).cast(x.dtype()));
}
