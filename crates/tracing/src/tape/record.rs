//! Runs an op for the tapes that follow it.

use std::sync::Arc;

use weir_core::{DType, Result};
use weir_eager::check_room;
use weir_op::gradient::Gradient;
use weir_runtime::{Need, has_gradient};

use super::custom::registered;
use super::derivatives::{Plan, Question, facts_for};
use super::entries::{Kept, Way};
use super::{Tape, following};
use crate::value::fact;
use crate::{Call, Mode, Value};

pub fn run_and_record(
    mode: &Mode,
    tapes: &[Arc<Tape>],
    call: &Call,
    inputs: &[Value],
    room: usize,
) -> Result<Vec<Value>> {
    let signature = mode.signature(call)?;
    let call = Arc::new(call.completed(&signature, inputs)?);
    let rule = registered(mode, &call.op);
    let formula = mode.registry().find(&call.op).map(|op| op.gradient);
    if rule.is_none() && formula.is_none() {
        let count = call.node(signature)?.outputs().len();
        if mode.context().is_some() {
            check_room(count, room)?;
        }
        let mut outputs = call_and_record(mode, tapes, &call, inputs)?;
        outputs.truncate(count);
        return Ok(outputs);
    }
    let outputs = mode.run(&call, inputs, room)?;
    let passes_none = rule.is_none() && matches!(formula, Some(Gradient::Stops));
    if passes_none || !outputs.iter().any(|output| may_have_gradient(output.dtype())) {
        return Ok(outputs);
    }
    let values = || inputs.iter().chain(&outputs);
    for mut entries in tapes.iter().filter_map(|tape| tape.borrow().ok()) {
        let (kept, way) = match (&rule, mode) {
            (Some(rule), _) => (keep_all(values()), Way::Custom(rule.clone(), call.clone())),
            (None, Mode::Tracing(_)) => (keep_all(values()), Way::Op(call.clone())),
            (None, Mode::Executing(_)) => {
                let wanted = inputs.iter().map(|input| entries.key_of(input).is_some()).collect();
                let upstream = outputs.iter().map(|output| has_gradient(output.dtype())).collect();
                let inputs = facts_for(mode, &call, inputs.iter().cloned().map(Kept::Value));
                // A missing gradient is an error only if it turns out to be needed.
                let kept = match (Question { inputs, wanted, upstream }).answer(mode, &call) {
                    Ok(plan) if plan.refusal.is_none() => keep(&plan, values()),
                    _ => keep_all(values()),
                };
                (kept, Way::Op(call.clone()))
            }
        };
        entries.push(inputs, &outputs, kept, way);
    }
    Ok(outputs)
}

/// Each tape, from the innermost, replaces the call by one that also gives what its gradient reads.
fn call_and_record(
    mode: &Mode,
    tapes: &[Arc<Tape>],
    call: &Call,
    inputs: &[Value],
) -> Result<Vec<Value>> {
    let (mut call, mut plans) = (call.clone(), Vec::new());
    for entries in tapes.iter().rev().filter_map(|tape| tape.borrow().ok()) {
        let node = call.node(mode.signature(&call)?)?;
        node.check_inputs(
            inputs.iter().map(|it| weir_graph::Port { dtype: it.dtype(), is_ref: false }),
        )?;
        let question = Question {
            inputs: facts_for(mode, &call, inputs.iter().cloned().map(Kept::Value)),
            wanted: inputs.iter().map(|input| entries.key_of(input).is_some()).collect(),
            upstream: node.outputs().iter().map(|port| has_gradient(port.dtype)).collect(),
        };
        let plan = question.answer(mode, &call)?;
        if let Some(forward) = &plan.derivative.forward {
            (call.op, call.attrs) = (forward.clone(), Default::default());
        }
        plans.push((entries, plan));
    }
    let outputs = mode.run(&call, inputs, usize::MAX)?;
    for (mut entries, plan) in plans {
        let kept = keep(&plan, inputs.iter().chain(&outputs));
        entries.push(inputs, &outputs, kept, Way::Call(plan));
    }
    Ok(outputs)
}

pub fn record_copy(mode: &Mode, original: &Value, copy: &Value) {
    let (inputs, outputs) = (std::slice::from_ref(original), std::slice::from_ref(copy));
    for mut entries in following(mode, inputs).iter().filter_map(|tape| tape.borrow().ok()) {
        entries.push(inputs, outputs, Vec::new(), Way::Copy);
    }
}

fn may_have_gradient(dtype: DType) -> bool {
    has_gradient(dtype) || dtype == DType::Resource
}

pub fn keep_all<'a>(values: impl Iterator<Item = &'a Value>) -> Vec<Kept> {
    values.cloned().map(Kept::Value).collect()
}

/// Only the outlines of the plain tensors whose elements `plan` does not read.
fn keep<'a>(plan: &Plan, values: impl Iterator<Item = &'a Value>) -> Vec<Kept> {
    let mut kept = keep_all(values);
    let mut is_read = Vec::from_iter(plan.question.inputs.iter().map(|it| it.value().is_some()));
    is_read.resize(kept.len(), false);
    for need in &plan.derivative.needs {
        if let Need::Tensor(position) = *need {
            is_read[position] = true;
        }
    }
    for (kept, _) in kept.iter_mut().zip(is_read).filter(|(_, is_read)| !is_read) {
        if let Kept::Value(value) = kept
            && value.ready_value().is_some_and(|tensor| tensor.dtype().is_plain())
            && let Some(dims) = fact(value).shape.to_known()
        {
            *kept = Kept::Outline(value.dtype(), dims);
        }
    }
    kept
}
