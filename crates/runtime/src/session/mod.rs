//! A graph with its state: variables, plans, threads and spare memory.

mod compiled;
mod devices;
mod master;
mod metadata;
mod obstacles;
mod options;
mod partial;
mod plans;
mod prepared;
mod rewriting;
mod running;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use compiled::Compiled;
pub use master::Master;
pub use obstacles::Obstacle;
pub use options::{RunOptions, SessionOptions};
use parking_lot::{Mutex, RwLock};
use partial::PartialRuns;
pub use prepared::Prepared;
use running::Desk;
use weir_core::{Inside, Result, Sandbox, bail};
use weir_graph::{Edge, Graph, Node, NodeId};
use weir_op::{Device, Registry, Resources, Task};

/// Whether each session of the process is closed.
static SESSIONS: Mutex<Vec<Weak<AtomicBool>>> = Mutex::new(Vec::new());

/// A graph that may grow while sessions use it.
pub type SharedGraph = Arc<RwLock<Graph>>;

/// What one run is given and what it must do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    pub feeds: &'a [Edge],
    pub fetches: &'a [Edge],
    /// Nodes that run for their effects.
    pub targets: &'a [NodeId],
}

/// Many threads may run one session at once.
pub struct Session {
    graph: SharedGraph,
    registry: &'static Registry,
    options: SessionOptions,
    task: Arc<Task>,
    /// Whether the task's resources end with the session.
    owns_task: bool,
    /// The task's devices, which share their resources.
    devices: Vec<Arc<Device>>,
    /// Most recently used last.
    plans: Mutex<Vec<Arc<Compiled>>>,
    /// What a run uses if no other has it, which takes one lock and not two.
    first_desk: Mutex<Desk>,
    /// What runs beside that one have left for the next ones.
    desks: Mutex<Vec<Desk>>,
    enforced: Vec<Edge>,
    partial_runs: Mutex<PartialRuns>,
    is_closed: Arc<AtomicBool>,
    /// Where an untrusted session plans and runs.
    sandbox: Option<Sandbox>,
}

impl Session {
    /// A session that is made in a sandbox stays in it.
    pub fn new(graph: SharedGraph, registry: &'static Registry, options: &SessionOptions) -> Self {
        let resources = Arc::<Resources>::default();
        let task = Arc::new(options.task(|| resources.clone()));
        let mut session = Self::within(task, graph, registry, options);
        session.owns_task = true;
        let mut sessions = SESSIONS.lock();
        if sessions.len() == sessions.capacity() {
            sessions.retain(|session| session.strong_count() > 0);
        }
        sessions.push(Arc::downgrade(&session.is_closed));
        session
    }

    /// A session on the devices of a task that others use too.
    pub fn within(
        task: Arc<Task>,
        graph: SharedGraph,
        registry: &'static Registry,
        options: &SessionOptions,
    ) -> Self {
        Self {
            graph,
            registry,
            options: options.clone(),
            devices: task.devices(),
            task,
            owns_task: false,
            plans: Mutex::default(),
            first_desk: Mutex::default(),
            desks: Mutex::default(),
            enforced: Vec::new(),
            partial_runs: Mutex::default(),
            is_closed: Arc::default(),
            sandbox: Sandbox::current()
                .or_else(|| options.memory_budget.map(|budget| Sandbox::new(budget, None))),
        }
    }

    pub fn graph(&self) -> &SharedGraph {
        &self.graph
    }

    pub fn devices(&self) -> Result<Vec<Arc<Device>>> {
        self.master().map_or_else(|| Ok(self.devices.clone()), |it| it.devices(&self.graph))
    }

    /// Hands a master the nodes that have been added, as the next run would.
    pub fn extend(&self) -> Result<()> {
        self.master().map_or(Ok(()), |master| master.extend(&self.graph))
    }

    #[inline]
    fn master(&self) -> Option<&dyn Master> {
        self.options.master.as_deref()
    }

    /// Makes runs refuse feeds for `edges` that do not have the declared shape. Elsewhere they are
    /// tried, as in TensorFlow, because programs rely on that.
    pub fn enforce_shapes(&mut self, edges: impl IntoIterator<Item = Edge>) {
        self.enforced.extend(edges);
    }

    /// Stops the runs in flight at their next step, and refuses later ones.
    pub fn close(&self) -> Result<()> {
        self.is_closed.store(true, Ordering::Relaxed);
        self.master().map_or(Ok(()), Master::close)
    }

    /// Closes every session of the process.
    pub fn close_all() {
        let sessions = std::mem::take(&mut *SESSIONS.lock());
        sessions
            .iter()
            .filter_map(Weak::upgrade)
            .for_each(|flag| flag.store(true, Ordering::Relaxed));
    }

    fn check_open(&self) -> Result<()> {
        if self.is_closed.load(Ordering::Relaxed) {
            bail!(Cancelled, "Session has been closed");
        }
        Ok(())
    }

    /// Everything that may run a kernel holds one. So does planning, which folds constants.
    #[inline]
    fn confine(&self) -> Option<Inside> {
        self.sandbox.as_ref().map(Sandbox::enter)
    }

    fn place(&self, node: &Node) -> Result<usize> {
        devices::place(&self.devices, node, self.options.places_softly)
    }
}

/// An iterator's threads hold their device, which holds the iterator.
impl Drop for Session {
    fn drop(&mut self) {
        if self.owns_task {
            self.devices.iter().for_each(|device| device.resources.clear());
        }
    }
}
