//! The parts of one request, which their workers have registered.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{Bytes, DeviceName, Result, error};
use weir_proto::{StepStats, TensorProto};
use weir_rpc::wire::*;
use weir_rpc::{Reply, Request, all};

use crate::host::Host;
use crate::ids::fresh_id;
use crate::split::{GraphPart, Port};
use crate::tensors::by_name;
use crate::view::View;
use crate::worker::{self, stored_error};

/// The fetched tensors, and the times of the steps if they were asked for.
pub type Fetched = (Vec<TensorProto>, Option<StepStats>);

/// Dropping it deregisters them.
pub struct Parts {
    view: Arc<View>,
    /// Each with its graph's handle.
    parts: Vec<(GraphPart, String)>,
}

/// One run of some [`Parts`]. Dropping it frees what the workers hold for it, and ends what waits.
pub struct Run {
    parts: Arc<Parts>,
    step_id: i64,
}

/// What one round of requests sends and asks for. A whole run has only one.
#[derive(Default)]
pub struct Round {
    /// By position among the feeds.
    pub values: Vec<Option<TensorProto>>,
    /// Positions among the fetches, each at most once.
    pub wanted: Vec<usize>,
    pub is_partial: bool,
    pub is_last: bool,
    pub traces: bool,
}

/// Calls the worker of `task`. That of this very server is `own`, which needs no network.
pub fn ask<R: Request, F: Future<Output = Reply<R::Response>> + Send>(
    view: &View,
    task: &DeviceName,
    own: fn(Arc<Host>, R) -> F,
    request: R,
) -> impl Future<Output = Reply<R::Response>> + Send + use<R, F> {
    let (host, peer) = (view.host.clone(), (!view.is_own(task)).then(|| view.peer(task)));
    async move {
        match peer {
            Some(peer) => peer?.call(request).await,
            None => own(host, request).await,
        }
    }
}

impl Parts {
    pub async fn register(
        view: Arc<View>,
        mut parts: Vec<GraphPart>,
        config: Bytes,
    ) -> Result<Arc<Self>> {
        // TensorFlow's workers run collective ops only in graphs that have a key.
        let collective_graph_key = parts.iter().any(|part| part.has_collectives).into();
        let register = |part: &mut GraphPart| {
            let request = RegisterGraphRequest {
                session_handle: view.session.clone(),
                create_worker_session_called: !view.session.is_empty(),
                graph_def: std::mem::take(&mut part.graph_def),
                collective_graph_key,
                config_proto: config.clone(),
                ..Default::default()
            };
            ask(&view, &part.task, worker::register, request)
        };
        let calls = parts.iter_mut().map(register).collect();
        let handles = all(calls).await?.into_iter().map(|response| response.graph_handle);
        Ok(Arc::new(Self { parts: parts.into_iter().zip(handles).collect(), view }))
    }

    pub fn start(self: &Arc<Self>) -> Run {
        Run { parts: self.clone(), step_id: fresh_id() }
    }

    /// Runs them to their end, and gives all `fetch_count` fetches.
    pub async fn run(
        self: Arc<Self>,
        values: Vec<TensorProto>,
        fetch_count: usize,
        traces: bool,
    ) -> Result<Fetched> {
        let (values, wanted) = (values.into_iter().map(Some).collect(), (0..fetch_count).collect());
        self.start().advance(Round { values, wanted, traces, ..Round::default() }).await
    }

    /// Tells each worker something, and waits for none.
    fn tell<R: Request, F: Future<Output = Reply<R::Response>> + Send + 'static>(
        &self,
        own: fn(Arc<Host>, R) -> F,
        request: impl Fn(&str) -> R,
    ) {
        for (part, handle) in &self.parts {
            let call = ask(&self.view, &part.task, own, request(handle));
            self.view.host.reactor.spawn(async { _ = call.await });
        }
    }
}

impl Run {
    pub async fn advance(&self, round: Round) -> Result<Fetched> {
        let Parts { view, parts } = &*self.parts;
        let wanted: FxHashSet<usize> = round.wanted.iter().copied().collect();
        let run = |(part, handle): &(GraphPart, String)| {
            let sent = part.feeds.iter().filter_map(|port| {
                let tensor = round.values.get(port.position)?.clone()?;
                Some(NamedTensor { name: port.key.clone(), tensor: Some(tensor) })
            });
            let asked = part.fetches.iter().filter(|port| wanted.contains(&port.position));
            let request = RunGraphRequest {
                session_handle: view.session.clone(),
                create_worker_session_called: !view.session.is_empty(),
                graph_handle: handle.clone(),
                step_id: self.step_id,
                send: sent.collect(),
                recv_key: asked.map(|port| port.key.clone()).collect(),
                exec_opts: Some(ExecutorOptions { record_timeline: round.traces }),
                is_partial: round.is_partial,
                is_last_partial_run: round.is_last,
                store_errors_in_response_body: true,
                request_id: fresh_id(),
            };
            let call = ask(view, &part.task, worker::run, request);
            async {
                let response = call.await?;
                stored_error(response.status_code, &response.status_error_message)?;
                Ok(response)
            }
        };
        let responses = all(parts.iter().map(run).collect()).await?;

        let mut by_position = FxHashMap::<usize, TensorProto>::default();
        let mut dev_stats = Vec::new();
        for ((part, _), response) in parts.iter().zip(responses) {
            let mut by_key = by_name(response.recv);
            let found = |port: &Port| Some((port.position, by_key.remove(&port.key)?));
            by_position.extend(part.fetches.iter().filter_map(found));
            dev_stats.extend(response.step_stats.into_iter().flat_map(|it| it.dev_stats));
        }
        let missing = || error!(Internal, "a worker has left out a fetch");
        let fetched = |position: &usize| by_position.remove(position).ok_or_else(missing);
        let tensors = round.wanted.iter().map(fetched).collect::<Result<_>>()?;
        Ok((tensors, round.traces.then_some(StepStats { dev_stats })))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.parts.tell(worker::clean_up, |_| CleanupGraphRequest { step_id: self.step_id });
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        self.tell(worker::deregister, |handle| DeregisterGraphRequest {
            graph_handle: handle.into(),
            session_handle: self.view.session.clone(),
            create_worker_session_called: !self.view.session.is_empty(),
        });
    }
}
