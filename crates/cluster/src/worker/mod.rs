//! The worker service: it runs the parts of graphs that masters give it, and serves what they send.

mod graph;
mod session;

use std::sync::Arc;

use weir_core::{Code, DType, Error, Result, Tensor};
use weir_graph::decode;
use weir_op::Variable;
use weir_proto::ServerDef;
use weir_rpc::wire::*;
use weir_rpc::{Reply, Routes, compute, shielded};

use self::graph::Registered;
pub use self::graph::TypesOnly;
pub use self::session::WorkerSession;
use crate::host::{Host, attributes, lost_state};
use crate::ids::fresh_handle;
use crate::roster::Roster;
use crate::step::{Lease, source_of, take};
use crate::view::{KnownDevice, View};

pub fn route(routes: &mut Routes, host: &Arc<Host>) {
    routes.add(host, status).add(host, create_session).add(host, delete_session);
    routes.add(host, register).add(host, deregister).add(host, run).add(host, clean_up);
    routes.add(host, clear).add(host, send_tensor);
    // We keep no responses for a second try, and no log of calls.
    routes.add(host, |_, _: MarkRecvFinishedRequest| async { Result::<_>::Ok(Empty {}) });
    routes.add(host, |_, _: LoggingRequest| async { Result::<_>::Ok(Empty {}) });
}

async fn status(host: Arc<Host>, _: GetStatusRequest) -> Result<GetStatusResponse> {
    let devices = host.devices.iter().map(|device| attributes(&device.name, device.incarnation));
    Ok(GetStatusResponse { device_attributes: devices.collect() })
}

/// A request with a cluster of its own renames the task for this session.
pub async fn create_session(host: Arc<Host>, request: CreateWorkerSessionRequest) -> Reply<Empty> {
    compute(move || {
        let cluster = decode::<ServerDef>(request.server_def.clone())?.cluster.unwrap_or_default();
        let roster = match cluster.job.is_empty() {
            true => host.roster(),
            false => Arc::new(Roster::decode(request.server_def)?),
        };
        let devices = KnownDevice::parse_all(&request.cluster_device_attributes)?;
        let view = View::new(&host, roster, devices, request.session_handle);
        let master = (request.master_task, request.master_incarnation);
        host.renew_hub_if_aborted();
        WorkerSession::open(&view, request.isolate_session_state, master)?;
        Ok(Empty {})
    })
    .await
}

pub async fn delete_session(host: Arc<Host>, request: DeleteWorkerSessionRequest) -> Reply<Empty> {
    compute(move || {
        let session = host.worker_sessions.lock().remove(&request.session_handle);
        session.into_iter().for_each(|session| session.close());
        Ok(Empty {})
    })
    .await
}

pub async fn register(
    host: Arc<Host>,
    request: RegisterGraphRequest,
) -> Reply<RegisterGraphResponse> {
    compute(move || {
        let session = WorkerSession::find(
            &host,
            &request.session_handle,
            request.create_worker_session_called,
        )?;
        let (graph, graph_handle) =
            (Registered::new(&session, &request.graph_def)?, fresh_handle());
        session.graphs.lock().insert(graph_handle.clone(), Arc::new(graph));
        Ok(RegisterGraphResponse { graph_handle })
    })
    .await
}

pub async fn deregister(host: Arc<Host>, request: DeregisterGraphRequest) -> Reply<Empty> {
    compute(move || {
        let session = WorkerSession::find(
            &host,
            &request.session_handle,
            request.create_worker_session_called,
        )?;
        let graph = session.graphs.lock().remove(&request.graph_handle);
        graph
            .map(|_| Empty {})
            .ok_or_else(|| lost_state(format_args!("graph {}", request.graph_handle)))
    })
    .await
}

pub async fn run(host: Arc<Host>, request: RunGraphRequest) -> Reply<RunGraphResponse> {
    let stores_errors = request.store_errors_in_response_body;
    let (session, graph) = shielded(|| {
        host.requests.admit(request.request_id)?;
        let session = WorkerSession::find(
            &host,
            &request.session_handle,
            request.create_worker_session_called,
        )?;
        let graph = session.graphs.lock().get(&request.graph_handle).cloned();
        let lost = || lost_state(format_args!("graph {}", request.graph_handle));
        Reply::Ok((session, graph.ok_or_else(lost)?))
    })?;
    match graph.run(&session, request).await {
        Err(cause) if stores_errors => Ok(RunGraphResponse {
            status_code: cause.code() as i32,
            status_error_message: cause.message().into(),
            ..Default::default()
        }),
        response => Ok(response?),
    }
}

pub async fn clean_up(host: Arc<Host>, request: CleanupGraphRequest) -> Reply<Empty> {
    shielded(|| host.steps.end(request.step_id));
    Ok(Empty {})
}

/// No containers stand for the default one.
pub async fn clear(host: Arc<Host>, request: CleanupAllRequest) -> Reply<Empty> {
    compute(move || {
        let containers =
            if request.container.is_empty() { vec![String::new()] } else { request.container };
        for container in &containers {
            let handles =
                host.devices.iter().flat_map(|it| it.resources.clear_container(container));
            // Plans and handles may still hold a variable, and must find it gone.
            handles.for_each(|handle| handle.object().into_iter().for_each(Variable::clear));
        }
        Ok(Empty {})
    })
    .await
}

async fn send_tensor(host: Arc<Host>, request: RecvTensorRequest) -> Result<RecvTensorResponse> {
    let (source, incarnation) = source_of(&request.rendezvous_key)?;
    let (source, lease) = (source.to_string(), Lease::new(&host, request.step_id));
    host.check_incarnation(&source, incarnation)?;
    shielded(|| host.requests.admit(request.request_id))?;
    let parcel = take(&lease.mailbox, request.rendezvous_key).await?;
    // TensorFlow reads a tensor even from a dead parcel.
    let (is_dead, tensor) =
        (parcel.is_none(), parcel.map_or_else(|| Tensor::zeros(DType::F32, &[0]), Ok)?);
    let tensor = Some(shielded(move || host.customs.export(&tensor, &source))?);
    Ok(RecvTensorResponse { tensor, is_dead, require_ack: false })
}

/// The error that a message holds in its body, if it does.
pub fn stored_error(code: i32, message: &str) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Error::new(Code::from_number(code), message)) }
}
