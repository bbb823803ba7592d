//! What a server does with the items of a client's queue.

use std::sync::Arc;

use weir_core::{Result, bail, error};
use weir_eager::{Cancellation, Handles};
use weir_graph::{Attrs, Library, Node};
use weir_op::rendezvous::{outermost_key, wait_for};
use weir_rpc::wire::queue_item::Item;
use weir_rpc::wire::{Operation, QueueItem, QueueResponse};

use super::connection::may_wait;
use super::served::Served;
use super::store::UNNUMBERED;

impl Served {
    /// Whether taking the item is less work than handing it to another thread.
    pub(super) fn is_quick(&self, item: &QueueItem) -> bool {
        match &item.item {
            Some(Item::Operation(operation)) => {
                operation.name == "_Send"
                    && operation.op_inputs.iter().all(|it| self.store.has_ready(it))
            }
            Some(Item::Synchronize(_) | Item::CleanupFunction(_)) => true,
            _ => false,
        }
    }

    pub(super) fn take(
        &self,
        item: QueueItem,
        cancellation: &Arc<Cancellation>,
    ) -> Result<QueueResponse> {
        match item.item.ok_or_else(|| error!(InvalidArgument, "an item of the queue is empty"))? {
            Item::Operation(operation) => return self.run(&operation, cancellation),
            Item::HandleToDecref(handle) => self.store.remove(&handle)?,
            Item::SendTensor(sent) => self.store.add_tensors(&sent)?,
            Item::SendPackedHandle(sent) => self.store.add_packed(&sent)?,
            Item::RegisterFunction(request) => self.register(request)?,
            Item::RemoveFunction(request) => self.unregister(&request.function_name)?,
            Item::CleanupFunction(request) => self.connection.host.steps.end(request.step_id),
            Item::Synchronize(_) => {}
        }
        Ok(QueueResponse::default())
    }

    fn run(
        &self,
        operation: &Operation,
        cancellation: &Arc<Cancellation>,
    ) -> Result<QueueResponse> {
        let (outputs, mut response) =
            (self.execute(operation, cancellation)?, QueueResponse::default());
        if operation.id == UNNUMBERED {
            response.tensor = self.store.export(operation, &outputs)?;
            return Ok(response);
        }
        if operation.is_function {
            // Whatever another task holds for an output is fetched from there when it is needed.
            response.device = vec![operation.device.clone(); outputs.len()];
        }
        response.shape = self.store.keep(operation.id, 0.., outputs)?;
        Ok(response)
    }

    fn execute(&self, operation: &Operation, cancellation: &Arc<Cancellation>) -> Result<Handles> {
        let (inputs, attrs) = (self.store.inputs(operation)?, Attrs::from_proto(&operation.attrs)?);
        // Each transfer has a key of its own, so a kernel for it would never be used again.
        let key = |attrs| {
            outermost_key(&Node::new(
                String::new(),
                Library::default().signature(&operation.name)?,
                attrs,
            )?)
        };
        match (&*operation.name, &inputs[..]) {
            ("_Send" | "_HostSend", [input]) => {
                self.context
                    .task()
                    .rendezvous()
                    .send(key(attrs)?, Some(input.on_cpu()?.tensor()?))?;
                Ok(Handles::new())
            }
            ("_Recv" | "_HostRecv", []) => {
                let may_wait = || {
                    if cancellation.is_cancelled() {
                        bail!(Cancelled, "the run was cancelled")
                    } else {
                        may_wait(&self.context)
                    }
                };
                let parcel = wait_for(&*self.context.task().rendezvous(), key(attrs)?, may_wait)?;
                let tensor =
                    parcel.ok_or_else(|| error!(InvalidArgument, "a dead tensor was sent"))?;
                Ok(Handles::from_iter([self.store.hold(tensor, &operation.device)?]))
            }
            _ => {
                let mut op = weir_eager::Operation::new(self.context.clone(), &operation.name)?;
                op.set_device(&operation.device)?;
                op.add_attrs(&attrs);
                // The attributes are all there, so the inputs need imply none.
                op.give_up_inputs();
                inputs.into_iter().for_each(|input| op.add_input(input));
                op.set_cancellation(Some(cancellation.clone()));
                op.execute(usize::MAX)
            }
        }
    }
}
