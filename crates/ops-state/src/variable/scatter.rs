//! Changes some rows of a variable.

use weir_core::{PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::combine::{Combine, place};
use weir_op::engine::gather::{Slices, with_indices};
use weir_op::engine::strided::broadcast_to;
use weir_op::{Kernel, Op};

use super::{Kind, changed_shape};
use crate::common::{same_type, without_first};
use crate::rows::rows_of;

pub const OPS: &[Op] = &[
    Op::new("ScatterUpdate", shape, scatter),
    Op::new("ScatterAdd", shape, scatter).stopping_gradients(),
    Op::new("ScatterSub", shape, scatter).stopping_gradients(),
    Op::new("ResourceScatterUpdate", shape, scatter),
    Op::new("ResourceScatterAdd", shape, scatter),
    Op::new("ResourceScatterSub", shape, scatter),
];

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let whole = Kind::of(node).value_shape(inputs[0], inputs[2].dtype)?;
    let (row, updates) = (without_first(&whole)?, &inputs[2].shape);
    if let (Some(indices), Some(row), Some(1..)) =
        (inputs[1].shape.dims(), row.dims(), updates.rank())
    {
        updates.merge(&PartialShape::new([indices, row].concat()))?;
    }
    Ok(changed_shape(node, whole))
}

fn scatter(node: &Node) -> Result<Kernel> {
    let (kind, dtype) = (Kind::of(node), node.inputs()[2].dtype);
    let combine = Combine::of(node.op());
    Ok(Kernel::multiple(move |context, inputs| {
        let (indices, updates) = (&inputs[1], inputs[2].clone());
        kind.variable(&inputs[0])?.update(|value| {
            same_type(value.dtype(), dtype)?;
            let (dims, given) = ([indices.dims(), rows_of(value)?.1].concat(), updates.dims());
            ensure!(
                given.is_empty() || given == dims,
                "the updates must be {dims:?}, not {given:?}"
            );
            let updates = broadcast_to(context, &updates, &dims)?;
            with_indices(context, indices, |indices| change_rows(value, indices, &updates, combine))
        })?;
        Ok(kind.outputs(inputs))
    }))
}

/// `updates` holds a row for each index.
fn change_rows(
    value: &mut Tensor,
    indices: &[i64],
    updates: &Tensor,
    combine: Combine,
) -> Result<()> {
    let (rows, ..) = rows_of(value)?;
    if let Some(at) = indices.iter().position(|&index| index as usize >= rows) {
        bail!(InvalidArgument, "indices[{at}] = {} is not in [0, {rows})", indices[at]);
    }
    let slices = Slices::new(value.dims(), 0..1);
    place(combine, value, slices, indices, updates)
}
