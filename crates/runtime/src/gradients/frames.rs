//! The gradients of TensorFlow 1 loops, in which each variable goes round one circuit:
//!
//! ```text
//! Enter -> Merge -> Switch -> (the body) -> NextIteration -> back to the Merge
//!                          -> Exit
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{Result, ResultExt, bail};
use weir_graph::{Attrs, Edge, Graph, Input, NodeId, Vertex};

use super::loops::{Iteration, Variable, empty_lists};
use super::pass::{Pass, outputs};
use super::sweep::Sweep;
use crate::lower::{Item, Role, Schedule};

struct Circuit {
    enter: Edge,
    merge: Edge,
    switch: NodeId,
    next: Edge,
}

impl Sweep<'_> {
    /// Passes the gradients of a frame's `Exit`s to its `Enter`s.
    #[inline(never)]
    pub(super) fn frame(&mut self, frame: usize) -> Result<()> {
        let nodes: Vec<_> = nodes(self.schedule, frame).collect();
        let graph = &*self.builder.forward;
        let exits: Vec<_> = nodes.iter().copied().filter(|&id| is(graph, id, Role::Exit)).collect();
        for &id in &nodes {
            let is_x = outputs(graph, id).into_iter().any(|edge| self.paths.is_x(edge));
            if is_x && !(is(graph, id, Role::Exit) && self.builder.is_outermost()) {
                let node = &graph.vertex(id)?.node;
                bail!(InvalidArgument, "{node} is inside a loop, so it has no single gradient");
            }
        }
        let mut leaving = FxHashMap::<Edge, Vec<_>>::default();
        for &node in &exits {
            if let Some(gradient) = self.total(Edge { node, index: 0 })? {
                leaving
                    .entry(self.builder.forward.vertex(node)?.inputs[0])
                    .or_default()
                    .push(gradient);
            }
        }
        if leaving.is_empty() {
            return Ok(());
        }
        let exit = self.builder.forward.vertex(exits[0])?.node.clone();
        let place = || format!("the gradient of the loop that ends with {exit}");
        let (pass, circuits) =
            (self.builder.pass, circuits(self.builder.forward, &nodes).within(place)?);
        let mut variables = Vec::new();
        for circuit in circuits.iter().filter(|circuit| self.paths.contains(circuit.merge)) {
            // A new exit gathers the gradients of all the variable's, and gives zeros their shape.
            let finished = Edge { node: circuit.switch, index: 0 };
            let last = pass.apply(self.builder.forward, "Exit", &[finished])?;
            let given = leaving.remove(&finished).map(|parts| self.sum(&parts)).transpose()?;
            let last = self.last_gradient(given, last)?;
            variables.push(Variable { current: circuit.merge, next: circuit.next, last });
        }
        let graph = &mut *self.builder.forward;
        let is_irregular = leaving.keys().any(|&edge| self.paths.contains(edge));
        let Some(first) = circuits.first().filter(|_| !is_irregular) else {
            bail!(Unimplemented, "only a loop's variables can leave it (in {})", place());
        };

        let condition = graph.vertex(first.switch)?.inputs[1];
        let invariants = invariants(graph, &nodes).within(place)?;
        let (paths, schedule) = (self.paths, self.schedule);
        let tick = graph.vertex(condition.node)?.inputs[0];
        let iteration = Iteration { paths, schedule, frame, variables, invariants, tick };
        let reversed = iteration.reverse(pass, graph).within(place)?;
        let enter = graph.vertex(first.enter.node)?.clone();
        let lists = record(pass, graph, &enter, condition, &reversed.body.saved())?;
        let gradients = self.unwind(reversed, lists)?;

        let entries = circuits.iter().map(|circuit| (circuit.merge, circuit.enter));
        for (inner, enter) in
            entries.chain(iteration.invariants.iter().map(|&(edge, _)| (edge, edge)))
        {
            gradients.get(&inner).into_iter().for_each(|&gradient| self.add(enter, gradient));
        }
        Ok(())
    }
}

/// Adds a circuit that pushes each of `saved` on a list, and gives the lists.
fn record(
    pass: &Pass,
    graph: &mut Graph,
    enter: &Vertex,
    condition: Edge,
    saved: &[Edge],
) -> Result<Vec<Edge>> {
    let items = saved.iter().map(|&edge| graph.fact(edge).cloned()).collect::<Result<Vec<_>>>()?;
    let lists = empty_lists(pass, graph, enter, &items)?;
    let shared = ["frame_name", "parallel_iterations"];
    let attrs = enter.node.attrs().iter().filter(|(name, _)| shared.contains(name));
    let attrs: Attrs = attrs.map(|(name, attr)| (name, attr.clone())).collect();
    let circuit = |(list, &item)| {
        let entered = pass.add(graph, "Enter", &[list], &attrs, &[])?[0];
        let merged = pass.apply(graph, "Merge", &[entered, entered])?;
        let finished = pass.apply(graph, "Switch", &[merged, condition])?;
        let pushed =
            pass.apply(graph, "TensorListPushBack", &[Edge { index: 1, ..finished }, item])?;
        let next = pass.apply(graph, "NextIteration", &[pushed])?;
        graph.close_loop(next, Input { node: merged.node, index: 1 })?;
        pass.apply(graph, "Exit", &[finished])
    };
    lists.into_iter().zip(saved).map(circuit).collect()
}

fn circuits(graph: &Graph, nodes: &[NodeId]) -> Result<Vec<Circuit>> {
    let switches = nodes.iter().copied().filter(|&id| is_loop_switch(graph, id));
    let switches: FxHashMap<_, _> =
        switches.map(|id| (graph.vertices()[id].inputs[0], id)).collect();
    let circuit = |&id: &NodeId| {
        let (head, merge) = (graph.vertex(id)?, Edge { node: id, index: 0 });
        let from = |role| head.inputs.iter().copied().find(|edge| is(graph, edge.node, role));
        match (from(Role::Enter), from(Role::NextIteration), switches.get(&merge)) {
            (Some(enter), Some(back), Some(&switch)) if head.inputs.len() == 2 => {
                Ok(Circuit { enter, merge, switch, next: graph.vertex(back.node)?.inputs[0] })
            }
            _ => bail!(Unimplemented, "{} does not begin an ordinary loop variable", head.node),
        }
    };
    nodes.iter().filter(|&&id| is_head(graph, id)).map(circuit).collect()
}

/// The outputs of the frame's constant `Enter`s, each with its input.
fn invariants(graph: &Graph, nodes: &[NodeId]) -> Result<Vec<(Edge, Edge)>> {
    let (mut invariants, mut seen) = (Vec::new(), FxHashSet::default());
    for &id in nodes.iter().filter(|&&id| !is_head(graph, id)) {
        for &input in &graph.vertex(id)?.inputs {
            if is(graph, input.node, Role::Enter) && seen.insert(input) {
                let Vertex { node, inputs, .. } = graph.vertex(input.node)?;
                if !node.attr::<bool>("is_constant")? {
                    bail!(Unimplemented, "{node} is neither constant nor a loop variable");
                }
                invariants.push((input, inputs[0]));
            }
        }
    }
    Ok(invariants)
}

/// Whether node `id` is the `Merge` of a circuit.
pub fn is_head(graph: &Graph, id: NodeId) -> bool {
    let comes_round = |input: &Edge| is(graph, input.node, Role::NextIteration);
    is(graph, id, Role::Merge) && graph.vertices()[id].inputs.iter().any(comes_round)
}

pub fn is_loop_switch(graph: &Graph, id: NodeId) -> bool {
    is(graph, id, Role::Switch) && is(graph, graph.vertices()[id].inputs[1].node, Role::LoopCond)
}

/// Whether the frame has a branch.
pub fn has_switches(graph: &Graph, schedule: &Schedule, frame: usize) -> bool {
    nodes(schedule, frame).any(|id| is(graph, id, Role::Switch) && !is_loop_switch(graph, id))
}

fn nodes(schedule: &Schedule, frame: usize) -> impl Iterator<Item = NodeId> + '_ {
    schedule.items(frame).iter().filter_map(|item| match item {
        Item::Node(id) => Some(*id),
        Item::Frame(_) => None,
    })
}

fn is(graph: &Graph, id: NodeId, role: Role) -> bool {
    Role::of(&graph.vertices()[id].node) == Some(role)
}
