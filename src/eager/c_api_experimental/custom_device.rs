//! Devices that the host implements.

use std::ffi::{c_char, c_int, c_void};
use std::sync::Arc;

use weir_core::{Result, bail, ensure, error};
use weir_eager::{Context, CustomDevice, Handle, Handles, Operation};

use crate::eager::c_api::TFE_Context;
use crate::eager::c_api::context::with_context;
use crate::ffi::{Counted, OwnedData, Required, Text, c_string, call_host, count, shielded};
use crate::tf_status::TF_Status;

/// The most room for outputs that a device is offered. No op has as many.
const MAX_OUTPUTS: usize = 1 << 20;

/// cbindgen:ignore
#[repr(C)]
pub struct TFE_CustomDevice {
    version: c_int,
    copy_to: Option<
        unsafe extern "C" fn(
            Counted<Context>,
            Counted<Handle>,
            &mut TF_Status,
            *mut c_void,
        ) -> Counted<Handle>,
    >,
    copy_from: Option<CopyFrom>,
    execute: Option<
        unsafe extern "C" fn(
            &Operation,
            &mut c_int,
            *mut Counted<Handle>,
            &mut TF_Status,
            *mut c_void,
        ),
    >,
    delete: Option<unsafe extern "C" fn(*mut c_void)>,
    pack: Option<Pack>,
    shall_pin: Option<unsafe extern "C" fn(&Operation, &mut TF_Status) -> bool>,
}

/// cbindgen:ignore
type CopyFrom = unsafe extern "C" fn(
    Counted<Context>,
    Counted<Handle>,
    *const c_char,
    &mut TF_Status,
    *mut c_void,
) -> Counted<Handle>;

/// cbindgen:ignore
type Pack = unsafe extern "C" fn(
    Counted<Context>,
    *mut Counted<Handle>,
    c_int,
    &mut TF_Status,
    *mut c_void,
) -> Counted<Handle>;

struct HostDevice {
    callbacks: TFE_CustomDevice,
    info: OwnedData,
}

/// # Safety
/// `handle` is null, or the host gives it up.
unsafe fn received(handle: Counted<Handle>) -> Result<Arc<Handle>> {
    // SAFETY: The caller promises that.
    unsafe { handle.take() }
        .ok_or_else(|| error!(Internal, "a custom device gave neither a handle nor an error"))
}

impl CustomDevice for HostDevice {
    fn copy_to(&self, context: &Arc<Context>, handle: &Arc<Handle>) -> Result<Arc<Handle>> {
        let copy = self.callbacks.copy_to.required("copy_tensor_to_device")?;
        let (context, handle) = (Counted::lend(context), Counted::lend(handle));
        // SAFETY: The host's function gets live arguments, and gives up its result.
        unsafe { received(call_host(|status| copy(context, handle, status, self.info.get()))?) }
    }

    fn copy_from(
        &self,
        context: &Arc<Context>,
        handle: &Arc<Handle>,
        target: &str,
    ) -> Result<Arc<Handle>> {
        let copy = self.callbacks.copy_from.required("copy_tensor_from_device")?;
        let (context, handle, target) =
            (Counted::lend(context), Counted::lend(handle), c_string(target));
        // SAFETY: The host's function gets live arguments, and gives up its result.
        unsafe {
            received(call_host(|status| {
                copy(context, handle, target.as_ptr(), status, self.info.get())
            })?)
        }
    }

    fn execute(&self, op: &Operation, room: usize) -> Result<Handles> {
        let execute = self.callbacks.execute.required("execute")?;
        let mut outputs: Vec<_> = (0..room.min(MAX_OUTPUTS)).map(|_| Counted::NULL).collect();
        let mut filled = count(outputs.len());
        // SAFETY: The host's function gets live arguments, and room for `filled` handles.
        call_host(|status| unsafe {
            execute(op, &mut filled, outputs.as_mut_ptr(), status, self.info.get())
        })?;
        if !(0..=count(outputs.len())).contains(&filled) {
            bail!(Internal, "a custom device gave {filled} outputs, with room for {room}");
        }
        // SAFETY: The host gives up the handles that it wrote. All are taken, even if one is null.
        let outputs: Vec<_> =
            outputs.drain(..filled as usize).map(|output| unsafe { received(output) }).collect();
        outputs.into_iter().collect()
    }

    fn pack(&self, context: &Arc<Context>, parts: &[Arc<Handle>]) -> Result<Arc<Handle>> {
        let Some(pack) = self.callbacks.pack else {
            bail!(Unimplemented, "this custom device does not support packing");
        };
        let mut parts: Vec<_> = parts.iter().map(Counted::lend).collect();
        let (context, start, len) =
            (Counted::lend(context), parts.as_mut_ptr(), count(parts.len()));
        // SAFETY: The host's function gets live arguments, and gives up its result.
        unsafe { received(call_host(|status| pack(context, start, len, status, self.info.get()))?) }
    }

    fn claims(&self, op: &Operation) -> Option<bool> {
        let decide = self.callbacks.shall_pin?;
        // SAFETY: The host's function gets live arguments.
        call_host(|status| unsafe { decide(op, status) }).ok()
    }
}

/// Adds a device under a full name that no other has, such as
/// "/job:localhost/replica:0/task:0/device:CUSTOM:0".
///
/// It gets the ops that ask for it, those whose first resource input is on it, and those with an
/// input on it that ask for no device. The nodes inside a function cannot ask for it.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_RegisterCustomDevice(
    ctx: Counted<TFE_Context>,
    device: TFE_CustomDevice,
    device_name: Text,
    device_info: *mut c_void,
    status: Option<&mut TF_Status>,
) {
    shielded(status, (), || {
        let info = OwnedData::of_host(device_info, device.delete);
        let device = Box::new(HostDevice { callbacks: device, info });
        ensure!(device.callbacks.execute.is_some(), "a custom device needs an execute function");
        ctx.required("the context")?.add_custom_device(device_name.required("device_name")?, device)
    });
}

/// Returns whether this is the full name of a custom device.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_IsCustomDevice(ctx: Counted<TFE_Context>, device_name: Text) -> bool {
    with_context(ctx, None, false, |context| {
        Ok(context.is_custom_device(device_name.required("device_name")?))
    })
}
