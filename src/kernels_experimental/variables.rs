//! Reading, assigning and updating variables.

use std::ffi::c_int;

use weir_core::{DType, Result, Tensor};

use crate::ffi::{Out, Required, Shared, array, catch, utf8};
use crate::kernels::{TF_OpKernelContext, TF_StringView, with_call};
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;
use crate::tf_tensor::{TF_Tensor, read_dims};

/// Stands for the locks of a call.
pub struct TF_VariableInputLockHolder(
    #[expect(dead_code, reason = "it gives each holder an address")] u8,
);

/// # Safety
/// `name` is null or has as many bytes as it says.
unsafe fn read_name(name: Shared<TF_StringView>) -> Result<String> {
    let name = name.required("var_name")?;
    // SAFETY: The caller promises the bytes.
    unsafe { utf8(name.data, name.len, "var_name") }.map(String::from)
}

/// Gives the variable of a resource input the value of another input.
#[unsafe(no_mangle)]
pub extern "C" fn TF_AssignVariable(
    ctx: Shared<TF_OpKernelContext>,
    input_index: c_int,
    value_index: c_int,
    validate_shape: bool,
    _copyFunc: Option<
        unsafe extern "C" fn(
            ctx: *mut TF_OpKernelContext,
            source: *mut TF_Tensor,
            dest: *mut TF_Tensor,
        ),
    >,
    status: Option<&mut TF_Status>,
) {
    with_call(ctx, status, (), |call| {
        let assigned = call
            .input(value_index)
            .cloned()
            .and_then(|it| call.assign(input_index, it, validate_shape));
        // Kernels written for TensorFlow count on this, and do not look at the status.
        assigned.inspect_err(|cause| call.fail(cause.clone()))
    });
}

/// Like TF_AssignVariable for a reference input, which also becomes an output.
#[unsafe(no_mangle)]
pub extern "C" fn TF_AssignRefVariable(
    ctx: Shared<TF_OpKernelContext>,
    input_ref_index: c_int,
    output_ref_index: c_int,
    value_index: c_int,
    _use_locking: bool,
    validate_shape: bool,
    copyFunc: Option<
        unsafe extern "C" fn(
            ctx: *mut TF_OpKernelContext,
            source: *mut TF_Tensor,
            dest: *mut TF_Tensor,
        ),
    >,
    status: Option<&mut TF_Status>,
) {
    TF_OpKernelContext_ForwardRefInputToRefOutput(ctx, input_ref_index, output_ref_index);
    TF_AssignVariable(ctx, input_ref_index, value_index, validate_shape, copyFunc, status);
}

/// Has `updateFunc` change a variable in place by another input, which must have its shape.
#[unsafe(no_mangle)]
pub extern "C" fn TF_AssignUpdateVariable(
    ctx: Shared<TF_OpKernelContext>,
    input_index: c_int,
    value_index: c_int,
    Op: c_int,
    _isVariantType: c_int,
    _copyFunc: Option<
        unsafe extern "C" fn(
            ctx: *mut TF_OpKernelContext,
            source: *mut TF_Tensor,
            dest: *mut TF_Tensor,
        ),
    >,
    updateFunc: Option<
        unsafe extern "C" fn(
            ctx: *mut TF_OpKernelContext,
            tensor: *mut TF_Tensor,
            value: *mut TF_Tensor,
            Op: c_int,
        ),
    >,
    status: Option<&mut TF_Status>,
) {
    let prepared = with_call(ctx, status, None, |call| {
        let operands = call.operands_of_update(input_index, value_index);
        let [held, given] =
            operands.inspect_err(|cause| call.fail(cause.clone()))?.map(|it| TF_Tensor::lend(&it));
        Ok(Some((updateFunc.required("updateFunc")?, held?, given?)))
    });
    if let Some((update, held, given)) = prepared {
        // SAFETY: The plugin gets its context, and two tensors to delete.
        unsafe { update(ctx.as_ptr().cast_mut(), Box::into_raw(held), Box::into_raw(given), Op) }
    }
}

/// Locks the variables of the inputs that are listed. Free the holder with
/// TF_ReleaseVariableInputLockHolder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_MaybeLockVariableInputMutexesInOrder(
    ctx: Shared<TF_OpKernelContext>,
    _do_lock: bool,
    _sparse: bool,
    inputs: *const c_int,
    len: usize,
    _copyFunc: Option<
        unsafe extern "C" fn(
            ctx: *mut TF_OpKernelContext,
            source: *mut TF_Tensor,
            dest: *mut TF_Tensor,
        ),
    >,
    lockHolder: Out<Option<Box<TF_VariableInputLockHolder>>>,
    status: Option<&mut TF_Status>,
) {
    with_call(ctx, status, (), |call| {
        lockHolder.set(None)?;
        // SAFETY: The plugin promises `len` indices.
        unsafe { array(inputs, len, "inputs") }?
            .iter()
            .try_for_each(|&input| call.lock(input).map(drop))?;
        lockHolder.set(Some(Box::new(TF_VariableInputLockHolder(0))))
    });
}

/// Frees the holder. The variables stay locked until the call ends.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ReleaseVariableInputLockHolder(
    lockHolder: Option<Box<TF_VariableInputLockHolder>>,
) {
    drop(lockHolder);
}

/// Writes a handle to the value of a resource or reference input. Changing its numbers before the call
/// ends changes the variable, and nothing that was read from it earlier.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetInputTensorFromVariable(
    ctx: Shared<TF_OpKernelContext>,
    input: c_int,
    _lock_held: bool,
    _isVariantType: bool,
    _sparse: bool,
    _copyFunc: Option<
        unsafe extern "C" fn(
            ctx: *mut TF_OpKernelContext,
            source: *mut TF_Tensor,
            dest: *mut TF_Tensor,
        ),
    >,
    out: Out<Option<Box<TF_Tensor>>>,
    status: Option<&mut TF_Status>,
) {
    with_call(ctx, status, (), |call| out.set(Some(TF_Tensor::lend(&call.lend_variable(input)?)?)));
}

/// Makes a reference input an output. If either is no reference, the call fails.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpKernelContext_ForwardRefInputToRefOutput(
    ctx: Shared<TF_OpKernelContext>,
    input_index: i32,
    output_index: i32,
) {
    with_call(ctx, None, (), |call| {
        call.forward_reference(input_index, output_index)
            .inspect_err(|cause| call.fail(cause.clone()))
    });
}

/// Makes output 0 a reference to a new variable. `plugin_allocator`, unless it is null, gets zeros that it
/// may fill or replace, and does not delete them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_TemporaryVariable(
    ctx: Shared<TF_OpKernelContext>,
    dtype: TF_DataType,
    dims: *const i64,
    num_dims: c_int,
    var_name: Shared<TF_StringView>,
    plugin_allocator: Option<
        unsafe extern "C" fn(
            *mut TF_OpKernelContext,
            *mut TF_Tensor,
            TF_DataType,
            *const i64,
            c_int,
            *mut TF_Status,
        ),
    >,
    tf_status: Option<&mut TF_Status>,
) {
    catch(tf_status, (), || {
        let context = ctx.required("ctx")?;
        // SAFETY: The plugin promises `num_dims` sizes, and a name.
        let (sizes, name) = unsafe { (read_dims(dims, num_dims)?, read_name(var_name)?) };
        let mut value = TF_Tensor::lend(&Tensor::zeros(DType::from_number(dtype)?, &sizes)?)?;
        let mut status = TF_Status::default();
        if let Some(allocate) = plugin_allocator {
            // SAFETY: The plugin gets its context and its own sizes, with a tensor and a status to fill.
            unsafe {
                allocate(ctx.as_ptr().cast_mut(), &mut *value, dtype, dims, num_dims, &mut status)
            };
        }
        status.to_result()?;
        context.with(|progress| progress.call.set_temporary(&name, value.value()?))
    });
}

/// Ends a variable from TF_TemporaryVariable, and makes its value output 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_DestroyTemporaryVariable(
    ctx: Shared<TF_OpKernelContext>,
    index: c_int,
    var_name: Shared<TF_StringView>,
    tf_status: Option<&mut TF_Status>,
) {
    with_call(ctx, tf_status, (), |call| {
        // SAFETY: The plugin promises a name.
        call.destroy_temporary(index, &unsafe { read_name(var_name) }?)
    });
}
