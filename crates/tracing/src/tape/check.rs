//! Compares a tape's gradients with central differences.

use std::sync::Arc;

use weir_core::{DType, Result, Tensor, bail, ensure};
use weir_eager::{Context, Handle};
use weir_graph::Attr;
use weir_runtime::has_gradient;

use super::{Tape, TapeOptions};
use crate::value::variable;
use crate::{Call, Mode, Value};

/// The largest difference between an element of the Jacobian of `function` by a tape, and the same
/// by steps of `delta`. Variables among `inputs` are changed and put back. Other types stay fixed.
pub fn check_gradient(
    context: &Arc<Context>,
    function: &dyn Fn(&[Value]) -> Result<Value>,
    inputs: &[Value],
    delta: f64,
) -> Result<f64> {
    let mode = &Mode::current(context);
    if matches!(mode, Mode::Tracing(_)) {
        bail!(FailedPrecondition, "a gradient cannot be checked while a function is being traced");
    }
    ensure!(delta.is_finite() && delta > 0.0, "the step must be positive, not {delta}");
    let value_of =
        |input: &Value| variable(input).map_or_else(|| input.on_cpu()?.tensor(), |it| it.read());
    let mut varied = Vec::new();
    for (index, input) in inputs.iter().enumerate() {
        if has_gradient(input.dtype()) || variable(input).is_some() {
            let value = value_of(input)?;
            varied.extend(
                (has_gradient(value.dtype()) && value.dtype().is_plain()).then_some((index, value)),
            );
        }
    }
    ensure!(!varied.is_empty(), "no input is a float, a complex number or a variable of those");
    let sources = Vec::from_iter(varied.iter().map(|(index, _)| inputs[*index].clone()));
    let rows = jacobian_rows(mode, function, inputs, &sources)?;

    let mut worst = 0.0f64;
    for (source, (index, value)) in varied.iter().enumerate() {
        let outcome = |numbers: &[f64]| {
            let (moved, mut inputs) = (from_numbers(mode, numbers, value)?, inputs.to_vec());
            let taken = to_numbers(mode, &moved)?;
            let held = variable(&inputs[*index]);
            match &held {
                Some(held) => held.assign(moved.tensor()?)?,
                None => inputs[*index] = moved,
            }
            let result = function(&inputs).and_then(|result| to_numbers(mode, &result));
            held.iter().try_for_each(|held| held.assign(value.clone()))?;
            Ok::<_, weir_core::Error>((taken, result?))
        };
        let mut numbers = to_numbers(mode, &Handle::new(value.clone()))?;
        for at in 0..numbers.len() {
            let middle = numbers[at];
            let [low, high] = [-delta, delta].map(|step| {
                numbers[at] = middle + step;
                outcome(&numbers)
            });
            numbers[at] = middle;
            let ((from, low), (to, high)) = (low?, high?);
            let fits = low.len() == rows.len() && high.len() == rows.len();
            ensure!(fits, "the size of the result changes with the inputs");
            ensure!(
                to[at] > from[at],
                "a step of {delta} is lost in the rounding of input {index}"
            );
            for ((row, low), high) in rows.iter().zip(low).zip(high) {
                let expected = (high - low) / (to[at] - from[at]);
                let error = (row[source].get(at).unwrap_or(&0.0) - expected).abs();
                worst = if error.is_nan() || worst.is_nan() { f64::NAN } else { worst.max(error) };
            }
        }
    }
    Ok(worst)
}

/// For each number of the result, its gradient by each source, which is empty if there is none.
fn jacobian_rows(
    mode: &Mode,
    function: &dyn Fn(&[Value]) -> Result<Value>,
    inputs: &[Value],
    sources: &[Value],
) -> Result<Vec<Vec<Vec<f64>>>> {
    let tape = Tape::new(mode.clone(), TapeOptions { is_persistent: true, ..Default::default() });
    sources.iter().try_for_each(|source| tape.watch(source))?;
    let result = function(inputs)?;
    tape.pause();
    let dtype = result.dtype();
    ensure!(has_gradient(dtype) && dtype.is_plain(), "a result of type {dtype} has no gradient");
    let (like, count) = (result.on_cpu()?.tensor()?, to_numbers(mode, &result)?.len());
    let row = |at: usize| {
        let unit = Vec::from_iter((0..count).map(|other| f64::from(other == at)));
        let target = (result.clone(), Some(from_numbers(mode, &unit, &like)?));
        let numbers = |gradient| to_numbers(mode, &tape.dense(gradient)?);
        tape.gradients(&[target], sources)?
            .into_iter()
            .map(|it| it.map_or(Ok(Vec::new()), numbers))
            .collect()
    };
    (0..count).map(row).collect()
}

fn widest(dtype: DType) -> DType {
    if dtype.is_complex() { DType::Complex128 } else { DType::F64 }
}

fn cast(mode: &Mode, value: &Value, dtype: DType) -> Result<Value> {
    let call = Call::new("Cast").with("DstT", Attr::Type(dtype));
    Ok(mode.run(&call, std::slice::from_ref(value), 1)?.remove(0))
}

/// A complex element is two numbers.
fn to_numbers(mode: &Mode, value: &Value) -> Result<Vec<f64>> {
    let wide = cast(mode, value, widest(value.dtype()))?.on_cpu()?.tensor()?;
    Ok(wide.bitcast(DType::F64, &[wide.bytes()?.len() / size_of::<f64>()])?.elements()?.to_vec())
}

fn from_numbers(mode: &Mode, numbers: &[f64], like: &Tensor) -> Result<Value> {
    let wide =
        Tensor::new(&[numbers.len()], numbers)?.bitcast(widest(like.dtype()), like.dims())?;
    cast(mode, &Handle::new(wide), like.dtype())
}
