//! Describing and registering a kernel.

use std::ffi::{c_int, c_void};

use weir_core::{DType, Result, ensure, error};
use weir_graph::Attr;
use weir_plugins::register_kernel;
use weir_proto::kernel_def::AttrConstraint;
use weir_proto::{KernelDef, Message};

use super::context::TF_AsyncOpKernelDoneCallback;
use super::instance::{Compute, Functions};
use super::{TF_OpKernelConstruction, TF_OpKernelContext};
use crate::ffi::{Required, Text, barrier, catch};
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;

/// A kernel that is being described.
pub struct TF_KernelBuilder {
    def: KernelDef,
    functions: Functions,
}

fn builder(
    op_name: Text,
    device_name: Text,
    functions: Option<Functions>,
) -> Option<Box<TF_KernelBuilder>> {
    catch(None, None, || {
        let (op, device_type) =
            (op_name.required("op_name")?.into(), device_name.required("device_name")?.into());
        let def = KernelDef { op, device_type, ..Default::default() };
        Ok(Some(Box::new(TF_KernelBuilder {
            def,
            functions: functions.required("the compute function")?,
        })))
    })
}

fn amend(
    builder: Option<&mut TF_KernelBuilder>,
    status: Option<&mut TF_Status>,
    change: impl FnOnce(&mut KernelDef) -> Result<()>,
) {
    catch(status, (), || change(&mut builder.required("kernel_builder")?.def));
}

/// Returns a builder for a kernel on devices of one type, such as `CPU`, or null if a name or
/// `compute_func` is null. Register it or delete it.
///
/// `create_func` makes the state of one instance, which the other two receive. It and `delete_func`
/// may be null. Several threads may call `compute_func` of one instance at once.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewKernelBuilder(
    op_name: Text,
    device_name: Text,
    create_func: Option<unsafe extern "C" fn(*mut TF_OpKernelConstruction) -> *mut c_void>,
    compute_func: Option<unsafe extern "C" fn(*mut c_void, *mut TF_OpKernelContext)>,
    delete_func: Option<unsafe extern "C" fn(*mut c_void)>,
) -> Option<Box<TF_KernelBuilder>> {
    let functions = |compute| Functions {
        create: create_func,
        compute: Compute::Sync(compute),
        delete: delete_func,
    };
    builder(op_name, device_name, compute_func.map(functions))
}

/// Like TF_NewKernelBuilder, for a kernel whose call lasts until any thread passes `done` to
/// TF_RunAsyncOpKernelDoneCallback. Other nodes run meanwhile.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewAsyncKernelBuilder(
    op_name: Text,
    device_name: Text,
    create_func: Option<unsafe extern "C" fn(*mut TF_OpKernelConstruction) -> *mut c_void>,
    compute_async_func: Option<
        unsafe extern "C" fn(
            *mut c_void,
            *mut TF_OpKernelContext,
            done: *mut TF_AsyncOpKernelDoneCallback,
        ),
    >,
    delete_func: Option<unsafe extern "C" fn(*mut c_void)>,
) -> Option<Box<TF_KernelBuilder>> {
    let functions = |compute| Functions {
        create: create_func,
        compute: Compute::Async(compute),
        delete: delete_func,
    };
    builder(op_name, device_name, compute_async_func.map(functions))
}

/// Limits the kernel to nodes whose attribute holds this type.
#[unsafe(no_mangle)]
pub extern "C" fn TF_KernelBuilder_TypeConstraint(
    kernel_builder: Option<&mut TF_KernelBuilder>,
    attr_name: Text,
    r#type: TF_DataType,
    status: Option<&mut TF_Status>,
) {
    amend(kernel_builder, status, |def| {
        let dtype = DType::from_number(r#type).ok().filter(|&dtype| dtype != DType::Invalid);
        let dtype = dtype.ok_or_else(|| error!(Unimplemented, "Unexpected type {}", r#type))?;
        let allowed_values = Some(Attr::List(vec![Attr::Type(dtype)]).to_proto());
        def.constraint
            .push(AttrConstraint { name: attr_name.required("attr_name")?.into(), allowed_values });
        Ok(())
    });
}

/// Says that an argument lies in the host's memory even if the device has its own.
#[unsafe(no_mangle)]
pub extern "C" fn TF_KernelBuilder_HostMemory(
    kernel_builder: Option<&mut TF_KernelBuilder>,
    arg_name: Text,
) {
    amend(kernel_builder, None, |def| {
        arg_name.required("arg_name").map(|it| def.host_memory_arg.push(it.into()))
    });
}

/// Of the kernels that suit a node, the one with the highest priority runs, and among equals the one
/// that was registered last. It is 0 by default, and for the library's own.
#[unsafe(no_mangle)]
pub extern "C" fn TF_KernelBuilder_Priority(
    kernel_builder: Option<&mut TF_KernelBuilder>,
    priority_number: c_int,
) {
    if let Some(builder) = kernel_builder {
        builder.def.priority = priority_number;
    }
}

/// Limits the kernel to nodes whose attribute `_kernel` is this label.
#[unsafe(no_mangle)]
pub extern "C" fn TF_KernelBuilder_Label(
    kernel_builder: Option<&mut TF_KernelBuilder>,
    label: Text,
) {
    amend(kernel_builder, None, |def| label.required("label").map(|it| def.label = it.into()));
}

/// Registers the kernel for the rest of the process, and frees the builder whatever happens. Its op may
/// be registered later. Nodes that have a kernel already keep it.
#[unsafe(no_mangle)]
pub extern "C" fn TF_RegisterKernelBuilder(
    kernel_name: Text,
    builder: Option<Box<TF_KernelBuilder>>,
    status: Option<&mut TF_Status>,
) {
    register(None, kernel_name, builder, status);
}

/// Like TF_RegisterKernelBuilder, with an encoded KernelDef in place of all that the builder says but
/// its functions. The encoding ends at its first zero byte, and may be null.
#[unsafe(no_mangle)]
pub extern "C" fn TF_RegisterKernelBuilderWithKernelDef(
    serialized_kernel_def: Text,
    name: Text,
    builder: Option<Box<TF_KernelBuilder>>,
    status: Option<&mut TF_Status>,
) {
    register(serialized_kernel_def.get().map(|def| def.to_bytes()), name, builder, status);
}

fn register(
    encoded: Option<&[u8]>,
    name: Text,
    builder: Option<Box<TF_KernelBuilder>>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let TF_KernelBuilder { def, functions } = *builder.required("builder")?;
        let name = name.optional("the kernel's name")?;
        let def = encoded.map_or(Ok(def), KernelDef::decode);
        let def = def.map_err(|cause| {
            error!(InvalidArgument, "the KernelDef of '{name}' is malformed: {cause}")
        })?;
        let is_built_in = weir::built_in_ops().any(|op| op == def.op);
        ensure!(
            !is_built_in || def.device_type != "CPU",
            "{} is part of the runtime, and takes no kernel",
            def.op
        );
        register_kernel(weir::registry(), def, Box::new(functions))
    });
}

/// Frees a builder that has not been registered.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteKernelBuilder(builder: Option<Box<TF_KernelBuilder>>) {
    drop(builder);
}
