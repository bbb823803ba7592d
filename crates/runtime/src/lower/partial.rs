//! Lowers a request a part at a time, as its feeds arrive.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{Result, Tensor, bail};
use weir_graph::{Edge, Node, NodeId, Vertex};
use weir_op::Value;
use weir_op::program::{Program, ValueId};

use super::schedule::{Item, Schedule};
use super::{Lowered, Lowering, Role, Scope};
use crate::Request;

/// How far a request has come.
pub struct Progress {
    schedule: Schedule,
    /// The outermost items that have not run.
    waiting: Vec<Item>,
    /// Every feed, with its tensor once that has come.
    pub feeds: FxHashMap<Edge, Option<Tensor>>,
    /// For each node that has run, its outputs and then its guards.
    finished: FxHashMap<NodeId, Vec<Value>>,
}

/// What running one part's program will have done.
pub struct Part {
    waiting: Vec<Item>,
    /// The nodes whose values follow the fetches among the results, with their number.
    finishes: Vec<(NodeId, usize)>,
}

impl Progress {
    pub fn new(vertices: &[Vertex], request: &Request<'_>) -> Result<Self> {
        let schedule = Schedule::for_request(vertices, request)?;
        let waiting = schedule.items(Schedule::OUTERMOST).to_vec();
        let feeds = request.feeds.iter().map(|&edge| (edge, None)).collect();
        Ok(Self { schedule, waiting, feeds, finished: FxHashMap::default() })
    }

    /// Records that `part` has run. `values` are its results after the fetches.
    pub fn advance(&mut self, part: Part, mut values: impl Iterator<Item = Value>) {
        self.waiting = part.waiting;
        for (id, count) in part.finishes {
            self.finished.insert(id, values.by_ref().take(count).collect());
        }
    }

    /// Splits the waiting items into those that can run now and the rest, with the rest's nodes.
    fn split(&self, vertices: &[Vertex]) -> (Vec<Item>, Vec<Item>, FxHashSet<NodeId>) {
        let mut blocked = FxHashSet::default();
        let (ready, waiting) = self.waiting.iter().partition(|&&item| {
            let nodes = self.schedule.nodes(item);
            let is_late = |edge: &Edge| match self.feeds.get(edge) {
                Some(tensor) => tensor.is_none(),
                None => blocked.contains(&edge.node),
            };
            let waits = |vertex: &Vertex| {
                let is_pending =
                    |&node: &NodeId| blocked.contains(&node) || is_late(&Edge { node, index: 0 });
                vertex.inputs.iter().any(is_late) || vertex.controls.iter().any(is_pending)
            };
            let is_blocked = nodes.iter().any(|&id| waits(&vertices[id]));
            blocked.extend(nodes.into_iter().filter(|_| is_blocked));
            !is_blocked
        });
        (ready, waiting, blocked)
    }
}

impl Lowering<'_> {
    /// A program that runs all that the feeds so far allow, as TensorFlow does, and gives `fetches`.
    pub fn part(
        mut self,
        vertices: &[Vertex],
        progress: &Progress,
        fetches: &[Edge],
    ) -> Result<(Program, Part)> {
        let (ready, waiting, blocked) = progress.split(vertices);
        if let Some(edge) = fetches.iter().find(|edge| blocked.contains(&edge.node)) {
            let name = &vertices[edge.node].node.name;
            bail!(
                InvalidArgument,
                "fetch '{name}:{}' can't be computed from the feeds so far",
                edge.index
            );
        }
        let mut scope = Scope::new(vertices, FxHashMap::default());
        for (&edge, tensor) in &progress.feeds {
            let value = tensor.clone().map_or(Value::Empty, Value::Host);
            scope.fed.insert(edge, self.recall(&vertices[edge.node].node, edge.index, value));
        }
        for (&id, values) in &progress.finished {
            let node = &vertices[id].node;
            let recalled =
                values.iter().enumerate().map(|(at, value)| self.recall(node, at, value.clone()));
            let mut outputs: Vec<_> = recalled.collect();
            let guards = outputs.split_off(node.outputs().len());
            scope.lowered.insert(id, Lowered { outputs, guards });
        }

        self.items(&mut scope, &progress.schedule, &ready)?;
        let mut results =
            fetches.iter().map(|&edge| self.read(&scope, edge)).collect::<Result<Vec<_>>>()?;
        let mut finishes = Vec::new();
        for item in ready {
            let leaves =
                |&id: &NodeId| matches!(item, Item::Node(_)) || scope.role(id) == Some(Role::Exit);
            for id in progress.schedule.nodes(item).into_iter().filter(leaves) {
                let Lowered { outputs, guards } = &scope.lowered[&id];
                results.extend(outputs.iter().chain(guards));
                finishes.push((id, outputs.len() + guards.len()));
            }
        }
        self.program[Program::ROOT].results = results;
        Ok((self.program, Part { waiting, finishes }))
    }

    /// Brings output `index` of `node` over from an earlier part.
    fn recall(&mut self, node: &Arc<Node>, index: usize, value: Value) -> ValueId {
        self.known(
            node,
            node.outputs().get(index).map(|port| port.dtype).unwrap_or_default(),
            value,
        )
    }
}
