//! Tracing: the same calls that execute ops one by one make a function of them, which runs as one
//! optimized plan.
//!
//! ```c
//! #include <stdint.h>
//!
//! #include "tensorflow/c/c_api_macros.h"
//! #include "tensorflow/c/eager/c_api.h"
//! #include "tensorflow/c/tf_datatype.h"
//! #include "tensorflow/c/tf_status.h"
//! ```

use std::ffi::{CString, c_char, c_int};
use std::sync::Arc;

use weir_core::{DType, Result, ensure};
use weir_tracing::{Function, Tracer};

use super::handles::{self, Results};
use crate::c_api::graph::read_shape;
use crate::eager::c_api::{TFE_Context, TFE_TensorHandle};
use crate::ffi::{Counted, Required, Shared, Text, barrier, c_string, count, nth, shielded};
use crate::tf_datatype::TF_DataType;
use crate::tf_status::TF_Status;

/// A function that is being traced.
pub struct WEIR_Trace(Arc<Tracer>);

/// A function of a context, with the variables and tensors that it uses. Many threads may call it.
pub struct WEIR_Function {
    function: Function,
    name: CString,
    /// Those of a signature's inputs and of its outputs.
    keys: [Vec<CString>; 2],
}

impl Drop for WEIR_Trace {
    fn drop(&mut self) {
        self.0.abandon();
    }
}

impl WEIR_Function {
    pub(super) fn new(function: Function, keys: [Vec<String>; 2]) -> Box<Self> {
        let keys = keys.map(|keys| keys.iter().map(|key| c_string(key)).collect());
        Box::new(Self { name: c_string(function.name()), function, keys })
    }
}

fn key(function: Shared<WEIR_Function>, side: usize, index: c_int) -> *const c_char {
    let key = function.get().and_then(|it| nth(&it.keys[side], index));
    key.map_or(std::ptr::null(), |key| key.as_ptr())
}

/// Begins a function, or returns null on failure. Until WEIR_EndTrace or WEIR_DeleteTrace, the ops
/// that this thread executes in `ctx` join the function instead, and give handles that have a type
/// and a shape but no value. Traces nest.
///
/// The function uses the handles from outside that its ops are given: a variable as it is at each
/// call, and a tensor as it is now. Its stateful ops run in the order in which they were traced.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_BeginTrace(
    ctx: Counted<TFE_Context>,
    name: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<WEIR_Trace>> {
    shielded(status, None, || {
        let tracer = Tracer::begin(name.required("name")?, &*ctx.required("the context")?);
        Ok(Some(Box::new(WEIR_Trace(tracer))))
    })
}

/// Returns a new handle for the function's next parameter, or null on failure. A size or `num_dims`
/// of -1 is left open. Free the handle with TFE_DeleteTensorHandle.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_TraceParameter(
    trace: Shared<WEIR_Trace>,
    dtype: TF_DataType,
    dims: *const i64,
    num_dims: c_int,
    status: Option<&mut TF_Status>,
) -> Counted<TFE_TensorHandle> {
    barrier(status, Counted::NULL, || {
        // SAFETY: The host promises `num_dims` sizes.
        let shape = unsafe { read_shape(dims, num_dims) }?;
        trace
            .required("the trace")?
            .0
            .add_parameter(DType::from_number(dtype)?, shape)
            .map(Counted::give)
    })
}

/// Ends and frees the trace. Returns the function with these results, or null on failure. Free it
/// with WEIR_DeleteFunction.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_EndTrace(
    trace: Option<Box<WEIR_Trace>>,
    results: *const Counted<TFE_TensorHandle>,
    num_results: c_int,
    status: Option<&mut TF_Status>,
) -> Option<Box<WEIR_Function>> {
    barrier(status, None, || {
        let trace = trace.required("the trace")?;
        // SAFETY: The host promises `num_results` handles.
        let traced = trace.0.finish(&unsafe { handles::read(results, num_results, "results") }?)?;
        let function = Function::of(traced, trace.0.context().required("the trace's context")?)?;
        Ok(Some(WEIR_Function::new(function, Default::default())))
    })
}

/// Ends and frees a trace that is not to become a function.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_DeleteTrace(trace: Option<Box<WEIR_Trace>>) {
    shielded(None, (), || trace.required("the trace").map(drop));
}

/// Frees a function.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_DeleteFunction(function: Option<Box<WEIR_Function>>) {
    shielded(None, (), || function.required("the function").map(drop));
}

/// Calls the function, as an op that tapes record and traces take in. Writes a new handle for each
/// of its results to `outputs`, or nulls on failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn WEIR_FunctionCall(
    function: Shared<WEIR_Function>,
    inputs: *const Counted<TFE_TensorHandle>,
    num_inputs: c_int,
    outputs: *mut Counted<TFE_TensorHandle>,
    num_outputs: c_int,
    status: Option<&mut TF_Status>,
) {
    shielded(status, (), || -> Result<()> {
        // SAFETY: The host promises that each array is as long as its count.
        let (inputs, outputs) = unsafe {
            (
                handles::read(inputs, num_inputs, "inputs"),
                Results::cleared(outputs, num_outputs, "outputs")?,
            )
        };
        let function = &function.required("the function")?.function;
        let (name, wanted) = (function.name(), count(function.result_count()));
        ensure!(num_outputs == wanted, "function '{name}' has {wanted} outputs, not {num_outputs}");
        outputs.give(function.call(&inputs?)?.into_iter().map(Some))
    });
}

/// Returns how many inputs a call takes.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_FunctionNumInputs(function: Shared<WEIR_Function>) -> c_int {
    count(function.get().map_or(0, |it| it.function.parameter_count()))
}

/// Returns how many outputs a call gives.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_FunctionNumOutputs(function: Shared<WEIR_Function>) -> c_int {
    count(function.get().map_or(0, |it| it.function.result_count()))
}

/// Returns the key of a signature's input, or null if there is none. The function owns the text.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_FunctionInputKey(
    function: Shared<WEIR_Function>,
    index: c_int,
) -> *const c_char {
    key(function, 0, index)
}

/// Returns the key of a signature's output, or null if there is none. The function owns the text.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_FunctionOutputKey(
    function: Shared<WEIR_Function>,
    index: c_int,
) -> *const c_char {
    key(function, 1, index)
}

/// Returns the name by which an attribute, such as a dataset's `f`, can refer to the function. By
/// that name, it takes its inputs and then its captures. The function owns the text.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_FunctionName(function: Shared<WEIR_Function>) -> *const c_char {
    function.get().map_or(c"", |it| &it.name).as_ptr()
}

/// Returns how many variables and tensors from outside the function takes as further arguments.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_FunctionNumCaptures(function: Shared<WEIR_Function>) -> c_int {
    count(function.get().map_or(0, |it| it.function.captures().len()))
}

/// Returns one of those, which the caller does not free, or null if there is none at `index`.
#[unsafe(no_mangle)]
pub extern "C" fn WEIR_FunctionCapture(
    function: Shared<WEIR_Function>,
    index: c_int,
) -> Counted<TFE_TensorHandle> {
    let capture = function.get().and_then(|it| nth(it.function.captures(), index));
    capture.map_or(Counted::NULL, Counted::lend)
}
