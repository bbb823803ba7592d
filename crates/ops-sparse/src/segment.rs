//! Sums of chosen rows by segment, which is how bags of embeddings are looked up.

use weir_core::{Dims, PartialShape, Result, ensure, merge_dims};
use weir_graph::{Fact, Node};
use weir_op::engine::gather::with_indices;
use weir_op::engine::number::Number;
use weir_op::gradient::apply;
use weir_op::{Kernel, Op, typed};

use crate::gradient;
use crate::layout::{known_size, scalar_size};

pub const OPS: &[Op] = &[
    sum("SparseSegmentSum"),
    sum("SparseSegmentSumWithNumSegments"),
    mean("SparseSegmentMean"),
    mean("SparseSegmentMeanWithNumSegments"),
    over_root("SparseSegmentSqrtN"),
    over_root("SparseSegmentSqrtNWithNumSegments"),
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

fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ([indices], [ids]) = (inputs[1].shape.with_rank()?, inputs[2].shape.with_rank()?);
    merge_dims(indices, ids)?;
    ensure!(inputs[0].shape.rank() != Some(0), "the data must not be a scalar");
    let count = inputs.get(3).map_or(Ok(None), |count| known_size(count))?;
    let dims = inputs[0].shape.dims().map(|dims| [&[count], &dims[1..]].concat());
    Ok(vec![dims.map(PartialShape::new).unwrap_or_default().into()])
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
