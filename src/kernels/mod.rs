//! Kernels written in C. Every TF_Tensor that these functions give is the caller's to delete, and
//! shares its memory with the input, output or variable that it stands for.
//!
//! ```c
//! #include <stdbool.h>
//! #include <stddef.h>
//! #include <stdint.h>
//!
//! #include "tensorflow/c/c_api.h"
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/tf_buffer.h"
//! #include "tensorflow/c/tf_datatype.h"
//! #include "tensorflow/c/tf_status.h"
//! #include "tensorflow/c/tf_tensor.h"
//!
//! typedef struct SP_Stream_st *SP_Stream;
//! typedef struct TF_RendezvousArgsStruct TF_RendezvousArgsStruct;
//!
//! #define TF_InputRange_Args_STRUCT_SIZE TF_OFFSET_OF_END(TF_InputRange_Args, status)
//! ```
//!
//! ```c
//! /* A plugin defines this, and registers its kernels there. TF_LoadPluggableDeviceLibrary calls it. */
//! #ifdef __cplusplus
//! extern "C"
//! #endif
//! void TF_InitKernel(void);
//! ```

mod builder;
mod construction;
mod context;
mod facts;
mod instance;
mod rendezvous;
mod tensors;

pub(crate) use construction::{TF_OpKernelConstruction, attr, with_node};
pub(crate) use context::{TF_OpKernelContext, with_call};
pub(crate) use facts::DEFAULT_CONTAINER;

use std::ffi::c_char;

/// cbindgen:ignore
#[repr(C)]
pub struct TF_StringView {
    pub data: *const c_char,
    pub len: usize,
}

impl From<&str> for TF_StringView {
    fn from(text: &str) -> Self {
        Self {
            data: if text.is_empty() { c"".as_ptr() } else { text.as_ptr().cast() },
            len: text.len(),
        }
    }
}
