//! Arithmetic, reductions and products.

#![forbid(unsafe_code)]

mod binary;
mod compare;
mod convert;
mod einsum;
mod gradient;
mod limits;
mod matmul;
mod random;
mod reduce;
mod scan;
mod segment;
mod select;
mod sequence;
mod unary;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] = &[
    binary::OPS,
    compare::OPS,
    convert::OPS,
    einsum::OPS,
    matmul::OPS,
    random::OPS,
    random::categorical::OPS,
    random::stateless::OPS,
    reduce::OPS,
    scan::OPS,
    segment::OPS,
    select::OPS,
    sequence::OPS,
    unary::OPS,
];
