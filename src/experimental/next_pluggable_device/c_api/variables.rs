//! Variables among a kernel's inputs. They are locked as kernels_experimental.h says.

use std::ffi::c_int;

use weir_core::{DType, Result, ensure};
use weir_plugins::Call;

use crate::ffi::{Shared, array, catch};
use crate::kernels::{TF_OpKernelContext, with_call};
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// A variable among the inputs of a call. After that call it can only be deleted.
pub struct TF_VariableInfo<'a, 'run> {
    ctx: Shared<TF_OpKernelContext<'a, 'run>>,
    input: c_int,
}

fn with_variable<T>(
    info: Shared<TF_VariableInfo>,
    work: impl FnOnce(&mut Call, c_int) -> Result<T>,
) -> Result<T> {
    let info = info.required("var_info")?;
    info.ctx.required("ctx")?.with(|progress| work(&mut progress.call, info.input))
}

/// Returns the variable of a resource input, or null. Free it with TF_DeleteVariableInfo.
#[unsafe(no_mangle)]
pub extern "C" fn TF_CreateVariableInfoFromContext<'a, 'run>(
    ctx: Shared<TF_OpKernelContext<'a, 'run>>,
    index: c_int,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_VariableInfo<'a, 'run>>> {
    with_call(ctx, status, None, |call| {
        let is_resource =
            call.input_port(index).is_ok_and(|(_, port)| port.dtype == DType::Resource);
        ensure!(is_resource, "input {index} is no resource");
        call.lock(index)?;
        Ok(Some(Box::new(TF_VariableInfo { ctx, input: index })))
    })
}

/// Locks the variables, of which any may come twice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_LockVariableInfos(
    vars: *mut Shared<TF_VariableInfo>,
    num_vars: c_int,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        // SAFETY: The plugin promises `num_vars` elements.
        let vars = unsafe { array(vars, num_vars, "vars") }?;
        vars.iter()
            .try_for_each(|&info| with_variable(info, |call, input| call.lock(input).map(drop)))
    });
}

/// Gives the variable new memory of the same type and shape, which holds zeros.
#[unsafe(no_mangle)]
pub extern "C" fn TF_AllocateTempForVariableInfo(
    _ctx: Shared<TF_OpKernelContext>,
    var_info: Shared<TF_VariableInfo>,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || with_variable(var_info, |call, input| call.renew_variable(input)));
}

/// Like TF_GetInputTensorFromVariable. Returns null on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetTensorFromVariableInfo(
    var_info: Shared<TF_VariableInfo>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Tensor>> {
    catch(status, None, || {
        TF_Tensor::lend(&with_variable(var_info, |call, input| call.lend_variable(input))?)
            .map(Some)
    })
}

/// Frees it. The variable stays locked until the call ends.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteVariableInfo(var_info: Option<Box<TF_VariableInfo>>) {
    drop(var_info);
}
