//! A model's variables, with what its author said of them.

use std::collections::{BTreeMap, BTreeSet};

use weir_core::{Bytes, Result};
use weir_graph::{Edge, FunctionRef, Graph, decode};
use weir_proto::collection_def::Kind;
use weir_proto::saved_object_graph::Holder;
use weir_proto::{MetaGraphDef, VariableDef};
use weir_runtime::has_gradient;
use weir_tracing::Value;

use crate::signature::Outline;

pub struct Variable {
    pub name: String,
    pub is_trainable: bool,
    pub handle: Value,
}

/// An export may hold a second copy of each weight that no signature reads. Those are left out.
pub fn list(
    graph: &Graph,
    encoded: &Bytes,
    def: &MetaGraphDef,
    resources: &BTreeMap<Edge, Value>,
) -> Result<Vec<Variable>> {
    let objects = decode::<Holder>(encoded.clone())?.object_graph_def.unwrap_or_default();
    let (mut listed, mut variables) = (BTreeSet::new(), Vec::new());
    let outlines =
        def.signature_def.values().filter_map(|it| Outline::new(graph, it, resources).ok());
    for outline in outlines {
        // A function's captures are its last arguments.
        let mut described = BTreeMap::new();
        for call in outline.body.iter().map(|&id| &graph.vertices()[id]) {
            let called = call.node.attr::<&FunctionRef>("f").ok();
            let saved = called.and_then(|called| objects.concrete_functions.get(&called.name));
            let captures = saved.into_iter().flat_map(|saved| saved.bound_inputs.iter().rev());
            let variable = |&id: &i32| objects.nodes.get(id as usize)?.variable.as_ref();
            described.extend(call.inputs.iter().rev().zip(captures.map(variable)));
        }
        for (edge, handle) in outline.resources {
            let node = &graph.vertex(edge.node)?.node;
            if node.op() == "VarHandleOp" && listed.insert(edge) {
                let (name, is_trainable) = match described.get(&edge) {
                    Some(Some(saved)) => (saved.name.clone(), saved.trainable),
                    _ => (node.name.clone(), is_in_trainable_collection(def, &node.name)),
                };
                let is_trainable = is_trainable && has_gradient(node.attr("dtype")?);
                variables.push(Variable { name, is_trainable, handle });
            }
        }
    }
    Ok(variables)
}

/// How TensorFlow 1 tells.
fn is_in_trainable_collection(def: &MetaGraphDef, name: &str) -> bool {
    let collection = def.collection_def.get("trainable_variables").and_then(|it| it.kind.as_ref());
    let Some(Kind::BytesList(list)) = collection else { return false };
    let mut variables = list.value.iter().filter_map(|it| decode::<VariableDef>(it.clone()).ok());
    variables.any(|variable| variable.variable_name.strip_suffix(":0") == Some(name))
}
