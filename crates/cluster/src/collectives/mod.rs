//! Collective ops among tasks. One task, the `leader`, forms the groups and checks that their members
//! agree. Its `census` says who is gone. The members then pull buffers from each other through their
//! `transport`.

mod census;
mod leader;
mod transport;

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::Notify;
use weir_core::{Error, Result, bail, error};
use weir_op::rendezvous::Mailbox;
use weir_ops_collective::Local;
use weir_ops_collective::transport::Transport;
use weir_rpc::wire::{BufferEnvelope, BufferPieces, RecvBufRequest, RecvBufResponse};
use weir_rpc::{Promise, Routes, shielded};

use self::census::Census;
use self::leader::Leader;
pub use self::transport::ClusterTransport;
use self::transport::{Agreement, Team};
use crate::host::Host;
use crate::step::take;
use crate::tensors::elements;
use crate::view::KnownDevice;

const PIECES_TYPE: &str = "type.googleapis.com/tensorflow.RecvBufRespExtra";

/// A server's share in all collective ops. One failure aborts it, until the cluster is set up anew.
#[derive(Default)]
pub struct Hub {
    leader: Leader,
    census: Census,
    /// What members here have posted, by [`buffer_key`].
    buffers: Mailbox,
    /// Told whenever a buffer has been pulled.
    pulls: Notify,
    aborted: Promise<()>,
    /// For the groups that lie wholly in this task.
    local: Local,
    /// What the leader has said, by group key.
    teams: Mutex<FxHashMap<i32, Arc<Team>>>,
    /// Likewise, by group key, instance key and rank.
    agreements: Mutex<FxHashMap<(i32, i32, usize), Agreement>>,
}

pub fn route(routes: &mut Routes, host: &Arc<Host>) {
    routes.add(host, send_buffer).add(host, leader::complete_group);
    routes.add(host, leader::complete_instance).add(host, leader::step_sequence);
}

impl Hub {
    pub fn abort(&self, cause: &Error) {
        let message =
            format_args!("{cause}. Collective ops stay aborted until the cluster is set up again");
        let cause = Error::new(cause.code(), message);
        self.local.abort(&cause);
        self.buffers.abort(&cause);
        self.aborted.settle(Err(cause));
    }

    fn check(&self) -> Result<()> {
        self.aborted.peek().transpose().map(drop)
    }

    /// `work`, unless an abort comes first.
    async fn unless_aborted<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            Err(cause) = self.aborted.settled() => Err(cause),
            result = work => result,
        }
    }

    /// Checks that a task that is in groups with this one has the devices that it joined with.
    pub fn check_members(&self, devices: &[KnownDevice]) -> Result<()> {
        for team in self.teams.lock().values() {
            for device in devices {
                let has_changed =
                    |known: &KnownDevice| known.name == device.name && known != device;
                if team.devices.iter().any(has_changed) {
                    bail!(FailedPrecondition, "the task of {} has restarted", device.name);
                }
            }
        }
        Ok(())
    }
}

impl Host {
    pub fn hub(&self) -> Arc<Hub> {
        shielded(|| self.hub.read().clone())
    }

    /// Forgets all groups, and ends what waits in them.
    pub fn renew_hub(&self) {
        let former = std::mem::take(&mut *self.hub.write());
        former.abort(&error!(Aborted, "the cluster has changed"));
    }

    pub fn renew_hub_if_aborted(&self) {
        if self.hub().check().is_err() {
            self.renew_hub();
        }
    }
}

/// Two members of one task may post under the same key.
fn buffer_key(sender: impl std::fmt::Display, key: &str) -> String {
    format!("{sender};{key}")
}

/// Buffers of one key are pulled in the order in which they were posted, so the step does not matter.
async fn send_buffer(host: Arc<Host>, request: RecvBufRequest) -> Result<RecvBufResponse> {
    host.check_incarnation(&request.src_device, request.src_incarnation)?;
    shielded(|| host.requests.admit(request.request_id))?;
    let (hub, key) = (host.hub(), buffer_key(&request.src_device, &request.buf_rendezvous_key));
    let buffer =
        take(&hub.buffers, key).await?.as_ref().map(elements).transpose()?.unwrap_or_default();
    hub.pulls.notify_waiters();
    if buffer.len() as i64 != request.num_bytes {
        let (posted, wanted) = (buffer.len(), request.num_bytes);
        let cause =
            error!(Internal, "members disagree: one has {posted} bytes, and one wants {wanted}");
        shielded(|| hub.abort(&cause));
        return Err(cause);
    }
    let value = Some(BufferPieces { tensor_content: vec![buffer] });
    let envelope = BufferEnvelope { type_url: PIECES_TYPE.into(), value };
    Ok(RecvBufResponse { transport_options: Some(envelope), require_ack: false })
}
