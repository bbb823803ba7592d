//! A device that runs each eager op on several others at once.
//!
//! ```c
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/eager/c_api.h"
//! #include "tensorflow/c/tf_status.h"
//! ```

use std::ffi::c_int;

use crate::eager::c_api::TFE_Context;
use crate::eager::c_api::context::with_context;
use crate::ffi::{Counted, Text, texts};
use crate::tf_status::TF_Status;

/// Adds a custom device under a full name that no other has, such as
/// "/job:localhost/replica:0/task:0/device:CUSTOM:0". Each component is a CPU of the context, or a
/// custom device that it already has.
///
/// An op that asks for the device runs on every component, each on a thread of its own, and returns
/// when all are done. The first to fail cancels the others. Its inputs must be on the device:
/// TPUReplicatedInput packs one tensor for each component, _EagerConst gives one tensor to all, and
/// TPUReplicatedOutput unpacks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_RegisterParallelDevice(
    ctx: Counted<TFE_Context>,
    device_name: Text,
    component_devices: *const Text,
    num_components: c_int,
    status: Option<&mut TF_Status>,
) {
    with_context(ctx, status, (), |context| {
        // SAFETY: The host promises `num_components` names.
        let names = unsafe { texts(component_devices, num_components, "component_devices") }?;
        weir_parallel::register(context, device_name.required("device_name")?, &names)
    });
}
