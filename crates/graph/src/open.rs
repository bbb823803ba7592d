//! Turns a function's body back into a graph, to which nodes can be added.

use std::sync::Arc;

use weir_core::{Result, bail, ensure};

use crate::infer::TypesOnly;
use crate::{
    Attr, Body, Edge, Fact, Graph, Infer, Input, Library, Node, NodeBuilder, NodeId, Vertex,
};

/// A function as a graph.
#[derive(Default)]
pub struct Opened {
    pub graph: Graph,
    /// Placeholders.
    pub args: Vec<Edge>,
    pub results: Vec<Edge>,
    pub control_results: Vec<NodeId>,
}

impl Graph {
    /// An empty graph that can call these functions.
    pub fn with_library(library: &Library) -> Self {
        let mut graph = Self::default();
        graph.library = library.clone();
        graph
    }

    /// Adds a placeholder with the type, shape and handle of `fact`, to become an argument.
    pub fn add_argument(&mut self, fact: &Fact) -> Result<Edge> {
        let mut placeholder =
            NodeBuilder::new("Placeholder", &format!("_arg{}", self.vertices.len()));
        placeholder.attr("dtype", Attr::Type(fact.dtype));
        placeholder.attr("shape", Attr::Shape(fact.shape.clone()));
        let node = placeholder.finish(self, &TypesOnly)?;
        self.records[node].facts[0] = fact.without_value();
        Ok(Edge { node, index: 0 })
    }
}

impl Body {
    /// The body, with the shapes that follow from arguments like `args`.
    pub fn open(&self, args: &[Fact], library: &Library, shapes: &dyn Infer) -> Result<Opened> {
        let wanted = self.vertices[..self.arg_count].iter().map(|arg| arg.node.outputs()[0].dtype);
        let fits = wanted.eq(args.iter().map(|fact| fact.dtype));
        ensure!(fits, "the arguments do not have the types that the signature gives");
        let mut graph = Graph::with_library(library);
        let args = args.iter().map(|fact| graph.add_argument(fact)).collect::<Result<_>>()?;

        let order = self.order()?;
        let mut ids = vec![0; order.len()];
        order.iter().enumerate().for_each(|(new, &old)| ids[old] = new);
        let moved = |edge: &Edge| Edge { node: ids[edge.node], ..*edge };
        let mut back_edges = Vec::new();
        for &old in &order[self.arg_count..] {
            let Vertex { node, inputs, controls } = &self.vertices[old];
            let mut inputs: Vec<_> = inputs.iter().map(moved).collect();
            // Until the loop is closed, a value from outside stands in for those that come round.
            let (outer, earlier) = (inputs.iter().copied().min(), back_edges.len());
            for (index, input) in inputs.iter_mut().enumerate() {
                if input.node > ids[old] {
                    back_edges.push((*input, Input { node: ids[old], index }));
                    *input = outer.unwrap_or(*input);
                }
            }
            let controls = controls.iter().map(|&id| ids[id]).collect();
            let vertex = Vertex { node: without_recorded_shapes(node)?, inputs, controls };
            // Shapes that inference refuses are left for the kernel, should a run reach it.
            if back_edges.len() > earlier || graph.add(vertex.clone(), shapes).is_err() {
                graph.add(vertex, &TypesOnly)?;
            }
        }
        back_edges.into_iter().try_for_each(|(source, input)| graph.close_loop(source, input))?;
        let results = self.results.iter().map(moved).collect();
        let control_results = self.control_results.iter().map(|&id| ids[id]).collect();
        Ok(Opened { graph, args, results, control_results })
    }

    /// Each node after its sources, but for a loop's back edges. The arguments stay first.
    fn order(&self) -> Result<Vec<NodeId>> {
        let is = |id: NodeId, op| self.vertices[id].node.op().trim_start_matches("Ref") == op;
        let count = self.vertices.len();
        let (mut is_begun, mut is_placed) = (vec![false; count], vec![false; count]);
        let mut pending: Vec<_> = (0..count).rev().map(|id| (id, false)).collect();
        let mut order = Vec::with_capacity(count);
        while let Some((id, has_sources)) = pending.pop() {
            let Vertex { node, inputs, controls } = &self.vertices[id];
            if has_sources {
                is_placed[id] = true;
                order.push(id);
            } else if !std::mem::replace(&mut is_begun[id], true) {
                let sources = inputs.iter().map(|edge| edge.node).chain(controls.iter().copied());
                let ahead = sources.filter(|&from| !(is(id, "Merge") && is(from, "NextIteration")));
                pending.push((id, true));
                pending.extend(ahead.map(|source| (source, false)));
            } else if !is_placed[id] {
                bail!(InvalidArgument, "{node} depends on a cycle");
            }
        }
        Ok(order)
    }
}

/// Those were recorded for any caller, and would keep inference out of nested calls.
fn without_recorded_shapes(node: &Arc<Node>) -> Result<Arc<Node>> {
    let mut attrs = node.attrs().clone();
    match attrs.remove("_output_shapes") {
        Some(_) => node.with_attrs(attrs).map(Arc::new),
        None => Ok(node.clone()),
    }
}
