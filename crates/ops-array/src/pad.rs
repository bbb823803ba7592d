//! Ops that surround a tensor with a value or with its mirror image.

use smallvec::SmallVec;
use weir_core::{Dims, Result, Tensor, ensure, merge_dims};
use weir_graph::{Fact, Node};
use weir_op::engine::combine::{Combine, place};
use weir_op::engine::gather::{Slices, pick_along};
use weir_op::engine::mirror::Mirror;
use weir_op::engine::strided::{Layout, copy};
use weir_op::{Context, Kernel, Op};

use crate::facts::{edited, only, plus, same_rank, size, with_rank};
use crate::gradient;
use crate::ints;

pub const OPS: &[Op] = &[
    Op::new("Pad", |_, inputs| padded_shape(inputs, 1), pad_kernel).with_gradient(gradient::pad),
    Op::new("PadV2", |_, inputs| padded_shape(inputs, 1), pad_kernel).with_gradient(gradient::pad),
    Op::new("MirrorPad", |_, inputs| padded_shape(inputs, 1), mirror_pad)
        .with_gradient(|op| gradient::undone_by(op, "MirrorPadGrad")),
    Op::new("MirrorPadGrad", |_, inputs| padded_shape(inputs, -1), mirror_pad_grad)
        .with_gradient(|op| gradient::undone_by(op, "MirrorPad")),
];

/// For each axis, how many positions come before it and after it.
pub type Margins = SmallVec<[[usize; 2]; 4]>;

pub fn margins(paddings: &Tensor, rank: usize) -> Result<Margins> {
    let given = paddings.dims();
    ensure!(given == [rank, 2], "paddings must have shape [{rank}, 2], but have {given:?}");
    let amounts = ints::all(paddings)?;
    ensure!(amounts.iter().all(|&amount| amount >= 0), "paddings {amounts:?} cannot be negative");
    Ok(amounts.chunks_exact(2).map(|pair| [pair[0] as usize, pair[1] as usize]).collect())
}

pub fn total([before, after]: [usize; 2]) -> i128 {
    before as i128 + after as i128
}

/// `dims` with the margins added, or taken away if `sign` is -1.
fn padded_dims(dims: &[usize], margins: &Margins, sign: i128) -> Result<Dims> {
    dims.iter()
        .zip(margins)
        .map(|(&dim, &margin)| size(dim as i128 + sign * total(margin)))
        .collect()
}

/// `input` surrounded by the scalar `value`.
pub fn pad(context: &Context, input: &Tensor, margins: &Margins, value: &Tensor) -> Result<Tensor> {
    let dims = padded_dims(input.dims(), margins, 1)?;

    if &dims[..] == input.dims() {
        return Ok(input.clone());
    }
    let mut result = context.allocate(input.dtype(), &dims)?;
    let mut inside = Layout::of(&dims);
    for (axis, (&dim, &[before, after])) in input.dims().iter().zip(margins).enumerate() {
        for (start, len) in [(0, before), (before + dim, after)] {
            let border = inside.clone().narrowed(axis, start, len);
            copy(context.pool, value, &Layout::repeated(&border.dims()), &mut result, &border)?;
        }
        inside.select(axis, before, dim, 1);
    }
    copy(context.pool, input, &Layout::of(input.dims()), &mut result, &inside)?;
    Ok(result)
}

/// The input's shape with the paddings added, or taken away if `sign` is -1.
fn padded_shape(inputs: &[&Fact], sign: i128) -> Result<Vec<Fact>> {
    let [rank, sides] = inputs[1].shape.with_rank()?;
    merge_dims(sides, Some(2))?;
    let shape = with_rank(&inputs[0].shape, rank)?;
    let Some(paddings) = inputs[1].value() else { return only(same_rank(&shape, 0)) };
    only(edited(&shape, |dims| {
        let margins = margins(paddings, dims.len())?;
        let mut pairs = dims.iter_mut().zip(margins);
        pairs.try_for_each(|(dim, margin)| plus(*dim, sign * total(margin)).map(|new| *dim = new))
    })?)
}

fn pad_kernel(node: &Node) -> Result<Kernel> {
    let zero = Tensor::zeros(node.attr("T")?, &[])?;
    Ok(Kernel::new(move |context, inputs| {
        let value = if inputs.len() > 2 { &inputs[2] } else { &zero };
        ints::check_scalar(value, "constant_values")?;
        pad(context, &inputs[0], &margins(&inputs[1], inputs[0].rank())?, value)
    }))
}

fn check_mirror(dims: &[usize], margins: &Margins, mirror: Mirror) -> Result<()> {
    dims.iter().zip(margins).try_for_each(|(&dim, &margin)| mirror.check(dim, margin))
}

fn mirror_pad(node: &Node) -> Result<Kernel> {
    let mirror = Mirror::of(node)?;
    Ok(Kernel::new(move |context, inputs| {
        let margins = margins(&inputs[1], inputs[0].rank())?;
        let mut result = inputs.take(0);
        check_mirror(result.dims(), &margins, mirror)?;
        if result.is_empty() {
            return context.allocate(result.dtype(), &padded_dims(result.dims(), &margins, 1)?);
        }
        // Inner axes go first, while the tensor is smallest: their slices are the slowest to copy.
        for (axis, &margin) in margins.iter().enumerate().rev() {
            if margin != [0, 0] {
                let positions = mirror.positions(result.dims()[axis], margin)?;
                let padded = pick_along(context, &result, axis, &positions)?;
                context.recycle(std::mem::replace(&mut result, padded));
            }
        }
        Ok(result)
    }))
}

/// Adds each position of the border to the one that it mirrors.
fn mirror_pad_grad(node: &Node) -> Result<Kernel> {
    let mirror = Mirror::of(node)?;
    Ok(Kernel::new(move |context, inputs| {
        let margins = margins(&inputs[1], inputs[0].rank())?;
        let mut result = inputs.take(0);
        let inner = padded_dims(result.dims(), &margins, -1)?;
        check_mirror(&inner, &margins, mirror)?;
        if result.is_empty() {
            return context.allocate(result.dtype(), &inner);
        }
        for (axis, &margin) in margins.iter().enumerate() {
            if margin != [0, 0] {
                let mut dims = Dims::from_slice(result.dims());
                dims[axis] = inner[axis];
                let positions = mirror.positions(dims[axis], margin)?;
                let mut folded = context.zeros(result.dtype(), &dims)?;
                let slices = Slices::new(&dims, axis..axis + 1);
                place(Combine::Add, &mut folded, slices, &positions, &result)?;
                context.recycle(std::mem::replace(&mut result, folded));
            }
        }
        Ok(result)
    }))
}
