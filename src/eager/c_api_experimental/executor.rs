//! Executors. After an op fails, an asynchronous one fails all others until its error is cleared.

use std::ffi::c_int;

use crate::eager::c_api::TFE_Context;
use crate::eager::c_api::context::with_context;
use crate::ffi::{Counted, Required, shielded};
use crate::tf_status::TF_Status;

/// cbindgen:ignore
pub type TFE_Executor = weir_eager::Executor;

/// Returns an executor. Free it with TFE_DeleteExecutor.
///
/// An asynchronous one starts a thread with its first op. TFE_Execute waits while
/// `in_flight_nodes_limit` ops are unfinished, and 0 sets no limit. `enable_streaming_enqueue`
/// changes nothing: ops for other tasks always go in a stream.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_NewExecutor(
    is_async: bool,
    enable_streaming_enqueue: bool,
    in_flight_nodes_limit: c_int,
) -> Counted<TFE_Executor> {
    _ = enable_streaming_enqueue;
    Counted::give(match is_async {
        true => TFE_Executor::asynchronous(in_flight_nodes_limit.try_into().unwrap_or(0)),
        false => TFE_Executor::synchronous(),
    })
}

/// Frees an executor. With its last handle, it runs what is queued and ends its thread, and the
/// threads that had chosen it go back to their context's own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_DeleteExecutor(executor: Counted<TFE_Executor>) {
    // SAFETY: The host gives back the count that it was given.
    shielded(None, (), || unsafe { executor.take() }.required("executor").map(drop));
}

/// Returns whether ops are queued.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ExecutorIsAsync(executor: Counted<TFE_Executor>) -> bool {
    executor.get().is_some_and(|executor| executor.is_async())
}

/// Waits for the ops that are queued, and gives the executor's error, which stays.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ExecutorWaitForAllPendingNodes(
    executor: Counted<TFE_Executor>,
    status: Option<&mut TF_Status>,
) {
    shielded(status, (), || executor.required("executor")?.wait());
}

/// Lets ops run again. The outputs of those that failed or were dropped keep the error.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ExecutorClearError(executor: Counted<TFE_Executor>) {
    shielded(None, (), || executor.required("executor").map(|executor| executor.clear_error()));
}

/// Makes the calling thread use `executor` in this context. The caller still frees it.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextSetExecutorForThread(
    ctx: Counted<TFE_Context>,
    executor: Counted<TFE_Executor>,
) {
    with_context(ctx, None, (), |context| {
        executor.required("executor").map(|executor| context.set_executor(&executor))
    });
}

/// Returns a handle to the calling thread's executor. Free it with TFE_DeleteExecutor.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextGetExecutorForThread(
    ctx: Counted<TFE_Context>,
) -> Counted<TFE_Executor> {
    with_context(ctx, None, Counted::NULL, |context| Ok(Counted::give(context.executor())))
}

/// Waits for the executors of all threads and for the ops of other tasks, gives the first error, and clears them all.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextAsyncWait(ctx: Counted<TFE_Context>, status: Option<&mut TF_Status>) {
    with_context(ctx, status, (), |context| context.synchronize());
}
