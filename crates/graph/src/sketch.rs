//! Writes a function's body as a formula over ordinary ops.

use weir_core::{Result, Tensor, error};

use crate::{Attr, Attrs, Body, Edge, Fact, Graph, Infer, Library, NodeBuilder};

/// A body in the making, whose shapes are inferred as it grows.
pub struct Sketch<'a> {
    graph: Graph,
    shapes: &'a dyn Infer,
    /// How the names of its nodes begin.
    name: &'a str,
    arg_count: usize,
}

impl<'a> Sketch<'a> {
    /// Also gives an edge for each of `args`.
    pub fn new(
        name: &'a str,
        args: &[&Fact],
        library: &Library,
        shapes: &'a dyn Infer,
    ) -> Result<(Self, Vec<Edge>)> {
        let mut graph = Graph::with_library(library);
        let edges = args.iter().map(|fact| graph.add_argument(fact)).collect::<Result<_>>()?;
        Ok((Self { graph, shapes, name, arg_count: args.len() }, edges))
    }

    /// Adds a node. List arguments are spread out in `inputs`, and the attributes that inputs imply
    /// may be left out.
    pub fn node(&mut self, op: &str, inputs: &[Edge], attrs: Attrs) -> Result<Vec<Edge>> {
        let name = format!("{}/{op}_{}", self.name, self.graph.vertices().len());
        let signature = self.library().signature(op)?;
        let builder = NodeBuilder::with_inputs(&signature, &name, inputs, &attrs)?;
        let node = builder.finish(&mut self.graph, self.shapes)?;
        let count = self.graph.vertices()[node].node.outputs().len();
        Ok((0..count).map(|index| Edge { node, index }).collect())
    }

    /// The first output of a new node with these attributes.
    pub fn apply_with<const N: usize>(
        &mut self,
        op: &str,
        inputs: &[Edge],
        attrs: [(&str, Attr); N],
    ) -> Result<Edge> {
        let outputs = self.node(op, inputs, attrs.into_iter().collect())?;
        outputs.first().copied().ok_or_else(|| error!(Internal, "{op} has no output"))
    }

    /// The first output of a new node with default attributes.
    pub fn apply(&mut self, op: &str, inputs: &[Edge]) -> Result<Edge> {
        self.apply_with(op, inputs, [])
    }

    pub fn constant(&mut self, value: &Tensor) -> Result<Edge> {
        let attrs = [("dtype", Attr::Type(value.dtype())), ("value", Attr::tensor(value)?)];
        self.apply_with("Const", &[], attrs)
    }

    pub fn fact(&self, edge: Edge) -> Result<&Fact> {
        self.graph.fact(edge)
    }

    pub fn shapes(&self) -> &'a dyn Infer {
        self.shapes
    }

    pub fn library(&self) -> &Library {
        self.graph.library()
    }

    /// For adding the functions that its branches and loops call.
    pub fn library_mut(&mut self) -> &mut Library {
        self.graph.library_mut()
    }

    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The body that gives `results`, and the functions that it may call.
    pub fn finish(self, results: Vec<Edge>) -> (Body, Library) {
        let Self { graph: Graph { vertices, library, .. }, arg_count, .. } = self;
        (Body { vertices, arg_count, results, control_results: Vec::new() }, library)
    }
}
