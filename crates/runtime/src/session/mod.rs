//! A graph with its state: variables, plans, threads and spare memory.

mod compiled;
mod devices;
mod master;
mod metadata;
mod obstacles;
mod options;
mod partial;
mod prepared;
mod rewriting;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use compiled::{Compiled, Effort};
pub use master::Master;
pub use obstacles::Obstacle;
pub use options::{RunOptions, SessionOptions};
use parking_lot::{Mutex, RwLock};
use partial::PartialRuns;
pub use prepared::Prepared;
use weir_core::{Arena, Code, Error, Inside, Result, Sandbox, Tensor, bail, log};
use weir_graph::{Edge, Graph, Node, NodeId, edits_so_far};
use weir_kernels::FloatMode;
use weir_op::rendezvous::{Mailbox, Rendezvous};
use weir_op::{Context, Device, Interruptions, Registry, Resources, Task, Value};

use crate::Trace;
use crate::callable::Callees;
use crate::executor::{Executor, collected, fetched};
use crate::lower::needed_nodes;
use crate::plan::Plan;

/// How many plans a session keeps. The one unused for longest goes first.
const MAX_PLANS: usize = 256;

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

#[derive(Default)]
struct Workspace {
    arena: Arena,
    slots: Vec<Value>,
}

/// What a caller keeps from one run for its next.
#[derive(Default)]
struct Desk {
    workspace: Workspace,
    /// Most callers repeat one request. This spares them the shared list of plans, and the graph's
    /// lock for as long as the count of edits stays the same.
    latest: Option<(Arc<Compiled>, u64)>,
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

    /// Gives the fetched tensors. `values` holds a tensor for each feed.
    pub fn run(
        &self,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
    ) -> Result<Vec<Tensor>> {
        collected(|receive| self.run_into(request, values, options, receive))
    }

    /// Like [`Self::run`], but hands the tensors to `receive`. It may fail after some of them.
    #[inline]
    pub fn run_into(
        &self,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
        receive: impl FnMut(Tensor) -> Result<()>,
    ) -> Result<()> {
        self.run_with(request, values, options, None, receive)
    }

    /// Like [`Self::run`], and times each step.
    pub fn run_traced(
        &self,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
        trace: &mut Trace,
    ) -> Result<Vec<Tensor>> {
        collected(|receive| self.run_with(request, values, options, Some(trace), receive))
    }

    /// Like [`Self::run`], for a request that will not come again and so is not worth optimizing.
    pub fn run_once(
        &self,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
    ) -> Result<Vec<Tensor>> {
        self.check_open()?;
        if self.master().is_some() {
            return self.run(request, values, options);
        }
        let _mode = FloatMode::enter();
        let compiled = self.compile(request, Effort::Plain, &[])?;
        let (values, suspect) = self.inspect(&compiled, values)?;
        let outputs = self.at_desk(|Desk { workspace, .. }| {
            collected(|receive| self.follow(&compiled, &values, options, workspace, None, receive))
        });
        outputs.map_err(|error| blame(suspect, error))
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

    fn compile(
        &self,
        request: &Request<'_>,
        effort: Effort,
        examples: &[Tensor],
    ) -> Result<Compiled> {
        let (start, graph, _inside) = (Instant::now(), self.graph.read(), self.confine());
        let compiler = self.options.compiler.as_ref();
        let compiled = Compiled::new(&graph, self.registry, compiler, request, effort, examples)?;
        for id in needed_nodes(graph.vertices(), request) {
            self.place(&graph.vertices()[id].node)?;
        }
        drop(graph);
        let steps = compiled.plan.instructions.len() - 1;
        log!(Info, "planned a run of {steps} steps in {:.1?}", start.elapsed());
        Ok(compiled)
    }

    #[inline]
    fn run_with(
        &self,
        request: &Request<'_>,
        given: &[Tensor],
        options: &RunOptions,
        trace: Option<&mut Trace>,
        receive: impl FnMut(Tensor) -> Result<()>,
    ) -> Result<()> {
        self.check_open()?;
        if let Some(master) = self.master() {
            let (outputs, _) = master.run(&self.graph, request, given, options, None)?;
            return outputs.into_iter().try_for_each(receive);
        }
        let _mode = FloatMode::enter();
        self.at_desk(|Desk { workspace, latest }| {
            let (usual, edits) = (self.effort(Effort::DeclaredShapes), edits_so_far());
            let mut compiled = match latest {
                Some((latest, then)) if *then == edits && latest.serves(request, usual) => &*latest,
                _ => &latest.insert((self.cached(request, usual)?, edits)).0,
            };
            let (mut values, mut suspect, checked, lenient);
            (values, suspect) = (given, None);
            if !compiled.admits(given) {
                (checked, suspect) = self.inspect(compiled, given)?;
                values = &checked;
            }
            if suspect.is_some() {
                lenient = self.cached(request, self.effort(Effort::AnyShape))?;
                compiled = &lenient;
            }
            self.follow(compiled, values, options, workspace, trace, receive)
                .map_err(|error| blame(suspect, error))
        })
    }

    #[inline]
    fn effort(&self, wanted: Effort) -> Effort {
        if self.options.optimize { wanted } else { Effort::Plain }
    }

    /// The values to feed, and what is wrong with the first whose shape is not the declared one,
    /// but may be tried.
    fn inspect(
        &self,
        compiled: &Compiled,
        values: &[Tensor],
    ) -> Result<(Vec<Tensor>, Option<Error>)> {
        let (values, misfits) = compiled.misfits(values)?;
        match misfits.iter().find(|(edge, _)| self.enforced.contains(edge)) {
            Some((_, error)) => Err(error.clone()),
            None => Ok((values, misfits.into_iter().next().map(|(_, error)| error))),
        }
    }

    fn cached(&self, request: &Request<'_>, effort: Effort) -> Result<Arc<Compiled>> {
        let revision = self.graph.read().revision();
        let find = |plans: &mut Vec<Arc<Compiled>>| {
            let fits =
                |plan: &Arc<Compiled>| plan.revision == revision && plan.serves(request, effort);
            let index = plans.iter().rposition(fits)?;
            plans[index..].rotate_left(1);
            plans.last().cloned()
        };
        if let Some(compiled) = find(&mut self.plans.lock()) {
            return Ok(compiled);
        }
        // Planning takes a while, during which other requests go on running.
        let compiled = Arc::new(self.compile(request, effort, &[])?);
        let mut plans = self.plans.lock();
        Ok(find(&mut plans).unwrap_or_else(|| {
            if plans.len() == MAX_PLANS {
                plans.remove(0);
            }
            plans.push(compiled.clone());
            compiled
        }))
    }

    #[inline]
    fn at_desk<R>(&self, work: impl FnOnce(&mut Desk) -> R) -> R {
        let (mut first, mut spare) = (self.first_desk.try_lock(), None);
        let result = work(match &mut first {
            Some(desk) => desk,
            None => spare.insert(self.desks.lock().pop().unwrap_or_default()),
        });
        if let Some(desk) = spare {
            self.desks.lock().push(desk);
        }
        result
    }

    /// Runs the plan of `compiled`, and hands `receive` the fetched tensors.
    #[inline]
    fn follow(
        &self,
        compiled: &Compiled,
        values: &[Tensor],
        options: &RunOptions,
        workspace: &mut Workspace,
        trace: Option<&mut Trace>,
        receive: impl FnMut(Tensor) -> Result<()>,
    ) -> Result<()> {
        let run = Run { callees: &compiled.callees, plan: &compiled.plan, values, options };
        let take = |results: &mut _| fetched(results, &compiled.fetched_nodes, receive);
        self.execute(run, workspace, trace, take)
    }

    #[inline]
    fn execute<R>(
        &self,
        Run { callees, plan, values, options }: Run<'_>,
        Workspace { arena, slots }: &mut Workspace,
        trace: Option<&mut Trace>,
        take: impl FnOnce(&mut [Value]) -> Result<R>,
    ) -> Result<R> {
        let _inside = self.confine();
        values.iter().for_each(|value| slots.push(Value::Host(value.clone())));
        let timeout = options.timeout.or(self.options.timeout);
        let (step, own) = (options.rendezvous.as_deref(), plan.sends.then(Box::<Mailbox>::default));
        let interruptions = Interruptions {
            is_cancelled: Some(step.map_or(&*self.is_closed, Rendezvous::cancellation)),
            deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        };
        let mut context = Context::new(&self.task, &self.devices[0], interruptions, arena);
        context.rendezvous = step.or(own.as_deref().map(|own| own as _));
        let outcome = Executor { context: &context, callees, trace }.run(plan, slots, take);
        if outcome.as_ref().is_err_and(|error| error.code() == Code::ResourceExhausted) {
            // Others may need the memory, and a next run must not start over its budget.
            *arena = Arena::default();
        }
        outcome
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

struct Run<'a> {
    callees: &'a Callees,
    plan: &'a Plan,
    values: &'a [Tensor],
    options: &'a RunOptions,
}

/// Puts a feed's strange shape first, as the likely cause of `error`.
fn blame(suspect: Option<Error>, error: Error) -> Error {
    match suspect {
        Some(suspect) => Error::new(error.code(), format_args!("{suspect}: {error}")),
        None => error,
    }
}
