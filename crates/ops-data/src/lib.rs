//! The datasets and iterators of tf.data.
//!
//! A dataset op gives a `Dataset`: a recipe for opening a `Cursor`, which gives elements one by one
//! and pulls them from the cursors before it. `sources` make elements and `stages` transform them.
//! `ahead` does that on threads, `state` saves where a cursor is, and `iterator` holds one.

#![forbid(unsafe_code)]

mod ahead;
mod args;
mod cursor;
mod dataset;
mod function;
mod graph;
mod inspect;
mod iterator;
mod seeds;
mod sinks;
mod sources;
mod stages;
mod state;

use weir_op::Op;

/// The rows of every module.
pub const OPS: &[&[Op]] = &[
    graph::OPS,
    inspect::OPS,
    iterator::OPS,
    seeds::OPS,
    sinks::OPS,
    sources::csv::OPS,
    sources::files::OPS,
    sources::memory::OPS,
    stages::batch::OPS,
    stages::cache::OPS,
    stages::combine::OPS,
    stages::group::OPS,
    stages::interleave::OPS,
    stages::map::OPS,
    stages::select::OPS,
    stages::shuffle::OPS,
    stages::window::OPS,
];
