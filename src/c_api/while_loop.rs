//! Building a TensorFlow 1 loop.

use std::cell::Cell;
use std::ffi::c_int;
use std::ptr;
use std::sync::Arc;

use weir_core::{Result, ensure};
use weir_graph::{Edge, WhileLoop};

use super::graph::{TF_DeleteGraph, TF_Graph};
use super::operation::TF_Output;
use crate::ffi::{Required, Shared, Text, barrier, count, fill};
use crate::tf_status::TF_Status;

/// A loop that is being built. The caller adds to both graphs, sets `cond_output`, each of
/// `body_outputs` and `name`, and changes nothing else. Each array has `ninputs` elements.
#[repr(C)]
pub struct TF_WhileParams {
    pub ninputs: c_int,
    /// Computes whether to go on, a bool scalar, from `cond_inputs`.
    pub cond_graph: Shared<TF_Graph>,
    pub cond_inputs: *const TF_Output,
    pub cond_output: TF_Output,
    /// Computes the next values of the variables from `body_inputs`.
    pub body_graph: Shared<TF_Graph>,
    pub body_inputs: *const TF_Output,
    pub body_outputs: *mut TF_Output,
    /// The prefix of the names of the loop's operations.
    pub name: Text,
}

/// What the parameters point to, and where the loop goes. The condition's graph owns it.
pub(crate) struct Scaffold {
    enclosing: Arc<TF_Graph>,
    inputs: Vec<Edge>,
    cond_inputs: Vec<TF_Output>,
    body_inputs: Vec<TF_Output>,
    body_outputs: Vec<Cell<TF_Output>>,
}

// SAFETY: One thread at a time builds a loop, and the handles are to graphs, which lock.
unsafe impl Send for Scaffold {}

impl TF_WhileParams {
    fn empty() -> Self {
        Self {
            ninputs: 0,
            cond_graph: Shared::NULL,
            cond_inputs: ptr::null(),
            cond_output: TF_Output::NONE,
            body_graph: Shared::NULL,
            body_inputs: ptr::null(),
            body_outputs: ptr::null_mut(),
            name: Text::NULL,
        }
    }

    fn new(enclosing: Arc<TF_Graph>, inputs: Vec<Edge>) -> Result<Self> {
        let part = |prefix| enclosing.read().loop_part(prefix, &inputs, weir::shapes());
        let (condition, body) = (part("cond_input")?, part("body_input")?);
        let (cond_graph, body_graph) = (TF_Graph::create(condition), TF_Graph::create(body));
        let placeholders = |graph: &TF_Graph| {
            (0..inputs.len()).map(|node| graph.output(Edge { node, index: 0 })).collect()
        };
        let scaffold = Scaffold {
            cond_inputs: placeholders(cond_graph.required("cond_graph")?),
            body_inputs: placeholders(body_graph.required("body_graph")?),
            body_outputs: vec![Cell::new(TF_Output::NONE); inputs.len()],
            enclosing,
            inputs,
        };
        let params = Self {
            ninputs: count(scaffold.inputs.len()),
            cond_graph,
            cond_inputs: scaffold.cond_inputs.as_ptr(),
            body_graph,
            body_inputs: scaffold.body_inputs.as_ptr(),
            body_outputs: scaffold.body_outputs.as_ptr().cast_mut().cast(),
            ..Self::empty()
        };
        *cond_graph.required("cond_graph")?.scaffold.lock() = Some(scaffold);
        Ok(params)
    }

    fn finish(&self) -> Result<Vec<TF_Output>> {
        let (condition, body) =
            (self.cond_graph.required("cond_graph")?, self.body_graph.required("body_graph")?);
        let scaffold = condition.scaffold.lock().take().required("the loop")?;
        let next_value = |(index, output): (usize, &Cell<TF_Output>)| {
            let is_set = output.get().oper.get().is_some();
            ensure!(is_set, "TF_WhileParams `body_outputs[{index}]` field isn't set");
            body.edge(&output.get())
        };
        let is_set = self.cond_output.oper.get().is_some();
        ensure!(is_set, "TF_WhileParams `cond_output` field isn't set");
        let next_values = scaffold.body_outputs.iter().enumerate().map(next_value);
        let next_values = next_values.collect::<Result<Vec<_>>>()?;
        let parts = WhileLoop {
            name: self.name.required("TF_WhileParams `name` field")?,
            inputs: &scaffold.inputs,
            condition: &condition.read(),
            keeps_going: condition.edge(&self.cond_output)?,
            body: &body.read(),
            next_values: &next_values,
        };
        let results = scaffold.enclosing.write().add_while(&parts, weir::shapes())?;
        Ok(results.into_iter().map(|edge| scaffold.enclosing.output(edge)).collect())
    }
}

/// Starts a loop in `g` whose variables begin as `inputs`. Unless this fails, pass the result to
/// TF_FinishWhile or TF_AbortWhile, which free its graphs and arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_NewWhile(
    g: Shared<TF_Graph>,
    inputs: *mut TF_Output,
    ninputs: c_int,
    status: Option<&mut TF_Status>,
) -> TF_WhileParams {
    barrier(status, TF_WhileParams::empty(), || {
        let graph = TF_Graph::retain(&g)?;
        // SAFETY: The host promises `ninputs` elements.
        let inputs = unsafe { graph.edges(inputs, ninputs, "inputs") }?;
        TF_WhileParams::new(graph, inputs)
    })
}

/// Adds the loop and writes each variable's last value to `outputs`. A refused loop changes
/// nothing. The parameters' graphs and arrays are freed either way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_FinishWhile(
    params: Option<&TF_WhileParams>,
    status: Option<&mut TF_Status>,
    outputs: *mut TF_Output,
) {
    barrier(status, (), || {
        ensure!(!outputs.is_null(), "outputs is null");
        let results = params.required("params")?.finish()?;
        // SAFETY: The host promises room for an output for each variable.
        unsafe { fill(outputs, results.len(), results) }.map(drop)
    });
    // SAFETY: The host gives up the parameters here too.
    unsafe { TF_AbortWhile(params) };
}

/// Frees the parameters' graphs and arrays, and adds nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_AbortWhile(params: Option<&TF_WhileParams>) {
    for graph in params.into_iter().flat_map(|params| [params.cond_graph, params.body_graph]) {
        // SAFETY: `TF_WhileParams::new` created the graph, and the host gives it up.
        unsafe { TF_DeleteGraph(graph) };
    }
}
