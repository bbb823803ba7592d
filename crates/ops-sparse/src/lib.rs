//! Ops on sparse and ragged tensors, which travel as several dense ones.

#![forbid(unsafe_code)]

mod count;
mod cross;
mod csr;
mod edit_distance;
mod elementwise;
mod fill;
mod gradient;
mod layout;
mod packed;
mod pieces;
mod product;
mod ragged;
mod rearrange;
mod reduce;
mod segment;
mod sets;
mod shape;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] = &[
    count::OPS,
    cross::OPS,
    csr::convert::OPS,
    csr::factor::OPS,
    csr::product::OPS,
    edit_distance::OPS,
    elementwise::OPS,
    fill::OPS,
    packed::OPS,
    pieces::OPS,
    product::OPS,
    ragged::convert::OPS,
    ragged::gather::OPS,
    ragged::range::OPS,
    ragged::variant::OPS,
    rearrange::OPS,
    reduce::OPS,
    segment::OPS,
    sets::OPS,
];
