//! Batch and layer normalization.

use weir_core::{DType, Result, Tensor, ensure};
use weir_graph::Attrs;
use weir_kernels::normalize::{layer_norm, layer_norm_in_place};
use weir_op::Kernel;
use weir_op::program::{Fused, Program, ValueId};

use crate::formula::{Formula, scalar};

/// Respells inference as `x * scale + shift`, which a layer can absorb.
pub fn expand_batch_norm(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let step = program.source(value)?;
    step.op()
        .filter(|op| matches!(*op, "FusedBatchNorm" | "FusedBatchNormV2" | "FusedBatchNormV3"))?;
    let (node, [x, gamma, beta, mean, variance]) =
        (step.node.clone(), step.inputs[..].try_into().ok()?);
    let [.., channels] = program[x].fact.shape.dims()?[..] else { return None };
    let is_weight = |&weight: &ValueId| {
        program[weight].is_steady && program[weight].fact.shape.dims() == Some(&[channels])
    };
    let suits = node.attr("is_training") == Ok(false)
        && matches!(node.attr("data_format"), Ok("NHWC" | "NDHWC"))
        && program[x].fact.dtype == DType::F32
        && channels.is_some_and(|channels| channels > 1)
        && [gamma, beta, mean, variance].iter().all(is_weight);
    let epsilon = Tensor::scalar(node.attr::<f32>("epsilon").ok().filter(|_| suits)?).ok()?;
    let epsilon = program.constant(&node, epsilon);
    let mut emit =
        |op, inputs: &[ValueId]| program.emit(&node.name, op, Attrs::default(), inputs).ok();
    let padded = emit("AddV2", &[variance, epsilon])?;
    let inverse = emit("Rsqrt", &[padded])?;
    let scale = emit("Mul", &[inverse, gamma])?;
    let center = emit("Mul", &[mean, scale])?;
    let shift = emit("Sub", &[beta, center])?;
    let scaled = emit("Mul", &[x, scale])?;
    emit("AddV2", &[scaled, shift])
}

/// The forms that `tf.nn.batch_normalization`, Keras and Flax give it, or that people write by hand.
static LAYER_NORM: Formula = Formula::new(
    "Add(Mul(x, scale=Mul(Rsqrt(Add(variance, epsilon)), gamma)),
         Sub(beta, Mul(mean=RowMean(x), scale)) | Add(Mul(Neg(mean=RowMean(x)), scale), beta))
   | Add(Mul(Mul(Sub(x, mean=RowMean(x)), Rsqrt(Add(variance, epsilon))), gamma), beta)
   | Add(Mul(Sub(x, RowMean(x)), Mul(Rsqrt(Add(variance, epsilon)), gamma)), beta)
   | Add(Mul(RealDiv(Sub(x, RowMean(x)), Sqrt(Add(variance, epsilon))), gamma), beta)
   | Add(RealDiv(Mul(Sub(x, RowMean(x)), gamma), Sqrt(Add(variance, epsilon))), beta)",
);

static VARIANCE: Formula = Formula::new(
    "RowMean(SquaredDifference(x, RowMean(x)) | Square(Sub(x, RowMean(x))))
   | Maximum(Sub(RowMean(Square(centered=Sub(x, RowMean(x)))), Square(RowMean(centered))), 0)
   | Relu(Sub(RowMean(Square(x)), Square(RowMean(x))))",
);

struct LayerNorm {
    epsilon: f32,
}

pub fn fuse_layer_norm(program: &mut Program, value: ValueId) -> Option<ValueId> {
    let found = LAYER_NORM.find(program, value)?;
    let (x, gamma, beta) = (found["x"], found["gamma"], found["beta"]);
    let (variance, epsilon) = match scalar(program, found["epsilon"]) {
        Some(epsilon) => (found["variance"], epsilon),
        None => (found["epsilon"], scalar(program, found["variance"])?),
    };
    let shape = &program[x].fact.shape;
    let (rank, width) = (shape.rank()?, shape.dim(-1).filter(|&width| width > 0)?);
    let is_row = |weight: ValueId| {
        let shape = &program[weight].fact.shape;
        shape.rank() <= Some(rank) && [shape.dim(-1), shape.element_count()] == [Some(width); 2]
    };
    let suits = VARIANCE.find(program, variance)?["x"] == x && is_row(gamma) && is_row(beta);
    suits.then(|| program.emit_like(value, LayerNorm { epsilon }, &[x, gamma, beta]))
}

impl Fused for LayerNorm {
    fn name(&self) -> &'static str {
        "LayerNorm"
    }

    fn kernel(&self) -> Result<Kernel> {
        let epsilon = self.epsilon;
        Ok(Kernel::new(move |context, inputs| {
            let [x, gamma, beta] = inputs.first();
            let width = gamma.len();
            let fits = width > 0 && x.dims().last() == Some(&width) && beta.len() == width;
            ensure!(fits, "cannot normalize {:?} with {width} weights", x.dims());
            let taken = inputs.take_writable(0);
            let source = if taken.is_some() { None } else { Some(inputs[0].elements::<f32>()?) };
            let mut output =
                taken.map_or_else(|| context.allocate(DType::F32, inputs[0].dims()), Ok)?;
            let (gamma, beta) = (inputs[1].elements()?, inputs[2].elements()?);
            context.pool.for_rows(
                output.elements_mut()?,
                width,
                width,
                |first, rows| match source {
                    None => layer_norm_in_place(rows, gamma, beta, epsilon),
                    Some(source) => {
                        layer_norm(
                            &source[first * width..][..rows.len()],
                            gamma,
                            beta,
                            epsilon,
                            rows,
                        );
                    }
                },
            );
            Ok(output)
        }))
    }
}
