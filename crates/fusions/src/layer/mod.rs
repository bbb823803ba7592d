//! A product or convolution with steady weights, and all that can happen to its sums before they
//! are stored: `activation(x * weights * scale + bias + residual)`.
//!
//! A layer starts from one op, whose weights a steady step packs, and absorbs its consumers one
//! at a time.

mod absorb;
mod dense;
mod sequence;
mod stack;
mod start;
mod strides;
mod weights;

use std::ops::RangeFrom;

pub use absorb::{absorb_activation, absorb_per_channel, absorb_residual, absorb_view};
pub use sequence::{absorb_bias_ahead, project_sequence};
pub use stack::stack;
pub use start::{start_convolution, start_dense};
pub use strides::MoveStrides;
use weights::Weights;
use weir_core::{Result, Tensor};
use weir_kernels::{Activation, Epilogue};
use weir_op::program::{Fused, Program, ValueId};
use weir_op::{Context, Inputs, Kernel};

use crate::activation::apply_in_place;

#[derive(Clone)]
struct Layer {
    name: &'static str,
    /// How many sums each row or pixel has. `scale` and `bias` hold as many elements.
    channels: usize,
    input: ValueId,
    weights: ValueId,
    scale: Option<ValueId>,
    bias: Option<ValueId>,
    /// An op that gives the sums another shape, with its further input if it has one.
    view: Option<(Kernel, Option<ValueId>)>,
    /// The addition itself, for a residual that turns out to need broadcasting.
    residual: Option<(Kernel, ValueId)>,
    activation: Activation,
}

/// The tensors that a layer has in one run, besides its input.
struct Operands<'a> {
    weights: &'a Weights,
    scale: Option<&'a [f32]>,
    bias: Option<&'a [f32]>,
    shape: Option<&'a Tensor>,
    residual: Option<&'a Tensor>,
}

impl<'a> Operands<'a> {
    fn epilogue(&self, activation: Activation) -> Result<Epilogue<'a>> {
        let residual = self.residual.map(Tensor::elements).transpose()?;
        Ok(Epilogue { scale: self.scale, bias: self.bias, residual, activation })
    }
}

impl Layer {
    fn new(name: &'static str, channels: usize, input: ValueId, weights: ValueId) -> Self {
        let (scale, bias, view, residual) = Default::default();
        Self {
            name,
            channels,
            input,
            weights,
            scale,
            bias,
            view,
            residual,
            activation: Activation::None,
        }
    }

    /// The scale, bias, view's input and residual. Those present follow the input and weights.
    fn extras(&self) -> [Option<ValueId>; 4] {
        let shape = self.view.as_ref().and_then(|(_, shape)| *shape);
        [self.scale, self.bias, shape, self.residual.as_ref().map(|(_, residual)| *residual)]
    }

    /// Adds the step that computes what `value` holds.
    fn emit(self, program: &mut Program, value: ValueId) -> ValueId {
        let extras = self.extras().into_iter().flatten();
        let inputs: Vec<_> = [self.input, self.weights].into_iter().chain(extras).collect();
        program.emit_like(value, self, &inputs)
    }

    /// Takes the weights and the extras from the next `positions` of `inputs`.
    fn operands<'a>(
        &self,
        inputs: &'a Inputs<'_>,
        positions: &mut RangeFrom<usize>,
    ) -> Result<Operands<'a>> {
        let mut next = || &inputs[positions.next().unwrap_or_default()];
        let weights = next().object()?;
        let [scale, bias, shape, residual] = self.extras().map(|extra| extra.map(|_| next()));
        let (scale, bias) =
            (scale.map(Tensor::elements).transpose()?, bias.map(Tensor::elements).transpose()?);
        Ok(Operands { weights, scale, bias, shape, residual })
    }

    fn run(&self, context: &Context<'_>, x: &Tensor, operands: &Operands<'_>) -> Result<Tensor> {
        let Operands { weights, scale, bias, shape, residual } = *operands;
        let compute = |residual, activation| {
            let sums =
                weights.apply(context, x, &Epilogue { scale, bias, residual, activation })?;
            match &self.view {
                Some((view, _)) => {
                    Ok(view.call(context, [sums].into_iter().chain(shape.cloned()))?.remove(0))
                }
                None => Ok(sums),
            }
        };
        let Some(((add, _), residual)) = self.residual.as_ref().zip(residual) else {
            return compute(None, self.activation);
        };
        if weights.output_len(x)? == residual.len() {
            let output: Tensor = compute(Some(residual.elements()?), self.activation)?;
            if output.dims() == residual.dims() {
                return Ok(output);
            }
        }
        let mut output =
            add.call(context, [compute(None, Activation::None)?, residual.clone()])?.remove(0);
        apply_in_place(context, self.activation, &mut output)?;
        Ok(output)
    }
}

impl Fused for Layer {
    fn name(&self) -> &'static str {
        self.name
    }

    fn kernel(&self) -> Result<Kernel> {
        let layer = self.clone();
        Ok(Kernel::new(move |context, inputs| {
            layer.run(context, &inputs[0], &layer.operands(inputs, &mut (1..))?)
        }))
    }
}
