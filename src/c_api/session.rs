//! Sessions: making one, and loading a SavedModel into one.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use weir::{RunOptions, Session, SessionOptions};
use weir_cluster::RemoteSession;
use weir_core::{Bytes, Result, ensure};

use super::graph::TF_Graph;
use crate::ffi::{self, Required, Shared, Text, barrier, texts};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// How a session is to be made.
#[derive(Default)]
pub struct TF_SessionOptions {
    target: String,
    pub(crate) config: Bytes,
    pub(crate) memory_budget: Option<usize>,
}

/// Runs a graph and holds its variables. Any number of threads may run one session at once.
pub struct TF_Session {
    pub(crate) session: Session,
    pub(super) graph: Arc<TF_Graph>,
}

pub(crate) fn session_options(options: Option<&TF_SessionOptions>) -> Result<SessionOptions> {
    let TF_SessionOptions { target, config, memory_budget } =
        options.required("the session options")?;
    let options =
        SessionOptions { memory_budget: *memory_budget, ..SessionOptions::from_config(config)? };
    if target.is_empty() {
        return weir::for_local_session(&options);
    }
    weir::require_trust(*memory_budget, "a session on another task")?;
    let master = Arc::new(RemoteSession::new(target, config.clone())?);
    Ok(SessionOptions { master: Some(master), ..options })
}

#[inline]
pub(super) fn run_options(encoded: Option<&TF_Buffer>) -> Result<RunOptions> {
    encoded.map_or_else(|| Ok(RunOptions::default()), |buffer| RunOptions::decode(buffer.slice()?))
}

/// Returns the default options. Free them with TF_DeleteSessionOptions.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewSessionOptions() -> Option<Box<TF_SessionOptions>> {
    Some(Box::default())
}

/// Says where sessions run. The default, an empty target, is this process. With
/// `grpc://host:port`, that task of a cluster runs the graph, on the devices of all tasks.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetTarget(options: Option<&mut TF_SessionOptions>, target: Text) {
    if let Some(options) = options {
        options.target = target.get().unwrap_or_default().to_string_lossy().into_owned();
    }
}

/// Sets the options from a copy of an encoded ConfigProto. Its GPUOptions have no effect.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetConfig(
    options: Option<&mut TF_SessionOptions>,
    proto: *const c_void,
    proto_len: usize,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        // SAFETY: The host promises `proto_len` bytes.
        let config = unsafe { ffi::bytes(proto, proto_len, "proto") }?;
        SessionOptions::from_config(&config)?;
        options.required("options")?.config = config;
        Ok(())
    });
}

/// Frees session options. Sessions that were made with them are not affected.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteSessionOptions(options: Option<Box<TF_SessionOptions>>) {
    drop(options);
}

/// Returns a session, or null on failure. It keeps `graph` alive and sees operations that are added
/// later. Free it with TF_DeleteSession.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewSession(
    graph: Shared<TF_Graph>,
    opts: Option<&TF_SessionOptions>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Session>> {
    barrier(status, None, || {
        let graph = TF_Graph::retain(&graph)?;
        let session = weir::new_session(graph.shared.clone(), &session_options(opts)?);
        Ok(Some(Box::new(TF_Session { session, graph })))
    })
}

/// Loads the graph with these tags from the SavedModel in `export_dir` into the empty `graph`.
/// Returns a session with the variables restored, or null on failure. Free it with
/// TF_DeleteSession. `meta_graph_def` receives the MetaGraphDef. It and `run_options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_LoadSessionFromSavedModel(
    session_options: Option<&TF_SessionOptions>,
    run_options: Option<&TF_Buffer>,
    export_dir: Text,
    tags: *const Text,
    tags_len: c_int,
    graph: Shared<TF_Graph>,
    meta_graph_def: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Session>> {
    barrier(status, None, || {
        let folder = export_dir.path("export_dir")?;
        // SAFETY: The host promises `tags_len` strings.
        let tags = unsafe { texts(tags, tags_len, "tags") }?;
        let graph = TF_Graph::retain(&graph)?;
        ensure!(graph.read().vertices().is_empty(), "the graph to load into must be empty");
        meta_graph_def.as_deref().map_or(Ok(()), TF_Buffer::check_empty)?;
        let options = (self::session_options(session_options)?, self::run_options(run_options)?);
        let loaded = weir::load_saved_model(folder, &tags, &graph.shared, &options.0, &options.1)?;
        meta_graph_def.map_or(Ok(()), |buffer| buffer.put(&loaded.meta_graph))?;
        Ok(Some(Box::new(TF_Session { session: loaded.session, graph })))
    })
}

/// Cancels the session's runs and refuses later ones. The session must still be freed.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CloseSession(session: Shared<TF_Session>, status: Option<&mut TF_Status>) {
    barrier(status, (), || session.required("session")?.session.close());
}

/// Frees a session, closed or not. Tensors that it returned stay valid.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteSession(
    session: Option<Box<TF_Session>>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), move || {
        drop(session);
        Ok(())
    });
}

/// Hands a remote session the operations that were added to its graph, as its next run would.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ExtendSession(session: Shared<TF_Session>, status: Option<&mut TF_Status>) {
    barrier(status, (), || session.required("session")?.session.extend());
}
