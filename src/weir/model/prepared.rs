//! Running a signature again and again, from and into the host's buffers.

use std::ffi::{CStr, c_int, c_void};
use std::slice;

use parking_lot::Mutex;
use weir::{Parameter, Prepared};
use weir_core::{PartialShape, Result, Tensor, ensure, error};

use super::signature::{Described, WEIR_TensorInfo};
use super::{WEIR_Model, keys};
use crate::ffi::{Required, Shared, Text, array, barrier, nth, shielded};
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

/// The caller's memory for the elements of one tensor, in row-major order and at any alignment.
#[repr(C)]
pub struct WEIR_Buffer {
    /// The first element.
    pub data: *mut c_void,
    /// The bytes at `data`.
    pub len: usize,
}

/// A signature that is ready to run at fixed shapes. One thread at a time may run it.
pub struct WEIR_PreparedCall {
    prepared: Mutex<Prepared>,
    /// For each input of the signature, which of the host's buffers fills it.
    sources: Vec<Option<usize>>,
    inputs: Vec<Fixed>,
    outputs: Vec<Fixed>,
}

/// An input or output at the shape that it was prepared with.
struct Fixed {
    described: Described,
    bytes: usize,
}

impl Fixed {
    fn new(parameter: &Parameter, example: &Tensor) -> Self {
        let described = Described::new(parameter, &PartialShape::known(example.dims()));
        Self { described, bytes: example.byte_size() }
    }
}

/// Checks that there is a buffer for each of `wanted`, with the bytes that it needs.
fn check(role: &str, buffers: &[WEIR_Buffer], wanted: &[Fixed], is_exact: bool) -> Result<()> {
    let (given, count) = (buffers.len(), wanted.len());
    ensure!(given == count, "the call was prepared with {count} {role}s, not {given}");
    for (WEIR_Buffer { data, len }, Fixed { described, bytes }) in buffers.iter().zip(wanted) {
        // SAFETY: `described` owns its key.
        let key = || unsafe { CStr::from_ptr(described.info.key) }.to_string_lossy();
        ensure!(!data.is_null() || *bytes == 0, "the buffer of {role} '{}' is null", key());
        let fits = len == bytes || (len > bytes && !is_exact);
        ensure!(fits, "the buffer of {role} '{}' has {len} bytes, but needs {bytes}", key());
    }
    Ok(())
}

/// Makes a signature ready to run at the shapes of `examples`, which the caller keeps. The keys are
/// those of WEIR_ModelRun, and no input or output may be a string. Returns null on failure. Free the
/// call with WEIR_DeletePreparedCall.
///
/// It runs the signature a few times on the examples, and then puts back the variables that have
/// changed meanwhile. Other effects, as on tables or files, stay.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_PrepareCall(
    model: Option<&WEIR_Model>,
    signature: Text,
    input_keys: *const Text,
    examples: *const Shared<TF_Tensor>,
    num_inputs: c_int,
    output_keys: *const Text,
    num_outputs: c_int,
    status: Option<&mut TF_Status>,
) -> Option<Box<WEIR_PreparedCall>> {
    barrier(status, None, || {
        let call = model.required("the model")?.model.call(signature.nullable("signature")?)?;
        // SAFETY: The host promises that each array is as long as its count.
        let ((given, arguments), wanted) = unsafe {
            (
                keys::inputs(&call, input_keys, examples, num_inputs)?,
                keys::outputs(&call, output_keys, num_outputs)?,
            )
        };
        let (prepared, signature) = (call.prepare(&arguments, &wanted)?, call.signature);
        let outputs = wanted.iter().zip(prepared.outputs());
        Ok(Some(Box::new(WEIR_PreparedCall {
            sources: (0..arguments.len()).map(|at| given.iter().position(|&it| it == at)).collect(),
            inputs: given
                .iter()
                .map(|&at| Fixed::new(&signature.inputs[at], &arguments[at]))
                .collect(),
            outputs: outputs.map(|(&at, it)| Fixed::new(&signature.outputs[at], it)).collect(),
            prepared: Mutex::new(prepared),
        })))
    })
}

/// Returns an output with the shape that each run gives it, or null if there is none at `index`.
/// They come in the order in which they were asked for, and the call owns them.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_PreparedCallOutput(
    call: Option<&WEIR_PreparedCall>,
    index: c_int,
) -> Option<&WEIR_TensorInfo> {
    Some(&nth(&call?.outputs, index)?.described.info)
}

/// Reads `inputs`, runs the signature and writes `outputs`, each in the order that the call was
/// prepared with. The caller keeps the buffers, which may overlap. An input's has exactly the bytes
/// of its example, and an output's at least those that it needs. A failed run writes nothing.
///
/// If the model has one thread and its sizes do not depend on the values, a run that succeeds
/// neither allocates nor waits for a lock.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_RunPreparedCall(
    call: Option<&WEIR_PreparedCall>,
    inputs: *const WEIR_Buffer,
    num_inputs: c_int,
    outputs: *const WEIR_Buffer,
    num_outputs: c_int,
    status: Option<&mut TF_Status>,
) {
    shielded(status, (), || {
        let call = call.required("the call")?;
        // SAFETY: The host promises that each array is as long as its count.
        let (inputs, outputs) = unsafe {
            (array(inputs, num_inputs, "inputs")?, array(outputs, num_outputs, "outputs")?)
        };
        check("input", inputs, &call.inputs, true)?;
        check("output", outputs, &call.outputs, false)?;
        let busy =
            || error!(FailedPrecondition, "the call is running. Prepare one for each thread");
        let fill = |position: usize, ours: &mut [u8]| {
            if let Some(source) = call.sources[position].filter(|_| !ours.is_empty()) {
                // SAFETY: `check` has seen that the host's buffer has as many bytes as ours.
                let theirs =
                    unsafe { slice::from_raw_parts(inputs[source].data.cast(), ours.len()) };
                ours.copy_from_slice(theirs);
            }
        };
        let receive = |position: usize, ours: &[u8]| {
            // SAFETY: An output keeps its shape, for which `check` has seen room in the buffer.
            unsafe { outputs[position].data.cast::<u8>().copy_from(ours.as_ptr(), ours.len()) };
        };
        call.prepared.try_lock().ok_or_else(busy)?.run(fill, receive)
    });
}

/// Frees a prepared call.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_DeletePreparedCall(call: Option<Box<WEIR_PreparedCall>>) {
    shielded(None, (), || call.required("the call").map(drop));
}
