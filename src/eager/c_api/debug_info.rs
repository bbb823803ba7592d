//! How a device lays a tensor out. A CPU adds no padding, so that is the tensor's shape.

use std::ffi::c_int;

use weir_core::Dims;

use super::TFE_TensorHandle;
use super::handle::with_handle;
use crate::ffi::{Counted, Shared, count, nth};
use crate::tf_status::TF_Status;

/// The shape that a tensor has in its device's memory.
pub struct TFE_TensorDebugInfo(Dims);

/// Waits for the tensor and describes it, or returns null. Free the result with
/// TFE_DeleteTensorDebugInfo.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorHandleTensorDebugInfo(
    h: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TFE_TensorDebugInfo>> {
    with_handle(h, status, None, |handle| Ok(Some(Box::new(TFE_TensorDebugInfo(handle.dims()?)))))
}

/// Frees a description.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_DeleteTensorDebugInfo(debug_info: Option<Box<TFE_TensorDebugInfo>>) {
    drop(debug_info);
}

/// Returns the number of dimensions.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorDebugInfoOnDeviceNumDims(
    debug_info: Shared<TFE_TensorDebugInfo>,
) -> c_int {
    debug_info.get().map_or(0, |info| count(info.0.len()))
}

/// Returns the size of one dimension, or -1 if there is no such dimension.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_TensorDebugInfoOnDeviceDim(
    debug_info: Shared<TFE_TensorDebugInfo>,
    dim_index: c_int,
) -> i64 {
    let size = debug_info.get().and_then(|info| nth(&info.0[..], dim_index));
    size.map_or(-1, |&size| size as i64)
}
