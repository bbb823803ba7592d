//! More ways to join a cluster, and changing it.

use std::ffi::{c_int, c_void};
use std::time::Duration;

use weir_cluster::{Connection, Terms, join, join_alone, milliseconds, update};

use crate::eager::c_api::TFE_Context;
use crate::eager::c_api::cluster::with_server_def;
use crate::eager::c_api::context::with_context;
use crate::ffi::{Counted, Text};
use crate::tf_status::TF_Status;

/// Like TFE_ContextSetServerDef, and gives up with TF_DEADLINE_EXCEEDED after `init_timeout_in_ms`
/// if that is positive. With `clear_existing_contexts`, the workers drop all their other clients.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_ContextSetServerDefWithTimeout(
    ctx: Counted<TFE_Context>,
    keep_alive_secs: c_int,
    proto: *const c_void,
    proto_len: usize,
    init_timeout_in_ms: i64,
    status: Option<&mut TF_Status>,
    clear_existing_contexts: bool,
) {
    // SAFETY: The host promises the same.
    unsafe {
        TFE_ContextSetServerDefWithTimeoutAndRetries(
            ctx,
            keep_alive_secs,
            proto,
            proto_len,
            init_timeout_in_ms,
            0,
            status,
            clear_existing_contexts,
        );
    }
}

/// Like TFE_ContextSetServerDefWithTimeout, and waits as long again for each of `retries`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_ContextSetServerDefWithTimeoutAndRetries(
    ctx: Counted<TFE_Context>,
    keep_alive_secs: c_int,
    proto: *const c_void,
    proto_len: usize,
    init_timeout_in_ms: i64,
    retries: c_int,
    status: Option<&mut TF_Status>,
    clear_existing_contexts: bool,
) {
    let in_all = |each: Duration| each.saturating_mul(retries.max(0) as u32 + 1);
    let (timeout, clears_others) =
        (milliseconds(init_timeout_in_ms).map(in_all), clear_existing_contexts);
    let terms = Terms { keep_alive_secs, timeout, clears_others };
    // SAFETY: The host promises `proto_len` bytes.
    unsafe { with_server_def(ctx, (proto, proto_len), status, |it, def| join(it, def, terms)) }
}

/// Changes the context's cluster to that of an encoded ServerDef. Workers that stay keep what they
/// hold. One that has restarted, or dropped the context, is set up anew.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_ContextUpdateServerDef(
    ctx: Counted<TFE_Context>,
    keep_alive_secs: c_int,
    proto: *const c_void,
    proto_len: usize,
    status: Option<&mut TF_Status>,
) {
    // SAFETY: The host promises the same.
    unsafe {
        TFE_ContextUpdateServerDefWithTimeout(ctx, keep_alive_secs, proto, proto_len, 0, status)
    }
}

/// Like TFE_ContextUpdateServerDef, and gives up with TF_DEADLINE_EXCEEDED after
/// `init_timeout_in_ms` if that is positive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_ContextUpdateServerDefWithTimeout(
    ctx: Counted<TFE_Context>,
    keep_alive_secs: c_int,
    proto: *const c_void,
    proto_len: usize,
    init_timeout_in_ms: i64,
    status: Option<&mut TF_Status>,
) {
    let terms =
        Terms { keep_alive_secs, timeout: milliseconds(init_timeout_in_ms), clears_others: false };
    // SAFETY: The host promises `proto_len` bytes.
    unsafe { with_server_def(ctx, (proto, proto_len), status, |it, def| update(it, def, terms)) }
}

/// Like TFE_ContextSetServerDef, but contacts nobody and lists only the context's own devices.
/// TFE_ContextUpdateServerDef brings in the other tasks, with the keep-alive that it is given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_InitializeLocalOnlyContext(
    ctx: Counted<TFE_Context>,
    keep_alive_secs: c_int,
    proto: *const c_void,
    proto_len: usize,
    status: Option<&mut TF_Status>,
) {
    _ = keep_alive_secs;
    // SAFETY: The host promises `proto_len` bytes.
    unsafe { with_server_def(ctx, (proto, proto_len), status, join_alone) }
}

/// Returns whether a task, such as `/job:worker/replica:0/task:1`, answers. That it does not is no
/// failure, but that the cluster lacks it is.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextCheckAlive(
    ctx: Counted<TFE_Context>,
    worker_name: Text,
    status: Option<&mut TF_Status>,
) -> bool {
    with_context(ctx, status, false, |it| {
        Connection::is_alive(it, worker_name.required("worker_name")?)
    })
}
