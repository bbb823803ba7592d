//! Gives a node more inputs and outputs, through which it hands values to its gradient.

use std::sync::Arc;

use weir_core::{Result, ResultExt, ensure};

use crate::verbatim::Verbatim;
use crate::{Edge, Fact, Graph, Input, Node, NodeId};

/// What a node was before [`Graph::widen`].
pub struct Narrower {
    id: NodeId,
    node: Arc<Node>,
    verbatim: Verbatim,
}

impl Graph {
    /// Replaces a node with one that has its inputs and then `inputs`, and its outputs and then
    /// some with these `facts`. The outputs that it had must keep their values.
    pub fn widen(
        &mut self,
        id: NodeId,
        node: Node,
        inputs: &[Edge],
        facts: Vec<Fact>,
    ) -> Result<Narrower> {
        let old = self.vertex(id)?;
        let ports = old.inputs.iter().chain(inputs).map(|&edge| self.port(edge));
        node.check_inputs(ports.collect::<Result<Vec<_>>>()?.into_iter()).within(|| &node)?;
        let added = node.outputs().strip_prefix(old.node.outputs());
        ensure!(added.map(<[_]>::len) == Some(facts.len()), "{node} would change its outputs");

        for &edge in inputs {
            let input = Input { node: id, index: self.vertices[id].inputs.len() };
            self.records[edge.node].consumers[edge.index].push(input);
            self.vertices[id].inputs.push(edge);
        }
        self.note_edit();
        let record = &mut self.records[id];
        record.facts.extend(facts);
        record.consumers.resize(record.facts.len(), Default::default());
        let node = std::mem::replace(&mut self.vertices[id].node, Arc::new(node));
        Ok(Narrower { id, node, verbatim: std::mem::take(&mut record.verbatim) })
    }

    /// Undoes [`Self::widen`], once the nodes that use the new inputs and outputs are gone.
    pub fn narrow(&mut self, Narrower { id, node, verbatim }: Narrower) {
        let (vertex, record) = (&mut self.vertices[id], &mut self.records[id]);
        record.facts.truncate(node.outputs().len());
        record.consumers.truncate(node.outputs().len());
        record.verbatim = verbatim;
        vertex.inputs.truncate(node.inputs().len());
        vertex.node = node;
    }
}
