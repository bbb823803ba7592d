//! Graphs, functions and op signatures.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int, c_uchar};
use std::fmt::Display;
use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;
use weir_core::{Code, Result, bail};
use weir_graph::{Library, Signature};

use crate::c_api::function::TF_Function;
use crate::c_api::graph::TF_Graph;
use crate::c_api::import::TF_ImportGraphDefOptions;
use crate::ffi::{Out, Shared, Text, barrier, c_string, nth};
use crate::tf_buffer::malloc_copy;
use crate::tf_status::{TF_SetStatus, TF_Status};

fn description(subject: &dyn Display, len: &Out<usize>) -> Result<*mut c_char> {
    let text = subject.to_string();
    len.set(text.len())?;
    Ok(malloc_copy(text.as_bytes())?.cast())
}

fn signature(op: &Text) -> Result<Arc<Signature>> {
    Library::default().signature(op.required("the op's name")?)
}

/// Returns a description for people to read, and writes its length. Free it with free().
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphDebugString(graph: Shared<TF_Graph>, len: Out<usize>) -> *const c_char {
    barrier(None, ptr::null_mut(), || description(&*graph.required("graph")?.read(), &len))
        .cast_const()
}

/// Returns a description for people to read, and writes its length. Free it with free().
#[unsafe(no_mangle)]
pub extern "C" fn TF_FunctionDebugString(
    func: Shared<TF_Function>,
    len: Out<usize>,
) -> *mut c_char {
    barrier(None, ptr::null_mut(), || description(&func.required("func")?.function, &len))
}

/// Removes a function from the graph. Operations that call it can no longer run.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphRemoveFunction(
    g: Shared<TF_Graph>,
    func_name: Text,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        g.required("g")?.write().remove_function(func_name.required("func_name")?)
    });
}

/// Says whether colocation with an operation outside the GraphDef is refused. By default it is.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefOptionsSetValidateColocationConstraints(
    opts: Option<&mut TF_ImportGraphDefOptions>,
    enable: c_uchar,
) {
    if let Some(opts) = opts {
        opts.options.checks_colocation = enable != 0;
    }
}

/// Returns the name of the attribute that gives the length of a list input, or null on failure.
/// Never free it.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetNumberAttrForOpListInput(
    op_name: Text,
    input_index: c_int,
    status: Option<&mut TF_Status>,
) -> *const c_char {
    static NAMES: Mutex<BTreeMap<String, CString>> = Mutex::new(BTreeMap::new());
    barrier(status, ptr::null(), || {
        let signature = signature(&op_name)?;
        let op = &signature.name;
        let Some(arg) = nth(&signature.inputs, input_index) else {
            bail!(InvalidArgument, "op '{op}' has no input {input_index}");
        };
        let Some(name) = &arg.count_attr else {
            bail!(NotFound, "no attribute gives the length of input {input_index} of op '{op}'");
        };
        Ok(NAMES.lock().entry(name.clone()).or_insert_with(|| c_string(name)).as_ptr())
    })
}

/// Returns 1 if the op has state or side effects, and otherwise 0.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OpIsStateful(op_type: Text, status: Option<&mut TF_Status>) -> c_int {
    barrier(status, 0, || Ok(signature(&op_type)?.is_stateful.into()))
}

/// Sets the status to TF_INTERNAL with a copy of the message.
#[unsafe(no_mangle)]
pub extern "C" fn TF_MakeInternalErrorStatus(status: Option<&mut TF_Status>, message: Text) {
    TF_SetStatus(status, Code::Internal as c_int, message);
}
