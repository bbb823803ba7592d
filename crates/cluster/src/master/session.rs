//! One client's graph, with its workers and the requests that have been split for them.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxHashMap, FxHashSet};
use weir_core::{Bytes, Code, DType, DeviceName, Error, Result, bail, ensure, error};
use weir_graph::{Edge, Graph, NodeId, TensorName, decode};
use weir_proto::{ConfigProto, Message, ServerDef, TensorProto};
use weir_rpc::wire::{
    CreateSessionRequest, CreateWorkerSessionRequest, DeleteWorkerSessionRequest,
};
use weir_rpc::{Peer, Promise, all, compute, milliseconds, shielded, within};
use weir_runtime::{Request, RunOptions};

use super::partial::PartialRun;
use super::parts::{Fetched, Parts, ask};
use crate::host::{Host, Table, drained};
use crate::ids::{fresh_handle, fresh_id};
use crate::roster::Roster;
use crate::split::{Flat, GraphPart, Placer};
use crate::view::{View, survey};
use crate::worker::{self, TypesOnly};

/// How many requests stay registered. The one unused for longest goes first.
const MAX_PLANS: usize = 256;

/// A request, by name.
#[derive(Clone, PartialEq)]
pub struct Wiring {
    pub feeds: Vec<String>,
    pub fetches: Vec<String>,
    pub targets: Vec<String>,
}

pub struct Plan {
    wiring: Wiring,
    feed_types: Vec<DType>,
    pub parts: Arc<Parts>,
}

pub struct MasterSession {
    pub view: Arc<View>,
    config: ConfigProto,
    encoded_config: Bytes,
    pub(super) state: RwLock<State>,
    /// Most recently used last.
    plans: Mutex<Vec<Arc<Plan>>>,
    pub(super) partial_runs: Table<String, PartialRun>,
    pub(super) callables: Table<i64, (Wiring, RunOptions)>,
    /// Fails when the session closes.
    end: Promise<()>,
}

#[derive(Default)]
pub(super) struct State {
    pub graph: Graph,
    version: i64,
    /// Variables stay where they were first placed, whatever a later request prunes or adds.
    pins: FxHashMap<NodeId, DeviceName>,
}

/// The other tasks that pass any of the device `filters`. With no filters, all do.
pub fn peers_within(
    host: &Host,
    roster: &Roster,
    filters: &[String],
) -> Result<Vec<(DeviceName, Arc<Peer>)>> {
    let filters = filters.iter().map(|it| it.parse()).collect::<Result<Vec<DeviceName>>>()?;
    let passes = |task: &&DeviceName| {
        filters.is_empty() || filters.iter().any(|it| it.task_name().matches(task))
    };
    let peer = |task: &DeviceName| Ok((task.clone(), host.peer(roster.address(task)?)?));
    roster.others().filter(passes).map(peer).collect()
}

/// The cluster that a session brings along, in which this server is the task at `target`.
fn own_cluster(config: &ConfigProto, target: &str) -> Result<Option<Roster>> {
    let Some(cluster) = config.cluster_def.as_ref().filter(|it| !it.job.is_empty()) else {
        return Ok(None);
    };
    let address = target.trim_start_matches("grpc://");
    let mut tasks = cluster.job.iter().flat_map(|job| job.tasks.iter().map(move |it| (job, it)));
    let Some((job, (&task_index, _))) = tasks.find(|(_, (_, known))| *known == address) else {
        bail!(InvalidArgument, "the session's cluster_def has no task at its target, {target}");
    };
    let (cluster, job_name, protocol) = (Some(cluster.clone()), job.name.clone(), "grpc".into());
    let def = ServerDef { cluster, job_name, task_index, protocol, ..ServerDef::default() };
    Roster::decode(def.encode_to_vec().into()).map(Some)
}

impl MasterSession {
    pub async fn create(host: &Arc<Host>, request: CreateSessionRequest) -> Result<Arc<Self>> {
        let config: ConfigProto = decode(request.config.clone())?;
        let brought = own_cluster(&config, &request.target)?.map(Arc::new);
        let roster = brought.clone().unwrap_or_else(|| host.roster());
        let peers = peers_within(host, &roster, &config.device_filters)?;
        let (limit, patience) =
            (milliseconds(config.operation_timeout_in_ms), host.reactor.settings.startup_wait);
        let devices = within(limit, "reaching the workers", survey(peers, patience)).await?;

        let shares = config
            .experimental
            .as_ref()
            .is_some_and(|it| it.share_session_state_in_clusterspec_propagation);
        let isolate_session_state = config.isolate_session_state || brought.is_some() && !shares;
        let (state, plans, partial_runs, callables, end) = Default::default();
        let (view, encoded_config) =
            (View::new(host, roster, devices, fresh_handle()), request.config);
        let session = Arc::new(Self {
            view,
            config,
            encoded_config,
            state,
            plans,
            partial_runs,
            callables,
            end,
        });
        let grown = session.clone();
        compute(move || grown.grow(&mut grown.state.write(), &request.graph_def)).await?;

        let view = &session.view;
        let open = |task: DeviceName| {
            let request = CreateWorkerSessionRequest {
                session_handle: view.session.clone(),
                server_def: brought.as_ref().map(|it| it.def_for(&task)).unwrap_or_default(),
                isolate_session_state,
                cluster_device_attributes: view.devices.iter().map(|it| it.attributes()).collect(),
                master_task: view.roster.own.to_string(),
                master_incarnation: host.incarnation,
            };
            ask(view, &task, worker::create_session, request)
        };
        if let Err(fault) = all(session.tasks().into_iter().map(open).collect()).await {
            tokio::spawn(async move { session.close().await });
            return Err(fault.into());
        }
        Ok(session)
    }

    fn tasks(&self) -> BTreeSet<DeviceName> {
        self.view.devices.iter().map(|device| device.name.task_name()).collect()
    }

    fn placer(&self) -> Placer<'_> {
        Placer::new(&self.view.devices, &self.view.cpu().name, self.config.allow_soft_placement)
    }

    /// Gives the new version.
    pub fn extend(&self, graph_def: &Bytes, version: i64) -> Result<i64> {
        let mut state = self.state.write();
        if version != state.version {
            bail!(Aborted, "the graph has version {}, but the client has {version}", state.version);
        }
        self.grow(&mut state, graph_def)?;
        state.version += 1;
        Ok(state.version)
    }

    fn grow(&self, State { graph, pins, .. }: &mut State, graph_def: &Bytes) -> Result<()> {
        *pins = graph.atomically(|graph| {
            graph.extend(graph_def, &TypesOnly)?;
            let (registry, nothing) = (self.view.host.registry, Request::default());
            let mut flat = Flat::of_graph(registry, graph.library(), graph.vertices(), &nothing)?;
            flat.pins.clone_from(pins);
            self.placer().pins(&flat)
        })?;
        Ok(())
    }

    pub async fn run(
        self: &Arc<Self>,
        wiring: &Wiring,
        values: Vec<TensorProto>,
        options: &RunOptions,
    ) -> Result<Fetched> {
        self.bounded(options, async {
            let plan = self.plan(wiring).await?;
            ensure!(values.len() == wiring.feeds.len(), "each feed needs one value");
            values
                .iter()
                .enumerate()
                .try_for_each(|(position, value)| plan.check_feed(position, value))?;
            plan.parts.clone().run(values, wiring.fetches.len(), options.traces).await
        })
        .await
    }

    /// Drops `work` at its deadline, or when the session closes.
    pub(super) async fn bounded<T>(
        &self,
        options: &RunOptions,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let limit = options.timeout.or(milliseconds(self.config.operation_timeout_in_ms));
        tokio::select! {
            biased;
            Err(cause) = self.end.settled() => Err(cause),
            result = within(limit, "the run", work) => result,
        }
    }

    pub async fn make_callable(
        self: &Arc<Self>,
        wiring: Wiring,
        options: RunOptions,
    ) -> Result<i64> {
        self.plan(&wiring).await?;
        let handle = fresh_id();
        shielded(|| self.callables.lock().insert(handle, Arc::new((wiring, options))));
        Ok(handle)
    }

    pub(super) async fn plan(self: &Arc<Self>, wiring: &Wiring) -> Result<Arc<Plan>> {
        let known = shielded(|| {
            let mut plans = self.plans.lock();
            let index = plans.iter().rposition(|plan| plan.wiring == *wiring)?;
            plans[index..].rotate_left(1);
            plans.last().cloned()
        });
        if let Some(plan) = known {
            return Ok(plan);
        }
        let (session, asked) = (self.clone(), wiring.clone());
        let (parts, feed_types) = compute(move || session.split(&asked)).await?;
        let parts = Parts::register(self.view.clone(), parts, self.encoded_config.clone()).await?;
        let plan = Arc::new(Plan { wiring: wiring.clone(), feed_types, parts });
        shielded(|| {
            let mut plans = self.plans.lock();
            if plans.len() == MAX_PLANS {
                plans.remove(0);
            }
            plans.push(plan.clone());
        });
        Ok(plan)
    }

    fn split(&self, wiring: &Wiring) -> Result<(Vec<GraphPart>, Vec<DType>)> {
        let State { graph, pins, .. } = &*self.state.read();
        let (feeds, fetches) = (edges(graph, &wiring.feeds)?, edges(graph, &wiring.fetches)?);
        let target = |name: &String| {
            let id = graph.find(TensorName::parse(name).node());
            id.ok_or_else(|| error!(NotFound, "there is no target '{name}'"))
        };
        let targets = wiring.targets.iter().map(target).collect::<Result<Vec<_>>>()?;
        ensure!(
            fetches.len() + targets.len() > 0,
            "Must specify at least one target to fetch or execute"
        );
        ensure!(
            FxHashSet::from_iter(&feeds).len() == feeds.len(),
            "a tensor is fed more than once"
        );

        let request = Request { feeds: &feeds, fetches: &fetches, targets: &targets };
        let mut flat =
            Flat::of_graph(self.view.host.registry, graph.library(), graph.vertices(), &request)?;
        flat.pins.clone_from(pins);
        let parts = flat.split(&self.placer(), None)?;
        let parts =
            parts.iter().map(|part| part.to_graph(graph.library())).collect::<Result<_>>()?;
        Ok((parts, feeds.iter().map(|&edge| Ok(graph.port(edge)?.dtype)).collect::<Result<_>>()?))
    }

    /// Ends the runs in flight.
    pub fn cancel(&self, cause: &Error) {
        self.end.settle(Err(cause.clone()));
        shielded(|| drained(&self.partial_runs).for_each(drop));
    }

    /// A worker that cannot be reached has nothing left to free.
    pub async fn close(&self) {
        self.cancel(&error!(Cancelled, "Session has been closed"));
        let delete = |task: DeviceName| {
            let request = DeleteWorkerSessionRequest { session_handle: self.view.session.clone() };
            let call = ask(&self.view, &task, worker::delete_session, request);
            async { Ok(call.await.is_ok()) }
        };
        _ = all(self.tasks().into_iter().map(delete).collect()).await;
    }
}

impl Plan {
    pub fn check_feed(&self, position: usize, value: &TensorProto) -> Result<()> {
        let (name, wanted) = (&self.wiring.feeds[position], self.feed_types[position]);
        let given = DType::from_number(value.dtype)?;
        ensure!(given == wanted, "feed '{name}' has type {given}, but must be {wanted}");
        Ok(())
    }
}

pub(super) fn edges(graph: &Graph, names: &[String]) -> Result<Vec<Edge>> {
    let edge = |name: &String| {
        graph.find_output(name).map_err(|cause| match cause.code() {
            Code::OutOfRange => error!(InvalidArgument, "{cause}"),
            _ => cause,
        })
    };
    names.iter().map(edge).collect()
}
