//! Finds the tensors that a gradient can pass through.

use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{DType, Result};
use weir_graph::{Edge, Graph, NodeId};

use super::pass::{Pass, outputs};

/// The tensors that depend on an x, and that a y depends on, with no op between that stops gradients.
pub struct Paths {
    xs: FxHashSet<Edge>,
    between: FxHashSet<Edge>,
}

impl Paths {
    /// Each of `back_edges` is a result of a loop's body, and the argument that it becomes.
    pub fn new(
        graph: &Graph,
        pass: &Pass,
        xs: &[Edge],
        ys: &[Edge],
        back_edges: &[(Edge, Edge)],
    ) -> Result<Self> {
        let results: FxHashMap<_, _> = back_edges.iter().map(|&(from, to)| (to, from)).collect();
        let mut args = FxHashMap::<Edge, Vec<Edge>>::default();
        back_edges.iter().for_each(|&(from, to)| args.entry(from).or_default().push(to));

        // Integers have gradients only among themselves: an index or a size has none.
        let (mut useful, mut passed) = (FxHashSet::default(), FxHashSet::default());
        let mut pending = ys.to_vec();
        while let Some(edge) = pending.pop() {
            let (dtype, vertex) = (graph.port(edge)?.dtype, graph.vertex(edge.node)?);
            if matches!(dtype, DType::Bool | DType::String) || !useful.insert(edge) {
                continue;
            }
            pending.extend(results.get(&edge));
            let held = graph.fact(edge)?.handle.as_ref();
            let takes_integers = held.map_or(dtype, |held| held.dtype).is_integer();
            if !pass.stops_at(vertex.node.op()) && passed.insert((edge.node, takes_integers)) {
                let inputs = vertex.inputs.iter().zip(vertex.node.inputs());
                let inputs = inputs.filter(|(_, port)| takes_integers || !port.dtype.is_integer());
                pending.extend(inputs.map(|(&input, _)| input));
            }
        }

        let mut unvisited: FxHashSet<NodeId> = passed.into_iter().map(|(id, _)| id).collect();
        let (mut between, mut pending) = (FxHashSet::default(), xs.to_vec());
        while let Some(edge) = pending.pop() {
            if useful.contains(&edge) && between.insert(edge) {
                pending.extend(args.get(&edge).into_iter().flatten());
                for consumer in graph.consumers(edge)? {
                    if unvisited.remove(&consumer.node) {
                        pending.extend(outputs(graph, consumer.node));
                    }
                }
            }
        }
        Ok(Self { xs: xs.iter().copied().collect(), between })
    }

    pub fn contains(&self, edge: Edge) -> bool {
        self.between.contains(&edge)
    }

    pub fn is_x(&self, edge: Edge) -> bool {
        self.xs.contains(&edge)
    }
}
