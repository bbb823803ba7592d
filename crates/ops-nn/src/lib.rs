//! The layers and losses of neural networks.

#![forbid(unsafe_code)]

mod activation;
mod bias;
mod convolution;
mod format;
mod pooling;
mod softmax;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] =
    &[activation::OPS, bias::OPS, convolution::OPS, pooling::OPS, softmax::OPS];
