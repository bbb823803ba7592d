//! Describing an op, and executing it.

use std::ffi::{c_char, c_int};
use std::ptr;

use weir_core::{Result, ensure, error};
use weir_kernels::fork::Shield;

use super::handle::read_handles;
use super::{TFE_Context, TFE_Op, TFE_TensorHandle};
use crate::ffi::{Counted, Required, Shared, Text, catch, count, fill, nth, releasing};
use crate::tf_status::TF_Status;

/// Returns an op of this type, or a call of this function, or null on failure. Free it with
/// TFE_DeleteOp.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_NewOp(
    ctx: Counted<TFE_Context>,
    op_or_function_name: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TFE_Op>> {
    catch(status, None, || {
        let name = op_or_function_name.required("op_or_function_name")?;
        Ok(Some(Box::new(TFE_Op::new(ctx.share("the context")?, name)?)))
    })
}

/// Frees an op. A run that it has queued goes on.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_DeleteOp(op: Option<Box<TFE_Op>>) {
    // Only its inputs can hold a buffer of the host's.
    let has_inputs = op.as_ref().is_some_and(|op| !op.inputs().is_empty());
    let delete = || op.required("op").map(drop);
    if has_inputs { releasing(None, (), delete) } else { catch(None, (), delete) }
}

/// Returns the op's type or function, or null on failure. The op owns the text.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetName(
    op: Option<&TFE_Op>,
    status: Option<&mut TF_Status>,
) -> *const c_char {
    catch(status, ptr::null(), || Ok(op.required("op")?.terminated_name().as_ptr()))
}

/// Returns the op's context, which the caller does not free, or null on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetContext(
    op: Option<&TFE_Op>,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_Context> {
    catch(status, Counted::NULL, || Ok(Counted::lend(op.required("op")?.context())))
}

/// Asks for a device by all or part of its name. An empty name or null leaves the choice open.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpSetDevice(
    op: Option<&mut TFE_Op>,
    device_name: Text,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || op.required("op")?.set_device(device_name.optional("device_name")?));
}

/// Returns the device that the op asks for or, once it has run, the one that it ran on. The text
/// lasts until the op is changed, executed or freed.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetDevice(
    op: Option<&TFE_Op>,
    status: Option<&mut TF_Status>,
) -> *const c_char {
    catch(status, ptr::null(), || Ok(op.required("op")?.device().as_ptr()))
}

/// Adds an input, which sets its argument's type attribute. The caller still frees the handle.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpAddInput(
    op: Option<&mut TFE_Op>,
    input: Counted<TFE_TensorHandle>,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        op.required("op")?.add_input(input.share("input")?);
        Ok(())
    });
}

/// Adds the inputs of a list argument, which set its length and type attributes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_OpAddInputList(
    op: Option<&mut TFE_Op>,
    inputs: *mut Counted<TFE_TensorHandle>,
    num_inputs: c_int,
    status: Option<&mut TF_Status>,
) {
    catch(status, (), || {
        // SAFETY: The host promises `num_inputs` handles.
        op.required("op")?.add_input_list(&unsafe { read_handles(inputs, num_inputs) }?)
    });
}

/// Returns the number of inputs that have been added, or -1 on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetFlatInputCount(
    op: Option<&TFE_Op>,
    status: Option<&mut TF_Status>,
) -> c_int {
    catch(status, -1, || Ok(count(op.required("op")?.inputs().len())))
}

/// Returns an input, which the op owns, or null on failure.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetFlatInput(
    op: Option<&TFE_Op>,
    index: c_int,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_TensorHandle> {
    catch(status, Counted::NULL, || {
        let inputs = op.required("op")?.inputs();
        nth(inputs, index).map(Counted::lend).ok_or_else(|| {
            error!(InvalidArgument, "index {index} is outside {} inputs", inputs.len())
        })
    })
}

/// Returns how many tensors an input argument stands for, or -1 if the attributes do not say yet.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetInputLength(
    op: Shared<TFE_Op>,
    input_name: Text,
    status: Option<&mut TF_Status>,
) -> c_int {
    catch(status, -1, || {
        let op = op.required("op")?;
        op.arg_len(&op.signature().inputs, input_name.required("input_name")?).map(count)
    })
}

/// Returns how many tensors an output argument stands for, or -1 if the attributes do not say yet.
#[unsafe(no_mangle)]
pub extern "C" fn TFE_OpGetOutputLength(
    op: Shared<TFE_Op>,
    output_name: Text,
    status: Option<&mut TF_Status>,
) -> c_int {
    catch(status, -1, || {
        let op = op.required("op")?;
        op.arg_len(&op.signature().outputs, output_name.required("output_name")?).map(count)
    })
}

/// Runs the op. `*num_retvals` gives the room in `retvals`, and receives the number of outputs.
/// Free each with TFE_DeleteTensorHandle.
///
/// An op that runs gives up its inputs and keeps its attributes. Under an asynchronous executor it
/// is only queued, and a failure shows in its outputs and in the executor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TFE_Execute(
    op: Option<&mut TFE_Op>,
    retvals: *mut Counted<TFE_TensorHandle>,
    num_retvals: Option<&mut c_int>,
    status: Option<&mut TF_Status>,
) {
    releasing(status, (), || {
        let (op, num_retvals) = (op.required("op")?, num_retvals.required("num_retvals")?);
        let room = room(retvals, *num_retvals)?;
        let is_observed = weir_tracing::is_observed();
        let written = if room > 0
            && !is_observed
            && let Some(output) = op.execute_small()
        {
            // SAFETY: The host promises room for `room` handles.
            unsafe { fill(retvals, room, [Counted::give(output?)]) }
        } else {
            let _shield = Shield::enter();
            let outputs =
                if is_observed { weir_tracing::execute(op, room) } else { op.execute(room) }?;
            // SAFETY: The same promise.
            unsafe { fill(retvals, room, outputs.into_iter().map(Counted::give)) }
        };
        *num_retvals = count(written?);
        Ok(())
    });
}

/// Checked ahead, so that no op takes effect and then loses its outputs.
#[inline]
fn room(retvals: *mut Counted<TFE_TensorHandle>, room: c_int) -> Result<usize> {
    ensure!(room >= 0, "*num_retvals cannot be {room}");
    Ok(if retvals.is_null() { 0 } else { room as usize })
}
