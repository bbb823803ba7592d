//! What the expansions share.

use weir_core::{Result, Tensor, bail};
use weir_graph::{Attr, Attrs, Edge, Node, Sketch};
use weir_op::{ExpansionFn, Op, shape};

/// What an [`ExpansionFn`] gives.
pub type Expanded = Result<Option<Vec<Edge>>>;

pub const fn row(name: &'static str, expansion: ExpansionFn) -> Op {
    Op::expanding(name, shape::unknown, expansion)
}

pub fn only(output: Edge) -> Expanded {
    Ok(Some(vec![output]))
}

/// Applies `op` with the attributes of `node` that it declares too.
pub fn like(sketch: &mut Sketch<'_>, op: &str, node: &Node, inputs: &[Edge]) -> Result<Vec<Edge>> {
    let signature = sketch.library().signature(op)?;
    let shared = node.attrs().iter().filter(|(name, _)| signature.attr(name).is_some());
    sketch.node(op, inputs, shared.map(|(name, attr)| (name, attr.clone())).collect::<Attrs>())
}

/// `value`, with the type of `other`.
pub fn cast_like(sketch: &mut Sketch<'_>, value: Edge, other: Edge) -> Result<Edge> {
    match (sketch.fact(value)?.dtype, sketch.fact(other)?.dtype) {
        (given, wanted) if given == wanted => Ok(value),
        (_, wanted) => sketch.apply_with("Cast", &[value], [("DstT", Attr::Type(wanted))]),
    }
}

/// Applies a binary op to `x` and a number.
pub fn with_number(sketch: &mut Sketch<'_>, op: &str, x: Edge, number: f64) -> Result<Edge> {
    let number = sketch.constant(&Tensor::scalar(number)?)?;
    let number = cast_like(sketch, number, x)?;
    sketch.apply(op, &[x, number])
}

/// `(x - mean) / sqrt(variance + epsilon) * scale + offset`.
pub fn normalize(
    sketch: &mut Sketch<'_>,
    node: &Node,
    x: Edge,
    parameters: [Edge; 4],
) -> Result<Edge> {
    let [scale, offset, mean, variance] = parameters.map(|it| cast_like(sketch, it, x));
    let spread = with_number(sketch, "AddV2", variance?, node.attr::<f32>("epsilon")?.into())?;
    let inverse = sketch.apply("Rsqrt", &[spread])?;
    let factor = sketch.apply("Mul", &[inverse, scale?])?;
    let (scaled, centre) =
        (sketch.apply("Mul", &[x, factor])?, sketch.apply("Mul", &[mean?, factor])?);
    let shift = sketch.apply("Sub", &[offset?, centre])?;
    sketch.apply("AddV2", &[scaled, shift])
}

/// One of the activations that TensorFlow fuses into other ops.
pub fn activate(sketch: &mut Sketch<'_>, node: &Node, name: &str, x: Edge) -> Result<Edge> {
    let gate = match name {
        "Identity" => return Ok(x),
        "Elu" | "Relu" | "Relu6" | "Sigmoid" | "Softplus" | "Tanh" => {
            return sketch.apply(name, &[x]);
        }
        "LeakyRelu" => {
            let alpha = Attr::Float(node.attr("leakyrelu_alpha")?);
            return sketch.apply_with(name, &[x], [("alpha", alpha)]);
        }
        "_MklSwish" | "Swish" => sketch.apply("Sigmoid", &[x])?,
        "_MklFusedMish" | "Mish" => {
            let soft = sketch.apply("Softplus", &[x])?;
            sketch.apply("Tanh", &[soft])?
        }
        "_FusedHardSwish" | "HardSwish" => {
            let shifted = with_number(sketch, "AddV2", x, 3.0)?;
            let clipped = sketch.apply("Relu6", &[shifted])?;
            with_number(sketch, "Mul", clipped, 1.0 / 6.0)?
        }
        "GeluExact" => {
            let scaled = with_number(sketch, "Mul", x, std::f64::consts::FRAC_1_SQRT_2)?;
            let curve = sketch.apply("Erf", &[scaled])?;
            from_zero_to_one(sketch, curve)?
        }
        "GeluApproximate" => {
            let cube = with_number(sketch, "Pow", x, 3.0)?;
            let bend = with_number(sketch, "Mul", cube, 0.044715)?;
            let bent = sketch.apply("AddV2", &[x, bend])?;
            let scaled = with_number(sketch, "Mul", bent, (2.0 / std::f64::consts::PI).sqrt())?;
            let curve = sketch.apply("Tanh", &[scaled])?;
            from_zero_to_one(sketch, curve)?
        }
        _ => bail!(Unimplemented, "the fused op '{name}' is not supported"),
    };
    sketch.apply("Mul", &[x, gate])
}

/// Maps a curve that runs from -1 to 1.
fn from_zero_to_one(sketch: &mut Sketch<'_>, curve: Edge) -> Result<Edge> {
    let raised = with_number(sketch, "AddV2", curve, 1.0)?;
    with_number(sketch, "Mul", raised, 0.5)
}
