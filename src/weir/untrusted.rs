//! Running models that may be hostile.
//!
//! ```c
//! #include <stddef.h>
//!
//! #include "tensorflow/c/c_api.h"
//! ```

use crate::c_api::session::TF_SessionOptions;

/// Makes the sessions and models that are made with `options` untrusted. Each reads only the files
/// in the folder that it was loaded from, writes none, uses no network, and holds at most
/// `memory_budget` bytes. With 0, WEIR_MEMORY_BUDGET says how many, or else it is 2 GiB.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_SetUntrusted(options: Option<&mut TF_SessionOptions>, memory_budget: usize) {
    if let Some(options) = options {
        options.memory_budget = Some(memory_budget);
    }
}
