//! Ops that give the same bytes another shape or type.

use std::cmp::Ordering;

use weir_core::{DType, Dim, Dims, PartialShape, Result, axis_index, element_count, ensure};
use weir_graph::{Fact, Node};
use weir_op::{Kernel, Op};

use crate::facts::{edited, moved, only, same_rank, shape_of, sizes, spelled};
use crate::gradient;
use crate::ints;

pub const OPS: &[Op] = &[
    Op::new("Reshape", reshape_shape, reshape).with_gradient(gradient::reshape),
    Op::new("ExpandDims", expand_dims_shape, expand_dims).with_gradient(gradient::reshape),
    Op::new("Squeeze", squeeze_shape, squeeze).with_gradient(gradient::reshape),
    Op::new("Bitcast", bitcast_shape, bitcast),
];

fn reshape_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    /// The product of the known sizes, and the positions of the others.
    fn known_part(dims: &[Dim]) -> Option<(usize, Dims)> {
        let known: Dims = dims.iter().flatten().copied().collect();
        let unknown = (0..dims.len()).filter(|&axis| dims[axis].is_none());
        Some((element_count(&known).ok()?, unknown.collect()))
    }
    let (from, to) = (&inputs[0].shape, spelled(inputs[1])?);
    let left_open = inputs[1].ints().iter().flatten().filter(|&&size| size == -1).count();
    ensure!(left_open <= 1, "only one size of shape {to} may be -1");
    let shape = edited(&to, |dims| {
        let Some((had, open)) = from.dims().and_then(known_part) else { return Ok(()) };
        let fits = match (&open[..], known_part(dims)) {
            ([], Some((0, _))) => had == 0,
            ([], Some((wanted, missing))) if missing.len() == 1 => {
                dims[missing[0]] = Some(had / wanted);
                had % wanted == 0
            }
            ([], Some((wanted, missing))) => !missing.is_empty() || had == wanted,
            ([], None) => dims.contains(&None),
            ([_], Some((wanted, missing))) => !missing.is_empty() || had == 0 || wanted % had == 0,
            _ => true,
        };
        ensure!(fits, "cannot reshape {from} to {to}");
        Ok(())
    })?;
    moved(node, inputs, 0..1, reshape, [shape])
}

fn reshape(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let [input, shape] = inputs.first();
        ensure!(shape.rank() <= 1, "a shape must be a vector, but has shape {:?}", shape.dims());
        let sizes = ints::all(shape)?;
        let missing = sizes.iter().position(|&size| size == -1);
        let mut dims = Dims::new();
        for (axis, &size) in sizes.iter().enumerate() {
            ensure!(size >= 0 || missing == Some(axis), "cannot reshape to {sizes:?}");
            dims.push(size.unsigned_abs() as usize);
        }
        if let Some(axis) = missing {
            // Beside a size of zero any size would do, so the zeros of both shapes are left out.
            let nonzero =
                |dims: &[usize]| dims.iter().filter(|&&size| size != 0).product::<usize>();
            let size = match element_count(&dims)? {
                0 => nonzero(input.dims()) / nonzero(&dims),
                given => input.len() / given,
            };
            dims[axis] = size;
            let fits = element_count(&dims)? == input.len();
            ensure!(fits, "cannot reshape {:?} to {sizes:?}", input.dims());
        }
        inputs.take(0).reshaped(&dims)
    }))
}

fn expand_dims_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let Some(axis) = inputs[1].value().map(|axis| axis.to_int()).transpose()? else {
        return only(same_rank(&inputs[0].shape, 1));
    };
    let shape = edited(&inputs[0].shape, |dims| {
        axis_index(axis, dims.len() + 1).map(|axis| dims.insert(axis, Some(1)))
    })?;
    moved(node, inputs, 0..1, expand_dims, [shape])
}

fn expand_dims(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|_, inputs| {
        let mut dims = Dims::from_slice(inputs[0].dims());
        dims.insert(axis_index(inputs[1].to_int()?, dims.len() + 1)?, 1);
        inputs.take(0).reshaped(&dims)
    }))
}

/// `shape` without `axes`, or without every axis of size 1 if none is named.
fn squeezed(shape: &PartialShape, axes: &[i64]) -> Result<PartialShape> {
    let Some(dims) = shape.dims().filter(|dims| !axes.is_empty() || !dims.contains(&None)) else {
        return Ok(PartialShape::UNKNOWN);
    };
    let named: Dims =
        axes.iter().map(|&axis| axis_index(axis, dims.len())).collect::<Result<_>>()?;
    for &axis in &named {
        let is_single = dims[axis].is_none_or(|size| size == 1);
        ensure!(is_single, "cannot squeeze axis {axis} of shape {shape}: its size is not 1");
    }
    let goes = |axis| if named.is_empty() { dims[axis] == Some(1) } else { named.contains(&axis) };
    Ok(PartialShape::new((0..dims.len()).filter(|&axis| !goes(axis)).map(|axis| dims[axis])))
}

fn squeeze_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let axes: Vec<i64> = node.attr("squeeze_dims")?;
    moved(node, inputs, 0..1, squeeze, [squeezed(&inputs[0].shape, &axes)?])
}

fn squeeze(node: &Node) -> Result<Kernel> {
    let axes: Vec<i64> = node.attr("squeeze_dims")?;
    Ok(Kernel::new(move |_, inputs| {
        let dims = sizes(&squeezed(&shape_of(&inputs[0]), &axes)?)?;
        inputs.take(0).reshaped(&dims)
    }))
}

/// The last axis holds the narrow elements that make up a wide one.
fn recast(shape: &PartialShape, from: DType, to: DType) -> Result<PartialShape> {
    edited(shape, |dims| {
        match from.width().cmp(&to.width()) {
            Ordering::Equal => {}
            Ordering::Greater => dims.push(Some(from.width() / to.width())),
            Ordering::Less => {
                let parts = to.width() / from.width();
                let fits = dims.pop().is_some_and(|last| last.is_none_or(|size| size == parts));
                ensure!(fits, "to bitcast {from} to {to}, shape {shape} must end in {parts}");
            }
        }
        Ok(())
    })
}

fn bitcast_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    only(recast(&inputs[0].shape, node.attr("T")?, node.attr("type")?)?)
}

fn bitcast(node: &Node) -> Result<Kernel> {
    let to: DType = node.attr("type")?;
    Ok(Kernel::new(move |_, inputs| {
        let input = &inputs[0];
        input.bitcast(to, &sizes(&recast(&shape_of(input), input.dtype(), to)?)?)
    }))
}
