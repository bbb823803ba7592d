//! The part of a model's graph that one signature needs, as a function.

use std::collections::{BTreeMap, BTreeSet};

use weir_core::{Result, bail};
use weir_graph::{Edge, Extraction, Fact, Graph, NodeId};
use weir_proto::{SignatureDef, TensorInfo};
use weir_tracing::{Function, Registration, Value};

pub struct Signature {
    pub function: Function,
    /// The keys of its inputs and of its outputs, which come in this order.
    pub keys: [Vec<String>; 2],
}

pub struct Outline {
    keys: [Vec<String>; 2],
    inputs: Vec<Edge>,
    facts: Vec<Fact>,
    outputs: Vec<Edge>,
    pub body: BTreeSet<NodeId>,
    /// In the order of use.
    pub resources: Vec<(Edge, Value)>,
}

impl Outline {
    pub fn new(
        graph: &Graph,
        signature: &SignatureDef,
        resources: &BTreeMap<Edge, Value>,
    ) -> Result<Self> {
        let edges = |tensors: &BTreeMap<String, TensorInfo>| -> Result<Vec<_>> {
            let edge = |(key, info): (&String, &TensorInfo)| match info.name.is_empty() {
                true => bail!(Unimplemented, "'{key}' of the signature is sparse or ragged"),
                false => graph.find_output(&info.name),
            };
            tensors.iter().map(edge).collect()
        };
        let (inputs, outputs) = (edges(&signature.inputs)?, edges(&signature.outputs)?);
        let (mut body, mut used) = (BTreeSet::new(), Vec::new());
        let mut seen = BTreeSet::from_iter(inputs.iter().copied());
        let mut pending = Vec::from_iter(outputs.iter().rev().map(|&edge| (edge.node, Some(edge))));
        while let Some((id, edge)) = pending.pop() {
            if edge.is_some_and(|edge| !seen.insert(edge)) {
                continue;
            }
            if let Some((&edge, handle)) = edge.and_then(|edge| resources.get_key_value(&edge)) {
                used.push((edge, handle.clone()));
            } else if body.insert(id) {
                let vertex = graph.vertex(id)?;
                pending.extend(vertex.controls.iter().map(|&id| (id, None)));
                pending.extend(vertex.inputs.iter().rev().map(|&edge| (edge.node, Some(edge))));
            }
        }
        let facts = inputs.iter().map(|&edge| graph.fact(edge).map(Fact::without_value));
        let keys = [&signature.inputs, &signature.outputs].map(|it| it.keys().cloned().collect());
        Ok(Self {
            keys,
            facts: facts.collect::<Result<_>>()?,
            inputs,
            outputs,
            body,
            resources: used,
        })
    }

    pub fn function(&self, graph: &Graph, name: &str) -> Result<weir_graph::Function> {
        let resources = self.resources.iter().map(|resource| resource.0);
        graph.extract(&Extraction {
            name,
            appends_hash: true,
            body: Some(self.body.iter().copied().collect()),
            inputs: self.inputs.iter().copied().chain(resources).collect(),
            outputs: self.outputs.clone(),
            ..Extraction::default()
        })
    }

    pub fn into_signature(self, name: &str, registration: Registration) -> Result<Signature> {
        let captures = self.resources.into_iter().map(|resource| resource.1).collect();
        let function = Function::new(name, self.facts, captures, registration.into())?;
        Ok(Signature { function, keys: self.keys })
    }
}
