//! One set of calls that either executes ops or traces them into a function.
//!
//! ```c
//! #include "tensorflow/c/eager/c_api.h"
//! #include "tensorflow/c/tf_datatype.h"
//! #include "tensorflow/c/tf_status.h"
//! ```

mod context;
mod op;
mod tensor;

pub use context::TF_ExecutionContext;
pub use tensor::TF_AbstractTensor;
