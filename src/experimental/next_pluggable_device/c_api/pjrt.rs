//! The clients of PJRT plugins, and their buffers in tensors.

use std::any::Any;
use std::ffi::{c_int, c_void as PJRT_Buffer, c_void as PJRT_Client};
use std::ptr;
use std::sync::Arc;

use weir_core::{Tensor, ensure, error};
use weir_pjrt::{Buffer, NamedValue as PJRT_NamedValue};
use weir_xla::plugins;

use crate::ffi::{Required, Shared, Text, array, barrier};
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// Gives a plugin that is loaded a new client, which sessions and contexts use if they are made
/// afterwards. `device_type` is the plugin's name or the type of its devices, in either case.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CreateAndSetPjRtCApiClient(
    device_type: Text,
    status: Option<&mut TF_Status>,
    create_options: *mut PJRT_NamedValue,
    num_options: c_int,
) {
    barrier(status, (), || {
        // SAFETY: The host promises `num_options` options.
        let options = unsafe { array(create_options, num_options, "create_options") }?;
        plugins::create_client(device_type.required("device_type")?, options)
    });
}

/// Leaves a plugin without a client, and so without devices in later sessions and contexts. The old
/// client stays alive for its buffers.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ResetPjRtCClient(device_type: Text, status: Option<&mut TF_Status>) {
    barrier(status, (), || plugins::reset_client(device_type.required("device_type")?));
}

/// Returns a plugin's newest client, which is never destroyed, or null on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetPjRtCClient(
    device_type: Text,
    status: Option<&mut TF_Status>,
) -> *mut PJRT_Client {
    barrier(status, ptr::null_mut(), || {
        Ok(plugins::client(device_type.required("device_type")?)?.as_ptr())
    })
}

/// Returns the buffer that holds a tensor's elements, which the tensor still owns. Fails with
/// TF_INTERNAL if they are on the host.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetPjRtCBuffer(
    c_tensor: Shared<TF_Tensor>,
    status: Option<&mut TF_Status>,
) -> *mut PJRT_Buffer {
    barrier(status, ptr::null_mut(), || {
        let memory = c_tensor.required("c_tensor")?.lent_value().and_then(Tensor::device_memory);
        let buffer = memory.and_then(|memory| (&**memory as &dyn Any).downcast_ref::<Buffer>());
        buffer.map(Buffer::as_ptr).ok_or_else(|| error!(Internal, "the tensor has no PJRT buffer"))
    })
}

/// Makes a buffer of the device type's newest client the elements of a tensor of the same type and
/// shape. The tensor owns it if this succeeds, and has no TF_TensorData from then on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_CreatePjRtBuffer(
    c_tensor: Option<&mut TF_Tensor>,
    c_buffer: *mut PJRT_Buffer,
    device_type: Text,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let client = plugins::client(device_type.required("device_type")?)?;
        let tensor = c_tensor.required("c_tensor")?;
        ensure!(!c_buffer.is_null(), "c_buffer is null");
        let old = tensor.value()?;
        // SAFETY: The host promises a buffer of this plugin, and gives it up.
        let buffer = unsafe { Buffer::adopt(client, c_buffer, old.dtype(), old.dims()) }?;
        tensor.leave_on_device(Tensor::on_device(old.dtype(), old.dims(), Arc::new(buffer))?);
        Ok(())
    });
}
