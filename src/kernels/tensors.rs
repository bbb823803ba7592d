//! The inputs, outputs and temporaries of a call. An index that is out of range gives TF_OUT_OF_RANGE.

use std::ffi::{c_int, c_void};

use weir_core::{DType, Result, ensure};

use super::context::{Progress, TF_OpKernelContext, with_call};
use crate::ffi::{Out, Required, Shared, Text, array, catch, count};
use crate::tf_datatype::{TF_DataType, port_type};
use crate::tf_status::TF_Status;
use crate::tf_tensor::{TF_Tensor, read_dims};

/// cbindgen:ignore
#[repr(C)]
pub struct TF_AllocatorAttributes {
    struct_size: usize,
    on_host: u8,
}

/// The result of TF_InputRange. The caller sets `status`, and reads the rest.
#[repr(C)]
pub struct TF_InputRange_Args {
    pub struct_size: usize,
    pub r#priv: *mut c_void,
    pub start: c_int,
    /// One past the last.
    pub stop: c_int,
    pub status: *mut TF_Status,
}

#[inline]
fn give_tensor(
    ctx: Shared<TF_OpKernelContext>,
    status: Option<&mut TF_Status>,
    body: impl FnOnce(&mut Progress) -> Result<Box<TF_Tensor>>,
) -> Option<Box<TF_Tensor>> {
    catch(status, None, || ctx.required("ctx")?.with(body).map(Some))
}

/// Returns the number of input tensors.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NumInputs(ctx: Shared<TF_OpKernelContext>) -> c_int {
    with_call(ctx, None, 0, |call| Ok(count(call.site.node.inputs().len())))
}

/// Returns the number of output tensors.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NumOutputs(ctx: Shared<TF_OpKernelContext>) -> c_int {
    with_call(ctx, None, 0, |call| Ok(count(call.site.node.outputs().len())))
}

/// Returns the type of an input, plus 100 for a reference, or 0 if there is no such input.
#[unsafe(no_mangle)]
pub extern "C" fn TF_InputDatatype(ctx: Shared<TF_OpKernelContext>, index: c_int) -> TF_DataType {
    with_call(ctx, None, 0, |call| Ok(port_type(call.input_port(index)?.1)))
}

/// Like TF_InputDatatype, for an output.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ExpectedOutputDataType(
    ctx: Shared<TF_OpKernelContext>,
    i: c_int,
) -> TF_DataType {
    with_call(ctx, None, 0, |call| Ok(port_type(call.output_port(i)?.1)))
}

/// Says whether an input is a string or a resource, or TF_KernelBuilder_HostMemory has named it.
#[unsafe(no_mangle)]
pub extern "C" fn TF_IsHostMemoryInput(
    ctx: Shared<TF_OpKernelContext>,
    i: c_int,
    status: Option<&mut TF_Status>,
) -> bool {
    with_call(ctx, status, false, |call| {
        Ok(call.is_on_host(&call.site.node.signature().inputs, call.input_port(i)?))
    })
}

/// Like TF_IsHostMemoryInput, for an output.
#[unsafe(no_mangle)]
pub extern "C" fn TF_IsHostMemoryOutput(
    ctx: Shared<TF_OpKernelContext>,
    i: c_int,
    status: Option<&mut TF_Status>,
) -> bool {
    with_call(ctx, status, false, |call| {
        Ok(call.is_on_host(&call.site.node.signature().outputs, call.output_port(i)?))
    })
}

/// Finds the indices of the input argument with this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_InputRange(
    ctx: Shared<TF_OpKernelContext>,
    name: Text,
    args: Option<&mut TF_InputRange_Args>,
) {
    let Some(args) = args else { return };
    // SAFETY: The plugin promises a status or null.
    let status = unsafe { args.status.as_mut() };
    (args.start, args.stop) = with_call(ctx, status, (-1, -1), |call| {
        call.input_range(name.required("name")?).map(|range| (count(range.start), count(range.end)))
    });
}

/// Writes a handle to an input, whose elements must not be changed.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetInput(
    ctx: Shared<TF_OpKernelContext>,
    i: c_int,
    tensor: Out<Option<Box<TF_Tensor>>>,
    status: Option<&mut TF_Status>,
) {
    with_call(ctx, status, (), |call| tensor.set(Some(TF_Tensor::lend(call.input(i)?)?)));
}

/// Makes `tensor` an output. It stays the caller's to delete.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetOutput(
    ctx: Shared<TF_OpKernelContext>,
    i: c_int,
    tensor: Option<&TF_Tensor>,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        ctx.required("ctx")?.with(|progress| {
            progress.call.output_port(i)?;
            progress.set_output(i, tensor.required("tensor")?.shared_value()?)
        })
    });
}

/// Returns a handle to an output that has been set or allocated, or null.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetMutableOutput(
    ctx: Shared<TF_OpKernelContext>,
    i: c_int,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Tensor>> {
    give_tensor(ctx, status, |progress| progress.lend_output(i, progress.call.output(i)?.clone()))
}

/// Makes a new tensor an output, and returns a handle through which to fill it, or null. As in
/// TensorFlow, the type is that of the output, whatever `dtype` and `len` say.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AllocateOutput(
    context: Shared<TF_OpKernelContext>,
    index: c_int,
    dtype: TF_DataType,
    dims: *const i64,
    num_dims: c_int,
    len: usize,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Tensor>> {
    let _ = (dtype, len);
    give_tensor(context, status, |progress| {
        // SAFETY: The plugin promises `num_dims` sizes.
        progress.allocate_output(index, &unsafe { read_dims(dims, num_dims) }?)
    })
}

/// Like TF_AllocateOutput, but takes over the memory of the first candidate that has the right type and
/// size, and that nothing else can see, not even a handle from TF_GetInput. Writes its index, or -1, to
/// `forwarded_input`, which may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_ForwardInputOrAllocateOutput(
    context: Shared<TF_OpKernelContext>,
    candidate_input_indices: *const c_int,
    num_candidate_input_indices: c_int,
    output_index: c_int,
    output_dims: *const i64,
    output_num_dims: c_int,
    forwarded_input: Out<c_int>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Tensor>> {
    give_tensor(context, status, |progress| {
        // SAFETY: The plugin promises as many elements as each count says.
        let (candidates, dims) = unsafe {
            let candidates =
                array(candidate_input_indices, num_candidate_input_indices, "the candidates")?;
            (candidates, read_dims(output_dims, output_num_dims)?)
        };
        let forwarded = progress.call.forward(candidates, output_index, &dims)?;
        _ = forwarded_input.set(forwarded.unwrap_or(-1));
        match forwarded {
            Some(_) => TF_Tensor::lend(progress.call.output(output_index)?),
            None => progress.allocate_output(output_index, &dims),
        }
    })
}

/// Returns a tensor for the kernel's own use, or null. It lies in the host's memory, whatever
/// `alloc_attrs` says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AllocateTemp(
    context: Shared<TF_OpKernelContext>,
    dtype: TF_DataType,
    dims: *const i64,
    num_dims: c_int,
    alloc_attrs: Shared<TF_AllocatorAttributes>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Tensor>> {
    give_tensor(context, status, |progress| {
        ensure!(
            alloc_attrs.get().is_none_or(|it| it.struct_size > 0),
            "struct_size must be TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE, not 0"
        );
        // SAFETY: The plugin promises `num_dims` sizes.
        let dims = unsafe { read_dims(dims, num_dims) }?;
        TF_Tensor::lend(&progress.call.context.allocate(DType::from_number(dtype)?, &dims)?)
    })
}
