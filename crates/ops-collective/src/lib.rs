//! Ops that a group of devices runs together.
//!
//! The algorithms know only a [`transport::Transport`]. They use TensorFlow's keys and chunks, so
//! that a transport may reach members in other processes.

#![forbid(unsafe_code)]

mod call;
mod communicator;
mod local;
mod merge;
mod ops;
mod ring;
pub mod transport;
mod tree;

use weir_core::{Error, Result};
use weir_op::{Op, Task};

pub use crate::local::Local;

/// The rows of every module.
pub const OPS: &[&[Op]] = &[communicator::OPS, ops::OPS];

/// Fails all of the task's collective ops with `cause`: those that wait, and all later ones.
pub fn abort(task: &Task, cause: &Error) -> Result<()> {
    transport::with(task, |transport| {
        transport.abort(cause);
        Ok(())
    })
}
