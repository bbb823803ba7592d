//! Joining a cluster, changing it, and leaving it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use weir_core::{Bytes, DeviceName, Result, bail, ensure};
use weir_eager::{Context, RemoteDevice};
use weir_rpc::wire::*;
use weir_rpc::{Peer, Reactor, Reply, Request, all, within};

use super::connection::{Connection, Members};
use super::worker::Worker;
use crate::coordination::Coordination;
use crate::ids::fresh_id;
use crate::roster::Roster;
use crate::server::{Berth, Server};
use crate::step::Step;
use crate::view::{KnownDevice, View, survey};
use crate::worker::WorkerSession;

/// How long leaving waits for a worker to take note.
const FAREWELL: Duration = Duration::from_secs(2);

/// How a client wants to be served.
#[derive(Clone, Copy, Default)]
pub struct Terms {
    /// Workers drop the context after this long without a word from it. With 0 they never do.
    pub keep_alive_secs: i32,
    /// How long to wait for the workers, if not for as long as the settings say.
    pub timeout: Option<Duration>,
    /// Whether the workers drop the contexts of all other clients.
    pub clears_others: bool,
}

pub fn session_name(context_id: u64) -> String {
    format!("eager_{context_id}")
}

/// Makes the context the client of all other tasks of the encoded `ServerDef`.
pub fn join(context: &Context, def: Bytes, terms: Terms) -> Result<()> {
    let roster = Arc::new(Roster::for_server(def)?);
    // The likeliest failure comes first, while nothing has changed.
    let scout = Reactor::start()?;
    let peer = |task: &DeviceName| Ok((task.clone(), Peer::new(&scout, roster.address(task)?)?));
    let devices = reach(&scout, roster.others().map(peer).collect::<Result<_>>()?, terms)?;
    drop(scout);
    let connection = Connection::settle(context, &roster, fresh_id() as u64)?;
    let view = connection.view(roster.clone(), devices);
    connection.create_contexts(&view, 0, roster.others(), terms)?;
    connection.adopt(context, view, 0, &BTreeSet::new())?;
    connection.coordinate_in_background(&roster)
}

/// Like [`join`], but contacts nobody. An [`update`] brings the other tasks in.
pub fn join_alone(context: &Context, def: Bytes) -> Result<()> {
    Connection::settle(context, &Arc::new(Roster::for_server(def)?), fresh_id() as u64).map(drop)
}

/// Makes the context one of several clients, which run collective ops together and nothing for each
/// other. If they are coordinated, it waits for them all.
pub fn enable_collectives(context: &Context, def: Bytes) -> Result<()> {
    let roster = Arc::new(Roster::for_server(def)?);
    let connection = Connection::settle(context, &roster, 0)?;
    let host = &connection.host;
    let Some(agent) = Coordination::start(host, &roster)? else { return Ok(()) };
    host.reactor.finish(agent.clone().connect())?;
    let devices = agent.meet_all(&connection.members().view.devices)?;
    connection.adopt(context, connection.view(roster, devices), 0, &BTreeSet::new())
}

/// Adds, removes and replaces workers. What the others hold stays.
pub fn update(context: &Context, def: Bytes, terms: Terms) -> Result<()> {
    let Some(connection) = Connection::of(context).filter(|it| it.id != 0) else {
        bail!(FailedPrecondition, "the context has no cluster to update: set a ServerDef first");
    };
    let roster = Arc::new(Roster::for_server(def)?);
    // In a forked child, the lock may belong to a thread that is gone.
    connection.host.reactor.check()?;
    let _turn = connection.updating.lock();
    let (host, context_id, old) = (&connection.host, connection.id, connection.members());
    let own = &old.view.roster.own;
    ensure!(roster.own == *own, "an update cannot turn the client {own} into {}", roster.own);

    // A worker that does not know the context as it is now has been replaced.
    let is_listed = |task: &&DeviceName| roster.address(task) == old.view.roster.address(task);
    let listed = Vec::from_iter(old.workers.keys().filter(is_listed));
    let replies = connection
        .ask_each(&old.view, &listed, terms.timeout, |_| KeepAliveRequest { context_id })?;
    let is_current = |reply: &Reply<KeepAliveResponse>| {
        reply.as_ref().is_ok_and(|it| it.context_view_id == old.view_id)
    };
    let kept = BTreeSet::from_iter(
        listed.into_iter().zip(replies).filter(|it| is_current(&it.1)).map(|it| it.0.clone()),
    );
    let added = Vec::from_iter(roster.others().filter(|task| !kept.contains(task)));
    let peer = |&task: &&DeviceName| Ok((task.clone(), host.peer(roster.address(task)?)?));
    let mut devices = reach(&host.reactor, added.iter().map(peer).collect::<Result<_>>()?, terms)?;
    devices
        .extend(old.view.devices.iter().filter(|it| kept.contains(&it.name.task_name())).cloned());
    devices.sort_by(|a, b| a.name.cmp(&b.name));

    let (view, view_id) = (connection.view(roster.clone(), devices), old.view_id + 1);
    let is_gone = |task: &&DeviceName| !kept.contains(task);
    connection.close_contexts(&old, &Vec::from_iter(old.workers.keys().filter(is_gone)));
    connection.create_contexts(&view, view_id, added.iter().copied(), terms)?;
    let has_changed = !added.is_empty() || kept.len() < old.workers.len();
    let request = |task: &DeviceName| UpdateContextRequest {
        server_def: if has_changed { roster.def_for(task) } else { Bytes::new() },
        cluster_device_attributes: if has_changed { visible(&view, task) } else { Vec::new() },
        context_id,
        context_view_id: view_id,
    };
    let replies = connection.ask_each(&view, &Vec::from_iter(&kept), terms.timeout, request)?;
    *host.roster.write() = roster.clone();
    host.renew_hub();
    connection.adopt(context, view, view_id, &kept)?;
    Ok(replies.into_iter().try_for_each(|reply| reply.map(drop))?)
}

fn reach(
    reactor: &Reactor,
    tasks: Vec<(DeviceName, Arc<Peer>)>,
    terms: Terms,
) -> Result<Vec<KnownDevice>> {
    let patience = terms.timeout.map_or(reactor.settings.startup_wait, |_| Duration::MAX);
    reactor.finish(within(terms.timeout, "reaching the workers", survey(tasks, patience)))
}

/// The devices that the cluster's filters let `task` see.
fn visible(view: &View, task: &DeviceName) -> Vec<DeviceAttributes> {
    let filters = view.roster.filters_of(task).unwrap_or_default();
    let passes = |name: &DeviceName| {
        filters.is_empty() || name.has_task_of(task) || filters.iter().any(|it| it.matches(name))
    };
    view.devices.iter().filter(|it| passes(&it.name)).map(KnownDevice::attributes).collect()
}

impl Connection {
    /// Makes the context the task that `roster` calls its own, with a server and no other tasks.
    fn settle(context: &Context, roster: &Arc<Roster>, id: u64) -> Result<Arc<Self>> {
        roster.collective_leader()?;
        roster.others().try_for_each(|task| roster.filters_of(task).map(drop))?;
        let (former, endpoint) =
            (Self::of(context).filter(|it| it.host.reactor.check().is_ok()), roster.endpoint()?);
        let known = former
            .as_ref()
            .map(|it| it.host.roster())
            .filter(|it| it.endpoint().is_ok_and(|it| it.1 == endpoint.1));
        let is_same =
            known.as_ref().is_some_and(|it| it.own == roster.own && it.endpoint() == Ok(endpoint));
        let kept = former.filter(|_| is_same).and_then(|former| former.server.lock().take());
        let bind = || Berth::bind(Reactor::start()?, roster);
        // The former server goes first only if it has the port.
        let berth = known.is_none().then(bind).transpose()?;
        _ = context.executor().wait();
        context.set_cluster(None).into_iter().for_each(|former| former.close());
        let server = match kept {
            Some(server) => server,
            None => {
                let berth = berth.map_or_else(bind, Ok)?;
                context.become_task(&roster.own);
                Arc::new(Server::on(
                    context.task(),
                    berth,
                    Roster::clone(roster),
                    context.registry(),
                )?)
            }
        };
        let host = server.host.clone();
        *host.roster.write() = roster.clone();
        host.renew_hub();
        server.start()?;

        let session = if id == 0 { String::new() } else { session_name(id) };
        let view = View::new(&host, roster.clone(), [], session);
        let connection = Self::new(view.clone(), id, Some(server));
        WorkerSession::open(&view, false, Default::default())?;
        connection.adopt(context, view, 0, &BTreeSet::new())?;
        context.set_cluster(Some(connection.clone()));
        connection.start_heartbeat();
        Ok(connection)
    }

    fn view(&self, roster: Arc<Roster>, devices: Vec<KnownDevice>) -> Arc<View> {
        View::new(&self.host, roster, devices, self.members().view.session.clone())
    }

    /// Makes `view` the cluster. The workers of the `kept` tasks stay, with all that they hold.
    pub(super) fn adopt(
        &self,
        context: &Context,
        view: Arc<View>,
        view_id: u64,
        kept: &BTreeSet<DeviceName>,
    ) -> Result<()> {
        let (old, mut workers) = (self.members(), BTreeMap::new());
        let others = Vec::from_iter(view.devices.iter().filter(|it| !view.is_own(&it.name)));
        for task in BTreeSet::from_iter(others.iter().map(|it| it.name.task_name())) {
            let worker = match old.workers.get(&task).filter(|_| kept.contains(&task)) {
                Some(worker) => worker.clone(),
                None if self.id == 0 || view.roster.address(&task).is_err() => continue,
                None => Worker::new(&view, &task, self.id, &self.failures)?,
            };
            workers.insert(task, worker);
        }
        let devices =
            others.iter().map(|it| RemoteDevice::new(it.name.clone(), it.incarnation)).collect();
        view.link(context.task(), Some(Step::new(&view, self.id as i64, false)))?;
        WorkerSession::find(&self.host, &view.session, true)?.set_view(&view)?;
        *self.members.write() = Arc::new(Members { view, view_id, devices, workers });
        self.plans.clear();
        old.workers
            .iter()
            .filter(|(task, _)| !kept.contains(task))
            .for_each(|(_, worker)| worker.close());
        Ok(())
    }

    /// Calls all of `tasks` at once, and gives every reply.
    pub(super) fn ask_each<R: Request>(
        &self,
        view: &View,
        tasks: &[&DeviceName],
        limit: Option<Duration>,
        request: impl Fn(&DeviceName) -> R,
    ) -> Result<Vec<Reply<R::Response>>> {
        let ask = |task: &&DeviceName| {
            let (peer, request) = (view.peer(task)?, request(task));
            Ok(async move { Ok(within(limit, "the call", peer.call(request)).await) })
        };
        let calls = tasks.iter().map(ask).collect::<Result<_>>()?;
        self.host.reactor.finish(async { Ok(all(calls).await?) })
    }

    fn create_contexts<'a>(
        &self,
        view: &View,
        view_id: u64,
        tasks: impl Iterator<Item = &'a DeviceName>,
        terms: Terms,
    ) -> Result<()> {
        let request = |task: &DeviceName| CreateContextRequest {
            server_def: view.roster.def_for(task),
            r#async: false,
            keep_alive_secs: terms.keep_alive_secs.max(0).into(),
            cluster_device_attributes: visible(view, task),
            context_id: self.id,
            context_view_id: view_id,
            lazy_copy_remote_function_inputs: true,
            clear_existing_contexts: terms.clears_others,
        };
        self.keep_alive(terms.keep_alive_secs);
        let replies = self.ask_each(view, &Vec::from_iter(tasks), terms.timeout, request)?;
        Ok(replies.into_iter().try_for_each(|reply| reply.map(drop))?)
    }

    fn close_contexts(&self, members: &Members, tasks: &[&DeviceName]) {
        let request =
            |_: &_| CloseContextRequest { context_id: self.id, context_view_id: members.view_id };
        _ = self.ask_each(&members.view, tasks, Some(FAREWELL), request);
    }

    /// In a cluster with one client, nobody waits for the agents.
    pub(super) fn coordinate_in_background(&self, roster: &Arc<Roster>) -> Result<()> {
        if let Some(agent) = Coordination::start(&self.host, roster)? {
            self.host.reactor.spawn(async { _ = agent.connect().await });
        }
        Ok(())
    }

    /// Lets the workers finish, frees what they hold, and stops the client's own server.
    pub(super) fn leave(&self) {
        let (reactor, members) = (&self.host.reactor, self.members());
        if reactor.check().is_err() {
            return;
        }
        if !self.is_served {
            let turns = members.workers.values().filter_map(|worker| worker.flush().ok());
            let turns =
                turns.map(|turn| async move { Ok(turn.shapes.settled().await.is_ok()) }).collect();
            _ = reactor.finish(within(Some(reactor.settings.timeout), "the last ops", async {
                Ok(all(turns).await?)
            }));
            self.close_contexts(&members, &Vec::from_iter(members.workers.keys()));
        }
        members.workers.values().for_each(|worker| worker.close());
        self.plans.clear();
        WorkerSession::find(&self.host, &members.view.session, true)
            .into_iter()
            .for_each(|it| it.close());
        self.host.steps.end(self.id as i64);
        let server = self.server.lock().take();
        if let Some(server) = server {
            self.host.agent().into_iter().for_each(|agent| agent.leave());
            server.stop();
        }
    }
}
