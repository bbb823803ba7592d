//! Products, convolutions and normalizations with the ops after them folded in.

use weir_core::{Result, bail, ensure, error};
use weir_graph::{Edge, Node, Sketch};
use weir_op::Op;

use crate::formula::{Expanded, activate, like, normalize, only, row};

pub const OPS: &[Op] = &[
    row("_FusedBatchNormEx", batch_norm),
    row("_FusedConv2D", |node, sketch, inputs| layer("Conv2D", node, sketch, inputs)),
    row("_FusedConv3D", |node, sketch, inputs| layer("Conv3D", node, sketch, inputs)),
    row("_FusedDepthwiseConv2dNative", |node, sketch, inputs| {
        layer("DepthwiseConv2dNative", node, sketch, inputs)
    }),
    row("_FusedMatMul", |node, sketch, inputs| layer("MatMul", node, sketch, inputs)),
];

/// `op` on the first two inputs, and then the node's `fused_ops`, which take the others in turn.
pub fn layer(op: &str, node: &Node, sketch: &mut Sketch<'_>, inputs: &[Edge]) -> Expanded {
    if node.attr::<Vec<i64>>("padding_list").is_ok_and(|pads| pads.iter().any(|&pad| pad != 0)) {
        bail!(Unimplemented, "a convolution with a padding_list is not supported");
    }
    let (mut x, mut args) = (like(sketch, op, node, &inputs[..2])?[0], inputs[2..].iter().copied());
    for name in node.attr::<Vec<&str>>("fused_ops")? {
        let mut arg =
            || args.next().ok_or_else(|| error!(InvalidArgument, "{name} lacks an input"));
        x = match name {
            "BiasAdd" => add_bias(sketch, node, x, arg()?)?,
            "Add" | "AddV2" => sketch.apply("AddV2", &[x, arg()?])?,
            "Mul" => sketch.apply("Mul", &[x, arg()?])?,
            "FusedBatchNorm" => {
                ensure!(channels_are_last(node), "a fused batch normalization needs channels last");
                normalize(sketch, node, x, [arg()?, arg()?, arg()?, arg()?])?
            }
            _ => activate(sketch, node, name, x)?,
        };
    }
    ensure!(args.len() == 0, "the fused ops leave {} inputs unused", args.len());
    only(x)
}

fn channels_are_last(node: &Node) -> bool {
    node.attr::<&str>("data_format").ok().is_none_or(|format| format.ends_with('C'))
}

/// A bias that was added by broadcasting may have more than one dimension.
pub fn add_bias(sketch: &mut Sketch<'_>, node: &Node, x: Edge, bias: Edge) -> Result<Edge> {
    if channels_are_last(node) {
        let is_vector = sketch.fact(bias)?.shape.rank() == Some(1);
        return sketch.apply(if is_vector { "BiasAdd" } else { "AddV2" }, &[x, bias]);
    }
    let format = weir_graph::Attr::String("NCHW".into());
    sketch.apply_with("BiasAdd", &[x, bias], [("data_format", format)])
}

pub fn batch_norm(node: &Node, sketch: &mut Sketch<'_>, inputs: &[Edge]) -> Expanded {
    let mut outputs = like(sketch, "FusedBatchNormV3", node, &inputs[..5])?;
    for &side_input in &inputs[5..] {
        outputs[0] = sketch.apply("AddV2", &[outputs[0], side_input])?;
    }
    let activation = match node.attr("activation_mode")? {
        "None" => "Identity",
        name => name,
    };
    outputs[0] = activate(sketch, node, activation, outputs[0])?;
    Ok(Some(outputs))
}
