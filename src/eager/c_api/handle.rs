//! Tensor handles. A function that needs a pending handle's shape or elements waits for them, and
//! gives the error of the op that failed to make them.

use std::ffi::{c_char, c_int};
use std::ptr;
use std::sync::Arc;

use weir_core::{Result, element_count, error};

use super::{TFE_Context, TFE_TensorHandle};
use crate::ffi::{Counted, Required, Text, array, count, releasing, shielded};
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// Runs the body of an export that takes a handle.
#[inline]
pub(crate) fn with_handle<T>(
    h: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
    fallback: T,
    body: impl FnOnce(&Arc<TFE_TensorHandle>) -> Result<T>,
) -> T {
    shielded(status, fallback, || {
        body(&*h.get().ok_or_else(|| error!(InvalidArgument, "Invalid handle"))?)
    })
}

/// # Safety
/// `handles` is null or has `count` elements.
#[inline]
pub(crate) unsafe fn read_handles(
    handles: *const Counted<TFE_TensorHandle>,
    count: c_int,
) -> Result<weir_eager::Handles> {
    // SAFETY: The caller promises the elements.
    unsafe { array(handles, count, "the list of handles") }?
        .iter()
        .map(|handle| handle.share("a handle"))
        .collect()
}

/// Returns a handle on the first CPU, or null on failure. Free it with TFE_DeleteTensorHandle.
///
/// It shares the numbers of `t`, which the caller may free at once. Strings are copied.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_NewTensorHandle(
    t: Option<&TF_Tensor>,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_TensorHandle> {
    shielded(status, Counted::NULL, || {
        Ok(Counted::give(TFE_TensorHandle::new(t.required("the tensor")?.shared_value()?)))
    })
}

/// Frees a handle. Ops that were given it keep what they need.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_DeleteTensorHandle(h: Counted<TFE_TensorHandle>) {
    // SAFETY: The host gives back the count that it was given.
    if let Some(handle) = unsafe { h.take() }.and_then(TFE_TensorHandle::offer_for_reuse) {
        releasing(None, (), || {
            drop(handle);
            Ok(())
        });
    }
}

/// Returns the type of the elements.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDataType(h: Counted<TFE_TensorHandle>) -> TF_DataType {
    h.get().map_or(0, |handle| handle.dtype() as TF_DataType)
}

/// Returns the number of dimensions, or -1 on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleNumDims(
    h: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) -> c_int {
    with_handle(h, status, -1, |handle| handle.rank().map(count))
}

/// Returns the product of the dimensions, or -1 on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleNumElements(
    h: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) -> i64 {
    with_handle(h, status, -1, |handle| Ok(element_count(&handle.dims()?)? as i64))
}

/// Returns the size of one dimension, or -1 on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDim(
    h: Counted<TFE_TensorHandle>,
    dim_index: c_int,
    status: Option<&mut TF_Status>,
) -> i64 {
    with_handle(h, status, -1, |handle| {
        let negative = |_| error!(InvalidArgument, "there is no dimension {dim_index}");
        Ok(handle.dim(dim_index.try_into().map_err(negative)?)? as i64)
    })
}

/// Returns the device of the op that made the handle, or null on failure. The handle owns the text.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleDeviceName(
    h: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) -> *const c_char {
    with_handle(h, status, ptr::null(), |handle| Ok(handle.origin().text().as_ptr()))
}

/// Returns the device that holds the elements, or null on failure. The handle owns the text.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleBackingDeviceName(
    h: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) -> *const c_char {
    with_handle(h, status, ptr::null(), |handle| Ok(handle.location().text().as_ptr()))
}

/// Returns another handle to the same tensor, or null on failure. Free both.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleCopySharingTensor(
    h: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_TensorHandle> {
    with_handle(h, status, Counted::NULL, |handle| Ok(Counted::give(handle.clone())))
}

/// Returns the value, or null on failure. Free it with TF_DeleteTensor. It shares the handle's
/// numbers, so do not write to them.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleResolve(
    h: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Tensor>> {
    with_handle(h, status, None, |handle| {
        TF_Tensor::share(handle.on_cpu()?.shared_with_host()?).map(Some)
    })
}

/// Returns a handle to the same value on another device, or null on failure. Free it with
/// TFE_DeleteTensorHandle.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleCopyToDevice(
    h: Counted<TFE_TensorHandle>,
    ctx: Counted<TFE_Context>,
    device_name: Text,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_TensorHandle> {
    with_handle(h, status, Counted::NULL, |handle| {
        let (context, device) =
            (ctx.required("the context")?, device_name.optional("device_name")?);
        weir_tracing::copy(&context, handle, device).map(Counted::give)
    })
}
