//! Servers. Each is one task of a cluster, and runs whatever its peers send it.

use std::ffi::{CString, c_char, c_void};
use std::ptr;
use std::sync::Arc;

use weir::Server;

use crate::ffi::{self, Shared, barrier, c_string};
use crate::tf_status::TF_Status;

/// One task of a cluster, with devices and variables of its own.
pub struct TF_Server {
    /// Shared with the threads that wait for its end.
    server: Arc<Server>,
    target: CString,
}

/// Returns the task that an encoded ServerDef describes, or null on failure. Free it with
/// TF_DeleteServer. It binds the address that the cluster gives it, and no other. Port 0 picks a
/// free one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_NewServer(
    proto: *const c_void,
    proto_len: usize,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Server>> {
    barrier(status, None, || {
        // SAFETY: The host promises `proto_len` bytes.
        let server = Arc::new(weir::new_server(unsafe { ffi::bytes(proto, proto_len, "proto") }?)?);
        Ok(Some(Box::new(TF_Server { target: c_string(server.target()), server })))
    })
}

/// Begins to answer requests. Starting again changes nothing, but a stopped server cannot start.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ServerStart(server: Shared<TF_Server>, status: Option<&mut TF_Status>) {
    barrier(status, (), || server.required("server")?.server.start());
}

/// Fails the requests in flight, and frees the port, the variables and the threads.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ServerStop(server: Shared<TF_Server>, status: Option<&mut TF_Status>) {
    barrier(status, (), || server.required("server").map(|it| it.server.clone().stop()));
}

/// Waits until another thread has stopped the server. One that has not started stops now.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ServerJoin(server: Shared<TF_Server>, status: Option<&mut TF_Status>) {
    barrier(status, (), || server.required("server")?.server.clone().join());
}

/// Returns what TF_SetTarget needs to reach the server, which owns the text.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ServerTarget(server: Shared<TF_Server>) -> *const c_char {
    server.get().map_or(ptr::null(), |server| server.target.as_ptr())
}

/// Stops a server and frees it.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteServer(server: Option<Box<TF_Server>>) {
    barrier(None, (), move || {
        server.into_iter().for_each(|it| it.server.stop());
        Ok(())
    });
}
