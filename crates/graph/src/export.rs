//! Graphs and nodes as GraphDef and NodeDef. What was imported goes out as it came in.

use std::borrow::Cow;

use smallvec::SmallVec;
use weir_core::{Bytes, Result};
use weir_proto::wire::append_submessage;
use weir_proto::{GradientDef, Message};

use crate::verbatim::{ATTR_FIELD, append_attr, attr_entry};
use crate::{Edge, Graph, NodeId};

impl Graph {
    /// The encoded GraphDef.
    pub fn export(&self) -> Vec<u8> {
        let (mut graph, mut part) = (Vec::new(), Vec::new());
        for id in 0..self.vertices.len() {
            self.append_node(id, &self.vertices[id].node.name, self.input_names(id), &mut part);
            append_submessage(&mut graph, 1, &part);
            part.clear();
        }
        self.library
            .iter()
            .for_each(|function| append_submessage(&mut part, 1, function.encoded()));
        for (function, gradient) in self.library.gradients() {
            let def =
                GradientDef { function_name: function.clone(), gradient_func: gradient.clone() };
            append_submessage(&mut part, 2, &def.encode_to_vec());
        }
        append_submessage(&mut graph, 2, &part);
        append_submessage(&mut graph, 4, &self.versions.encode_to_vec());
        self.unread.iter().for_each(|field| graph.extend_from_slice(field));
        graph
    }

    /// The encoded NodeDef.
    pub fn export_node(&self, id: NodeId) -> Result<Vec<u8>> {
        let mut encoded = Vec::new();
        self.append_node(id, &self.vertex(id)?.node.name, self.input_names(id), &mut encoded);
        Ok(encoded)
    }

    /// The encoded AttrValue.
    pub fn export_attr(&self, id: NodeId, name: &str) -> Result<Bytes> {
        let attr = self.vertex(id)?.node.any_attr(name)?;
        let verbatim = self.records[id].verbatim.attr(name);
        Ok(verbatim.unwrap_or_else(|| attr.to_proto().encode_to_vec().into()))
    }

    /// The encoded OpDef of an op or function.
    pub fn export_signature(&self, op: &str) -> Result<Vec<u8>> {
        match self.library.find(op).and_then(|function| function.def().signature.as_ref()) {
            Some(def) => Ok(def.encode_to_vec()),
            None => Ok(self.library.signature(op)?.to_proto().encode_to_vec()),
        }
    }

    /// How a GraphDef spells the node's inputs, then its controls in order of name.
    pub(crate) fn input_names(&self, id: NodeId) -> impl Iterator<Item = Cow<'_, str>> {
        let name = |id: NodeId| self.vertices[id].node.name.as_str();
        let inputs =
            self.vertices[id].inputs.iter().map(move |&Edge { node, index }| match index {
                0 => name(node).into(),
                _ => format!("{}:{index}", name(node)).into(),
            });
        inputs.chain(
            self.sorted_controls(id).into_iter().map(move |id| format!("^{}", name(id)).into()),
        )
    }

    pub(crate) fn sorted_controls(&self, id: NodeId) -> Vec<NodeId> {
        let mut controls = self.vertices[id].controls.clone();
        controls.sort_unstable_by_key(|&id| &self.vertices[id].node.name);
        controls
    }

    /// Appends the fields of node `id`'s NodeDef, under another name and with other inputs.
    pub(crate) fn append_node(
        &self,
        id: NodeId,
        name: &str,
        inputs: impl Iterator<Item = impl AsRef<str>>,
        message: &mut Vec<u8>,
    ) {
        let node = &self.vertices[id].node;
        append_submessage(message, 1, name.as_bytes());
        append_submessage(message, 2, node.op().as_bytes());
        inputs.for_each(|input| append_submessage(message, 3, input.as_ref().as_bytes()));
        if !node.device.is_empty() {
            append_submessage(message, 4, node.device.as_bytes());
        }
        let fields = self.records[id].verbatim.fields();
        let mut stored: SmallVec<[_; 8]> = fields.iter().rev().filter_map(attr_entry).collect();
        stored.sort_by(|(a, _), (b, _)| a.cmp(b));
        for (name, attr) in node.attrs().iter() {
            let first = stored.partition_point(|(key, _)| key < name);
            match stored.get(first).filter(|(key, _)| key == name) {
                Some((_, value)) => append_attr(message, name, value),
                None => append_attr(message, name, &attr.to_proto().encode_to_vec()),
            }
        }
        for field in fields.iter().filter(|field| field.number > ATTR_FIELD) {
            message.extend_from_slice(&field.encoded);
        }
    }
}
