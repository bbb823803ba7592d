//! Changes some rows of a variable, or the slices at some tuples of indices.

use weir_core::{
    Complex32, Complex64, DType, PartialShape, Result, Tensor, bf16, ensure, f16, with_element,
};
use weir_graph::{Fact, Node};
use weir_op::engine::combine::{Combine, place};
use weir_op::engine::gather::{Slices, pick_along, with_indices};
use weir_op::engine::rows::{prepend, rows_of};
use weir_op::engine::scatter::{check_shapes, ignores_bad_indices, scatter};
use weir_op::engine::strided::broadcast_to;
use weir_op::state::{same_type, without_first};
use weir_op::{Context, Kernel, Op};

use super::{Kind, changed_shape, check_rows};
use crate::gradient;

pub const OPS: &[Op] = &[
    by_rows("ScatterUpdate"),
    by_rows("ScatterAdd").stopping_gradients(),
    by_rows("ScatterSub").stopping_gradients(),
    by_rows("ScatterMul").stopping_gradients(),
    by_rows("ScatterDiv").stopping_gradients(),
    by_rows("ScatterMin"),
    by_rows("ScatterMax"),
    by_rows("ResourceScatterUpdate"),
    by_rows("ResourceScatterAdd"),
    by_rows("ResourceScatterSub"),
    by_rows("ResourceScatterMul"),
    by_rows("ResourceScatterDiv"),
    by_rows("ResourceScatterMin"),
    by_rows("ResourceScatterMax"),
    by_tuples("ScatterNdUpdate").stopping_gradients(),
    by_tuples("ScatterNdAdd").stopping_gradients(),
    by_tuples("ScatterNdSub").stopping_gradients(),
    by_tuples("ScatterNdMin"),
    by_tuples("ScatterNdMax"),
    by_tuples("ResourceScatterNdUpdate"),
    by_tuples("ResourceScatterNdAdd"),
    by_tuples("ResourceScatterNdSub"),
    by_tuples("ResourceScatterNdMin"),
    by_tuples("ResourceScatterNdMax"),
    Op::new("ScatterNdNonAliasingAdd", scattered_shape, add_to_copy)
        .with_gradient(gradient::scatter_add),
];

const fn by_rows(name: &'static str) -> Op {
    Op::new(name, rows_shape, rows)
}

const fn by_tuples(name: &'static str) -> Op {
    Op::new(name, tuples_shape, tuples)
}

fn rows_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let whole = Kind::of(node).value_shape(inputs[0], inputs[2].dtype)?;
    let (row, updates) = (without_first(&whole)?, &inputs[2].shape);
    if let (Some(indices), Some(row), Some(1..)) =
        (inputs[1].shape.dims(), row.dims(), updates.rank())
    {
        updates.merge(&PartialShape::new([indices, row].concat()))?;
    }
    Ok(changed_shape(node, whole))
}

fn rows(node: &Node) -> Result<Kernel> {
    let (kind, dtype, combine) = (Kind::of(node), node.inputs()[2].dtype, Combine::of(node.op()));
    let refuses_zero = combine == Combine::Divide && (kind == Kind::Resource || dtype.is_integer());
    Ok(Kernel::multiple(move |context, inputs| {
        let (indices, updates) = (&inputs[1], &inputs[2]);
        kind.variable(&inputs[0])?.update(|value| {
            same_type(value.dtype(), dtype)?;
            ensure!(!refuses_zero || !has_zero(updates)?, "the updates must not contain 0");
            let (rows, row_dims, _) = rows_of(value)?;
            let (dims, given) = ([indices.dims(), row_dims].concat(), updates.dims());
            let is_exact = given.is_empty() || given == dims;
            let is_close = kind == Kind::Resource
                && given.len() == dims.len()
                && (indices.is_empty() || given.starts_with(indices.dims()));
            ensure!(is_exact || is_close, "the updates must be {dims:?}, not {given:?}");
            with_indices(context, indices, |indices| {
                check_rows(indices, rows)?;
                if !is_exact {
                    return place_misfits(context, combine, value, indices, updates);
                }
                let slices = Slices::new(value.dims(), 0..1);
                place(combine, value, slices, indices, &broadcast_to(context, updates, &dims)?)
            })
        })?;
        Ok(kind.outputs(inputs))
    }))
}

/// TensorFlow's resource ops never look at the shape of a row of updates. Arithmetic takes the
/// start of a long one, and assignment copies all of it, wherever it ends. This does the same
/// unless that would leave either tensor.
fn place_misfits(
    context: &Context<'_>,
    combine: Combine,
    value: &mut Tensor,
    indices: &[i64],
    updates: &Tensor,
) -> Result<()> {
    let Some(given) = updates.len().checked_div(indices.len()) else { return Ok(()) };
    let (slices, len) = (Slices::new(value.dims(), 0..1), value.len());
    let is_copied = combine == Combine::Assign && value.dtype().is_plain();
    let starts = indices.iter().map(|&index| index as usize * slices.inner);
    let fits = match combine {
        _ if is_copied => starts.clone().all(|start| given <= len - start),
        Combine::Assign => given == slices.inner,
        _ => given >= slices.inner,
    };
    ensure!(fits, "rows of {given} elements do not fit a variable of shape {:?}", value.dims());
    if !is_copied {
        let matrix = updates.clone().reshaped(&[indices.len(), given])?;
        let columns: Vec<i64> = (0..slices.inner as i64).collect();
        return place(combine, value, slices, indices, &pick_along(context, &matrix, 1, &columns)?);
    }
    let (width, updates) = (value.dtype().width(), updates.bytes()?);
    let target = value.bytes_mut()?;
    for (start, row) in starts.zip(updates.chunks((given * width).max(1))) {
        target[start * width..][..row.len()].copy_from_slice(row);
    }
    Ok(())
}

fn has_zero(tensor: &Tensor) -> Result<bool> {
    with_element!(tensor.dtype(), T in [
        f32, f64, f16, bf16, Complex32, Complex64, i8, i16, i32, i64, u8, u16, u32, u64
    ] => Ok(tensor.elements::<T>()?.contains(&T::default())))
}

fn tuples_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    ensure!(inputs[2].shape.rank() != Some(0), "the updates cannot be a scalar");
    scattered_shape(node, inputs)
}

fn scattered_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let kind = if inputs[0].dtype == DType::Resource { Kind::Resource } else { Kind::Reference };
    let whole = kind.value_shape(inputs[0], inputs[2].dtype)?;
    check_shapes(&whole, &inputs[1].shape, &inputs[2].shape)?;
    Ok(changed_shape(node, whole))
}

fn tuples(node: &Node) -> Result<Kernel> {
    let (kind, change) = (Kind::of(node), TupleChange::of(node)?);
    Ok(Kernel::multiple(move |context, inputs| {
        let variable = kind.variable(&inputs[0])?;
        variable.update(|value| change.apply(context, value, &inputs[1], &inputs[2]))?;
        Ok(kind.outputs(inputs))
    }))
}

fn add_to_copy(node: &Node) -> Result<Kernel> {
    let change = TupleChange::of(node)?;
    Ok(Kernel::new(move |context, inputs| {
        let mut sum = context.writable(inputs.take(0))?;
        change.apply(context, &mut sum, &inputs[1], &inputs[2]).map(|()| sum)
    }))
}

struct TupleChange {
    combine: Combine,
    ignores_bad: bool,
}

impl TupleChange {
    fn of(node: &Node) -> Result<Self> {
        Ok(Self { combine: Combine::of(node.op()), ignores_bad: ignores_bad_indices(node)? })
    }

    fn apply(
        &self,
        context: &Context<'_>,
        target: &mut Tensor,
        indices: &Tensor,
        updates: &Tensor,
    ) -> Result<()> {
        same_type(target.dtype(), updates.dtype())?;
        let (_, (count, row_dims, _)) = (rows_of(target)?, rows_of(updates)?);
        let &[given] = indices.dims() else {
            return scatter(context, target, [indices, updates], self.combine, self.ignores_bad);
        };
        // TensorFlow checks a vector as so many tuples of one index, and then uses only the first.
        ensure!(given == count, "got {given} indices for {count} updates");
        let used = count.min(1);
        let first = [&indices.view(0, &[used, 1])?, &updates.view(0, &prepend(used, row_dims))?];
        scatter(context, target, first, self.combine, self.ignores_bad)
    }
}
