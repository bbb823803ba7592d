//! Variables, lists, tables and checkpoints.

#![forbid(unsafe_code)]

mod array;
mod assert;
mod checkpoint;
mod clock;
mod common;
mod gradient;
mod list;
mod optional;
mod rows;
mod table;
mod variable;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] = &[
    array::ops::OPS,
    array::stack::OPS,
    assert::OPS,
    checkpoint::OPS,
    clock::OPS,
    list::item::OPS,
    list::make::OPS,
    list::stack::OPS,
    optional::OPS,
    table::ops::OPS,
    table::text_file::OPS,
    variable::gather::OPS,
    variable::optimize::OPS,
    variable::reference::OPS,
    variable::resource::OPS,
    variable::scatter::OPS,
];
