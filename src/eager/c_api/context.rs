//! Making a context, and its settings.

use std::ffi::{c_int, c_uchar, c_void};
use std::sync::Arc;

use weir::SessionOptions;
use weir_core::{Result, bail, error};
use weir_eager::{ContextOptions, Policy};

use super::TFE_Context;
use crate::c_api::device::TF_DeviceList;
use crate::ffi::{Counted, Required, barrier, bytes, count, nth, shielded};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// cbindgen:ignore
pub type TFE_ContextDevicePlacementPolicy = c_int;

/// How a context is to be made.
#[derive(Default)]
pub struct TFE_ContextOptions {
    options: ContextOptions,
    pub(crate) wants_tfrt: bool,
}

/// In the order of `TFE_ContextDevicePlacementPolicy`.
const POLICIES: [Policy; 4] =
    [Policy::Explicit, Policy::Warn, Policy::Silent, Policy::SilentForInt32];

fn numbered_policy(number: TFE_ContextDevicePlacementPolicy) -> Result<Policy> {
    let policy = nth(&POLICIES, number).copied();
    policy.ok_or_else(|| error!(InvalidArgument, "{number} is no placement policy"))
}

/// Returns a context that the caller must close.
pub(crate) fn new_context(options: Option<&TFE_ContextOptions>) -> Result<Arc<TFE_Context>> {
    let TFE_ContextOptions { options, wants_tfrt } = options.required("the context options")?;
    if *wants_tfrt {
        bail!(Unimplemented, "TFRT is not supported");
    }
    let session = weir::with_plugins(&options.session)?;
    Ok(weir::new_context(&ContextOptions { session, ..options.clone() }))
}

/// Runs the body of an export that takes a context.
#[inline]
pub(crate) fn with_context<T>(
    ctx: Counted<TFE_Context>,
    status: Option<&mut TF_Status>,
    fallback: T,
    body: impl FnOnce(&Arc<TFE_Context>) -> Result<T>,
) -> T {
    shielded(status, fallback, || body(&*ctx.required("the context")?))
}

/// Like [`with_context`], for a change that cannot fail.
pub(crate) fn change_context(
    ctx: Counted<TFE_Context>,
    status: Option<&mut TF_Status>,
    change: impl FnOnce(&TFE_Context),
) {
    with_context(ctx, status, (), |context| {
        change(context);
        Ok(())
    });
}

/// Returns the default options. Free them with TFE_DeleteContextOptions.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_NewContextOptions() -> Option<Box<TFE_ContextOptions>> {
    Some(Box::default())
}

/// Sets the threads, CPU devices and soft placement from an encoded ConfigProto.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_ContextOptionsSetConfig(
    options: Option<&mut TFE_ContextOptions>,
    proto: *const c_void,
    proto_len: usize,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        // SAFETY: The host promises `proto_len` bytes.
        let config = unsafe { bytes(proto, proto_len, "proto") }?;
        options.required("options")?.options.session = SessionOptions::from_config(&config)?;
        Ok(())
    });
}

/// Makes the context's own executor asynchronous: TFE_Execute then returns before the op has run.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextOptionsSetAsync(
    options: Option<&mut TFE_ContextOptions>,
    enable: c_uchar,
) {
    if let Some(options) = options {
        options.options.is_async = enable != 0;
    }
}

/// Sets the policy of the threads that choose none.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextOptionsSetDevicePlacementPolicy(
    options: Option<&mut TFE_ContextOptions>,
    policy: TFE_ContextDevicePlacementPolicy,
) {
    if let (Some(options), Ok(policy)) = (options, numbered_policy(policy)) {
        options.options.policy = policy;
    }
}

/// Frees options.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_DeleteContextOptions(options: Option<Box<TFE_ContextOptions>>) {
    drop(options);
}

/// Returns a context, or null on failure. Free it with TFE_DeleteContext.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_NewContext(
    opts: Option<&TFE_ContextOptions>,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_Context> {
    shielded(status, Counted::NULL, || new_context(opts).map(Counted::give))
}

/// Runs what the context's executor has queued, and frees the context. Its handles stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_DeleteContext(ctx: Counted<TFE_Context>) {
    shielded(None, (), || {
        // SAFETY: The host gives back the count that `TFE_NewContext` gave it.
        unsafe { ctx.take() }.required("the context")?.close();
        Ok(())
    });
}

/// Returns the context's devices, or null on failure. Free them with TF_DeleteDeviceList.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextListDevices(
    ctx: Counted<TFE_Context>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_DeviceList>> {
    with_context(ctx, status, None, |context| Ok(Some(TF_DeviceList::of(&context.devices()))))
}

/// Waits for queued ops, and frees the kernels and spare memory. Seeded random ops start over.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextClearCaches(ctx: Counted<TFE_Context>) {
    change_context(ctx, None, TFE_Context::clear_caches);
}

/// Sets the calling thread's policy.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextSetThreadLocalDevicePlacementPolicy(
    ctx: Counted<TFE_Context>,
    policy: TFE_ContextDevicePlacementPolicy,
) {
    with_context(ctx, None, (), |context| {
        numbered_policy(policy).map(|policy| context.set_policy(policy))
    });
}

/// Returns the calling thread's policy.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextGetDevicePlacementPolicy(
    ctx: Counted<TFE_Context>,
) -> TFE_ContextDevicePlacementPolicy {
    let policy = with_context(ctx, None, Policy::default(), |context| Ok(context.policy()));
    POLICIES.iter().position(|known| *known == policy).map_or(0, count)
}

/// Starts to collect the graphs of the functions that are called.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextEnableRunMetadata(ctx: Counted<TFE_Context>) {
    change_context(ctx, None, |context| context.set_graph_collection(true));
}

/// Stops collecting, and forgets what was not exported.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextDisableRunMetadata(ctx: Counted<TFE_Context>) {
    change_context(ctx, None, |context| context.set_graph_collection(false));
}

/// Waits for the calling thread's executor, and moves what was collected into `buf`, as an encoded
/// RunMetadata.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextExportRunMetadata(
    ctx: Counted<TFE_Context>,
    buf: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    with_context(ctx, status, (), |context| {
        let buffer = buf.required("buf")?;
        buffer.check_empty()?;
        buffer.put(&context.take_metadata()?)
    });
}

/// Starts a step. Steps nest.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextStartStep(ctx: Counted<TFE_Context>) {
    change_context(ctx, None, TFE_Context::start_step);
}

/// Ends a step. The end of the outermost frees the stacks and tensor arrays that were made in it.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextEndStep(ctx: Counted<TFE_Context>) {
    change_context(ctx, None, TFE_Context::end_step);
}
