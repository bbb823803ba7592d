//! Activations that exporters spell with several ops.

use weir_core::{DType, Result, Tensor};
use weir_kernels::Activation;
use weir_op::engine::for_chunks;
use weir_op::program::{Fused, Program, Step, ValueId};
use weir_op::{Context, Kernel};

use crate::formula::Formula;

static FORMULAS: [(Activation, Formula); 4] = [
    (Activation::Silu, Formula::new("Mul(x, Sigmoid(x))")),
    (
        Activation::Gelu,
        Formula::new(
            "Mul(Mul(0.5, x), Erfc(Mul(Neg(x), 0.70710678)))
           | Mul(Mul(0.5, x), Add(1, Erf(RealDiv(x, 1.41421356) | Mul(x, 0.70710678))))
           | Mul(x, Mul(0.5, Add(1, Erf(RealDiv(x, 1.41421356) | Mul(x, 0.70710678)))))",
        ),
    ),
    (
        Activation::GeluTanh,
        Formula::new(
            "Mul(Mul(0.5, x), Add(1, Tanh(Mul(0.79788456,
                 Add(x, Mul(0.044715, Pow(x, 3) | Mul(Square(x), x)))))))
           | Mul(x, Mul(0.5, Add(1, Tanh(Mul(0.79788456,
                 Add(x, Mul(0.044715, Pow(x, 3) | Mul(Square(x), x))))))))",
        ),
    ),
    (
        Activation::HardSwish,
        Formula::new(
            "Mul(x, Mul(Relu6(Add(x, 3)), 0.16666667) | RealDiv(Relu6(Add(x, 3)), 6))
           | Mul(Mul(x, Relu6(Add(x, 3))), 0.16666667)
           | RealDiv(Mul(x, Relu6(Add(x, 3))), 6)",
        ),
    ),
];

struct Activate(Activation);

pub fn fuse(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let find = |(activation, formula): &'static (_, Formula)| {
        Some((*activation, formula.find(program, value)?))
    };
    let (activation, found) = FORMULAS.iter().find_map(find)?;
    Some(program.emit_like(value, Activate(activation), &[found["x"]]))
}

/// The activation that `step` applies to its only input.
pub fn of(step: &Step) -> Option<Activation> {
    match step.op() {
        Some("Relu") => Some(Activation::RELU),
        Some("Relu6") => Some(Activation::RELU6),
        Some("LeakyRelu") => step.node.attr("alpha").ok().map(Activation::LeakyRelu),
        Some("Sigmoid") => Some(Activation::Sigmoid),
        Some("Tanh") => Some(Activation::Tanh),
        _ => step.fused().map(|&Activate(activation)| activation),
    }
}

/// About what these functions cost, in additions.
pub const COST: usize = 16;

pub fn apply_in_place(
    context: &Context<'_>,
    activation: Activation,
    values: &mut Tensor,
) -> Result<()> {
    for_chunks(context.pool, values.elements_mut()?, COST, &|_, part| {
        activation.apply_in_place(part)
    });
    Ok(())
}

impl Fused for Activate {
    fn name(&self) -> &'static str {
        "Activation"
    }

    fn kernel(&self) -> Result<Kernel> {
        let activation = self.0;
        Ok(Kernel::new(move |context, inputs| {
            if let Some(mut values) = inputs.take_writable(0) {
                return apply_in_place(context, activation, &mut values).map(|()| values);
            }
            let (values, mut output) =
                (inputs[0].elements()?, context.allocate(DType::F32, inputs[0].dims())?);
            for_chunks(context.pool, output.elements_mut()?, COST, &|start, part| {
                activation.apply(&values[start..][..part.len()], part)
            });
            Ok(output)
        }))
    }
}
