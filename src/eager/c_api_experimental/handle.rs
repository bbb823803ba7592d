//! The memory and the device behind a handle.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use weir_core::{Bytes, DType, Tensor, ensure};

use super::custom_handle::data_of;
use crate::eager::c_api::context::with_context;
use crate::eager::c_api::handle::{read_handles, with_handle};
use crate::eager::c_api::{TFE_Context, TFE_TensorHandle};
use crate::ffi::{Counted, HostMemory, HostTensor, Shared, Text, count, shielded};
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;
use crate::tf_tensor::{TF_Tensor, read_dims};
use crate::tf_tstring::TF_TString;

/// Returns the address of the handle's numbers, which lasts as long as the handle, or null on
/// failure. For a handle on a custom device, it returns the handle's `data`.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDevicePointer(
    h: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) -> *mut c_void {
    with_handle(h, status, ptr::null_mut(), |handle| {
        if let Some(data) = data_of(handle) {
            return Ok(data);
        }
        ensure!(handle.dtype().is_plain(), "a {} tensor has no plain bytes", handle.dtype());
        Ok(handle.shared_with_host()?.bytes()?.as_ptr().cast_mut().cast())
    })
}

/// Returns the number of bytes that the elements take, or 0 on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDeviceMemorySize(
    h: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) -> usize {
    with_handle(h, status, 0, |handle| {
        let tensor = handle.tensor()?;
        Ok(match tensor.elements::<Bytes>() {
            Ok(strings) => {
                strings.iter().map(|string| size_of::<TF_TString>() + string.len()).sum()
            }
            Err(_) => tensor.len() * tensor.dtype().width(),
        })
    })
}

/// Returns a handle on a CPU over the caller's `len` bytes, or null on failure. Numbers that are
/// aligned to their size are used in place and never written. The deallocator runs exactly once, on
/// a thread of the caller's. Free the handle with TFE_DeleteTensorHandle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_NewTensorHandleFromDeviceMemory(
    ctx: Counted<TFE_Context>,
    device_name: Text,
    dtype: TF_DataType,
    dims: *const i64,
    num_dims: c_int,
    data: *mut c_void,
    len: usize,
    deallocator: Option<unsafe extern "C" fn(data: *mut c_void, len: usize, arg: *mut c_void)>,
    deallocator_arg: *mut c_void,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_TensorHandle> {
    shielded(status, Counted::NULL, || {
        // SAFETY: The host promises `len` bytes until the deallocator runs, and the sizes.
        let (memory, dims) = unsafe {
            (HostMemory::new(data, len, deallocator, deallocator_arg)?, read_dims(dims, num_dims)?)
        };
        let dtype = DType::from_number(dtype)?;
        let is_usable =
            dtype.is_plain() && !data.is_null() && data.addr().is_multiple_of(dtype.width());
        let tensor = match is_usable {
            true => Tensor::from_foreign(dtype, &dims, Box::new(memory))?,
            false => HostTensor::adopt(dtype, dims, memory)?.value()?,
        };
        ctx.required("the context")?
            .handle_on(device_name.optional("device_name")?, tensor)
            .map(Counted::give)
    })
}

/// Returns a tensor of zeros or empty strings, or null on failure. Free it with TF_DeleteTensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_AllocateHostTensor(
    ctx: Counted<TFE_Context>,
    dtype: TF_DataType,
    dims: *const i64,
    num_dims: c_int,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Tensor>> {
    with_context(ctx, status, None, |_| {
        // SAFETY: The host promises `num_dims` sizes.
        let dims = unsafe { read_dims(dims, num_dims) }?;
        TF_Tensor::expose(Tensor::zeros(DType::from_number(dtype)?, &dims)?).map(Some)
    })
}

/// Like TFE_NewTensorHandle.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_NewTensorHandleFromTensor(
    ctx: Counted<TFE_Context>,
    t: Shared<TF_Tensor>,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_TensorHandle> {
    with_context(ctx, status, Counted::NULL, |_| {
        Ok(Counted::give(TFE_TensorHandle::new(t.required("the tensor")?.shared_value()?)))
    })
}

/// Returns one handle for `*num_handles` of one type on different devices, or null on failure. Each
/// node of a function that is given it uses the part on the node's own device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_CreatePackedTensorHandle(
    ctx: Counted<TFE_Context>,
    handles: *mut Counted<TFE_TensorHandle>,
    num_handles: Shared<c_int>,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_TensorHandle> {
    with_context(ctx, status, Counted::NULL, |context| {
        // SAFETY: The host promises `*num_handles` handles.
        let parts = unsafe { read_handles(handles, *num_handles.required("num_handles")?) }?;
        context.pack(&parts).map(Counted::give)
    })
}

/// Returns the type of the handle's device, such as "CPU", or null on failure. The handle owns it.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDeviceType(
    h: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) -> *const c_char {
    with_handle(h, status, ptr::null(), |handle| Ok(handle.origin().kind().as_ptr()))
}

/// Returns the index of the handle's device among those of its type, or -1 on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDeviceID(
    h: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) -> c_int {
    with_handle(h, status, -1, |handle| Ok(count(handle.origin().name.index.unwrap_or(0) as usize)))
}

/// Waits for the op that makes the handle, and gives its outcome.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleGetStatus(
    h: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) {
    with_handle(h, status, (), |handle| handle.wait());
}
