//! Ops that choose each element by its position.

use weir_core::{Dims, Result, Tensor, bail, ensure, with_cell};
use weir_graph::{Fact, Node};
use weir_op::engine::gather::with_indices;
use weir_op::engine::strided::broadcast_to;
use weir_op::shape::like_first_input;
use weir_op::{Context, Inputs, Kernel, Op};

use crate::facts::{edited, only, size};
use crate::gradient;
use crate::ints;

pub const OPS: &[Op] = &[
    Op::new("OneHot", one_hot_shape, one_hot).stopping_gradients(),
    Op::new("MatrixBandPart", like_first_input, |_| Ok(Kernel::new(band_part)))
        .with_gradient(gradient::symmetric),
];

/// The new axis, or nothing for the last.
fn hot_axis(node: &Node) -> Result<Option<usize>> {
    if node.attr::<i64>("axis")? == -1 { Ok(None) } else { node.attr("axis").map(Some) }
}

fn depth(depth: &Tensor) -> Result<usize> {
    size(ints::scalar(depth, "depth")?.into())
}

fn one_hot_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (axis, depth) = (hot_axis(node)?, inputs[1].value().map(depth).transpose()?);
    only(edited(&inputs[0].shape, |dims| {
        dims.insert(axis.unwrap_or(usize::MAX).min(dims.len()), depth);
        Ok(())
    })?)
}

fn one_hot(node: &Node) -> Result<Kernel> {
    let axis = hot_axis(node)?;
    Ok(Kernel::new(move |context, inputs| {
        let [indices, classes, on, off] = inputs.first();
        let (axis, depth) = (axis.unwrap_or(indices.rank()), depth(classes)?);
        ensure!(axis <= indices.rank(), "axis {axis} is outside [-1, {}]", indices.rank());
        ints::check_scalar(on, "on_value")?;
        ints::check_scalar(off, "off_value")?;
        let mut dims = Dims::from_slice(indices.dims());
        let inner: usize = dims[axis..].iter().product();
        dims.insert(axis, depth);
        let mut result = broadcast_to(context, off, &dims)?;
        with_indices(context, indices, |indices| {
            let hot = indices.iter().enumerate().filter(|&(_, &index)| (index as usize) < depth);
            let hot =
                hot.map(|(at, &index)| (at / inner * depth + index as usize) * inner + at % inner);
            with_cell!(on.dtype(), T => {
                let (cells, on) = (result.cells_mut::<T>()?, &on.cells::<T>()?[0]);
                hot.for_each(|at| cells[at].clone_from(on));
            });
            Ok(())
        })?;
        Ok(result)
    }))
}

/// Zeroes what lies outside a band around the diagonal of each matrix.
fn band_part(context: &Context, inputs: &mut Inputs) -> Result<Tensor> {
    let &[.., rows, columns] = inputs[0].dims() else {
        bail!(InvalidArgument, "expected matrices, but got shape {:?}", inputs[0].dims());
    };
    let reach = |input: usize, name, limit: usize| {
        let reach = usize::try_from(ints::scalar(&inputs[input], name)?).unwrap_or(limit);
        ensure!(reach <= limit, "{name} is {reach}, but can be at most {limit}");
        Ok(reach)
    };
    let (lower, upper) = (reach(1, "num_lower", rows)?, reach(2, "num_upper", columns)?);
    let mut result = context.writable(inputs.take(0))?;
    with_cell!(result.dtype(), T => {
        for (index, cells) in result.cells_mut::<T>()?.chunks_mut(columns.max(1)).enumerate() {
            let row = index % rows;
            cells[..row.saturating_sub(lower).min(columns)].fill(T::default());
            cells[(row + upper + 1).min(columns)..].fill(T::default());
        }
    });
    Ok(result)
}
