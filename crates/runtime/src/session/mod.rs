//! A graph with its state: variables, plans, threads and spare memory.

mod compiled;
mod options;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use compiled::{Compiled, Effort};
pub use options::{RunOptions, SessionOptions};
use parking_lot::{Mutex, RwLock};
use weir_core::{Arena, Error, Result, Tensor, bail};
use weir_graph::{Edge, Graph, NodeId};
use weir_kernels::{FloatMode, Pool, available_cores};
use weir_op::{Context, Registry, Resources, Value};

use crate::Trace;
use crate::executor::Executor;

/// How many plans a session keeps. The one unused for longest goes first.
const MAX_PLANS: usize = 256;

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
    pool: Arc<Pool>,
    resources: Resources,
    /// Most recently used last.
    plans: Mutex<Vec<Arc<Compiled>>>,
    /// What finished runs left for the next ones.
    workspaces: Mutex<Vec<Workspace>>,
    enforced: Vec<Edge>,
    is_closed: AtomicBool,
}

#[derive(Default)]
struct Workspace {
    arena: Arena,
    slots: Vec<Value>,
}

impl Session {
    pub fn new(graph: SharedGraph, registry: &'static Registry, options: &SessionOptions) -> Self {
        Self {
            graph,
            registry,
            options: options.clone(),
            pool: pool(options.threads),
            resources: Resources::default(),
            plans: Mutex::default(),
            workspaces: Mutex::default(),
            enforced: Vec::new(),
            is_closed: AtomicBool::new(false),
        }
    }

    pub fn graph(&self) -> &SharedGraph {
        &self.graph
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
        self.run_with(request, values, options, None, |effort| self.cached(request, effort))
    }

    /// Like [`Self::run`], and times each step.
    pub fn run_traced(
        &self,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
        trace: &mut Trace,
    ) -> Result<Vec<Tensor>> {
        self.run_with(request, values, options, Some(trace), |effort| self.cached(request, effort))
    }

    /// Like [`Self::run`], for a request that will not come again and so is not worth optimizing.
    pub fn run_once(
        &self,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
    ) -> Result<Vec<Tensor>> {
        let compiled = Compiled::new(&self.graph.read(), self.registry, request, Effort::Plain)?;
        let compiled = Arc::new(compiled);
        self.run_with(request, values, options, None, |_| Ok(compiled.clone()))
    }

    /// Stops the runs in flight at their next step, and refuses later ones.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
    }

    fn run_with(
        &self,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
        trace: Option<&mut Trace>,
        compile: impl Fn(Effort) -> Result<Arc<Compiled>>,
    ) -> Result<Vec<Tensor>> {
        if self.is_closed.load(Ordering::Relaxed) {
            bail!(Cancelled, "the session has been closed");
        }
        if request.fetches.is_empty() && request.targets.is_empty() {
            bail!(InvalidArgument, "Must specify at least one target to fetch or execute");
        }
        let _mode = FloatMode::enter();
        let effort = |wanted| if self.options.optimize { wanted } else { Effort::Plain };
        let compiled = compile(effort(Effort::DeclaredShapes))?;
        let misfits = compiled.misfits(values)?;
        let Some((_, suspect)) = misfits.first() else {
            return self.execute(&compiled, values, options, trace);
        };
        if let Some((_, error)) = misfits.iter().find(|(edge, _)| self.enforced.contains(edge)) {
            return Err(error.clone());
        }
        self.execute(&*compile(effort(Effort::AnyShape))?, values, options, trace)
            .map_err(|error| Error::new(error.code(), format_args!("{suspect}: {error}")))
    }

    fn cached(&self, request: &Request<'_>, effort: Effort) -> Result<Arc<Compiled>> {
        let find = |plans: &mut Vec<Arc<Compiled>>| {
            let index = plans.iter().rposition(|plan| plan.serves(request, effort))?;
            plans[index..].rotate_left(1);
            plans.last().cloned()
        };
        if let Some(compiled) = find(&mut self.plans.lock()) {
            return Ok(compiled);
        }
        // Planning takes a while, during which other requests go on running.
        let compiled = Arc::new(Compiled::new(&self.graph.read(), self.registry, request, effort)?);
        let mut plans = self.plans.lock();
        Ok(find(&mut plans).unwrap_or_else(|| {
            if plans.len() == MAX_PLANS {
                plans.remove(0);
            }
            plans.push(compiled.clone());
            compiled
        }))
    }

    fn execute(
        &self,
        compiled: &Compiled,
        values: &[Tensor],
        options: &RunOptions,
        trace: Option<&mut Trace>,
    ) -> Result<Vec<Tensor>> {
        let mut workspace = self.workspaces.lock().pop().unwrap_or_default();
        workspace.slots.extend(values.iter().cloned().map(Value::Host));
        let timeout = options.timeout.or(self.options.timeout);
        let mut executor = Executor {
            context: Context::new(&self.pool, &self.resources, &mut workspace.arena),
            callees: &|function| compiled.callee(function),
            is_cancelled: &self.is_closed,
            deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            trace,
        };
        let results = executor.run(&compiled.plan, &mut workspace.slots);
        self.workspaces.lock().push(workspace);
        compiled.fetched(results?)
    }
}

/// Sessions that ask for every core share one pool, which ends with the last of them.
fn pool(threads: usize) -> Arc<Pool> {
    static WHOLE_MACHINE: Mutex<Weak<Pool>> = Mutex::new(Weak::new());
    if threads > 0 {
        return Arc::new(Pool::new(threads));
    }
    let mut shared = WHOLE_MACHINE.lock();
    shared.upgrade().unwrap_or_else(|| {
        let pool = Arc::new(Pool::new(available_cores()));
        *shared = Arc::downgrade(&pool);
        pool
    })
}
