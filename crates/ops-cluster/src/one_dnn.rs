//! The ops that TensorFlow puts in a graph when oneDNN is on.

use weir_core::{DType, Result, Tensor};
use weir_graph::{Attr, Edge, Node, Sketch};
use weir_op::Op;

use crate::formula::{Expanded, activate, like, normalize, only, row};
use crate::fused::{add_bias, batch_norm, layer};

pub const OPS: &[Op] = &[
    row("_MklBatchMatMul", renamed),
    row("_MklBatchMatMulV2", renamed),
    row("_MklConjugateTranspose", renamed),
    row("_MklDequantize", renamed),
    row("_MklEinsum", renamed),
    row("_MklFusedBatchMatMulV2", |node, sketch, inputs| {
        layer("BatchMatMulV2", node, sketch, inputs)
    }),
    row("_MklFusedInstanceNorm", instance_norm),
    row("_MklFusedMish", activation),
    row("_MklLayerNorm", layer_norm),
    row("_MklMatMul", renamed),
    row("_MklNativeAvgPool", renamed),
    row("_MklNativeAvgPool3D", renamed),
    row("_MklNativeAvgPool3DGrad", renamed),
    row("_MklNativeAvgPoolGrad", renamed),
    row("_MklNativeConv2D", renamed),
    row("_MklNativeConv2DBackpropFilter", renamed),
    row("_MklNativeConv2DBackpropFilterWithBias", filter_and_bias_gradients),
    row("_MklNativeConv2DBackpropInput", renamed),
    row("_MklNativeConv2DWithBias", biased_convolution),
    row("_MklNativeConv3D", renamed),
    row("_MklNativeConv3DBackpropFilterV2", renamed),
    row("_MklNativeConv3DBackpropInputV2", renamed),
    row("_MklNativeDepthwiseConv2dNative", renamed),
    row("_MklNativeDepthwiseConv2dNativeBackpropFilter", renamed),
    row("_MklNativeDepthwiseConv2dNativeBackpropInput", renamed),
    row("_MklNativeFusedBatchNorm", renamed),
    row("_MklNativeFusedBatchNormEx", batch_norm),
    row("_MklNativeFusedBatchNormGrad", renamed),
    row("_MklNativeFusedBatchNormGradV2", renamed),
    row("_MklNativeFusedBatchNormGradV3", renamed),
    row("_MklNativeFusedBatchNormV2", renamed),
    row("_MklNativeFusedBatchNormV3", renamed),
    row("_MklNativeFusedConv2D", fused_layer),
    row("_MklNativeFusedConv3D", fused_layer),
    row("_MklNativeFusedDepthwiseConv2dNative", fused_layer),
    row("_MklNativeFusedMatMul", fused_layer),
    row("_MklNativeMaxPool", renamed),
    row("_MklNativeMaxPool3D", renamed),
    row("_MklNativeMaxPool3DGrad", renamed),
    row("_MklNativeMaxPoolGrad", renamed),
    row("_MklNativePadWithConv2D", padded_convolution),
    row("_MklNativePadWithFusedConv2D", padded_convolution),
    row("_MklNativeSparseMatrixMatMul", renamed),
    row("_MklSoftmax", renamed),
    row("_MklSwish", activation),
    row("_MklTranspose", renamed),
];

fn plain_name(node: &Node) -> &str {
    let name = node.op().trim_start_matches("_Mkl");
    name.strip_prefix("Native").unwrap_or(name)
}

/// Pooling has one more output than the ordinary op, which its gradient takes and we leave empty.
fn renamed(node: &Node, sketch: &mut Sketch<'_>, inputs: &[Edge]) -> Expanded {
    let has_workspace = node.attrs().find("workspace_enabled").is_some();
    let inputs = if has_workspace { &inputs[..inputs.len().min(3)] } else { inputs };
    let mut outputs = like(sketch, plain_name(node), node, inputs)?;
    for port in node.outputs().iter().skip(outputs.len()) {
        outputs.push(sketch.constant(&Tensor::zeros(port.dtype, &[0])?)?);
    }
    Ok(Some(outputs))
}

fn fused_layer(node: &Node, sketch: &mut Sketch<'_>, inputs: &[Edge]) -> Expanded {
    layer(plain_name(node).trim_start_matches("Fused"), node, sketch, inputs)
}

fn activation(node: &Node, sketch: &mut Sketch<'_>, inputs: &[Edge]) -> Expanded {
    only(activate(sketch, node, node.op(), inputs[0])?)
}

fn biased_convolution(node: &Node, sketch: &mut Sketch<'_>, inputs: &[Edge]) -> Expanded {
    let sums = like(sketch, "Conv2D", node, &inputs[..2])?[0];
    only(add_bias(sketch, node, sums, inputs[2])?)
}

/// The last input has the paddings.
fn padded_convolution(node: &Node, sketch: &mut Sketch<'_>, inputs: &[Edge]) -> Expanded {
    let (mut inputs, paddings) = (inputs[..inputs.len() - 1].to_vec(), inputs[inputs.len() - 1]);
    inputs[0] = sketch.apply("Pad", &[inputs[0], paddings])?;
    match node.attrs().find("fused_ops") {
        Some(_) => layer("Conv2D", node, sketch, &inputs),
        None => like(sketch, "Conv2D", node, &inputs).map(Some),
    }
}

fn filter_and_bias_gradients(node: &Node, sketch: &mut Sketch<'_>, inputs: &[Edge]) -> Expanded {
    let filter = like(sketch, "Conv2DBackpropFilter", node, inputs)?;
    Ok(Some([filter, like(sketch, "BiasAddGrad", node, &inputs[2..])?].concat()))
}

fn layer_norm(node: &Node, sketch: &mut Sketch<'_>, inputs: &[Edge]) -> Expanded {
    only(standardize(sketch, node, [inputs[0], inputs[1], inputs[2]], &[-1])?)
}

/// The scale and the offset have one element for each channel, in whatever shape.
fn instance_norm(node: &Node, sketch: &mut Sketch<'_>, inputs: &[Edge]) -> Expanded {
    let axes: Vec<i64> = node.attr("reduction_axes")?;
    let trailing = if axes.contains(&1) { 0 } else { axes.len() };
    let dims = [vec![-1], vec![1; trailing]].concat();
    let dims = sketch.constant(&Tensor::from_ints(DType::I32, &[dims.len()], &dims)?)?;
    let [scale, offset] = [inputs[1], inputs[2]].map(|it| sketch.apply("Reshape", &[it, dims]));
    let normal = standardize(sketch, node, [inputs[0], scale?, offset?], &axes)?;
    let mut activations = node.attr::<Vec<&str>>("fused_ops")?.into_iter();
    activations.try_fold(normal, |x, name| activate(sketch, node, name, x)).and_then(only)
}

fn standardize(
    sketch: &mut Sketch<'_>,
    node: &Node,
    [x, scale, offset]: [Edge; 3],
    axes: &[i64],
) -> Result<Edge> {
    let axes = sketch.constant(&Tensor::from_ints(DType::I32, &[axes.len()], axes)?)?;
    let keeping = || [("keep_dims", Attr::Bool(true))];
    let mean = sketch.apply_with("Mean", &[x, axes], keeping())?;
    let squares = sketch.apply("SquaredDifference", &[x, mean])?;
    let variance = sketch.apply_with("Mean", &[squares, axes], keeping())?;
    normalize(sketch, node, x, [scale, offset, mean, variance])
}
