//! Defining ops. An op that has been registered can be used like any other, once it has a kernel:
//! see kernels.h.
//!
//! ```c
//! #include <stdbool.h>
//! #include <stdint.h>
//! #include <stdlib.h>
//!
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/tf_datatype.h"
//! #include "tensorflow/c/tf_status.h"
//! ```

mod builder;
mod shapes;
