//! The ops that move data within a group.

use weir_core::{DType, Dims, PartialShape, Result, Tensor, bail, element_count, ensure, error};
use weir_graph::{Fact, Node};
use weir_op::shape::like_first_input;
use weir_op::{Kernel, Op};

use crate::call::{Peer, kernel};
use crate::merge::Merge;
use crate::ring::{self, Reduction, Rings};
use crate::transport::Kind;
use crate::tree;

pub const OPS: &[Op] = &[
    Op::new("CollectiveAllToAllV2", like_first_input, all_to_all).blocking(),
    Op::new("CollectiveAllToAllV3", like_first_input, all_to_all).blocking(),
    Op::new("CollectiveBcastRecv", declared_shape, receive).blocking(),
    Op::new("CollectiveBcastRecvV2", given_shape, receive).blocking(),
    Op::new("CollectiveBcastSend", declared_shape, send).blocking(),
    Op::new("CollectiveBcastSendV2", like_first_input, send).blocking(),
    Op::new("CollectiveGather", rows_shape, gather).blocking(),
    Op::new("CollectiveGatherV2", rows_shape, gather).blocking(),
    Op::new("CollectiveReduce", like_first_input, reduce).blocking(),
    Op::new("CollectiveReduceScatterV2", rows_shape, reduce_scatter).blocking(),
    Op::new("CollectiveReduceV2", like_first_input, reduce).blocking(),
    Op::new("CollectiveReduceV3", like_first_input, reduce).blocking(),
];

fn declared_shape(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![node.attr::<PartialShape>("shape")?.into()])
}

fn given_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(vec![inputs[3].as_shape()?.into()])
}

/// The input's shape, with another number of rows.
fn rows_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let Some(dims) = inputs[0].shape.dims() else { return Ok(vec![Fact::default()]) };
    let [rows, rest @ ..] = dims else { bail!(InvalidArgument, "the input must not be a scalar") };
    let size = node.attr::<usize>("group_size").ok();
    let rows = rows.zip(size).and_then(|(rows, size)| rows.checked_mul(size));
    Ok(vec![PartialShape::new([rows].into_iter().chain(rest.iter().copied())).into()])
}

fn reduction(node: &Node) -> Result<Reduction> {
    let merge = Merge::named(node.attr("merge_op").or_else(|_| node.attr("reduction"))?)?;
    let offsets: Vec<i64> = node.attr("subdiv_offsets").unwrap_or_default();
    let rings = match node.attr("max_subdivs_per_device").unwrap_or(-1i64) {
        _ if !offsets.is_empty() => Rings::Offsets(offsets),
        -1 => Rings::Offsets(vec![0]),
        ..=0 => Rings::AtMost(2),
        count => Rings::AtMost(count as usize),
    };
    Ok(Reduction { merge, is_mean: node.attr("final_op") == Ok("Div"), rings })
}

fn reduce(node: &Node) -> Result<Kernel> {
    let reduction = reduction(node)?;
    kernel(node, move |call, inputs| {
        let input = inputs.take(0);
        call.run(Kind::Reduce, (input.dtype(), input.dims()), false, |peer| {
            ring::reduce(peer, input.clone(), &reduction)
        })
    })
}

/// Each member keeps its share of the rows of the reduction.
fn reduce_scatter(node: &Node) -> Result<Kernel> {
    let reduction = reduction(node)?;
    kernel(node, move |call, inputs| {
        let (input, size) = (inputs.take(0), call.member.group_size);
        let dims = with_rows(&input, |rows| rows.is_multiple_of(size).then(|| rows / size))?;
        call.run(Kind::ReduceScatter, (input.dtype(), &dims), false, |peer| {
            let whole = ring::reduce(peer, input.clone(), &reduction)?;
            whole.view(whole.len() / size * peer.rank, &dims)?.copy()
        })
    })
}

fn gather(node: &Node) -> Result<Kernel> {
    kernel(node, |call, inputs| {
        let input = inputs.take(0);
        let dims = with_rows(&input, |rows| rows.checked_mul(call.member.group_size))?;
        call.run(Kind::Gather, (input.dtype(), &dims), false, |peer| {
            ring::gather(peer, input.clone(), &dims)
        })
    })
}

/// The shape of `input`, with its first size changed.
fn with_rows(input: &Tensor, change: impl FnOnce(usize) -> Option<usize>) -> Result<Dims> {
    let mut dims = Dims::from_slice(input.dims());
    ensure!(!dims.is_empty(), "the input must not be a scalar");
    let misfit = || error!(InvalidArgument, "shape {:?} does not suit group_size", input.dims());
    dims[0] = change(dims[0]).ok_or_else(misfit)?;
    element_count(&dims).map(|_| dims)
}

/// The `shape` attribute, which only the first versions of the ops have.
fn declared_dims(node: &Node) -> Result<Option<Dims>> {
    let Ok(shape) = node.attr::<PartialShape>("shape") else { return Ok(None) };
    let dims = shape.to_known().filter(|dims| element_count(dims).is_ok());
    dims.map(Some).ok_or_else(|| error!(InvalidArgument, "no tensor has shape {shape}"))
}

fn send(node: &Node) -> Result<Kernel> {
    let declared = declared_dims(node)?;
    kernel(node, move |call, inputs| {
        let input = inputs.take(0);
        let dims = declared.as_deref().unwrap_or(input.dims());
        call.run(Kind::Broadcast, (input.dtype(), dims), true, |peer| {
            if input.dims() != dims {
                bail!(
                    Internal,
                    "the input has shape {:?}, but {dims:?} was declared",
                    input.dims()
                );
            }
            tree::broadcast(peer, Some(input.clone()), dims)
        })
    })
}

fn receive(node: &Node) -> Result<Kernel> {
    let (dtype, declared): (DType, _) = (node.attr("T")?, declared_dims(node)?);
    kernel(node, move |call, inputs| {
        let given = || inputs[3].with_rank::<1>().and_then(|_| inputs[3].to_dims());
        let dims = declared.clone().map_or_else(given, Ok)?;
        call.run(Kind::Broadcast, (dtype, &dims), false, |peer| tree::broadcast(peer, None, &dims))
    })
}

fn all_to_all(node: &Node) -> Result<Kernel> {
    kernel(node, |call, inputs| {
        let input = inputs.take(0);
        call.run(Kind::AllToAll, (input.dtype(), input.dims()), false, |peer| {
            swap_rows(peer, &input)
        })
    })
}

/// Each member sends one row to each.
fn swap_rows(peer: &Peer<'_, '_>, input: &Tensor) -> Result<Tensor> {
    let (rank, size, dims) = (peer.rank, peer.group.size(), input.dims());
    ensure!(dims.first() == Some(&size), "shape {dims:?} must begin with the group's size, {size}");
    let len = input.len() / size;
    for other in 0..size {
        peer.post(other, format_args!("{rank}{other}"), input.view(other * len, &[len])?)?;
    }
    let mut output = peer.context.allocate(input.dtype(), dims)?;
    for other in 0..size {
        let row = peer.pull(other, format_args!("{other}{rank}"), &[len])?;
        ring::place(&mut output, peer.group.position(other) * len, &row)?;
    }
    Ok(output)
}
