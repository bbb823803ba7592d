//! Tensors that are stretched only to meet an op that broadcasts anyway, as the gradients of sums
//! and means are.

use weir_graph::Attrs;
use weir_op::program::{Program, ValueId};

/// Gives arithmetic the small tensor in place of its `BroadcastTo`.
pub fn stretch_later(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let step = program.source(value)?;
    let op = match step.op()? {
        "AddN" if program[value].fact.dtype == weir_core::DType::F32 => "AddV2",
        op => ["AddV2", "Sub", "Mul", "RealDiv"].into_iter().find(|&known| known == op)?,
    };
    let dims = program[value].fact.shape.to_known()?;
    let is_whole = |value: ValueId| program[value].fact.shape.to_known().as_ref() == Some(&dims);
    // With all shapes known, neither op could have failed.
    let stretch = |(at, &input): (usize, &ValueId)| {
        let source = program.source(input).filter(|it| it.op() == Some("BroadcastTo"))?;
        let is_sure = is_whole(input) && program[source.inputs[0]].fact.shape.to_known().is_some();
        is_sure.then(|| (at, source.inputs[0], source.inputs[1]))
    };
    let (at, small, shape) = step.inputs.iter().enumerate().find_map(stretch)?;
    let (name, mut inputs) = (step.node.name.clone(), step.inputs.clone());
    let mut others = inputs.iter().enumerate().filter(|it| it.0 != at).map(|it| *it.1);
    let is_scaled = others.clone().all(|other| program[other].fact.shape.rank() == Some(0));
    if !is_scaled && !others.all(is_whole) {
        return None;
    }
    inputs[at] = small;
    let mut emit = |op, inputs: &[ValueId]| program.emit(&name, op, Attrs::default(), inputs).ok();
    let result = inputs[1..].iter().try_fold(inputs[0], |sum, &term| emit(op, &[sum, term]))?;
    if is_scaled { emit("BroadcastTo", &[result, shape]) } else { Some(result) }
}
