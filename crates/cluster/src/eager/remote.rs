//! Tensors that another task holds.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use weir_core::{DType, Dims, Error, Result, Tensor, error};
use weir_eager::{Handle, RemoteTensor};
use weir_graph::{Attr, Attrs};
use weir_rpc::Promise;
use weir_rpc::wire::{Input, Operation, RemoteHandle, input, queue_item};

use super::outbox::Entry;
use super::worker::Worker;
use crate::ids::{fresh_handle, fresh_id};
use crate::split::address;
use crate::step::{key, pull, unpack};
use crate::view::KnownDevice;

/// What becomes of one op.
#[derive(Default)]
pub struct Outcome {
    /// Those of its outputs.
    pub shapes: Promise<Vec<Dims>>,
    /// The [`Worker::id`] of the outbox that has it, or 0 if no one outbox decides it.
    pub queued: Promise<i64>,
    /// Whether a failure has reached the caller, or another op.
    is_seen: AtomicBool,
}

impl Outcome {
    pub fn settle(&self, shapes: Result<Vec<Dims>>) {
        self.shapes.settle(shapes);
        self.queued.settle(Ok(0));
    }

    /// Its failure, for someone who will pass it on.
    pub fn failure(&self) -> Option<Error> {
        self.shapes.peek()?.err().inspect(|_| self.is_seen.store(true, Ordering::Relaxed))
    }

    pub fn is_seen(&self) -> bool {
        self.is_seen.load(Ordering::Relaxed)
    }

    pub fn wait(&self, may_wait: impl Fn() -> Result<()>) -> Result<&[Dims]> {
        self.shapes.wait(may_wait).map(|shapes| &shapes[..]).inspect_err(|_| _ = self.failure())
    }
}

/// Dropping it frees the tensor, unless that is another client's to free.
pub struct Remote {
    pub worker: Arc<Worker>,
    pub device: KnownDevice,
    pub dtype: DType,
    /// The op that makes it, and which of its outputs it is.
    pub id: (i64, i32),
    pub outcome: Arc<Outcome>,
    pub is_owned: bool,
    /// Those on other workers, which end with it.
    pub copies: Mutex<Vec<Arc<dyn RemoteTensor>>>,
}

impl Remote {
    pub fn new(
        worker: &Arc<Worker>,
        device: &KnownDevice,
        dtype: DType,
        id: (i64, i32),
        outcome: &Arc<Outcome>,
    ) -> Self {
        let (worker, device, outcome) = (worker.clone(), device.clone(), outcome.clone());
        Self { worker, device, dtype, id, outcome, is_owned: true, copies: Mutex::default() }
    }

    pub fn of(handle: &Handle) -> Option<Arc<Self>> {
        Self::behind(handle.remote_tensor()?)
    }

    pub fn behind(tensor: &Arc<dyn RemoteTensor>) -> Option<Arc<Self>> {
        (tensor.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// Its shape, if that has arrived.
    pub fn known_dims(&self) -> Option<&Dims> {
        self.outcome.shapes.peek()?.ok()?.get(self.id.1 as usize)
    }

    pub fn as_input(&self) -> Input {
        let ((op_id, output_num), device) = (self.id, self.device.name.to_string());
        let handle = RemoteHandle {
            op_id,
            output_num,
            op_device: device.clone(),
            device,
            dtype: self.dtype as i32,
        };
        Input { item: Some(input::Item::RemoteHandle(handle)) }
    }

    /// Has its worker offer it to `target` under a fresh name. Gives that, and the op's outcome.
    pub fn send_to(&self, target: &KnownDevice) -> Result<(String, Arc<Outcome>)> {
        let name = fresh_handle();
        let mut attrs = Attrs::from_iter(address(&self.device, &target.name, &name));
        attrs.set("T", Attr::Type(self.dtype));
        attrs.set("client_terminated", Attr::Bool(false));
        let send = Operation {
            id: fresh_id(),
            name: "_Send".into(),
            attrs: attrs.to_proto(),
            device: self.device.name.to_string(),
            op_inputs: vec![self.as_input()],
            ..Operation::default()
        };
        let mut entry = Entry::of(queue_item::Item::Operation(send), Arc::default());
        entry.needs.push(self.outcome.clone());
        Ok((name, self.worker.submit(entry)?))
    }
}

impl RemoteTensor for Remote {
    fn dims(&self) -> Result<Dims> {
        let shapes = self.outcome.wait(|| self.worker.view.host.reactor.check())?;
        let missing = || error!(Internal, "{} has not told the tensor's shape", self.worker.task);
        shapes.get(self.id.1 as usize).cloned().ok_or_else(missing)
    }

    fn fetch(&self) -> Result<Tensor> {
        let Worker { view, peer, context_id, .. } = &*self.worker;
        let (name, sent) = self.send_to(view.cpu())?;
        let (peer, step, key) =
            (peer.clone(), *context_id as i64, key(&self.device, &view.cpu().name, &name));
        // Pulling at once spares a round trip. The `Send`'s own failure says more.
        let response = view.host.reactor.finish(async move {
            let pulled = tokio::select! {
                Err(cause) = sent.shapes.settled() => Err(cause),
                pulled = pull(&peer, step, key) => pulled,
            };
            if pulled.is_err() {
                _ = sent.shapes.settled().await;
            }
            sent.failure().map_or(pulled, Err)
        })?;
        let tensor = unpack(&view.host, &response)?.filter(|tensor| tensor.dtype() == self.dtype);
        tensor.ok_or_else(|| {
            error!(Internal, "{} has sent no {} tensor", self.worker.task, self.dtype)
        })
    }

    fn fail(&self, cause: &Error) {
        self.outcome.settle(Err(cause.clone()));
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        if self.is_owned && self.outcome.shapes.peek().is_some_and(|shapes| shapes.is_ok()) {
            self.worker.forget(self.id);
        }
    }
}
