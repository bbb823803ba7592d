//! How the parts of one step hand each other tensors. A sender leaves its tensor in its own task's
//! mailbox, and the receiver pulls it from there.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use weir_core::{DeviceName, Error, Result, bail, error};
use weir_op::rendezvous::{Mailbox, Parcel, Receiver, Rendezvous};
use weir_rpc::wire::{MarkRecvFinishedRequest, RecvTensorRequest, RecvTensorResponse};
use weir_rpc::{Peer, shielded};

use crate::host::Host;
use crate::ids::fresh_id;
use crate::view::{KnownDevice, View};

/// The mailboxes of a server, by step. A pull may come before its step starts here.
#[derive(Default)]
pub struct Steps(Mutex<FxHashMap<i64, Arc<Mailbox>>>);

impl Steps {
    /// Fails what still waits in the step, and frees what was never pulled.
    pub fn end(&self, id: i64) {
        let mailbox = self.0.lock().remove(&id);
        mailbox.into_iter().for_each(|it| it.abort(&error!(Aborted, "step {id} is over")));
    }

    pub fn is_open(&self, id: i64) -> bool {
        self.0.lock().contains_key(&id)
    }

    pub fn abort_all(&self, cause: &Error) {
        let all = std::mem::take(&mut *self.0.lock());
        all.into_values().for_each(|mailbox| mailbox.abort(cause));
    }
}

/// A step's mailbox. One that has nothing left to tell goes with its last user.
pub struct Lease {
    host: Arc<Host>,
    id: i64,
    pub mailbox: Arc<Mailbox>,
}

impl Lease {
    pub fn new(host: &Arc<Host>, id: i64) -> Self {
        let mailbox = shielded(|| host.steps.0.lock().entry(id).or_default().clone());
        Self { host: host.clone(), id, mailbox }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        shielded(|| {
            let (mut steps, mailbox) = (self.host.steps.0.lock(), &self.mailbox);
            let is_current = steps.get(&self.id).is_some_and(|known| Arc::ptr_eq(known, mailbox));
            let is_last = is_current && Arc::strong_count(mailbox) == 2;
            if is_last && mailbox.failure().is_none() && mailbox.is_idle() {
                steps.remove(&self.id);
            }
        });
    }
}

/// This task's part in a step.
pub struct Step {
    view: Arc<View>,
    lease: Lease,
    /// Collective ops go by the step only in graphs.
    is_of_graph: bool,
    pulls: Mutex<Vec<JoinHandle<()>>>,
}

impl Step {
    pub fn new(view: &Arc<View>, id: i64, is_of_graph: bool) -> Arc<Self> {
        let (view, lease) = (view.clone(), Lease::new(&view.host, id));
        Arc::new(Self { view, lease, is_of_graph, pulls: Mutex::default() })
    }

    pub fn mailbox(&self) -> &Mailbox {
        &self.lease.mailbox
    }

    /// Lets all other parts know of a failure. A run that was cancelled gives the cause of that.
    pub fn conclude<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|cause| {
            self.mailbox().abort(&cause);
            self.mailbox().failure().unwrap_or(cause)
        })
    }
}

impl Rendezvous for Step {
    fn send(&self, key: String, parcel: Parcel) -> Result<()> {
        self.mailbox().send(key, parcel)
    }

    fn receive(&self, key: String, receiver: Weak<dyn Receiver>) {
        let peer = match source_of(&key) {
            Ok((source, _)) if self.view.is_own(&source) => {
                return self.mailbox().receive(key, receiver);
            }
            source => source.and_then(|(source, _)| self.view.peer(&source)),
        };
        let (host, id) = (self.view.host.clone(), self.lease.id);
        let mut pulls = self.pulls.lock();
        if pulls.len() == pulls.capacity() {
            pulls.retain(|pull| !pull.is_finished());
        }
        pulls.extend(self.view.host.reactor.spawn(async move {
            let response = async { pull(&*peer?, id, key).await }.await;
            shielded(|| {
                let parcel = response.and_then(|response| unpack(&host, &response));
                if let Some(receiver) = receiver.upgrade() {
                    receiver.deliver(parcel);
                }
            });
        }));
    }

    fn cancellation(&self) -> &AtomicBool {
        self.mailbox().cancellation()
    }

    fn step_id(&self) -> i64 {
        if self.is_of_graph { self.lease.id } else { 0 }
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        self.pulls.get_mut().iter().for_each(JoinHandle::abort);
    }
}

impl fmt::Debug for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "step {}", self.lease.id)
    }
}

/// Fails a step if whoever runs it gives up before the end.
pub struct Vigil(pub Option<Arc<Step>>);

impl Drop for Vigil {
    fn drop(&mut self) {
        let Some(step) = self.0.take() else { return };
        shielded(|| step.mailbox().abort(&error!(Cancelled, "the step was cancelled")));
    }
}

/// The key of a tensor that goes from `source` to `target`, outside any loop.
pub fn key(source: &KnownDevice, target: &DeviceName, name: &str) -> String {
    format!("{};{:016x};{target};{name};0:0", source.name, source.incarnation)
}

/// The device that sends under `key`, and its incarnation.
pub fn source_of(key: &str) -> Result<(DeviceName, u64)> {
    if let [source, incarnation, _, _, _] = key.split(';').collect::<Vec<_>>()[..]
        && let Ok(incarnation) = u64::from_str_radix(incarnation, 16)
    {
        return Ok((source.parse()?, incarnation));
    }
    bail!(InvalidArgument, "Invalid rendezvous key: {key}")
}

/// Waits for a tensor that another task sends.
pub async fn pull(peer: &Peer, step_id: i64, key: String) -> Result<RecvTensorResponse> {
    let request_id = fresh_id();
    let response =
        peer.call(RecvTensorRequest { step_id, rendezvous_key: key, request_id }).await?;
    if response.require_ack {
        peer.call(MarkRecvFinishedRequest { request_id }).await?;
    }
    Ok(response)
}

pub fn unpack(host: &Host, response: &RecvTensorResponse) -> Result<Parcel> {
    let tensor = response.tensor.as_ref().filter(|_| !response.is_dead);
    tensor.map(|tensor| host.customs.import(tensor)).transpose()
}

struct Oneshot(Mutex<Option<oneshot::Sender<Result<Parcel>>>>);

impl Receiver for Oneshot {
    fn deliver(&self, parcel: Result<Parcel>) {
        self.0.lock().take().map(|sender| sender.send(parcel));
    }
}

/// Waits for a parcel in this task, and holds no thread meanwhile.
pub async fn take(mailbox: &Mailbox, key: String) -> Result<Parcel> {
    let (sender, arrival) = oneshot::channel();
    let receiver = Arc::new(Oneshot(Mutex::new(Some(sender))));
    shielded(|| mailbox.receive(key, Arc::downgrade(&receiver) as _));
    arrival.await.unwrap_or_else(|_| bail!(Internal, "a parcel was lost"))
}
