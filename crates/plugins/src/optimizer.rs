//! What a graph optimizer may ask about the graph that it has been given.

use weir_core::{Bytes, Result, error};
use weir_graph::{Edge, Graph, ImportOptions, Infer};
use weir_proto::TensorProperties;

/// The inferred types and shapes of a GraphDef's tensors.
pub struct Properties {
    graph: Graph,
    has_input_values: bool,
    has_output_values: bool,
}

impl Properties {
    pub fn infer(
        graph_def: &Bytes,
        shapes: &dyn Infer,
        has_input_values: bool,
        has_output_values: bool,
    ) -> Result<Self> {
        let mut graph = Graph::default();
        graph.import_with(
            graph_def,
            &ImportOptions { has_internal_names: true, ..Default::default() },
            shapes,
        )?;
        Ok(Self { graph, has_input_values, has_output_values })
    }

    pub fn inputs(&self, name: &str) -> Result<Vec<TensorProperties>> {
        let inputs = &self.graph.vertex(self.find(name)?)?.inputs;
        inputs.iter().map(|&edge| self.describe(edge, self.has_input_values)).collect()
    }

    pub fn outputs(&self, name: &str) -> Result<Vec<TensorProperties>> {
        let node = self.find(name)?;
        let indices = 0..self.graph.vertex(node)?.node.outputs().len();
        indices.map(|index| self.describe(Edge { node, index }, self.has_output_values)).collect()
    }

    fn find(&self, name: &str) -> Result<usize> {
        self.graph.find(name).ok_or_else(|| error!(NotFound, "the graph has no node '{name}'"))
    }

    fn describe(&self, edge: Edge, has_value: bool) -> Result<TensorProperties> {
        let fact = self.graph.fact(edge)?;
        let value = fact.value().filter(|_| has_value).map(|value| value.to_proto()).transpose()?;
        Ok(TensorProperties { dtype: fact.dtype as i32, shape: Some(fact.shape.to_proto()), value })
    }
}
