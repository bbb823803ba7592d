//! A graph on its way to being split. Nodes are only ever added, so their ids hold.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{DType, DeviceName, Result, Tensor};
use weir_graph::{Attr, Attrs, Edge, Library, Node, NodeId, Vertex};
use weir_op::Registry;
use weir_runtime::{Request, needed_nodes};

pub struct Flat<'a> {
    pub registry: &'static Registry,
    pub library: &'a Library,
    pub vertices: Vec<Vertex>,
    /// The `_Arg` node that stands for each feed.
    pub args: Vec<NodeId>,
    pub fetches: Vec<Edge>,
    pub targets: Vec<NodeId>,
    /// The nodes that must be on a certain device, because their state or their value is there.
    pub pins: FxHashMap<NodeId, DeviceName>,
    names: FxHashSet<String>,
}

pub fn first(node: NodeId) -> Edge {
    Edge { node, index: 0 }
}

impl<'a> Flat<'a> {
    /// What `request` asks of a graph.
    pub fn of_graph(
        registry: &'static Registry,
        library: &'a Library,
        vertices: &[Vertex],
        request: &Request<'_>,
    ) -> Result<Self> {
        let mut flat = Self {
            registry,
            library,
            vertices: vertices.to_vec(),
            args: Vec::new(),
            fetches: request.fetches.to_vec(),
            targets: request.targets.to_vec(),
            pins: FxHashMap::default(),
            names: vertices.iter().map(|vertex| vertex.node.name.clone()).collect(),
        };
        let mut fed = FxHashMap::default();
        for &feed in request.feeds {
            fed.insert(feed, flat.add_arg(flat.dtype(feed))?);
            if flat.node(feed.node).op().starts_with("Placeholder") {
                flat.retire(feed.node, Vec::new())?;
            }
        }
        flat.redirect(&fed);
        Ok(flat)
    }

    /// One node on arguments of its own. Also gives the node's id.
    pub fn of_call(
        registry: &'static Registry,
        library: &'a Library,
        node: &Node,
    ) -> Result<(Self, NodeId)> {
        let mut flat = Self::of_graph(registry, library, &[], &Request::default())?;
        let inputs = node.inputs().iter().map(|port| flat.add_arg(port.dtype));
        let inputs = inputs.collect::<Result<_>>()?;
        let id = flat.push(node.clone(), inputs, Vec::new());
        flat.fetches = (0..node.outputs().len()).map(|index| Edge { node: id, index }).collect();
        flat.targets = vec![id];
        Ok((flat, id))
    }

    fn add_arg(&mut self, dtype: DType) -> Result<Edge> {
        let attrs = [("T", Attr::Type(dtype)), ("index", Attr::Int(self.args.len() as i64))];
        let id = self.add("arg", "_Arg", "", &[], attrs)?;
        self.args.push(id);
        Ok(first(id))
    }

    pub fn node(&self, id: NodeId) -> &Arc<Node> {
        &self.vertices[id].node
    }

    pub fn dtype(&self, edge: Edge) -> DType {
        self.node(edge.node).outputs()[edge.index].dtype
    }

    pub fn request(&self) -> Request<'_> {
        Request { feeds: &[], fetches: &self.fetches, targets: &self.targets }
    }

    /// In order of id.
    pub fn needed(&self) -> Vec<NodeId> {
        needed_nodes(&self.vertices, &self.request())
    }

    /// Adds `node`, with a number after its name if that is taken.
    pub fn push(&mut self, mut node: Node, inputs: Vec<Edge>, controls: Vec<NodeId>) -> NodeId {
        while !self.names.insert(node.name.clone()) {
            node.name = format!("{}_{}", node.name, self.vertices.len());
        }
        self.vertices.push(Vertex { node: Arc::new(node), inputs, controls });
        self.vertices.len() - 1
    }

    /// Adds an op. Its attribute `T`, if it has one, is the type of the first input.
    pub fn add<const N: usize>(
        &mut self,
        name: &str,
        op: &str,
        device: &str,
        inputs: &[Edge],
        attrs: [(&str, Attr); N],
    ) -> Result<NodeId> {
        let (signature, mut attrs) = (self.library.signature(op)?, Attrs::from_iter(attrs));
        if let (Some(_), Some(&input)) = (signature.attr("T"), inputs.first()) {
            attrs.set("T", Attr::Type(self.dtype(input)));
        }
        let mut node = Node::new(name.into(), signature, attrs)?;
        node.device = device.into();
        Ok(self.push(node, inputs.to_vec(), Vec::new()))
    }

    /// Adds a constant that exists only to be there, or to be dead.
    pub fn token(&mut self, name: &str, after: Option<NodeId>) -> Result<NodeId> {
        let value = Attr::tensor(&Tensor::zeros(DType::F32, &[0])?)?;
        let id = self.add(
            name,
            "Const",
            "",
            &[],
            [("dtype", Attr::Type(DType::F32)), ("value", value)],
        )?;
        self.vertices[id].controls.extend(after);
        Ok(id)
    }

    /// Leaves of a node only something to wait for, which itself waits for `controls`.
    pub fn retire(&mut self, id: NodeId, controls: Vec<NodeId>) -> Result<()> {
        let old = self.node(id);
        let mut node =
            Node::new(old.name.clone(), self.library.signature("NoOp")?, Attrs::default())?;
        node.device.clone_from(&old.device);
        self.vertices[id] = Vertex { node: Arc::new(node), inputs: Vec::new(), controls };
        Ok(())
    }

    /// Makes whatever reads a key of `moves` read its value, which may have moved in turn.
    pub fn redirect(&mut self, moves: &FxHashMap<Edge, Edge>) {
        let inputs = self.vertices.iter_mut().flat_map(|vertex| &mut vertex.inputs);
        for edge in inputs.chain(&mut self.fetches) {
            let trail = std::iter::successors(Some(*edge), |edge| moves.get(edge).copied());
            *edge = trail.take(moves.len() + 1).last().unwrap_or(*edge);
        }
    }
}
