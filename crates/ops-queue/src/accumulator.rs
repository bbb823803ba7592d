//! Accumulators, which add up the gradients of workers and drop those of an earlier step.

use std::collections::BTreeMap;

use smallvec::smallvec;
use weir_core::{DType, Opaque, PartialShape, Result, Tensor, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::engine::combine::Combine;
use weir_op::engine::rows::{prepend, stack, unstack};
use weir_op::engine::strided::broadcast_to;
use weir_op::shape::{scalars, unknown};
use weir_op::state::{same_type, scalar};
use weir_op::{Context, Effects, Kernel, Monitor, Op};

use crate::named::{handle_shape, maker, size};

pub const OPS: &[Op] = &[
    Op::new("ConditionalAccumulator", handle_shape, make).with_effects(Effects::Volatile),
    Op::new("ResourceConditionalAccumulator", handle_shape, make).with_effects(Effects::Volatile),
    Op::new("SparseConditionalAccumulator", handle_shape, make).with_effects(Effects::Volatile),
    Op::new("AccumulatorApplyGradient", step_shape, add).blocking(),
    Op::new("ResourceAccumulatorApplyGradient", step_shape, add).blocking(),
    Op::new("SparseAccumulatorApplyGradient", step_shape, add).blocking(),
    Op::new("AccumulatorTakeGradient", step_shape, take).blocking(),
    Op::new("ResourceAccumulatorTakeGradient", step_shape, take).blocking(),
    Op::new("SparseAccumulatorTakeGradient", step_shape, take).blocking(),
    Op::new("AccumulatorSetGlobalStep", step_shape, set_step),
    Op::new("ResourceAccumulatorSetGlobalStep", step_shape, set_step),
    Op::new("AccumulatorNumAccumulated", scalars, accumulated),
    Op::new("ResourceAccumulatorNumAccumulated", scalars, accumulated),
];

#[derive(Debug)]
struct Accumulator {
    dtype: DType,
    shape: PartialShape,
    is_sparse: bool,
    averages: bool,
    state: Monitor<State>,
}

impl Opaque for Accumulator {}

#[derive(Debug, Default)]
struct State {
    step: i64,
    gradients: usize,
    /// The sum for each row, and the number of its terms. A dense gradient counts as one row.
    sums: BTreeMap<i64, (Tensor, usize)>,
    row_dims: Vec<usize>,
}

fn make(node: &Node) -> Result<Kernel> {
    let (dtype, shape): (DType, PartialShape) = (node.attr("dtype")?, node.attr("shape")?);
    let (is_sparse, averages) = (is_sparse(node), node.attr("reduction_type") == Ok("MEAN"));
    maker(node, move |_| Accumulator {
        dtype,
        shape: shape.clone(),
        is_sparse,
        averages,
        state: Monitor::default(),
    })
}

fn is_sparse(node: &Node) -> bool {
    node.op().starts_with("Sparse")
}

fn step_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[1].shape.with_rank::<0>()?;
    unknown(node, inputs)
}

fn accumulator(handle: &Tensor, dtype: DType, is_sparse: bool) -> Result<&Accumulator> {
    let found = handle.object::<Accumulator>()?;
    ensure!(found.is_sparse == is_sparse, "dense and sparse accumulators have different ops");
    same_type(found.dtype, dtype).map(|()| found)
}

/// Checks the indices and the values of a sparse gradient against `shape`.
fn check_rows(shape: &PartialShape, indices: &Tensor, values: &Tensor) -> Result<()> {
    let [count] = indices.with_rank()?;
    ensure!(values.dims().first() == Some(&count), "{values:?} must have {count} rows");
    let rows = shape.dims().and_then(|dims| *dims.first()?);
    let is_inside = |&index: &i64| rows.is_none_or(|rows| index < rows as i64);
    ensure!(indices.elements()?.iter().all(is_inside), "an index is outside the shape {shape}");
    let whole = prepend(rows.unwrap_or(0), &values.dims()[1..]);
    ensure!(shape.admits(&whole), "the rows of {values:?} do not fit the shape {shape}");
    Ok(())
}

fn add(node: &Node) -> Result<Kernel> {
    let (dtype, is_sparse) = (node.attr("dtype")?, is_sparse(node));
    let has_shape = node.attr("has_known_shape").unwrap_or(false);
    Ok(Kernel::action(move |_, inputs| {
        let Accumulator { shape, state, .. } = accumulator(&inputs[0], dtype, is_sparse)?;
        let (step, values) = (*scalar::<i64>(&inputs[1])?, &inputs[2 + usize::from(is_sparse)]);
        state.update(|state| {
            if step < state.step {
                return Ok(());
            }
            let values = values.clone().into_private()?;
            let rows = if is_sparse {
                if has_shape {
                    shape.merge(&PartialShape::from_signed(inputs[4].to_ints()?)?)?;
                }
                check_rows(shape, &inputs[2], &values)?;
                inputs[2].to_ints()?.into_iter().zip(unstack(&values)?).collect()
            } else {
                ensure!(shape.admits(values.dims()), "{values:?} must have shape {shape}");
                vec![(0, values.clone())]
            };
            let dims = &values.dims()[is_sparse.into()..];
            let fits = state.gradients == 0 || state.row_dims == dims;
            ensure!(fits, "cannot add shape {dims:?} to {:?}", state.row_dims);
            for (index, row) in rows {
                match state.sums.get_mut(&index) {
                    Some((sum, terms)) => Combine::Add.apply(sum, &row).map(|()| *terms += 1)?,
                    None => _ = state.sums.insert(index, (row, 1)),
                }
            }
            (state.gradients, state.row_dims) = (state.gradients + 1, dims.into());
            Ok(())
        })
    }))
}

fn mean(context: &Context, mut sum: Tensor, terms: usize) -> Result<Tensor> {
    let terms = cast(context, Tensor::scalar(terms as i64)?, sum.dtype())?;
    let terms = broadcast_to(context, &terms, sum.dims())?;
    Combine::Divide.apply(&mut sum, &terms).map(|()| sum)
}

fn take(node: &Node) -> Result<Kernel> {
    let (dtype, is_sparse) = (node.attr("dtype")?, is_sparse(node));
    Ok(Kernel::multiple(move |context, inputs| {
        let Accumulator { shape, averages, state, .. } = accumulator(&inputs[0], dtype, is_sparse)?;
        let required = *scalar::<i32>(&inputs[1])?;
        ensure!(required > 0, "num_required must be positive, not {required}");
        let State { sums, row_dims, .. } = state.wait(
            || context.may_wait(),
            |state| {
                let next = State { step: state.step.saturating_add(1), ..State::default() };
                (state.gradients >= required as usize).then(|| std::mem::replace(state, next))
            },
        )?;
        let indices = Vec::from_iter(sums.keys().copied());
        let row = |(sum, terms)| if *averages { mean(context, sum, terms) } else { Ok(sum) };
        let rows = sums.into_values().map(row).collect::<Result<Vec<_>>>()?;
        if !is_sparse {
            return Ok(rows.into());
        }
        let values = stack(context, dtype, &PartialShape::known(&row_dims), rows.iter().map(Some))?;
        let first = shape.signed().next().unwrap_or(-1);
        let dims = Vec::from_iter([first].into_iter().chain(row_dims.iter().map(|&it| it as i64)));
        Ok(smallvec![
            Tensor::new(&[indices.len()], &indices)?,
            values,
            Tensor::new(&[dims.len()], &dims)?
        ])
    }))
}

fn set_step(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, inputs| {
        let step = *scalar::<i64>(&inputs[1])?;
        inputs[0].object::<Accumulator>()?.state.with(|state| state.step = step);
        Ok(())
    }))
}

fn accumulated(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        size(inputs[0].object::<Accumulator>()?.state.with(|state| state.gradients))
    }))
}
