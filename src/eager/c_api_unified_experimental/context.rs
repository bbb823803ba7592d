//! Contexts of both kinds, and the functions that tracing gives.

use std::ffi::c_int;
use std::sync::Arc;

use weir_core::{DType, Result, bail, ensure};
use weir_tracing::{Mode, Traced, Tracer};

use super::tensor::{TF_AbstractTensor, TF_OutputList};
use crate::c_api::graph::read_shape;
use crate::eager::c_api::TFE_Context;
use crate::eager::c_api::context::{TFE_ContextOptions, new_context};
use crate::ffi::{Counted, Required, Shared, Text, barrier, catch, shielded};
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;

/// Where ops go: to an eager context, or into a function.
pub struct TF_ExecutionContext(pub(crate) Mode);

/// A function that has been traced.
pub struct TF_AbstractFunction(Traced);

/// A shape. An unknown rank or size is -1.
#[repr(C)]
pub struct TF_Shape {
    pub num_dims: c_int,
    pub dim_sizes: *mut i64,
}

impl TF_ExecutionContext {
    fn tracer(&self) -> Result<&Arc<Tracer>> {
        match &self.0 {
            Mode::Tracing(tracer) => Ok(tracer),
            Mode::Executing(_) => bail!(InvalidArgument, "an eager context traces no function"),
        }
    }
}

impl Drop for TF_ExecutionContext {
    fn drop(&mut self) {
        if let Mode::Executing(context) = &self.0 {
            context.close();
        }
    }
}

/// Accepts "graphdef" and "mlir". Both name the same tracer.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetTracingImplementation(name: Text, status: Option<&mut TF_Status>) {
    catch(status, (), || {
        let name = name.required("name")?;
        ensure!(
            matches!(name, "graphdef" | "mlir"),
            "there is no tracer '{name}' (available: graphdef, mlir)"
        );
        Ok(())
    });
}

/// Returns a context that traces the function of this name, or null on failure. Free it with
/// TF_FinalizeFunction or TF_DeleteExecutionContext.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CreateFunction(
    fn_name: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_ExecutionContext>> {
    shielded(status, None, || {
        let tracer = Tracer::new(fn_name.required("fn_name")?, weir::registry());
        Ok(Some(Box::new(TF_ExecutionContext(Mode::Tracing(tracer)))))
    })
}

/// Returns a context that executes, or null on failure. Free it with TF_DeleteExecutionContext.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewEagerExecutionContext(
    options: Shared<TFE_ContextOptions>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_ExecutionContext>> {
    shielded(status, None, || {
        Ok(Some(Box::new(TF_ExecutionContext(Mode::Executing(new_context(options.get())?)))))
    })
}

/// Frees a context. Its ops and tensors may be freed later.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteExecutionContext(ctx: Option<Box<TF_ExecutionContext>>) {
    shielded(None, (), || ctx.required("ctx").map(drop));
}

/// Returns the eager context inside `ctx`, which the caller does not free, or null on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ExecutionContextGetTFEContext(
    ctx: Shared<TF_ExecutionContext>,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_Context> {
    catch(status, Counted::NULL, || match &ctx.required("ctx")?.0 {
        Mode::Executing(context) => Ok(Counted::lend(context)),
        Mode::Tracing(_) => bail!(InvalidArgument, "a context that traces has no eager context"),
    })
}

/// Returns the function's next parameter, or null on failure. Free it with TF_DeleteAbstractTensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AddFunctionParameter(
    func: Shared<TF_ExecutionContext>,
    dtype: TF_DataType,
    shape: TF_Shape,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_AbstractTensor>> {
    barrier(status, None, || {
        let tracer = func.required("func")?.tracer()?;
        // SAFETY: The host promises `num_dims` sizes.
        let shape = unsafe { read_shape(shape.dim_sizes, shape.num_dims) }?;
        Ok(Some(Box::new(TF_AbstractTensor(
            tracer.add_parameter(DType::from_number(dtype)?, shape)?,
        ))))
    })
}

/// Returns the function with these results, or null on failure. Free it with
/// TF_DeleteAbstractFunction. A context that traces is freed either way, and an eager one is not.
///
/// The function runs all its stateful ops, in the order in which they were traced.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FinalizeFunction(
    ctx: Shared<TF_ExecutionContext>,
    outputs: Shared<TF_OutputList>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_AbstractFunction>> {
    barrier(status, None, || {
        let tracer = ctx.required("ctx")?.tracer()?.clone();
        // SAFETY: The host gives up a context that traces, which `TF_CreateFunction` boxed.
        drop(unsafe { Box::from_raw(ctx.as_ptr().cast_mut()) });
        let traced = tracer.finish(&outputs.required("outputs")?.values()?)?;
        Ok(Some(Box::new(TF_AbstractFunction(traced))))
    })
}

/// Frees a function. Contexts that it was registered with keep it.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteAbstractFunction(func: Option<Box<TF_AbstractFunction>>) {
    drop(func);
}

/// Lets ops of a context of either kind call `func` by its name. The functions that were registered
/// while it was traced come with it.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ExecutionContextRegisterFunction(
    ctx: Shared<TF_ExecutionContext>,
    func: Shared<TF_AbstractFunction>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || ctx.required("ctx")?.0.register(&func.required("func")?.0));
}
