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

type Deleter = unsafe extern "C" fn(*mut c_void);

/// A `void*` that goes to the host's deleter, if there is one, when this is dropped.
#[derive(Debug)]
pub struct OwnedData {
    data: HostData,
    deleter: Option<Deleter>,
    admits_forks: bool,
}

impl OwnedData {
    /// For what is dropped with no lock held. Its deleter may wait for a thread that forks.
    pub fn of_host(data: *mut c_void, deleter: Option<Deleter>) -> Self {
        Self { data: HostData::new(data), deleter, admits_forks: true }
    }

    /// For a kernel's state or resource. Plans and tensors own those, and may be dropped under a
    /// lock, so the deleter stays shielded from a `fork`, like the rest of the kernel's code.
    pub fn of_kernel(data: *mut c_void, deleter: Option<Deleter>) -> Self {
        Self { data: HostData::new(data), deleter, admits_forks: false }
    }

    #[inline]
    pub fn get(&self) -> *mut c_void {
        self.data.get()
    }
}

impl Drop for OwnedData {
    fn drop(&mut self) {
        let Some(deleter) = self.deleter else { return };
        // SAFETY: These are the host's own function and data, which is not used again.
        let delete = || unsafe { deleter(self.get()) };
        if self.admits_forks { fork::unshielded(delete) } else { delete() }
    }
}

/// Runs a callback that reports through a status. No lock may be held.
pub fn call_host<T>(callback: impl FnOnce(&mut TF_Status) -> T) -> Result<T> {
    let mut status = TF_Status::default();
    let value = fork::unshielded(|| callback(&mut status));
    status.to_result().map(|()| value)
}
