//! Describing an operation and adding it to a graph.

use std::ffi::c_int;
use std::sync::Arc;

use weir_core::Result;
use weir_graph::NodeBuilder;

use super::graph::TF_Graph;
use super::operation::{TF_Operation, TF_Output};
use crate::ffi::{Required, Shared, Text, barrier, outcome};
use crate::tf_status::TF_Status;

/// An operation that is being described. TF_FinishOperation reports the first mistake in it.
pub struct TF_OperationDescription {
    graph: Arc<TF_Graph>,
    builder: NodeBuilder,
}

/// Runs the body of an export that has no status, and keeps its failure for [`TF_FinishOperation`].
pub(crate) fn describe(
    desc: Option<&mut TF_OperationDescription>,
    body: impl FnOnce(&TF_Graph, &mut NodeBuilder) -> Result<()>,
) {
    barrier(None, (), || {
        let TF_OperationDescription { graph, builder } = desc.required("desc")?;
        outcome(|| body(graph, builder)).unwrap_or_else(|mistake| builder.fail(mistake));
        Ok(())
    });
}

/// Runs the body of an export that has a status. A failure leaves the description usable.
pub(crate) fn try_describe(
    desc: Option<&mut TF_OperationDescription>,
    status: Option<&mut TF_Status>,
    body: impl FnOnce(&mut NodeBuilder) -> Result<()>,
) {
    barrier(status, (), || body(&mut desc.required("desc")?.builder));
}

/// Starts an operation of an op or function. TF_FinishOperation frees the description.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewOperation(
    graph: Shared<TF_Graph>,
    op_type: Text,
    oper_name: Text,
) -> Option<Box<TF_OperationDescription>> {
    barrier(None, None, || {
        let graph = TF_Graph::retain(&graph)?;
        let names =
            op_type.required("op_type").and_then(|op| Ok((op, oper_name.required("oper_name")?)));
        let (op, name) = names.clone().unwrap_or_default();
        let mut builder = NodeBuilder::new(op, name);
        if let Err(mistake) = names {
            builder.fail(mistake);
        }
        Ok(Some(Box::new(TF_OperationDescription { graph, builder })))
    })
}

/// The same as TF_NewOperation.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewOperationLocked(
    graph: Shared<TF_Graph>,
    op_type: Text,
    oper_name: Text,
) -> Option<Box<TF_OperationDescription>> {
    TF_NewOperation(graph, op_type, oper_name)
}

/// Asks for a device.
#[unsafe(no_mangle)]
pub extern "C" fn TF_SetDevice(desc: Option<&mut TF_OperationDescription>, device: Text) {
    describe(desc, |_, builder| device.optional("device").map(|name| builder.device = name.into()));
}

/// Gives the next input argument, which takes a single tensor.
#[unsafe(no_mangle)]
pub extern "C" fn TF_AddInput(desc: Option<&mut TF_OperationDescription>, input: TF_Output) {
    describe(desc, |graph, builder| graph.edge(&input).map(|edge| _ = builder.input(edge)));
}

/// Gives the next input argument, which takes a list.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AddInputList(
    desc: Option<&mut TF_OperationDescription>,
    inputs: *const TF_Output,
    num_inputs: c_int,
) {
    describe(desc, |graph, builder| {
        // SAFETY: The host promises `num_inputs` elements.
        builder.input_list(&unsafe { graph.edges(inputs, num_inputs, "inputs") }?);
        Ok(())
    });
}

/// Makes the operation wait for `input`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_AddControlInput(
    desc: Option<&mut TF_OperationDescription>,
    input: Shared<TF_Operation>,
) {
    describe(desc, |graph, builder| graph.node(input.get()).map(|id| _ = builder.control(id)));
}

/// Asks for the same device as `op`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ColocateWith(
    desc: Option<&mut TF_OperationDescription>,
    op: Shared<TF_Operation>,
) {
    describe(desc, |graph, builder| {
        builder.colocate_with(&graph.read().vertex(graph.node(op.get())?)?.node);
        Ok(())
    });
}

/// Checks the description, adds the operation and returns it, or null on failure. The graph owns
/// the operation. The description is freed either way.
#[unsafe(no_mangle)]
pub extern "C" fn TF_FinishOperation(
    desc: Option<Box<TF_OperationDescription>>,
    status: Option<&mut TF_Status>,
) -> Shared<TF_Operation> {
    barrier(status, Shared::NULL, || {
        let TF_OperationDescription { graph, builder } = *desc.required("desc")?;
        let id = builder.finish(&mut graph.write(), weir::shapes())?;
        Ok(graph.operation(id))
    })
}

/// The same as TF_FinishOperation.
#[unsafe(no_mangle)]
pub extern "C" fn TF_FinishOperationLocked(
    desc: Option<Box<TF_OperationDescription>>,
    status: Option<&mut TF_Status>,
) -> Shared<TF_Operation> {
    TF_FinishOperation(desc, status)
}
