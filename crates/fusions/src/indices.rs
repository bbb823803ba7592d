//! Indices that count from the end if negative, as Keras and NumPy take them.

use weir_core::{Result, with_element};
use weir_op::Kernel;
use weir_op::program::{Fused, Program, ValueId};

/// Adds this number to each negative element.
struct Wrap(i64);

/// Finds `where(x < 0, x + n, x)`.
pub fn fuse_wrapping(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let inputs_of = |value, ops: &[&str]| {
        let step = program.source(value)?;
        ops.contains(&step.op()?).then_some(&step.inputs[..])
    };
    let scalar = |value: ValueId| {
        program[value].fact.int().filter(|_| program[value].fact.shape.rank() == Some(0))
    };
    let &[is_negative, sum, x] = inputs_of(value, &["SelectV2", "Select"])? else { return None };
    let (test, terms) = (inputs_of(is_negative, &["Less"])?, inputs_of(sum, &["AddV2", "Add"])?);
    let suits = test[0] == x && scalar(test[1]) == Some(0) && terms[0] == x;
    let len = scalar(terms[1]).filter(|_| suits)?;
    Some(program.emit_like(value, Wrap(len), &[x]))
}

impl Fused for Wrap {
    fn name(&self) -> &'static str {
        "WrapIndices"
    }

    fn kernel(&self) -> Result<Kernel> {
        let len = self.0;
        Ok(Kernel::new(move |context, inputs| {
            let mut indices = inputs.take(0);
            with_element!(indices.dtype(), T in [i32, i64] => {
                if indices.elements::<T>()?.iter().any(|&index| index < 0) {
                    indices = context.writable(indices)?;
                    let negative = indices.elements_mut::<T>()?.iter_mut().filter(|x| **x < 0);
                    negative.for_each(|index| *index = index.wrapping_add(len as T));
                }
                Ok(indices)
            })
        }))
    }
}
