//! The headers in `tensorflow/c/experimental`.

pub mod filesystem;
pub mod grappler;
mod next_pluggable_device;
