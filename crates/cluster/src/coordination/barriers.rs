//! Points at which tasks wait for each other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use weir_core::{DeviceName, Result, error};
use weir_rpc::wire::*;
use weir_rpc::{Reply, Routes, milliseconds};

use super::{Service, State, marked, name_of, wire_task};
use crate::host::Host;

/// Beyond this, a deadline makes no difference, and might not fit a clock.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

type Names = BTreeSet<DeviceName>;

#[derive(Default)]
pub struct Barriers {
    by_id: BTreeMap<String, Barrier>,
    /// By the tasks that are asked about, who has asked which of them are alive, and the answer.
    roll_calls: BTreeMap<Names, (Names, Arc<OnceLock<Names>>)>,
}

struct Barrier {
    /// How often its id has been used before.
    counter: i64,
    members: Names,
    arrived: Names,
    /// The first arrival sets it.
    deadline: Instant,
    outcome: Arc<OnceLock<Result<()>>>,
}

pub fn route(routes: &mut Routes, host: &Arc<Host>) {
    routes.add(host, barrier).add(host, cancel).add(host, alive_tasks);
}

fn members(state: &State, listed: &[CoordinatedTask]) -> Reply<Names> {
    if listed.is_empty() {
        return Ok(state.tasks.names().cloned().collect());
    }
    let known = |task| name_of(Some(task)).and_then(|name| state.tasks.get(&name).map(|_| name));
    listed.iter().map(known).collect()
}

/// A barrier of all tasks, which is passed only once.
pub async fn meet_all(
    service: &Service,
    id: &str,
    task: &DeviceName,
    limit: Duration,
) -> Reply<()> {
    let members = members(&service.state.borrow(), &[])?;
    meet(service, &format!("{id}::{}", service.incarnation), 0, members, task, limit).await
}

async fn meet(
    service: &Service,
    id: &str,
    counter: i64,
    members: Names,
    task: &DeviceName,
    limit: Duration,
) -> Reply<()> {
    let refused = |why: &str| Err(marked(error!(InvalidArgument, "barrier '{id}' {why}")));
    if !members.contains(task) {
        return refused("does not have the task that calls it");
    }
    let (deadline, outcome) = service.change(|state| {
        let known = state.barriers.by_id.get(id);
        if known.is_none_or(|it| {
            it.outcome.get().is_some() && it.counter.checked_add(1) == Some(counter)
        }) {
            let (deadline, (arrived, outcome)) =
                (Instant::now() + limit.min(LONGEST_WAIT), Default::default());
            let barrier = Barrier { counter, members: members.clone(), arrived, deadline, outcome };
            state.barriers.by_id.insert(id.into(), barrier);
        }
        let Some(barrier) = state.barriers.by_id.get_mut(id).filter(|it| it.counter == counter)
        else {
            return Err(marked(error!(
                Internal,
                "{task} is out of step with the others at barrier '{id}'"
            )));
        };
        if barrier.members != members {
            let cause = error!(InvalidArgument, "the tasks disagree on who is in barrier '{id}'");
            barrier.outcome.get_or_init(|| Err(cause));
        }
        barrier.arrived.insert(task.clone());
        if barrier.arrived == members && Instant::now() <= barrier.deadline {
            barrier.outcome.get_or_init(|| Ok(()));
        }
        Ok((barrier.deadline, barrier.outcome.clone()))
    })?;

    let settled = service.when(|state| {
        let failure = |name| Some((name, state.tasks.get(name).ok()?.failure.as_ref()?));
        if let Some((name, cause)) = members.iter().find_map(failure) {
            outcome.get_or_init(|| {
                Err(error!(Internal, "barrier '{id}' failed, because {name} has: {cause}"))
            });
        }
        outcome.get().cloned().map(Ok)
    });
    let outcome = match timeout_at(deadline, settled).await {
        Ok(outcome) => outcome?,
        Err(_) => service.change(|state| {
            let arrived =
                state.barriers.by_id.get(id).map(|it| it.arrived.clone()).unwrap_or_default();
            let late =
                Vec::from_iter(members.difference(&arrived).map(ToString::to_string)).join(", ");
            let cause = error!(DeadlineExceeded, "barrier '{id}' timed out, waiting for: {late}");
            outcome.get_or_init(|| Err(cause)).clone()
        }),
    };
    outcome.map_err(|cause| {
        marked(cause).with("BarrierError", &BarrierError { barrier_id: id.into(), counter })
    })
}

async fn barrier(host: Arc<Host>, request: BarrierRequest) -> Reply<BarrierResponse> {
    let (service, task) = (host.service()?, name_of(request.source_task.as_ref())?);
    let members = members(&service.state.borrow(), &request.tasks)?;
    let limit = milliseconds(request.barrier_timeout_in_ms).unwrap_or_default();
    meet(&service, &request.barrier_id, request.counter, members, &task, limit).await?;
    Ok(BarrierResponse { counter: request.counter })
}

async fn cancel(host: Arc<Host>, request: CancelBarrierRequest) -> Reply<Empty> {
    let (id, task) = (&request.barrier_id, name_of(request.source_task.as_ref())?);
    host.service()?.change(|state| {
        let open = state.barriers.by_id.get(id).filter(|it| it.counter == request.counter);
        let cause = error!(Cancelled, "barrier '{id}' was cancelled by {task}");
        match open.map(|barrier| barrier.outcome.set(Err(cause))) {
            Some(Ok(())) => Ok(Empty {}),
            _ => Err(marked(error!(FailedPrecondition, "barrier '{id}' is not open"))),
        }
    })
}

/// Answers once every task that is alive has asked, so that all get the same answer.
async fn alive_tasks(
    host: Arc<Host>,
    request: GetAliveTasksRequest,
) -> Reply<GetAliveTasksResponse> {
    let (service, task) = (host.service()?, name_of(request.requesting_task.as_ref())?);
    let members = members(&service.state.borrow(), &request.tasks)?;
    if !members.contains(&task) {
        return Err(marked(error!(
            InvalidArgument,
            "{task} is not among the tasks that it asks about"
        )));
    }
    let answer = service.change(|state| {
        let roll_call = state.barriers.roll_calls.entry(members.clone()).or_default();
        if roll_call.1.get().is_some() {
            *roll_call = Default::default();
        }
        roll_call.0.insert(task);
        roll_call.1.clone()
    });
    let response = |state: &State| {
        let is_alive =
            |name: &&DeviceName| state.tasks.get(name).is_ok_and(|task| task.is_connected());
        let alive = Names::from_iter(members.iter().filter(is_alive).cloned());
        if state.barriers.roll_calls.get(&members).is_some_and(|(asked, _)| alive.is_subset(asked))
        {
            answer.get_or_init(|| alive);
        }
        let alive = answer.get()?.iter();
        let incarnations =
            alive.clone().filter_map(|name| Some(state.tasks.get(name).ok()?.incarnation));
        Some(Ok(GetAliveTasksResponse {
            alive_tasks: alive.map(wire_task).collect(),
            incarnations: incarnations.collect(),
        }))
    };
    service.when(response).await
}
