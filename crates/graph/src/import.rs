//! Adds a GraphDef's nodes and functions to a graph.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_core::{Bytes, PartialShape, Result, ResultExt, bail, ensure, error};
use weir_proto::{GraphDef, Message, NodeDef, wire};

use crate::{Attr, Attrs, Edge, Function, Graph, Infer, Node, TensorName, Vertex};

/// Up to this GraphDef version, a placeholder's scalar shape meant an unknown one.
const LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS: i32 = 21;

impl Graph {
    /// A refused import changes nothing.
    pub fn import(&mut self, encoded: &Bytes, shapes: &dyn Infer) -> Result<()> {
        let (len, library) = (self.vertices.len(), self.library.clone());
        self.import_unguarded(encoded, shapes).inspect_err(|_| {
            self.truncate(len);
            self.library = library;
        })
    }

    fn import_unguarded(&mut self, encoded: &Bytes, shapes: &dyn Infer) -> Result<()> {
        let corrupt = |cause| error!(InvalidArgument, "the GraphDef is corrupt: {cause}");
        let mut def = GraphDef::default();
        let mut functions = Vec::new();
        for field in wire::fields(encoded).map_err(corrupt)? {
            match (field.number, field.payload) {
                (2, Some(library)) => {
                    functions.extend(wire::submessages(&library, 1).map_err(corrupt)?)
                }
                _ => def.merge(field.encoded).map_err(corrupt)?,
            }
        }
        for function in functions {
            self.library.add(Arc::new(Function::decode(function)?))?;
        }
        let in_functions = self.library.iter().flat_map(|function| &function.def().node_def);
        self.library.check_ops(def.node.iter().chain(in_functions))?;

        let versions = def.versions.unwrap_or_default();
        for index in sort(&def.node)? {
            let def = &def.node[index];
            let mut attrs =
                Attrs::from_proto(&def.attr).within(|| format!("node '{}'", def.name))?;
            if def.op == "Placeholder"
                && versions.producer <= LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS
                && attrs.find("shape") == Some(&Attr::Shape(PartialShape::scalar()))
            {
                attrs.remove("shape");
            }
            let mut node = Node::new(def.name.clone(), self.library.signature(&def.op)?, attrs)?;
            node.device.clone_from(&def.device);
            let mut vertex = Vertex { node: Arc::new(node), inputs: vec![], controls: vec![] };
            for input in &def.input {
                let name = TensorName::parse(input);
                let Some(node) = self.find(name.node()) else {
                    bail!(Unimplemented, "TensorFlow 1 loops are not supported");
                };
                match name {
                    TensorName::Output(_, index) => vertex.inputs.push(Edge { node, index }),
                    TensorName::Control(_) => vertex.controls.push(node),
                }
            }
            let recorded: Vec<PartialShape> =
                vertex.node.attr("_output_shapes").unwrap_or_default();
            let count = vertex.node.outputs().len();
            let node = self.add(vertex, shapes)?;
            for (index, shape) in recorded.iter().take(count).enumerate() {
                self.refine_shape(Edge { node, index }, shape)?;
            }
        }
        self.versions = versions;
        Ok(())
    }
}

/// Orders `nodes` so that each comes after its inputs, and otherwise stays in place.
fn sort(nodes: &[NodeDef]) -> Result<Vec<usize>> {
    let mut by_name = FxHashMap::default();
    for (index, node) in nodes.iter().enumerate() {
        let earlier = by_name.insert(node.name.as_str(), index);
        ensure!(earlier.is_none(), "two nodes are named '{}'", node.name);
    }
    let mut consumers = vec![Vec::new(); nodes.len()];
    let mut waiting: Vec<usize> = nodes.iter().map(|node| node.input.len()).collect();
    for (index, node) in nodes.iter().enumerate() {
        for input in &node.input {
            match by_name.get(TensorName::parse(input).node()) {
                Some(&source) => consumers[source].push(index),
                None => {
                    bail!(InvalidArgument, "node '{}' has the unknown input '{input}'", node.name)
                }
            }
        }
    }
    let mut ready: BinaryHeap<_> =
        (0..nodes.len()).filter(|&i| waiting[i] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(nodes.len());
    while let Some(Reverse(index)) = ready.pop() {
        order.push(index);
        for &consumer in &consumers[index] {
            waiting[consumer] -= 1;
            if waiting[consumer] == 0 {
                ready.push(Reverse(consumer));
            }
        }
    }
    match waiting.iter().position(|&count| count > 0) {
        Some(stuck) => bail!(InvalidArgument, "node '{}' depends on a cycle", nodes[stuck].name),
        None => Ok(order),
    }
}
