//! For plugins whose devices are reached through PJRT.
//!
//! ```c
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/kernels.h"
//! #include "tensorflow/c/kernels_experimental.h"
//! #include "tensorflow/c/tf_buffer.h"
//! #include "tensorflow/c/tf_status.h"
//! #include "tensorflow/c/tf_tensor.h"
//!
//! /* PJRT's own header comes with a plugin. Without it, its types are opaque. */
//! #if defined(__has_include)
//! #if __has_include("xla/pjrt/c/pjrt_c_api.h")
//! #include "xla/pjrt/c/pjrt_c_api.h"
//! #endif
//! #endif
//! #ifndef PJRT_API_MAJOR
//! typedef struct PJRT_Buffer PJRT_Buffer;
//! typedef struct PJRT_Client PJRT_Client;
//! typedef struct PJRT_NamedValue PJRT_NamedValue;
//! #endif
//! ```

mod coordination;
mod pjrt;
mod resources;
mod variables;
