//! Graphs, operations and what is known of their tensors, as encoded messages and values.

use std::ffi::c_uchar;

use weir::{Request, RunOptions, SessionOptions};
use weir_core::{Result, Tensor};
use weir_proto::Message;

use super::graph::TF_Graph;
use super::operation::{TF_Operation, TF_Output, inspect};
use crate::ffi::{Out, Required, Shared, Text, barrier};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;
use crate::tf_tensor::TF_Tensor;

fn evaluate(graph: &TF_Graph, output: &TF_Output) -> Result<Option<Tensor>> {
    let edge = graph.edge(output)?;
    let Some(sources) = graph.read().constant_sources(edge)? else { return Ok(None) };
    let (feeds, mut values): (Vec<_>, Vec<_>) = sources.into_iter().unzip();
    if feeds != [edge] {
        let memory_budget = weir::memory_budget(None)?;
        let options = SessionOptions { threads: 1, memory_budget, ..SessionOptions::default() };
        let request = Request { feeds: &feeds, fetches: &[edge], targets: &[] };
        let session = weir::new_session(graph.shared.clone(), &options);
        // What fails to compute is simply not a constant.
        values = session.run_once(&request, &values, &RunOptions::default()).unwrap_or_default();
    }
    Ok(values.pop())
}

/// Gives the empty buffer the graph as an encoded GraphDef. Imported fields survive, known or not.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphToGraphDef(
    graph: Shared<TF_Graph>,
    output_graph_def: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let encoded = graph.required("graph")?.read().export();
        output_graph_def.required("output_graph_def")?.put(&encoded)
    });
}

/// Gives the empty buffer the encoded OpDef of an op, or of one of the graph's functions.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphGetOpDef(
    graph: Shared<TF_Graph>,
    op_name: Text,
    output_op_def: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let encoded =
            graph.required("graph")?.read().export_signature(op_name.required("op_name")?)?;
        output_op_def.required("output_op_def")?.put(&encoded)
    });
}

/// Gives the empty buffer the graph's encoded VersionDef.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphVersions(
    graph: Shared<TF_Graph>,
    output_version_def: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let encoded = graph.required("graph")?.read().versions().encode_to_vec();
        output_version_def.required("output_version_def")?.put(&encoded)
    });
}

/// Gives the empty buffer the operation as an encoded NodeDef.
#[unsafe(no_mangle)]
pub extern "C" fn TF_OperationToNodeDef(
    oper: Shared<TF_Operation>,
    output_node_def: Option<&mut TF_Buffer>,
    status: Option<&mut TF_Status>,
) {
    inspect(oper, status, (), |view| {
        output_node_def.required("output_node_def")?.put(&view.graph.export_node(view.id)?)
    });
}

/// Returns what a resource or variant output holds as an encoded HandleData, or null if that is
/// unknown. Free it with TF_DeleteBuffer.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GetHandleShapeAndType(
    graph: Shared<TF_Graph>,
    output: TF_Output,
) -> Option<Box<TF_Buffer>> {
    barrier(None, None, || {
        let graph = graph.required("graph")?;
        let encoded = graph.read().export_handle(graph.edge(&output)?)?;
        encoded.as_deref().map(TF_Buffer::holding).transpose()
    })
}

/// If `output` is the same on every run, writes its value, for the caller to free, and returns 1.
/// Otherwise writes null and returns 0, which alone is no error.
#[unsafe(no_mangle)]
pub extern "C" fn TF_TryEvaluateConstant(
    graph: Shared<TF_Graph>,
    output: TF_Output,
    result: Out<Option<Box<TF_Tensor>>>,
    status: Option<&mut TF_Status>,
) -> c_uchar {
    barrier(status, 0, || {
        result.set(None)?;
        let Some(value) = evaluate(graph.required("graph")?, &output)? else { return Ok(0) };
        result.set(Some(TF_Tensor::expose(value)?)).map(|()| 1)
    })
}
