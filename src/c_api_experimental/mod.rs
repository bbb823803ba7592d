//! More for graphs and eager execution, and reading checkpoints without a graph.
//!
//! ```c
//! #include <stddef.h>
//! #include <stdint.h>
//!
//! #include "tensorflow/c/c_api.h"
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/eager/c_api.h"
//! ```

mod attr_builder;
mod checkpoint;
mod cluster;
mod eager;
mod graph;
mod options;
mod pluggable_device;
mod queue;
mod shape_list;
mod xla;
