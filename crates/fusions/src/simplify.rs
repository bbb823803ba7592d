//! Removes ops that change nothing, since they hide patterns.

use weir_op::program::{Program, ValueId};

use crate::formula::scalar;

pub fn remove_no_op(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let step = program.source(value)?;
    let fact = |index: usize| &program[step.inputs[index]].fact;
    let is_one = |index: usize| scalar(program, step.inputs[index]) == Some(1.0);
    let kept = match step.op()? {
        "Cast" if fact(0).dtype == program[value].fact.dtype => 0,
        "Mul" | "RealDiv" if is_one(1) => 0,
        "Mul" if is_one(0) => 1,
        "Transpose" if fact(1).ints()?.into_iter().eq(0..fact(0).shape.rank()? as i64) => 0,
        // Only a constant target is sure to fit, so that no error is lost.
        "Reshape" if fact(1).ints()?.into_iter().eq(fact(0).shape.signed()) => {
            let dims = fact(0).shape.dims()?;
            let is_clear = dims.iter().filter(|dim| dim.is_none()).count() <= 1;
            (is_clear && !dims.contains(&Some(0))).then_some(0)?
        }
        _ => return None,
    };
    Some(step.inputs[kept])
}
