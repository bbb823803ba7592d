//! The headers in `weir`: what TensorFlow's C API does not have.

mod function;
mod handles;
mod log;
mod model;
mod parallel_device;
mod ram;
mod tape;
mod trainable_model;
mod untrusted;
