//! Resource variables, the kind that TensorFlow 2 makes.

use weir_core::{Bool, Code, DType, Error, Object, PartialShape, Result, Tensor, ensure};
use weir_graph::{Fact, Node};
use weir_op::gradient::unchanged;
use weir_op::state::{handle_effects, handle_op, held_shape, same_type};
use weir_op::{Effects, Kernel, Op, Variable, shape};

use super::{Kind, adjust, check_like, count_up, count_up_shape, like_value};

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
    Op::new("ResourceCountUpTo", count_up_shape, count_up),
    Op::new("DestroyResourceOp", shape::unknown, destroy),
    Op::new("DisableCopyOnRead", shape::unknown, disable_copy)
        .with_effects(Effects::ReadsVariables),
];

fn handle_shape(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![Fact::holding(node.attr("dtype")?, node.attr("shape")?)])
}

fn handle(node: &Node) -> Result<Kernel> {
    let (node_name, dtype) = (node.name.clone(), node.attr("dtype")?);
    handle_op(node, move |name| match name {
        Some(name) => Ok(Variable::uninitialized(name)),
        None => Variable::anonymous(&node_name, dtype),
    })
}

fn read_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![held_shape(inputs[0], node.attr("dtype")?)?.into()])
}

fn read(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("dtype")?;
    Ok(Kernel::new(move |_, inputs| {
        // To this op, a handle of another kind leads to no variable, like an uninitialized one.
        let missing = |cause| Error::new(Code::FailedPrecondition, cause);
        let value = inputs[0].object::<Variable>().map_err(missing)?.read()?;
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
        match variable.read() {
            Ok(old) if keeps_shape && variable.is_initialized() => check_like(&old, &value)?,
            Ok(old) => same_type(old.dtype(), value.dtype())?,
            Err(_) => {}
        }
        variable.assign(value)
    }))
}

/// Reads never copy here: a write does, if a reader still holds the value.
fn disable_copy(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, inputs| inputs[0].object::<Variable>()?.read().map(drop)))
}

fn destroy(node: &Node) -> Result<Kernel> {
    let may_be_missing: bool = node.attr("ignore_lookup_error")?;
    Ok(Kernel::action(move |_, inputs| {
        ensure!(!inputs[0].is_empty(), "the handle is empty");
        match inputs[0].cells::<Object>()?[0].opaque()?.destroy() {
            Err(error) if may_be_missing && error.code() == Code::NotFound => Ok(()),
            result => result,
        }
    }))
}
