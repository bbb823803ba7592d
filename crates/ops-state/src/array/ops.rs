//! The ops on tensor arrays.

use smallvec::smallvec;
use weir_core::{Bytes, DType, PartialShape, Result, Tensor, bail, ensure};
use weir_graph::{Fact, Node};
use weir_op::{Kernel, Op, shape};

use super::{HANDLE_DIMS, TensorArray, lock, open};
use crate::common::{count, held_shape, require_scalars, same_type, scalar, with_first};
use crate::gradient;
use crate::rows::{self, rows_of};

pub const OPS: &[Op] = &[
    Op::new("TensorArrayV3", make_shape, make).stopping_gradients(),
    Op::new("TensorArrayGradV3", gradient_shape, gradient).stopping_gradients(),
    Op::new("TensorArraySizeV3", shape::scalars, size).stopping_gradients(),
    Op::new("TensorArrayCloseV3", shape::unknown, close).stopping_gradients(),
    Op::new("TensorArrayReadV3", read_shape, read)
        .with_gradient(|op| gradient::array::read(op, "TensorArrayWriteV3")),
    Op::new("TensorArrayGatherV3", gather_shape, gather)
        .with_gradient(|op| gradient::array::read(op, "TensorArrayScatterV3")),
    Op::new("TensorArrayConcatV3", concat_shape, concat).with_gradient(gradient::array::concat),
    Op::new("TensorArrayWriteV3", shape::scalars, write)
        .with_gradient(|op| gradient::array::write(op, "TensorArrayReadV3")),
    Op::new("TensorArrayScatterV3", shape::scalars, scatter)
        .with_gradient(|op| gradient::array::write(op, "TensorArrayGatherV3")),
    Op::new("TensorArraySplitV3", shape::scalars, split).with_gradient(gradient::array::split),
];

fn handle_and_flow(mut handle: Fact) -> Vec<Fact> {
    handle.shape = PartialShape::known(&HANDLE_DIMS);
    vec![handle, Fact::scalar()]
}

fn make_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(inputs)?;
    Ok(handle_and_flow(Fact::holding(node.attr("dtype")?, node.attr("element_shape")?)))
}

fn make(node: &Node) -> Result<Kernel> {
    let (dtype, may_grow) = (node.attr("dtype")?, node.attr("dynamic_size")?);
    let item_shape: PartialShape = node.attr("element_shape")?;
    let clears_after_read = node.attr("clear_after_read")?;
    let has_identical_shapes = node.attr("identical_element_shapes")?;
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
        Ok(smallvec![open(array)?, context.scalar(0f32)?])
    }))
}

fn gradient_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    Ok(handle_and_flow(inputs[0].without_value()))
}

fn gradient(node: &Node) -> Result<Kernel> {
    let source: Bytes = node.attr("source")?;
    Ok(Kernel::multiple(move |context, inputs| {
        let handle = TensorArray::with(&inputs[0], |array| array.gradient(&source))?;
        Ok(smallvec![handle, context.scalar(0f32)?])
    }))
}

fn size(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        TensorArray::with(&inputs[0], |array| context.scalar(array.items.len() as i32))
    }))
}

fn close(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, inputs| lock::<TensorArray>(&inputs[0]).map(|mut array| *array = None)))
}

fn read_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(&inputs[1..])?;
    Ok(vec![held_shape(inputs[0], node.attr("dtype")?)?.into()])
}

fn read(node: &Node) -> Result<Kernel> {
    let dtype = node.attr("dtype")?;
    Ok(Kernel::new(move |context, inputs| {
        TensorArray::with(&inputs[0], |array| {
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

fn gather(node: &Node) -> Result<Kernel> {
    let (dtype, expected): (DType, PartialShape) =
        (node.attr("dtype")?, node.attr("element_shape")?);
    Ok(Kernel::new(move |context, inputs| {
        TensorArray::with(&inputs[0], |array| {
            same_type(array.dtype, dtype)?;
            array.item_shape = array.item_shape.merge(&expected)?;
            inputs[1].with_rank::<1>()?;
            let items = inputs[1].elements()?.iter().map(|&index| array.read(context, index));
            let items = items.collect::<Result<Vec<_>>>()?;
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
        let items: Vec<Tensor> = TensorArray::with(&inputs[0], |array| {
            same_type(array.dtype, dtype)?;
            (0..array.items.len() as i32).map(|index| array.read(context, index)).collect()
        })?;
        require_shape(&items, &row)?;
        let pieces = items.iter().map(|item| Ok((rows_of(item)?.0, Some(item))));
        rows::concat(context, dtype, &row, &pieces.collect::<Result<Vec<_>>>()?)
    }))
}

/// A kernel that changes an array by its next two inputs, and passes the flow on.
fn change(apply: fn(&mut TensorArray, &Tensor, &Tensor) -> Result<()>) -> Result<Kernel> {
    Ok(Kernel::new(move |_, inputs| {
        inputs[3].with_rank::<0>()?;
        TensorArray::with(&inputs[0], |array| apply(array, &inputs[1], &inputs[2]))?;
        Ok(inputs.take(3))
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
        let pieces = rows::split(&value.clone().into_private()?, lengths)?;
        let (len, given) = (array.items.len(), pieces.len());
        let fits = given == len || (array.may_grow && given > len);
        ensure!(fits, "cannot split into {given} pieces for a TensorArray of size {len}");
        (0..).zip(pieces).try_for_each(|(index, piece)| array.write(index, piece))
    })
}
