//! Ops that repeat a value or a tensor.

use num_traits::One;
use weir_core::{
    Bool, Complex32, Complex64, DType, Dims, PartialShape, Result, Tensor, bail, bf16, ensure, f16,
    merge_dims, with_element,
};
use weir_graph::{Fact, Node};
use weir_op::engine::number::{Complex, Number};
use weir_op::engine::reduce::{Axes, sum};
use weir_op::engine::strided::{Layout, broadcast_to, read};
use weir_op::shape::like_first_input;
use weir_op::{Context, Effects, Inputs, Kernel, Op, typed};

use crate::facts::{check_rank, edited, moved, only, same_rank, size, spelled, times, with_rank};
use crate::gradient;
use crate::ints;

pub const OPS: &[Op] = &[
    Op::new("Fill", fill_shape, |_| Ok(Kernel::new(fill))).with_gradient(gradient::fill),
    Op::new("ZerosLike", like_first_input, zeros_like).stopping_gradients(),
    Op::new("OnesLike", like_first_input, ones_like).stopping_gradients(),
    Op::new("Empty", |_, inputs| only(spelled(inputs[0])?), empty).with_effects(Effects::None),
    Op::new("Tile", tile_shape, tile).with_gradient(gradient::tile),
    Op::new("TileGrad", |_, inputs| only(same_rank(&inputs[0].shape, 0)), untile),
    Op::new("BroadcastTo", broadcast_shape, broadcast).with_gradient(gradient::broadcast_to),
];

/// Like [`spelled`], where -1 cannot stand for an unknown size.
fn spelled_in_full(vector: &Fact) -> Result<PartialShape> {
    vector.value().map(ints::dims).transpose()?;
    spelled(vector)
}

fn fill_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[1].shape.with_rank::<0>()?;
    only(spelled_in_full(inputs[0])?)
}

fn fill(context: &Context, inputs: &mut Inputs) -> Result<Tensor> {
    let (dims, value) = (inputs[0].to_dims()?, &inputs[1]);
    let given = value.dims();
    ensure!(matches!(given, [] | [1]), "the value must be a scalar, but has shape {given:?}");
    read(context, value, &Layout::repeated(&dims), &dims)
}

fn zeros_like(node: &Node) -> Result<Kernel> {
    let dtype: DType = node.attr("T")?;
    match dtype {
        DType::Resource => bail!(Unimplemented, "zeros of type {dtype} are not supported"),
        DType::Variant => Ok(Kernel::new(|_, inputs| inputs[0].zeros_like())),
        _ => {
            let zero = Tensor::zeros(dtype, &[])?;
            Ok(Kernel::new(move |context, inputs| broadcast_to(context, &zero, inputs[0].dims())))
        }
    }
}

fn ones_like(node: &Node) -> Result<Kernel> {
    let one = match node.attr("T")? {
        DType::Bool => Tensor::scalar(Bool::from(true)),
        dtype => with_element!(dtype, T in [
            f32, f64, f16, bf16, Complex32, Complex64, i8, i16, i32, i64, u8, u16, u32, u64
        ] => Tensor::scalar(T::one())),
    }?;
    Ok(Kernel::new(move |context, inputs| broadcast_to(context, &one, inputs[0].dims())))
}

/// Always gives zeros: stale memory would show one run's data to another.
fn empty(node: &Node) -> Result<Kernel> {
    let dtype: DType = node.attr("dtype")?;
    Ok(Kernel::new(move |context, inputs| context.zeros(dtype, &ints::dims(&inputs[0])?)))
}

fn tile_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let multiples = spelled(inputs[1])?;
    let shape = edited(&with_rank(&inputs[0].shape, multiples.rank())?, |dims| {
        let mut dims = dims.iter_mut().zip(0..);
        dims.try_for_each(|(dim, axis)| times(*dim, multiples.dim(axis)).map(|all| *dim = all))
    })?;
    moved(node, inputs, 0..1, tile, [shape])
}

fn tile(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        let (given, multiples) = (inputs[0].dims(), ints::vector(&inputs[1], "multiples")?);
        let fits = multiples.len() == given.len();
        ensure!(fits, "multiples {multiples:?} must have the rank of shape {given:?}");
        let (mut layout, mut dims) = (Layout::of(given), Dims::new());
        for (axis, &multiple) in multiples.iter().enumerate() {
            layout.repeat(2 * axis, size(multiple.into())?);
            dims.push(size(given[axis] as i128 * i128::from(multiple))?);
        }
        read(context, &inputs[0], &layout, &dims)
    }))
}

fn untile(node: &Node) -> Result<Kernel> {
    typed!(node, [f32, f64, i32, i64, Complex] => Kernel::new(sum_of_tiles::<T>))
}

fn sum_of_tiles<T: Number>(context: &Context, inputs: &mut Inputs) -> Result<Tensor> {
    let (tiled, multiples) = (inputs.take(0), inputs[1].to_dims()?);
    let pairs = tiled.dims().iter().zip(&multiples);
    let fits = inputs[1].dims() == [tiled.rank()]
        && pairs.clone().all(|(&dim, &count)| count > 0 && dim.is_multiple_of(count));
    ensure!(fits, "shape {:?} is not made of {multiples:?} tiles", tiled.dims());
    let split: Dims = pairs.flat_map(|(dim, &count)| [count, dim / count]).collect();
    let copies: Axes = (0..split.len()).map(|axis| axis % 2 == 0).collect();
    sum::<T>(context, &tiled.reshaped(&split)?, &copies, false)
}

fn broadcast_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let from = &inputs[0].shape;
    let shape = edited(&spelled_in_full(inputs[1])?, |dims| {
        check_rank(from, ..=dims.len())?;
        for (dim, &given) in dims.iter_mut().rev().zip(from.dims().unwrap_or(&[]).iter().rev()) {
            *dim = merge_dims(*dim, given.filter(|&size| size > 1))?;
        }
        Ok(())
    })?;
    moved(node, inputs, 0..1, broadcast, [shape])
}

fn broadcast(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| broadcast_to(context, &inputs[0], &ints::dims(&inputs[1])?)))
}
