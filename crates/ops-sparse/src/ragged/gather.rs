//! Picks rows of a ragged tensor by index.

use weir_core::{DType, PartialShape, Result, ensure, try_grow};
use weir_graph::{Fact, Node};
use weir_op::engine::gather::pick_along;
use weir_op::{Kernel, Op};

use super::Levels;
use crate::gradient;
use crate::shape::{check_ranks, with_first_dim};

pub const OPS: &[Op] =
    &[Op::new("RaggedGather", shape, kernel).with_gradient(gradient::ragged_gather)];

/// The ragged rank of the source, and the rank of the indices, which follows from the result's.
fn ranks(node: &Node) -> Result<(usize, usize)> {
    let (source, result) = (node.inputs().len() - 2, node.outputs().len() - 1);
    ensure!(result + 1 >= source, "ragged rank {source} cannot be gathered into {result}");
    Ok((source, result + 1 - source))
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (levels, index_rank) = ranks(node)?;
    check_ranks(inputs, &vec![1; levels])?;
    check_ranks(&inputs[levels + 1..], &[index_rank])?;
    let mut facts = vec![PartialShape::of_rank(1).into(); node.outputs().len() - 1];
    facts.push(with_first_dim(&inputs[levels].shape, None)?);
    Ok(facts)
}

fn kernel(node: &Node) -> Result<Kernel> {
    let (levels, index_rank) = ranks(node)?;
    let dtype: DType = node.attr("Tsplits")?;
    Ok(Kernel::multiple(move |context, inputs| {
        let (values, indices) = (&inputs[levels], &inputs[levels + 1]);
        let given = indices.dims();
        ensure!(given.len() == index_rank, "indices {given:?} must have rank {index_rank}");
        let splits: Vec<_> = inputs.iter().take(levels).cloned().collect();
        let source = Levels::new(&splits, values)?;
        let (rows, mut picked) = (source.0[0].len() - 1, Levels::empty(levels));
        let mut origins: Vec<i64> = Vec::new();
        for (at, &index) in indices.to_ints()?.iter().enumerate() {
            ensure!((index as usize) < rows, "indices[{at}] = {index} is not in [0, {rows})");
            let held = picked.append(&source.0, index as usize..index as usize + 1)?;
            try_grow(&mut origins, held.len())?;
            origins.extend(held.map(|origin| origin as i64));
        }
        // A scalar index removes the outermost axis.
        let inner = picked.tensors(dtype).skip(usize::from(index_rank == 0));
        let values = pick_along(context, values, 0, &origins);
        Levels::uniform(given)?.tensors(dtype).chain(inner).chain([values]).collect()
    }))
}
