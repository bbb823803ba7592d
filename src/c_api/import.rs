//! Importing a GraphDef.

use std::ffi::{CString, c_char, c_int, c_uchar};

use weir_core::{Error, Result, ensure};
use weir_graph::{ImportOptions, Source};

use super::graph::{TF_Graph, position};
use super::operation::{TF_Operation, TF_Output};
use crate::ffi::{Out, Required, Shared, Text, barrier, c_string, catch, count, fill};
use crate::tf_buffer::TF_Buffer;
use crate::tf_status::TF_Status;

/// The index that stands for waiting on an operation, in place of one of its outputs.
const CONTROL: c_int = -1;

/// How a GraphDef is to be imported. Every string is copied. The import reports the first mistake.
pub struct TF_ImportGraphDefOptions {
    pub(crate) options: ImportOptions,
    /// The graphs whose operations the options mention. They are compared, never followed.
    graphs: Vec<*const TF_Graph>,
    mistake: Option<Error>,
}

/// What an import was asked to return.
pub struct TF_ImportGraphDefResults {
    outputs: Vec<TF_Output>,
    operations: Vec<Shared<TF_Operation>>,
    missing_names: Vec<*const c_char>,
    missing_indexes: Vec<c_int>,
    _names: Vec<CString>,
}

impl TF_ImportGraphDefOptions {
    fn node(&mut self, oper: &Shared<TF_Operation>) -> Result<weir_graph::NodeId> {
        let oper = oper.required("an operation in the options")?;
        let graph: *const TF_Graph = oper.graph()?;
        if self.graphs.last() != Some(&graph) {
            self.graphs.push(graph);
        }
        Ok(oper.id)
    }
}

/// Runs the body of an export that has no status, and keeps its failure for the import.
fn configure(
    opts: Option<&mut TF_ImportGraphDefOptions>,
    body: impl FnOnce(&mut TF_ImportGraphDefOptions) -> Result<()>,
) {
    catch(None, (), || {
        let opts = opts.required("opts")?;
        let mistake = body(opts).err();
        opts.mistake = opts.mistake.take().or(mistake);
        Ok(())
    });
}

fn slot(index: c_int) -> Result<Option<usize>> {
    ensure!(index >= CONTROL, "an output cannot have index {index}");
    (index != CONTROL).then(|| position(index)).transpose()
}

fn import(
    graph: Shared<TF_Graph>,
    graph_def: Option<&TF_Buffer>,
    options: Option<&TF_ImportGraphDefOptions>,
) -> Result<TF_ImportGraphDefResults> {
    let graph = graph.required("graph")?;
    let TF_ImportGraphDefOptions { options, graphs, mistake } = options.required("options")?;
    mistake.clone().map_or(Ok(()), Err)?;
    let are_local = graphs.iter().all(|&other| std::ptr::eq(other, graph));
    ensure!(are_local, "an operation in the options belongs to another graph");
    let encoded = graph_def.required("graph_def")?.to_bytes()?;
    let imported = graph.write().import_with(&encoded, options, weir::shapes())?;

    let output = |source| match source {
        Source::Output(edge) => graph.output(edge),
        Source::Control(id) => TF_Output { oper: graph.operation(id), index: CONTROL },
    };
    let names: Vec<_> = imported.missing.iter().map(|(name, _)| c_string(name)).collect();
    Ok(TF_ImportGraphDefResults {
        outputs: imported.outputs.into_iter().map(output).collect(),
        operations: imported.nodes.into_iter().map(|id| graph.operation(id)).collect(),
        missing_names: names.iter().map(|name| name.as_ptr()).collect(),
        missing_indexes: imported
            .missing
            .iter()
            .map(|(_, index)| index.map_or(CONTROL, count))
            .collect(),
        _names: names,
    })
}

/// Points the host at one of the results' arrays, or at an empty one if there are no results.
fn lend<T>(items: Option<&mut Vec<T>>, len: &Out<c_int>, start: &Out<*mut T>) {
    catch(None, (), || {
        len.set(items.as_ref().map_or(0, |items| count(items.len())))?;
        start.set(items.map_or(std::ptr::null_mut(), Vec::as_mut_ptr))
    });
}

/// Returns the default options. Free them with TF_DeleteImportGraphDefOptions.
#[unsafe(no_mangle)]
pub extern "C" fn TF_NewImportGraphDefOptions() -> Option<Box<TF_ImportGraphDefOptions>> {
    let options = ImportOptions { checks_colocation: true, ..ImportOptions::default() };
    Some(Box::new(TF_ImportGraphDefOptions { options, graphs: Vec::new(), mistake: None }))
}

/// Frees import options.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteImportGraphDefOptions(opts: Option<Box<TF_ImportGraphDefOptions>>) {
    drop(opts);
}

/// Puts `prefix` and a slash before the name of every imported operation.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefOptionsSetPrefix(
    opts: Option<&mut TF_ImportGraphDefOptions>,
    prefix: Text,
) {
    configure(opts, |opts| prefix.optional("prefix").map(|text| opts.options.prefix = text.into()));
}

/// Sets the device of the imported operations that ask for none.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefOptionsSetDefaultDevice(
    opts: Option<&mut TF_ImportGraphDefOptions>,
    device: Text,
) {
    configure(opts, |opts| {
        device.optional("device").map(|text| opts.options.default_device = text.into())
    });
}

/// Says whether a name that the graph has already gets a number. By default it is refused.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefOptionsSetUniquifyNames(
    opts: Option<&mut TF_ImportGraphDefOptions>,
    uniquify_names: c_uchar,
) {
    if let Some(opts) = opts {
        opts.options.uniquifies_names = uniquify_names != 0;
    }
}

/// Says whether a prefix that the graph has already gets a number. By default it does not.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefOptionsSetUniquifyPrefix(
    opts: Option<&mut TF_ImportGraphDefOptions>,
    uniquify_prefix: c_uchar,
) {
    if let Some(opts) = opts {
        opts.options.uniquifies_prefix = uniquify_prefix != 0;
    }
}

/// Has imported operations read `dst` in place of output `src_index` of the GraphDef's `src_name`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefOptionsAddInputMapping(
    opts: Option<&mut TF_ImportGraphDefOptions>,
    src_name: Text,
    src_index: c_int,
    dst: TF_Output,
) {
    configure(opts, |opts| {
        let source = Source::new(opts.node(&dst.oper)?, slot(dst.index)?);
        let replaced = (src_name.required("src_name")?.into(), slot(src_index)?);
        opts.options.replacements.insert(replaced, source);
        Ok(())
    });
}

/// Has imported operations wait for `dst` in place of the GraphDef's `src_name`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefOptionsRemapControlDependency(
    opts: Option<&mut TF_ImportGraphDefOptions>,
    src_name: Text,
    dst: Shared<TF_Operation>,
) {
    let dst = TF_Output { oper: dst, index: CONTROL };
    TF_ImportGraphDefOptionsAddInputMapping(opts, src_name, CONTROL, dst);
}

/// Has all imported operations wait for `oper`.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefOptionsAddControlDependency(
    opts: Option<&mut TF_ImportGraphDefOptions>,
    oper: Shared<TF_Operation>,
) {
    configure(opts, |opts| opts.node(&oper).map(|id| opts.options.controls.push(id)));
}

/// Asks for an output by its name in the GraphDef. A mapped one gives what it is mapped to.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefOptionsAddReturnOutput(
    opts: Option<&mut TF_ImportGraphDefOptions>,
    oper_name: Text,
    index: c_int,
) {
    configure(opts, |opts| {
        opts.options.wanted_outputs.push((oper_name.required("oper_name")?.into(), slot(index)?));
        Ok(())
    });
}

/// Returns the number of outputs that were asked for.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefOptionsNumReturnOutputs(
    opts: Option<&TF_ImportGraphDefOptions>,
) -> c_int {
    opts.map_or(0, |opts| count(opts.options.wanted_outputs.len()))
}

/// Asks for an operation by its name in the GraphDef.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefOptionsAddReturnOperation(
    opts: Option<&mut TF_ImportGraphDefOptions>,
    oper_name: Text,
) {
    configure(opts, |opts| {
        oper_name.required("oper_name").map(|name| opts.options.wanted_nodes.push(name.into()))
    });
}

/// Returns the number of operations that were asked for.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefOptionsNumReturnOperations(
    opts: Option<&TF_ImportGraphDefOptions>,
) -> c_int {
    opts.map_or(0, |opts| count(opts.options.wanted_nodes.len()))
}

/// Points `outputs` at the outputs that were asked for. The results own the array.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefResultsReturnOutputs(
    results: Option<&mut TF_ImportGraphDefResults>,
    num_outputs: Out<c_int>,
    outputs: Out<*mut TF_Output>,
) {
    lend(results.map(|results| &mut results.outputs), &num_outputs, &outputs);
}

/// Points `opers` at the operations that were asked for. The results own the array.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefResultsReturnOperations(
    results: Option<&mut TF_ImportGraphDefResults>,
    num_opers: Out<c_int>,
    opers: Out<*mut Shared<TF_Operation>>,
) {
    lend(results.map(|results| &mut results.operations), &num_opers, &opers);
}

/// Lists the input mappings for outputs that the GraphDef neither has nor uses. The results own the
/// arrays and the names.
#[unsafe(no_mangle)]
pub extern "C" fn TF_ImportGraphDefResultsMissingUnusedInputMappings(
    results: Option<&mut TF_ImportGraphDefResults>,
    num_missing_unused_input_mappings: Out<c_int>,
    src_names: Out<*mut *const c_char>,
    src_indexes: Out<*mut c_int>,
) {
    let (names, indexes) =
        results.map(|results| (&mut results.missing_names, &mut results.missing_indexes)).unzip();
    lend(names, &num_missing_unused_input_mappings, &src_names);
    lend(indexes, &num_missing_unused_input_mappings, &src_indexes);
}

/// Frees import results.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DeleteImportGraphDefResults(results: Option<Box<TF_ImportGraphDefResults>>) {
    drop(results);
}

/// Adds the operations and functions of an encoded GraphDef. A refused import changes nothing.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphImportGraphDef(
    graph: Shared<TF_Graph>,
    graph_def: Option<&TF_Buffer>,
    options: Option<&TF_ImportGraphDefOptions>,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || import(graph, graph_def, options).map(drop));
}

/// Like TF_GraphImportGraphDef. Returns what the options ask for, or null on failure. Free it with
/// TF_DeleteImportGraphDefResults.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphImportGraphDefWithResults(
    graph: Shared<TF_Graph>,
    graph_def: Option<&TF_Buffer>,
    options: Option<&TF_ImportGraphDefOptions>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_ImportGraphDefResults>> {
    barrier(status, None, || Ok(Some(Box::new(import(graph, graph_def, options)?))))
}

/// The same as TF_GraphImportGraphDefWithResults. In TensorFlow, `graph_def->data` is one of its C++
/// objects instead, which only a program that links TensorFlow can have. Such a buffer, with data but no
/// length, gives TF_UNIMPLEMENTED.
#[unsafe(no_mangle)]
pub extern "C" fn TF_GraphImportGraphDefWithResultsNoSerialization(
    graph: Shared<TF_Graph>,
    graph_def: Option<&TF_Buffer>,
    options: Option<&TF_ImportGraphDefOptions>,
    status: Option<&mut TF_Status>,
) -> Option<Box<TF_ImportGraphDefResults>> {
    if graph_def.is_some_and(|buffer| !buffer.data.is_null() && buffer.length == 0) {
        let refusal =
            weir_core::error!(Unimplemented, "a C++ GraphDef cannot be read: pass its encoding");
        return barrier(status, None, || Err(refusal));
    }
    TF_GraphImportGraphDefWithResults(graph, graph_def, options, status)
}

/// Like TF_GraphImportGraphDef, and writes the outputs that the options ask for, which must be
/// `num_return_outputs`. The options must not ask for operations.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_GraphImportGraphDefWithReturnOutputs(
    graph: Shared<TF_Graph>,
    graph_def: Option<&TF_Buffer>,
    options: Option<&TF_ImportGraphDefOptions>,
    return_outputs: *mut TF_Output,
    num_return_outputs: c_int,
    status: Option<&mut TF_Status>,
) {
    barrier(status, (), || {
        let asked = &options.required("options")?.options;
        let wanted = count(asked.wanted_outputs.len());
        ensure!(
            wanted == num_return_outputs,
            "the options ask for {wanted} outputs, not {num_return_outputs}"
        );
        ensure!(wanted == 0 || !return_outputs.is_null(), "return_outputs is null");
        ensure!(asked.wanted_nodes.is_empty(), "this function cannot return operations");
        let outputs = import(graph, graph_def, options)?.outputs;
        // SAFETY: The host promises room for `num_return_outputs` elements.
        unsafe { fill(return_outputs, num_return_outputs, outputs) }.map(drop)
    });
}
