//! Joining a cluster.

use std::ffi::{c_int, c_void};

use weir_cluster::Terms;
use weir_core::{Bytes, Result};

use super::TFE_Context;
use super::context::with_context;
use crate::ffi::{self, Counted};
use crate::tf_status::TF_Status;

/// Runs the body of an export that takes a context and an encoded ServerDef.
///
/// # Safety
/// `proto` is null or has `proto_len` bytes.
pub(crate) unsafe fn with_server_def(
    ctx: Counted<TFE_Context>,
    (proto, proto_len): (*const c_void, usize),
    status: Option<&mut TF_Status>,
    body: impl FnOnce(&TFE_Context, Bytes) -> Result<()>,
) {
    // SAFETY: The caller promises the bytes.
    with_context(ctx, status, (), |it| body(it, unsafe { ffi::bytes(proto, proto_len, "proto") }?));
}

/// Makes the context one task of the cluster in an encoded ServerDef, and the client of the others,
/// whose devices its ops may then name. It starts a server of its own, and waits for theirs.
///
/// The workers free what they hold for the context once they have not heard from it for
/// `keep_alive_secs`. With 0 they never do.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_ContextSetServerDef(
    ctx: Counted<TFE_Context>,
    keep_alive_secs: c_int,
    proto: *const c_void,
    proto_len: usize,
    status: Option<&mut TF_Status>,
) {
    let terms = Terms { keep_alive_secs, ..Terms::default() };
    // SAFETY: The host promises `proto_len` bytes.
    unsafe {
        with_server_def(ctx, (proto, proto_len), status, |it, def| {
            weir_cluster::join(it, def, terms)
        })
    }
}
