//! Brings a tensor to a worker. The copy is kept for as long as the original, and used again.

use std::sync::Arc;

use weir_core::{Dims, Result};
use weir_eager::{Context, Handle, Handles, Location, RemoteTensor};
use weir_graph::{Attr, Attrs};
use weir_op::Outputs;
use weir_rpc::wire::queue_item::Item;
use weir_rpc::wire::{Operation, SendTensor};

use super::connection::Connection;
use super::outbox::Entry;
use super::remote::Remote;
use super::worker::Worker;
use crate::split::address;
use crate::view::KnownDevice;

impl Connection {
    /// `device` is one of `worker`'s.
    pub(super) fn copy_to(
        &self,
        context: &Arc<Context>,
        handle: &Arc<Handle>,
        worker: &Arc<Worker>,
        device: &KnownDevice,
    ) -> Result<Arc<Remote>> {
        let source = Remote::of(handle);
        if let Some(source) = source.clone().filter(|it| Arc::ptr_eq(&it.worker, worker)) {
            return Ok(source);
        }
        let mut is_new = false;
        let mut find_or_add = |copies: &mut Vec<Arc<dyn RemoteTensor>>| {
            let is_sound =
                |copy: &Remote| copy.outcome.shapes.peek().is_none_or(|shapes| shapes.is_ok());
            copies.retain(|copy| Remote::behind(copy).is_some_and(|copy| is_sound(&copy)));
            let known =
                copies.iter().filter_map(Remote::behind).find(|it| Arc::ptr_eq(&it.worker, worker));
            known.unwrap_or_else(|| {
                let id = (self.next_op(), 0);
                let copy =
                    Arc::new(Remote::new(worker, device, handle.dtype(), id, &Arc::default()));
                is_new = true;
                copies.push(copy.clone());
                copy
            })
        };
        let copy = match &source {
            Some(source) => find_or_add(&mut source.copies.lock()),
            None => handle.with_copies(find_or_add)?,
        };
        if !is_new {
            return Ok(copy);
        }

        let at = Location::remote(device.name.clone());
        let outputs = Handles::from_iter([Handle::remote(copy.clone(), copy.dtype, &at, &at)]);
        let (made, handle, home) =
            (copy.clone(), handle.clone(), context.device_of(handle).to_string());
        let sent = Self::dispatch(context, outputs, move |audience| {
            let mut entry = match source {
                Some(source) => relay(source, &made)?,
                None => upload(&handle, &home, &made)?,
            };
            entry.audience = audience;
            entry.holds.push(made.clone());
            made.worker.submit(entry).map(|_| Outputs::new())
        });
        sent.inspect_err(|cause| copy.fail(cause)).map(|()| copy)
    }
}

/// `home` is the device of a resource.
fn upload(handle: &Handle, home: &str, copy: &Remote) -> Result<Entry> {
    let tensor = handle.tensor()?;
    let tensors = vec![copy.worker.view.host.customs.export(&tensor, home)?];
    let request =
        SendTensor { op_id: copy.id.0, tensors, device_name: copy.device.name.to_string() };
    let mut entry = Entry::of(Item::SendTensor(request), copy.outcome.clone());
    entry.shapes = Some(vec![Dims::from_slice(tensor.dims())]);
    Ok(entry)
}

/// The target pulls from the source. It is told to only once the source has the tensor on offer,
/// so that it cannot be left waiting.
fn relay(source: Arc<Remote>, copy: &Remote) -> Result<Entry> {
    let (name, offered) = source.send_to(&copy.device)?;
    let mut attrs = Attrs::from_iter(address(&source.device, &copy.device.name, &name));
    attrs.set("tensor_type", Attr::Type(copy.dtype));
    attrs.set("client_terminated", Attr::Bool(false));
    let (id, name, attrs, device) =
        (copy.id.0, "_Recv".into(), attrs.to_proto(), copy.device.name.to_string());
    let receive = Operation { id, name, attrs, device, ..Operation::default() };
    let mut entry = Entry::of(Item::Operation(receive), copy.outcome.clone());
    entry.needs.push(offered);
    entry.holds.push(source);
    Ok(entry)
}
