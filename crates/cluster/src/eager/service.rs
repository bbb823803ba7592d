//! The eager service: it keeps a context for each client, and runs what that is sent.

use std::sync::Arc;
use std::time::Duration;

use weir_core::{Result, bail, ensure};
use weir_eager::Cancellation;
use weir_rpc::wire::*;
use weir_rpc::{Reply, Routes, STREAMING_ENQUEUE, compute, shielded};

use super::served::Served;
use crate::host::{Host, drained, lost_state};
use crate::roster::Roster;
use crate::step::Vigil;
use crate::view::KnownDevice;

pub fn route(routes: &mut Routes, host: &Arc<Host>) {
    routes.add(host, create).add(host, update).add(host, keep_alive).add(host, close);
    routes.add(host, enqueue).add_stream_of::<EnqueueRequest>(STREAMING_ENQUEUE);
    routes.add(host, run_component).add(host, wait_for_queue);
}

/// Any request counts as a sign of the client's life.
fn find(host: &Host, id: u64) -> Reply<Arc<Served>> {
    let served = shielded(|| host.contexts.lock().get(&id).cloned().inspect(|it| it.touch()));
    served.ok_or_else(|| lost_state(format_args!("context {id}")))
}

/// Takes the context out of the server, unless another has taken its place, and frees it.
fn evict(host: &Host, served: &Arc<Served>) {
    host.contexts.lock().retain(|_, known| !Arc::ptr_eq(known, served));
    served.close();
}

async fn create(host: Arc<Host>, request: CreateContextRequest) -> Result<CreateContextResponse> {
    let (owner, lifetime) = (host.clone(), u64::try_from(request.keep_alive_secs).unwrap_or(0));
    let served = compute(move || {
        let (id, roster) = (request.context_id, Roster::decode(request.server_def)?);
        let devices = KnownDevice::parse_all(&request.cluster_device_attributes)?;
        ensure!(id != 0, "a context cannot have the id 0");
        if let Ok(known) = find(&host, id) {
            if request.context_view_id < known.view_id() {
                bail!(InvalidArgument, "context {id} exists, and has a newer view of the cluster");
            }
            evict(&host, &known);
        }
        if request.clear_existing_contexts {
            drained(&host.contexts).for_each(|other| other.close());
        }
        host.renew_hub_if_aborted();
        let served = Served::open(&host, id, request.context_view_id, Arc::new(roster), devices)?;
        host.contexts.lock().insert(id, served.clone());
        Ok(served)
    })
    .await?;
    let device_attributes = shielded(|| served.devices());
    if lifetime > 0 {
        tokio::spawn(async move {
            if served.until_idle_for(Duration::from_secs(lifetime.min(u32::MAX.into()))).await {
                tokio::task::spawn_blocking(move || shielded(|| evict(&owner, &served)));
            }
        });
    }
    Ok(CreateContextResponse { device_attributes })
}

async fn update(host: Arc<Host>, request: UpdateContextRequest) -> Reply<UpdateContextResponse> {
    let served = find(&host, request.context_id)?;
    let updated = compute(move || served.update(&request).map(|()| served.devices()));
    Ok(UpdateContextResponse { device_attributes: updated.await? })
}

async fn keep_alive(host: Arc<Host>, request: KeepAliveRequest) -> Reply<KeepAliveResponse> {
    let served = find(&host, request.context_id)?;
    Ok(KeepAliveResponse { context_view_id: shielded(|| served.view_id()) })
}

/// A request from before the latest update comes too late.
async fn close(host: Arc<Host>, request: CloseContextRequest) -> Result<Empty> {
    compute(move || {
        let served = find(&host, request.context_id).ok();
        served
            .iter()
            .filter(|it| it.view_id() <= request.context_view_id)
            .for_each(|it| evict(&host, it));
        Ok(Empty {})
    })
    .await
}

/// Cancels an op if whoever waits for it gives up.
struct Interest(Option<Arc<Cancellation>>);

impl Drop for Interest {
    fn drop(&mut self) {
        self.0.iter().for_each(|cancellation| shielded(|| cancellation.cancel()));
    }
}

async fn enqueue(host: Arc<Host>, request: EnqueueRequest) -> Reply<EnqueueResponse> {
    let (served, cancellation) = (find(&host, request.context_id)?, Arc::<Cancellation>::default());
    let is_quick = shielded(|| request.queue.iter().all(|item| served.is_quick(item)));
    let (runner, mut interest) = (served.clone(), Interest(Some(cancellation.clone())));
    let run = move || {
        request
            .queue
            .into_iter()
            .map(|item| runner.take(item, &cancellation))
            .collect::<Result<_>>()
    };
    let queue_response =
        if is_quick { shielded(run) } else { served.while_open(compute(run)).await }?;
    interest.0 = None;
    Ok(EnqueueResponse { queue_response })
}

async fn run_component(
    host: Arc<Host>,
    request: RunComponentFunctionRequest,
) -> Reply<RunComponentFunctionResponse> {
    let (served, operation) =
        (find(&host, request.context_id)?, request.operation.unwrap_or_default());
    let step = shielded(|| served.session.step(operation.func_step_id, false));
    let mut vigil = Vigil(Some(step.clone()));
    let response = compute(move || {
        step.conclude(served.run_component(&operation, &request.output_num, &step))
    })
    .await?;
    vigil.0 = None;
    Ok(response)
}

/// An op has ended by the time that it is answered.
async fn wait_for_queue(host: Arc<Host>, request: WaitQueueDoneRequest) -> Reply<Empty> {
    find(&host, request.context_id).map(|_| Empty {})
}
