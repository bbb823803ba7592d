//! Functions: making them from graphs, and giving them to graphs.

use std::ffi::{CString, c_char, c_int, c_uchar, c_void};
use std::sync::Arc;

use weir_core::{Error, Result, bail, ensure, error};
use weir_graph::{Edge, Extraction, Function};

use super::graph::TF_Graph;
use super::operation::{TF_Operation, TF_Output};
use crate::ffi::{Required, Shared, Text, array, barrier, bytes, c_string, count, fill, texts};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// A named graph with inputs and outputs, which operations can call.
pub struct TF_Function {
    pub(crate) function: Arc<Function>,
    name: CString,
}

/// cbindgen:ignore
pub enum TF_FunctionOptions {}

impl TF_Function {
    pub(crate) fn handle(function: Arc<Function>) -> Option<Box<Self>> {
        Some(Box::new(Self { name: c_string(function.name()), function }))
    }
}

/// # Safety
/// `names` is null, for no names, or has `count` strings, which last for `'a`.
unsafe fn optional_names<'a>(names: *const Text, count: c_int) -> Result<Option<Vec<&'a str>>> {
    if names.is_null() {
        return Ok(None);
    }
    // SAFETY: The caller promises the strings.
    unsafe { texts(names, count, "names") }.map(Some)
}

/// The inputs or the outputs of `function`. A refusal says which of them is at fault.
fn ends(
    graph: &TF_Graph,
    tensors: &[TF_Output],
    (side, direction): (&str, &str),
    function: &str,
) -> Result<Vec<Edge>> {
    let check = |tensor: &TF_Output| {
        ensure!(tensor.oper.get().is_some(), "Node is null");
        let edge = graph.edge(tensor)?;
        graph.read().port(edge).map(|_| edge)
    };
    let edges = tensors.iter().enumerate().map(|(index, tensor)| {
        check(tensor).map_err(|cause| {
            let place = format!("{side} {index} {direction} function '{function}'");
            Error::new(cause.code(), format!("{cause}\n\tEncountered while processing {place}"))
        })
    });
    edges.collect()
}

/// Returns a function made of `opers`, or null on failure. Free it with TF_DeleteFunction.
///
/// If `num_opers` is -1, the body is every operation but those of `inputs`. All that the body reads
/// must be in it or among `inputs`. `output_names` and `description` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphToFunction(
    fn_body: Option<&TF_Graph>,
    fn_name: Text,
    append_hash_to_fn_name: c_uchar,
    num_opers: c_int,
    opers: *const Option<&TF_Operation>,
    ninputs: c_int,
    inputs: *const TF_Output,
    noutputs: c_int,
    outputs: *const TF_Output,
    output_names: *const Text,
    opts: *const TF_FunctionOptions,
    description: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Function>> {
    let (no_opers, no_names) = (std::ptr::null(), std::ptr::null());
    // SAFETY: The host makes the same promises to both functions.
    unsafe {
        TF_GraphToFunctionWithControlOutputs(
            fn_body,
            fn_name,
            append_hash_to_fn_name,
            num_opers,
            opers,
            ninputs,
            inputs,
            noutputs,
            outputs,
            output_names,
            0,
            no_opers,
            no_names,
            opts,
            description,
            status,
        )
    }
}

/// Like TF_GraphToFunction, with operations that run even if no output needs them.
/// `control_output_names` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphToFunctionWithControlOutputs(
    fn_body: Option<&TF_Graph>,
    fn_name: Text,
    append_hash_to_fn_name: c_uchar,
    num_opers: c_int,
    opers: *const Option<&TF_Operation>,
    ninputs: c_int,
    inputs: *const TF_Output,
    noutputs: c_int,
    outputs: *const TF_Output,
    output_names: *const Text,
    ncontrol_outputs: c_int,
    control_outputs: *const Option<&TF_Operation>,
    control_output_names: *const Text,
    _opts: *const TF_FunctionOptions,
    description: Text,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Function>> {
    barrier(status, None, || {
        let (graph, name) = (fn_body.required("fn_body")?, fn_name.required("fn_name")?);
        // SAFETY: The host promises that each array is as long as its count.
        let extraction = unsafe {
            Extraction {
                name,
                appends_hash: append_hash_to_fn_name != 0,
                description: description.optional("description")?,
                body: (num_opers != -1)
                    .then(|| graph.nodes(opers, num_opers, "opers"))
                    .transpose()?,
                inputs: ends(graph, array(inputs, ninputs, "inputs")?, ("input", "into"), name)?,
                outputs: ends(
                    graph,
                    array(outputs, noutputs, "outputs")?,
                    ("output", "from"),
                    name,
                )?,
                output_names: optional_names(output_names, noutputs)?,
                control_outputs: graph.nodes(
                    control_outputs,
                    ncontrol_outputs,
                    "control_outputs",
                )?,
                control_output_names: optional_names(control_output_names, ncontrol_outputs)?,
            }
        };
        Ok(TF_Function::handle(Arc::new(graph.read().extract(&extraction)?)))
    })
}

/// Returns the function's name, which the function owns.
#[unsafe(no_mangle)]
pub extern "C" fn TF_FunctionName(func: Shared<TF_Function>) -> *const c_char {
    func.get().map_or(c"", |func| &func.name).as_ptr()
}

/// Gives the empty buffer the function as an encoded FunctionDef.
#[unsafe(no_mangle)]
pub extern "C" fn TF_FunctionToFunctionDef(
    func: Shared<TF_Function>,
    output_func_def: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        output_func_def.required("output_func_def")?.put(func.required("func")?.function.encoded())
    });
}

/// Returns the function of an encoded FunctionDef, or null on failure. Free it with
/// TF_DeleteFunction.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FunctionImportFunctionDef(
    proto: *const c_void,
    proto_len: usize,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_Function>> {
    barrier(status, None, || {
        // SAFETY: The host promises `proto_len` bytes.
        let function = Function::decode(unsafe { bytes(proto, proto_len, "proto") }?);
        let function = function.map_err(|cause| {
            error!(
                InvalidArgument,
                "Invalid FunctionDef given to TF_FunctionImportFunctionDef: {cause}"
            )
        })?;
        Ok(TF_Function::handle(Arc::new(function)))
    })
}

/// Sets one of the function's own attributes from an encoded AttrValue. Graphs keep their copies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FunctionSetAttrValueProto(
    func: Option<&mut TF_Function>,
    attr_name: Text,
    proto: *const c_void,
    proto_len: usize,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let function = &mut func.required("func")?.function;
        // SAFETY: The host promises `proto_len` bytes.
        let value = unsafe { bytes(proto, proto_len, "proto") }?;
        *function = Arc::new(function.with_attr(attr_name.required("attr_name")?, &value)?);
        Ok(())
    });
}

/// Gives the empty buffer one of the function's own attributes as an encoded AttrValue.
#[unsafe(no_mangle)]
pub extern "C" fn TF_FunctionGetAttrValueProto(
    func: Shared<TF_Function>,
    attr_name: Text,
    output_attr_value: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let value =
            func.required("func")?.function.encoded_attr(attr_name.required("attr_name")?)?;
        output_attr_value.required("output_attr_value")?.put(&value)
    });
}

/// Frees a function. Graphs keep their copies.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteFunction(func: Option<Box<TF_Function>>) {
    drop(func);
}

/// Gives the graph a copy of `func`, and unless `grad` is null, of that as its gradient. Adding the
/// same function again changes nothing. Another of the same name is refused.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphCopyFunction(
    g: Shared<TF_Graph>,
    func: Option<&TF_Function>,
    grad: Option<&TF_Function>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let Some(func) = func else {
            bail!(InvalidArgument, "'func' argument to TF_GraphCopyFunction cannot be null")
        };
        let (function, mut graph) = (func.function.clone(), g.required("g")?.write());
        match grad {
            Some(grad) => graph.library_mut().add_with_gradient(function, grad.function.clone()),
            None => graph.library_mut().add(function),
        }
    });
}

/// Returns the number of the graph's functions.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphNumFunctions(g: Shared<TF_Graph>) -> c_int {
    barrier(None, 0, || Ok(count(g.required("g")?.read().library().iter().len())))
}

/// Writes copies of up to `max_func` of the graph's functions, for the caller to free, and returns
/// how many it wrote.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphGetFunctions(
    g: Shared<TF_Graph>,
    funcs: *mut Option<Box<TF_Function>>,
    max_func: c_int,
    status: Option<&mut TF_Status>,
) -> c_int {
    barrier(status, 0, || {
        let library = g.required("g")?.read().library().clone();
        // SAFETY: The host promises room for `max_func` elements.
        unsafe { fill(funcs, max_func, library.iter().cloned().map(TF_Function::handle)) }
            .map(count)
    })
}
