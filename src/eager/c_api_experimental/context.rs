//! More settings of a context, and looking into it.

use std::ffi::{c_int, c_uchar};

use weir_cluster::Connection;
use weir_core::error;

use crate::c_api::function::TF_Function;
use crate::eager::c_api::TFE_Context;
use crate::eager::c_api::context::{TFE_ContextOptions, change_context, with_context};
use crate::ffi::{Counted, Required, Text};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// Asks for the TFRT runtime. TFE_NewContext refuses that with TF_UNIMPLEMENTED, as TensorFlow does.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextOptionsSetTfrt(
    options: Option<&mut TFE_ContextOptions>,
    use_tfrt: bool,
) {
    if let Some(options) = options {
        options.wants_tfrt = use_tfrt;
    }
}

/// The same as TFE_ContextEnableRunMetadata.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextEnableGraphCollection(ctx: Counted<TFE_Context>) {
    change_context(ctx, None, |context| context.set_graph_collection(true));
}

/// The same as TFE_ContextDisableRunMetadata.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextDisableGraphCollection(ctx: Counted<TFE_Context>) {
    change_context(ctx, None, |context| context.set_graph_collection(false));
}

/// Returns the number by which a cluster knows the context. A local context has 0.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_GetContextId(ctx: Counted<TFE_Context>) -> u64 {
    with_context(ctx, None, 0, |context| Ok(Connection::of(context).map_or(0, |it| it.id())))
}

/// Gives the job, replica and task of the context's first CPU, as text.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_HostAddressSpace(ctx: Counted<TFE_Context>, buf: Option<&mut TF_Buffer>) {
    with_context(ctx, None, (), |context| {
        let task = context.task().devices()[0].name.task_name();
        buf.required("buf")?.overwrite(task.to_string().as_bytes())
    });
}

/// Gives a function of the context as an encoded FunctionDef.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextGetFunctionDef(
    ctx: Counted<TFE_Context>,
    function_name: Text,
    buf: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    with_context(ctx, status, (), |context| {
        buf.required("buf")?
            .overwrite(context.function(function_name.required("function_name")?)?.encoded())
    });
}

/// Gives the stack traces of a function's nodes as an encoded GraphDebugInfo. It is empty, because
/// the C API attaches none.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextGetGraphDebugInfo(
    ctx: Counted<TFE_Context>,
    function_name: Text,
    buf: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    with_context(ctx, status, (), |context| {
        context.function(function_name.required("function_name")?)?;
        buf.required("buf")?.overwrite(&[])
    });
}

/// Returns a function of the context, or null on failure. Free it with TF_DeleteFunction.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextGetFunction(
    ctx: Counted<TFE_Context>,
    name: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Function>> {
    with_context(ctx, status, None, |context| {
        context.function(name.required("name")?).map(TF_Function::handle)
    })
}

/// Lets an op that asks for a device which the context lacks run on a CPU.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextSetSoftDevicePlacement(
    ctx: Counted<TFE_Context>,
    enable: c_uchar,
    status: Option<&mut TF_Status>,
) {
    change_context(ctx, status, |context| context.set_soft_placement(enable != 0));
}

/// Prints each op's device on standard error.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextSetLogDevicePlacement(
    ctx: Counted<TFE_Context>,
    enable: c_uchar,
    status: Option<&mut TF_Status>,
) {
    change_context(ctx, status, |context| context.set_placement_logging(enable != 0));
}

/// Changes nothing: an op and a function that holds only that op already share their kernel.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextSetRunEagerOpAsFunction(
    ctx: Counted<TFE_Context>,
    enable: c_uchar,
    status: Option<&mut TF_Status>,
) {
    change_context(ctx, status, |_| _ = enable);
}

/// Changes nothing. For XLA, see TF_SetXlaAutoJitMode.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_ContextSetJitCompileRewrite(
    ctx: Counted<TFE_Context>,
    enable: c_uchar,
    status: Option<&mut TF_Status>,
) {
    change_context(ctx, status, |_| _ = enable);
}

/// Gives the names of the ops that TFRT has run. Without TFRT there are none, as in TensorFlow.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_GetExecutedOpNames(
    ctx: Counted<TFE_Context>,
    buf: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    with_context(ctx, status, (), |_| buf.required("buf")?.overwrite(&[]));
}

/// Gives the task that `prefix` names `num_cpus` CPU devices. It must have had no more than one.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_SetLogicalCpuDevices(
    ctx: Counted<TFE_Context>,
    num_cpus: c_int,
    prefix: Text,
    status: Option<&mut TF_Status>,
) {
    with_context(ctx, status, (), |context| {
        let negative = |_| error!(InvalidArgument, "a context cannot have {num_cpus} CPUs");
        context.add_cpus(num_cpus.try_into().map_err(negative)?, prefix.optional("prefix")?)
    });
}
