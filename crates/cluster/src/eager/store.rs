//! The tensors that a server holds for one client, and how they come and go on the wire.

use std::sync::Arc;

use weir_core::{DType, DeviceName, PartialShape, Result, Tensor, bail, error};
use weir_eager::{Context, Handle, Handles};
use weir_proto::{TensorProto, TensorShapeProto};
use weir_rpc::wire::*;

use super::connection::Connection;
use super::remote::{Outcome, Remote};
use crate::host::{Table, drained};

/// The id of an op whose outputs go back in the answer, and are not kept.
pub const UNNUMBERED: i64 = -1;

pub struct Store {
    context: Arc<Context>,
    connection: Arc<Connection>,
    /// By op and output.
    handles: Table<(i64, i32), Handle>,
}

impl Store {
    pub fn new(context: Arc<Context>, connection: Arc<Connection>) -> Self {
        Self { context, connection, handles: Table::default() }
    }

    pub fn clear(&self) {
        drained(&self.handles).for_each(drop);
    }

    /// Whether the input is held here, and needs no wait.
    pub fn has_ready(&self, input: &Input) -> bool {
        let Some(input::Item::RemoteHandle(it)) = &input.item else { return false };
        let handles = self.handles.lock();
        handles.get(&(it.op_id, it.output_num)).is_some_and(|it| it.ready_value().is_some())
    }

    pub fn add_tensors(&self, sent: &SendTensor) -> Result<()> {
        let handles = sent.tensors.iter().map(|tensor| self.import(tensor, &sent.device_name));
        self.keep(sent.op_id, 0.., handles.collect::<Result<_>>()?).map(drop)
    }

    pub fn add_packed(&self, sent: &SendPackedHandle) -> Result<()> {
        let part = |part: &PackedPart| match &part.item {
            Some(packed_part::Item::LocalHandle(it)) => {
                self.import(&it.tensor.clone().unwrap_or_default(), "")
            }
            Some(packed_part::Item::RemoteHandle(it)) => self.resolve(it),
            None => bail!(InvalidArgument, "a part of a packed handle is empty"),
        };
        let packed =
            self.context.pack(&sent.handles.iter().map(part).collect::<Result<Vec<_>>>()?)?;
        let _replaced = self.handles.lock().insert((sent.op_id, 0), packed);
        Ok(())
    }

    pub fn remove(&self, &RemoteHandle { op_id, output_num, .. }: &RemoteHandle) -> Result<()> {
        let handle = self.handles.lock().remove(&(op_id, output_num));
        handle.map(drop).ok_or_else(|| unknown_handle(op_id, output_num))
    }

    pub fn export(&self, operation: &Operation, outputs: &Handles) -> Result<Vec<TensorProto>> {
        let customs = &self.connection.host.customs;
        outputs
            .iter()
            .map(|it| customs.export(&it.on_cpu()?.tensor()?, &operation.device))
            .collect()
    }

    pub fn inputs(&self, operation: &Operation) -> Result<Handles> {
        let input = |input: &Input| match &input.item {
            Some(input::Item::RemoteHandle(handle)) => self.resolve(handle),
            Some(input::Item::Tensor(tensor)) => self.import(tensor, ""),
            None => bail!(InvalidArgument, "an input of {} is empty", operation.name),
        };
        operation.op_inputs.iter().map(input).collect()
    }

    fn import(&self, tensor: &TensorProto, device: &str) -> Result<Arc<Handle>> {
        self.hold(self.connection.host.customs.import(tensor)?, device)
    }

    /// A device that is not ours stands for the first.
    pub fn hold(&self, tensor: Tensor, device: &str) -> Result<Arc<Handle>> {
        let is_ours =
            device.parse().is_ok_and(|name: DeviceName| self.context.task().find(&name).is_some());
        self.context.handle_on(if is_ours { device } else { "" }, tensor)
    }

    /// A function may be given handles to what other tasks hold.
    fn resolve(&self, handle: &RemoteHandle) -> Result<Arc<Handle>> {
        let id = (handle.op_id, handle.output_num);
        if let Some(known) = self.handles.lock().get(&id) {
            return Ok(known.clone());
        }
        let (members, name) = (self.connection.members(), handle.device.parse()?);
        let location = members.location(&name).ok_or_else(|| unknown_handle(id.0, id.1))?;
        let (dtype, outcome) = (DType::from_number(handle.dtype)?, Arc::<Outcome>::default());
        outcome.settle(Ok(Vec::new()));
        let mut remote =
            Remote::new(members.worker(&name)?, members.view.device(&name)?, dtype, id, &outcome);
        remote.is_owned = false;
        Ok(Handle::remote(Arc::new(remote), dtype, location, location))
    }

    /// Gives their shapes.
    pub fn keep(
        &self,
        op: i64,
        numbers: impl Iterator<Item = i32>,
        outputs: Handles,
    ) -> Result<Vec<TensorShapeProto>> {
        let shapes = outputs
            .iter()
            .map(|it| Ok(PartialShape::known(&it.dims()?).to_proto()))
            .collect::<Result<_>>()?;
        let mut handles = self.handles.lock();
        let replaced = Vec::from_iter(
            numbers.zip(outputs).filter_map(|(at, it)| handles.insert((op, at), it)),
        );
        drop((handles, replaced));
        Ok(shapes)
    }
}

fn unknown_handle(op: i64, output: i32) -> weir_core::Error {
    error!(
        InvalidArgument,
        "Unable to find the tensor for output {output} of op {op}. That op has likely failed"
    )
}
