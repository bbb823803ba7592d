//! TensorFlow 1 control flow, which steers by dead values.

use std::sync::Arc;

use weir_core::{DType, PartialShape, Result, ensure};
use weir_graph::{Edge, Fact, Node, Port, Vertex};
use weir_op::program::{Action, Route, ValueId};
use weir_op::{Descent, Effects, Value};

use super::calls::MAX_NESTING;
use super::schedule::{Item, Schedule};
use super::transfers::iteration_fact;
use super::{Lowered, Lowering, Role, Scope, unknown};

impl Lowering<'_> {
    pub(super) fn route(
        &mut self,
        route: Route,
        node: &Arc<Node>,
        inputs: Vec<ValueId>,
        guards: Vec<ValueId>,
    ) -> Vec<ValueId> {
        let passed = inputs.iter().map(|&input| self.program[input].fact.without_value());
        let scalar = |dtype| Fact::new(dtype, PartialShape::scalar());
        let facts = match route {
            Route::Forward => passed.collect(),
            Route::Switch => passed.take(1).flat_map(|fact| [fact.clone(), fact]).collect(),
            Route::Merge => {
                passed.reduce(|a, b| a.relax(&b)).into_iter().chain([scalar(DType::I32)]).collect()
            }
            Route::AnyLive | Route::AllLive => vec![scalar(DType::Bool)],
        };
        self.step(Action::Route(route), node, Effects::None, inputs, guards, facts)
    }

    pub(super) fn dead(&mut self, node: &Arc<Node>, dtype: DType) -> ValueId {
        self.known(node, dtype, Value::Dead)
    }

    /// A constant that may be dead, and of which nothing is assumed.
    pub(super) fn known(&mut self, node: &Arc<Node>, dtype: DType, value: Value) -> ValueId {
        let id = self.declare(unknown(dtype), matches!(value, Value::Dead));
        self.program[id].is_steady = true;
        self.program.push(Action::Constant(value), node.clone(), Effects::None, vec![], vec![id]);
        id
    }

    /// Lowers a frame, and counts its iterations if anything in it sends or receives.
    pub(super) fn frame(
        &mut self,
        scope: &mut Scope<'_>,
        schedule: &Schedule,
        frame: usize,
    ) -> Result<()> {
        let is_transfer = |&id: &usize| matches!(scope.role(id), Some(Role::Send | Role::Receive));
        let outer = self.iteration;
        self.iteration = match schedule.nodes(Item::Frame(frame)).iter().any(is_transfer) {
            true => Some(self.first_iteration(&scope.vertices[schedule.entrance(frame)].node)?),
            false => None,
        };
        let lowered = self.frame_loop(scope, schedule, frame);
        self.iteration = outer;
        lowered
    }

    /// A frame becomes a loop that does all its work in the test: it goes on while any value
    /// reaches a `NextIteration` alive, and the last pass leaves those of the `Exit`s behind.
    fn frame_loop(
        &mut self,
        scope: &mut Scope<'_>,
        schedule: &Schedule,
        frame: usize,
    ) -> Result<()> {
        ensure!(self.depth < 2 * MAX_NESTING, "loops and calls nest too deeply");
        let _descent = Descent::begin()?;
        let (mut heads, mut rest) = (Vec::new(), Vec::new());
        for &item in schedule.items(frame) {
            let loops_back = |id| {
                let vertex: &Vertex = &scope.vertices[id];
                vertex.inputs.iter().any(|edge| scope.is_back_edge(edge.node, id))
            };
            match item {
                Item::Node(id) if loops_back(id) => heads.push(id),
                other => rest.push(other),
            }
        }
        let Some(node) = heads.first().map(|&id| scope.vertices[id].node.clone()) else {
            return self.items(scope, schedule, &rest);
        };

        // Each input of a head is a loop variable: one from outside is alive in the first
        // iteration only, and one from a back edge in all the others.
        let (mut firsts, mut variables, mut back_edges) = (vec![], vec![], vec![]);
        for &id in &heads {
            let head = &scope.vertices[id];
            for (&edge, port) in head.inputs.iter().zip(head.node.inputs()) {
                let is_back = scope.is_back_edge(edge.node, id);
                firsts.push(if is_back {
                    self.dead(&node, port.dtype)
                } else {
                    self.input(scope, edge, *port)?
                });
                variables.push(self.declare(unknown(port.dtype), true));
                back_edges.push((is_back.then_some(edge), *port));
            }
        }

        if let Some(first) = self.iteration {
            self.iteration = Some(self.declare(iteration_fact(), false));
            firsts.push(first);
            variables.extend(self.iteration);
        }

        let test = self.block(|this| {
            let mut unmerged = variables.iter().copied();
            for &id in &heads {
                let head = &scope.vertices[id];
                let inputs = unmerged.by_ref().take(head.inputs.len()).collect();
                let outputs = this.route(Route::Merge, &head.node, inputs, vec![]);
                scope.lowered.insert(id, Lowered { guards: vec![outputs[0]], outputs });
            }
            this.items(scope, schedule, &rest)?;
            let nexts =
                back_edges.iter().filter_map(|(edge, _)| *edge).map(|edge| scope.value(edge));
            Ok(this.route(Route::AnyLive, &node, nexts.collect::<Result<_>>()?, vec![]))
        })?;
        let body = self.block(|this| {
            let next = |&(edge, port): &(Option<Edge>, Port)| match edge {
                Some(edge) => this.input(scope, edge, port),
                None => Ok(this.dead(&node, port.dtype)),
            };
            let mut nexts = back_edges.iter().map(next).collect::<Result<Vec<_>>>()?;
            nexts.extend(this.iteration.map(|current| this.next_iteration(&node, current)));
            Ok(nexts)
        })?;
        self.program.push(Action::Loop { test, body }, node, Effects::None, firsts, variables);
        Ok(())
    }
}
