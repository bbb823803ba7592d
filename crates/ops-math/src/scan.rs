//! Ops that walk along one axis in order: running totals, and the positions of extremes.

use weir_core::{Bool, DType, Dims, PartialShape, Result, Tensor, axis_index, ensure};
use weir_graph::{Fact, Node};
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
    Op::new("ArgMax", position_shape, position::<true>),
    Op::new("ArgMin", position_shape, position::<false>),
];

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
                    out[index] = if exclusive { identity } else { values[index] };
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
    for_chunks(
        context.pool,
        output.elements_mut::<i64>()?,
        count.saturating_mul(4),
        &|start, out| {
            for (position, out) in (start..).zip(out) {
                let line = &values[position / inner * count * inner + position % inner..];
                let mut best = (0, if MAX { T::LEAST_FINITE } else { T::GREATEST_FINITE });
                for (index, &value) in line.iter().step_by(inner).take(count).enumerate() {
                    if if MAX { value > best.1 } else { value < best.1 } {
                        best = (index, value);
                    }
                }
                *out = best.0 as i64;
            }
        },
    );
    Ok(output)
}
