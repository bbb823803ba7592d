//! What JAX says by name, since StableHLO has no op for it.

use std::sync::Arc;

use weir_core::{Result, ResultExt, bail, error};
use weir_graph::{Attr, Attrs};
use weir_stablehlo::{Attribute, Type};

use super::arithmetic::unary;
use super::{control, random, sort, window};
use crate::call::Call;
use crate::interpreter::tensor_type;
use crate::terms::Size;
use crate::value::Value;

/// These say where a tensor would lie, or how, and return it as it is.
const HINTS: &[&str] = &[
    "LayoutConstraint",
    "SPMDFullToShardShape",
    "SPMDShardToFullShape",
    "Sharding",
    "annotate_device_placement",
    "xla.sdy.FuncResultSharding",
];

/// The functions of CHLO and MHLO that we have an op for.
fn ordinary_op(name: &str) -> Option<&'static str> {
    Some(match name.strip_prefix("chlo.").or(name.strip_prefix("mhlo."))? {
        "acos" => "Acos",
        "acosh" => "Acosh",
        "asin" => "Asin",
        "asinh" => "Asinh",
        "atanh" => "Atanh",
        "cosh" => "Cosh",
        "erf" => "Erf",
        "erfc" => "Erfc",
        "sinh" => "Sinh",
        "tan" => "Tan",
        _ => return None,
    })
}

/// Any composite can be run by its decomposition.
pub fn composite(call: &Call) -> Result<Vec<Value>> {
    let name = String::from_utf8_lossy(call.op.string("name")?);
    match (ordinary_op(&name), call.op.setting("composite_attributes", "k")) {
        (Some(op), _) => Ok(vec![unary(call, op)?]),
        (_, Some(&Attribute::Int(count))) if name == "chlo.top_k" => {
            sort::top_k(call, Size::of(count))
        }
        _ => control::inline(call, "decomposition"),
    }
}

pub fn custom_call(call: &Call) -> Result<Vec<Value>> {
    let name = String::from_utf8_lossy(call.op.string("call_target_name")?);
    by_name(call, &name).within(|| format!("custom call '{name}'"))
}

fn by_name(call: &Call, name: &str) -> Result<Vec<Value>> {
    match name {
        "shape_assertion" => assert_shapes(call).map(|()| Vec::new()),
        "tf.call_tf_function" => call_function(call),
        "mhlo.topk" => sort::top_k(call, Size::of(setting(call, "mhlo.attributes", "k")?)),
        "stablehlo.dynamic_top_k" => {
            sort::top_k(call, call.sizes_in(&call.operands::<2>()?[1], 1)?[0])
        }
        "ApproxTopK" | "stablehlo.dynamic_approx_top_k" => sort::approximate_top_k(call),
        "stablehlo.dynamic_reduce_window" => window::dynamic_reduce_window(call),
        "stablehlo.dynamic_rng_bit_generator" => random::bit_generator(call),
        // An operand after the tensor gives the shape that it has anyway.
        _ if HINTS.contains(&name) => Ok(call.operands::<1>()?.into()),
        _ => match ordinary_op(name) {
            Some(op) => Ok(vec![unary(call, op)?]),
            None => bail!(Unimplemented, "the custom call is unknown or not supported"),
        },
    }
}

fn setting(call: &Call, dictionary: &str, key: &str) -> Result<i64> {
    match call.op.setting(dictionary, key) {
        Some(&Attribute::Int(int)) => Ok(int),
        _ => bail!(InvalidArgument, "{dictionary} lacks the integer '{key}'"),
    }
}

/// The message refers to the operands after the condition as `{0}`, `{1}` and so on.
fn assert_shapes(call: &Call) -> Result<()> {
    let (t, [holds]) = (call.t, call.operands()?);
    let mut inputs = vec![t.dense(holds)?];
    if !call.interpreter.settings.checks_shapes || t.is(inputs[0], 1.0) {
        return Ok(());
    }
    let message = String::from_utf8_lossy(call.op.string("error_message")?);
    let mut rest = &*message;
    for (at, size) in call.operands[1..].iter().enumerate() {
        if let Some((before, after)) = rest.split_once(&format!("{{{at}}}")) {
            inputs.extend([t.text(before)?, t.dense(size)?]);
            rest = after;
        }
    }
    inputs.push(t.text(rest)?);
    t.effect("Assert", &inputs, Attrs::default()).map(drop)
}

/// Calls one of the node's `function_list`.
fn call_function(call: &Call) -> Result<Vec<Value>> {
    let (t, index) = (call.t, setting(call, "tf.backend_config", "called_index")?);
    let function = call.interpreter.settings.functions.get(index as usize);
    let function =
        function.ok_or_else(|| error!(InvalidArgument, "function_list has no entry {index}"))?;
    let types = call.op.results.iter().map(|(_, declared)| declared);
    let tensors = types
        .clone()
        .filter(|&it| *it != Type::Token)
        .map(tensor_type)
        .collect::<Result<Vec<_>>>()?;
    let attrs = [
        ("f", Attr::Function(Arc::new((*function).clone()))),
        ("Tout", Attr::List(tensors.iter().map(|tensor| Attr::Type(tensor.dtype)).collect())),
    ];
    let arguments = call.operands.iter().filter(|operand| !t.is_token(operand));
    let arguments = arguments.map(|argument| t.dense(argument)).collect::<Result<Vec<_>>>()?;
    let outputs = t.effect("StatefulPartitionedCall", &arguments, Attrs::from_iter(attrs))?;
    let mut outputs = outputs.into_iter().zip(tensors);
    let result =
        |declared: &Type| match (*declared != Type::Token).then(|| outputs.next()).flatten() {
            Some((output, tensor)) => t.measured(t.apply_with(
                "EnsureShape",
                &[output],
                [("shape", Attr::Shape(tensor.shape.clone()))],
            )?),
            None => t.token(),
        };
    types.map(result).collect()
}
