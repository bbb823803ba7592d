//! What becomes of a panic, on the host's threads and on ours.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Error, Result, error, log};

/// What `work` returns, or its panic as an error, which is also logged.
#[inline]
pub fn without_panics<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(bug(&*payload)))
}

#[cold]
fn bug(payload: &(dyn Any + Send)) -> Error {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let cause = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
    let error = error!(Internal, "{cause} (this is a bug in Weir)");
    log!(Error, "{error}");
    error
}
