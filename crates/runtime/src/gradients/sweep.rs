//! Visits nodes from last to first, and passes gradients from their outputs to their inputs.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use weir_core::{Result, ResultExt, Tensor, bail};
use weir_graph::{Attrs, Edge, NodeId, Vertex};
use weir_op::Descent;
use weir_op::gradient::{self, Emitter, Forward, Gradient, GradientFn, TensorId};

use super::builder::Builder;
use super::pass::outputs;
use super::paths::Paths;
use super::{frames, switches};
use crate::lower::{Item, Role, Schedule};

/// A gradient for each input or output of a node, where it has one.
pub type Gradients = Vec<Option<TensorId>>;

pub struct Sweep<'a> {
    pub builder: Builder<'a>,
    pub paths: &'a Paths,
    pub schedule: &'a Schedule,
    /// By forward tensor, what its consumers have passed back.
    parts: FxHashMap<Edge, SmallVec<[TensorId; 2]>>,
}

impl<'a> Sweep<'a> {
    pub fn new(builder: Builder<'a>, paths: &'a Paths, schedule: &'a Schedule) -> Self {
        Self { builder, paths, schedule, parts: FxHashMap::default() }
    }

    pub fn add(&mut self, edge: Edge, gradient: TensorId) {
        if self.paths.contains(edge) {
            self.parts.entry(edge).or_default().push(gradient);
        }
    }

    /// The gradient of `edge`, once all its consumers have been visited.
    pub fn total(&mut self, edge: Edge) -> Result<Option<TensorId>> {
        let Some(parts) = self.parts.remove(&edge) else { return Ok(None) };
        let total = self.sum(&parts)?;
        self.parts.insert(edge, smallvec![total]);
        Ok(Some(total))
    }

    pub fn sum(&mut self, parts: &[TensorId]) -> Result<TensorId> {
        if let &[only] = parts {
            return Ok(only);
        }
        let rows: Option<Vec<_>> = parts.iter().map(|&part| self.builder.rows(part)).collect();
        let Some(rows) = rows else {
            return Ok(self.builder.emit("AddN", parts, Attrs::default())?[0]);
        };
        let (mut joined, axis) = (rows[0], self.builder.constant(&Tensor::scalar(0)?)?);
        for (at, whole) in joined[..2].iter_mut().enumerate() {
            let pieces = Vec::from_iter(rows.iter().map(|rows| rows[at]).chain([axis]));
            *whole = self.builder.emit("ConcatV2", &pieces, Attrs::default())?[0];
        }
        self.builder.spread(&joined)
    }

    pub fn run(&mut self, frame: usize) -> Result<()> {
        let _descent = Descent::begin()?;
        self.schedule.items(frame).iter().rev().try_for_each(|&item| match item {
            Item::Node(id) => self.visit(id),
            Item::Frame(inner) => self.frame(inner),
        })
    }

    fn visit(&mut self, id: NodeId) -> Result<()> {
        let graph = &*self.builder.forward;
        let inputs = &graph.vertex(id)?.inputs;
        if !inputs.iter().any(|&input| self.paths.contains(input)) || frames::is_head(graph, id) {
            return Ok(());
        }
        let (vertex, outputs) = (graph.vertex(id)?.clone(), outputs(graph, id));
        let upstream =
            outputs.iter().map(|&edge| self.total(edge)).collect::<Result<Gradients>>()?;
        if upstream.iter().any(Option::is_some) {
            let gradients = self.differentiate(id, &vertex, &upstream)?;
            for (&input, gradient) in vertex.inputs.iter().zip(gradients) {
                gradient.into_iter().for_each(|gradient| self.add(input, gradient));
            }
        }
        Ok(())
    }

    fn differentiate(
        &mut self,
        id: NodeId,
        vertex: &Vertex,
        upstream: &Gradients,
    ) -> Result<Gradients> {
        let node = &vertex.node;
        let place = || format!("the gradient of {node}");
        if let Some(gradients) = self.supplied(id, vertex, upstream).within(place)? {
            return Ok(gradients);
        }
        let graph = &*self.builder.forward;
        let formula: GradientFn = match Role::of(node) {
            Some(Role::Call | Role::If | Role::Case) => {
                return self.call(id, vertex, upstream).within(place);
            }
            None if graph.library().find(node.op()).is_some() => {
                return self.call(id, vertex, upstream).within(place);
            }
            Some(Role::While) => return self.repeat(id, vertex, upstream).within(place),
            Some(Role::Enter | Role::RefIdentity) => gradient::unchanged,
            Some(Role::Switch) if frames::is_loop_switch(graph, id) => switches::into_body,
            Some(Role::Switch) => switches::switch,
            Some(Role::Merge) => switches::merge,
            _ => match self.builder.pass.registry.find(node.op()).map(|op| op.gradient) {
                Some(Gradient::Formula(formula)) => formula,
                Some(Gradient::Stops) => return Ok(Vec::new()),
                Some(Gradient::Undefined) | None => {
                    bail!(NotFound, "No gradient defined for op: {} (in {node})", node.op())
                }
            },
        };
        self.apply(formula, id, vertex, upstream)
    }

    /// Kept out of line, so that its frame is not on the stack once for each nested function.
    #[inline(never)]
    fn apply(
        &mut self,
        formula: GradientFn,
        id: NodeId,
        vertex: &Vertex,
        upstream: &Gradients,
    ) -> Result<Gradients> {
        let (node, graph) = (&vertex.node, &*self.builder.forward);
        let idle = upstream.iter().filter(|gradient| gradient.is_none()).count();
        self.builder.pass.count_idle_outputs(node, idle)?;
        let wanted: Vec<_> = vertex.inputs.iter().map(|&edge| self.paths.contains(edge)).collect();
        let outputs = self.tensors(&outputs(graph, id));
        let inputs = self.tensors(&vertex.inputs);
        let forward = Forward { node, inputs: &inputs, outputs: &outputs };
        forward.differentiate(formula, upstream, &wanted, &mut self.builder)
    }

    pub fn tensors(&mut self, edges: &[Edge]) -> Vec<TensorId> {
        edges.iter().map(|&edge| self.builder.forward_tensor(edge)).collect()
    }

    /// `gradient`, or else zeros like the forward tensor `edge`.
    pub fn or_zeros(&mut self, gradient: Option<TensorId>, edge: Edge) -> Result<TensorId> {
        gradient.map_or_else(|| self.builder.zeros(edge, self.builder.gradient_type(edge)?), Ok)
    }
}
