//! Runs whose feeds and fetches come in several requests. The parts start with the first, and wait
//! on their workers for the feeds of the later ones.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_core::{Result, bail, ensure, error};
use weir_graph::Edge;
use weir_proto::TensorProto;
use weir_rpc::shielded;
use weir_runtime::{Request, RunOptions, needed_nodes};

use super::parts::{Round, Run};
use super::session::{MasterSession, Plan, Wiring, edges};
use crate::ids::fresh_handle;

pub struct PartialRun {
    plan: Arc<Plan>,
    run: Run,
    feeds: Vec<Edge>,
    fetches: Vec<Edge>,
    /// For each feed and then each fetch, whether a request has had it.
    is_done: Mutex<Vec<bool>>,
}

impl MasterSession {
    pub async fn start_partial_run(self: &Arc<Self>, wiring: Wiring) -> Result<String> {
        let (plan, handle) = (self.plan(&wiring).await?, fresh_handle());
        shielded(|| {
            let graph = &self.state.read().graph;
            let (feeds, fetches) = (edges(graph, &wiring.feeds)?, edges(graph, &wiring.fetches)?);
            let (run, is_done) =
                (plan.parts.start(), vec![false; feeds.len() + fetches.len()].into());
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
        let (is_fed, is_fetched) = is_done.split_at_mut(run.feeds.len());
        let claim = |all: &[Edge], is_done: &mut [bool], name: &String| {
            let edge = graph.find_output(name)?;
            let position = (0..all.len()).find(|&at| all[at] == edge && !is_done[at]);
            let spent =
                || error!(InvalidArgument, "'{name}' was not in the setup, or has been used");
            position.inspect(|&at| is_done[at] = true).ok_or_else(spent)
        };
        let mut round =
            Round { values: vec![None; run.feeds.len()], is_partial: true, ..Round::default() };
        for (name, value) in wiring.feeds.iter().zip(values) {
            let position = claim(&run.feeds, is_fed, name)?;
            run.plan.check_feed(position, &value)?;
            round.values[position] = Some(value);
        }
        for name in &wiring.fetches {
            let position = claim(&run.fetches, is_fetched, name)?;
            let fetches = &run.fetches[position..=position];
            let needed = needed_nodes(
                graph.vertices(),
                &Request { feeds: &run.feeds, fetches, targets: &[] },
            );
            let mut inputs =
                needed.iter().flat_map(|&id| &graph.vertices()[id].inputs).chain(fetches);
            let is_late = |edge: &Edge| {
                run.feeds.iter().zip(&*is_fed).any(|(feed, &is_fed)| feed == edge && !is_fed)
            };
            ensure!(!inputs.any(is_late), "fetch '{name}' can't be computed from the feeds so far");
            round.wanted.push(position);
        }
        round.is_last = is_done.iter().all(|&is_done| is_done);
        *kept = is_done;
        Ok(round)
    }
}
