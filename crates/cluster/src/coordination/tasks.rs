//! Which tasks are connected, and telling the others when one fails.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_core::{Code, DeviceName, Error, Result, ensure, error};
use weir_proto::CoordinationServiceConfig;
use weir_rpc::wire::*;
use weir_rpc::{Reply, Routes, milliseconds};

use super::{Service, barriers, marked, name_of, wire_task};
use crate::host::Host;
use crate::roster::{Roster, task_name};

const DEFAULT_HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);
const DEFAULT_REGISTER_TIMEOUT: Duration = Duration::from_secs(3600);

// A task's state, as the wire spells it.
const DISCONNECTED: i32 = 2;
const CONNECTED: i32 = 3;
const FAILED: i32 = 4;

#[derive(Default)]
pub struct Tasks {
    all: BTreeMap<DeviceName, Task>,
    /// Grows with each change of a task's state.
    version: i64,
    /// The latest failure that the others must hear of, and whose it is.
    alarm: Option<(DeviceName, Error)>,
}

#[derive(Default)]
pub struct Task {
    pub incarnation: u64,
    /// `None` while it is not connected.
    last_heartbeat: Option<Instant>,
    pub failure: Option<Error>,
    is_failure_reported: bool,
    /// Whether its failure leaves the others alone.
    is_recoverable: bool,
    /// Whether it asks for errors, and so need not be told.
    polls: bool,
    devices: Vec<Any>,
}

pub fn heartbeat_timeout(config: &CoordinationServiceConfig) -> Duration {
    milliseconds(config.heartbeat_timeout_in_ms).unwrap_or(DEFAULT_HEARTBEAT_TIMEOUT)
}

fn register_timeout(config: &CoordinationServiceConfig) -> Duration {
    milliseconds(config.cluster_register_timeout_in_ms).unwrap_or(DEFAULT_REGISTER_TIMEOUT)
}

pub fn route(routes: &mut Routes, host: &Arc<Host>) {
    routes.add(host, register).add(host, heartbeat).add(host, wait_for_all).add(host, shut_down);
    routes.add(host, reset).add(host, report).add(host, states).add(host, watch).add(host, poll);
}

impl Tasks {
    /// Those of the listed jobs, or else all.
    pub fn new(roster: &Roster, config: &CoordinationServiceConfig) -> Result<Self> {
        const MAX_TASKS: i64 = 1 << 20;
        let jobs = config.coordinated_job_list.iter();
        let count: i64 = jobs.clone().map(|job| i64::from(job.num_tasks.max(0))).sum();
        ensure!(
            count <= MAX_TASKS,
            "{count} tasks are too many to coordinate: the most is {MAX_TASKS}"
        );
        let listed =
            jobs.flat_map(|job| (0..job.num_tasks).map(|index| task_name(&job.name, index)));
        let listed = listed.collect::<Result<Vec<_>>>()?;
        let names =
            if listed.is_empty() { roster.addresses.keys().cloned().collect() } else { listed };
        let task = |name: DeviceName| {
            let is_recoverable =
                name.job.as_ref().is_some_and(|job| config.recoverable_jobs.contains(job));
            (name, Task { is_recoverable, ..Task::default() })
        };
        Ok(Self { all: names.into_iter().map(task).collect(), ..Self::default() })
    }

    pub fn names(&self) -> impl Iterator<Item = &DeviceName> {
        self.all.keys()
    }

    pub fn get(&self, name: &DeviceName) -> Reply<&Task> {
        self.all
            .get(name)
            .ok_or_else(|| marked(error!(InvalidArgument, "{name} is not coordinated")))
    }

    /// For a change of state.
    fn edit(&mut self, name: &DeviceName) -> Reply<&mut Task> {
        self.version += self.get(name).map(|_| 1)?;
        Ok(self.all.entry(name.clone()).or_default())
    }

    fn state_of(&self, name: &DeviceName) -> Reply<TaskState> {
        let task = self.get(name)?;
        let payload = CoordinationError {
            is_reported_error: task.is_failure_reported,
            source_task: Some(wire_task(name)),
        };
        let state = match task.failure {
            Some(_) => FAILED,
            None if task.is_connected() => CONNECTED,
            None => DISCONNECTED,
        };
        Ok(TaskState {
            task: Some(wire_task(name)),
            state,
            error_code: task.failure.as_ref().map_or(0, |failure| failure.code() as i32),
            error_message: task.failure.as_ref().map_or("", Error::message).into(),
            error_payload: task.failure.as_ref().map(|_| payload),
            incarnation: task.incarnation,
        })
    }
}

impl Task {
    pub fn is_connected(&self) -> bool {
        self.last_heartbeat.is_some() && self.failure.is_none()
    }

    fn disconnect(&mut self) {
        (self.last_heartbeat, self.failure, self.polls) = (None, None, false);
    }
}

/// Marks a task as failed, and tells the others.
fn fail(
    host: &Host,
    service: &Service,
    name: &DeviceName,
    cause: Error,
    is_reported: bool,
) -> Reply<()> {
    let listeners = service.change(|state| {
        let task = state.tasks.edit(name)?;
        (task.failure, task.is_failure_reported) = (Some(cause.clone()), is_reported);
        if task.is_recoverable {
            return Reply::Ok(Vec::new());
        }
        state.tasks.alarm = Some((name.clone(), cause.clone()));
        let listeners =
            state.tasks.all.iter().filter(|(_, task)| task.is_connected() && !task.polls);
        Ok(listeners.map(|(name, _)| name.clone()).collect())
    })?;
    let request = ReportErrorToTaskRequest {
        error_code: cause.code() as i32,
        error_message: cause.message().into(),
        error_payload: Some(CoordinationError {
            is_reported_error: is_reported,
            source_task: Some(wire_task(name)),
        }),
    };
    for peer in listeners.iter().filter_map(|it| host.peer(service.roster.address(it).ok()?).ok()) {
        let request = request.clone();
        tokio::spawn(async move { peer.call(request).await });
    }
    Ok(())
}

/// Fails the tasks whose heartbeats have stopped.
pub async fn patrol(host: Arc<Host>, service: Arc<Service>) {
    let limit = heartbeat_timeout(&service.config);
    while service.stopped.peek().is_none() {
        tokio::time::sleep((limit / 10).min(Duration::from_secs(1))).await;
        let is_silent = |task: &Task| {
            task.is_connected() && task.last_heartbeat.is_some_and(|it| it.elapsed() > limit)
        };
        let silent = |state: &super::State| {
            Vec::from_iter(
                state.tasks.all.iter().filter(|it| is_silent(it.1)).map(|it| it.0.clone()),
            )
        };
        let silent = silent(&service.state.borrow());
        for name in silent {
            let cause = error!(Unavailable, "{name} has sent no heartbeat for {limit:?}");
            _ = fail(&host, &service, &name, cause, false);
        }
    }
}

async fn register(host: Arc<Host>, request: RegisterTaskRequest) -> Reply<RegisterTaskResponse> {
    let (service, name) = (host.service()?, name_of(request.source_task.as_ref())?);
    let asks_for_recovery = request.source_task.is_some_and(|task| task.recoverable);
    let is_admitted = service.change(|state| {
        let task = state.tasks.edit(&name)?;
        task.is_recoverable |= asks_for_recovery;
        let is_same = task.is_connected() && task.incarnation == request.incarnation;
        let may_return = task.is_recoverable || service.config.allow_new_incarnation_to_reconnect;
        let is_admitted = task.last_heartbeat.is_none() || is_same || may_return;
        if is_admitted {
            (task.incarnation, task.last_heartbeat, task.failure) =
                (request.incarnation, Some(Instant::now()), None);
        }
        Reply::Ok(is_admitted)
    })?;
    if !is_admitted {
        let cause = error!(Aborted, "{name} has registered before. It has likely restarted");
        fail(&host, &service, &name, cause.clone(), false)?;
        return Err(marked(cause));
    }
    if service.config.cluster_register_with_barrier {
        barriers::meet_all(
            &service,
            "[Init]Wait_for_all_tasks_to_register",
            &name,
            register_timeout(&service.config),
        )
        .await?;
    }
    Ok(RegisterTaskResponse { leader_incarnation: service.incarnation })
}

async fn heartbeat(host: Arc<Host>, request: HeartbeatRequest) -> Reply<HeartbeatResponse> {
    let (service, name) = (host.service()?, name_of(request.source_task.as_ref())?);
    let mut refusal = Some(error!(InvalidArgument, "{name} is not registered"));
    // A heartbeat changes nothing that anyone waits for.
    service.state.send_if_modified(|state| {
        if let Some(task) =
            state.tasks.all.get_mut(&name).filter(|task| task.last_heartbeat.is_some())
        {
            refusal = match &task.failure {
                Some(cause) => Some(error!(Aborted, "{name} has failed before: {cause}")),
                None if task.incarnation != request.incarnation => {
                    Some(error!(Aborted, "{name} has restarted"))
                }
                None => None,
            };
            if refusal.is_none() {
                task.last_heartbeat = Some(Instant::now());
            }
        }
        false
    });
    refusal.map_or(Ok(HeartbeatResponse { leader_incarnation: service.incarnation }), |it| {
        Err(marked(it))
    })
}

async fn wait_for_all(
    host: Arc<Host>,
    request: WaitForAllTasksRequest,
) -> Reply<WaitForAllTasksResponse> {
    let (service, name) = (host.service()?, name_of(request.source_task.as_ref())?);
    let devices = request.device_info.unwrap_or_default().device;
    service.change(|state| state.tasks.edit(&name).map(|task| task.devices = devices))?;
    barriers::meet_all(&service, "WaitForAllTasks", &name, register_timeout(&service.config))
        .await?;
    let device =
        service.state.borrow().tasks.all.values().flat_map(|task| task.devices.clone()).collect();
    Ok(WaitForAllTasksResponse {
        leader_incarnation: service.incarnation,
        device_info: Some(DeviceInfo { device }),
    })
}

async fn shut_down(host: Arc<Host>, request: ShutdownTaskRequest) -> Reply<Empty> {
    let (service, name) = (host.service()?, name_of(request.source_task.as_ref())?);
    let met = match milliseconds(service.config.shutdown_barrier_timeout_in_ms) {
        Some(limit) => barriers::meet_all(&service, "Shutdown", &name, limit).await,
        None => Ok(()),
    };
    service.change(|state| state.tasks.edit(&name).map(Task::disconnect))?;
    met.map(|()| Empty {})
}

async fn reset(host: Arc<Host>, request: ResetTaskRequest) -> Reply<Empty> {
    let (service, name) = (host.service()?, name_of(request.source_task.as_ref())?);
    service.change(|state| {
        state.tasks.alarm.take_if(|(source, _)| *source == name);
        state.tasks.edit(&name).map(Task::disconnect).map(|()| Empty {})
    })
}

async fn report(host: Arc<Host>, request: ReportErrorToServiceRequest) -> Reply<Empty> {
    let (service, name) = (host.service()?, name_of(request.error_origin.as_ref())?);
    if !service.state.borrow().tasks.get(&name)?.is_connected() {
        return Err(marked(error!(
            FailedPrecondition,
            "{name} is not connected, or has failed before"
        )));
    }
    let cause = Error::new(Code::from_number(request.error_code), request.error_message);
    fail(&host, &service, &name, cause, true).map(|()| Empty {})
}

async fn states(host: Arc<Host>, request: GetTaskStateRequest) -> Reply<GetTaskStateResponse> {
    let service = host.service()?;
    let state_of = |task| service.state.borrow().tasks.state_of(&name_of(Some(task))?);
    Ok(GetTaskStateResponse {
        task_state: request.source_task.iter().map(state_of).collect::<Reply<_>>()?,
    })
}

/// Answers once the states are newer than the version that the caller has.
async fn watch(host: Arc<Host>, request: WatchJobStateRequest) -> Reply<WatchJobStateResponse> {
    let response = |tasks: &Tasks| {
        let names = tasks.names().filter(|name| name.job.as_ref() == Some(&request.job_name));
        let task_state = names.map(|name| tasks.state_of(name)).collect::<Reply<_>>()?;
        Ok(WatchJobStateResponse { task_state, version_number: tasks.version })
    };
    host.service()?
        .when(|state| {
            (state.tasks.version > request.version_number).then(|| response(&state.tasks))
        })
        .await
}

/// Answers with the first failure in the cluster, or with nothing once the caller has left.
async fn poll(host: Arc<Host>, request: PollForErrorRequest) -> Reply<Empty> {
    let (service, name) = (host.service()?, name_of(request.source_task.as_ref())?);
    service.change(|state| state.tasks.edit(&name).map(|task| task.polls = true))?;
    let news = |tasks: &Tasks| match (tasks.get(&name).ok()?, &tasks.alarm) {
        (Task { last_heartbeat: None, .. }, _) => Some(Ok(Empty {})),
        (Task { failure: Some(cause), .. }, _) | (_, Some((_, cause))) => {
            Some(Err(marked(cause.clone())))
        }
        _ => None,
    };
    service.when(|state| news(&state.tasks)).await
}
