//! Reference variables, the kind that TensorFlow 1 makes. An output of a reference type carries
//! the variable's handle, while its fact describes the value.

use weir_core::{PartialShape, Result, ensure};
use weir_graph::{Fact, Node};
use weir_op::{Effects, Kernel, Op, Variable, shape};

use super::resource::is_initialized;
use super::{adjust, check_like, like_value};
use crate::common::identity;

pub const OPS: &[Op] = &[
    Op::new("Variable", variable_shape, variable).with_effects(Effects::None),
    Op::new("VariableV2", variable_shape, variable).with_effects(Effects::None),
    Op::new("IsVariableInitialized", shape::scalars, is_initialized)
        .with_effects(Effects::ReadsVariables),
    Op::new("Assign", assign_shape, assign).stopping_gradients(),
    Op::new("AssignAdd", like_value, adjust).stopping_gradients(),
    Op::new("AssignSub", like_value, adjust).stopping_gradients(),
];

fn declared_shape(node: &Node) -> Result<PartialShape> {
    let shape: PartialShape = node.attr("shape")?;
    // The first version had no way to spell an unknown shape but as a scalar's.
    let is_unknown = node.op() == "Variable" && shape.rank() == Some(0);
    Ok(if is_unknown { PartialShape::UNKNOWN } else { shape })
}

fn variable_shape(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![declared_shape(node)?.into()])
}

fn variable(node: &Node) -> Result<Kernel> {
    let (container, name) = identity(node)?;
    let shape = declared_shape(node)?;
    Ok(Kernel::new(move |context, _| {
        context.resources.handle(&container, &name, || Ok(Variable::declared(&name, shape.clone())))
    }))
}

fn assign_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    if node.attr("validate_shape")? {
        return like_value(node, inputs);
    }
    Ok(vec![inputs[1].shape.clone().into()])
}

fn assign(node: &Node) -> Result<Kernel> {
    let keeps_shape: bool = node.attr("validate_shape")?;
    Ok(Kernel::new(move |_, inputs| {
        let value = inputs.take(1);
        let variable = inputs[0].object::<Variable>()?;
        if keeps_shape && variable.is_initialized() {
            check_like(&variable.read()?, &value)?;
        } else if keeps_shape {
            let (shape, given) = (variable.declared_shape(), value.dims());
            ensure!(
                shape.admits(given),
                "a variable of shape {shape} cannot take one of {given:?}"
            );
        }
        variable.assign(value)?;
        Ok(inputs.take(0))
    }))
}
