//! `XlaCallModule`, the op that holds a JAX export. It has no kernel: its StableHLO is translated
//! into ordinary ops when a plan is made, once for all sizes.
//!
//! The [`interpreter`] walks the module and applies one of the [`rules`] to each operation. Rules
//! work on [`value`]s, which put off transposing and broadcasting, and those are made of [`terms`].

#![forbid(unsafe_code)]

mod call;
mod entry;
mod interpreter;
mod rules;
mod terms;
mod value;

use weir_core::{PartialShape, Result, ensure};
use weir_graph::{Fact, Node};
use weir_op::Op;

pub const OPS: &[&[Op]] = &[&[Op::expanding("XlaCallModule", declared_shapes, entry::expand)]];

fn declared_shapes(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    let (shapes, count) = (node.attr::<Vec<PartialShape>>("Sout")?, node.outputs().len());
    ensure!(shapes.len() == count, "Sout has {} shapes for {count} results", shapes.len());
    Ok(shapes.into_iter().map(Fact::from).collect())
}
