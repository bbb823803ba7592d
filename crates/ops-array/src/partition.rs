//! Ops that deal slices out to several tensors, and that collect them again.

use weir_core::{PartialShape, Result, ensure, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::combine::{Combine, place};
use weir_op::engine::gather::{Slices, pick, with_indices};
use weir_op::{Kernel, Op};

use crate::facts::{edited, only, shape_of, sizes};
use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("DynamicPartition", partition_shapes, partition).with_gradient(gradient::partition),
    Op::new("DynamicStitch", stitch_shape, stitch).with_gradient(gradient::stitch),
    Op::new("ParallelDynamicStitch", stitch_shape, stitch).with_gradient(gradient::stitch),
];

/// The shape of the slices of `data`, which has one for each element of `indices`.
fn slice_shape(data: &PartialShape, indices: &PartialShape) -> Result<PartialShape> {
    let (Some(dims), Some(rank)) = (data.dims(), indices.rank()) else {
        return Ok(PartialShape::UNKNOWN);
    };
    let fits = PartialShape::new(dims.iter().copied().take(rank)).merge(indices).is_ok();
    ensure!(fits, "shape {data} must begin with that of the indices, {indices}");
    Ok(PartialShape::new(dims[rank..].iter().copied()))
}

fn stacked(count: Option<usize>, slice: &PartialShape) -> Result<PartialShape> {
    edited(slice, |dims| {
        dims.insert(0, count);
        Ok(())
    })
}

fn partition_shapes(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let shape = stacked(None, &slice_shape(&inputs[0].shape, &inputs[1].shape)?)?;
    Ok(vec![shape.into(); node.outputs().len()])
}

fn partition(node: &Node) -> Result<Kernel> {
    let count = node.outputs().len();
    Ok(Kernel::multiple(move |context, inputs| {
        let [data, choices] = inputs.first();
        let slice = slice_shape(&shape_of(data), &shape_of(choices))?;
        let slices = Slices::new(data.dims(), 0..choices.rank());
        let mut members = try_filled(Vec::new(), count)?;
        for (at, &choice) in choices.elements::<i32>()?.iter().enumerate() {
            ensure!(
                (choice as usize) < count,
                "partitions[{at}] = {choice} is not in [0, {count})"
            );
            members[choice as usize].push(at as i64);
        }
        let part = |positions: &Vec<i64>| {
            let dims = sizes(&stacked(Some(positions.len()), &slice)?)?;
            pick(context, data, slices, positions, &dims)
        };
        members.iter().map(part).collect()
    }))
}

/// `shapes` are those of the indices and then those of the data. `largest` is the largest index.
fn stitched(shapes: &[PartialShape], largest: Option<i64>) -> Result<PartialShape> {
    let (indices, data) = shapes.split_at(shapes.len() / 2);
    let slice =
        data.iter().zip(indices).try_fold(PartialShape::UNKNOWN, |slice, (data, indices)| {
            slice.merge(&slice_shape(data, indices)?)
        })?;
    stacked(largest.map(|largest| (largest + 1) as usize), &slice)
}

fn largest_index(largest: i64, indices: &[i32]) -> i64 {
    indices.iter().fold(largest, |largest, &index| largest.max(index.into()))
}

fn stitch_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let largest = inputs[..inputs.len() / 2].iter().try_fold(-1, |largest, indices| {
        Some(largest_index(largest, indices.value()?.elements().ok()?))
    });
    let shapes: Vec<_> = inputs.iter().map(|input| input.shape.clone()).collect();
    only(stitched(&shapes, largest)?)
}

/// Later slices win, and a row that no index names is zero.
fn stitch(node: &Node) -> Result<Kernel> {
    let count = node.inputs().len() / 2;
    Ok(Kernel::new(move |context, inputs| {
        let largest = inputs.iter().take(count).try_fold(-1, |largest, indices| {
            indices.elements().map(|indices| largest_index(largest, indices))
        })?;
        let shapes: Vec<_> = inputs.iter().map(shape_of).collect();
        let dims = sizes(&stitched(&shapes, Some(largest))?)?;
        let mut merged = context.zeros(inputs[count].dtype(), &dims)?;
        for (indices, data) in inputs.iter().zip(inputs.iter().skip(count)) {
            with_indices(context, indices, |positions| {
                ensure!(positions.iter().all(|&at| at >= 0), "indices cannot be negative");
                place(Combine::Assign, &mut merged, Slices::new(&dims, 0..1), positions, data)
            })?;
        }
        Ok(merged)
    }))
}
