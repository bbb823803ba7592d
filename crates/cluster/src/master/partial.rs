//! Runs whose feeds and fetches come in several requests. The parts start with the first, and wait
//! on their workers for the feeds of the later ones.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{Result, bail, error};
use weir_graph::{Edge, Graph};
use weir_proto::TensorProto;
use weir_rpc::shielded;
use weir_runtime::{Request, RunOptions, needed_nodes};

use super::parts::{Round, Run};
use super::session::{MasterSession, Plan, Wiring, edges};
use crate::ids::fresh_handle;

pub struct PartialRun {
    plan: Arc<Plan>,
    run: Run,
    feeds: Listed,
    fetches: Listed,
    /// For each feed and then each fetch, whether a request has had it.
    is_done: Mutex<Vec<bool>>,
}

/// The feeds or the fetches of a setup, which may name a tensor several times.
struct Listed {
    edges: Vec<Edge>,
    positions: FxHashMap<Edge, Vec<usize>>,
}

impl Listed {
    fn new(edges: Vec<Edge>) -> Self {
        let mut positions = FxHashMap::<Edge, Vec<usize>>::default();
        for (position, &edge) in edges.iter().enumerate() {
            positions.entry(edge).or_default().push(position);
        }
        Self { edges, positions }
    }

    /// Marks as done the first position of `name` that is not, and gives it.
    fn claim(&self, graph: &Graph, name: &str, is_done: &mut [bool]) -> Result<usize> {
        let edge = graph.find_output(name)?;
        let position =
            self.positions.get(&edge).into_iter().flatten().copied().find(|&at| !is_done[at]);
        let spent = || error!(InvalidArgument, "'{name}' was not in the setup, or has been used");
        position.inspect(|&at| is_done[at] = true).ok_or_else(spent)
    }
}

impl MasterSession {
    pub async fn start_partial_run(self: &Arc<Self>, wiring: Wiring) -> Result<String> {
        let (plan, handle) = (self.plan(&wiring).await?, fresh_handle());
        shielded(|| {
            let graph = &self.state.read().graph;
            let (feeds, fetches) = (edges(graph, &wiring.feeds)?, edges(graph, &wiring.fetches)?);
            let (run, is_done) =
                (plan.parts.start(), vec![false; feeds.len() + fetches.len()].into());
            let (feeds, fetches) = (Listed::new(feeds), Listed::new(fetches));
            let run = PartialRun { plan, run, feeds, fetches, is_done };
            self.partial_runs.lock().insert(handle.clone(), Arc::new(run));
            Ok(handle)
        })
    }

    /// A refused request changes nothing, but an op that fails ends the run.
    pub async fn continue_partial_run(
        &self,
        handle: &str,
        wiring: &Wiring,
        values: Vec<TensorProto>,
    ) -> Result<Vec<TensorProto>> {
        let Some(partial) = shielded(|| self.partial_runs.lock().get(handle).cloned()) else {
            bail!(
                InvalidArgument,
                "Must run 'setup' before performing partial runs: '{handle}' is not open"
            );
        };
        let round = shielded(|| self.next_round(&partial, wiring, values))?;
        let is_last = round.is_last;
        let outcome = self.bounded(&RunOptions::default(), partial.run.advance(round)).await;
        if is_last || outcome.is_err() {
            shielded(|| self.partial_runs.lock().remove(handle));
        }
        Ok(outcome?.0)
    }

    fn next_round(
        &self,
        run: &PartialRun,
        wiring: &Wiring,
        values: Vec<TensorProto>,
    ) -> Result<Round> {
        let (state, mut kept) = (self.state.read(), run.is_done.lock());
        let (graph, mut is_done) = (&state.graph, kept.clone());
        let feeds = &run.feeds.edges[..];
        let (is_fed, is_fetched) = is_done.split_at_mut(feeds.len());
        let mut round =
            Round { values: vec![None; feeds.len()], is_partial: true, ..Round::default() };
        for (name, value) in wiring.feeds.iter().zip(values) {
            let position = run.feeds.claim(graph, name, is_fed)?;
            run.plan.check_feed(position, &value)?;
            round.values[position] = Some(value);
        }
        for name in &wiring.fetches {
            round.wanted.push(run.fetches.claim(graph, name, is_fetched)?);
        }

        let late: FxHashSet<Edge> =
            (0..feeds.len()).filter(|&at| !is_fed[at]).map(|at| feeds[at]).collect();
        let needs_late_feed = |fetches: &[Edge]| {
            let needed = needed_nodes(graph.vertices(), &Request { feeds, fetches, targets: &[] });
            let mut inputs =
                needed.iter().flat_map(|&id| &graph.vertices()[id].inputs).chain(fetches);
            inputs.any(|edge| late.contains(edge))
        };
        // One walk serves all fetches. Only a refusal takes more, to name the first that must wait.
        let fetches = Vec::from_iter(round.wanted.iter().map(|&at| run.fetches.edges[at]));
        if needs_late_feed(&fetches) {
            let indices = Vec::from_iter(0..fetches.len());
            let first = indices.partition_point(|&at| !needs_late_feed(&fetches[..=at]));
            let name = &wiring.fetches[first];
            bail!(InvalidArgument, "fetch '{name}' can't be computed from the feeds so far");
        }
        round.is_last = is_done.iter().all(|&is_done| is_done);
        *kept = is_done;
        Ok(round)
    }
}
