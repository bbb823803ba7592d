//! What a kernel may ask about its node and its run. A TF_StringView lasts as long as the kernel, and
//! has no terminator.

use std::ffi::{c_int, c_void};

use weir_core::{Object, bail, ensure};
use weir_graph::GRAPH_VERSION;
use weir_op::Variable;
use weir_proto::{Message, ResourceHandleProto, wire};

use super::{TF_OpKernelContext, TF_StringView, with_call};
use crate::ffi::{Required, Shared};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// cbindgen:ignore
type SP_Stream = *mut c_void;

pub(crate) const DEFAULT_CONTAINER: &str = "localhost";

/// Fails with TF_FAILED_PRECONDITION, as it does on TensorFlow's CPU: only the devices of StreamExecutor
/// plugins have streams.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetStream(
    ctx: Shared<TF_OpKernelContext>,
    status: Option<&mut TF_Status>,
) -> SP_Stream {
    with_call(ctx, status, std::ptr::null_mut(), |call| {
        bail!(FailedPrecondition, "{} has no stream", call.context.device.name)
    })
}

/// Returns a number that tells this run from others.
#[unsafe(no_mangle)]
pub extern "C" fn TF_StepId(ctx: Shared<TF_OpKernelContext>) -> i64 {
    with_call(ctx, None, 0, |call| Ok(call.context.step_id()))
}

/// The same as TF_StepId.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetStepId(ctx: Shared<TF_OpKernelContext>) -> i64 {
    TF_StepId(ctx)
}

/// Returns 0, the outermost frame. Every loop runs as TensorFlow runs a While that it has not lowered,
/// which makes no frames.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetFrameId(_ctx: Shared<TF_OpKernelContext>) -> u64 {
    0
}

/// Returns 0, the only iteration of the frame of TF_GetFrameId.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetIterId(_ctx: Shared<TF_OpKernelContext>) -> i64 {
    0
}

/// Returns the number that ends the device's name.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetDeviceId(ctx: Shared<TF_OpKernelContext>) -> c_int {
    with_call(ctx, None, -1, |call| {
        Ok(call.context.device.name.index.map_or(-1, |index| index as c_int))
    })
}

/// Returns the full name of the device.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetDeviceName(ctx: Shared<TF_OpKernelContext>) -> TF_StringView {
    with_call(ctx, None, "".into(), |call| Ok(call.device_name().into()))
}

/// Returns the GraphDef version that the library writes.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetGraphDefVersion(_ctx: Shared<TF_OpKernelContext>) -> c_int {
    GRAPH_VERSION
}

/// Returns the name of the node.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetOpKernelName(ctx: Shared<TF_OpKernelContext>) -> TF_StringView {
    with_call(ctx, None, "".into(), |call| Ok(call.site.node.name.as_str().into()))
}

/// Returns the name of the container that holds the resources which name none.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetResourceMgrDefaultContainerName(
    _ctx: Shared<TF_OpKernelContext>,
) -> TF_StringView {
    DEFAULT_CONTAINER.into()
}

/// Returns the name of the tensor that an input comes from. It is empty outside graphs, and if there is
/// no such input.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetOpKernelRequestedInput(
    ctx: Shared<TF_OpKernelContext>,
    index: usize,
) -> TF_StringView {
    with_call(ctx, None, "".into(), |call| {
        Ok(call.site.input_names.get(index).map_or("", |name| name).into())
    })
}

/// Gives an empty buffer the encoded FunctionDefLibrary, as it was when the kernel was made.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetSerializedFunctionDefLibrary(
    ctx: Shared<TF_OpKernelContext>,
    serialized_function_def_library: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    with_call(ctx, status, (), |call| {
        let mut encoded = Vec::new();
        call.site
            .library
            .iter()
            .for_each(|it| wire::append_submessage(&mut encoded, 1, it.encoded()));
        serialized_function_def_library.required("the buffer")?.put(&encoded)
    });
}

/// Gives an empty buffer the encoded ConfigProto of the session or context.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetSerializedConfigProto(
    ctx: Shared<TF_OpKernelContext>,
    serialized_config_proto: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    with_call(ctx, status, (), |call| {
        serialized_config_proto.required("the buffer")?.put(&call.context.task.config)
    });
}

/// Gives an empty buffer the encoded ResourceHandleProto of an input: its device, container and name.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetSerializedResourceHandleProto(
    ctx: Shared<TF_OpKernelContext>,
    i: c_int,
    serialized_resource_handle_proto: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    with_call(ctx, status, (), |call| {
        let input = call.input(i)?.clone();
        ensure!(
            input.dtype() == weir_core::DType::Resource && !input.is_empty(),
            "input {i} is no resource"
        );
        let object = &input.cells::<Object>()?[0];
        let unlisted = || (String::new(), object.get().map_or("", Variable::name).into());
        let (container, name) = call.context.resources.name_of(object).unwrap_or_else(unlisted);
        let container = if container.is_empty() { DEFAULT_CONTAINER.into() } else { container };
        let handle = ResourceHandleProto {
            device: call.device_name().into(),
            container,
            name,
            ..Default::default()
        };
        serialized_resource_handle_proto.required("the buffer")?.put(&handle.encode_to_vec())
    });
}
