//! Calling the host's own functions.

use std::ffi::c_void;

use weir_core::Result;
use weir_kernels::fork;

use crate::tf_status::TF_Status;

/// A `void*` that we only hand back to the host.
#[derive(Debug)]
pub struct HostData(*mut c_void);

// SAFETY: We never read it, and the API says that callbacks come on any thread that calls us.
unsafe impl Send for HostData {}
// SAFETY: The same.
unsafe impl Sync for HostData {}

impl HostData {
    pub fn new(pointer: *mut c_void) -> Self {
        Self(pointer)
    }

    pub fn get(&self) -> *mut c_void {
        self.0
    }
}

/// Runs a callback that reports through a status. No lock may be held.
pub fn call_host<T>(callback: impl FnOnce(&mut TF_Status) -> T) -> Result<T> {
    let mut status = TF_Status::default();
    let value = fork::unshielded(|| callback(&mut status));
    status.to_result().map(|()| value)
}
