//! Shape functions that many ops share, and checks that they are made of.

use weir_core::{Result, ensure};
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

/// One output, of the shape that all the inputs must share.
pub fn like_all_inputs(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let shape = inputs.iter().try_fold(inputs[0].shape.clone(), |a, b| a.merge(&b.shape))?;
    Ok(vec![shape.into()])
}

pub fn require_scalars(inputs: &[&Fact]) -> Result<()> {
    inputs.iter().try_for_each(|input| input.shape.with_rank::<0>().map(drop))
}

/// The first size of the output of an op that takes `num_segments`.
pub fn segment_count(count: i64) -> Result<usize> {
    ensure!(count >= 0, "the number of segments cannot be {count}");
    Ok(count as usize)
}
