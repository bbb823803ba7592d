//! The master service: it splits its clients' graphs, and has the workers run the parts.

mod partial;
mod parts;
mod session;

use std::sync::Arc;

use weir_core::{Result, error};
use weir_proto::{Message, RunMetadata};
use weir_rpc::wire::*;
use weir_rpc::{Peer, Reply, Routes, all, compute, shielded};
use weir_runtime::RunOptions;

pub use self::parts::Parts;
pub use self::session::MasterSession;
use self::session::{Wiring, peers_within};
use crate::host::{Host, drained, lost_state};
use crate::view::{View, survey};
use crate::worker;

pub fn route(routes: &mut Routes, host: &Arc<Host>) {
    routes.add(host, create).add(host, extend).add(host, set_up_partial_run).add(host, run);
    routes.add(host, close).add(host, list_devices).add(host, reset);
    routes.add(host, make_callable).add(host, run_callable).add(host, release_callable);
}

fn find(host: &Host, handle: &str, request_id: i64) -> Reply<Arc<MasterSession>> {
    shielded(|| {
        host.requests.admit(request_id)?;
        let session = host.master_sessions.lock().get(handle).cloned();
        session.ok_or_else(|| lost_state(format_args!("session {handle}")))
    })
}

async fn create(host: Arc<Host>, request: CreateSessionRequest) -> Reply<CreateSessionResponse> {
    let session = MasterSession::create(&host, request).await?;
    let session_handle = session.view.session.clone();
    shielded(|| host.master_sessions.lock().insert(session_handle.clone(), session));
    Ok(CreateSessionResponse { session_handle, graph_version: 0 })
}

async fn extend(host: Arc<Host>, request: ExtendSessionRequest) -> Reply<ExtendSessionResponse> {
    let session = find(&host, &request.session_handle, 0)?;
    let version =
        compute(move || session.extend(&request.graph_def, request.current_graph_version));
    Ok(ExtendSessionResponse { new_graph_version: version.await? })
}

async fn set_up_partial_run(
    host: Arc<Host>,
    request: PartialRunSetupRequest,
) -> Reply<PartialRunSetupResponse> {
    let session = find(&host, &request.session_handle, request.request_id)?;
    let wiring = Wiring { feeds: request.feed, fetches: request.fetch, targets: request.target };
    Ok(PartialRunSetupResponse { partial_run_handle: session.start_partial_run(wiring).await? })
}

async fn run(host: Arc<Host>, request: RunStepRequest) -> Reply<RunStepResponse> {
    let session = find(&host, &request.session_handle, request.request_id)?;
    let split = |feed: NamedTensor| (feed.name, feed.tensor.unwrap_or_default());
    let (feeds, values) = request.feed.into_iter().map(split).unzip();
    let wiring = Wiring { feeds, fetches: request.fetch, targets: request.target };
    let outcome = match &*request.partial_run_handle {
        "" => session.run(&wiring, values, &RunOptions::decode(&request.options)?).await,
        handle => session.continue_partial_run(handle, &wiring, values).await.map(|it| (it, None)),
    };
    match outcome {
        Ok((tensors, step_stats)) => {
            let named = |(name, tensor)| NamedTensor { name, tensor: Some(tensor) };
            let tensor = wiring.fetches.into_iter().zip(tensors).map(named).collect();
            let metadata = RunMetadata { step_stats, ..Default::default() }.encode_to_vec().into();
            Ok(RunStepResponse { tensor, metadata, ..Default::default() })
        }
        Err(cause) if request.store_errors_in_response_body => Ok(RunStepResponse {
            status_code: cause.code() as i32,
            status_error_message: cause.message().into(),
            ..Default::default()
        }),
        Err(cause) => Err(cause.into()),
    }
}

async fn close(host: Arc<Host>, request: CloseSessionRequest) -> Reply<Empty> {
    let session = find(&host, &request.session_handle, 0)?;
    shielded(|| host.master_sessions.lock().remove(&request.session_handle));
    // The workers are freed even if the client does not wait for that.
    _ = tokio::spawn(async move { session.close().await }).await;
    Ok(Empty {})
}

async fn list_devices(host: Arc<Host>, request: ListDevicesRequest) -> Reply<ListDevicesResponse> {
    let view = match &*request.session_handle {
        "" => {
            let (roster, patience) = (host.roster(), host.reactor.settings.startup_wait);
            let devices = survey(peers_within(&host, &roster, &[])?, patience).await?;
            View::new(&host, roster, devices, String::new())
        }
        handle => find(&host, handle, 0)?.view.clone(),
    };
    let local_device = view.devices.iter().map(|device| device.attributes()).collect();
    Ok(ListDevicesResponse { local_device, remote_device: Vec::new() })
}

async fn reset(host: Arc<Host>, request: ResetRequest) -> Reply<Empty> {
    for session in shielded(|| drained(&host.master_sessions)) {
        session.close().await;
    }
    let peers = peers_within(&host, &host.roster(), &request.device_filters)?;
    let request = CleanupAllRequest { container: request.container };
    worker::clear(host, request.clone()).await?;
    let clear = |(_, peer): (_, Arc<Peer>)| {
        let request = request.clone();
        async move { peer.call(request).await }
    };
    all(peers.into_iter().map(clear).collect()).await.map(|_| Empty {})
}

async fn make_callable(
    host: Arc<Host>,
    request: MakeCallableRequest,
) -> Reply<MakeCallableResponse> {
    let session = find(&host, &request.session_handle, request.request_id)?;
    let options = request.options.unwrap_or_default();
    if !options.tensor_connection.is_empty() {
        return Err(
            error!(Unimplemented, "a callable with tensor connections is not supported").into()
        );
    }
    let wiring = Wiring { feeds: options.feed, fetches: options.fetch, targets: options.target };
    let handle = session.make_callable(wiring, RunOptions::decode(&options.run_options)?).await?;
    Ok(MakeCallableResponse { handle })
}

async fn run_callable(host: Arc<Host>, request: RunCallableRequest) -> Reply<RunCallableResponse> {
    let session = find(&host, &request.session_handle, request.request_id)?;
    let callable = shielded(|| session.callables.lock().get(&request.handle).cloned());
    let callable: Result<_> =
        callable.ok_or_else(|| error!(InvalidArgument, "there is no callable {}", request.handle));
    let (wiring, options) = &*callable?;
    let (fetch, step_stats) = session.run(wiring, request.feed, options).await?;
    let metadata = RunMetadata { step_stats, ..Default::default() }.encode_to_vec().into();
    Ok(RunCallableResponse { fetch, metadata })
}

async fn release_callable(host: Arc<Host>, request: ReleaseCallableRequest) -> Reply<Empty> {
    let session = find(&host, &request.session_handle, 0)?;
    shielded(|| session.callables.lock().remove(&request.handle));
    Ok(Empty {})
}
