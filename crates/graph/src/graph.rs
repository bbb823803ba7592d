//! Nodes joined by edges.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_core::{PartialShape, Result, ResultExt, bail, ensure, error};
use weir_proto::VersionDef;

use crate::{Fact, Library, Node, Port, TensorName};

/// A node's position in its graph or function body.
pub type NodeId = usize;

/// One output of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Edge {
    pub node: NodeId,
    pub index: usize,
}

/// A node with its wiring.
#[derive(Clone, Debug)]
pub struct Vertex {
    pub node: Arc<Node>,
    pub inputs: Vec<Edge>,
    /// The nodes that must have run first.
    pub controls: Vec<NodeId>,
}

/// Shape inference, which needs to know the ops.
pub trait Infer {
    /// One fact for each of the node's outputs.
    fn infer(&self, node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>>;
}

#[derive(Clone, Default)]
pub struct Graph {
    pub(crate) vertices: Vec<Vertex>,
    /// For each vertex, a fact for each output.
    facts: Vec<Vec<Fact>>,
    by_name: FxHashMap<String, NodeId>,
    pub(crate) library: Library,
    pub(crate) versions: VersionDef,
}

impl Graph {
    pub fn vertices(&self) -> &[Vertex] {
        &self.vertices
    }

    pub fn library(&self) -> &Library {
        &self.library
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    /// The output spelled `node:index` or `node`.
    pub fn find_output(&self, name: &str) -> Result<Edge> {
        let missing = || error!(NotFound, "the graph has no tensor '{name}'");
        let TensorName::Output(node, index) = TensorName::parse(name) else {
            return Err(missing());
        };
        let edge = Edge { node: self.find(node).ok_or_else(missing)?, index };
        self.port(edge).map(|_| edge)
    }

    pub fn vertex(&self, id: NodeId) -> Result<&Vertex> {
        self.vertices
            .get(id)
            .ok_or_else(|| error!(InvalidArgument, "the node is not in this graph"))
    }

    pub fn port(&self, edge: Edge) -> Result<Port> {
        let node = &self.vertex(edge.node)?.node;
        match node.outputs().get(edge.index) {
            Some(port) => Ok(*port),
            None => {
                let count = node.outputs().len();
                bail!(OutOfRange, "{node} has {count} outputs, so it has no output {}", edge.index)
            }
        }
    }

    pub fn fact(&self, edge: Edge) -> Result<&Fact> {
        self.port(edge).map(|_| &self.facts[edge.node][edge.index])
    }

    /// Adds what `shape` says to the shape that is known for `edge`.
    pub fn refine_shape(&mut self, edge: Edge, shape: &PartialShape) -> Result<()> {
        let merged =
            self.fact(edge)?.shape.merge(shape).within(|| &self.vertices[edge.node].node)?;
        self.facts[edge.node][edge.index].shape = merged;
        Ok(())
    }

    /// Adds a node whose inputs are in the graph already. A refused node changes nothing.
    pub fn add(&mut self, vertex: Vertex, shapes: &dyn Infer) -> Result<NodeId> {
        let facts = self.check(&vertex, shapes).within(|| &vertex.node)?;
        Ok(self.push(vertex, facts))
    }

    pub(crate) fn push(&mut self, vertex: Vertex, facts: Vec<Fact>) -> NodeId {
        self.by_name.insert(vertex.node.name.clone(), self.vertices.len());
        self.vertices.push(vertex);
        self.facts.push(facts);
        self.vertices.len() - 1
    }

    /// Takes back every node after the first `len`.
    pub(crate) fn truncate(&mut self, len: usize) {
        for vertex in self.vertices.drain(len..) {
            self.by_name.remove(&vertex.node.name);
        }
        self.facts.truncate(len);
    }

    fn check(&self, vertex: &Vertex, shapes: &dyn Infer) -> Result<Vec<Fact>> {
        let name = &vertex.node.name;
        ensure!(self.find(name).is_none(), "the graph already has a node named '{name}'");
        vertex.controls.iter().try_for_each(|&id| self.vertex(id).map(drop))?;
        let ports =
            vertex.inputs.iter().map(|&edge| self.port(edge)).collect::<Result<Vec<_>>>()?;
        vertex.node.check_inputs(ports.into_iter())?;
        let facts = vertex.inputs.iter().map(|edge| &self.facts[edge.node][edge.index]);
        shapes.infer(&vertex.node, &facts.collect::<Vec<_>>())
    }
}
