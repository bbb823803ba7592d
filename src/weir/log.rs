//! The library's messages. There are none until a callback, a level or TF_CPP_MIN_LOG_LEVEL is set.
//!
//! ```c
//! #include "tensorflow/c/c_api_macros.h"
//!
//! /* The numbers are those of TF_CPP_MIN_LOG_LEVEL. */
//! typedef enum WEIR_LogLevel {
//!   WEIR_LOG_INFO = 0,    /* A model was loaded, or a run was planned. */
//!   WEIR_LOG_WARNING = 1, /* A call failed, or will be slower than was asked. */
//!   WEIR_LOG_ERROR = 2,   /* Weir has a bug. */
//!   WEIR_LOG_OFF = 3
//! } WEIR_LogLevel;
//! ```

use std::ffi::{c_char, c_int, c_void};
use std::sync::Arc;

use weir_core::log::{self, Level, Sink};
use weir_kernels::fork::unshielded;

use crate::ffi::{HostData, c_string};

/// cbindgen:ignore
pub type WEIR_LogLevel = c_int;

/// Sends messages to `callback` with `user_data`, or with null to the standard error. A message has
/// no line end, and lasts until the callback returns. It comes on the thread whose call it is about,
/// so several may come at once, and calls under way may still use the earlier callback.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_SetLogCallback(
    callback: Option<
        unsafe extern "C" fn(level: WEIR_LogLevel, message: *const c_char, user_data: *mut c_void),
    >,
    user_data: *mut c_void,
) {
    let user_data = HostData::new(user_data);
    log::set_sink(callback.map(|callback| -> Sink {
        Arc::new(move |level: Level, message: &str| {
            let (level, message) = (level as WEIR_LogLevel, c_string(message));
            // SAFETY: The host gave us this function for a string and its own `user_data`.
            unshielded(|| unsafe { callback(level, message.as_ptr(), user_data.get()) });
        })
    }));
}

/// Drops the messages below `level`, whatever TF_CPP_MIN_LOG_LEVEL says. With neither, a callback
/// gets every message.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_SetLogLevel(level: WEIR_LogLevel) {
    log::set_least_level(level);
}
