//! Changes some rows of a variable.

use weir_core::{PartialShape, Result, Tensor, bail, ensure, with_cell};
use weir_graph::{Fact, Node};
use weir_op::engine::gather::with_indices;
use weir_op::{Kernel, Op};

use super::{Kind, changed_shape};
use crate::combine::{Combine, Sign};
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
    let adjusts = !node.op().ends_with("Update");
    let combine = adjusts.then(|| Sign::of(node.op()).combine(dtype)).transpose()?;
    Ok(Kernel::multiple(move |context, inputs| {
        let (indices, updates) = (&inputs[1], inputs[2].clone());
        kind.variable(&inputs[0])?.update(|value| {
            same_type(value.dtype(), dtype)?;
            let (dims, given) = ([indices.dims(), rows_of(value)?.1].concat(), updates.dims());
            ensure!(
                given.is_empty() || given == dims,
                "the updates must be {dims:?}, not {given:?}"
            );
            with_indices(context, indices, |indices| change_rows(value, indices, &updates, combine))
        })?;
        Ok(kind.outputs(inputs))
    }))
}

/// `updates` holds a row for each index, or one element for all.
fn change_rows(
    value: &mut Tensor,
    indices: &[i64],
    updates: &Tensor,
    combine: Option<Combine>,
) -> Result<()> {
    let (rows, _, row_len) = rows_of(value)?;
    if let Some(at) = indices.iter().position(|&index| index as usize >= rows) {
        bail!(InvalidArgument, "indices[{at}] = {} is not in [0, {rows})", indices[at]);
    }
    // Runs of `len` elements: where each goes, and where it comes from.
    let (len, step) = if updates.rank() == 0 { (1, 0) } else { (row_len.max(1), row_len) };
    let runs = indices.iter().enumerate().flat_map(|(position, &index)| {
        (0..row_len).step_by(len).map(move |at| (index as usize * row_len + at, position * step))
    });
    match combine {
        Some(combine) => {
            let width = updates.dtype().width();
            let (target, source, len) = (value.bytes_mut()?, updates.bytes()?, len * width);
            for (to, from) in runs {
                combine(&mut target[to * width..][..len], &source[from * width..][..len]);
            }
        }
        None => with_cell!(updates.dtype(), T => {
            let (target, source) = (value.cells_mut::<T>()?, updates.cells::<T>()?);
            runs.for_each(|(to, from)| target[to..][..len].clone_from_slice(&source[from..][..len]));
        }),
    }
    Ok(())
}
