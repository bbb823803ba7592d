//! Records and bytes as tensors.

#![forbid(unsafe_code)]

mod base64;
mod compressed;
mod csv;
mod example;
mod json;
mod message;
mod raw;
mod strings;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] =
    &[base64::OPS, compressed::OPS, csv::OPS, example::OPS, json::OPS, message::OPS, raw::OPS];
