//! TensorFlow's C API, one module per header. An export converts its arguments, calls a safe crate
//! and converts the result.
//!
//! A module with a `c` block at its top has a header, made of its doc comments. That block opens the
//! header as it stands, and a second one closes it. Those in `weir` go to `include/weir`, and the rest
//! to `include/tensorflow/c`. `cargo xtask headers` rewrites them.
//!
//! # Safety
//! Every export relies on one contract: a pointer is null or points to a live value of its type,
//! and an array has as many elements as its count says. [`ffi`] turns that into types.

#![allow(non_camel_case_types, non_snake_case)]

mod c_api;
mod c_api_experimental;
mod eager;
mod env;
mod experimental;
mod ffi;
mod kernels;
mod kernels_experimental;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod logging;
mod ops;
mod tf_buffer;
mod tf_datatype;
mod tf_file_statistics;
mod tf_status;
mod tf_tensor;
mod tf_tstring;
mod weir;

/// Prepared calls need it. For all else it is the system's.
#[global_allocator]
static ALLOCATOR: weir_kernels::heap::Allocator = weir_kernels::heap::Allocator;
