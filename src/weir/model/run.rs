//! Running a signature on tensors.

use std::ffi::{c_int, c_void};

use weir_core::{DType, Result};

use super::{WEIR_Model, keys};
use crate::ffi::{HostMemory, Required, Shared, Text, catch, cleared, shielded};
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;
use crate::tf_tensor::{TF_Tensor, read_dims};

/// Returns a tensor over the caller's `len` bytes of numbers, or null on failure. Unlike
/// TF_NewTensor, it copies them only if they are not aligned for their type. They are never written,
/// and stay the caller's, who keeps them until the tensor and any eager handle of it are freed. Free
/// the tensor with TF_DeleteTensor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_BorrowTensor(
    dtype: TF_DataType,
    dims: *const i64,
    num_dims: c_int,
    data: *const c_void,
    len: usize,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Tensor>> {
    HostMemory::releasing(|| {
        catch(status, None, || {
            // SAFETY: The host promises the sizes, and `len` bytes for as long as the tensor lasts.
            let (dims, memory) = unsafe {
                let memory = HostMemory::new(data.cast_mut(), len, None, std::ptr::null_mut())?;
                (read_dims(dims, num_dims)?, memory)
            };
            TF_Tensor::borrow(DType::from_number(dtype)?, dims, memory).map(Some)
        })
    })
}

/// Runs the signature that has this key. A null one means "serving_default", or the only signature.
///
/// `input_keys` says which input each of `inputs` is, and `output_keys` which output to write to
/// each of `outputs`. Null in place of either array means all of them, in the signature's order. An
/// input that has a default may be left out. A wrong key gives a list of the right ones.
///
/// The caller keeps the inputs. The outputs are new tensors for the caller to free with
/// TF_DeleteTensor, or nulls on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_ModelRun(
    model: Option<&WEIR_Model>,
    signature: Text,
    input_keys: *const Text,
    inputs: *const Shared<TF_Tensor>,
    num_inputs: c_int,
    output_keys: *const Text,
    outputs: *mut Option<Box<TF_Tensor>>,
    num_outputs: c_int,
    status: Option<&mut TF_Status>,
) {
    shielded(status, (), || {
        let read = || -> Result<_> {
            let call = model.required("the model")?.model.call(signature.nullable("signature")?)?;
            // SAFETY: The host promises that each array is as long as its count.
            unsafe {
                let (_, arguments) = keys::inputs(&call, input_keys, inputs, num_inputs)?;
                Ok((keys::outputs(&call, output_keys, num_outputs)?, arguments, call))
            }
        };
        let read = read();
        // SAFETY: The host promises the room. The array may be the one just read.
        let slots = unsafe { cleared(outputs, num_outputs) }?;
        let (wanted, arguments, call) = read?;
        let results = call.run(&arguments, &wanted)?.into_iter().map(TF_Tensor::expose);
        let results = results.collect::<Result<Vec<_>>>()?;
        slots.iter_mut().zip(results).for_each(|(slot, result)| *slot = Some(result));
        Ok(())
    });
}
