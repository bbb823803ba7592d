//! Adds a GraphDef's nodes and functions to a graph.

mod names;
mod order;
mod parse;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_core::{Bytes, Code, Error, PartialShape, Result, ResultExt, bail, ensure, error};

use self::names::Names;
use self::order::{Link, Plan};
use self::parse::Parsed;
use crate::builder::COLOCATION;
use crate::infer::TypesOnly;
use crate::node::PortAllowance;
use crate::verbatim::Verbatim;
use crate::{Attr, Edge, Graph, Infer, Input, Node, NodeId, Vertex};

/// Up to this GraphDef version, a placeholder's scalar shape meant an unknown one.
const LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS: i32 = 21;

/// A node's name in the GraphDef, and one of its outputs, or none for waiting on the node.
type Named = (String, Option<usize>);

/// Something in the graph that a node can depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Output(Edge),
    Control(NodeId),
}

impl Source {
    pub fn edge(self) -> Option<Edge> {
        if let Self::Output(edge) = self { Some(edge) } else { None }
    }

    /// An output of `node`, or without an index, waiting on it.
    pub fn new(node: NodeId, index: Option<usize>) -> Self {
        index.map_or(Self::Control(node), |index| Self::Output(Edge { node, index }))
    }
}

#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    /// Goes before every name, with a slash.
    pub prefix: String,
    /// For the nodes that name no device.
    pub default_device: String,
    /// Whether a name that the graph has already gets a number, or is refused.
    pub uniquifies_names: bool,
    /// Whether a prefix that the graph has already gets a number.
    pub uniquifies_prefix: bool,
    /// Whether colocation with a node outside the GraphDef is refused.
    pub checks_colocation: bool,
    /// Whether a name may begin with an underscore, as those do that TensorFlow's runtime makes.
    pub has_internal_names: bool,
    /// What in the graph to use in place of something in the GraphDef.
    pub replacements: BTreeMap<Named, Source>,
    /// Whether to leave out the nodes whose first output is replaced.
    pub skips_replaced_nodes: bool,
    /// Nodes of the graph that all imported ones wait for.
    pub controls: Vec<NodeId>,
    pub wanted_outputs: Vec<Named>,
    pub wanted_nodes: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Imported {
    /// One for each of [`ImportOptions::wanted_outputs`].
    pub outputs: Vec<Source>,
    /// One for each of [`ImportOptions::wanted_nodes`].
    pub nodes: Vec<NodeId>,
    /// The replacements for something that the GraphDef neither has nor uses.
    pub missing: Vec<Named>,
}

impl Graph {
    /// [`Self::import_with`] the default options.
    pub fn import(&mut self, encoded: &Bytes, shapes: &dyn Infer) -> Result<()> {
        self.import_with(encoded, &ImportOptions::default(), shapes).map(drop)
    }

    /// A refused import changes nothing.
    pub fn import_with(
        &mut self,
        encoded: &Bytes,
        options: &ImportOptions,
        shapes: &dyn Infer,
    ) -> Result<Imported> {
        let parsed = Parsed::new(encoded)?;
        self.atomically(|graph| {
            parsed.add_all_but_nodes(graph)?;
            let replacements = replacements(options)?;
            let plan = Plan::new(&parsed.nodes, &replacements)?;
            let names = Names::new(graph, &parsed.nodes, &plan.by_name, options)?;
            let ids = vec![None; parsed.nodes.len()];
            Importer { graph, parsed: &parsed, options, replacements, plan: &plan, names, ids }
                .run(shapes)
        })
    }
}

type Replacements<'a> = FxHashMap<(&'a str, Option<usize>), Source>;

fn replacements(options: &ImportOptions) -> Result<Replacements<'_>> {
    let entries = options.replacements.iter().map(|((name, index), &source)| {
        let fits = index.is_some() == source.edge().is_some();
        ensure!(fits, "the mapping for '{name}' mixes a tensor with a control dependency");
        Ok(((name.as_str(), *index), source))
    });
    entries.collect()
}

struct Importer<'a> {
    graph: &'a mut Graph,
    parsed: &'a Parsed,
    options: &'a ImportOptions,
    replacements: Replacements<'a>,
    plan: &'a Plan<'a>,
    names: Names<'a>,
    /// By position in the GraphDef, the nodes that have been added.
    ids: Vec<Option<NodeId>>,
}

impl Importer<'_> {
    fn run(mut self, shapes: &dyn Infer) -> Result<Imported> {
        let names = self.parsed.nodes.iter().map(|def| 1 + def.input.len()).sum();
        let (mut back_edges, mut ports) = (Vec::new(), PortAllowance::new(names));
        self.graph.vertices.reserve(self.ids.len());
        self.graph.records.reserve(self.ids.len());
        for &position in &self.plan.order {
            let def = &self.parsed.nodes[position];
            if self.options.skips_replaced_nodes
                && self.replacements.contains_key(&(&def.name, Some(0)))
            {
                continue;
            }
            let mut verbatim = Verbatim::new(self.parsed.encoded_nodes[position].clone());
            let node = self.node(position, &mut verbatim)?;
            ports.take(&node)?;
            let open = back_edges.len();
            let vertex = self.wire(position, node, &mut back_edges)?;
            let shapes = if back_edges.len() > open { &TypesOnly } else { shapes };
            let recorded = vertex.node.attrs().find("_output_shapes").cloned();
            let count = vertex.node.outputs().len();
            let node = self.graph.add(vertex, shapes).map_err(invalid_if_out_of_range)?;
            self.graph.records[node].verbatim = verbatim;
            self.ids[position] = Some(node);
            let Some(Attr::List(recorded)) = recorded else { continue };
            for (index, shape) in recorded.iter().take(count).enumerate() {
                if let Attr::Shape(shape) = shape {
                    self.graph.refine_shape(Edge { node, index }, shape)?;
                }
            }
        }
        for (input, position, index) in back_edges {
            let source = Edge { node: self.id(position)?, index };
            self.graph.close_loop(source, input).map_err(invalid_if_out_of_range)?;
        }
        self.results()
    }

    fn node(&self, position: usize, verbatim: &mut Verbatim) -> Result<Node> {
        let def = &self.parsed.nodes[position];
        let place = || format!("node '{}'", def.name);
        let mut attrs = def.attrs().within(place)?;
        if def.op == "Placeholder"
            && self.parsed.versions.producer <= LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS
            && attrs.find("shape") == Some(&Attr::Shape(PartialShape::scalar()))
        {
            attrs.remove("shape");
        }
        let colocation = self.names.colocation(&attrs).within(place)?;
        let frame = self.names.frame(def, &attrs);
        for (name, renamed) in [(COLOCATION, colocation), ("frame_name", frame)] {
            if let Some(renamed) = renamed {
                attrs.set(name, renamed);
                verbatim.set_attr(name, None);
            }
        }
        let mut node =
            Node::new(self.names.node(position), self.graph.library.signature(&def.op)?, attrs)?;
        let device = if def.device.is_empty() { &self.options.default_device } else { &def.device };
        node.device.clone_from(device);
        Ok(node)
    }

    /// A back edge's source does not exist yet, so another input of its `Merge` stands in.
    fn wire(
        &self,
        position: usize,
        node: Node,
        back_edges: &mut Vec<(Input, usize, usize)>,
    ) -> Result<Vertex> {
        let links = self.plan.links(position);
        let (mut inputs, mut controls) = (Vec::with_capacity(node.inputs().len()), Vec::new());
        let mut open = Vec::new();
        for link in links {
            let source = match *link {
                Link::Outer(source) => source,
                Link::Inner(source, index) => Source::new(self.id(source)?, index),
                Link::Back(source, output) => {
                    let input =
                        Input { node: self.graph.vertices.len(), index: inputs.len() + open.len() };
                    open.push(input.index);
                    back_edges.push((input, source, output));
                    continue;
                }
            };
            match source {
                Source::Output(edge) => inputs.push(edge),
                Source::Control(id) => controls.push(id),
            }
        }
        if !open.is_empty() {
            let stand_in = *inputs
                .first()
                .ok_or_else(|| error!(InvalidArgument, "{node} has only back edges"))?;
            open.into_iter().for_each(|index| inputs.insert(index, stand_in));
        }
        // The others wait through their inputs.
        if !links.iter().any(|link| matches!(link, Link::Inner(..))) {
            controls.extend(&self.options.controls);
        }
        Ok(Vertex { node: Arc::new(node), inputs, controls })
    }

    fn id(&self, position: usize) -> Result<NodeId> {
        let name = &self.parsed.nodes[position].name;
        self.ids[position].ok_or_else(|| error!(InvalidArgument, "node '{name}' was left out"))
    }

    fn find(&self, name: &str, index: Option<usize>) -> Result<Source> {
        let Some(&position) = self.plan.by_name.get(name) else {
            bail!(InvalidArgument, "Requested return node '{name}' not found in graph def");
        };
        let source = Source::new(self.id(position)?, index);
        if let Source::Output(edge) = source {
            self.graph.port(edge).map_err(invalid_if_out_of_range)?;
        }
        Ok(source)
    }

    fn results(&self) -> Result<Imported> {
        let mut imported = Imported::default();
        for (name, index) in &self.options.wanted_outputs {
            let replaced = self.replacements.get(&(name.as_str(), *index));
            let source = replaced.map_or_else(|| self.find(name, *index), |&source| Ok(source));
            imported.outputs.push(source?);
        }
        for name in &self.options.wanted_nodes {
            if let Source::Control(id) = self.find(name, None)? {
                imported.nodes.push(id);
            }
        }
        let is_missing = |(name, index): &&Named| {
            !self.plan.replaced.contains(&(name.as_str(), *index))
                && self.find(name, *index).is_err()
        };
        imported.missing = self.options.replacements.keys().filter(is_missing).cloned().collect();
        Ok(imported)
    }
}

/// An output that does not exist makes the GraphDef invalid: the caller passed no index.
fn invalid_if_out_of_range(cause: Error) -> Error {
    if cause.code() == Code::OutOfRange { error!(InvalidArgument, "{cause}") } else { cause }
}
