//! Shape inference, scalars and collectives for eager execution.

use std::ffi::c_void;
use std::sync::Arc;
use std::{iter, ptr};

use weir_core::{DType, Dims, Result};
use weir_graph::{Fact, Handle};

use super::shape_list::{TF_ShapeAndType, TF_ShapeAndTypeList};
use crate::eager::c_api::context::with_context;
use crate::eager::c_api::{TFE_Context, TFE_Op, TFE_TensorHandle};
use crate::ffi::{
    Counted, HostMemory, HostTensor, Out, Required, Shared, array, barrier, fill, shielded,
};
use crate::tf_buffer::calloc;
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// The items of an array that may be null as a whole, and nulls after them.
///
/// # Safety
/// `start` is null or has `len` elements, which last for `'a`.
unsafe fn optional<'a, T: 'a>(
    start: *const Shared<T>,
    len: usize,
) -> Result<impl Iterator<Item = Option<&'a T>>> {
    // SAFETY: The caller promises the elements.
    let items: &'a [_] =
        unsafe { array(start, if start.is_null() { 0 } else { len }, "an array") }?;
    Ok(items.iter().map(Shared::get).chain(iter::repeat(None)))
}

fn input_fact(
    item: &TF_ShapeAndType,
    value: Option<&TF_Tensor>,
    held: Option<&TF_ShapeAndTypeList>,
) -> Result<Fact> {
    let mut fact = match value {
        Some(value) => Fact::of(&value.value()?),
        None => item.shape()?.into(),
    };
    let held = held.map_or(Ok(&[][..]), TF_ShapeAndTypeList::items)?;
    let mut held = held.iter().map(|item| Ok((DType::from_number(item.dtype)?, item.shape()?)));
    if let Some((dtype, shape)) = held.next().transpose()? {
        fact.handle = Some(Arc::new(Handle { dtype, shape, others: held.collect::<Result<_>>()? }));
    }
    Ok(fact)
}

/// The tensors inside a resource or variant.
fn held_by(fact: &Fact) -> Result<Box<TF_ShapeAndTypeList>> {
    let all =
        |handle: &Handle| [&[(handle.dtype, handle.shape.clone())], &handle.others[..]].concat();
    TF_ShapeAndTypeList::of(&fact.handle.as_deref().map(all).unwrap_or_default())
}

/// Infers the shapes of the op's outputs from its attributes and from `input_shapes`, whose types do
/// not count. Nor do the inputs that were added to the op. Free the result with
/// TF_DeleteShapeAndTypeList.
///
/// The other arguments may be null, and so may their items. For each input, `input_tensors` has its
/// value and `input_resource_shapes_and_types` the tensors that a resource holds.
/// `output_resource_shapes_and_types` receives the same for each output: free it with
/// TF_DeleteShapeAndTypeListArray. `input_tensor_as_shapes` is not used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_InferShapes(
    op: Shared<TFE_Op>,
    input_shapes: Shared<TF_ShapeAndTypeList>,
    input_tensors: *mut Shared<TF_Tensor>,
    _input_tensor_as_shapes: Shared<TF_ShapeAndTypeList>,
    input_resource_shapes_and_types: *mut Shared<TF_ShapeAndTypeList>,
    output_shapes: Out<Box<TF_ShapeAndTypeList>>,
    output_resource_shapes_and_types: *mut *mut Box<TF_ShapeAndTypeList>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let (op, items) = (op.required("op")?, input_shapes.required("input_shapes")?.items()?);
        // SAFETY: The host promises one element for each input, in each array that it passes.
        let extras = unsafe {
            optional(input_tensors, items.len())?
                .zip(optional(input_resource_shapes_and_types, items.len())?)
        };
        let inputs =
            items.iter().zip(extras).map(|(item, (value, held))| input_fact(item, value, held));
        let inputs = inputs.collect::<Result<_>>()?;
        let facts =
            weir::infer_outputs(op.signature(), op.attrs(), inputs, &op.context().library())?;

        let shapes: Vec<_> =
            facts.iter().map(|fact| (DType::Invalid, fact.shape.clone())).collect();
        output_shapes.set(TF_ShapeAndTypeList::of(&shapes)?)?;
        if !output_resource_shapes_and_types.is_null() {
            let lists: Vec<_> = facts.iter().map(held_by).collect::<Result<_>>()?;
            let start = calloc(lists.len())?;
            // SAFETY: The new array has room for the lists, and the host promises room for its address.
            unsafe {
                fill(start, lists.len(), lists)?;
                output_resource_shapes_and_types.write(start);
            }
        }
        Ok(())
    });
}

/// Returns a handle to a copy of the scalar in the `len` bytes at `data`, or null on failure. Free it
/// with TFE_DeleteTensorHandle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_NewTensorHandleFromScalar(
    data_type: TF_DataType,
    data: *mut c_void,
    len: usize,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_TensorHandle> {
    shielded(status, Counted::NULL, || {
        // SAFETY: The host promises `len` bytes during the call, and the handle gets a copy.
        let memory = unsafe { HostMemory::new(data, len, None, ptr::null_mut()) }?;
        let scalar = HostTensor::adopt(DType::from_number(data_type)?, Dims::new(), memory)?;
        Ok(Counted::give(TFE_TensorHandle::new(scalar.value()?.into_private()?)))
    })
}

/// Fails the context's collective ops with the error in `status`, which stays as it is: those that
/// wait, and all later ones. With TF_OK, it does nothing.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_AbortCollectiveOps(
    ctx: Counted<TFE_Context>,
    status: Option<&mut TF_Status>,
) {
    with_context(ctx, None, (), |context| match status.required("status")?.to_result() {
        Ok(()) => Ok(()),
        Err(cause) => weir::abort_collectives(context.task(), &cause),
    });
}
