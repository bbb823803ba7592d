//! A kernel's device, and the state that a plugin keeps on it by name.

use std::ffi::c_void;
use std::ptr;

use weir_core::{Opaque, Result, bail};
use weir_op::Device;

use crate::ffi::{Out, OwnedData, Required, Shared, Text, shielded};
use crate::kernels::{DEFAULT_CONTAINER, TF_OpKernelContext, with_call};
use crate::tf_status::TF_Status;

/// A device. Two kernels get the same pointer if they run on the same one.
pub struct TF_Device(#[expect(dead_code, reason = "only its address is used")] Device);

#[derive(Debug)]
struct PluginResource(OwnedData);

impl Opaque for PluginResource {}

/// The resource with this name, which is what `offer` holds if there was none.
fn find(
    ctx: Shared<TF_OpKernelContext>,
    container: Text,
    name: Text,
    offer: &mut Option<PluginResource>,
) -> Result<*mut c_void> {
    let resources = ctx.required("ctx")?.with(|progress| progress.call.context.resources);
    let container = Some(container.required("container_name")?).filter(|it| !it.is_empty());
    let (container, name) =
        (container.unwrap_or(DEFAULT_CONTAINER), name.required("plugin_resource_name")?);
    let create =
        || offer.take().ok_or_else(|| weir_core::error!(NotFound, "there is no resource '{name}'"));
    Ok(resources.handle(container, name, create)?.object::<PluginResource>()?.0.get())
}

/// Returns the device that the kernel runs on.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetDevice(ctx: Shared<TF_OpKernelContext>) -> *mut TF_Device {
    with_call(ctx, None, ptr::null_mut(), |call| {
        Ok(ptr::from_ref(call.context.device).cast_mut().cast())
    })
}

/// Keeps `plugin_resource` until its container is cleared or its device goes, and then passes it to
/// `delete_func`. That happens at once on failure, as for a name that is taken.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CreatePluginResource(
    ctx: Shared<TF_OpKernelContext>,
    container_name: Text,
    plugin_resource_name: Text,
    plugin_resource: *mut c_void,
    delete_func: Option<unsafe extern "C" fn(*mut c_void)>,
    status: Option<&mut TF_Status>,
) {
    let mut offer = Some(PluginResource(OwnedData::of_kernel(plugin_resource, delete_func)));
    shielded(status, (), || {
        find(ctx, container_name, plugin_resource_name, &mut offer)?;
        if offer.is_some() {
            bail!(
                AlreadyExists,
                "there is a resource '{}' already",
                plugin_resource_name.required("")?
            );
        }
        Ok(())
    });
}

/// Writes the resource with this name, or null on failure. If there is none, `create_func` makes one from
/// `create_func_args`. Of two that are made at once, one goes to `delete_func`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_LookupOrCreatePluginResource(
    ctx: Shared<TF_OpKernelContext>,
    container_name: Text,
    plugin_resource_name: Text,
    result_plugin_resource: Out<*mut c_void>,
    create_func: Option<unsafe extern "C" fn(*mut c_void) -> *mut c_void>,
    create_func_args: *mut c_void,
    delete_func: Option<unsafe extern "C" fn(*mut c_void)>,
    status: Option<&mut TF_Status>,
) {
    shielded(status, (), || {
        result_plugin_resource.set(ptr::null_mut())?;
        let found = match find(ctx, container_name, plugin_resource_name, &mut None) {
            Err(cause) if cause.code() == weir_core::Code::NotFound => {
                // SAFETY: The plugin gets its own argument.
                let made = unsafe { create_func.required("create_func")?(create_func_args) };
                let mut offer = Some(PluginResource(OwnedData::of_kernel(made, delete_func)));
                find(ctx, container_name, plugin_resource_name, &mut offer)
            }
            found => found,
        };
        result_plugin_resource.set(found?)
    });
}
