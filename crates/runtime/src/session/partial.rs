//! Runs whose feeds and fetches come in several calls. Each node runs once.

use std::mem;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{Result, Tensor, bail, ensure};
use weir_graph::{Edge, Graph};
use weir_kernels::FloatMode;

use super::compiled::{Compiled, Effort, checked_feed};
use super::running::Run;
use super::{Request, RunOptions, Session};
use crate::executor::{collected, fetched};
use crate::lower::{Lowering, Progress};
use crate::plan::Plan;

#[derive(Default)]
pub(super) struct PartialRuns {
    started: u64,
    open: FxHashMap<String, Arc<Mutex<PartialRun>>>,
}

struct PartialRun {
    /// Checked the request, and plans the functions that are called at run time.
    whole: Compiled,
    revision: u64,
    progress: Progress,
    unfetched: FxHashSet<Edge>,
}

impl Session {
    /// Gives the name by which to continue the run. It ends when all has been fed and fetched.
    pub fn start_partial_run(&self, request: &Request<'_>) -> Result<String> {
        self.check_open()?;
        if let Some(master) = self.master() {
            return master.start_partial_run(&self.graph, request);
        }
        let whole = self.compile(request, Effort::Plain, &[])?;
        let graph = self.graph.read();
        let (progress, revision) = (Progress::new(graph.vertices(), request)?, graph.revision());
        let run = PartialRun {
            whole,
            revision,
            progress,
            unfetched: request.fetches.iter().copied().collect(),
        };
        let mut runs = self.partial_runs.lock();
        runs.started += 1;
        let name = format!("partial run {}", runs.started);
        runs.open.insert(name.clone(), Arc::new(Mutex::new(run)));
        Ok(name)
    }

    /// The targets run as soon as they can, so those of `request` do not matter. A refused call
    /// changes nothing, but an op that fails ends the run.
    pub fn continue_partial_run(
        &self,
        name: &str,
        request: &Request<'_>,
        values: &[Tensor],
    ) -> Result<Vec<Tensor>> {
        self.check_open()?;
        if let Some(master) = self.master() {
            let options = RunOptions::default();
            return Ok(master.run(&self.graph, request, values, &options, Some(name))?.0);
        }
        let Some(run) = self.partial_runs.lock().open.get(name).cloned() else {
            bail!(
                InvalidArgument,
                "Must run 'setup' before performing partial runs: '{name}' is not open"
            );
        };
        let (mut run, _mode, graph) = (run.lock(), FloatMode::enter(), self.graph.read());
        let _inside = self.confine();
        let tensors = run.check(&graph, request, values)?;
        run.progress.feeds.extend(request.feeds.iter().copied().zip(tensors.into_iter().map(Some)));
        let lowering = Lowering::new(self.registry, graph.library(), false);
        let lowered = lowering.part(graph.vertices(), &run.progress, request.fetches);
        let (program, part) = lowered.inspect_err(|_| {
            run.progress.feeds.extend(request.feeds.iter().map(|&edge| (edge, None)));
        })?;
        let nodes: Vec<_> =
            request.fetches.iter().map(|edge| graph.vertices()[edge.node].node.clone()).collect();
        drop(graph);

        let results = Plan::new(&program, &run.whole.callees).and_then(|plan| {
            let (callees, options) = (&run.whole.callees, &RunOptions::default());
            let run = Run { callees, plan: &plan, values: &[], options };
            let take = |results: &mut [_]| Ok(Vec::from_iter(results.iter_mut().map(mem::take)));
            self.at_desk(|desk| self.execute(run, &mut desk.workspace, None, take))
        });
        request.fetches.iter().for_each(|edge| _ = run.unfetched.remove(edge));
        if results.is_err()
            || run.unfetched.is_empty() && run.progress.feeds.values().all(Option::is_some)
        {
            self.partial_runs.lock().open.remove(name);
        }
        let mut results = results?;
        run.progress.advance(part, results.drain(nodes.len()..));
        collected(|receive| fetched(&mut results, &nodes, receive))
    }
}

impl PartialRun {
    /// Gives the fed tensors in a form that can be kept.
    fn check(
        &self,
        graph: &Graph,
        request: &Request<'_>,
        values: &[Tensor],
    ) -> Result<Vec<Tensor>> {
        if graph.revision() != self.revision {
            bail!(FailedPrecondition, "the graph was edited during a partial run");
        }
        ensure!(values.len() == request.feeds.len(), "each feed needs one value");
        let name = |edge: &Edge| {
            graph.vertex(edge.node).map(|vertex| format!("'{}:{}'", vertex.node.name, edge.index))
        };
        let (mut seen, mut tensors) = (FxHashSet::default(), Vec::new());
        for (edge, value) in request.feeds.iter().zip(values) {
            let Some(earlier) = self.progress.feeds.get(edge) else {
                bail!(InvalidArgument, "feed {} was not specified in the setup", name(edge)?);
            };
            ensure!(
                earlier.is_none() && seen.insert(edge),
                "feed {} has already been fed",
                name(edge)?
            );
            let node = &graph.vertex(edge.node)?.node;
            tensors.push(checked_feed(node, edge.index, value)?.into_private()?);
        }
        for edge in request.fetches {
            let is_due = self.unfetched.contains(edge);
            ensure!(
                is_due,
                "fetch {} was not specified in the setup, or has already been fetched",
                name(edge)?
            );
        }
        Ok(tensors)
    }
}
