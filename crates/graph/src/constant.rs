//! Finds out whether a tensor is the same on every run.

use rustc_hash::FxHashSet;
use weir_core::{DType, Result, Tensor};

use crate::signature::catalog;
use crate::{Edge, Graph, Literal, Vertex};

impl Graph {
    /// If `edge` is constant, the known values that it can be computed from: its own, if it is known.
    pub fn constant_sources(&self, edge: Edge) -> Result<Option<Vec<(Edge, Tensor)>>> {
        let (mut sources, mut pending) = (Vec::new(), vec![edge]);
        let mut seen = FxHashSet::from_iter([edge]);
        while let Some(edge) = pending.pop() {
            let (fact, vertex) = (self.fact(edge)?, &self.vertices[edge.node]);
            if let Some(value) = fact.value() {
                sources.push((edge, value.clone()));
            } else if vertex.node.op() == "Const" {
                sources.push((edge, vertex.node.attr::<&Literal>("value")?.tensor()?.clone()));
            } else if depends_only_on_inputs(vertex) {
                pending.extend(vertex.inputs.iter().filter(|&&input| seen.insert(input)));
            } else {
                return Ok(None);
            }
        }
        Ok(Some(sources).filter(|sources| !sources.is_empty()))
    }
}

fn depends_only_on_inputs(Vertex { node, inputs, controls }: &Vertex) -> bool {
    let op = node.op().trim_start_matches("Ref");
    let steers = ["Switch", "Merge", "Enter", "Exit", "NextIteration", "PlaceholderWithDefault"];
    let has_state = node.signature().is_stateful
        || node.inputs().iter().any(|port| port.is_ref || port.dtype == DType::Resource);
    let calls = catalog::find(node.op()).is_none()
        || node.signature().attrs.iter().any(|spec| spec.kind == "func");
    !(inputs.is_empty() || has_state || calls || steers.contains(&op)) && controls.is_empty()
}
