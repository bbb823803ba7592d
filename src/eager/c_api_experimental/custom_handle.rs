//! The handles of devices that the host implements.

use std::any::Any;
use std::ffi::{c_int, c_void};

use weir_core::{DType, MAX_RANK, Result, error};
use weir_eager::CustomTensor;

use crate::eager::c_api::{TFE_Context, TFE_TensorHandle};
use crate::ffi::{Counted, OwnedData, Required, Text, call_host, count, shielded};
use crate::tf_buffer::TF_Buffer;
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;

/// cbindgen:ignore
#[repr(C)]
pub struct TFE_CustomDeviceTensorHandle {
    version: c_int,
    num_dims: Option<unsafe extern "C" fn(*mut c_void, &mut TF_Status) -> c_int>,
    dim: Option<unsafe extern "C" fn(*mut c_void, c_int, &mut TF_Status) -> i64>,
    deallocator: Option<unsafe extern "C" fn(*mut c_void)>,
    summarize: Option<unsafe extern "C" fn(*mut c_void, &mut TF_Status) -> *mut TF_Buffer>,
}

struct HostHandle {
    data: OwnedData,
    methods: TFE_CustomDeviceTensorHandle,
}

impl CustomTensor for HostHandle {
    fn rank(&self) -> Result<usize> {
        let method = self.methods.num_dims.required("a custom handle's num_dims")?;
        // SAFETY: These are the host's own function and data.
        let rank = call_host(|status| unsafe { method(self.data.get(), status) })?;
        let valid = usize::try_from(rank).ok().filter(|&rank| rank <= MAX_RANK);
        valid.ok_or_else(|| error!(InvalidArgument, "a custom handle cannot have rank {rank}"))
    }

    fn dim(&self, axis: usize) -> Result<usize> {
        let method = self.methods.dim.required("a custom handle's dim")?;
        // SAFETY: These are the host's own function and data.
        let size = call_host(|status| unsafe { method(self.data.get(), count(axis), status) })?;
        size.try_into()
            .map_err(|_| error!(InvalidArgument, "a custom handle cannot have size {size}"))
    }
}

/// The `data` of a handle that the host made.
pub(super) fn data_of(handle: &TFE_TensorHandle) -> Option<*mut c_void> {
    let tensor: &dyn Any = handle.custom_tensor()?;
    Some(tensor.downcast_ref::<HostHandle>()?.data.get())
}

/// Returns a handle on a custom device, or null on failure. Its deallocator runs exactly once: when
/// the handle's last user lets it go, or before this fails. Free the handle with
/// TFE_DeleteTensorHandle.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_NewCustomDeviceTensorHandle(
    ctx: Counted<TFE_Context>,
    device_name: Text,
    dtype: TF_DataType,
    data: *mut c_void,
    methods: TFE_CustomDeviceTensorHandle,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_TensorHandle> {
    shielded(status, Counted::NULL, || {
        let data = OwnedData::of_host(data, methods.deallocator);
        let tensor = Box::new(HostHandle { data, methods });
        let (device, dtype) = (device_name.required("device_name")?, DType::from_number(dtype)?);
        ctx.required("the context")?.custom_handle(device, dtype, tensor).map(Counted::give)
    })
}
