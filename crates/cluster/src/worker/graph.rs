//! A part of a graph that a master has registered. Every node of it runs in every step.

use std::sync::Arc;

use parking_lot::RwLock;
use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{Bytes, PartialShape, Result, Tensor, bail};
use weir_graph::{Edge, Fact, Graph, ImportOptions, Infer, Library, Node, NodeId, decode};
use weir_op::rendezvous::{Parcel, Rendezvous, outermost_key, wait_for};
use weir_proto::{RunMetadata, StepStats};
use weir_rpc::wire::{NamedTensor, RunGraphRequest, RunGraphResponse};
use weir_rpc::{compute, shielded};
use weir_runtime::{Request, Role, RunOptions, Session, SessionOptions};

use super::WorkerSession;
use crate::host::Host;
use crate::step::{Step, Vigil, source_of, take};

/// Whoever built a graph that comes over the wire has checked its shapes.
pub struct TypesOnly;

impl Infer for TypesOnly {
    fn infer(&self, node: &Node, _: &[&Fact], _: &Library) -> Result<Vec<Fact>> {
        Ok(node.outputs().iter().map(|port| Fact::new(port.dtype, PartialShape::UNKNOWN)).collect())
    }
}

pub struct Registered {
    host: Arc<Host>,
    session: Session,
    /// The nodes that nothing follows.
    ends: Vec<NodeId>,
    /// By key, what the master must send. Where the `Recv` has no other use, its output is fed.
    feeds: FxHashMap<String, Option<Edge>>,
}

impl Registered {
    pub fn new(owner: &WorkerSession, graph_def: &Bytes) -> Result<Self> {
        let (mut graph, mut ends, mut feeds) = (Graph::default(), Vec::new(), FxHashMap::default());
        let options = ImportOptions { has_internal_names: true, ..ImportOptions::default() };
        graph.import_with(graph_def, &options, &TypesOnly)?;
        for (id, vertex) in graph.vertices().iter().enumerate() {
            let mut outputs =
                (0..vertex.node.outputs().len()).map(|index| Edge { node: id, index });
            let is_read = outputs.any(|edge| graph.consumers(edge).is_ok_and(|it| !it.is_empty()));
            let is_followed = !graph.followers(id)?.is_empty();
            ends.extend((!is_read && !is_followed).then_some(id));
            if Role::of(&vertex.node) == Some(Role::Receive)
                && vertex.node.attr("client_terminated")?
            {
                let edge = (is_read && !is_followed).then_some(Edge { node: id, index: 0 });
                feeds.insert(outermost_key(&vertex.node)?, edge);
            }
        }
        let host = owner.view().host.clone();
        // How long a step may take is the master's to say.
        let options = SessionOptions { timeout: None, ..host.options.clone() };
        let graph = Arc::new(RwLock::new(graph));
        let session = Session::within(owner.task.clone(), graph, host.registry, &options);
        Ok(Self { host, session, ends, feeds })
    }

    pub async fn run(
        self: Arc<Self>,
        owner: &WorkerSession,
        request: RunGraphRequest,
    ) -> Result<RunGraphResponse> {
        let step = shielded(|| owner.step(request.step_id, true));
        let mut vigil = Vigil(Some(step.clone()));
        let response = match request.is_partial {
            true => self.run_in_part(owner, step, request).await,
            false => compute(move || step.conclude(self.run_whole(&step, request))).await,
        };
        vigil.0.take_if(|_| response.is_ok());
        response
    }

    fn run_whole(&self, step: &Arc<Step>, request: RunGraphRequest) -> Result<RunGraphResponse> {
        let given = FxHashSet::from_iter(request.send.iter().map(|sent| &sent.name));
        if let Some(key) = self.feeds.keys().find(|key| !given.contains(key)) {
            bail!(InvalidArgument, "the request lacks the feed {key}");
        }
        let mut fed = Vec::new();
        for sent in request.send {
            let tensor = self.host.customs.import(&sent.tensor.unwrap_or_default())?;
            match self.feeds.get(&sent.name).copied().flatten() {
                Some(edge) => fed.push((edge, tensor)),
                None => step.send(sent.name, Some(tensor))?,
            }
        }
        // The order of the feeds must not call for another plan.
        fed.sort_by_key(|(edge, _)| *edge);
        let traces = request.exec_opts.is_some_and(|options| options.record_timeline);
        let step_stats = self.execute(step, fed, traces)?;
        let fetch = |key: String| {
            let never = || bail!(InvalidArgument, "the graph sends nothing under the key {key}");
            self.fetched(&key, wait_for(step.mailbox(), key.clone(), never)?)
        };
        let recv = request.recv_key.into_iter().map(fetch).collect::<Result<_>>()?;
        Ok(RunGraphResponse { recv, step_stats, ..Default::default() })
    }

    /// The first request starts the graph, which then waits for the feeds of the later ones.
    async fn run_in_part(
        self: Arc<Self>,
        owner: &WorkerSession,
        step: Arc<Step>,
        request: RunGraphRequest,
    ) -> Result<RunGraphResponse> {
        let (end, is_new) =
            shielded(|| owner.partial_run(request.step_id, request.is_last_partial_run));
        if is_new {
            let (graph, step, end) = (self.clone(), step.clone(), end.clone());
            let run = compute(move || step.conclude(graph.execute(&step, vec![], false)).map(drop));
            tokio::spawn(async move { end.settle(run.await) });
        }
        let (graph, sender) = (self.clone(), step.clone());
        let send = move |sent: NamedTensor| {
            sender
                .send(sent.name, Some(graph.host.customs.import(&sent.tensor.unwrap_or_default())?))
        };
        compute(move || request.send.into_iter().try_for_each(send)).await?;
        let mut response = RunGraphResponse::default();
        for key in request.recv_key {
            let parcel = tokio::select! {
                biased;
                parcel = take(step.mailbox(), key.clone()) => parcel?,
                end = end.settled() => end.map(|()| None)?,
            };
            response.recv.push(shielded(|| self.fetched(&key, parcel))?);
        }
        if request.is_last_partial_run {
            end.settled().await?;
        }
        Ok(response)
    }

    fn execute(
        &self,
        step: &Arc<Step>,
        fed: Vec<(Edge, Tensor)>,
        traces: bool,
    ) -> Result<Option<StepStats>> {
        if self.ends.is_empty() {
            return Ok(None);
        }
        let (feeds, values): (Vec<_>, Vec<_>) = fed.into_iter().unzip();
        let request = Request { feeds: &feeds, fetches: &[], targets: &self.ends };
        let options =
            RunOptions { traces, rendezvous: Some(step.clone()), ..RunOptions::default() };
        let (_, metadata) = self.session.run_with_metadata(&request, &values, &options)?;
        Ok(decode::<RunMetadata>(&metadata[..])?.step_stats)
    }

    fn fetched(&self, key: &str, parcel: Parcel) -> Result<NamedTensor> {
        let Some(tensor) = parcel else {
            bail!(
                InvalidArgument,
                "the fetch {key} has no value: it is on a branch that was not taken"
            );
        };
        let tensor = self.host.customs.export(&tensor, &source_of(key)?.0.to_string())?;
        Ok(NamedTensor { name: key.into(), tensor: Some(tensor) })
    }
}
