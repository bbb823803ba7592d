//! A depthwise convolution with the convolutions before and after it, as mobile nets stack them.

use smallvec::SmallVec;
use weir_core::{DType, Dims, Result, Tensor};
use weir_kernels::conv::stack;
use weir_op::program::{Fused, Program, Step, ValueId};
use weir_op::{Context, Inputs, Kernel};

use super::weights::{Packing, Weights};
use super::{Layer, Operands};

/// Its inputs are the images, and then the other inputs of each layer in turn.
#[derive(Clone)]
struct Stack {
    layers: Vec<Layer>,
    ends_depthwise: bool,
}

pub fn stack(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let step = program.source(value)?;
    let (layer, is_depthwise) = image_layer(program, step)?;
    let earlier = program.sole_source(step.inputs[0])?;
    let mut stack = match earlier.fused::<Stack>() {
        Some(stack) => stack.ends_depthwise.then(|| stack.clone())?,
        None => image_layer(program, earlier)
            .map(|(first, ends_depthwise)| Stack { layers: vec![first.clone()], ends_depthwise })?,
    };
    if is_depthwise == stack.ends_depthwise || stack.layers.last()?.residual.is_some() {
        return None;
    }
    stack.layers.push(layer.clone());
    stack.ends_depthwise = is_depthwise;
    let inputs = [&earlier.inputs[..], &step.inputs[1..]].concat();
    Some(program.emit_like(value, stack, &inputs))
}

/// The step's layer if it turns images into images, and whether it is depthwise.
fn image_layer<'a>(program: &Program, step: &'a Step) -> Option<(&'a Layer, bool)> {
    let layer = step.fused::<Layer>().filter(|layer| layer.view.is_none())?;
    match program.producer(step.inputs[1]).fused()? {
        Packing::Dense(_) => None,
        Packing::Convolution { .. } => Some((layer, false)),
        Packing::Depthwise(_) => Some((layer, true)),
    }
}

impl Fused for Stack {
    fn name(&self) -> &'static str {
        "ConvolutionStack"
    }

    fn kernel(&self) -> Result<Kernel> {
        let stack = self.clone();
        Ok(Kernel::new(move |context, inputs| stack.run(context, inputs)))
    }
}

impl Stack {
    fn run(&self, context: &Context<'_>, inputs: &Inputs<'_>) -> Result<Tensor> {
        let mut positions = 1..;
        let operands = self.layers.iter().map(|layer| layer.operands(inputs, &mut positions));
        let operands: SmallVec<[_; 3]> = operands.collect::<Result<_>>()?;
        if let Some(output) = self.run_in_bands(context, &inputs[0], &operands)? {
            return Ok(output);
        }
        let mut images = inputs[0].clone();
        for (layer, operands) in self.layers.iter().zip(&operands) {
            let output = layer.run(context, &images, operands)?;
            context.recycle(std::mem::replace(&mut images, output));
        }
        Ok(images)
    }

    /// Gives nothing where the layers do better on their own, or have to report a mistake.
    fn run_in_bands(
        &self,
        context: &Context<'_>,
        images: &Tensor,
        operands: &[Operands<'_>],
    ) -> Result<Option<Tensor>> {
        let (mut stages, mut dims) = (SmallVec::<[_; 3]>::new(), Dims::from(images.dims()));
        let mut products = 0usize;
        for (layer, operands) in self.layers.iter().zip(operands) {
            let Weights::Filter(filter) = operands.weights else { return Ok(None) };
            let epilogue = operands.epilogue(layer.activation)?;
            let Some(stage) = filter.stage(&mut dims, epilogue) else { return Ok(None) };
            if operands.residual.is_some_and(|residual| residual.dims() != &dims[..]) {
                return Ok(None);
            }
            stages.push(stage);
            products = products.saturating_add(
                dims.iter().fold(filter.terms(), |all, &size| all.saturating_mul(size)),
            );
        }
        let ([batch, height, width, channels], values) = (images.with_rank()?, images.elements()?);
        let images = weir_kernels::conv::Images { values, batch, height, width, channels };
        let stack = stack::Stack::new(images, &stages);
        if !stack.pays(context.pool) {
            return Ok(None);
        }
        context.count_products(products, 1);
        let mut output = context.allocate(DType::F32, &dims)?;
        stack.run(context.pool, output.elements_mut()?)?;
        Ok(Some(output))
    }
}
