//! Ops on NHWC images, and on boxes in them.

#![forbid(unsafe_code)]

mod crop;
mod filter;
mod resample;
mod suppress;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] = &[crop::OPS, resample::OPS, suppress::OPS];
