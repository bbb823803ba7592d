//! Eager execution: ops and functions that run as they are called.
//!
//! Contexts and tensor handles may be used by many threads at once, and an op by one at a time. They
//! may be deleted in any order. A null argument gives an error status, or a harmless result where
//! there is no status. Every delete function accepts null.
//!
//! ```c
//! #include "tensorflow/c/c_api.h"
//! #include "tensorflow/c/c_api_macros.h"
//!
//! /* The devices, variables and functions that ops run with. */
//! typedef struct TFE_Context TFE_Context;
//!
//! /* A tensor on a device. Under an asynchronous executor it may not have been computed yet. */
//! typedef struct TFE_TensorHandle TFE_TensorHandle;
//!
//! /* An op or a function call, while it is being described. */
//! typedef struct TFE_Op TFE_Op;
//!
//! /* What happens to an input that is on another device than its op. */
//! typedef enum TFE_ContextDevicePlacementPolicy {
//!   TFE_DEVICE_PLACEMENT_EXPLICIT = 0,        /* It is an error. */
//!   TFE_DEVICE_PLACEMENT_WARN = 1,            /* It is copied, with a line on standard error. */
//!   TFE_DEVICE_PLACEMENT_SILENT = 2,          /* It is copied. This is the default. */
//!   TFE_DEVICE_PLACEMENT_SILENT_FOR_INT32 = 3 /* Only an int32 tensor is copied. */
//! } TFE_ContextDevicePlacementPolicy;
//! ```

pub mod cluster;
pub mod context;
mod debug_info;
mod function;
pub mod handle;
pub mod op;
pub mod op_attr;

/// cbindgen:ignore
pub type TFE_Context = weir_eager::Context;

/// cbindgen:ignore
pub type TFE_TensorHandle = weir_eager::Handle;

/// cbindgen:ignore
pub type TFE_Op = weir_eager::Operation;
