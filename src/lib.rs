//! TensorFlow's C API, one module per header. An export converts its arguments, calls a safe crate
//! and converts the result.
//!
//! A module's doc comments become its header, and the `c` block at its top is copied there as it
//! stands. `cargo xtask headers` rewrites `include/`.
//!
//! # Safety
//! Every export relies on one contract: a pointer is null or points to a live value of its type,
//! and an array has as many elements as its count says. [`ffi`] turns that into types.

#![allow(non_camel_case_types, non_snake_case)]

mod c_api;
mod c_api_experimental;
mod ffi;
mod tf_buffer;
mod tf_datatype;
mod tf_status;
mod tf_tensor;
mod tf_tstring;
