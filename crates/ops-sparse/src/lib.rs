//! Ops on sparse and ragged tensors, which travel as several dense ones.

#![forbid(unsafe_code)]

mod count;
mod cross;
mod gradient;
mod layout;
mod ragged;
mod rearrange;
mod segment;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] = &[count::OPS, cross::OPS, ragged::OPS, rearrange::OPS, segment::OPS];
