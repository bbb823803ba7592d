//! Random numbers. With a seed, the bits are drawn and used in the order that TensorFlow's are.

#![forbid(unsafe_code)]

mod candidates;
mod categorical;
mod crop;
mod distributions;
mod parameterized;
mod plain;
mod shuffle;
mod sobol;
mod stateful;
mod stateless;
mod stream;
mod truncated;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] = &[
    candidates::OPS,
    categorical::OPS,
    crop::OPS,
    parameterized::OPS,
    plain::OPS,
    shuffle::OPS,
    sobol::OPS,
    stateful::OPS,
    stateless::OPS,
    truncated::OPS,
];
