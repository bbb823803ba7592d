//! More for graphs, and reading checkpoints without one.
//!
//! ```c
//! #include <stddef.h>
//! #include <stdint.h>
//!
//! #include "tensorflow/c/c_api.h"
//! #include "tensorflow/c/c_api_macros.h"
//! ```

mod checkpoint;
mod graph;
mod options;
