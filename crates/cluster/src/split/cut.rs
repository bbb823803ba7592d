//! Puts a `_Send` and a `_Recv` on each edge between two devices.
//!
//! Inside a loop, each device that sends or receives gets a small loop of its own, which follows
//! the real one's condition. That tells the device how many iterations there are.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_core::{DeviceName, Result, bail};
use weir_graph::{Attr, Edge, Node, NodeId, Vertex};
use weir_runtime::{ALWAYS_LIVE, Item, Role, Schedule};

use super::flat::{Flat, first};
use crate::view::KnownDevice;

/// What one task runs.
pub struct Part {
    pub task: DeviceName,
    /// Each with its full device name. The ids in this part count these.
    pub vertices: Vec<Vertex>,
    /// That of each node.
    pub devices: Vec<KnownDevice>,
    /// The `_Arg` nodes, whose `index` says which feed they are.
    pub args: Vec<NodeId>,
    /// Each with its position among the fetches.
    pub results: Vec<(usize, Edge)>,
}

#[derive(Clone, Copy, Default)]
struct Frame {
    parent: usize,
    entrance: NodeId,
    condition: Option<NodeId>,
}

/// What crosses to another device: a tensor, or word that a node has run.
type Cargo = (NodeId, Option<usize>);

struct Cutter<'a, 'f> {
    flat: Flat<'f>,
    devices: &'a [KnownDevice],
    /// For each node, an index into `devices`.
    placement: Vec<usize>,
    frames: FxHashMap<usize, Frame>,
    is_steered: bool,
    /// By the device that has it.
    arrivals: FxHashMap<(Cargo, usize), Edge>,
    /// By frame and device, the node that runs once in each iteration.
    pivots: FxHashMap<(usize, usize), NodeId>,
}

pub fn cut(
    flat: Flat<'_>,
    needed: &[NodeId],
    placement: Vec<usize>,
    devices: &[KnownDevice],
) -> Result<Vec<Part>> {
    let schedule = Schedule::for_request(&flat.vertices, &flat.request())?;
    let (is_steered, first_added) = (flat.is_steered(), flat.vertices.len());
    let (frames, arrivals, pivots) = Default::default();
    let mut cutter = Cutter { flat, devices, placement, frames, is_steered, arrivals, pivots };
    let (mut open, mut nodes) = (vec![Schedule::OUTERMOST], Vec::new());
    while let Some(frame) = open.pop() {
        for &item in schedule.items(frame) {
            match item {
                Item::Node(id) => {
                    if Role::of(cutter.flat.node(id)) == Some(Role::LoopCond) {
                        cutter.frames.entry(frame).or_default().condition = Some(id);
                    }
                    nodes.push((id, frame));
                }
                Item::Frame(inner) => {
                    let entrance = schedule.entrance(inner);
                    cutter.frames.insert(inner, Frame { parent: frame, entrance, condition: None });
                    open.push(inner);
                }
            }
        }
    }
    nodes.into_iter().try_for_each(|(id, frame)| cutter.connect(id, frame))?;
    let added = first_added..cutter.flat.vertices.len();
    Ok(cutter.parts(needed.iter().copied().chain(added)))
}

impl Cutter<'_, '_> {
    /// Brings what the node depends on to its device.
    fn connect(&mut self, id: NodeId, frame: usize) -> Result<()> {
        let (Vertex { inputs, controls, .. }, device) =
            (self.flat.vertices[id].clone(), self.placement[id]);
        for (at, mut edge) in inputs.into_iter().enumerate() {
            let home = self.placement[edge.node];
            if home != device
                && !controls.is_empty()
                && self.flat.node(edge.node).outputs()[edge.index].is_ref
            {
                // A reference is read only once its reader may run.
                let awaited =
                    controls.iter().map(|&it| Ok(self.bring((it, None), home, frame)?.node));
                let awaited = awaited.collect::<Result<_>>()?;
                edge = first(self.on(home, |flat| flat.add("read", "Identity", "", &[edge], []))?);
                self.flat.vertices[edge.node].controls = awaited;
            }
            self.flat.vertices[id].inputs[at] =
                self.bring((edge.node, Some(edge.index)), device, frame)?;
        }
        for (at, source) in controls.into_iter().enumerate() {
            self.flat.vertices[id].controls[at] = self.bring((source, None), device, frame)?.node;
        }
        Ok(())
    }

    /// What stands for `cargo` on `device`.
    fn bring(&mut self, cargo: Cargo, device: usize, frame: usize) -> Result<Edge> {
        let (source, edge) =
            (self.placement[cargo.0], Edge { node: cargo.0, index: cargo.1.unwrap_or(0) });
        if source == device {
            return Ok(edge);
        }
        // The loops come first, since they bring their own condition.
        let pivot = self.pivot(frame, source).and_then(|_| self.pivot(frame, device))?;
        if let Some(&arrival) = self.arrivals.get(&(cargo, device)) {
            return Ok(arrival);
        }
        let node = self.flat.node(cargo.0).clone();
        let arrival = if node.op() == "_Arg" && !self.flat.pins.contains_key(&cargo.0) {
            // Whoever feeds it can as well feed each device.
            first(
                self.on(device, |flat| Ok(flat.push(Node::clone(&node), Vec::new(), Vec::new())))?,
            )
        } else if cargo.1.is_some() {
            self.transfer(edge, device, pivot)?
        } else {
            let word = self.on(source, |flat| flat.token("word", Some(cargo.0)))?;
            let word = self.transfer(first(word), device, pivot)?;
            // Unlike a `_Recv`, this is dead if its input is.
            first(self.on(device, |flat| flat.add("word", "Identity", "", &[word], []))?)
        };
        self.arrivals.insert((cargo, device), arrival);
        Ok(arrival)
    }

    fn transfer(&mut self, edge: Edge, device: usize, pivot: Option<NodeId>) -> Result<Edge> {
        let (source, target) = (&self.devices[self.placement[edge.node]], &self.devices[device]);
        let [a, b, c, d] =
            address(source, &target.name, &format!("edge_{}", self.flat.vertices.len()));
        let dtype = ("tensor_type", Attr::Type(self.flat.dtype(edge)));
        let is_live = (ALWAYS_LIVE, Attr::Bool(!self.is_steered));
        let attrs = [a.clone(), b.clone(), c.clone(), d.clone(), dtype, is_live];
        let name = format!("{}/transfer", self.flat.node(edge.node).name);
        self.on(self.placement[edge.node], |flat| {
            flat.add(&name, "_Send", "", &[edge], [a, b, c, d])
        })?;
        let receive = self.on(device, |flat| flat.add(&name, "_Recv", "", &[], attrs))?;
        self.flat.vertices[receive].controls.extend(pivot);
        Ok(first(receive))
    }

    fn pivot(&mut self, frame: usize, device: usize) -> Result<Option<NodeId>> {
        if frame == Schedule::OUTERMOST || self.pivots.contains_key(&(frame, device)) {
            return Ok(self.pivots.get(&(frame, device)).copied());
        }
        let Frame { parent, entrance, condition } = self.frames[&frame];
        let entrance = self.flat.node(entrance).clone();
        let Some(condition) = condition else {
            bail!(InvalidArgument, "the loop of {entrance} spans devices, but has no LoopCond");
        };
        let outer = self.pivot(parent, device)?;
        let start = first(self.on(device, |flat| flat.token("pace", outer))?);
        let kept = |name| entrance.any_attr(name).map(|attr| (name, attr.clone()));
        let attrs = [kept("frame_name")?, kept("parallel_iterations")?];
        let enter = first(self.on(device, |flat| flat.add("pace", "Enter", "", &[start], attrs))?);
        let two = [("N", Attr::Int(2))];
        let merge = self.on(device, |flat| flat.add("pace", "Merge", "", &[enter, enter], two))?;
        self.pivots.insert((frame, device), merge);

        let inputs = [first(merge), self.bring((condition, Some(0)), device, frame)?];
        let switch = self.on(device, |flat| flat.add("pace", "Switch", "", &inputs, []))?;
        let again = [Edge { node: switch, index: 1 }];
        let next = self.on(device, |flat| flat.add("pace", "NextIteration", "", &again, []))?;
        self.flat.vertices[merge].inputs[1] = first(next);
        Ok(Some(merge))
    }

    /// Places the one node that `add` adds.
    fn on(
        &mut self,
        device: usize,
        add: impl FnOnce(&mut Flat<'_>) -> Result<NodeId>,
    ) -> Result<NodeId> {
        add(&mut self.flat).inspect(|_| self.placement.push(device))
    }

    fn parts(self, nodes: impl Iterator<Item = NodeId> + Clone) -> Vec<Part> {
        let Self { flat, devices, placement, .. } = self;
        // A feed that only other devices read has been copied to each.
        let mut is_read = vec![false; flat.vertices.len()];
        let inputs = nodes.clone().flat_map(|id| &flat.vertices[id].inputs).chain(&flat.fetches);
        let controls = nodes.clone().flat_map(|id| flat.vertices[id].controls.iter().copied());
        inputs.map(|edge| edge.node).chain(controls).for_each(|id| is_read[id] = true);

        let (mut members, mut ids) = (BTreeMap::<_, Vec<_>>::new(), vec![0; flat.vertices.len()]);
        for id in nodes.filter(|&id| is_read[id] || flat.node(id).op() != "_Arg") {
            let part = members.entry(devices[placement[id]].name.task_name()).or_default();
            ids[id] = part.len();
            part.push(id);
        }
        let moved = |edge: &Edge| Edge { node: ids[edge.node], ..*edge };
        let part = |(task, members): (DeviceName, Vec<NodeId>)| {
            let vertex = |&id: &NodeId| {
                let Vertex { mut node, inputs, controls } = flat.vertices[id].clone();
                Arc::make_mut(&mut node).device = devices[placement[id]].name.to_string();
                let controls = controls.iter().map(|&id| ids[id]).collect();
                Vertex { node, inputs: inputs.iter().map(moved).collect(), controls }
            };
            let is_here = |edge: &Edge| devices[placement[edge.node]].name.has_task_of(&task);
            let results = flat.fetches.iter().enumerate().filter(|(_, edge)| is_here(edge));
            Part {
                vertices: members.iter().map(vertex).collect(),
                devices: members.iter().map(|&id| devices[placement[id]].clone()).collect(),
                args: (0..members.len())
                    .filter(|&at| flat.node(members[at]).op() == "_Arg")
                    .collect(),
                results: results.map(|(position, edge)| (position, moved(edge))).collect(),
                task,
            }
        };
        members.into_iter().map(part).collect()
    }
}

/// The attributes by which a `_Send` and a `_Recv` find each other.
pub fn address(source: &KnownDevice, target: &DeviceName, name: &str) -> [(&'static str, Attr); 4] {
    [
        ("send_device", Attr::String(source.name.to_string().into())),
        ("send_device_incarnation", Attr::Int(source.incarnation as i64)),
        ("recv_device", Attr::String(target.to_string().into())),
        ("tensor_name", Attr::String(name.to_owned().into())),
    ]
}
