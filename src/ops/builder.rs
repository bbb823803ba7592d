//! Describing and registering an op.

use std::ffi::c_int;

use weir_core::{Error, Result};
use weir_plugins::{OpSpec, ShapeRule, register_op};
use weir_proto::OpDeprecation;

use super::shapes::{TF_ShapeInferenceContext, infer};
use crate::ffi::{Required, Text, barrier, catch};
use crate::tf_status::TF_Status;

/// An op that is being described. Its mistakes are reported when it is registered.
#[derive(Default)]
pub struct TF_OpDefinitionBuilder {
    spec: OpSpec,
    rule: Option<ShapeRule>,
    mistake: Option<Error>,
}

fn amend(
    builder: Option<&mut TF_OpDefinitionBuilder>,
    change: impl FnOnce(&mut OpSpec) -> Result<()>,
) {
    let Some(TF_OpDefinitionBuilder { spec, mistake, .. }) = builder else { return };
    if let Err(cause) = change(spec) {
        mistake.get_or_insert(cause);
    }
}

fn set_flag(
    builder: Option<&mut TF_OpDefinitionBuilder>,
    flag: fn(&mut OpSpec) -> &mut bool,
    value: bool,
) {
    if let Some(builder) = builder {
        *flag(&mut builder.spec) = value;
    }
}

/// Returns a builder, or null if the name is null. Register it or delete it.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewOpDefinitionBuilder(op_name: Text) -> Option<Box<TF_OpDefinitionBuilder>> {
    catch(None, None, || {
        let mut builder = Box::<TF_OpDefinitionBuilder>::default();
        builder.spec.outline.name = op_name.required("op_name")?.into();
        Ok(Some(builder))
    })
}

/// Registers the op for the rest of the process, and frees the builder whatever happens. A malformed
/// spec gives TF_INVALID_ARGUMENT, and a name that is taken TF_ALREADY_EXISTS.
#[unsafe(no_mangle)]
pub extern "C" fn TF_RegisterOpDefinition(
    builder: Option<Box<TF_OpDefinitionBuilder>>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let TF_OpDefinitionBuilder { spec, rule, mistake } = *builder.required("builder")?;
        mistake.map_or_else(|| register_op(weir::registry(), &spec, rule), Err)
    });
}

/// Frees a builder that has not been registered.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteOpDefinitionBuilder(builder: Option<Box<TF_OpDefinitionBuilder>>) {
    drop(builder);
}

/// Adds an attribute: `name: KIND [>= minimum] [= default]`.
///
/// KIND is `string`, `int`, `float`, `bool`, `type`, `shape`, `tensor` or `func`; a choice of types,
/// as `{int32, float}`, `numbertype`, `realnumbertype` or `quantizedtype`; a choice of strings, as
/// `{'a', 'b'}`; or `list(...)` of any of those. The default is written as in a text proto.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpDefinitionBuilderAddAttr(
    builder: Option<&mut TF_OpDefinitionBuilder>,
    attr_spec: Text,
) {
    amend(builder, |spec| attr_spec.required("attr_spec").map(|it| spec.attrs.push(it.into())));
}

/// Adds an input: `name: TYPE`, `name: N * TYPE`, or either with `Ref(...)` around what follows the
/// colon. TYPE is a data type, or an attribute that holds a type or a list of them. N is an integer
/// attribute.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpDefinitionBuilderAddInput(
    builder: Option<&mut TF_OpDefinitionBuilder>,
    input_spec: Text,
) {
    amend(builder, |spec| input_spec.required("input_spec").map(|it| spec.inputs.push(it.into())));
}

/// Adds an output, written like an input.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpDefinitionBuilderAddOutput(
    builder: Option<&mut TF_OpDefinitionBuilder>,
    output_spec: Text,
) {
    amend(builder, |spec| {
        output_spec.required("output_spec").map(|it| spec.outputs.push(it.into()))
    });
}

/// Says whether the two inputs may be swapped.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpDefinitionBuilderSetIsCommutative(
    builder: Option<&mut TF_OpDefinitionBuilder>,
    is_commutative: bool,
) {
    set_flag(builder, |spec| &mut spec.outline.is_commutative, is_commutative);
}

/// Says whether the op combines any number of like inputs, in any order and grouping.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpDefinitionBuilderSetIsAggregate(
    builder: Option<&mut TF_OpDefinitionBuilder>,
    is_aggregate: bool,
) {
    set_flag(builder, |spec| &mut spec.outline.is_aggregate, is_aggregate);
}

/// Says whether the op has effects or keeps state. A stateful node runs even if nothing uses its
/// outputs, and has one kernel instance in its session.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpDefinitionBuilderSetIsStateful(
    builder: Option<&mut TF_OpDefinitionBuilder>,
    is_stateful: bool,
) {
    set_flag(builder, |spec| &mut spec.outline.is_stateful, is_stateful);
}

/// Says whether a reference input may be a variable that has no value yet.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpDefinitionBuilderSetAllowsUninitializedInput(
    builder: Option<&mut TF_OpDefinitionBuilder>,
    allows_uninitialized_input: bool,
) {
    set_flag(
        builder,
        |spec| &mut spec.outline.allows_uninitialized_input,
        allows_uninitialized_input,
    );
}

/// Says in the OpDef that the op is retired as of a GraphDef version. It still runs, as all retired ops do.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpDefinitionBuilderDeprecated(
    builder: Option<&mut TF_OpDefinitionBuilder>,
    version: c_int,
    explanation: Text,
) {
    amend(builder, |spec| {
        let explanation = explanation.optional("explanation")?.into();
        spec.outline.deprecation = Some(OpDeprecation { version, explanation });
        Ok(())
    });
}

/// Sets the function that tells the shapes of a node's outputs. It may be called on any thread, and
/// several times for one node. The optimizer relies on what it says.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpDefinitionBuilderSetShapeInferenceFunction(
    builder: Option<&mut TF_OpDefinitionBuilder>,
    shape_inference_func: Option<
        unsafe extern "C" fn(ctx: *mut TF_ShapeInferenceContext, status: *mut TF_Status),
    >,
) {
    if let Some(builder) = builder {
        builder.rule = shape_inference_func.map(|function| -> ShapeRule {
            Box::new(move |node, inputs| {
                // SAFETY: The plugin gets the two arguments that its function takes.
                infer(node, inputs, |ctx, status| unsafe { function(ctx, status) })
            })
        });
    }
}
