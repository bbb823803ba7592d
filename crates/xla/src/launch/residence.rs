//! Getting tensors to a device.

use std::any::Any;
use std::sync::Arc;

use weir_core::{Result, Tensor};
use weir_pjrt::{Buffer, Device};

/// The elements on `device`. A copy that had to be made lasts for as long as they are unchanged, so
/// that weights go there once.
pub fn resident(tensor: &Tensor, device: Device) -> Result<Arc<Buffer>> {
    let held = tensor.device_memory().map(|memory| memory.clone() as Arc<dyn Any + Send + Sync>);
    match held.and_then(|memory| memory.downcast::<Buffer>().ok()) {
        Some(buffer) if buffer.device() == device => Ok(buffer),
        _ => tensor.derived(device, || device.upload(tensor)),
    }
}

/// The same elements, held by `device`.
pub fn moved(tensor: Tensor, device: Device) -> Result<Tensor> {
    Tensor::on_device(tensor.dtype(), tensor.dims(), resident(&tensor, device)?)
}
