//! The life of the context that a server keeps for one client.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_core::{DeviceName, Result, bail, ensure};
use weir_eager::{Context, ContextOptions};
use weir_rpc::wire::{DeviceAttributes, UpdateContextRequest};
use weir_rpc::{Promise, shielded};
use weir_runtime::SessionOptions;

use super::connection::Connection;
use super::membership::session_name;
use super::served_functions::Component;
use super::store::Store;
use crate::host::{Host, Table, drained};
use crate::roster::Roster;
use crate::view::{KnownDevice, View};
use crate::worker::WorkerSession;

pub struct Served {
    pub(super) context: Arc<Context>,
    pub(super) connection: Arc<Connection>,
    pub(super) session: Arc<WorkerSession>,
    pub(super) store: Store,
    /// The parts of functions, by name.
    pub(super) components: Table<String, Component>,
    last_use: Mutex<Instant>,
    closed: Promise<()>,
}

impl Served {
    pub(super) fn open(
        host: &Arc<Host>,
        id: u64,
        view_id: u64,
        roster: Arc<Roster>,
        devices: Vec<KnownDevice>,
    ) -> Result<Arc<Self>> {
        let view = View::new(host, roster.clone(), devices, session_name(id));
        let session =
            WorkerSession::open(&view, roster.config.isolate_session_state, Default::default())?;
        // The client has placed each op, and knows of no other policy than copying.
        let options = ContextOptions {
            session: SessionOptions { places_softly: true, ..host.options.clone() },
            ..Default::default()
        };
        let context =
            Context::within(view.task(session.task.devices())?, false, host.registry, &options);
        let connection = Connection::new(view.clone(), id, None);
        context.set_cluster(Some(connection.clone()));
        let adopted = connection.adopt(&context, view, view_id, &BTreeSet::new());
        adopted
            .and_then(|()| connection.coordinate_in_background(&roster))
            .inspect_err(|_| context.close())?;
        let (components, closed) = Default::default();
        Ok(Arc::new(Self {
            store: Store::new(context.clone(), connection.clone()),
            context,
            connection,
            session,
            components,
            last_use: Instant::now().into(),
            closed,
        }))
    }

    pub(super) fn view_id(&self) -> u64 {
        self.connection.members().view_id
    }

    pub(super) fn devices(&self) -> Vec<DeviceAttributes> {
        let view = self.session.view();
        view.devices
            .iter()
            .filter(|it| view.is_own(&it.name))
            .map(KnownDevice::attributes)
            .collect()
    }

    /// A request without a cluster only counts the view up.
    pub(super) fn update(&self, request: &UpdateContextRequest) -> Result<()> {
        let (old, host) = (self.connection.members(), &self.connection.host);
        let (view_id, known) = (request.context_view_id, old.view_id);
        ensure!(
            known.checked_add(1) == Some(view_id),
            "view {view_id} of the cluster cannot follow view {known}"
        );
        let view = match request.cluster_device_attributes.is_empty() {
            true => old.view.clone(),
            false => {
                let roster = Roster::decode(request.server_def.clone())?;
                ensure!(
                    roster.own == old.view.roster.own,
                    "an update cannot rename the task to {}",
                    roster.own
                );
                let devices = KnownDevice::parse_all(&request.cluster_device_attributes)?;
                View::new(host, Arc::new(roster), devices, old.view.session.clone())
            }
        };
        let is_kept = |task: &&DeviceName| {
            view.device(task) == old.view.device(task)
                && view.roster.address(task) == old.view.roster.address(task)
        };
        let kept = old.workers.keys().filter(is_kept).cloned().collect();
        host.renew_hub();
        self.connection.adopt(&self.context, view, view_id, &kept)
    }

    pub(super) fn touch(&self) {
        *self.last_use.lock() = Instant::now();
    }

    /// Says false if the context is closed first.
    pub(super) async fn until_idle_for(&self, lifetime: Duration) -> bool {
        while let Some(left) = lifetime.checked_sub(shielded(|| self.last_use.lock().elapsed())) {
            if tokio::time::timeout(left, self.closed.settled()).await.is_ok() {
                return false;
            }
        }
        true
    }

    pub(super) async fn while_open<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            result = work => result,
            _ = self.closed.settled() => bail!(Aborted, "the context has been closed, or its server has stopped"),
        }
    }

    pub fn close(&self) {
        self.closed.settle(Ok(()));
        self.context.close();
        self.store.clear();
        drained(&self.components).for_each(drop);
    }
}
