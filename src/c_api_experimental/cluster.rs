//! Clusters with many clients, and helpers for setting one up.

use std::ffi::{c_char, c_int, c_void};
use std::net::{Ipv4Addr, TcpListener};

use parking_lot::Mutex;
use weir_cluster::{Connection, enable_collectives, milliseconds};
use weir_core::error;

use crate::eager::c_api::TFE_Context;
use crate::eager::c_api::cluster::with_server_def;
use crate::eager::c_api::context::with_context;
use crate::ffi::{Counted, Required, Text, barrier, catch};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// Returns the encoded form of a ServerDef in text form, or null on failure. Free it with
/// TF_DeleteBuffer.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_GetServerDef(
    text_proto: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Buffer>> {
    catch(status, None, || {
        let def = weir_proto::text::to_binary_strictly(
            "ServerDef",
            text_proto.get().required("text_proto")?.to_bytes(),
        );
        TF_Buffer::holding(
            &def.map_err(|cause| error!(Internal, "Invalid text proto for ServerDef: {cause}"))?,
        )
        .map(Some)
    })
}

/// Does nothing, as in TensorFlow outside Google: the library needs no setting up.
#[unsafe(no_mangle)]
pub extern "C" fn TF_InitMain(usage: Text, argc: *mut c_int, argv: *mut *mut *mut c_char) {
    _ = (usage, argc, argv);
}

/// Returns a port that is free on the loopback address and has not been returned lately, or -1.
#[unsafe(no_mangle)]
pub extern "C" fn TF_PickUnusedPortOrDie() -> c_int {
    const REMEMBERED: usize = 1024;
    static PICKED: Mutex<Vec<u16>> = Mutex::new(Vec::new());
    barrier(None, -1, || {
        let mut picked = PICKED.lock();
        let free =
            || TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|it| it.local_addr()).ok();
        let mut ports = std::iter::from_fn(free).take(REMEMBERED).map(|address| address.port());
        let port = ports.find(|port| !picked.contains(port)).required("a free port")?;
        picked.truncate(REMEMBERED - 1);
        picked.insert(0, port);
        Ok(port.into())
    })
}

/// Makes the context one task of the cluster in an encoded ServerDef, in which every task is a client
/// and calls this. They run collective ops together, under the `collective_group_leader` of its
/// config. If that has a `coordination_config`, the call waits for all of them.
///
/// Calling it again forgets all groups, and ends an abort.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_EnableCollectiveOps(
    ctx: Counted<TFE_Context>,
    proto: *const c_void,
    proto_len: usize,
    status: Option<&mut TF_Status>,
) {
    // SAFETY: The host promises `proto_len` bytes.
    unsafe { with_server_def(ctx, (proto, proto_len), status, enable_collectives) }
}

/// Fails if `task` cannot be reached, does not answer within a positive `timeout_in_ms`, or has
/// restarted since it joined a group with this one.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_CollectiveOpsCheckPeerHealth(
    ctx: Counted<TFE_Context>,
    task: Text,
    timeout_in_ms: i64,
    status: Option<&mut TF_Status>,
) {
    with_context(ctx, status, (), |it| {
        Connection::check_health(it, task.required("task")?, milliseconds(timeout_in_ms))
    });
}
