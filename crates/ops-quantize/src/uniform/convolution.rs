//! Convolutions in uniform quantization. A matrix product is one without spatial axes.
//!
//! In the hybrid ops the left operand is floats, and each of its examples is quantized on the spot.

use weir_core::{Bytes, DType, Dim, PartialShape, Result, Tensor, ensure, error};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::engine::strided::transpose;
use weir_op::engine::window::Slide;
use weir_op::{Context, Kernel, Op};
use weir_proto::{Message, UniformQuantizedConvolutionDimensionNumbersAttr as Numbers};

use super::{Spec, quantized, rescaled};
use crate::levels::{mapped, mapped_by_position};
use crate::products::{Axis, convolve};

pub const OPS: &[Op] = &[
    Op::new("UniformQuantizedDot", shape, kernel),
    Op::new("UniformQuantizedDotHybrid", shape, kernel),
    Op::new("UniformQuantizedConvolution", shape, kernel),
    Op::new("UniformQuantizedConvolutionHybrid", shape, kernel),
];

/// The most that a stride, a dilation or a padding may be, so that no size overflows.
const LARGEST_STEP: usize = 1 << 20;

/// The orders of axes that [`convolve`] takes and gives.
struct Orders {
    images: Vec<usize>,
    filter: Vec<usize>,
    result: Vec<usize>,
}

impl Orders {
    fn of(node: &Node, rank: usize) -> Result<Self> {
        let Ok(encoded) = node.attr::<Bytes>("dimension_numbers") else {
            ensure!(rank == 2, "the operands must be matrices");
            return Ok(Self { images: vec![0, 1], filter: vec![0, 1], result: vec![0, 1] });
        };
        let spatial = Vec::from_iter(2..rank as i64);
        let usual = Numbers {
            input_feature_dimension: 1,
            input_spatial_dimensions: spatial.clone(),
            kernel_input_feature_dimension: 1,
            kernel_spatial_dimensions: spatial.clone(),
            output_feature_dimension: 1,
            output_spatial_dimensions: spatial,
            ..Numbers::default()
        };
        let it = if encoded.is_empty() { Ok(usual) } else { Numbers::decode(encoded) };
        let it =
            it.map_err(|cause| error!(InvalidArgument, "dimension_numbers is corrupt: {cause}"))?;
        let order = |parts: [&[i64]; 3]| {
            let order = Vec::from_iter(parts.concat().into_iter().map(|axis| axis as usize));
            let is_whole = order.len() == rank && (0..rank).all(|axis| order.contains(&axis));
            ensure!(is_whole, "dimension_numbers must name each of {rank} axes once");
            Ok(order)
        };
        Ok(Self {
            images: order([
                &[it.input_batch_dimension],
                &it.input_spatial_dimensions,
                &[it.input_feature_dimension],
            ])?,
            filter: order([
                &it.kernel_spatial_dimensions,
                &[it.kernel_input_feature_dimension],
                &[it.kernel_output_feature_dimension],
            ])?,
            result: order([
                &[it.output_batch_dimension],
                &it.output_spatial_dimensions,
                &[it.output_feature_dimension],
            ])?,
        })
    }

    /// For each axis of the output, where [`convolve`] has it.
    fn back(&self) -> Vec<usize> {
        let mut back = Vec::from_iter(0..self.result.len());
        back.sort_by_key(|&at| self.result[at]);
        back
    }
}

/// How the window slides along each spatial axis. The shapes are in the orders of [`convolve`].
fn axes(node: &Node, images: &[usize], filter: &[usize]) -> Result<Vec<Axis>> {
    let count = images.len() - 2;
    let list = |name, len, usual: usize| {
        let given: Vec<usize> = if count == 0 { Vec::new() } else { node.attr(name)? };
        let is_sound =
            given.len() == len && given.iter().all(|step| (usual..LARGEST_STEP).contains(step));
        ensure!(given.is_empty() || is_sound, "{name} cannot be {given:?}");
        Ok(if given.is_empty() { vec![usual; len] } else { given })
    };
    let (strides, spreads, dilations) = (
        list("window_strides", count, 1)?,
        list("lhs_dilation", count, 1)?,
        list("rhs_dilation", count, 1)?,
    );
    let (explicit, padding) =
        (list("explicit_padding", 2 * count, 0)?, node.attr("padding").unwrap_or("VALID"));
    ensure!(["SAME", "VALID", "EXPLICIT"].contains(&padding), "the padding cannot be '{padding}'");
    let lacks_sizes =
        padding == "EXPLICIT" && node.attr::<Vec<usize>>("explicit_padding")?.len() != 2 * count;
    ensure!(!lacks_sizes, "explicit_padding must have {} sizes", 2 * count);
    let axis = |at: usize| {
        let (input, size, stride, dilation) =
            (images[at + 1], filter[at], strides[at], dilations[at]);
        let reach = |count: usize, step: usize| {
            count.checked_sub(1).map_or(0, |gaps| gaps.saturating_mul(step).min(1 << 60) + 1)
        };
        let (extent, window) = (reach(input, spreads[at]), reach(size, dilation));
        let total =
            (extent.div_ceil(stride).saturating_sub(1) * stride + window).saturating_sub(extent);
        let margins = match padding {
            "SAME" => [total / 2, total - total / 2],
            "EXPLICIT" => [explicit[2 * at], explicit[2 * at + 1]],
            _ => [0, 0],
        };
        let output = (extent + margins[0] + margins[1] + 1).saturating_sub(window).div_ceil(stride);
        Axis {
            slide: Slide { input, output, size, stride, dilation, margins },
            spread: spreads[at],
        }
    };
    Ok((0..count).map(axis).collect())
}

/// The groups of features and of the batch.
fn groups(node: &Node, images: &[usize], filter: &[usize]) -> Result<[usize; 2]> {
    let count = |name| node.attr::<i64>(name).unwrap_or(1).max(0) as usize;
    let (features, batches) = (count("feature_group_count"), count("batch_group_count"));
    let (depth, outputs) = (filter[filter.len() - 2], filter[filter.len() - 1]);
    let fits = features.min(batches) == 1
        && depth.checked_mul(features) == images.last().copied()
        && images[0].is_multiple_of(batches)
        && outputs.is_multiple_of(features.max(batches));
    ensure!(
        fits,
        "shapes {images:?} and {filter:?} do not fit, in {features} and {batches} groups"
    );
    Ok([features, batches])
}

fn permuted(dims: &[usize], order: &[usize]) -> Vec<usize> {
    order.iter().map(|&axis| dims[axis]).collect()
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (left, right) = (&inputs[0].shape, &inputs[1].shape);
    if node.op().contains("Dot") {
        let ([rows, depth], [inner, columns]): ([Dim; 2], _) =
            (left.with_rank()?, right.with_rank()?);
        return weir_core::merge_dims(depth, inner)
            .map(|_| vec![PartialShape::new([rows, columns]).into()]);
    }
    let (Some(images), Some(filter)) = (left.to_known(), right.to_known()) else {
        return Ok(vec![left.rank().map(PartialShape::of_rank).unwrap_or_default().into()]);
    };
    ensure!(images.len() == filter.len(), "the ranks of {left} and {right} differ");
    let orders = Orders::of(node, images.len())?;
    let (images, filter) = (permuted(&images, &orders.images), permuted(&filter, &orders.filter));
    let batch = images[0] / groups(node, &images, &filter)?[1];
    let sizes = Vec::from_iter(axes(node, &images, &filter)?.iter().map(|axis| axis.slide.output));
    let dims = [&[batch], &sizes[..], &filter[filter.len() - 1..]].concat();
    Ok(vec![PartialShape::known(&permuted(&dims, &orders.back())).into()])
}

/// Makes each example integers less their zero point, and gives the scales.
fn quantize_examples(images: &mut Tensor) -> Result<Vec<f32>> {
    const ENDS: [f64; 2] = [-128.0, 127.0];
    let (count, len) = (images.dims()[0], images.len());
    let quantize = |values: &mut [f64]| {
        let (least, greatest) = (
            values.iter().copied().fold(0.0, f64::min),
            values.iter().copied().fold(0.0, f64::max),
        );
        let scale = ((greatest - least) / 255.0) as f32;
        if scale == 0.0 {
            values.fill(0.0);
            return 1.0;
        }
        // The zero point is reckoned from the end that is nearer to it.
        let [low, high] = [least, greatest].map(|end| end / f64::from(scale));
        let zero =
            if 128.0 + low.abs() < 127.0 + high.abs() { ENDS[0] - low } else { ENDS[1] - high };
        let (zero, inverse) =
            (zero.round().clamp(ENDS[0], ENDS[1]), (255.0 / (greatest - least)) as f32);
        values
            .iter_mut()
            .for_each(|x| *x = quantized(*x, inverse, zero).clamp(ENDS[0], ENDS[1]) - zero);
        scale
    };
    Ok(images.elements_mut()?.chunks_mut((len / count.max(1)).max(1)).map(quantize).collect())
}

fn kernel(node: &Node) -> Result<Kernel> {
    let (is_hybrid, node) = (node.op().ends_with("Hybrid"), node.clone());
    let right = Spec::of(&node, "rhs_")?;
    let others = (!is_hybrid)
        .then(|| -> Result<_> { Ok((Spec::of(&node, "lhs_")?, Spec::of(&node, "output_")?)) })
        .transpose()?;
    ensure!(others.is_none_or(|(left, _)| left.axis.is_none()), "lhs must have one scale");
    Ok(Kernel::new(move |context: &Context, inputs| {
        let ([images, filter], rank) = (inputs.first(), inputs[0].rank());
        ensure!(filter.rank() == rank, "the ranks of {images:?} and {filter:?} differ");
        let (orders, first) = (Orders::of(&node, rank)?, if is_hybrid { 2 } else { 4 });
        let by_outputs =
            |spec: Spec, order: &[usize]| spec.axis.is_none_or(|axis| axis == order[rank - 1]);
        let is_sound = by_outputs(right, &orders.filter)
            && others.is_none_or(|it| by_outputs(it.1, &orders.result));
        ensure!(is_sound, "only the output features can have scales of their own");
        let weights = right.parameters(filter.dims(), [&inputs[first], &inputs[first + 1]])?;
        let left = others
            .map(|it| it.0.parameters(images.dims(), [&inputs[2], &inputs[3]]))
            .transpose()?;
        let (left_scale, left_zero) = left.map_or((1.0, 0.0), |left| left.each[0]);

        let filter = transpose(
            context,
            &mapped_by_position(context, filter, |int, at| int - weights.at(at).1)?,
            &orders.filter,
        )?;
        let mut images =
            transpose(context, &mapped(context, images, |x| x - left_zero)?, &orders.images)?;
        let scales = if is_hybrid { quantize_examples(&mut images)? } else { Vec::new() };
        let groups = groups(&node, images.dims(), filter.dims())?;
        let sums = convolve(
            context,
            &images,
            &filter,
            &axes(&node, images.dims(), filter.dims())?,
            groups,
        )?;

        let (batch, outputs) = (sums.dims()[0], sums.dims()[rank - 1]);
        let weight_scale = |at: usize| weights.each[at % outputs % weights.each.len()].0;
        let result = match others {
            None => mapped_by_position(context, &sums, |sum, at| {
                let example =
                    at % outputs / (outputs / groups[1]) * batch + at / (sums.len() / batch);
                (sum as f32 * scales.get(example).unwrap_or(&1.0) * weight_scale(at)).into()
            }),
            Some((_, spec)) => {
                let spec = Spec { axis: spec.axis.map(|_| rank - 1), ..spec };
                let wanted = spec.parameters(sums.dims(), [&inputs[6], &inputs[7]])?;
                mapped_by_position(context, &sums, |sum, at| {
                    let (scale, zero) = wanted.at(at);
                    let factor =
                        f64::from(left_scale) * f64::from(weight_scale(at)) / f64::from(scale);
                    spec.clamp(rescaled(sum, factor) + zero)
                })
            }
        };
        cast(
            context,
            transpose(context, &result?, &orders.back())?,
            if is_hybrid { DType::F32 } else { DType::QI32 },
        )
    }))
}
