//! Sums of chosen rows by segment, which is how bags of embeddings are looked up.

use smallvec::smallvec;
use weir_core::{Dims, Result, Tensor, ensure, merge_dims, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::gather::with_indices;
use weir_op::engine::number::Number;
use weir_op::gradient::apply;
use weir_op::{Kernel, Op, typed};

use crate::gradient;
use crate::layout::scalar_size;
use crate::shape::{facts, known_size, with_first_dim};

pub const OPS: &[Op] = &[
    sum("SparseSegmentSum"),
    sum("SparseSegmentSumWithNumSegments"),
    mean("SparseSegmentMean"),
    mean("SparseSegmentMeanWithNumSegments"),
    over_root("SparseSegmentSqrtN"),
    over_root("SparseSegmentSqrtNWithNumSegments"),
    backward("SparseSegmentSumGrad"),
    backward("SparseSegmentSumGradV2"),
    backward("SparseSegmentMeanGrad"),
    backward("SparseSegmentMeanGradV2"),
    backward("SparseSegmentSqrtNGrad"),
    backward("SparseSegmentSqrtNGradV2"),
];

const fn sum(name: &'static str) -> Op {
    Op::new(name, shape, |node| typed!(node, [f32, f64, i32, i64, u64] => kernel::<T>(None)))
        .with_gradient(|op| gradient::segments(op, None))
}

const fn mean(name: &'static str) -> Op {
    Op::new(name, shape, |node| typed!(node, [f32, f64] => kernel(Some(T::from_count))))
        .with_gradient(|op| gradient::segments(op, Some(|count| count)))
}

const fn over_root(name: &'static str) -> Op {
    Op::new(
        name,
        shape,
        |node| typed!(node, [f32, f64] => kernel(Some(|n| T::from_count(n).sqrt()))),
    )
    .with_gradient(|op| gradient::segments(op, Some(|count| apply("Sqrt", [count]))))
}

const fn backward(name: &'static str) -> Op {
    Op::new(name, backward_shape, |node| {
        typed!(node, [f32, f64] => spread::<T>(node.outputs().len() == 2, match node.op() {
            op if op.contains("Mean") => |count| 1.0 / T::from_count(count),
            op if op.contains("SqrtN") => |count| (count as f64).sqrt().recip() as T,
            _ => |_| 1.0,
        }))
    })
}

fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ([indices], [ids]) = (inputs[1].shape.with_rank()?, inputs[2].shape.with_rank()?);
    merge_dims(indices, ids)?;
    let count = inputs.get(3).map_or(Ok(None), |count| known_size(count))?;
    Ok(vec![with_first_dim(&inputs[0].shape, count)?])
}

fn backward_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    if node.outputs().len() == 1 {
        return shape(node, inputs);
    }
    inputs[3].shape.with_rank::<0>()?;
    Ok([shape(node, &inputs[..3])?, facts([&[None]])?].concat())
}

/// `divisor` gets the number of rows in a segment.
fn kernel<T: Number>(divisor: Option<fn(usize) -> T>) -> Kernel {
    Kernel::new(move |context, inputs| {
        let [data, indices, ids] = inputs.first();
        ensure!(data.rank() > 0, "the data must not be a scalar");
        ensure!(indices.with_rank::<1>()? == ids.with_rank()?, "each index must have a segment id");
        with_indices(context, ids, |ids| {
            ensure!(ids.is_sorted(), "segment ids are not increasing");
            ensure!(ids.first().is_none_or(|&id| id >= 0), "segment ids must be >= 0");
            let needed = ids.last().map_or(0, |&id| id as usize + 1);
            let count = if inputs.len() > 3 { scalar_size(&inputs[3])? } else { needed };
            ensure!(needed <= count, "segment ids must be less than {count}");
            let mut dims = Dims::from_slice(data.dims());
            let choices = std::mem::replace(&mut dims[0], count);
            let mut output = context.zeros(T::DTYPE, &dims)?;
            let (rows, len) = (data.elements::<T>()?, output.len() / count.max(1));
            let out = output.elements_mut::<T>()?;
            with_indices(context, indices, |indices| {
                let mut indices = indices.iter();
                for segment in ids.chunk_by(|a, b| a == b) {
                    let totals = &mut out[segment[0] as usize * len..][..len];
                    for &index in indices.by_ref().take(segment.len()) {
                        ensure!(
                            (index as usize) < choices,
                            "index {index} is not in [0, {choices})"
                        );
                        let row = &rows[index as usize * len..];
                        totals.iter_mut().zip(row).for_each(|(total, &x)| *total = total.plus(x));
                    }
                    if let Some(divisor) = divisor.map(|divisor| divisor(segment.len())) {
                        totals.iter_mut().for_each(|total| *total = total.over(divisor));
                    }
                }
                Ok(())
            })?;
            Ok(output)
        })
    })
}

/// Adds each segment's gradient to the rows that it was made of, times the `share` that one of so
/// many rows has. A sparse result has only the rows that were used, and then their indices.
fn spread<T: Number>(is_sparse: bool, share: fn(usize) -> T) -> Kernel {
    Kernel::multiple(move |context, inputs| {
        let [gradient, indices, ids, rows] = inputs.first();
        ensure!(gradient.rank() > 0, "the gradient must not be a scalar");
        ensure!(indices.with_rank::<1>()? == ids.with_rank()?, "each index must have a segment id");
        let (rows, index_type) = (scalar_size(rows)?, indices.dtype());
        // As in TensorFlow, indices into no rows are ignored.
        let indices = if rows == 0 { smallvec![] } else { indices.to_ints()? };
        let pairs: Vec<(i64, i64)> = indices.iter().copied().zip(ids.to_ints()?).collect();
        let (mut dims, segments) = (Dims::from_slice(gradient.dims()), gradient.dims()[0]);
        for &(index, id) in &pairs {
            ensure!((index as usize) < rows, "index {index} is not in [0, {rows})");
            ensure!((id as usize) < segments, "segment id {id} is not in [0, {segments})");
        }
        let used = is_sparse.then(|| {
            let mut used = indices.into_vec();
            used.sort_unstable();
            used.dedup();
            used
        });

        dims[0] = used.as_ref().map_or(rows, Vec::len);
        let mut output = context.zeros(T::DTYPE, &dims)?;
        let (given, len) = (gradient.elements::<T>()?, dims[1..].iter().product::<usize>());
        let out = output.elements_mut::<T>()?;
        let (pairs, segments) = if out.is_empty() { (&[][..], 0) } else { (&pairs[..], segments) };
        let mut counts = try_filled(0, segments)?;
        pairs.iter().for_each(|&(_, id)| counts[id as usize] += 1);
        for &(index, id) in pairs {
            let row = match &used {
                Some(used) => used.partition_point(|&other| other < index),
                None => index as usize,
            };
            let share = share(counts[id as usize]);
            let cells = out[row * len..][..len].iter_mut().zip(&given[id as usize * len..]);
            cells.for_each(|(total, &x)| *total = total.plus(x.times(share)));
        }
        let used = used.map(|used| Tensor::from_ints(index_type, &[used.len()], &used));
        [Ok(output)].into_iter().chain(used).collect()
    })
}
