//! Writes a part in the two forms that workers take.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_core::{Bytes, DType, DeviceName, Result, bail};
use weir_graph::{Attr, Attrs, Edge, Function, GRAPH_VERSION, Library, NodeId};
use weir_proto::wire::append_submessage;
use weir_proto::{FunctionDef, GraphDef, Message, NodeDef, OpDef, VersionDef, op_def};

use super::cut::{Part, address};
use super::flat::first;
use crate::step::key;

/// A part for a worker of a master.
pub struct GraphPart {
    pub task: DeviceName,
    pub graph_def: Bytes,
    pub feeds: Vec<Port>,
    pub fetches: Vec<Port>,
    pub has_collectives: bool,
}

/// The key under which a feed or a fetch of the whole graph travels.
pub struct Port {
    pub position: usize,
    pub key: String,
}

impl Part {
    /// Which feed each of its arguments is.
    pub fn feeds(&self) -> Result<Vec<usize>> {
        self.args.iter().map(|&id| self.vertices[id].node.attr("index")).collect()
    }

    /// The functions that its nodes may call.
    pub fn functions(&self, library: &Library) -> Result<Vec<Arc<Function>>> {
        let nodes = self.vertices.iter().map(|vertex| &vertex.node);
        let names = nodes
            .flat_map(|node| node.attrs().function_names().into_iter().chain([node.op().into()]));
        library.reachable(names.collect())
    }

    /// Its feeds become `_Recv` nodes and its fetches `_Send` nodes, which the master serves.
    pub fn to_graph(&self, library: &Library) -> Result<GraphPart> {
        let spell =
            |edge: &Edge| Ok(format!("{}:{}", self.vertices[edge.node].node.name, edge.index));
        let nodes = (0..self.vertices.len()).map(|id| self.node_def(id, spell, |id| self.name(id)));
        let mut nodes = nodes.collect::<Result<Vec<_>>>()?;
        // Turns `node` into one end of a transfer between the master and the device of `edge`.
        let end = |node: &mut NodeDef, op: &str, type_attr, edge: Edge, position| {
            let (device, dtype) = (&self.devices[edge.node], self.dtype(edge));
            let attrs = [(type_attr, Attr::Type(dtype)), ("client_terminated", Attr::Bool(true))];
            let attrs = Attrs::from_iter(
                address(device, &device.name, &node.name).into_iter().chain(attrs),
            );
            (node.op, node.attr, node.device) =
                (op.into(), attrs.to_proto(), device.name.to_string());
            Port { position, key: key(device, &device.name, &node.name) }
        };
        let feed = |(&id, position): (&NodeId, usize)| {
            end(&mut nodes[id], "_Recv", "tensor_type", first(id), position)
        };
        let feeds = self.args.iter().zip(self.feeds()?).map(feed).collect();
        let mut fetches = Vec::new();
        for &(position, edge) in &self.results {
            let (name, input) = (format!("_fetch_{position}"), vec![spell(&edge)?]);
            let mut node = NodeDef { name, input, ..NodeDef::default() };
            fetches.push(end(&mut node, "_Send", "T", edge, position));
            nodes.push(node);
        }

        let functions = self.functions(library)?;
        let inner = functions.iter().flat_map(|function| &function.def().node_def);
        let has_collectives =
            nodes.iter().chain(inner).any(|node| node.op.starts_with("Collective"));
        let versions = Some(VersionDef { producer: GRAPH_VERSION, ..VersionDef::default() });
        let mut encoded = GraphDef { node: nodes, versions, ..GraphDef::default() }.encode_to_vec();
        let mut listed = Vec::new();
        functions.iter().for_each(|function| append_submessage(&mut listed, 1, function.encoded()));
        append_submessage(&mut encoded, 2, &listed);
        Ok(GraphPart {
            task: self.task.clone(),
            graph_def: encoded.into(),
            feeds,
            fetches,
            has_collectives,
        })
    }

    /// A function from its arguments to its results, in which every node runs.
    pub fn to_function(&self, name: &str) -> Result<Arc<Function>> {
        let label = |id: NodeId| match self.args.binary_search(&id) {
            Ok(position) => format!("part_input_{position}"),
            Err(_) => self.name(id),
        };
        let spell = |edge: &Edge| match self.args.binary_search(&edge.node) {
            Ok(_) => Ok(label(edge.node)),
            Err(_) => self.output_name(*edge),
        };
        let arg = |name, edge| op_def::ArgDef {
            name,
            r#type: self.dtype(edge) as i32,
            ..Default::default()
        };
        let mut signature = OpDef { name: name.into(), is_stateful: true, ..OpDef::default() };
        signature.input_arg = self.args.iter().map(|&id| arg(label(id), first(id))).collect();
        let mut ret = BTreeMap::new();
        for &(position, edge) in &self.results {
            let name = format!("part_output_{position}");
            ret.insert(name.clone(), spell(&edge)?);
            signature.output_arg.push(arg(name, edge));
        }

        let mut is_read = vec![false; self.vertices.len()];
        for vertex in &self.vertices {
            let sources = vertex.inputs.iter().map(|edge| edge.node).chain(vertex.controls.clone());
            sources.for_each(|source| is_read[source] = true);
        }
        let nodes = (0..self.vertices.len()).filter(|id| self.args.binary_search(id).is_err());
        let ends = nodes.clone().filter(|&id| !is_read[id]).enumerate();
        let control_ret =
            BTreeMap::from_iter(ends.map(|(at, id)| (format!("end_{at}"), self.name(id))));
        signature.control_output = control_ret.keys().cloned().collect();
        let node_def = nodes.map(|id| self.node_def(id, spell, label)).collect::<Result<_>>()?;
        let def = FunctionDef {
            signature: Some(signature),
            node_def,
            ret,
            control_ret,
            ..Default::default()
        };
        Function::decode(def.encode_to_vec().into()).map(Arc::new)
    }

    fn name(&self, id: NodeId) -> String {
        self.vertices[id].node.name.clone()
    }

    fn dtype(&self, edge: Edge) -> DType {
        self.vertices[edge.node].node.outputs()[edge.index].dtype
    }

    /// How a function spells an output: `node:argument:index`.
    fn output_name(&self, edge: Edge) -> Result<String> {
        let (node, mut index) = (&self.vertices[edge.node].node, edge.index);
        for arg in &node.signature().outputs {
            match index.checked_sub(arg.len(node.attrs())?) {
                Some(rest) => index = rest,
                None => return Ok(format!("{}:{}:{index}", node.name, arg.name)),
            }
        }
        bail!(Internal, "{node} has no output {}", edge.index)
    }

    fn node_def(
        &self,
        id: NodeId,
        spell: impl Fn(&Edge) -> Result<String>,
        label: impl Fn(NodeId) -> String,
    ) -> Result<NodeDef> {
        let (vertex, node) = (&self.vertices[id], &self.vertices[id].node);
        let mut controls = vertex.controls.clone();
        controls.sort_unstable();
        controls.dedup();
        let controls = controls.into_iter().map(|id| Ok(format!("^{}", label(id))));
        let input = vertex.inputs.iter().map(spell).chain(controls).collect::<Result<_>>()?;
        let mut attr = node.attrs().to_proto();
        // These speak of nodes that may be in other parts, and of the shapes of another caller.
        attr.retain(|name, _| !["_class", "_output_shapes"].contains(&&**name));
        Ok(NodeDef {
            name: node.name.clone(),
            op: node.op().into(),
            input,
            device: node.device.clone(),
            attr,
        })
    }
}
