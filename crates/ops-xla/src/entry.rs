//! How an `XlaCallModule` node calls its module's `main`.

use std::ops::RangeInclusive;

use weir_core::{Bytes, Result, ResultExt, bail, ensure, error};
use weir_graph::{Attr, Edge, Node, Sketch};
use weir_stablehlo::{Module, Type};

use crate::interpreter::{Interpreter, Settings, tensor_type};
use crate::terms::Terms;
use crate::value::Value;

const VERSIONS: RangeInclusive<i64> = 4..=10;
/// The first version that must name its platforms.
const NAMES_PLATFORMS: i64 = 6;

pub fn expand(node: &Node, sketch: &mut Sketch<'_>, inputs: &[Edge]) -> Result<Option<Vec<Edge>>> {
    let version = node.attr("version")?;
    ensure!(VERSIONS.contains(&version), "version {version} is not among {VERSIONS:?}");
    if !node.attr::<Vec<&str>>("dim_args_spec")?.is_empty() {
        bail!(Unimplemented, "dim_args_spec is obsolete");
    }
    let unchecked: Vec<&str> = node.attr("disabled_checks")?;
    let platform = platform_index(node, version, &unchecked)?;
    let bytecode: Bytes = node.attr("module")?;
    let module = Module::read(bytecode.clone())?;
    let main = module.function(b"main")?;

    let (t, given) = Terms::new(&node.name, sketch, inputs)?;
    let mut types = main.arguments.iter().map(|(_, declared)| declared);
    let mut arguments = Vec::new();
    if let Some(index) = platform {
        let first =
            types.next().ok_or_else(|| error!(InvalidArgument, "main takes no platform"))?;
        arguments.push(Value::scalar(t.int(tensor_type(first)?.dtype, index as i64)?));
    }
    let (wanted, count) = (types.clone().filter(|&it| *it != Type::Token).count(), given.len());
    ensure!(wanted == count, "the module takes {wanted} arguments, but got {count}");
    let mut position = 0;
    for declared in types {
        if *declared == Type::Token {
            arguments.push(t.token()?);
        } else {
            let place = || format!("argument {position}");
            arguments.push(argument(&t, given[position], declared).within(place)?);
            position += 1;
        }
    }

    let settings = Settings {
        module_bytes: bytecode.len(),
        checks_shapes: !unchecked.contains(&"shape_assertions"),
        functions: node.attr("function_list")?,
    };
    let results = Interpreter::new(&t, &module, settings).run(main, arguments)?;
    let tensors = results.iter().filter(|result| !t.is_token(result));
    let results = tensors.map(|result| t.dense(result)).collect::<Result<Vec<_>>>()?;
    t.finish(sketch, inputs, &results).map(Some)
}

/// A module for several platforms is told which of them it is on.
fn platform_index(node: &Node, version: i64, unchecked: &[&str]) -> Result<Option<usize>> {
    let platforms: Vec<&str> = node.attr("platforms")?;
    ensure!(version < NAMES_PLATFORMS || !platforms.is_empty(), "platforms must not be empty");
    let index = platforms.iter().position(|&platform| platform == "CPU");
    if index.is_none() && !platforms.is_empty() && !unchecked.contains(&"platform") {
        bail!(NotFound, "the module was exported for {}, and not for CPU", platforms.join(", "));
    }
    Ok((platforms.len() > 1).then(|| index.unwrap_or(0)))
}

fn argument(t: &Terms, given: Edge, declared: &Type) -> Result<Value> {
    let (declared, dtype, known) = (tensor_type(declared)?, t.dtype(given), t.shape(given));
    ensure!(dtype == declared.dtype, "expected {}, but got {dtype}", declared.dtype);
    let Ok(shape) = known.merge(&declared.shape) else {
        bail!(InvalidArgument, "expected shape {}, but got {known}", declared.shape);
    };
    t.measured(match shape == known {
        true => given,
        false => t.apply_with("EnsureShape", &[given], [("shape", Attr::Shape(shape))])?,
    })
}
