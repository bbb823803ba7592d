//! What the services of one server share.

use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use weir_core::{DeviceName, Result, bail, error};
use weir_kernels::Pool;
use weir_op::{Device, Registry};
use weir_rpc::{Fault, Peer, Reactor, shielded, wire};
use weir_runtime::SessionOptions;

use crate::collectives::Hub;
use crate::coordination::Coordination;
use crate::eager::Served;
use crate::ids::{RecentRequests, fresh_id};
use crate::master::MasterSession;
use crate::roster::Roster;
use crate::step::Steps;
use crate::tensors::Customs;
use crate::worker::WorkerSession;

pub struct Host {
    pub reactor: Arc<Reactor>,
    pub registry: &'static Registry,
    pub options: SessionOptions,
    pub pool: Arc<Pool>,
    pub devices: Vec<Arc<Device>>,
    /// Tells this server from others that have had its address.
    pub incarnation: i64,
    pub roster: RwLock<Arc<Roster>>,
    pub steps: Steps,
    pub customs: Customs,
    pub requests: RecentRequests,
    pub hub: RwLock<Arc<Hub>>,
    pub coordination: Mutex<Option<Arc<Coordination>>>,
    pub master_sessions: Table<String, MasterSession>,
    pub worker_sessions: Table<String, WorkerSession>,
    pub contexts: Table<u64, Served>,
    /// By address.
    peers: Table<String, Peer>,
}

/// What is taken out of one must be closed or dropped without its lock.
pub type Table<K, V> = Mutex<FxHashMap<K, Arc<V>>>;

/// The error for a handle that this server has not given out, or has forgotten.
pub fn lost_state(what: std::fmt::Arguments<'_>) -> Fault {
    let error = error!(Aborted, "{what} is not found. It has expired, or the task has restarted");
    Fault::from(error).with("distributed_runtime.WorkerPossiblyRestarted", &wire::Empty {})
}

pub fn attributes(name: &DeviceName, incarnation: u64) -> wire::DeviceAttributes {
    wire::DeviceAttributes {
        name: name.to_string(),
        device_type: name.kind.clone().unwrap_or_default(),
        memory_limit: Device::MEMORY_BYTES,
        incarnation,
        ..Default::default()
    }
}

impl Host {
    /// `devices` are those of the task that `roster` calls its own.
    pub fn new(
        reactor: Arc<Reactor>,
        registry: &'static Registry,
        roster: Roster,
        pool: Arc<Pool>,
        devices: Vec<Arc<Device>>,
    ) -> Result<Arc<Self>> {
        let (steps, customs, requests, hub, coordination, peers) = Default::default();
        let (master_sessions, worker_sessions, contexts) = Default::default();
        Ok(Arc::new(Self {
            reactor,
            registry,
            options: roster.session_options()?,
            pool,
            devices,
            incarnation: fresh_id(),
            roster: RwLock::new(Arc::new(roster)),
            steps,
            customs,
            requests,
            hub,
            coordination,
            master_sessions,
            worker_sessions,
            contexts,
            peers,
        }))
    }

    pub fn roster(&self) -> Arc<Roster> {
        shielded(|| self.roster.read().clone())
    }

    pub fn peer(&self, address: &str) -> Result<Arc<Peer>> {
        shielded(|| {
            let mut peers = self.peers.lock();
            if let Some(peer) = peers.get(address) {
                return Ok(peer.clone());
            }
            let peer = Peer::new(&self.reactor, address)?;
            peers.insert(address.into(), peer.clone());
            Ok(peer)
        })
    }

    /// Its devices under the name of `task`, with their resources or with fresh ones.
    pub fn devices_as(&self, task: &DeviceName, is_isolated: bool) -> Vec<Arc<Device>> {
        let renamed = |device: &Arc<Device>| Device {
            name: task.or(&device.name),
            incarnation: device.incarnation,
            resources: if is_isolated { Arc::default() } else { device.resources.clone() },
        };
        self.devices.iter().map(renamed).map(Arc::new).collect()
    }

    /// Checks that whoever asks for something of a device does not mean an earlier one.
    pub fn check_incarnation(&self, device: &str, incarnation: u64) -> Result<()> {
        if self.devices.iter().all(|device| device.incarnation != incarnation) {
            bail!(
                Aborted,
                "{device} is not the device that the caller knew: its task has restarted"
            );
        }
        Ok(())
    }

    /// Fails all that runs or waits, and frees what the services hold.
    pub fn close(&self) {
        let cause = error!(Unavailable, "the server of {} has stopped", self.roster().own);
        let coordination = self.coordination.lock().take();
        coordination.into_iter().for_each(|it| it.close(&cause));
        self.hub().abort(&cause);
        self.steps.abort_all(&cause);
        drained(&self.master_sessions).for_each(|session| session.cancel(&cause));
        drained(&self.contexts).for_each(|context| context.close());
        drained(&self.worker_sessions).for_each(|session| session.close());
    }
}

pub fn drained<K, V>(table: &Table<K, V>) -> impl Iterator<Item = Arc<V>> + use<K, V> {
    std::mem::take(&mut *table.lock()).into_values()
}
