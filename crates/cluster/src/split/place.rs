//! Gives each node a device.
//!
//! What uses a resource or a reference goes where that is, whatever it asks for. Other nodes go
//! where they ask to, and by default to the first device.

use std::cell::RefCell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use weir_core::{DType, DeviceName, Error, Result, ResultExt, error};
use weir_graph::{Edge, Library, NodeId, Port, Vertex};
use weir_runtime::Role;

use super::flat::Flat;
use super::open::{body_of, callees, inherited};
use crate::view::KnownDevice;

/// How many calls a resource is followed through.
const MAX_TRACE_DEPTH: usize = 16;

pub struct Placer<'a> {
    pub devices: &'a [KnownDevice],
    /// Where nodes go that ask for nothing.
    default: DeviceName,
    is_soft: bool,
    /// By function, the devices that it and all that it calls ask for.
    wishes: RefCell<FxHashMap<String, BTreeSet<String>>>,
}

pub struct Placement {
    /// For each node that was placed, an index into the devices.
    devices: Vec<usize>,
    /// Opening calls may still resolve it.
    conflict: Option<Error>,
}

impl Placement {
    pub fn agreed(self) -> Result<Vec<usize>> {
        self.conflict.map_or(Ok(self.devices), Err)
    }
}

/// Sets of nodes that share a device.
struct Groups(Vec<NodeId>);

impl Groups {
    fn find(&mut self, mut id: NodeId) -> NodeId {
        while self.0[id] != id {
            self.0[id] = self.0[self.0[id]];
            id = self.0[id];
        }
        id
    }

    fn join(&mut self, a: NodeId, b: NodeId) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b)] = a.min(b);
    }
}

impl<'a> Placer<'a> {
    pub fn new(devices: &'a [KnownDevice], default: &DeviceName, is_soft: bool) -> Self {
        Self { devices, default: default.clone(), is_soft, wishes: RefCell::default() }
    }

    pub fn place(&self, flat: &Flat<'_>, needed: &[NodeId]) -> Result<Placement> {
        let (mut groups, mut conflict) = (group(flat, needed), None);
        let mut wishes = FxHashMap::<NodeId, DeviceName>::default();
        let mut by_say = needed.to_vec();
        by_say.sort_by_key(|id| (!flat.pins.contains_key(id), !makes_state(&flat.vertices[*id])));
        for id in by_say {
            let (node, group) = (flat.node(id), wishes.entry(groups.find(id)).or_default());
            let wish = flat.pins.get(&id).cloned().map_or_else(|| node.device.parse(), Ok);
            let wish = wish.within(|| node)?;
            if wish.matches(&group.or(&wish)) {
                *group = group.or(&wish);
            } else if flat.pins.contains_key(&id) && !wish.has_task_of(group) {
                let cause =
                    error!(InvalidArgument, "Cannot colocate resources on {group} and {wish}");
                conflict = Some(cause.within(node));
            }
        }
        let (mut devices, mut chosen) = (vec![0; flat.vertices.len()], FxHashMap::default());
        for &id in needed {
            let wish = &wishes[&groups.find(id)];
            let device = *chosen.entry(wish).or_insert_with(|| self.choose(wish));
            devices[id] = device.unwrap_or_else(|| {
                conflict.get_or_insert_with(|| self.unsatisfied(wish).within(flat.node(id)));
                0
            });
        }
        // A constant that asks for nothing is made where it is first needed.
        for &id in needed.iter().rev() {
            for source in flat.vertices[id].inputs.iter().map(|edge| edge.node) {
                let is_free = wishes[&groups.find(source)] == DeviceName::default();
                if is_free && flat.node(source).op() == "Const" {
                    devices[source] = devices[id];
                }
            }
        }
        Ok(Placement { devices, conflict })
    }

    /// The nodes that hold state, each with the device that it must keep from now on.
    pub fn pins(&self, flat: &Flat<'_>) -> Result<FxHashMap<NodeId, DeviceName>> {
        let all = Vec::from_iter(0..flat.vertices.len());
        let devices = self.place(flat, &all)?.devices;
        let holds_state = |&id: &NodeId| {
            let (vertex, node) = (&flat.vertices[id], flat.node(id));
            let has_device = || node.device.parse().is_ok_and(|wish| self.choose(&wish).is_some());
            makes_state(vertex) && callees(node, flat.library).is_empty() && has_device()
        };
        let holders = all.into_iter().filter(holds_state);
        Ok(holders.map(|id| (id, self.devices[devices[id]].name.clone())).collect())
    }

    /// Whether the node calls functions whose nodes or resources are not all in its own task.
    pub fn is_wide(&self, flat: &Flat<'_>, id: NodeId, placement: &Placement) -> bool {
        let Vertex { node, inputs, .. } = &flat.vertices[id];
        let functions = callees(node, flat.library);
        let own = &self.devices[placement.devices[id]].name;
        let is_near = |device: usize| self.devices[device].name.has_task_of(own);
        let is_far_wish = |wish: &String| {
            let wish = inherited(wish, &own.to_string()).and_then(|wish| wish.parse());
            !wish.ok().and_then(|wish| self.choose(&wish)).is_some_and(is_near)
        };
        let mut resources = inputs.iter().filter(|&&edge| flat.dtype(edge) == DType::Resource);
        let source = |&edge: &Edge| origin(&flat.vertices, flat.library, edge, 0).node;
        let mut wishes = self.wishes.borrow_mut();
        !functions.is_empty() && resources.any(|edge| !is_near(placement.devices[source(edge)]))
            || functions.into_iter().any(|function| {
                let asked = || asked_devices(&function.name, flat.library);
                wishes.entry(function.name.clone()).or_insert_with(asked).iter().any(is_far_wish)
            })
    }

    /// Placed softly, a node may get another kind of device in its task, and then any task.
    fn choose(&self, wish: &DeviceName) -> Option<usize> {
        let find = |name: &DeviceName| self.devices.iter().position(|it| name.matches(&it.name));
        let near = |name: &DeviceName| {
            let in_default_task = || find(&name.or(&self.default.task_name()));
            find(&name.or(&self.default)).or_else(in_default_task).or_else(|| find(name))
        };
        let softly = || near(&wish.task_name()).or_else(|| near(&DeviceName::default()));
        near(wish).or_else(|| self.is_soft.then(softly)?)
    }

    fn unsatisfied(&self, wish: &DeviceName) -> Error {
        let names = Vec::from_iter(self.devices.iter().map(|device| device.name.to_string()));
        let names = names.join(", ");
        error!(InvalidArgument, "Cannot assign a device: there is no '{wish}', only [{names}]")
    }
}

fn asked_devices(function: &str, library: &Library) -> BTreeSet<String> {
    let reached = library.reachable(vec![function.into()]).unwrap_or_default();
    let nodes = reached.iter().flat_map(|function| &function.def().node_def);
    nodes.filter(|node| !node.device.is_empty()).map(|node| node.device.clone()).collect()
}

/// Whether the node gives a resource or a reference that it was not given.
fn makes_state(Vertex { node, .. }: &Vertex) -> bool {
    let is_state = |port: &Port| port.is_ref || port.dtype == DType::Resource;
    node.outputs().iter().any(is_state) && !node.inputs().iter().any(is_state)
}

fn group(flat: &Flat<'_>, needed: &[NodeId]) -> Groups {
    let mut groups = Groups((0..flat.vertices.len()).collect());
    let by_name = FxHashMap::from_iter(needed.iter().map(|&id| (&*flat.node(id).name, id)));
    for &id in needed {
        let Vertex { node, inputs, .. } = &flat.vertices[id];
        // These hand their resources on, to nodes that may be anywhere.
        let is_passage = node.op() == "RemoteCall" || !callees(node, flat.library).is_empty();
        for (&edge, port) in inputs.iter().zip(node.inputs()) {
            let source = flat.node(edge.node);
            // What fires in only some iterations cannot be sent, since a receiver waits in each.
            let is_occasional = match Role::of(source) {
                Some(Role::NextIteration) => true,
                Some(Role::Enter) => source.attr("is_constant") != Ok(true),
                _ => false,
            };
            if port.is_ref || is_occasional {
                groups.join(id, edge.node);
            } else if port.dtype == DType::Resource && !is_passage {
                groups.join(id, origin(&flat.vertices, flat.library, edge, 0).node);
            }
        }
        let companions = node.attr::<Vec<&str>>("_class").unwrap_or_default().into_iter();
        for companion in companions.filter_map(|it| by_name.get(it.strip_prefix("loc:@")?)) {
            groups.join(id, *companion);
        }
    }
    groups
}

/// Follows a resource back through the identities, calls, branches and loops that only hand it on.
fn origin(vertices: &[Vertex], library: &Library, edge: Edge, depth: usize) -> Edge {
    let before = |edge: &Edge| {
        let Vertex { node, inputs, .. } = &vertices[edge.node];
        let position = match (node.op(), Role::of(node)) {
            ("Identity", _) | (_, Some(Role::While)) => edge.index,
            (_, role) if depth < MAX_TRACE_DEPTH => {
                let body = body_of(callees(node, library).first()?, library).ok()?;
                let source =
                    origin(&body.vertices, library, *body.results.get(edge.index)?, depth + 1);
                let selectors = usize::from(matches!(role, Some(Role::If | Role::Case)));
                (source.node < body.arg_count).then_some(source.node + selectors)?
            }
            _ => return None,
        };
        inputs.get(position).copied()
    };
    std::iter::successors(Some(edge), before).take(vertices.len()).last().unwrap_or(edge)
}
