//! The context that a server keeps for one client: its life, and the items that it is sent.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_core::{Bytes, DType, DeviceName, PartialShape, Result, Tensor, bail, ensure, error};
use weir_eager::{Cancellation, Context, ContextOptions, Handle, Handles};
use weir_graph::{Attrs, Function, Library, Node};
use weir_op::Kernel;
use weir_op::rendezvous::{outermost_key, wait_for};
use weir_proto::{TensorProto, TensorShapeProto};
use weir_rpc::wire::queue_item::Item;
use weir_rpc::wire::*;
use weir_rpc::{Promise, shielded};
use weir_runtime::SessionOptions;

use super::components::{kernel_of, run_part};
use super::connection::{Connection, may_wait};
use super::membership::session_name;
use super::remote::{Outcome, Remote};
use crate::host::{Host, Table};
use crate::roster::Roster;
use crate::step::Step;
use crate::view::{KnownDevice, View};
use crate::worker::WorkerSession;
use weir_rpc::wire::RunComponentFunctionResponse;

pub struct Served {
    context: Arc<Context>,
    connection: Arc<Connection>,
    pub(super) session: Arc<WorkerSession>,
    /// By op and output.
    handles: Table<(i64, i32), Handle>,
    /// The parts of functions, by name.
    components: Table<String, Component>,
    last_use: Mutex<Instant>,
    closed: Promise<()>,
}

/// The id of an op whose outputs go back in the answer, and are not kept.
const UNNUMBERED: i64 = -1;

struct Component {
    function: Arc<Function>,
    library: Library,
    kernel: OnceLock<Result<Kernel>>,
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
        let (handles, components, closed) = Default::default();
        Ok(Arc::new(Self {
            context,
            connection,
            session,
            handles,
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
        let _held = (
            std::mem::take(&mut *self.handles.lock()),
            std::mem::take(&mut *self.components.lock()),
        );
    }

    /// Whether taking the item is less work than handing it to another thread.
    pub(super) fn is_quick(&self, item: &QueueItem) -> bool {
        let is_here = |input: &Input| match &input.item {
            Some(input::Item::RemoteHandle(it)) => self
                .handles
                .lock()
                .get(&(it.op_id, it.output_num))
                .is_some_and(|it| it.ready_value().is_some()),
            _ => false,
        };
        match &item.item {
            Some(Item::Operation(operation)) => {
                operation.name == "_Send" && operation.op_inputs.iter().all(is_here)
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
            Item::Operation(operation) => {
                let outputs = self.execute(&operation, cancellation)?;
                if operation.id == UNNUMBERED {
                    return Ok(QueueResponse {
                        tensor: self.export(&operation, &outputs)?,
                        ..Default::default()
                    });
                }
                // Whatever another task holds for an output is fetched from there when it is needed.
                let device = if operation.is_function {
                    vec![operation.device.clone(); outputs.len()]
                } else {
                    Vec::new()
                };
                return Ok(QueueResponse {
                    shape: self.keep(operation.id, 0.., outputs)?,
                    device,
                    tensor: Vec::new(),
                });
            }
            Item::HandleToDecref(RemoteHandle { op_id, output_num, .. }) => {
                let handle = self.handles.lock().remove(&(op_id, output_num));
                handle.ok_or_else(|| unknown_handle(op_id, output_num))?;
            }
            Item::SendTensor(SendTensor { op_id, tensors, device_name }) => {
                let handles = tensors.iter().map(|tensor| self.import(tensor, &device_name));
                self.keep(op_id, 0.., handles.collect::<Result<_>>()?)?;
            }
            Item::SendPackedHandle(SendPackedHandle { op_id, handles, .. }) => {
                let part = |part: &PackedPart| match &part.item {
                    Some(packed_part::Item::LocalHandle(it)) => {
                        self.import(&it.tensor.clone().unwrap_or_default(), "")
                    }
                    Some(packed_part::Item::RemoteHandle(it)) => self.resolve(it),
                    None => bail!(InvalidArgument, "a part of a packed handle is empty"),
                };
                let packed =
                    self.context.pack(&handles.iter().map(part).collect::<Result<Vec<_>>>()?)?;
                self.handles.lock().insert((op_id, 0), packed);
            }
            Item::RegisterFunction(request) => self.register(request)?,
            Item::RemoveFunction(RemoveFunction { function_name }) => {
                let component = self.components.lock().remove(&function_name);
                component
                    .map_or_else(|| self.context.remove_function(&function_name), |_| Ok(()))?;
            }
            Item::CleanupFunction(CleanupFunction { step_id }) => {
                self.connection.host.steps.end(step_id)
            }
            Item::Synchronize(_) => {}
        }
        Ok(QueueResponse::default())
    }

    fn register(&self, request: RegisterFunction) -> Result<()> {
        // Copies, since a function would otherwise keep its connection's whole buffer alive.
        let decode =
            |encoded: &Bytes| Function::decode(Bytes::copy_from_slice(encoded)).map(Arc::new);
        let (function, brought) =
            (decode(&request.function_def)?, request.library.unwrap_or_default().function);
        let brought = brought.iter().map(decode).collect::<Result<Vec<_>>>()?;
        if !request.is_component_function {
            let mut lacking = brought.into_iter().filter(|it| {
                it.name() != function.name() && self.context.function(it.name()).is_err()
            });
            lacking.try_for_each(|it| self.context.add_function(it))?;
            return self.context.add_function(function);
        }
        // The client's optimizer may have rewritten functions that the context has too.
        let mut library = self.context.library();
        for other in brought {
            _ = library.remove(other.name());
            library.add(other)?;
        }
        _ = library.remove(function.name());
        let component = Component { function, library, kernel: OnceLock::new() };
        self.components.lock().insert(component.function.name().into(), Arc::new(component));
        Ok(())
    }

    fn execute(&self, operation: &Operation, cancellation: &Arc<Cancellation>) -> Result<Handles> {
        let (inputs, attrs) = (self.inputs(operation)?, Attrs::from_proto(&operation.attrs)?);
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
                Ok(Handles::from_iter([self.hold(tensor, &operation.device)?]))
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

    /// Keeps the results as the outputs with these `numbers`.
    pub(super) fn run_component(
        &self,
        operation: &Operation,
        numbers: &[i32],
        step: &Step,
    ) -> Result<RunComponentFunctionResponse> {
        let component = self.components.lock().get(&operation.name).cloned();
        let component = component
            .ok_or_else(|| error!(NotFound, "there is no function '{}'", operation.name))?;
        let (function, attrs) = (&component.function, Attrs::from_proto(&operation.attrs)?);
        let args = self
            .inputs(operation)?
            .iter()
            .map(|input| input.on_cpu()?.tensor())
            .collect::<Result<Vec<_>>>()?;
        let node = Node::new(operation.name.clone(), function.signature().clone(), attrs.clone())?;
        node.check_inputs(
            args.iter().map(|arg| weir_graph::Port { dtype: arg.dtype(), is_ref: false }),
        )?;
        let (host, device) = (&self.connection.host, operation.device.parse()?);
        let kernel = component
            .kernel
            .get_or_init(|| kernel_of(host, function, component.library.clone(), &device, attrs));
        let results = run_part(&self.context, &kernel.clone()?, step, args)?;
        ensure!(
            numbers.is_empty() || numbers.len() == results.len(),
            "each result needs one number"
        );
        let handles = results.into_iter().map(|result| self.hold(result, &operation.device));
        let (handles, mut response) =
            (handles.collect::<Result<_>>()?, RunComponentFunctionResponse::default());
        match operation.id {
            UNNUMBERED => response.tensor = self.export(operation, &handles)?,
            id => response.shape = self.keep(id, numbers.iter().copied().chain(0..), handles)?,
        }
        Ok(response)
    }

    fn export(&self, operation: &Operation, outputs: &Handles) -> Result<Vec<TensorProto>> {
        let customs = &self.connection.host.customs;
        outputs
            .iter()
            .map(|it| customs.export(&it.on_cpu()?.tensor()?, &operation.device))
            .collect()
    }

    fn inputs(&self, operation: &Operation) -> Result<Handles> {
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
    fn hold(&self, tensor: Tensor, device: &str) -> Result<Arc<Handle>> {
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
    fn keep(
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
