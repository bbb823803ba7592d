//! Changing operations that are in a graph already.

use std::ffi::c_void;

use weir_core::Result;
use weir_graph::{Graph, Input, NodeId};

use super::graph::{TF_Graph, position};
use super::operation::{TF_Input, TF_Operation, TF_Output};
use crate::ffi::{Required, Shared, Text, array, barrier};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// Runs the body of an export that edits `oper`, behind the barrier.
fn edit(
    graph: Shared<TF_Graph>,
    oper: Shared<TF_Operation>,
    status: Option<&mut TF_Status>,
    body: impl FnOnce(&TF_Graph, &mut Graph, NodeId) -> Result<()>,
) {
    barrier(status, (), || {
        let handle = graph.required("graph")?;
        body(handle, &mut handle.write(), handle.node(oper.get())?)
    });
}

/// Makes `new_src` feed `dst`, in place of a tensor of the same type and a compatible shape.
#[unsafe(no_mangle)]
pub extern "C" fn TF_UpdateEdge(
    graph: Shared<TF_Graph>,
    new_src: TF_Output,
    dst: TF_Input,
    status: Option<&mut TF_Status>,
) {
    edit(graph, dst.oper, status, |handle, graph, node| {
        let input = Input { node, index: position(dst.index)? };
        graph.update_edge(handle.edge(&new_src)?, input, weir::shapes())
    });
}

/// Makes `op` wait for `input`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_AddOperationControlInput(
    graph: Shared<TF_Graph>,
    op: Shared<TF_Operation>,
    input: Shared<TF_Operation>,
) {
    edit(graph, op, None, |handle, graph, id| graph.add_control(id, handle.node(input.get())?));
}

/// Makes `op` wait for nothing but its inputs.
#[unsafe(no_mangle)]
pub extern "C" fn TF_RemoveAllControlInputs(graph: Shared<TF_Graph>, op: Shared<TF_Operation>) {
    edit(graph, op, None, |_, graph, id| graph.remove_controls(id));
}

/// Sets an attribute from an encoded AttrValue. The operation's inputs, and those of its outputs
/// that are in use, must keep their types.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetAttr(
    graph: Shared<TF_Graph>,
    op: Shared<TF_Operation>,
    attr_name: Text,
    attr_value_proto: Shared<TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    edit(graph, op, status, |_, graph, id| {
        let encoded = attr_value_proto.required("attr_value_proto")?.to_bytes()?;
        graph.set_attr(id, attr_name.required("attr_name")?, Some(&encoded), weir::shapes())
    });
}

/// Removes an attribute. One that the op declares returns to its default, and must have one.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ClearAttr(
    graph: Shared<TF_Graph>,
    op: Shared<TF_Operation>,
    attr_name: Text,
    status: Option<&mut TF_Status>,
) {
    edit(graph, op, status, |_, graph, id| {
        graph.set_attr(id, attr_name.required("attr_name")?, None, weir::shapes())
    });
}

/// Records an encoded FullTypeDef, which is exported with the operation.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetFullType(
    graph: Shared<TF_Graph>,
    op: Shared<TF_Operation>,
    full_type_proto: Option<&TF_Buffer>,
) {
    edit(graph, op, None, |_, graph, id| {
        graph.set_full_type(id, &full_type_proto.required("full_type_proto")?.to_bytes()?)
    });
}

/// Changes the device that `op` asks for.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetRequestedDevice(
    graph: Shared<TF_Graph>,
    op: Shared<TF_Operation>,
    device: Text,
) {
    edit(graph, op, None, |_, graph, id| graph.set_device(id, device.optional("device")?));
}

/// Says what a resource or variant output holds, with an encoded HandleData.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_SetHandleShapeAndType(
    graph: Shared<TF_Graph>,
    output: TF_Output,
    proto: *const c_void,
    proto_len: usize,
    status: Option<&mut TF_Status>,
) {
    edit(graph, output.oper, status, |handle, graph, _| {
        // SAFETY: The host promises `proto_len` bytes.
        graph.set_handle(handle.edge(&output)?, unsafe { array(proto.cast(), proto_len, "proto") }?)
    });
}

/// Gives the While operation `dst` one more input. First lengthen its attribute "T" with
/// TF_SetAttr: each new type takes effect with its input.
#[unsafe(no_mangle)]
pub extern "C" fn TF_AddWhileInputHack(
    graph: Shared<TF_Graph>,
    new_src: TF_Output,
    dst: Shared<TF_Operation>,
    status: Option<&mut TF_Status>,
) {
    edit(graph, dst, status, |handle, graph, id| {
        graph.add_while_input(handle.edge(&new_src)?, id, weir::shapes())
    });
}

/// Has no effect: an op without a shape function is always accepted, and its shapes are unknown.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetRequireShapeInferenceFns(_graph: Shared<TF_Graph>, _require: bool) {}
