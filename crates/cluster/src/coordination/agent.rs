//! A task's side of coordination.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weir_core::{Bytes, Code, DeviceName, Error, Result, bail, error};
use weir_graph::decode;
use weir_proto::{CoordinationServiceConfig, Message};
use weir_rpc::wire::*;
use weir_rpc::{Peer, Promise, Reactor, Reply, Request, milliseconds, shielded, within};

use super::tasks::heartbeat_timeout;
use super::wire_task;
use crate::host::Host;
use crate::ids::fresh_id;
use crate::roster::{Roster, parse_task};
use crate::view::KnownDevice;
use crate::worker::stored_error;

const DEVICE_TYPE: &str = "type.googleapis.com/tensorflow.DeviceAttributes";

pub struct Agent {
    host: Weak<Host>,
    reactor: Arc<Reactor>,
    leader: Arc<Peer>,
    config: CoordinationServiceConfig,
    task: DeviceName,
    incarnation: u64,
    /// The first error of the cluster, or that the agent has stopped.
    failure: Promise<()>,
    /// By id, how often each barrier has been passed.
    barriers: Mutex<FxHashMap<String, i64>>,
}

impl Agent {
    pub(super) fn new(
        host: &Arc<Host>,
        roster: &Roster,
        config: &CoordinationServiceConfig,
        leader: Arc<Peer>,
    ) -> Arc<Self> {
        Arc::new(Self {
            host: Arc::downgrade(host),
            reactor: host.reactor.clone(),
            leader,
            config: config.clone(),
            task: roster.own.clone(),
            incarnation: fresh_id() as u64,
            failure: Promise::default(),
            barriers: Mutex::default(),
        })
    }

    fn source(&self) -> Option<CoordinatedTask> {
        Some(wire_task(&self.task))
    }

    /// Registers with the leader, for which it waits, and starts the heartbeat.
    pub(crate) async fn connect(self: Arc<Self>) -> Result<()> {
        let patience = milliseconds(self.config.cluster_register_timeout_in_ms);
        let (start, patience) =
            (Instant::now(), patience.unwrap_or(self.reactor.settings.startup_wait));
        let request =
            RegisterTaskRequest { incarnation: self.incarnation, source_task: self.source() };
        let leader = loop {
            match self.leader.call(request.clone()).await {
                Err(fault)
                    if (fault.is_lost || fault.error.code() == Code::Internal)
                        && start.elapsed() < patience =>
                {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
                reply => break reply?.leader_incarnation,
            }
        };
        tokio::spawn(async move {
            tokio::select! {
                _ = self.failure.settled() => {}
                cause = self.beat(leader) => self.fail(&cause),
                Err(fault) = self.poll() => self.fail(&fault.error),
            }
        });
        Ok(())
    }

    /// Goes on until it fails.
    async fn beat(&self, leader: u64) -> Error {
        let limit = heartbeat_timeout(&self.config);
        loop {
            tokio::time::sleep(limit / 4).await;
            let call = self.leader.call(HeartbeatRequest {
                incarnation: self.incarnation,
                source_task: self.source(),
            });
            match within(Some(limit), "a heartbeat", call).await {
                Ok(response) if response.leader_incarnation == leader => {}
                Ok(_) => {
                    return error!(Aborted, "the leader of the coordination service has restarted");
                }
                Err(fault) => return fault.error,
            }
        }
    }

    async fn poll(&self) -> Reply<()> {
        if self.config.poll_for_error_from_service_at_startup {
            self.leader.call(PollForErrorRequest { source_task: self.source() }).await?;
        }
        Ok(())
    }

    /// Waits for all tasks, and gives the devices of all.
    pub(crate) fn meet_all(&self, devices: &[KnownDevice]) -> Result<Vec<KnownDevice>> {
        let packed = |it: &KnownDevice| Any {
            type_url: DEVICE_TYPE.into(),
            value: it.attributes().encode_to_vec().into(),
        };
        let device_info = Some(DeviceInfo { device: devices.iter().map(packed).collect() });
        let request = WaitForAllTasksRequest { source_task: self.source(), device_info };
        let all = self.call(request, None)??.device_info.unwrap_or_default().device;
        all.into_iter().map(|any| KnownDevice::parse(&decode(any.value)?)).collect()
    }

    /// The cluster has failed, so the collective ops that wait here must end.
    pub(super) fn fail(&self, cause: &Error) {
        if let Some(host) = self.host.upgrade().filter(|_| self.failure.peek().is_none()) {
            shielded(|| host.hub().abort(cause));
        }
        self.stop(cause);
    }

    pub(super) fn stop(&self, cause: &Error) {
        self.failure.settle(Err(cause.clone()));
    }

    /// Tells the leader that the task leaves in good order.
    pub(crate) fn leave(&self) {
        if self.failure.peek().is_none() && !self.config.agent_destruction_without_shutdown {
            let barrier =
                milliseconds(self.config.shutdown_barrier_timeout_in_ms).unwrap_or_default();
            _ = self.call(
                ShutdownTaskRequest { source_task: self.source() },
                Some(barrier + Duration::from_secs(2)),
            );
        }
        self.stop(&error!(Cancelled, "the task has left its cluster"));
    }

    fn call<R: Request>(&self, request: R, limit: Option<Duration>) -> Result<Reply<R::Response>> {
        let leader = self.leader.clone();
        self.reactor
            .finish(async move { Ok(within(limit, "the wait", leader.call(request)).await) })
    }

    fn check(&self) -> Result<()> {
        let failed = |cause| error!(FailedPrecondition, "coordination has failed: {cause}");
        self.failure.peek().transpose().map(drop).map_err(failed)
    }

    pub fn insert(&self, key: &str, value: &[u8]) -> Result<()> {
        let kv = Some(KeyValue { key: key.into(), value: Bytes::copy_from_slice(value) });
        Ok(self.call(InsertKeyValueRequest { kv, allow_overwrite: false }, None)?.map(drop)?)
    }

    /// Waits for the key, for no longer than `limit` if there is one, or until the cluster fails.
    pub fn get(&self, key: &str, limit: Option<Duration>) -> Result<Bytes> {
        let (leader, request) = (self.leader.clone(), GetKeyValueRequest { key: key.into() });
        let what = format!("the wait for key '{key}'");
        let get = async move { Ok(within(limit, &what, leader.call(request)).await?) };
        let start = Instant::now();
        // A key that is there can be read after a failure too.
        let may_wait = || {
            if start.elapsed() < Duration::from_secs(1) {
                Ok(())
            } else {
                self.failure.peek().transpose().map(drop)
            }
        };
        Ok(self.reactor.wait(get, may_wait)?.kv.unwrap_or_default().value)
    }

    pub fn try_get(&self, key: &str) -> Result<Bytes> {
        Ok(self
            .call(TryGetKeyValueRequest { key: key.into() }, None)??
            .kv
            .unwrap_or_default()
            .value)
    }

    /// Deletes the key, and all below it.
    pub fn delete(&self, key: &str) -> Result<()> {
        Ok(self
            .call(DeleteKeyValueRequest { key: key.into(), is_directory: true }, None)?
            .map(drop)?)
    }

    /// Waits for all tasks. An id can be used again.
    pub fn wait_at_barrier(&self, id: &str, timeout_in_ms: i64) -> Result<()> {
        self.check()?;
        let counter = self.barriers.lock().get(id).copied().unwrap_or(0);
        let request = BarrierRequest {
            barrier_id: id.into(),
            barrier_timeout_in_ms: timeout_in_ms,
            tasks: Vec::new(),
            source_task: self.source(),
            counter,
        };
        let reply = self.call(request, None)?;
        if reply
            .as_ref()
            .err()
            .is_none_or(|fault| fault.payload::<BarrierError>("BarrierError").is_some())
        {
            self.barriers.lock().insert(id.into(), counter + 1);
        }
        Ok(reply.map(drop)?)
    }

    /// Fails this task, and with it the others.
    pub fn report(&self, cause: &Error) -> Result<()> {
        self.check()?;
        self.fail(cause);
        let (error_code, error_message) = (cause.code() as i32, cause.message().into());
        let request =
            ReportErrorToServiceRequest { error_code, error_message, error_origin: self.source() };
        Ok(self.call(request, None)?.map(drop)?)
    }

    /// For each of `tasks`, the error with which it has failed, if it has.
    pub fn states(&self, tasks: &[&str]) -> Result<Vec<Result<()>>> {
        let source_task =
            tasks.iter().map(|task| Ok(wire_task(&parse_task(task)?))).collect::<Result<_>>()?;
        let states = self.call(GetTaskStateRequest { source_task }, None)??.task_state;
        if states.len() != tasks.len() {
            bail!(Internal, "the leader gave {} states for {} tasks", states.len(), tasks.len());
        }
        Ok(states
            .iter()
            .map(|state| stored_error(state.error_code, &state.error_message))
            .collect())
    }
}
