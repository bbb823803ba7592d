//! Resource variables, the kind that TensorFlow 2 makes.

use weir_core::{Bool, DType, PartialShape, Result, Tensor};
use weir_graph::{Fact, Node};
use weir_op::gradient::unchanged;
use weir_op::{Effects, Kernel, Op, Variable, shape};

use super::{Kind, adjust, check_like, like_value};
use crate::common::{ANONYMOUS, held_shape, resource, same_type};

pub const OPS: &[Op] = &[
    Op::new("VarHandleOp", handle_shape, handle).with_effects_of(handle_effects),
    Op::new("ReadVariableOp", read_shape, read)
        .with_effects(Effects::ReadsVariables)
        .with_gradient(unchanged),
    Op::new("VariableShape", shape_shape, shape_of)
        .with_effects(Effects::ReadsVariables)
        .stopping_gradients(),
    Op::new("VarIsInitializedOp", shape::scalars, is_initialized)
        .with_effects(Effects::ReadsVariables)
        .stopping_gradients(),
    Op::new("AssignVariableOp", like_value, assign),
    Op::new("AssignAddVariableOp", like_value, adjust),
    Op::new("AssignSubVariableOp", like_value, adjust),
    Op::new("DestroyResourceOp", shape::unknown, destroy),
    // Reads never copy here: a write does, if a reader still holds the value.
    Op::new("DisableCopyOnRead", shape::unknown, |_| Ok(Kernel::action(|_, _| Ok(()))))
        .with_effects(Effects::None),
];

fn handle_shape(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![Fact::holding(node.attr("dtype")?, node.attr("shape")?)])
}

fn handle_effects(node: &Node) -> Effects {
    match node.attr("shared_name") {
        Ok(ANONYMOUS) => Effects::Volatile,
        _ => Effects::None,
    }
}

fn handle(node: &Node) -> Result<Kernel> {
    let container = node.attr::<&str>("container")?.to_owned();
    let name = node.attr::<&str>("shared_name")?.to_owned();
    if name == ANONYMOUS {
        let name = node.name.clone();
        return Ok(Kernel::new(move |_, _| resource(Variable::uninitialized(&name))));
    }
    Ok(Kernel::new(move |context, _| {
        context.resources.handle(&container, &name, || Ok(Variable::uninitialized(&name)))
    }))
}

fn read_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![held_shape(inputs[0], node.attr("dtype")?)?.into()])
}

fn read(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("dtype")?;
    Ok(Kernel::new(move |_, inputs| {
        let value = inputs[0].object::<Variable>()?.read()?;
        same_type(value.dtype(), dtype).map(|()| value)
    }))
}

fn shape_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let rank = inputs[0].handle.as_ref().and_then(|held| held.shape.rank());
    Ok(vec![PartialShape::new([rank]).into()])
}

fn shape_of(node: &Node) -> Result<Kernel> {
    let dtype: DType = node.attr("out_type")?;
    Ok(Kernel::new(move |_, inputs| {
        let value = Kind::Resource.variable(&inputs[0])?.read()?;
        let sizes: Vec<i64> = value.dims().iter().map(|&size| size as i64).collect();
        Tensor::from_ints(dtype, &[sizes.len()], &sizes)
    }))
}

pub(super) fn is_initialized(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let variable = inputs[0].object::<Variable>();
        context.scalar(Bool::from(variable.is_ok_and(Variable::is_initialized)))
    }))
}

fn assign(node: &Node) -> Result<Kernel> {
    let keeps_shape: bool = node.attr("validate_shape")?;
    Ok(Kernel::action(move |_, inputs| {
        let value = inputs.take(1);
        let variable = inputs[0].object::<Variable>()?;
        match variable.is_initialized().then(|| variable.read()) {
            Some(Ok(old)) if keeps_shape => check_like(&old, &value)?,
            Some(Ok(old)) => same_type(old.dtype(), value.dtype())?,
            _ => {}
        }
        variable.assign(value)
    }))
}

/// Other resources are freed with their last handle.
fn destroy(node: &Node) -> Result<Kernel> {
    let may_be_missing: bool = node.attr("ignore_lookup_error")?;
    Ok(Kernel::action(move |_, inputs| {
        if let Ok(variable) = inputs[0].object::<Variable>() {
            if !may_be_missing {
                Kind::Resource.variable(&inputs[0])?;
            }
            variable.clear();
        }
        Ok(())
    }))
}
