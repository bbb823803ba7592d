//! Lets a plugin add to the library's messages, which weir/log.h directs. Formats are `printf`'s.
//!
//! ```c
//! #include "tensorflow/c/c_api.h"
//!
//! #ifdef __cplusplus
//! extern "C" {
//! #endif
//!
//! typedef enum TF_LogLevel {
//!   TF_INFO = 0,
//!   TF_WARNING = 1,
//!   TF_ERROR = 2,
//!   TF_FATAL = 3 /* It is logged as an error, and the process goes on. */
//! } TF_LogLevel;
//!
//! /* Logs a message. One with any other level is dropped. */
//! TF_CAPI_EXPORT void TF_Log(TF_LogLevel level, const char *fmt, ...);
//!
//! /* Logs as TF_INFO, if `level` is at most TF_CPP_MAX_VLOG_LEVEL, which is 0 unless it is set. */
//! TF_CAPI_EXPORT void TF_VLog(int level, const char *fmt, ...);
//!
//! /* The same as TF_VLog. */
//! TF_CAPI_EXPORT void TF_DVLog(int level, const char *fmt, ...);
//!
//! #ifdef __cplusplus
//! }
//! #endif
//! ```

mod variadic;

use std::ffi::c_int;
use std::sync::LazyLock;

use variadic::{Arguments, enter};
use weir_core::log::{self, Level};
use weir_kernels::fork::Shield;

use crate::ffi::{Required, Text, catch};

/// cbindgen:ignore
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_Log(level: c_int, fmt: Text) {
    enter!(log_at_level)
}

/// cbindgen:ignore
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_VLog(level: c_int, fmt: Text) {
    enter!(log_if_verbose)
}

/// cbindgen:ignore
#[unsafe(naked)]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DVLog(level: c_int, fmt: Text) {
    enter!(log_if_verbose)
}

/// # Safety
/// Only [`enter!`] calls it, for a host whose arguments match `format`.
unsafe extern "C" fn log_at_level(level: c_int, format: Text, saved: *mut u8, stack: *mut u8) {
    let level = match level {
        0 => Level::Info,
        1 => Level::Warning,
        2 | 3 => Level::Error,
        _ => return,
    };
    catch(None, (), || {
        // SAFETY: The caller promises the arguments.
        let message = unsafe { Arguments { saved, stack }.format(format.get().required("fmt")?) }?;
        log::write(level, format_args!("{message}"));
        Ok(())
    });
}

/// # Safety
/// As for [`log_at_level`].
unsafe extern "C" fn log_if_verbose(level: c_int, format: Text, saved: *mut u8, stack: *mut u8) {
    if level <= verbosity() {
        // SAFETY: The caller promises the same.
        unsafe { log_at_level(Level::Info as c_int, format, saved, stack) };
    }
}

fn verbosity() -> c_int {
    static SETTING: LazyLock<Option<c_int>> =
        LazyLock::new(|| std::env::var("TF_CPP_MAX_VLOG_LEVEL").ok()?.trim().parse().ok());
    let _shield = Shield::enter();
    SETTING.unwrap_or(0)
}
