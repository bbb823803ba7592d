//! Elementwise ops on integers with a range, and changes of that range.

use smallvec::smallvec;
use weir_core::{DType, PartialShape, Result, Tensor, bail, ensure, merge_dims};
use weir_graph::{Fact, Node};
use weir_op::engine::broadcast;
use weir_op::engine::combine::Combine;
use weir_op::engine::strided::broadcast_to;
use weir_op::{Context, Inputs, Kernel, Op, Outputs};

use super::{Range, centred, first_range, like_first, ranged, ranges};
use crate::levels::{doubles, ends, mapped};

pub const OPS: &[Op] = &[
    Op::new("QuantizedAdd", pair_shape, add),
    Op::new("QuantizedMul", pair_shape, multiply),
    Op::new("QuantizedBiasAdd", bias_shape, add_bias),
    Op::new("QuantizedRelu", like_first, |node| rectify(node, None)),
    Op::new("QuantizedRelu6", like_first, |node| rectify(node, Some(6.0))),
    Op::new("Requantize", like_first, requantize),
    Op::new("QuantizeDownAndShrinkRange", like_first, requantize),
    Op::new(
        "RequantizationRange",
        |node, inputs| Ok(like_first(node, inputs)?.split_off(1)),
        |_| {
            Ok(Kernel::multiple(|context, inputs| {
                let Range { least, greatest, .. } = used_range(context, inputs, DType::QU8)?;
                Ok(smallvec![Tensor::scalar(least)?, Tensor::scalar(greatest)?])
            }))
        },
    ),
];

fn pair_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    ranged(broadcast::shape(&inputs[0].shape, &inputs[1].shape)?, &inputs[2..])
}

fn bias_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (shape, [channels]) = (&inputs[0].shape, inputs[1].shape.with_rank()?);
    ensure!(shape.rank().is_none_or(|rank| rank >= 2), "shape {shape} must have rank 2 or more");
    let last = merge_dims(shape.dim(-1), channels)?;
    let dims = shape.dims().map(|dims| [&dims[..dims.len() - 1], &[last]].concat());
    ranged(dims.map(PartialShape::new).unwrap_or_default(), &inputs[2..])
}

fn combined(context: &Context, how: Combine, [x, y]: [Tensor; 2], range: Range) -> Result<Outputs> {
    let dims = broadcast::dims(x.dims(), y.dims())?;
    let mut result = broadcast_to(context, &x, &dims)?;
    how.apply(&mut result, &broadcast_to(context, &y, &dims)?)?;
    range.outputs(context, result)
}

fn add(node: &Node) -> Result<Kernel> {
    const HEADROOM: f32 = (1 << 14) as f32;
    let dtype = node.outputs()[0].dtype;
    Ok(Kernel::multiple(move |context, inputs| {
        let ranges = ranges(inputs)?;
        ranges.into_iter().try_for_each(Range::check_order)?;
        let sum = Range::symmetric(dtype, ranges[0].reach().max(ranges[1].reach()) * HEADROOM);
        let single = (0..2).find(|&at| inputs[at].len() == 1);
        let [x, y] = [0, 1].map(|at| {
            let level = |int| sum.level_of(ranges[at].value_of(int));
            let (start, step) = (level(0.0), level(1.0) - level(0.0));
            let convert = |int| if single == Some(at) { level(int) } else { start + int * step };
            mapped(context, &inputs[at], |int| sum.clamp(convert(int)))
        });
        combined(context, Combine::Add, [x?, y?], sum)
    }))
}

fn add_bias(node: &Node) -> Result<Kernel> {
    const HEADROOM: f32 = (1 << 17) as f32;
    let dtype = node.outputs()[0].dtype;
    Ok(Kernel::multiple(move |context, inputs| {
        let ([x, bias], ranges) = (inputs.first(), ranges(inputs)?);
        let fits = x.rank() >= 2 && bias.dims() == &x.dims()[x.rank() - 1..] && !bias.is_empty();
        ensure!(fits, "{bias:?} must have a value for each channel of {x:?}");
        let sum = Range::symmetric(dtype, ranges[0].reach().max(ranges[1].reach()) * HEADROOM);
        let ([convert, convert_bias], zero) =
            (ranges.map(|it| it.quick_converter(sum)), sum.quantize(0.0));
        let terms =
            [mapped(context, x, convert)?, mapped(context, bias, |int| convert_bias(int) + zero)?];
        combined(context, Combine::Add, terms, sum)
    }))
}

fn multiply(node: &Node) -> Result<Kernel> {
    let dtype = node.outputs()[0].dtype;
    Ok(Kernel::multiple(move |context, inputs| {
        let ranges @ [x, y] = ranges(inputs)?;
        combined(
            context,
            Combine::Multiply,
            centred(context, inputs, ranges)?,
            x.of_products(y, dtype)?,
        )
    }))
}

fn rectify(node: &Node, ceiling: Option<f32>) -> Result<Kernel> {
    if node.outputs()[0].dtype != node.inputs()[0].dtype {
        bail!(Unimplemented, "out_type must be the type of the input");
    }
    Ok(Kernel::multiple(move |context, inputs| {
        let range = first_range(inputs)?;
        let (low, high) = (range.quantize(0.0), ceiling.map_or(f64::MAX, |x| range.quantize(x)));
        range.outputs(context, mapped(context, &inputs[0], |int| int.max(low).min(high))?)
    }))
}

/// The range that the first input fills, with zero unless all is negative.
fn used_range(context: &Context, inputs: &Inputs, dtype: DType) -> Result<Range> {
    let (range, ints) = (first_range(inputs)?, doubles(context, &inputs[0])?);
    let [first, last] = ends(range.dtype);
    let ints = ints.elements::<f64>()?.iter().copied();
    let (least, greatest) = (ints.clone().fold(last, f64::min), ints.fold(first, f64::max));
    Ok(Range { dtype, least: range.value_of(least).min(0.0), greatest: range.value_of(greatest) })
}

fn requantize(node: &Node) -> Result<Kernel> {
    let dtype = node.outputs()[0].dtype;
    Ok(Kernel::multiple(move |context, inputs| {
        let from = first_range(inputs)?;
        let to = match inputs.len() {
            3 => used_range(context, inputs, dtype)?,
            _ => Range::new(dtype, [&inputs[3], &inputs[4]])?,
        };
        let is_sound = inputs.len() == 3 || to.least <= 0.0 && to.least <= to.greatest;
        ensure!(is_sound, "cannot requantize to the range from {} to {}", to.least, to.greatest);
        let ints = match (from.dtype, dtype) {
            (DType::QI32, DType::QU8) => mapped(context, &inputs[0], narrowing(from, to)),
            _ => mapped(context, &inputs[0], |int| to.quantize(from.value_of(int))),
        };
        to.outputs(context, ints?)
    }))
}

/// From 32 bits to 8, in fixed point with 16 bits of fraction.
fn narrowing(from: Range, to: Range) -> impl Fn(f64) -> f64 {
    const ONE: f64 = 65536.0;
    let per_width = |x: f64| if to.width() == 0.0 { 0.0 } else { x / f64::from(to.width()) };
    let scale = per_width(255.0 * ONE * f64::from(from.width())) as i64;
    let middle = ((from.least + from.greatest) / 2.0 * per_width(255.0) as f32 * ONE as f32) as i64;
    let start = per_width(ONE * (f64::from(to.least) * 255.0)).round() as i64;
    let offset = middle.wrapping_sub(start).wrapping_add(1 << 15);
    move |int| {
        (((int as i64).wrapping_mul(scale) >> 32).wrapping_add(offset) >> 16).clamp(0, 255) as f64
    }
}
