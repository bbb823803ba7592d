//! The keys of the coordination service, for kernels. Values are buffers to free with TF_DeleteBuffer.

use std::ffi::c_char;
use std::fmt::{self, Debug};
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use weir_cluster::Agent;
use weir_core::{Bytes, Opaque, Result, ensure};

use crate::ffi::{Shared, array, shielded, utf8};
use crate::kernels::{TF_OpKernelContext, with_call};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// cbindgen:ignore
pub struct TF_CoordinationServiceAgent(Arc<Agent>);

impl Opaque for TF_CoordinationServiceAgent {}

impl Debug for TF_CoordinationServiceAgent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an agent of the coordination service")
    }
}

/// # Safety
/// `key` is null or has `key_size` bytes.
unsafe fn with_key<T>(
    (key, key_size, agent): (*const c_char, i64, Shared<TF_CoordinationServiceAgent>),
    status: Option<&mut TF_Status>,
    body: impl FnOnce(&Agent, &str) -> Result<T>,
) -> Option<T> {
    shielded(status, None, || {
        // SAFETY: The caller promises the bytes.
        let key = unsafe { utf8(key, key_size, "key") }?;
        body(&agent.required("agent")?.0, key).map(Some)
    })
}

fn buffer(value: Result<Bytes>) -> Result<Box<TF_Buffer>> {
    TF_Buffer::holding(&value?)
}

/// Returns the agent, which lasts as long as the session or context, or null if that has no
/// coordination service.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetCoordinationServiceAgent(
    ctx: Shared<TF_OpKernelContext>,
) -> *mut TF_CoordinationServiceAgent {
    with_call(ctx, None, ptr::null_mut(), |call| {
        let task = call.context.task;
        let Some(agent) = Agent::of(task) else { return Ok(ptr::null_mut()) };
        let kept = task
            .resources
            .handle("", &format!("{agent:p}"), || Ok(TF_CoordinationServiceAgent(agent)))?;
        Ok(ptr::from_ref(kept.object::<TF_CoordinationServiceAgent>()?).cast_mut())
    })
}

/// Says whether there is an agent. One exists only once it has been set up.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CoordinationServiceIsInitialized(
    agent: Shared<TF_CoordinationServiceAgent>,
) -> bool {
    agent.get().is_some()
}

/// Leaves a value for all tasks. A key that exists gives TF_ALREADY_EXISTS.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CoordinationServiceInsertKeyValue(
    key: *const c_char,
    key_size: i64,
    value: *const c_char,
    value_size: i64,
    agent: Shared<TF_CoordinationServiceAgent>,
    status: Option<&mut TF_Status>,
) {
    // SAFETY: The plugin promises as many bytes as each size says.
    unsafe {
        with_key((key, key_size, agent), status, |agent, key| {
            agent.insert(key, array(value.cast(), value_size, "value")?)
        })
    };
}

/// Waits for a key and returns its value, or null if the cluster fails first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CoordinationServiceGetKeyValue(
    key: *const c_char,
    key_size: i64,
    agent: Shared<TF_CoordinationServiceAgent>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Buffer>> {
    // SAFETY: The plugin promises `key_size` bytes.
    unsafe { with_key((key, key_size, agent), status, |agent, key| buffer(agent.get(key, None))) }
}

/// Like TF_CoordinationServiceGetKeyValue, but gives up with TF_DEADLINE_EXCEEDED. The timeout must be
/// positive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CoordinationServiceGetKeyValueWithTimeout(
    key: *const c_char,
    key_size: i64,
    timeout_seconds: i64,
    agent: Shared<TF_CoordinationServiceAgent>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Buffer>> {
    let get = |agent: &Agent, key: &str| {
        ensure!(timeout_seconds > 0, "timeout_seconds must be positive, not {timeout_seconds}");
        buffer(agent.get(key, Some(Duration::from_secs(timeout_seconds as u64))))
    };
    // SAFETY: The plugin promises `key_size` bytes.
    unsafe { with_key((key, key_size, agent), status, get) }
}

/// Returns the value of a key, or null and TF_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CoordinationServiceTryGetKeyValue(
    key: *const c_char,
    key_size: i64,
    agent: Shared<TF_CoordinationServiceAgent>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Buffer>> {
    // SAFETY: The plugin promises `key_size` bytes.
    unsafe { with_key((key, key_size, agent), status, |agent, key| buffer(agent.try_get(key))) }
}

/// Deletes a key, and those that go on from it after a slash.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CoordinationServiceDeleteKeyValue(
    key: *const c_char,
    key_size: i64,
    agent: Shared<TF_CoordinationServiceAgent>,
    status: Option<&mut TF_Status>,
) {
    // SAFETY: The plugin promises `key_size` bytes.
    unsafe { with_key((key, key_size, agent), status, Agent::delete) };
}
