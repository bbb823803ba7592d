//! Picks the nodes that must run and puts them in order.
//!
//! Nodes run in the order in which they were made, where their edges allow it. The nodes of a
//! TensorFlow 1 loop, its frame, are kept together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{Error, Result, bail, ensure, error};
use weir_graph::{Edge, NodeId, Vertex};

use super::calls::MAX_NESTING;
use super::{Role, Scope};
use crate::Request;

#[derive(Clone, Copy)]
pub enum Item {
    Node(NodeId),
    Frame(usize),
}

pub struct Schedule {
    /// The items of each frame, in order.
    frames: Vec<Vec<Item>>,
    /// For each frame but the outermost, one of the `Enter`s that lead into it.
    entrances: Vec<NodeId>,
}

/// An `Enter` runs in the outer frame and an `Exit` in the inner one.
#[derive(Clone, Copy, Default)]
struct Place {
    frame: usize,
    consumers: usize,
}

impl Schedule {
    pub const OUTERMOST: usize = 0;

    /// For all that `fetches` depend on, with nothing fed.
    pub fn of(vertices: &[Vertex], fetches: &[Edge]) -> Result<Self> {
        Self::new(&Scope::new(vertices, FxHashMap::default()), fetches, &[])
    }

    pub fn for_request(vertices: &[Vertex], request: &Request<'_>) -> Result<Self> {
        Self::new(&Scope::outline(vertices, request), request.fetches, request.targets)
    }

    pub(super) fn new(scope: &Scope<'_>, fetches: &[Edge], targets: &[NodeId]) -> Result<Self> {
        let roots: Vec<_> = needs(scope, fetches, targets).collect();
        let nodes = reachable(scope, roots.clone());
        let position = |id: NodeId| nodes.partition_point(|&other| other < id);
        let mut sources = Vec::with_capacity(nodes.len());
        for &id in &nodes {
            let forward = sources_of(scope, id).filter(|&source| !scope.is_back_edge(source, id));
            sources.push(forward.map(position).collect::<Vec<_>>());
        }
        let stuck = |at: usize| scope.vertices[nodes[at]].node.to_string();
        let is_lock = |at: usize| {
            nodes.get(at).is_some_and(|&id| scope.vertices[id].node.op() == "MutexLock")
        };
        let order = sorted(&sources, is_lock).map_err(|at| cycle(&stuck(at)))?;
        let (places, parents) = place(scope, &nodes, &sources, &order)?;
        // What runs only for its effect may lie in a loop, unless a caller has asked for it by name.
        let has_value = |id: &NodeId| fetches.iter().any(|edge| edge.node == *id);
        let is_effect = |id: &NodeId| scope.is_function || scope.role(*id) == Some(Role::Send);
        let must_be_outside = |id: &NodeId| parents.len() > 1 && (!is_effect(id) || has_value(id));
        for root in roots.into_iter().filter(must_be_outside) {
            let is_outside = places[position(root)].consumers == Self::OUTERMOST;
            ensure!(
                is_outside,
                "{} is inside a loop, so it cannot be fetched",
                stuck(position(root))
            );
        }
        if parents.len() == 1 {
            let items = order.into_iter().map(|at| Item::Node(nodes[at])).collect();
            return Ok(Self { frames: vec![items], entrances: Vec::new() });
        }
        let mut entrances = vec![0; parents.len()];
        for (&id, place) in nodes.iter().zip(&places) {
            if scope.role(id) == Some(Role::Enter) {
                entrances[place.consumers] = id;
            }
        }

        // Sort again with each frame as one more item, which takes over the edges that cross it.
        let mut lifted = vec![Vec::new(); nodes.len() + parents.len()];
        for (at, sources) in sources.iter().enumerate() {
            for &source in sources {
                let Place { frame, consumers } = places[source];
                match scope.role(nodes[source]) {
                    Some(Role::Enter) => lifted[nodes.len() + consumers].push(source),
                    Some(Role::Exit) => lifted[at].push(nodes.len() + frame),
                    _ => lifted[at].push(source),
                }
            }
        }
        let mut frames = vec![Vec::new(); parents.len()];
        for at in sorted(&lifted, is_lock).map_err(|_| cycle("a loop"))? {
            match at.checked_sub(nodes.len()) {
                None => frames[places[at].frame].push(Item::Node(nodes[at])),
                Some(Self::OUTERMOST) => {}
                Some(frame) => frames[parents[frame]].push(Item::Frame(frame)),
            }
        }
        Ok(Self { frames, entrances })
    }

    pub fn items(&self, frame: usize) -> &[Item] {
        &self.frames[frame]
    }

    pub fn entrance(&self, frame: usize) -> NodeId {
        self.entrances[frame]
    }

    /// The node, or every node in the frame and in those inside it.
    pub fn nodes(&self, item: Item) -> Vec<NodeId> {
        match item {
            Item::Node(id) => vec![id],
            Item::Frame(frame) => {
                self.items(frame).iter().flat_map(|&item| self.nodes(item)).collect()
            }
        }
    }
}

/// The nodes that must run for `request`, sorted by id.
pub fn needed_nodes(vertices: &[Vertex], request: &Request<'_>) -> Vec<NodeId> {
    let scope = Scope::outline(vertices, request);
    reachable(&scope, needs(&scope, request.fetches, request.targets).collect())
}

impl Scope<'_> {
    pub(super) fn role(&self, id: NodeId) -> Option<Role> {
        Role::of(&self.vertices[id].node)
    }

    /// Whether the edge brings a value from one iteration to the next.
    pub(super) fn is_back_edge(&self, source: NodeId, consumer: NodeId) -> bool {
        self.role(consumer) == Some(Role::Merge) && self.role(source) == Some(Role::NextIteration)
    }
}

pub(super) fn cycle(what: &str) -> Error {
    error!(InvalidArgument, "{what} depends on a cycle")
}

/// The nodes that must run for `edges` and `controls`. A fed placeholder has nothing to do.
fn needs<'a>(
    scope: &'a Scope<'_>,
    edges: &'a [Edge],
    controls: &'a [NodeId],
) -> impl Iterator<Item = NodeId> + 'a {
    let is_replaced = |node: NodeId| {
        let op = scope.vertices[node].node.op();
        (op.starts_with("Placeholder") || op == "_Arg")
            && scope.fed.contains_key(&Edge { node, index: 0 })
    };
    let computed = edges.iter().filter(|edge| !scope.fed.contains_key(edge)).map(|edge| edge.node);
    computed.chain(controls.iter().copied().filter(move |&node| !is_replaced(node)))
}

pub(super) fn sources_of<'a>(
    scope: &'a Scope<'_>,
    id: NodeId,
) -> impl Iterator<Item = NodeId> + 'a {
    needs(scope, &scope.vertices[id].inputs, &scope.vertices[id].controls)
}

/// Sorted by id.
fn reachable(scope: &Scope<'_>, mut pending: Vec<NodeId>) -> Vec<NodeId> {
    let mut seen = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            pending.extend(sources_of(scope, id));
        }
    }
    let mut nodes = Vec::from_iter(seen);
    nodes.sort_unstable();
    nodes
}

/// Every index after its `sources`, lowest first. Fails with an index that waits for a cycle.
///
/// A lock is taken only when nothing else is ready, so one critical section ends before the next
/// begins.
pub(super) fn sorted(
    sources: &[Vec<usize>],
    is_lock: impl Fn(usize) -> bool,
) -> Result<Vec<usize>, usize> {
    let stays = |(at, sources): (usize, &Vec<usize>)| {
        sources.iter().all(|&source| source < at) && !is_lock(at)
    };
    if sources.iter().enumerate().all(stays) {
        return Ok((0..sources.len()).collect());
    }
    let mut consumers = vec![Vec::new(); sources.len()];
    for (at, sources) in sources.iter().enumerate() {
        sources.iter().for_each(|&source| consumers[source].push(at));
    }
    let mut waiting: Vec<_> = sources.iter().map(Vec::len).collect();
    let rank = |at: usize| Reverse((is_lock(at), at));
    let mut ready: BinaryHeap<_> =
        (0..sources.len()).filter(|&at| waiting[at] == 0).map(rank).collect();
    let mut order = Vec::with_capacity(sources.len());
    while let Some(Reverse((_, at))) = ready.pop() {
        order.push(at);
        for &consumer in &consumers[at] {
            waiting[consumer] -= 1;
            if waiting[consumer] == 0 {
                ready.push(rank(consumer));
            }
        }
    }
    waiting.iter().position(|&count| count > 0).map_or(Ok(order), Err)
}

/// Gives the place of each of `nodes`, and the parent of each frame.
fn place(
    scope: &Scope<'_>,
    nodes: &[NodeId],
    sources: &[Vec<usize>],
    order: &[usize],
) -> Result<(Vec<Place>, Vec<usize>)> {
    let mut places = vec![Place::default(); nodes.len()];
    let (mut parents, mut depths) = (vec![Schedule::OUTERMOST], vec![0]);
    let mut by_name = FxHashMap::default();
    for &at in order {
        let node = &scope.vertices[nodes[at]].node;
        let mut frames = sources[at].iter().map(|&source| places[source].consumers);
        let frame = frames.next().unwrap_or(Schedule::OUTERMOST);
        ensure!(frames.all(|other| other == frame), "{node} has inputs from different frames");
        let consumers = match Role::of(node) {
            Some(Role::Enter) => {
                ensure!(
                    depths[frame] < MAX_NESTING,
                    "loops nest more than {MAX_NESTING} deep at {node}"
                );
                *by_name.entry((frame, node.attr::<&str>("frame_name")?)).or_insert_with(|| {
                    parents.push(frame);
                    depths.push(depths[frame] + 1);
                    parents.len() - 1
                })
            }
            Some(Role::Exit | Role::NextIteration) if frame == Schedule::OUTERMOST => {
                bail!(InvalidArgument, "{node} is not inside a loop")
            }
            Some(Role::Exit) => parents[frame],
            _ => frame,
        };
        places[at] = Place { frame, consumers };
    }
    Ok((places, parents))
}
