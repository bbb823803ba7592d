//! Shape functions that many ops share.

use weir_core::Result;
use weir_graph::{Fact, Node};

pub fn unknown(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![Fact::default(); node.outputs().len()])
}

pub fn scalars(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![Fact::scalar(); node.outputs().len()])
}

pub fn like_first_input(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![inputs[0].shape.clone().into()])
}
