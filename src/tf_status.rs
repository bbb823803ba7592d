//! How a call ended: a code and a message. A call that takes a status clears it on success.
//!
//! ```c
//! #include "tensorflow/c/c_api_macros.h"
//! #include "xla/tsl/c/tsl_status.h"
//!
//! /* Made by TF_NewStatus, and freed by TF_DeleteStatus. */
//! typedef struct TSL_Status TF_Status;
//! /* TF_OK, or why a call failed. */
//! typedef TSL_Code TF_Code;
//! #define TF_PayloadVisitor TSL_PayloadVisitor
//!
//! #define TF_OK TSL_OK
//! #define TF_CANCELLED TSL_CANCELLED
//! #define TF_UNKNOWN TSL_UNKNOWN
//! #define TF_INVALID_ARGUMENT TSL_INVALID_ARGUMENT
//! #define TF_DEADLINE_EXCEEDED TSL_DEADLINE_EXCEEDED
//! #define TF_NOT_FOUND TSL_NOT_FOUND
//! #define TF_ALREADY_EXISTS TSL_ALREADY_EXISTS
//! #define TF_PERMISSION_DENIED TSL_PERMISSION_DENIED
//! #define TF_RESOURCE_EXHAUSTED TSL_RESOURCE_EXHAUSTED
//! #define TF_FAILED_PRECONDITION TSL_FAILED_PRECONDITION
//! #define TF_ABORTED TSL_ABORTED
//! #define TF_OUT_OF_RANGE TSL_OUT_OF_RANGE
//! #define TF_UNIMPLEMENTED TSL_UNIMPLEMENTED
//! #define TF_INTERNAL TSL_INTERNAL
//! #define TF_UNAVAILABLE TSL_UNAVAILABLE
//! #define TF_DATA_LOSS TSL_DATA_LOSS
//! #define TF_UNAUTHENTICATED TSL_UNAUTHENTICATED
//! ```

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io;

use weir_core::{Code, Error, Result};

use crate::ffi::{Text, c_string, catch};

/// cbindgen:ignore
pub type TF_Code = c_int;

/// cbindgen:ignore
pub type TF_PayloadVisitor =
    Option<unsafe extern "C" fn(key: *const c_char, value: *const c_char, capture: *mut c_void)>;

/// cbindgen:ignore
#[derive(Default)]
pub struct TF_Status(Option<Failure>);

struct Failure {
    code: TF_Code,
    message: CString,
    payloads: BTreeMap<CString, CString>,
}

impl TF_Status {
    #[inline]
    pub(crate) fn record(&mut self, error: Option<&Error>) {
        match error {
            None => self.0 = None,
            Some(error) => self.set(error.code() as TF_Code, c_string(error.message())),
        }
    }

    /// What a function of the host's has reported.
    pub(crate) fn to_result(&self) -> Result<()> {
        let Some(Failure { code, message, .. }) = &self.0 else { return Ok(()) };
        Err(Error::new(Code::from_number(*code), message.to_string_lossy()))
    }

    fn set(&mut self, code: TF_Code, message: CString) {
        let code = if code == 0 { 0 } else { Code::from_number(code) as TF_Code };
        self.0 = (code != 0).then(|| Failure { code, message, payloads: BTreeMap::new() });
    }
}

/// Returns a status that says TF_OK. Free it with TF_DeleteStatus.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewStatus() -> Option<Box<TF_Status>> {
    Some(Box::default())
}

/// Frees a status.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteStatus(s: Option<Box<TF_Status>>) {
    drop(s);
}

/// Replaces the status with `code` and a copy of `msg`. TF_OK keeps no message.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetStatus(s: Option<&mut TF_Status>, code: TF_Code, msg: Text) {
    // The message may be the status's own, so it is copied first.
    let message = msg.get().unwrap_or_default().to_owned();
    if let Some(status) = s {
        status.set(code, message);
    }
}

/// Attaches a copy of `value` to a failed status under `key`. A status that says TF_OK ignores it.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetPayload(s: Option<&mut TF_Status>, key: Text, value: Text) {
    if let (Some(TF_Status(Some(failure))), Some(key), Some(value)) = (s, key.get(), value.get()) {
        failure.payloads.insert(key.into(), value.into());
    }
}

/// Calls `visitor` with each payload and `capture`. The strings last until the visitor returns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ForEachPayload(
    s: Option<&TF_Status>,
    visitor: TF_PayloadVisitor,
    capture: *mut c_void,
) {
    let (Some(TF_Status(Some(failure))), Some(visitor)) = (s, visitor) else { return };
    for (key, value) in &failure.payloads {
        // SAFETY: The host gave us this function for strings and its own `capture`.
        unsafe { visitor(key.as_ptr(), value.as_ptr(), capture) };
    }
}

/// Sets the status from the errno value `error_code`, with a message that starts with `context`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetStatusFromIOError(
    s: Option<&mut TF_Status>,
    error_code: c_int,
    context: Text,
) {
    let context = context.get().unwrap_or_default().to_string_lossy().into_owned();
    catch(s, (), || match error_code {
        0 => Ok(()),
        _ => {
            let cause = io::Error::from_raw_os_error(error_code);
            Err(Error::new(code_of_errno(error_code), format_args!("{context}; {cause}")))
        }
    });
}

/// Returns the code. A null status says TF_OK.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetCode(s: Option<&TF_Status>) -> TF_Code {
    s.and_then(|status| status.0.as_ref()).map_or(0, |failure| failure.code)
}

/// Returns the message, which is never null. The status owns it until it is next set or freed.
#[unsafe(no_mangle)]
pub extern "C" fn TF_Message(s: Option<&TF_Status>) -> *const c_char {
    let failure = s.and_then(|status| status.0.as_ref());
    failure.map_or(<&CStr>::default(), |failure| &failure.message).as_ptr()
}

fn code_of_errno(errno: c_int) -> Code {
    use libc::*;
    match errno {
        #[cfg(unix)]
        ENOTBLK | ESHUTDOWN => Code::FailedPrecondition,
        #[cfg(unix)]
        EDQUOT | EUSERS => Code::ResourceExhausted,
        #[cfg(unix)]
        EPFNOSUPPORT | ESOCKTNOSUPPORT => Code::Unimplemented,
        #[cfg(unix)]
        EHOSTDOWN => Code::Unavailable,
        #[cfg(unix)]
        ESTALE => Code::Aborted,
        EINVAL | ENAMETOOLONG | E2BIG | EDESTADDRREQ | EDOM | EFAULT | EILSEQ | ENOPROTOOPT
        | ENOSTR | ENOTSOCK | ENOTTY | EPROTOTYPE | ESPIPE => Code::InvalidArgument,
        ETIMEDOUT | ETIME => Code::DeadlineExceeded,
        ENODEV | ENOENT | ENXIO | ESRCH => Code::NotFound,
        EEXIST | EADDRNOTAVAIL | EALREADY => Code::AlreadyExists,
        EPERM | EACCES | EROFS => Code::PermissionDenied,
        ENOTEMPTY | EISDIR | ENOTDIR | EADDRINUSE | EBADF | EBUSY | ECHILD | EISCONN | ENOTCONN
        | EPIPE | ETXTBSY => Code::FailedPrecondition,
        ENOSPC | EMFILE | EMLINK | ENFILE | ENOBUFS | ENODATA | ENOMEM | ENOSR => {
            Code::ResourceExhausted
        }
        EFBIG | EOVERFLOW | ERANGE => Code::OutOfRange,
        ENOSYS | ENOTSUP | EAFNOSUPPORT | EPROTONOSUPPORT | EXDEV => Code::Unimplemented,
        EAGAIN | ECONNREFUSED | ECONNABORTED | ECONNRESET | EINTR | EHOSTUNREACH | ENETDOWN
        | ENETRESET | ENETUNREACH | ENOLCK | ENOLINK => Code::Unavailable,
        EDEADLK => Code::Aborted,
        ECANCELED => Code::Cancelled,
        _ => Code::Unknown,
    }
}
