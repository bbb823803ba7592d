//! Ops that make, reshape and move elements.

#![forbid(unsafe_code)]

mod combine;
mod concat;
mod facts;
mod fill;
mod gather;
mod identity;
mod ints;
mod measure;
mod pad;
mod reshape;
mod slice;
mod split;
mod transpose;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] = &[
    concat::OPS,
    fill::OPS,
    gather::OPS,
    identity::OPS,
    measure::OPS,
    pad::OPS,
    reshape::OPS,
    slice::OPS,
    split::OPS,
    transpose::OPS,
];
