//! What a shape function calls. A result may be the same handle as an argument.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;

use weir_core::{DType, MAX_RANK, PartialShape, Result, ensure, error};
use weir_graph::{Fact, Node};

use crate::ffi::{Out, Shared, Text, catch};
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;

/// The node that a shape function has been called for. It lasts for that call.
pub struct TF_ShapeInferenceContext<'a> {
    node: &'a Node,
    inputs: &'a [&'a Fact],
    outputs: RefCell<Vec<PartialShape>>,
}

/// Holds a shape, of which the rank or any size may be unknown.
pub struct TF_ShapeHandle(RefCell<PartialShape>);

/// Holds one size, which may be unknown.
pub struct TF_DimensionHandle(Cell<Option<usize>>);

pub fn infer(
    node: &Node,
    inputs: &[&Fact],
    function: impl FnOnce(&mut TF_ShapeInferenceContext, &mut TF_Status),
) -> Result<Vec<PartialShape>> {
    let outputs = vec![PartialShape::UNKNOWN; node.outputs().len()].into();
    let (mut context, mut status) =
        (TF_ShapeInferenceContext { node, inputs, outputs }, TF_Status::default());
    function(&mut context, &mut status);
    status.to_result().map(|()| context.outputs.into_inner())
}

fn holding(shape: PartialShape) -> Option<Box<TF_ShapeHandle>> {
    Some(Box::new(TF_ShapeHandle(shape.into())))
}

fn shape(handle: Shared<TF_ShapeHandle>) -> Result<PartialShape> {
    Ok(handle.required("the shape handle")?.0.borrow().clone())
}

fn give(
    result: Shared<TF_ShapeHandle>,
    status: Option<&mut TF_Status>,
    make: impl FnOnce() -> Result<PartialShape>,
) {
    catch(status, (), || {
        result.required("the handle for the result")?.0.replace(make()?);
        Ok(())
    });
}

fn place(index: c_int, len: usize, what: &str) -> Result<usize> {
    let place = usize::try_from(index).ok().filter(|&place| place < len);
    place.ok_or_else(|| error!(InvalidArgument, "{what} index {index} is out of range"))
}

/// The shape, if its rank is unknown or `fits` the one that is `wanted`.
fn ranked(
    handle: Shared<TF_ShapeHandle>,
    wanted: i64,
    relation: &str,
    fits: fn(&i64, &i64) -> bool,
) -> Result<PartialShape> {
    let shape = shape(handle)?;
    if let Some(rank) = shape.rank() {
        ensure!(
            fits(&(rank as i64), &wanted),
            "Shape must be {relation}rank {wanted} but is rank {rank}"
        );
    }
    Ok(shape)
}

/// Returns a handle with an unknown shape. Free it with TF_DeleteShapeHandle.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewShapeHandle() -> Option<Box<TF_ShapeHandle>> {
    holding(PartialShape::UNKNOWN)
}

/// Returns a handle with the shape of a scalar. Free it with TF_DeleteShapeHandle.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextScalar(
    _ctx: Shared<TF_ShapeInferenceContext>,
) -> Option<Box<TF_ShapeHandle>> {
    holding(PartialShape::scalar())
}

/// Returns a handle with the shape of a vector. A size of -1 is unknown. Free it with
/// TF_DeleteShapeHandle.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextVectorFromSize(
    _ctx: Shared<TF_ShapeInferenceContext>,
    size: usize,
) -> Option<Box<TF_ShapeHandle>> {
    holding(PartialShape::new([isize::try_from(size).is_ok().then_some(size)]))
}

/// Frees a handle.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteShapeHandle(handle: Option<Box<TF_ShapeHandle>>) {
    drop(handle);
}

/// Returns a handle with an unknown size. Free it with TF_DeleteDimensionHandle.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewDimensionHandle() -> Option<Box<TF_DimensionHandle>> {
    Some(Box::new(TF_DimensionHandle(None.into())))
}

/// Frees a handle.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteDimensionHandle(handle: Option<Box<TF_DimensionHandle>>) {
    drop(handle);
}

/// Returns the size, or -1 if it is unknown.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DimensionHandleValue(dim_handle: Shared<TF_DimensionHandle>) -> i64 {
    dim_handle.get().and_then(|dim| dim.0.get()).map_or(-1, |size| size as i64)
}

/// Returns 1 if the size is known, and otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DimensionHandleValueKnown(dim_handle: Shared<TF_DimensionHandle>) -> c_int {
    (TF_DimensionHandleValue(dim_handle) >= 0).into()
}

/// Returns the number of input tensors.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextNumInputs(ctx: Shared<TF_ShapeInferenceContext>) -> i64 {
    ctx.get().map_or(0, |ctx| ctx.inputs.len() as i64)
}

/// Puts the shape of an input into `handle`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextGetInput(
    ctx: Shared<TF_ShapeInferenceContext>,
    i: c_int,
    handle: Shared<TF_ShapeHandle>,
    status: Option<&mut TF_Status>,
) {
    give(handle, status, || {
        let inputs = ctx.required("ctx")?.inputs;
        Ok(inputs[place(i, inputs.len(), "input")?].shape.clone())
    });
}

/// Sets the shape of an output. One that is not set is unknown.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextSetOutput(
    ctx: Shared<TF_ShapeInferenceContext>,
    i: c_int,
    handle: Shared<TF_ShapeHandle>,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        let mut outputs = ctx.required("ctx")?.outputs.borrow_mut();
        let place = place(i, outputs.len(), "output")?;
        shape(handle).map(|shape| outputs[place] = shape)
    });
}

/// Makes the shape of every output unknown.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextSetUnknownShape(
    ctx: Shared<TF_ShapeInferenceContext>,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        ctx.required("ctx").map(|ctx| ctx.outputs.borrow_mut().fill(PartialShape::UNKNOWN))
    });
}

/// Writes a type attribute of the node.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContext_GetAttrType(
    ctx: Shared<TF_ShapeInferenceContext>,
    attr_name: Text,
    val: Out<TF_DataType>,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        let dtype: DType = crate::kernels::attr(ctx.required("ctx")?.node, attr_name)?;
        val.set(dtype as TF_DataType)
    });
}

/// Returns the rank, or -1 if it is unknown.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextRank(
    _ctx: Shared<TF_ShapeInferenceContext>,
    handle: Shared<TF_ShapeHandle>,
) -> i64 {
    shape(handle).ok().and_then(|shape| shape.rank()).map_or(-1, |rank| rank as i64)
}

/// Returns 1 if the rank is known, and otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextRankKnown(
    ctx: Shared<TF_ShapeInferenceContext>,
    handle: Shared<TF_ShapeHandle>,
) -> c_int {
    (TF_ShapeInferenceContextRank(ctx, handle) >= 0).into()
}

/// Puts the shape into `result` if it can have this rank. An unknown rank becomes this one.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextWithRank(
    _ctx: Shared<TF_ShapeInferenceContext>,
    handle: Shared<TF_ShapeHandle>,
    rank: i64,
    result: Shared<TF_ShapeHandle>,
    status: Option<&mut TF_Status>,
) {
    give(result, status, || {
        let shape = ranked(handle, rank, "", i64::eq)?;
        ensure!((0..=MAX_RANK as i64).contains(&rank), "no shape has rank {rank}");
        shape.merge(&PartialShape::of_rank(rank as usize))
    });
}

/// Puts the shape into `result`, unless it is known to have a lower rank.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextWithRankAtLeast(
    _ctx: Shared<TF_ShapeInferenceContext>,
    handle: Shared<TF_ShapeHandle>,
    rank: i64,
    result: Shared<TF_ShapeHandle>,
    status: Option<&mut TF_Status>,
) {
    give(result, status, || ranked(handle, rank, "at least ", i64::ge));
}

/// Puts the shape into `result`, unless it is known to have a higher rank.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextWithRankAtMost(
    _ctx: Shared<TF_ShapeInferenceContext>,
    handle: Shared<TF_ShapeHandle>,
    rank: i64,
    result: Shared<TF_ShapeHandle>,
    status: Option<&mut TF_Status>,
) {
    give(result, status, || ranked(handle, rank, "at most ", i64::le));
}

/// Puts one size of a shape into `result`. A negative `i` counts from the end, and one that is out of
/// range gives an unknown size.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextDim(
    _ctx: Shared<TF_ShapeInferenceContext>,
    shape_handle: Shared<TF_ShapeHandle>,
    i: i64,
    result: Shared<TF_DimensionHandle>,
) {
    catch(None, (), || {
        result.required("result")?.0.set(shape(shape_handle)?.dim(i));
        Ok(())
    });
}

/// Puts the sizes from `start` up to `end` into `result`. A negative bound counts from the end, and one
/// past the end stands for the end.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextSubshape(
    _ctx: Shared<TF_ShapeInferenceContext>,
    shape_handle: Shared<TF_ShapeHandle>,
    start: i64,
    end: i64,
    result: Shared<TF_ShapeHandle>,
    status: Option<&mut TF_Status>,
) {
    give(result, status, || {
        let shape = shape(shape_handle)?;
        let Some(dims) = shape.dims() else { return Ok(shape) };
        let rank = dims.len() as i64;
        let [from, to] =
            [start, end].map(|bound| if bound < 0 { bound + rank } else { bound.min(rank) });
        ensure!(0 <= from && from <= to, "Subshape {start} to {end} is out of bounds for {shape}");
        Ok(PartialShape::new(dims[from as usize..to as usize].iter().copied()))
    });
}

/// Puts the sizes of `first` and then those of `second` into `result`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ShapeInferenceContextConcatenateShapes(
    _ctx: Shared<TF_ShapeInferenceContext>,
    first: Shared<TF_ShapeHandle>,
    second: Shared<TF_ShapeHandle>,
    result: Shared<TF_ShapeHandle>,
    status: Option<&mut TF_Status>,
) {
    give(result, status, || match (shape(first)?, shape(second)?) {
        (first, second) if first.rank().and(second.rank()).is_none() => Ok(PartialShape::UNKNOWN),
        (first, second) => PartialShape::from_signed(first.signed().chain(second.signed())),
    });
}
