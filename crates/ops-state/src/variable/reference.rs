//! Reference variables, the kind that TensorFlow 1 makes. An output of a reference type carries
//! the variable's handle, while its fact describes the value.

use weir_core::{PartialShape, Result, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::state::{identity, resource, scalar};
use weir_op::{Effects, Kernel, Op, Variable, shape};

use super::resource::is_initialized;
use super::{adjust, check_like, count_up, count_up_shape, like_value};

pub const OPS: &[Op] = &[
    Op::new("Variable", variable_shape, variable).with_effects(Effects::None),
    Op::new("VariableV2", variable_shape, variable).with_effects(Effects::None),
    Op::new("IsVariableInitialized", shape::scalars, is_initialized)
        .with_effects(Effects::ReadsVariables),
    Op::new("Assign", assign_shape, assign).stopping_gradients(),
    Op::new("AssignAdd", like_value, adjust).stopping_gradients(),
    Op::new("AssignSub", like_value, adjust).stopping_gradients(),
    Op::new("CountUpTo", count_up_shape, count_up),
    Op::new("RefSelect", select_shape, select),
    Op::new("TemporaryVariable", variable_shape, temporary),
    Op::new("DestroyTemporaryVariable", shape::like_first_input, destroy_temporary),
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

fn select_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[0].shape.with_rank::<0>()?;
    let any = inputs[1..].iter().fold(inputs[1].shape.clone(), |any, one| any.relax(&one.shape));
    Ok(vec![any.into()])
}

fn select(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let (index, count) = (*scalar::<i32>(&inputs[0])?, inputs.len() - 1);
        ensure!((index as usize) < count, "index {index} is not in [0, {count})");
        Ok(inputs.take(index as usize + 1))
    }))
}

/// A variable of zeros, which lasts as long as its run needs it.
fn temporary(node: &Node) -> Result<Kernel> {
    let (dtype, shape) = (node.attr("dtype")?, declared_shape(node)?);
    let Some(dims) = shape.to_known() else {
        bail!(InvalidArgument, "a temporary variable cannot have the unknown shape {shape}");
    };
    let name: &str = node.attr("var_name")?;
    let name = if name.is_empty() { node.name.clone() } else { name.into() };
    Ok(Kernel::new(move |context, _| {
        let variable = Variable::uninitialized(&name);
        variable.assign(context.zeros(dtype, &dims)?)?;
        resource(variable)
    }))
}

fn destroy_temporary(node: &Node) -> Result<Kernel> {
    let name = node.attr::<&str>("var_name")?.to_owned();
    ensure!(!name.is_empty(), "var_name is empty");
    Ok(Kernel::new(move |_, inputs| {
        let variable = inputs[0].object::<Variable>()?;
        if variable.name() != name || !variable.is_initialized() {
            bail!(NotFound, "there is no temporary variable '{name}'");
        }
        variable.read().inspect(|_| variable.clear())
    }))
}
