//! Queues, readers and other places where runs meet. An op here may wait for another run, and every
//! wait ends with a timeout, a cancellation or the close of the session.

#![forbid(unsafe_code)]

mod accumulator;
mod barrier;
mod batch;
mod kept;
mod named;
mod queue;
mod queue_ops;
mod reader;
mod staging;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] = &[
    accumulator::OPS,
    barrier::OPS,
    batch::OPS,
    kept::OPS,
    queue_ops::OPS,
    reader::OPS,
    staging::OPS,
];
