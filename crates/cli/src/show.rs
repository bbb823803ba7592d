//! `weir show`: what a model's file says of it.

use std::cmp::Reverse;

use serde_json::{Map, Value, json};
use weir::{Outline, Parameter};

use crate::arguments::Show;
use crate::failure::{Blame, Exit, Outcome};
use crate::progress::Progress;
use crate::report::{Report, counted, dtype_name, shape_json, table};

const MAX_LISTED_VARIABLES: usize = 20;

pub fn show(Show { source, all }: &Show, progress: &Progress) -> Outcome<Report> {
    progress.say("Reading the model");
    let outlines = match source.tags {
        Some(_) => vec![source.outline(progress)?],
        None => {
            let _inside = source.confine()?;
            Outline::all(source.folder()?).blame(Exit::Model)?
        }
    };
    let texts = Vec::from_iter(outlines.iter().map(|outline| text(outline, *all)));
    let graphs = Vec::from_iter(outlines.iter().map(json));
    Ok(Report::success(texts.join("\n"), json!({ "graphs": graphs })))
}

fn text(outline: &Outline, lists_all: bool) -> String {
    let Outline { tags, version, signatures, variables, ops, .. } = outline;
    let mut text = format!("Tags: {}\n", tags.join(", "));
    if !version.is_empty() {
        text += &format!("Written by TensorFlow {version}\n");
    }
    for signature in signatures {
        let row = |role: &str, Parameter { key, name, dtype, shape, .. }: &Parameter| {
            vec![
                role.into(),
                key.clone(),
                dtype_name(*dtype).into(),
                shape.to_string(),
                name.clone(),
            ]
        };
        let inputs = signature.inputs.iter().map(|input| row("input", input));
        let rows =
            Vec::from_iter(inputs.chain(signature.outputs.iter().map(|it| row("output", it))));
        text += &format!("\nSignature {}\n{}", signature.key, table("  ", &rows, usize::MAX));
    }
    if signatures.is_empty() {
        text += "\nNo signatures\n";
    }

    let elements = variables.iter().filter_map(|(.., shape)| shape.element_count());
    let elements = counted(elements.fold(0, usize::saturating_add), "element");
    text += &format!("\n{} with {elements}\n", counted(variables.len(), "variable"));
    let listed =
        if lists_all { variables.len() } else { variables.len().min(MAX_LISTED_VARIABLES) };
    let rows = variables[..listed].iter().map(|(name, dtype, shape)| {
        vec![name.clone(), dtype_name(*dtype).into(), shape.to_string()]
    });
    text += &table("  ", &Vec::from_iter(rows), usize::MAX);
    if listed < variables.len() {
        text += &format!("  and {} more, which --all lists\n", variables.len() - listed);
    }

    let mut ops = Vec::from_iter(ops);
    ops.sort_by_key(|&(_, count)| Reverse(count));
    let nodes = counted(ops.iter().map(|&(_, count)| count).sum(), "node");
    let rows = Vec::from_iter(ops.iter().map(|&(op, count)| vec![op.clone(), count.to_string()]));
    text + &format!("\n{nodes} of {}\n{}", counted(ops.len(), "op"), table("  ", &rows, 1))
}

fn json(Outline { tags, version, signatures, variables, ops, .. }: &Outline) -> Value {
    let parameters = |all: &[Parameter]| {
        Map::from_iter(all.iter().map(|Parameter { key, name, dtype, shape, .. }| {
            let (dtype, shape) = (dtype_name(*dtype), shape_json(shape));
            (key.clone(), json!({ "name": name, "dtype": dtype, "shape": shape }))
        }))
    };
    let signatures = Map::from_iter(signatures.iter().map(|signature| {
        let (inputs, outputs) = (parameters(&signature.inputs), parameters(&signature.outputs));
        (signature.key.clone(), json!({ "inputs": inputs, "outputs": outputs }))
    }));
    let variables = Vec::from_iter(variables.iter().map(|(name, dtype, shape)| {
        json!({ "name": name, "dtype": dtype_name(*dtype), "shape": shape_json(shape) })
    }));
    json!({
        "tags": tags,
        "tensorflow_version": version,
        "signatures": signatures,
        "variables": variables,
        "ops": ops,
    })
}
