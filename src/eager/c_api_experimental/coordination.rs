//! The coordination service. These fail with TF_FAILED_PRECONDITION unless the context's ServerDef
//! has a `coordination_config`.

use std::ffi::{c_int, c_void};

use weir_cluster::{Agent, Connection, milliseconds};
use weir_core::{Code, Error, Result, ensure, error};

use crate::eager::c_api::TFE_Context;
use crate::eager::c_api::context::with_context;
use crate::ffi::{Counted, Required, Text, array};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

fn with_agent(
    ctx: Counted<TFE_Context>,
    status: Option<&mut TF_Status>,
    body: impl FnOnce(&Agent) -> Result<()>,
) {
    with_context(ctx, status, (), |context| body(&*Connection::agent(context)?));
}

/// Leaves a value for all tasks. A key that exists gives TF_ALREADY_EXISTS.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_InsertConfigKeyValue(
    ctx: Counted<TFE_Context>,
    key: Text,
    value: Text,
    status: Option<&mut TF_Status>,
) {
    with_agent(ctx, status, |agent| {
        agent.insert(key.required("key")?, value.get().required("value")?.to_bytes())
    });
}

/// Waits for a key and gives its value. With a `timeout_in_ms` of 0, only a failure of the cluster
/// ends the wait.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_GetConfigKeyValue(
    ctx: Counted<TFE_Context>,
    key: Text,
    timeout_in_ms: i64,
    value_buf: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    with_agent(ctx, status, |agent| {
        value_buf
            .required("value_buf")?
            .overwrite(&agent.get(key.required("key")?, milliseconds(timeout_in_ms))?)
    });
}

/// Deletes a key, and those that go on from it after a slash.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_DeleteConfigKeyValue(
    ctx: Counted<TFE_Context>,
    key: Text,
    status: Option<&mut TF_Status>,
) {
    with_agent(ctx, status, |agent| agent.delete(key.required("key")?));
}

/// Marks this task as failed, which aborts the collective ops of all.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ReportErrorToCluster(
    ctx: Counted<TFE_Context>,
    error_code: c_int,
    error_message: Text,
    status: Option<&mut TF_Status>,
) {
    with_agent(ctx, status, |agent| {
        ensure!(error_code != 0, "TF_OK is no error to report");
        agent.report(&Error::new(
            Code::from_number(error_code),
            error_message.optional("error_message")?,
        ))
    });
}

/// Tells which tasks have failed. `tasks` holds their names, with commas between them. `states` is an
/// array with a `TF_Status *` for each, which receives its error or TF_OK.
///
/// TensorFlow's function takes C++ objects in both places, so callers of that must be changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_GetTaskStates(
    ctx: Counted<TFE_Context>,
    tasks: Option<&TF_Buffer>,
    states: *mut c_void,
    status: Option<&mut TF_Status>,
) {
    let mut found = Vec::new();
    // The call's own status may be among those of the tasks, so they are set after it.
    with_agent(ctx, status, |agent| {
        let names = str::from_utf8(tasks.required("tasks")?.slice()?);
        let names = names.map_err(|_| {
            error!(InvalidArgument, "tasks must hold names, such as /job:worker/task:0")
        })?;
        let names = Vec::from_iter(names.split_terminator(',').map(str::trim));
        // SAFETY: The host promises a status for each name.
        let statuses = unsafe { array(states.cast::<*mut TF_Status>(), names.len(), "states") }?;
        ensure!(!statuses.iter().any(|it| it.is_null()), "a status in states is null");
        found.extend(statuses.iter().copied().zip(agent.states(&names)?));
        Ok(())
    });
    // SAFETY: Each is a live status, which nothing else refers to by now.
    found
        .into_iter()
        .for_each(|(status, state)| unsafe { &mut *status }.record(state.err().as_ref()));
}

/// Waits until all tasks have come to the barrier of this name, which can then be used again. The
/// first to come sets the deadline for all.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_WaitAtBarrier(
    ctx: Counted<TFE_Context>,
    barrier_id: Text,
    barrier_timeout_in_ms: i64,
    status: Option<&mut TF_Status>,
) {
    with_agent(ctx, status, |agent| {
        agent.wait_at_barrier(barrier_id.required("barrier_id")?, barrier_timeout_in_ms)
    });
}
