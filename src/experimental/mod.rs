//! The headers in `tensorflow/c/experimental`.

mod next_pluggable_device;
