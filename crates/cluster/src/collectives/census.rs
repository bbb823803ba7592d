//! Which tasks of its cluster the leader can reach, so that nobody waits for a member that is gone.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use tokio::time::{Instant, sleep};
use weir_core::{DeviceName, Error, Result};
use weir_rpc::wire::GetStatusRequest;
use weir_rpc::{Peer, shielded};

use super::Hub;
use crate::host::Host;
use crate::view::KnownDevice;

#[derive(Default)]
pub struct Census {
    tasks: Mutex<BTreeMap<DeviceName, Presence>>,
    begun: OnceLock<()>,
}

#[derive(Default)]
struct Presence {
    /// The incarnations of the devices that it had when it last answered.
    devices: Vec<u64>,
    /// Those that it has ever had.
    ever: FxHashSet<u64>,
    /// Since when it has not answered, and why.
    absence: Option<(Instant, Error)>,
}

/// The members that a request at the leader waits for.
pub struct Awaited {
    /// Those that are known.
    pub members: Vec<KnownDevice>,
    pub size: usize,
}

impl Hub {
    /// Waits for `work`, and aborts the hub once the members that it needs will not all come.
    pub(super) async fn unless_deserted<T>(
        self: &Arc<Self>,
        host: &Arc<Host>,
        group_key: i32,
        awaited: impl Fn() -> Awaited,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let desertion = async {
            self.census.begun.get_or_init(|| self.take_census(host));
            let start = Instant::now();
            loop {
                sleep(probe_interval(host)).await;
                if let Some(cause) = shielded(|| self.census.loss(host, &awaited(), start)) {
                    let cause = cause.within(format!("group {group_key} lacks a member"));
                    shielded(|| self.abort(&cause));
                    return Err(cause);
                }
            }
        };
        self.unless_aborted(async {
            tokio::select! {
                biased;
                result = work => result,
                result = desertion => result,
            }
        })
        .await
    }

    /// Probes the other tasks for as long as the hub lasts.
    fn take_census(self: &Arc<Self>, host: &Host) {
        let (roster, interval) = (host.roster(), probe_interval(host));
        for task in roster.others() {
            let Ok(peer) = roster.address(task).and_then(|it| host.peer(it)) else { continue };
            let (hub, task) = (self.clone(), task.clone());
            shielded(|| hub.census.tasks.lock().insert(task.clone(), Presence::default()));
            tokio::spawn(async move {
                while hub.check().is_ok() {
                    let answer = incarnations(&peer).await;
                    shielded(|| hub.census.note(&task, answer));
                    sleep(interval).await;
                }
            });
        }
    }
}

impl Census {
    fn note(&self, task: &DeviceName, answer: Result<Vec<u64>>) {
        let mut tasks = self.tasks.lock();
        let presence = tasks.entry(task.clone()).or_default();
        match answer {
            Ok(devices) => {
                presence.ever.extend(&devices);
                (presence.devices, presence.absence) = (devices, None);
            }
            Err(cause) => _ = presence.absence.get_or_insert((Instant::now(), cause)),
        }
    }

    /// Why a wait that began at `start` is in vain, if it is.
    fn loss(&self, host: &Host, awaited: &Awaited, start: Instant) -> Option<Error> {
        // A client's session may have moved tasks, or added some.
        let is_roster_whole = host.worker_sessions.lock().keys().all(String::is_empty);
        let (tasks, Awaited { members, size }) = (self.tasks.lock(), awaited);
        if let Some(cause) = members.iter().find_map(|it| tasks.get(&it.name.task_name())?.loss(it))
        {
            return Some(cause);
        }
        let may_be_needed = |task: &DeviceName| {
            members.len() < *size || members.iter().any(|it| it.name.has_task_of(task))
        };
        let absent = tasks.iter().filter(|(task, _)| may_be_needed(task));
        let (task, (since, cause)) = absent
            .filter_map(|(task, presence)| Some((task, presence.absence.as_ref()?)))
            .min_by_key(|(_, (since, _))| *since)?;
        let room =
            tasks.values().map(Presence::room).fold(host.devices.len(), usize::saturating_add);
        if is_roster_whole && room < *size {
            return Some(cause.clone().within(task));
        }
        // Nothing says whether the group needs this task, or whether that is still to start.
        let patience = host.reactor.settings.startup_wait.max(host.reactor.settings.timeout);
        let waited = || format!("{task}, after {patience:.0?} of WEIR_CLUSTER_STARTUP_WAIT");
        (start.max(*since).elapsed() > patience).then(|| cause.clone().within(waited()))
    }
}

impl Presence {
    /// How many members it may yet give.
    fn room(&self) -> usize {
        match (self.devices.len(), &self.absence) {
            (0, _) => usize::MAX,
            (count, None) => count,
            (_, Some(_)) => 0,
        }
    }

    /// Only a member that was met at this address counts, for the address may be out of date.
    fn loss(&self, member: &KnownDevice) -> Option<Error> {
        let cause = match &self.absence {
            Some((_, cause)) => Some(cause.clone().within(&member.name)),
            None => member.check_among(&self.devices).err(),
        };
        cause.filter(|_| self.ever.contains(&member.incarnation))
    }
}

/// Ends once the task of `device` is dead, silent or restarted.
pub async fn loss_of(host: &Host, peer: &Peer, device: &KnownDevice) -> Error {
    loop {
        sleep(probe_interval(host)).await;
        if let Err(cause) = incarnations(peer).await.and_then(|it| device.check_among(&it)) {
            return cause;
        }
    }
}

async fn incarnations(peer: &Peer) -> Result<Vec<u64>> {
    let devices = peer.call(GetStatusRequest {}).await?.device_attributes;
    Ok(devices.iter().map(|device| device.incarnation).collect())
}

fn probe_interval(host: &Host) -> Duration {
    host.reactor.settings.timeout / 20
}
