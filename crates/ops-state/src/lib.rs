//! Variables, lists, tables and checkpoints.

#![forbid(unsafe_code)]

mod array;
mod assert;
mod checkpoint;
mod clock;
mod composite;
mod files;
mod gradient;
mod list;
mod map;
mod mutex;
mod optional;
mod remap;
mod table;
mod variable;

use weir_core::{Object, Result, VariantParts};
use weir_op::Op;

/// The list or optional that `parts` make up, or `None` if they are of another type.
pub fn assemble_variant(parts: VariantParts) -> Option<Result<Object>> {
    match &*parts.type_name {
        list::parts::TYPE_NAME => Some(list::parts::assemble(parts)),
        optional::TYPE_NAME => Some(Ok(optional::assemble(parts))),
        _ => None,
    }
}

/// The rows of every module.
pub const OPS: &[&[Op]] = &[
    array::ops::OPS,
    array::stack::OPS,
    assert::OPS,
    checkpoint::OPS,
    clock::OPS,
    composite::OPS,
    files::OPS,
    list::batch::OPS,
    list::item::OPS,
    list::make::OPS,
    list::stack::OPS,
    map::OPS,
    mutex::OPS,
    optional::OPS,
    remap::OPS,
    table::make::OPS,
    table::ops::OPS,
    table::text_file::OPS,
    variable::gather::OPS,
    variable::optimize::OPS,
    variable::optimize::RESOURCE_ONLY_OPS,
    variable::reference::OPS,
    variable::resource::OPS,
    variable::scatter::OPS,
];
