//! Makes a function out of part of a graph.
//!
//! Its refusals use the phrases that TensorFlow's tests match.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::hash::Hasher;

use rustc_hash::{FxHashMap, FxHasher};
use weir_core::{Error, Result, bail, ensure, error};
use weir_proto::function_def::ArgAttrs;
use weir_proto::op_def::{ArgDef, AttrDef};
use weir_proto::{FunctionDef, Message, OpDef, wire};

use crate::{Attr, Edge, Function, Graph, Node, NodeId};

/// Which part of a graph becomes a function. Where names are not given, the nodes' names are used.
#[derive(Default)]
pub struct Extraction<'a> {
    pub name: &'a str,
    /// Whether the name ends with a hash of the definition.
    pub appends_hash: bool,
    pub description: &'a str,
    /// By default, every node but those of the inputs.
    pub body: Option<Vec<NodeId>>,
    pub inputs: Vec<Edge>,
    pub outputs: Vec<Edge>,
    pub output_names: Option<Vec<&'a str>>,
    pub control_outputs: Vec<NodeId>,
    pub control_output_names: Option<Vec<&'a str>>,
}

impl Graph {
    pub fn extract(&self, extraction: &Extraction<'_>) -> Result<Function> {
        let extractor = Extractor {
            graph: self,
            signature: OpDef { name: extraction.name.into(), ..OpDef::default() },
            def: FunctionDef::default(),
            taken: FxHashMap::default(),
            args: FxHashMap::default(),
            arg_nodes: FxHashMap::default(),
            nodes: FxHashMap::default(),
        };
        extractor.run(extraction)
    }
}

struct Extractor<'a> {
    graph: &'a Graph,
    signature: OpDef,
    def: FunctionDef,
    /// The names in use, each with the next number to try after it.
    taken: FxHashMap<String, usize>,
    /// The function's names for its inputs, for their nodes and for the nodes of its body.
    args: FxHashMap<Edge, String>,
    arg_nodes: FxHashMap<NodeId, String>,
    nodes: FxHashMap<NodeId, String>,
}

impl Extractor<'_> {
    fn run(mut self, extraction: &Extraction<'_>) -> Result<Function> {
        // Outputs are named first, because only their names can be chosen.
        for (position, &edge) in extraction.outputs.iter().enumerate() {
            let name = extraction.output_names.as_ref().and_then(|names| names.get(position));
            let arg = self.arg(edge, name.copied())?;
            self.signature.output_arg.push(arg);
        }
        extraction.inputs.iter().try_for_each(|&edge| self.add_input(edge))?;
        let body = extraction.body.clone().map_or_else(|| self.all_but_inputs(), Ok)?;
        for &id in &body {
            let node = &self.graph.vertex(id)?.node;
            let name = self.unique(node.name.clone());
            ensure!(self.nodes.insert(id, name).is_none(), "{node} is in the body twice");
        }
        let mut encoded_body = Vec::new();
        for &id in &body {
            let node = &self.graph.vertices[id].node;
            wire::append_submessage(&mut encoded_body, 3, &self.encode_node(id)?);
            self.signature.is_stateful |= node.signature().is_stateful;
            self.declare_placeholders(node)?;
        }
        for (arg, &edge) in self.signature.output_arg.iter().zip(&extraction.outputs) {
            let source = self.tensor(edge)?.ok_or_else(|| {
                self.refusal(format_args!(
                    "TF_Output {} is neither in the function body nor among function inputs",
                    self.graph_name(edge)
                ))
            })?;
            self.def.ret.insert(arg.name.clone(), source);
        }
        self.add_control_outputs(extraction)?;

        self.signature.description = extraction.description.into();
        if extraction.appends_hash {
            let mut hasher = FxHasher::default();
            let parts = [&self.signature.encode_to_vec(), &self.def.encode_to_vec(), &encoded_body];
            parts.into_iter().for_each(|part| hasher.write(part));
            self.signature.name += &format!("_{:016x}", hasher.finish());
        }
        self.def.signature = Some(self.signature);
        Function::decode([self.def.encode_to_vec(), encoded_body].concat().into())
    }

    fn refusal(&self, cause: impl Display) -> Error {
        let name = &self.signature.name;
        error!(InvalidArgument, "{cause}. Encountered while creating function '{name}'")
    }

    /// How the graph spells `edge`.
    fn graph_name(&self, edge: Edge) -> String {
        format!("{}:{}", self.graph.vertices[edge.node].node.name, edge.index)
    }

    fn unique(&mut self, name: String) -> String {
        let mut candidate = name.clone();
        while self.taken.contains_key(&candidate) {
            let count = self.taken.entry(name.clone()).or_default();
            candidate = format!("{name}_{count}");
            *count += 1;
        }
        self.taken.insert(candidate.clone(), 0);
        candidate
    }

    fn arg(&mut self, edge: Edge, chosen: Option<&str>) -> Result<ArgDef> {
        let (port, node) = (self.graph.port(edge)?, &self.graph.vertices[edge.node].node);
        ensure!(
            !port.is_ref,
            "output {} of {node} is a reference, which functions cannot pass",
            edge.index
        );
        let name = self.unique(chosen.map_or_else(|| arg_name(&node.name), String::from));
        if let Some(chosen) = chosen {
            ensure!(
                name == chosen,
                "Cannot have duplicate output names. Name '{chosen}' appears more than once in \
                 'output_names' array."
            );
        }
        Ok(ArgDef { name, r#type: port.dtype as i32, ..ArgDef::default() })
    }

    fn add_input(&mut self, edge: Edge) -> Result<()> {
        let (arg, node) = (self.arg(edge, None)?, &self.graph.vertices[edge.node].node);
        let earlier = self.args.insert(edge, arg.name.clone());
        ensure!(
            earlier.is_none(),
            "TF_Output {} appears more than once in the input list",
            self.graph_name(edge)
        );
        self.arg_nodes.insert(edge.node, arg.name.clone());

        let internal = node.attrs().iter().filter(|(name, _)| name.starts_with('_'));
        let mut attr: BTreeMap<_, _> =
            internal.map(|(name, attr)| (name.into(), attr.to_proto())).collect();
        if let Some(shape @ Attr::Shape(_)) =
            node.attrs().find("shape").filter(|_| node.op() == "Placeholder")
        {
            attr.insert("_output_shapes".into(), Attr::List(vec![shape.clone()]).to_proto());
        }
        if !attr.is_empty() {
            self.def.arg_attr.insert(self.signature.input_arg.len() as u32, ArgAttrs { attr });
        }
        self.signature.input_arg.push(arg);
        Ok(())
    }

    fn all_but_inputs(&self) -> Result<Vec<NodeId>> {
        for &id in self.arg_nodes.keys() {
            let node = &self.graph.vertices[id].node;
            let (name, count) = (&node.name, node.outputs().len());
            if count != 1 {
                return Err(self.refusal(format_args!(
                    "When `num_opers` is set to -1, nodes referenced in `inputs` must have a \
                     single output. Node {name} has {count} outputs"
                )));
            }
        }
        Ok((0..self.graph.vertices.len()).filter(|id| !self.arg_nodes.contains_key(id)).collect())
    }

    /// How the function spells `edge`, if it is an input or comes from the body.
    fn tensor(&self, edge: Edge) -> Result<Option<String>> {
        if let Some(arg) = self.args.get(&edge) {
            return Ok(Some(arg.clone()));
        }
        let (node, mut index) = (&self.graph.vertices[edge.node].node, edge.index);
        if let Some(name) = self.nodes.get(&edge.node) {
            for arg in &node.signature().outputs {
                match index.checked_sub(arg.len(node.attrs())?) {
                    Some(rest) => index = rest,
                    None => return Ok(Some(format!("{name}:{}:{index}", arg.name))),
                }
            }
        }
        Ok(None)
    }

    fn encode_node(&self, id: NodeId) -> Result<Vec<u8>> {
        let (vertex, function) = (&self.graph.vertices[id], &self.signature.name);
        let consumer = &vertex.node.name;
        let control = |id: &NodeId| match self.nodes.get(id).or(self.arg_nodes.get(id)) {
            Some(name) => Ok(format!("^{name}")),
            None => Err(self.refusal(format_args!(
                "The source of control edge [{}:-1 -> {consumer}:-1] is not in the body",
                self.graph.vertices[*id].node.name
            ))),
        };
        let tensors = vertex.inputs.iter().enumerate().map(|(index, &edge)| {
            self.tensor(edge)?.ok_or_else(|| {
                error!(
                    InvalidArgument,
                    "Input {index}, '{}', of node '{consumer}' in function '{function}' is not \
                     available. You might need to include it in inputs or include its source node \
                     in the body",
                    self.graph_name(edge)
                )
            })
        });
        let controls = self.graph.sorted_controls(id);
        let inputs = tensors.chain(controls.iter().map(control)).collect::<Result<Vec<_>>>()?;
        let mut encoded = Vec::new();
        self.graph.append_node(id, &self.nodes[&id], inputs.iter(), &mut encoded);
        Ok(encoded)
    }

    /// Gives the function an attribute for each that `node` leaves to the caller.
    fn declare_placeholders(&mut self, node: &Node) -> Result<()> {
        for (own_name, attr) in node.attrs().iter() {
            let Attr::Placeholder(name) = attr else { continue };
            let spec = node.signature().attr(own_name);
            let spec = spec.ok_or_else(|| {
                error!(InvalidArgument, "{node} declares no attribute '{own_name}'")
            })?;
            if self.signature.attr.iter().all(|known| known.name != *name) {
                let (name, r#type) = (name.clone(), spec.written_type());
                self.signature.attr.push(AttrDef { name, r#type, ..AttrDef::default() });
            }
        }
        Ok(())
    }

    fn add_control_outputs(&mut self, extraction: &Extraction<'_>) -> Result<()> {
        for (position, id) in extraction.control_outputs.iter().enumerate() {
            let node = &self.graph.vertex(*id)?.node;
            let chosen =
                extraction.control_output_names.as_ref().and_then(|names| names.get(position));
            let name = chosen.copied().unwrap_or(&node.name);
            let Some(source) = self.nodes.get(id) else {
                bail!(InvalidArgument, "the control output {node} is not in the body");
            };
            let earlier = self.def.control_ret.insert(name.into(), source.clone());
            ensure!(earlier.is_none(), "two control outputs are named '{name}'");
        }
        self.signature.control_output = self.def.control_ret.keys().cloned().collect();
        Ok(())
    }
}

/// An argument's name is in lower case and starts with a letter.
fn arg_name(node: &str) -> String {
    let rest = node.trim_start_matches(|letter: char| !letter.is_ascii_alphabetic());
    let plain = |letter: char| {
        if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '_' }
    };
    if rest.is_empty() { "unknown".into() } else { rest.chars().map(plain).collect() }
}
