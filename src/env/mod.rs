//! Files, clocks, threads and shared libraries. A path may be local, or start with "file://",
//! "ram://" or the scheme of a plugin.
//!
//! ```c
//! #include <stdbool.h>
//! #include <stddef.h>
//! #include <stdint.h>
//!
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/tf_file_statistics.h"
//! #include "tensorflow/c/tf_status.h"
//! ```

mod clock;
mod paths;
mod shared_library;
mod string_stream;
mod temporary;
mod thread;
mod writable_file;
