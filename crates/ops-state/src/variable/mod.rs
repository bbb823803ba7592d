//! Variables. Resource and reference variables are both a [`Variable`] behind a handle.

pub mod gather;
pub mod optimize;
pub mod reference;
pub mod resource;
pub mod scatter;

use weir_core::{DType, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::combine::Combine;
use weir_op::state::{held_shape, same_type};
use weir_op::{Inputs, Kernel, Outputs, Variable};

/// All that sets an op on reference variables apart from its twin on resource variables.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Reference,
    Resource,
}

impl Kind {
    /// The kind of the variable that is the node's first input.
    fn of(node: &Node) -> Self {
        if node.inputs()[0].is_ref { Self::Reference } else { Self::Resource }
    }

    fn value_shape(self, variable: &Fact, dtype: DType) -> Result<PartialShape> {
        match self {
            Self::Reference => Ok(variable.shape.clone()),
            Self::Resource => held_shape(variable, dtype),
        }
    }

    fn variable(self, handle: &Tensor) -> Result<&Variable> {
        let variable = handle.object::<Variable>()?;
        if self == Self::Resource {
            variable.require_existence()?;
        }
        Ok(variable)
    }

    /// An op that changes a reference variable passes it on.
    fn outputs(self, inputs: &Inputs<'_>) -> Outputs {
        (self == Self::Reference).then(|| inputs[0].clone()).into_iter().collect()
    }
}

/// The facts of [`Kind::outputs`].
fn changed_shape(node: &Node, shape: PartialShape) -> Vec<Fact> {
    vec![shape.into(); node.outputs().len()]
}

/// The shape function of an op that takes a variable and a value of its shape.
fn like_value(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let shape = Kind::of(node).value_shape(inputs[0], node.inputs()[1].dtype)?;
    Ok(changed_shape(node, shape.merge(&inputs[1].shape)?))
}

/// Adds a value to a variable, or subtracts it.
fn adjust(node: &Node) -> Result<Kernel> {
    let (kind, combine) = (Kind::of(node), Combine::of(node.op()));
    Ok(Kernel::multiple(move |context, inputs| {
        kind.variable(&inputs[0])?.update(|value| {
            check_like(value, &inputs[1])?;
            combine.apply_on(context.pool, value, &inputs[1])?;
            Ok(kind.outputs(inputs))
        })
    }))
}

/// Gives the value of an integer scalar, and then adds one to it.
fn count_up(node: &Node) -> Result<Kernel> {
    let (kind, dtype, limit) = (Kind::of(node), node.attr("T")?, node.attr::<i64>("limit")?);
    Tensor::from_ints(dtype, &[], &[limit])?;
    Ok(Kernel::new(move |_, inputs| {
        kind.variable(&inputs[0])?.update(|value| {
            same_type(value.dtype(), dtype).and(value.with_rank::<0>())?;
            let count = value.to_int()?;
            if count >= limit {
                bail!(OutOfRange, "the counter has reached its limit of {limit}");
            }
            Ok(std::mem::replace(value, Tensor::from_ints(dtype, &[], &[count + 1])?))
        })
    }))
}

fn count_up_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Kind::of(node).value_shape(inputs[0], node.attr("T")?)?.with_rank::<0>()?;
    Ok(vec![Fact::scalar()])
}

fn check_rows(indices: &[i64], rows: usize) -> Result<()> {
    if let Some(at) = indices.iter().position(|&index| index as usize >= rows) {
        bail!(InvalidArgument, "indices[{at}] = {} is not in [0, {rows})", indices[at]);
    }
    Ok(())
}

/// Checks that `other` has the type and shape of a variable's `value`.
fn check_like(value: &Tensor, other: &Tensor) -> Result<()> {
    same_type(value.dtype(), other.dtype())?;
    let (held, given) = (value.dims(), other.dims());
    ensure!(held == given, "a variable of shape {held:?} cannot take a value of shape {given:?}");
    Ok(())
}
