//! The coordination service, with which the clients of one job watch and wait for each other.
//!
//! One task leads: it has the `Service`, with the state of all `tasks`, the `barriers` and the `keys`.
//! Every task has an [`Agent`], which reports to it.

mod agent;
mod barriers;
mod keys;
mod tasks;

use std::sync::Arc;

use tokio::sync::watch;
use weir_core::{Code, DeviceName, Error, Result, bail, error};
use weir_proto::CoordinationServiceConfig;
use weir_rpc::wire::{CoordinatedTask, CoordinationError, Empty, ReportErrorToTaskRequest};
use weir_rpc::{Fault, Promise, Reply, Routes, shielded};

pub use self::agent::Agent;
use crate::host::Host;
use crate::ids::fresh_id;
use crate::roster::{Roster, parse_task, task_name};

/// What a task has of it.
pub struct Coordination {
    pub agent: Arc<Agent>,
    service: Option<Arc<Service>>,
}

/// What the leader has.
struct Service {
    config: CoordinationServiceConfig,
    roster: Arc<Roster>,
    incarnation: u64,
    /// Those that wait see each change.
    state: watch::Sender<State>,
    stopped: Promise<()>,
}

#[derive(Default)]
struct State {
    tasks: tasks::Tasks,
    barriers: barriers::Barriers,
    keys: keys::Keys,
}

pub fn route(routes: &mut Routes, host: &Arc<Host>) {
    [tasks::route, barriers::route, keys::route].into_iter().for_each(|route| route(routes, host));
    routes.add(host, hear_of_error);
}

impl Coordination {
    /// Gives the host an agent, and the service if it leads, unless it has them or `roster` asks for
    /// none. Gives the agent if that is new.
    pub fn start(host: &Arc<Host>, roster: &Arc<Roster>) -> Result<Option<Arc<Agent>>> {
        let mut slot = host.coordination.lock();
        let Some(config) = roster.coordination().filter(|_| slot.is_none()) else {
            return Ok(None);
        };
        if config.service_type != "standalone" {
            bail!(
                InvalidArgument,
                "there is no coordination service '{}', only standalone",
                config.service_type
            );
        }
        let leader = parse_task(&config.service_leader)?;
        let agent = Agent::new(host, roster, config, host.peer(roster.address(&leader)?)?);
        let service = match leader == roster.own {
            true => Some(Arc::new(Service {
                state: watch::Sender::new(State {
                    tasks: tasks::Tasks::new(roster, config)?,
                    ..State::default()
                }),
                config: config.clone(),
                roster: roster.clone(),
                incarnation: fresh_id() as u64,
                stopped: Promise::default(),
            })),
            false => None,
        };
        service.iter().for_each(|service| {
            _ = host.reactor.spawn(tasks::patrol(host.clone(), service.clone()))
        });
        *slot = Some(Arc::new(Self { agent: agent.clone(), service }));
        Ok(Some(agent))
    }

    pub fn close(&self, cause: &Error) {
        self.agent.stop(cause);
        self.service.iter().for_each(|service| service.stopped.settle(Err(cause.clone())));
    }
}

impl Host {
    pub fn agent(&self) -> Result<Arc<Agent>> {
        let agent = shielded(|| self.coordination.lock().as_ref().map(|it| it.agent.clone()));
        agent.ok_or_else(|| error!(FailedPrecondition, "Coordination service is not enabled."))
    }

    /// Agents try again after this error, since the leader may not be that far yet.
    fn service(&self) -> Reply<Arc<Service>> {
        let service =
            shielded(|| self.coordination.lock().as_ref().and_then(|it| it.service.clone()));
        service.ok_or_else(|| marked(error!(Internal, "Coordination service is not enabled.")))
    }
}

impl Service {
    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut result = None;
        self.state.send_modify(|state| result = Some(change(state)));
        result.expect("the change has been made")
    }

    /// Waits until `attempt` gives something.
    async fn when<R>(&self, mut attempt: impl FnMut(&State) -> Option<Reply<R>>) -> Reply<R> {
        let mut changes = self.state.subscribe();
        loop {
            if let Some(reply) = attempt(&changes.borrow_and_update()) {
                return reply;
            }
            tokio::select! {
                _ = changes.changed() => {}
                Err(cause) = self.stopped.settled() => return Err(marked(cause)),
            }
        }
    }
}

/// TensorFlow tells the service's errors from those of the network by this payload.
fn marked(error: Error) -> Fault {
    Fault::from(error).with("CoordinationServiceError", &CoordinationError::default())
}

fn name_of(task: Option<&CoordinatedTask>) -> Reply<DeviceName> {
    let name = task.map(|task| task_name(&task.job_name, task.task_id));
    name.unwrap_or_else(|| bail!(InvalidArgument, "the request names no task")).map_err(marked)
}

fn wire_task(name: &DeviceName) -> CoordinatedTask {
    let (job_name, task_id) = (name.job.clone().unwrap_or_default(), name.task.unwrap_or(0) as i32);
    CoordinatedTask { job_name, task_id, recoverable: false }
}

async fn hear_of_error(host: Arc<Host>, request: ReportErrorToTaskRequest) -> Result<Empty> {
    let source =
        request.error_payload.and_then(|payload| name_of(payload.source_task.as_ref()).ok());
    let message = format_args!(
        "Error reported from {}: {}",
        source.unwrap_or_default(),
        request.error_message
    );
    host.agent()?.fail(&Error::new(Code::from_number(request.error_code), message));
    Ok(Empty {})
}
