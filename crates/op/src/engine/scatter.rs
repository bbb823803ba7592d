//! Reaches slices of a tensor by tuples of indices.

use weir_core::{DType, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::Node;

use super::combine::{Combine, place};
use super::gather::{Slices, with_indices};
use super::gather_nd::outside;
use crate::Context;

/// Whether the node skips an index that is out of range, which is otherwise an error.
pub fn ignores_bad_indices(node: &Node) -> Result<bool> {
    match node.attr("bad_indices_policy")? {
        "" | "DEFAULT" | "ERROR" => Ok(false),
        "IGNORE" => Ok(true),
        other => bail!(InvalidArgument, "'{other}' is not a bad_indices_policy"),
    }
}

/// Turns `count` tuples of indices into `dims` into row-major positions, as an int64 vector.
/// An ignored tuple becomes -1.
pub fn flat_positions(
    context: &Context,
    tuples: &Tensor,
    count: usize,
    dims: &[usize],
    ignores_bad: bool,
) -> Result<Tensor> {
    let mut positions = context.allocate(DType::I64, &[count])?;
    with_indices(context, tuples, |indices| {
        for (row, position) in positions.elements_mut::<i64>()?.iter_mut().enumerate() {
            let tuple = &indices[row * dims.len()..][..dims.len()];
            let (mut flat, mut is_inside) = (0i64, true);
            for (&index, &dim) in tuple.iter().zip(dims) {
                flat = flat.wrapping_mul(dim as i64).wrapping_add(index);
                is_inside &= (index as u64) < dim as u64;
            }
            if !(is_inside || ignores_bad) {
                return Err(outside(row, tuple, dims));
            }
            *position = if is_inside { flat } else { -1 };
        }
        Ok(())
    })?;
    Ok(positions)
}

/// Checks that `updates` holds a slice of `target` for each tuple of `indices`.
pub fn check_shapes(
    target: &PartialShape,
    indices: &PartialShape,
    updates: &PartialShape,
) -> Result<()> {
    ensure!(indices.rank() != Some(0), "the indices cannot be a scalar");
    let has_updates = [indices, updates].iter().any(|shape| shape.element_count() > Some(0));
    ensure!(target.element_count() != Some(0) || !has_updates, "cannot update the empty {target}");
    let (Some([outer @ .., Some(depth)]), Some(given @ [_, ..])) = (indices.dims(), updates.dims())
    else {
        return Ok(());
    };
    let (count, slice) = given.split_at(outer.len().min(given.len()));
    let agree = |a: &[_], b: &[_]| {
        PartialShape::new(a.to_vec()).merge(&PartialShape::new(b.to_vec())).is_ok()
    };
    let fits = agree(outer, count)
        && target.dims().is_none_or(|dims| agree(&dims[dims.len().min(*depth)..], slice));
    ensure!(fits, "updates of shape {updates} do not fit indices {indices} into {target}");
    Ok(())
}

/// Combines each slice of `updates` with the one of `target` at its tuple of `indices`.
pub fn scatter(
    context: &Context,
    target: &mut Tensor,
    [indices, updates]: [&Tensor; 2],
    combine: Combine,
    ignores_bad: bool,
) -> Result<()> {
    let shape_of = |tensor: &Tensor| PartialShape::known(tensor.dims());
    check_shapes(&shape_of(target), &shape_of(indices), &shape_of(updates))?;
    if indices.is_empty() && updates.is_empty() {
        return Ok(());
    }
    let (&[_, .., depth @ (1..)], [_, ..]) = (indices.dims(), updates.dims()) else {
        bail!(InvalidArgument, "cannot scatter {:?} by {:?}", updates.dims(), indices.dims());
    };
    ensure!(depth <= target.rank(), "{depth} indices are too many for {:?}", target.dims());
    let (count, slices) = (indices.len() / depth, Slices::new(target.dims(), 0..depth));
    let positions = flat_positions(context, indices, count, &target.dims()[..depth], ignores_bad)?;
    place(combine, target, slices, positions.elements()?, updates)?;
    context.recycle(positions);
    Ok(())
}
