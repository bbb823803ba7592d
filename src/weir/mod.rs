//! The headers in `weir`: what TensorFlow's C API does not have.

mod function;
mod handles;
mod parallel_device;
mod tape;
mod trainable_model;
