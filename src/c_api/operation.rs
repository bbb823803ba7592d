//! Operations: their names, and how they are wired.

use std::ffi::{CString, c_char, c_int};

use parking_lot::Mutex;
use weir_core::{Result, error};
use weir_graph::{Graph, Node, NodeId, Vertex};

use super::graph::{TF_Graph, position};
use crate::ffi::{Shared, Text, barrier, c_string, count, fill, nth};
use crate::tf_datatype::{TF_DataType, port_type};
use crate::tf_status::TF_Status;

/// A node of a graph. The graph owns it, and the strings that describe it.
pub struct TF_Operation {
    graph: Shared<TF_Graph>,
    pub(crate) id: NodeId,
    /// The strings that the host has been given.
    texts: Mutex<Vec<CString>>,
}

// SAFETY: The only pointer leads to the graph that owns this, which locks whatever changes.
unsafe impl Send for TF_Operation {}
// SAFETY: As for `Send`.
unsafe impl Sync for TF_Operation {}

/// One input of an operation.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TF_Input {
    pub oper: Shared<TF_Operation>,
    pub index: c_int,
}

/// One output of an operation.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct TF_Output {
    pub oper: Shared<TF_Operation>,
    pub index: c_int,
}

impl TF_Output {
    /// cbindgen:ignore
    pub(crate) const NONE: Self = Self { oper: Shared::NULL, index: -1 };
}

impl TF_Operation {
    pub(crate) fn new(graph: Shared<TF_Graph>, id: NodeId) -> Self {
        Self { graph, id, texts: Mutex::default() }
    }

    #[inline]
    pub(crate) fn graph(&self) -> Result<&TF_Graph> {
        self.graph.required("the operation's graph")
    }

    fn keep(&self, text: &str) -> *const c_char {
        let mut texts = self.texts.lock();
        let known = texts.iter().position(|kept| kept.to_bytes() == text.as_bytes());
        let index = known.unwrap_or_else(|| {
            texts.push(c_string(text));
            texts.len() - 1
        });
        texts[index].as_ptr()
    }
}

/// An operation, while its graph is locked for reading.
pub(crate) struct View<'a> {
    pub handle: &'a TF_Graph,
    pub graph: &'a Graph,
    pub id: NodeId,
    pub vertex: &'a Vertex,
}

/// Runs the body of an export that reads `oper`, behind the barrier.
pub(crate) fn inspect<T>(
    oper: Shared<TF_Operation>,
    status: Option<&mut TF_Status>,
    fallback: T,
    body: impl FnOnce(View<'_>) -> Result<T>,
) -> T {
    barrier(status, fallback, || {
        let oper = oper.required("oper")?;
        let handle = oper.graph()?;
        let graph = handle.read();
        body(View { handle, graph: &graph, id: oper.id, vertex: graph.vertex(oper.id)? })
    })
}

fn text(oper: Shared<TF_Operation>, pick: fn(&Node) -> &str) -> *const c_char {
    inspect(oper, None, c"".as_ptr(), |view| {
        Ok(oper.required("oper")?.keep(pick(&view.vertex.node)))
    })
}

fn list_length(node: &Node, args: &[weir_graph::signature::Arg], name: &Text) -> Result<c_int> {
    let name = name.required("arg_name")?;
    let arg = args.iter().find(|arg| arg.name == name);
    let arg = arg.ok_or_else(|| error!(InvalidArgument, "{node} has no argument '{name}'"))?;
    arg.len(node.attrs()).map(count)
}

/// Returns the operation's name. The graph owns the text.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationName(oper: Shared<TF_Operation>) -> *const c_char {
    text(oper, |node| &node.name)
}

/// Returns the name of the op or function that the operation runs. The graph owns the text.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationOpType(oper: Shared<TF_Operation>) -> *const c_char {
    text(oper, Node::op)
}

/// Returns the device that the operation asks for, which may be empty. The graph owns the text.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationDevice(oper: Shared<TF_Operation>) -> *const c_char {
    text(oper, |node| &node.device)
}

/// Returns the number of output tensors.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationNumOutputs(oper: Shared<TF_Operation>) -> c_int {
    inspect(oper, None, 0, |view| Ok(count(view.vertex.node.outputs().len())))
}

/// Returns the type of an output, plus 100 if it is a reference, or 0 if there is no such output.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationOutputType(oper_out: TF_Output) -> TF_DataType {
    inspect(oper_out.oper, None, 0, |view| {
        Ok(nth(view.vertex.node.outputs(), oper_out.index).copied().map_or(0, port_type))
    })
}

/// Returns how many tensors the output argument of this name has, or -1 if the call fails.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationOutputListLength(
    oper: Shared<TF_Operation>,
    arg_name: Text,
    status: Option<&mut TF_Status>,
) -> c_int {
    inspect(oper, status, -1, |View { vertex, .. }| {
        list_length(&vertex.node, &vertex.node.signature().outputs, &arg_name)
    })
}

/// Returns the number of input tensors.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationNumInputs(oper: Shared<TF_Operation>) -> c_int {
    inspect(oper, None, 0, |view| Ok(count(view.vertex.inputs.len())))
}

/// Returns the type of an input, plus 100 if it is a reference, or 0 if there is no such input.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationInputType(oper_in: TF_Input) -> TF_DataType {
    inspect(oper_in.oper, None, 0, |view| {
        Ok(nth(view.vertex.node.inputs(), oper_in.index).copied().map_or(0, port_type))
    })
}

/// Returns how many tensors the input argument of this name has, or -1 if the call fails.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationInputListLength(
    oper: Shared<TF_Operation>,
    arg_name: Text,
    status: Option<&mut TF_Status>,
) -> c_int {
    inspect(oper, status, -1, |View { vertex, .. }| {
        list_length(&vertex.node, &vertex.node.signature().inputs, &arg_name)
    })
}

/// Returns the output that feeds an input. Its operation is null if there is no such input.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationInput(oper_in: TF_Input) -> TF_Output {
    inspect(oper_in.oper, None, TF_Output::NONE, |view| {
        let edge = view.vertex.inputs.get(position(oper_in.index)?);
        Ok(edge.map_or(TF_Output::NONE, |&edge| view.handle.output(edge)))
    })
}

/// Writes the outputs that feed the first `max_inputs` inputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationAllInputs(
    oper: Shared<TF_Operation>,
    inputs: *mut TF_Output,
    max_inputs: c_int,
) {
    inspect(oper, None, 0, |view| {
        let sources = view.vertex.inputs.iter().map(|&edge| view.handle.output(edge));
        // SAFETY: The host promises room for `max_inputs` elements.
        unsafe { fill(inputs, max_inputs, sources) }
    });
}

/// Returns the number of operations that this one waits for.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationNumControlInputs(oper: Shared<TF_Operation>) -> c_int {
    inspect(oper, None, 0, |view| Ok(count(view.vertex.controls.len())))
}

/// Writes as many of the operations that this one waits for as fit, and returns how many there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetControlInputs(
    oper: Shared<TF_Operation>,
    control_inputs: *mut Shared<TF_Operation>,
    max_control_inputs: c_int,
) -> c_int {
    inspect(oper, None, 0, |view| {
        let sources = view.vertex.controls.iter().map(|&id| view.handle.operation(id));
        // SAFETY: The host promises room for `max_control_inputs` elements.
        unsafe { fill(control_inputs, max_control_inputs, sources) }?;
        Ok(count(view.vertex.controls.len()))
    })
}

/// Returns the number of inputs that an output feeds.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationOutputNumConsumers(oper_out: TF_Output) -> c_int {
    inspect(oper_out.oper, None, 0, |view| {
        Ok(count(view.graph.consumers(view.handle.edge(&oper_out)?)?.len()))
    })
}

/// Writes as many of the inputs that an output feeds as fit, and returns how many there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationOutputConsumers(
    oper_out: TF_Output,
    consumers: *mut TF_Input,
    max_consumers: c_int,
) -> c_int {
    inspect(oper_out.oper, None, 0, |View { handle, graph, .. }| {
        let all = graph.consumers(handle.edge(&oper_out)?)?;
        let inputs = all.iter().map(|input| TF_Input {
            oper: handle.operation(input.node),
            index: count(input.index),
        });
        // SAFETY: The host promises room for `max_consumers` elements.
        unsafe { fill(consumers, max_consumers, inputs) }?;
        Ok(count(all.len()))
    })
}

/// Returns the number of operations that wait for this one.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationNumControlOutputs(oper: Shared<TF_Operation>) -> c_int {
    inspect(oper, None, 0, |view| Ok(count(view.graph.followers(view.id)?.len())))
}

/// Writes as many of the operations that wait for this one as fit, and returns how many there are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_OperationGetControlOutputs(
    oper: Shared<TF_Operation>,
    control_outputs: *mut Shared<TF_Operation>,
    max_control_outputs: c_int,
) -> c_int {
    inspect(oper, None, 0, |view| {
        let all = view.graph.followers(view.id)?;
        let followers = all.iter().map(|&id| view.handle.operation(id));
        // SAFETY: The host promises room for `max_control_outputs` elements.
        unsafe { fill(control_outputs, max_control_outputs, followers) }?;
        Ok(count(all.len()))
    })
}
