//! Nodes joined by edges.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use weir_core::{Bytes, DType, PartialShape, Result, ResultExt, bail, ensure, error};
use weir_proto::VersionDef;

use crate::verbatim::Verbatim;
use crate::{CallAllowance, Fact, GRAPH_VERSION, Infer, Library, Node, Port, TensorName};

/// A node's position in its graph or function body.
pub type NodeId = usize;

/// One output of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Edge {
    pub node: NodeId,
    pub index: usize,
}

/// One input of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    pub node: NodeId,
    pub index: usize,
}

static EDITS: AtomicU64 = AtomicU64::new(0);

/// Grows with the revision of any graph. While it stands still, nobody need lock one to ask.
#[inline]
pub fn edits_so_far() -> u64 {
    EDITS.load(Ordering::Acquire)
}

/// A node with its wiring.
#[derive(Clone, Debug)]
pub struct Vertex {
    pub node: Arc<Node>,
    pub inputs: Vec<Edge>,
    /// The nodes that must have run first.
    pub controls: Vec<NodeId>,
}

/// A node's inputs usually come before it. A loop's back edge and an edited edge may not, and edits
/// can close a cycle.
#[derive(Clone)]
pub struct Graph {
    pub(crate) vertices: Vec<Vertex>,
    /// One for each vertex.
    pub(crate) records: Vec<Record>,
    by_name: FxHashMap<String, NodeId>,
    pub(crate) library: Library,
    pub(crate) versions: VersionDef,
    /// The fields of imported GraphDefs that we do not read.
    pub(crate) unread: Vec<Bytes>,
    revision: u64,
    allowance: CallAllowance,
}

/// What the graph knows of a node, beyond what running it takes.
#[derive(Clone, Default)]
pub(crate) struct Record {
    pub facts: Vec<Fact>,
    /// For each output, the inputs that it feeds.
    pub consumers: SmallVec<[SmallVec<[Input; 1]>; 1]>,
    /// The nodes that have this one among their controls.
    pub followers: Vec<NodeId>,
    /// The output shapes that were given, not inferred. They outlast edits.
    pub declared: Vec<(usize, PartialShape)>,
    /// The types of the inputs that a `While` has been told to expect.
    pub awaited: Vec<DType>,
    pub verbatim: Verbatim,
}

impl Default for Graph {
    fn default() -> Self {
        Self {
            vertices: Vec::new(),
            records: Vec::new(),
            by_name: FxHashMap::default(),
            library: Library::default(),
            versions: VersionDef { producer: GRAPH_VERSION, ..VersionDef::default() },
            unread: Vec::new(),
            revision: 0,
            allowance: CallAllowance::default(),
        }
    }
}

impl Graph {
    pub fn vertices(&self) -> &[Vertex] {
        &self.vertices
    }

    pub fn library(&self) -> &Library {
        &self.library
    }

    /// For adding functions.
    pub fn library_mut(&mut self) -> &mut Library {
        &mut self.library
    }

    pub fn versions(&self) -> &VersionDef {
        &self.versions
    }

    /// Changes when an existing node is edited or a function removed, but not on additions.
    pub fn revision(&self) -> u64 {
        self.revision
    }

    pub(crate) fn note_edit(&mut self) {
        self.revision += 1;
        EDITS.fetch_add(1, Ordering::Release);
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
                let (name, op, count) = (&node.name, node.op(), node.outputs().len());
                bail!(
                    OutOfRange,
                    "Node '{name}' (type: '{op}', num of outputs: {count}) does not have output {}",
                    edge.index
                )
            }
        }
    }

    pub fn fact(&self, edge: Edge) -> Result<&Fact> {
        self.port(edge).map(|_| &self.records[edge.node].facts[edge.index])
    }

    pub fn consumers(&self, edge: Edge) -> Result<&[Input]> {
        self.port(edge).map(|_| &self.records[edge.node].consumers[edge.index][..])
    }

    /// The nodes that have `id` among their controls.
    pub fn followers(&self, id: NodeId) -> Result<&[NodeId]> {
        self.vertex(id).map(|_| &self.records[id].followers[..])
    }

    /// Adds what `shape` says to the shape that is known for `edge`.
    pub fn refine_shape(&mut self, edge: Edge, shape: &PartialShape) -> Result<()> {
        let known = &self.fact(edge)?.shape;
        let merged = known.merge(shape).within(|| &self.vertices[edge.node].node)?;
        if merged != *known {
            let record = &mut self.records[edge.node];
            record.facts[edge.index].shape = merged;
            record.declared.push((edge.index, shape.clone()));
        }
        Ok(())
    }

    /// Adds a node whose inputs are in the graph already. A refused node changes nothing.
    pub fn add(&mut self, mut vertex: Vertex, shapes: &dyn Infer) -> Result<NodeId> {
        let facts = self.check(&vertex).and_then(|()| self.infer(&vertex, shapes));
        let facts = facts.within(|| &vertex.node)?;
        if vertex.controls.len() > 1 {
            let mut seen = FxHashSet::default();
            vertex.controls.retain(|&id| seen.insert(id));
        }
        let node = self.vertices.len();
        for (index, edge) in vertex.inputs.iter().enumerate() {
            self.records[edge.node].consumers[edge.index].push(Input { node, index });
        }
        vertex.controls.iter().for_each(|&id| self.records[id].followers.push(node));
        let consumers = facts.iter().map(|_| SmallVec::new()).collect();
        self.records.push(Record { facts, consumers, ..Record::default() });
        self.by_name.insert(vertex.node.name.clone(), node);
        self.vertices.push(vertex);
        Ok(node)
    }

    /// Runs `add`, which edits no earlier node, and takes back all that it added if it fails.
    pub fn atomically<T>(&mut self, add: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (len, library, allowance) = (self.vertices.len(), self.library.clone(), self.allowance);
        let (versions, unread) = (self.versions.clone(), self.unread.len());
        add(self).inspect_err(|_| {
            self.truncate(len);
            self.unread.truncate(unread);
            (self.library, self.versions, self.allowance) = (library, versions, allowance);
        })
    }

    /// Makes `source` feed `input`. The caller has checked both.
    pub(crate) fn connect(&mut self, source: Edge, input: Input) {
        let old = std::mem::replace(&mut self.vertices[input.node].inputs[input.index], source);
        let consumers = &mut self.records[old.node].consumers[old.index];
        if let Some(position) = consumers.iter().rposition(|known| *known == input) {
            consumers.remove(position);
        }
        self.records[source.node].consumers[source.index].push(input);
    }

    /// Gives a `Merge` that was just added the value that comes back from its loop's body.
    pub fn close_loop(&mut self, source: Edge, input: Input) -> Result<()> {
        let merge = &self.vertices[input.node].node;
        merge.check_input(input.index, self.port(source)?).within(|| merge)?;
        self.connect(source, input);
        Ok(())
    }

    pub(crate) fn infer(&mut self, vertex: &Vertex, shapes: &dyn Infer) -> Result<Vec<Fact>> {
        self.allowance.resize(self.vertices.len() + self.library.size());
        let facts = vertex.inputs.iter().map(|edge| &self.records[edge.node].facts[edge.index]);
        let facts: SmallVec<[_; 4]> = facts.collect();
        shapes.infer_within(&vertex.node, &facts, &self.library, &mut self.allowance)
    }

    fn truncate(&mut self, len: usize) {
        self.records.truncate(len);
        for vertex in self.vertices.drain(len..) {
            self.by_name.remove(&vertex.node.name);
            // The nodes that go were added last, so they are at the end of each list.
            for edge in vertex.inputs.iter().filter(|edge| edge.node < len) {
                self.records[edge.node].consumers[edge.index].pop();
            }
            for &id in vertex.controls.iter().filter(|&&id| id < len) {
                self.records[id].followers.pop();
            }
        }
    }

    fn check(&self, vertex: &Vertex) -> Result<()> {
        let name = &vertex.node.name;
        ensure!(self.find(name).is_none(), "the graph already has a node named '{name}'");
        vertex.controls.iter().try_for_each(|&id| self.vertex(id).map(drop))?;
        let ports = vertex.inputs.iter().map(|&edge| self.port(edge));
        vertex.node.check_inputs(ports.collect::<Result<SmallVec<[_; 8]>>>()?.into_iter())
    }
}
