//! The ops on tensor arrays. Their three versions differ only in their handles.

use weir_core::{Bytes, DType, Object, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node, Port};
use weir_op::engine::rows::{self, rows_of};
use weir_op::gradient::GradientFn;
use weir_op::shape::require_scalars;
use weir_op::state::{count, held_shape, same_type, scalar, with_first};
use weir_op::{Context, Effects, Kernel, KernelFn, Op, Outputs, ShapeFn, shape};

use super::TensorArray;
use super::handle::{HANDLE_DIMS, handle_of, open, with_content};
use crate::gradient::array as gradient;

pub const OPS: &[Op] = &[
    opaque("TensorArray", shape::unknown, make),
    opaque("TensorArrayV2", make_shape, make),
    opaque("TensorArrayV3", make_shape, make),
    opaque("TensorArrayGrad", shape::unknown, twin),
    opaque("TensorArrayGradV2", twin_shape, twin),
    opaque("TensorArrayGradV3", twin_shape, twin),
    opaque("TensorArrayGradWithShape", twin_shape, twin),
    opaque("TensorArraySize", shape::scalars, size),
    opaque("TensorArraySizeV2", shape::scalars, size),
    opaque("TensorArraySizeV3", shape::scalars, size),
    opaque("TensorArrayClose", shape::unknown, close),
    opaque("TensorArrayCloseV2", shape::unknown, close),
    opaque("TensorArrayCloseV3", shape::unknown, close),
    row("TensorArrayRead", shape::unknown, read, gradient::read),
    row("TensorArrayReadV2", read_shape, read, gradient::read),
    row("TensorArrayReadV3", read_shape, read, gradient::read),
    row("TensorArrayGather", shape::unknown, gather, gradient::gather),
    row("TensorArrayGatherV2", gather_shape, gather, gradient::gather),
    row("TensorArrayGatherV3", gather_shape, gather, gradient::gather),
    row("TensorArrayConcat", concat_shape, concat, gradient::concat),
    row("TensorArrayConcatV2", concat_shape, concat, gradient::concat),
    row("TensorArrayConcatV3", concat_shape, concat, gradient::concat),
    row("TensorArrayWrite", shape::scalars, write, gradient::write),
    row("TensorArrayWriteV2", shape::scalars, write, gradient::write),
    row("TensorArrayWriteV3", shape::scalars, write, gradient::write),
    row("TensorArrayScatter", shape::scalars, scatter, gradient::scatter),
    row("TensorArrayScatterV2", shape::scalars, scatter, gradient::scatter),
    row("TensorArrayScatterV3", shape::scalars, scatter, gradient::scatter),
    row("TensorArraySplit", shape::scalars, split, gradient::split),
    row("TensorArraySplitV2", shape::scalars, split, gradient::split),
    row("TensorArraySplitV3", shape::scalars, split, gradient::split),
    Op::new("TensorArrayPack", shape::unknown, gather),
    Op::new("TensorArrayUnpack", shape::scalars, unpack),
];

/// The signatures of the second version do not say that it has state.
const fn row(name: &'static str, shape: ShapeFn, kernel: KernelFn, gradient: GradientFn) -> Op {
    Op::new(name, shape, kernel).with_effects(Effects::Writes).with_gradient(gradient)
}

const fn opaque(name: &'static str, shape: ShapeFn, kernel: KernelFn) -> Op {
    Op::new(name, shape, kernel).with_effects(Effects::Writes).stopping_gradients()
}

/// Only the third version gives a flow with the handle.
fn handle_and_flow(node: &Node, mut handle: Fact) -> Vec<Fact> {
    handle.shape = PartialShape::known(&HANDLE_DIMS);
    [handle, Fact::scalar()].into_iter().take(node.outputs().len()).collect()
}

/// The tensors that [`handle_and_flow`] describes.
fn outputs_for(context: &Context<'_>, array: Object, ports: &[Port]) -> Result<Outputs> {
    let flow = ports.get(1).map(|_| context.scalar(0f32));
    [handle_of(context, array, ports[0])].into_iter().chain(flow).collect()
}

fn make_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(inputs)?;
    Ok(handle_and_flow(node, Fact::holding(node.attr("dtype")?, node.attr("element_shape")?)))
}

fn make(node: &Node) -> Result<Kernel> {
    let (dtype, may_grow) = (node.attr("dtype")?, node.attr("dynamic_size")?);
    let item_shape: PartialShape = node.attr("element_shape")?;
    let clears_after_read = node.attr("clear_after_read")?;
    let has_identical_shapes = node.attr("identical_element_shapes").unwrap_or(false);
    let ports = node.outputs().to_vec();
    Ok(Kernel::multiple(move |context, inputs| {
        let mut array = TensorArray {
            dtype,
            item_shape: item_shape.clone(),
            may_grow,
            clears_after_read,
            has_identical_shapes,
            ..TensorArray::default()
        };
        array.resize(count(&inputs[0])?)?;
        outputs_for(context, open(array), &ports)
    }))
}

fn twin_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let mut handle = inputs[0].without_value();
    if let (Some(outer), Some(held)) = (inputs.get(2), &inputs[0].handle) {
        let outer = outer.as_shape()?;
        let dims = outer.dims().zip(held.shape.dims()).map(|(outer, item)| [outer, item].concat());
        handle = Fact::holding(held.dtype, dims.map(PartialShape::new).unwrap_or_default());
    }
    Ok(handle_and_flow(node, handle))
}

fn twin(node: &Node) -> Result<Kernel> {
    let (source, ports) = (node.attr::<Bytes>("source")?, node.outputs().to_vec());
    Ok(Kernel::multiple(move |context, inputs| {
        let outer = inputs.iter().nth(2).map(Tensor::to_dims).transpose()?.unwrap_or_default();
        let twin =
            TensorArray::with(context, &inputs[0], |array| Ok(array.gradient(&source, &outer)));
        outputs_for(context, twin?, &ports)
    }))
}

fn size(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        TensorArray::with(context, &inputs[0], |array| context.scalar(array.items.len() as i32))
    }))
}

fn close(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|context, inputs| {
        with_content(context, &inputs[0], |array| Ok(Option::<TensorArray>::take(array))).map(drop)
    }))
}

fn read_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(&inputs[1..])?;
    Ok(vec![held_shape(inputs[0], node.attr("dtype")?)?.into()])
}

fn read(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("dtype")?;
    Ok(Kernel::new(move |context, inputs| {
        TensorArray::with(context, &inputs[0], |array| {
            same_type(array.dtype, dtype)?;
            array.read(context, *scalar(&inputs[1])?)
        })
    }))
}

fn gather_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let [count] = inputs[1].shape.with_rank()?;
    let item = held_shape(inputs[0], node.attr("dtype")?)?.merge(&node.attr("element_shape")?)?;
    Ok(vec![with_first(count, &item).into()])
}

/// With no items, the result's shape must come from `shape`.
fn require_shape(items: &[Tensor], shape: &PartialShape) -> Result<()> {
    if items.is_empty() && shape.to_known().is_none() {
        bail!(Unimplemented, "cannot join no items whose shape is only known as {shape}");
    }
    Ok(())
}

/// `TensorArrayPack` has no indices, and takes every item.
fn gather(node: &Node) -> Result<Kernel> {
    let (dtype, expected): (DType, PartialShape) =
        (node.attr("dtype")?, node.attr("element_shape")?);
    Ok(Kernel::new(move |context, inputs| {
        TensorArray::with(context, &inputs[0], |array| {
            same_type(array.dtype, dtype)?;
            array.item_shape = array.item_shape.merge(&expected)?;
            let items = if inputs.len() == 2 {
                array.read_all(context)?
            } else {
                inputs[1].with_rank::<1>()?;
                let items = inputs[1].elements()?.iter().map(|&index| array.read(context, index));
                items.collect::<Result<_>>()?
            };
            require_shape(&items, &array.item_shape)?;
            rows::stack(context, dtype, &array.item_shape, items.iter().map(Some))
        })
    }))
}

fn concat_shape(node: &Node, _: &[&Fact]) -> Result<Vec<Fact>> {
    let joined = with_first(None, &node.attr("element_shape_except0")?);
    Ok(vec![joined.into(), PartialShape::of_rank(1).into()])
}

fn concat(node: &Node) -> Result<Kernel> {
    let (dtype, row) = (node.attr("dtype")?, node.attr("element_shape_except0")?);
    Ok(Kernel::multiple(move |context, inputs| {
        let items: Vec<Tensor> = TensorArray::with(context, &inputs[0], |array| {
            same_type(array.dtype, dtype)?;
            array.read_all(context)
        })?;
        require_shape(&items, &row)?;
        let pieces = items.iter().map(|item| Ok((rows_of(item)?.0, Some(item))));
        rows::concat(context, dtype, &row, &pieces.collect::<Result<Vec<_>>>()?)
    }))
}

/// A kernel that changes an array by its next two inputs, and passes on the flow, which is last.
fn change(apply: fn(&mut TensorArray, &Tensor, &Tensor) -> Result<()>) -> Result<Kernel> {
    Ok(Kernel::new(move |context, inputs| {
        let flow = inputs.len() - 1;
        inputs[flow].with_rank::<0>()?;
        TensorArray::with(context, &inputs[0], |array| apply(array, &inputs[1], &inputs[2]))?;
        Ok(inputs.take(flow))
    }))
}

fn write(_: &Node) -> Result<Kernel> {
    change(|array, index, value| array.write(*scalar(index)?, value.clone().into_private()?))
}

fn scatter(_: &Node) -> Result<Kernel> {
    change(|array, indices, value| {
        let (rows, [given]) = (rows_of(value)?.0, indices.with_rank()?);
        ensure!(rows == given, "got {given} indices for {rows} rows");
        let mut pairs =
            indices.elements()?.iter().zip(rows::unstack(&value.clone().into_private()?)?);
        pairs.try_for_each(|(&index, row)| array.write(index, row))
    })
}

fn split(_: &Node) -> Result<Kernel> {
    change(|array, value, lengths| {
        array.fill(rows::split(&value.clone().into_private()?, lengths)?)
    })
}

fn unpack(_: &Node) -> Result<Kernel> {
    change(|array, value, _| array.fill(rows::unstack(&value.clone().into_private()?)?))
}
