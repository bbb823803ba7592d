//! The ops of a cluster: calls of other tasks, and what TensorFlow's optimizer makes of a graph
//! before it sends that to a worker. Those expand into ordinary ops, for our own optimizer.

#![forbid(unsafe_code)]

mod formula;
mod fused;
mod one_dnn;
mod remote_call;
mod rewritten;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] = &[fused::OPS, one_dnn::OPS, remote_call::OPS, rewritten::OPS];
