//! Keeps our errors, panics and floating-point exceptions from reaching the host as anything but a
//! status.

use std::panic;
use std::sync::Once;

use weir_core::{Code, Error, Result, log, without_panics};
use weir_kernels::FloatMode;
use weir_kernels::fork::Shield;

use super::HostMemory;
use crate::tf_status::TF_Status;

/// Runs the body of an export that may lock or compute. Sets or clears `status`, and gives
/// `fallback` on failure.
#[inline]
pub fn barrier<T>(
    status: Option<&mut TF_Status>,
    fallback: T,
    body: impl FnOnce() -> Result<T>,
) -> T {
    shielded(status, fallback, || {
        let _mode = FloatMode::enter();
        body()
    })
}

/// Like [`barrier`], for a body that sets the floating-point mode itself where it computes.
#[inline]
pub fn shielded<T>(
    status: Option<&mut TF_Status>,
    fallback: T,
    body: impl FnOnce() -> Result<T>,
) -> T {
    releasing(status, fallback, || {
        let _shield = Shield::enter();
        body()
    })
}

/// Like [`catch`], for a body that may drop a buffer of the host's.
#[inline]
pub fn releasing<T>(
    status: Option<&mut TF_Status>,
    fallback: T,
    body: impl FnOnce() -> Result<T>,
) -> T {
    HostMemory::releasing_after(|| catch(status, fallback, body))
}

/// Like [`barrier`], for a body that takes no lock and does no floating-point arithmetic.
#[inline]
pub fn catch<T>(
    status: Option<&mut TF_Status>,
    fallback: T,
    body: impl FnOnce() -> Result<T>,
) -> T {
    let result = outcome(body);
    if let (Err(error), Some(_)) = (&result, &status) {
        report(error);
    }
    if let Some(status) = status {
        status.record(result.as_ref().err());
    }
    result.unwrap_or(fallback)
}

/// What `body` returns, or its panic as an error.
#[inline]
pub fn outcome<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    static SILENCE: Once = Once::new();
    if !SILENCE.is_completed() {
        let _shield = Shield::enter();
        // The library has its own copy of `std`, so a Rust host keeps its hook.
        SILENCE.call_once(|| panic::set_hook(Box::new(|_| {})));
    }
    without_panics(body)
}

#[cold]
fn report(error: &Error) {
    // Every input pipeline ends with this code.
    if error.code() != Code::OutOfRange {
        log!(Warning, "a call failed: {error}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tf_status::TF_GetCode;

    #[test]
    fn a_panic_becomes_a_status_and_success_clears_it() {
        let mut status = TF_Status::default();
        assert_eq!(barrier(Some(&mut status), -1, || panic!("lost")), -1);
        assert_eq!(TF_GetCode(Some(&status)), Code::Internal as i32);
        assert_eq!(barrier(Some(&mut status), -1, || Ok(7)), 7);
        assert_eq!(TF_GetCode(Some(&status)), 0);
    }
}
