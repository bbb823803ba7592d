//! Variables, lists, tables and checkpoints.

#![forbid(unsafe_code)]

mod assert;
mod checkpoint;
mod combine;
mod common;
mod list;
mod optional;
mod rows;
mod variable;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] = &[
    assert::OPS,
    checkpoint::OPS,
    list::item::OPS,
    list::make::OPS,
    list::stack::OPS,
    optional::OPS,
    variable::gather::OPS,
    variable::reference::OPS,
    variable::resource::OPS,
];
