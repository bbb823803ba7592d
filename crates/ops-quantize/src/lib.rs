//! Quantization, real and simulated.
//!
//! Each formula keeps TensorFlow's order of operations, because a last bit decides between two
//! levels.

#![forbid(unsafe_code)]

mod channels;
mod fake;
mod gradient;
mod integers;
mod levels;
mod products;
mod ranged;
mod round_trip;
mod uniform;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] = &[
    fake::OPS,
    integers::OPS,
    ranged::arithmetic::OPS,
    ranged::layers::OPS,
    ranged::moves::OPS,
    round_trip::OPS,
    uniform::elementwise::OPS,
    uniform::convolution::OPS,
];
