//! A context's connection to the other tasks, and running single ops there.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;
use weir_core::{DeviceName, PartialShape, Result, ResultExt, bail, error};
use weir_eager::{
    Call, Cluster, Context, Handle, Handles, Job, Location, RemoteDevice, RemoteTensor,
};
use weir_graph::{Fact, Function};
use weir_op::Outputs;
use weir_rpc::wire::{Input, Operation, input, queue_item};

use super::calls::Plans;
use super::outbox::{Audience, Entry, Failures};
use super::remote::{Outcome, Remote};
use super::worker::Worker;
use crate::coordination::Agent;
use crate::host::Host;
use crate::ids::fresh_id;
use crate::server::Server;
use crate::view::View;

/// A tensor of up to this many bytes goes with each op that uses it. A larger one is sent once.
const MAX_INLINE_BYTES: usize = 16 << 10;

pub struct Connection {
    pub(super) host: Arc<Host>,
    /// What all tasks call the context. With 0, the others have none for it.
    pub(super) id: u64,
    /// That of a client. A context that a server keeps for a client has none.
    pub(super) server: Mutex<Option<Arc<Server>>>,
    pub(super) is_served: bool,
    pub(super) members: RwLock<Arc<Members>>,
    /// Held for the whole of an update, which waits for the workers.
    pub(super) updating: Mutex<()>,
    pub(super) plans: Plans,
    pub(super) failures: Arc<Failures>,
    /// How often the workers must hear from it, if they ever drop it.
    pub(super) heartbeat: watch::Sender<Option<Duration>>,
    next_op: AtomicI64,
}

/// The cluster between two updates.
pub(super) struct Members {
    pub view: Arc<View>,
    pub view_id: u64,
    pub devices: Arc<[RemoteDevice]>,
    pub workers: BTreeMap<DeviceName, Arc<Worker>>,
}

impl Members {
    pub fn worker(&self, device: &DeviceName) -> Result<&Arc<Worker>> {
        let task = device.task_name();
        self.workers.get(&task).ok_or_else(|| match self.view.device(&task) {
            Ok(_) => error!(
                FailedPrecondition,
                "{task} is a client of its own, and runs no ops for others"
            ),
            Err(_) => error!(InvalidArgument, "{task} is not in the context's cluster"),
        })
    }

    pub fn location(&self, device: &DeviceName) -> Option<&Arc<Location>> {
        self.devices.iter().map(|it| &it.location).find(|location| location.name == *device)
    }
}

impl Connection {
    /// It has no other tasks until it [adopts](Self::adopt) a view.
    pub(super) fn new(view: Arc<View>, id: u64, server: Option<Arc<Server>>) -> Arc<Self> {
        let (host, is_served) = (view.host.clone(), server.is_none());
        let members =
            Members { view, view_id: 0, devices: Arc::default(), workers: BTreeMap::new() };
        // The ops that a worker starts must not have the numbers of its client's.
        let next_op = AtomicI64::new(if is_served { fresh_id() / 4 + (1 << 61) } else { 1 });
        let (members, server, (updating, plans, failures, heartbeat)) =
            (RwLock::new(Arc::new(members)), Mutex::new(server), Default::default());
        Arc::new(Self {
            host,
            id,
            server,
            is_served,
            members,
            updating,
            plans,
            failures,
            heartbeat,
            next_op,
        })
    }

    pub fn of(context: &Context) -> Option<Arc<Self>> {
        (context.cluster()? as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn agent(context: &Context) -> Result<Arc<Agent>> {
        let lacking = || error!(FailedPrecondition, "Coordination service is not enabled.");
        Self::of(context).ok_or_else(lacking)?.host.agent()
    }

    pub(super) fn members(&self) -> Arc<Members> {
        self.members.read().clone()
    }

    pub(super) fn next_op(&self) -> i64 {
        self.next_op.fetch_add(1, Ordering::Relaxed)
    }

    /// Runs `work` after the ops before it, and tells it who must hear of a failure.
    pub(super) fn dispatch(
        context: &Context,
        outputs: Handles,
        work: impl FnOnce(Audience) -> Result<Outputs> + Send + 'static,
    ) -> Result<()> {
        let executor = context.executor();
        let audience = executor.ticket().map_or(Audience::Context, Audience::Executor);
        executor.submit(Job { work: Box::new(move || work(audience)), outputs })
    }

    /// Has one worker run all of `call`, which may reach `functions`.
    pub(super) fn send(
        &self,
        call: &Call<'_>,
        members: &Members,
        functions: Arc<[Arc<Function>]>,
    ) -> Result<Handles> {
        let Call { context, node, location, .. } = call;
        let (worker, device) =
            (members.worker(&location.name)?.clone(), members.view.device(&location.name)?);
        check_shapes(call)?;
        let (id, outcome) = (self.next_op(), Arc::<Outcome>::default());
        let (mut used, mut op_inputs) = (Vec::new(), Vec::new());
        for input in call.inputs {
            op_inputs.push(
                match input
                    .ready_value()
                    .filter(|it| it.dtype().is_plain() && it.byte_size() <= MAX_INLINE_BYTES)
                {
                    Some(tensor) => Input {
                        item: Some(input::Item::Tensor(
                            self.host.customs.export(tensor, "")?.into(),
                        )),
                    },
                    None => {
                        used.push(self.copy_to(context, input, &worker, device)?);
                        used[used.len() - 1].as_input()
                    }
                },
            );
        }
        let operation = Operation {
            id,
            name: node.op().into(),
            attrs: node.attrs().to_proto(),
            device: node.device.clone(),
            is_function: call.library.find(node.op()).is_some(),
            op_inputs,
            ..Operation::default()
        };
        let made = node.outputs().iter().zip(0..);
        let made = Vec::from_iter(made.map(|(port, at)| {
            Arc::new(Remote::new(&worker, device, port.dtype, (id, at), &outcome))
        }));
        let outputs = Handles::from_iter(
            made.iter().map(|it| Handle::remote(it.clone(), it.dtype, location, location)),
        );
        let (is_awaited, waiter) = (self.is_served, Arc::clone(context));
        Self::dispatch(context, outputs.clone(), move |audience| {
            let mut entry = Entry::of(queue_item::Item::Operation(operation), outcome);
            (entry.holds, entry.audience) = (made, audience);
            used.into_iter().for_each(|tensor| entry.uses(tensor));
            for function in functions.iter() {
                entry.needs.push(worker.teach(function, None)?);
            }
            let outcome = worker.submit(entry)?;
            if is_awaited {
                outcome.wait(|| may_wait(&waiter))?;
            }
            Ok(Outputs::new())
        })?;
        Ok(outputs)
    }
}

pub(super) fn may_wait(context: &Context) -> Result<()> {
    if context.task().is_ending() {
        bail!(Cancelled, "the context was deleted while the op waited");
    }
    Ok(())
}

/// Refuses at once what the shapes that are known rule out.
fn check_shapes(Call { context, node, inputs, .. }: &Call<'_>) -> Result<()> {
    let fact = |input: &Arc<Handle>| {
        let remote = || Some(PartialShape::known(Remote::of(input)?.known_dims()?));
        let shape = input.ready_value().map(|it| PartialShape::known(it.dims())).or_else(remote);
        Fact::new(input.dtype(), shape.unwrap_or_default())
    };
    let Some(op) = context.registry().find(node.op()) else { return Ok(()) };
    let facts = Vec::from_iter(inputs.iter().map(fact));
    (op.shape)(node, &Vec::from_iter(&facts)).map(drop).within(|| node.op())
}

impl Cluster for Connection {
    fn devices(&self) -> Arc<[RemoteDevice]> {
        self.members.read().devices.clone()
    }

    fn execute(&self, call: &Call<'_>) -> Result<Option<Handles>> {
        if call.cancellation.is_some_and(|it| it.is_cancelled()) && call.location.is_remote() {
            bail!(Cancelled, "the run was cancelled");
        }
        let members = self.members();
        let is_call = call.library.find(call.node.op()).is_some()
            || !call.node.attrs().function_names().is_empty();
        if is_call {
            self.call(call, &members)
        } else {
            self.send(call, &members, Arc::default()).map(Some)
        }
    }

    fn copy(
        &self,
        context: &Arc<Context>,
        handle: &Arc<Handle>,
        target: &Arc<Location>,
    ) -> Result<Arc<dyn RemoteTensor>> {
        let members = self.members();
        let (worker, device) = (members.worker(&target.name)?, members.view.device(&target.name)?);
        Ok(self.copy_to(context, handle, worker, device)?)
    }

    fn forget_function(&self, name: &str) {
        self.plans.forget(name);
        self.members().workers.values().for_each(|worker| worker.unteach(name));
    }

    fn synchronize(&self) -> Result<()> {
        let turns =
            self.members().workers.values().map(|it| it.flush()).collect::<Result<Vec<_>>>()?;
        turns.iter().for_each(|turn| _ = turn.wait(|| Ok(())));
        self.failures.take()
    }

    fn close(&self) {
        self.leave();
    }
}
