//! The layers of a network on integers with a range.

use weir_core::{DType, PartialShape, Result, ensure, merge_dims};
use weir_graph::{Fact, Node};
use weir_op::engine::product::multiply;
use weir_op::engine::window::Geometry;
use weir_op::{Kernel, Op};

use super::{Range, centred, first_range, like_first, ranged, ranges};
use crate::levels::{doubles, mapped};
use crate::products::{Axis, convolve};

pub const OPS: &[Op] = &[
    Op::new("QuantizedMatMul", product_shape, product),
    Op::new("QuantizedConv2D", convolution_shape, convolution),
    Op::new("QuantizedAvgPool", pool_shape, pool),
    Op::new("QuantizedMaxPool", pool_shape, pool),
    Op::new("QuantizedBatchNormWithGlobalNormalization", batch_norm_shape, batch_norm),
    Op::new("QuantizedInstanceNorm", instance_norm_shape, instance_norm),
];

fn flips(node: &Node) -> Result<[bool; 2]> {
    Ok([node.attr("transpose_a")?, node.attr("transpose_b")?])
}

fn product_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (a, b) = (inputs[0].shape.with_rank::<2>()?, inputs[1].shape.with_rank::<2>()?);
    let [row, inner] = flips(node)?.map(usize::from);
    merge_dims(a[1 - row], b[inner])?;
    ranged(PartialShape::new([a[row], b[1 - inner]]), &inputs[2..])
}

fn product(node: &Node) -> Result<Kernel> {
    let (dtype, flips) = (node.outputs()[0].dtype, flips(node)?);
    Ok(Kernel::multiple(move |context, inputs| {
        inputs[0].with_rank::<2>().and(inputs[1].with_rank::<2>())?;
        let ranges = ranges(inputs)?;
        let (range, [a, b]) =
            (ranges[0].of_products(ranges[1], dtype)?, centred(context, inputs, ranges)?);
        range.outputs(context, multiply::<f64>(context, &a, &b, flips)?)
    }))
}

fn convolution_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let [height, width, depth, outputs] = inputs[1].shape.with_rank()?;
    merge_dims(inputs[0].shape.dim(-1), depth)?;
    let shape =
        Geometry::<2>::from_node(node)?.output_shape(&inputs[0].shape, [height, width], outputs)?;
    ranged(shape, &inputs[2..])
}

fn convolution(node: &Node) -> Result<Kernel> {
    let (dtype, geometry) = (node.outputs()[0].dtype, Geometry::<2>::from_node(node)?);
    Ok(Kernel::multiple(move |context, inputs| {
        let ([height, width, depth, _], ranges) = (inputs[1].with_rank()?, ranges(inputs)?);
        let placement = geometry.place(inputs[0].dims(), [height, width])?;
        ensure!(
            depth == placement.channels,
            "the depths of {:?} and {:?} differ",
            inputs[0],
            inputs[1]
        );
        let (range, [images, filter]) =
            (ranges[0].of_products(ranges[1], dtype)?, centred(context, inputs, ranges)?);
        let axes = placement.slides.map(|slide| Axis { slide, spread: 1 });
        range.outputs(context, convolve(context, &images, &filter, &axes[1..], [1, 1])?)
    }))
}

fn window(node: &Node) -> Result<(Geometry, [usize; 2])> {
    let plain = Geometry::unstrided(node)?;
    let steps = |name| plain.steps(name, &node.attr::<Vec<i64>>(name)?);
    Ok((Geometry { strides: steps("strides")?, ..plain }, steps("ksize")?))
}

fn pool_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let ((geometry, size), shape) = (window(node)?, &inputs[0].shape);
    ranged(geometry.output_shape(shape, size.map(Some), shape.with_rank::<4>()?[3])?, &inputs[1..])
}

fn pool(node: &Node) -> Result<Kernel> {
    let ((geometry, size), averages) = (window(node)?, node.op().contains("Avg"));
    Ok(Kernel::multiple(move |context, inputs| {
        let (range, placement) = (first_range(inputs)?, geometry.place(inputs[0].dims(), size)?);
        let (images, channels) = (doubles(context, &inputs[0])?, placement.channels);
        let mut pooled = context.allocate(DType::F64, &placement.output_dims(channels))?;
        let ints = images.elements::<f64>()?;
        for (pixel, out) in pooled.elements_mut::<f64>()?.chunks_mut(channels.max(1)).enumerate() {
            let mut count = 0.0;
            out.fill(if averages { 0.0 } else { f64::MIN });
            placement.for_taps(pixel, |_, source| {
                count += 1.0;
                for (out, &int) in out.iter_mut().zip(&ints[source * channels..]) {
                    *out = if averages { *out + int } else { out.max(int) };
                }
            });
            out.iter_mut().filter(|_| averages).for_each(|sum| *sum /= count);
        }
        range.outputs(context, pooled)
    }))
}

fn batch_norm_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let mut dims = inputs[0].shape.with_rank::<4>()?;
    for vector in inputs[3..].iter().step_by(3) {
        dims[3] = merge_dims(dims[3], vector.shape.with_rank::<1>()?[0])?;
    }
    ranged(PartialShape::new(dims), &[])
}

fn batch_norm(node: &Node) -> Result<Kernel> {
    let range = Range::symmetric(node.outputs()[0].dtype, (1 << 20) as f32);
    let (epsilon, scales): (f32, bool) =
        (node.attr("variance_epsilon")?, node.attr("scale_after_normalization")?);
    Ok(Kernel::multiple(move |context, inputs| {
        let ([.., channels], from) = (inputs[0].with_rank::<4>()?, first_range(inputs)?);
        let vector = |at: usize| {
            ensure!(
                inputs[at].dims() == [channels],
                "{:?} must have {channels} values",
                inputs[at]
            );
            let own = Range::new(from.dtype, [&inputs[at + 1], &inputs[at + 2]])?;
            let floats = mapped(context, &inputs[at], |int| own.value_of(int).into())?;
            Ok(Vec::from_iter(floats.elements::<f64>()?.iter().map(|&x| x as f32)))
        };
        let (mean, variance, beta, gamma) = (vector(3)?, vector(6)?, vector(9)?, vector(12)?);
        let terms = Vec::from_iter((0..channels).map(|at| {
            let scale =
                1.0 / (variance[at] + epsilon).sqrt() * if scales { gamma[at] } else { 1.0 };
            [scale, -mean[at] * scale + beta[at]].map(|term| range.quantize(term) as i32)
        }));
        let one = (range.quantize(1.0) as i32).max(1);
        let mut ints = mapped(context, &inputs[0], |int| range.quantize(from.value_of(int)))?;
        for (int, &[scale, offset]) in
            ints.elements_mut::<f64>()?.iter_mut().zip(terms.iter().cycle())
        {
            *int = ((*int as i32).wrapping_mul(scale) / one).wrapping_add(offset).into();
        }
        range.outputs(context, ints)
    }))
}

fn instance_norm_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    like_first(node, inputs)?;
    ranged(PartialShape::new(inputs[0].shape.with_rank::<4>()?), &[])
}

fn instance_norm(node: &Node) -> Result<Kernel> {
    let (epsilon, separation): (f32, f32) =
        (node.attr("variance_epsilon")?, node.attr("min_separation")?);
    let given: [f32; 2] = [node.attr("given_y_min")?, node.attr("given_y_max")?];
    let given = node.attr::<bool>("output_range_given")?.then_some(given);
    ensure!(given.is_none_or(|[least, greatest]| least < greatest), "the given range is empty");
    Ok(Kernel::multiple(move |context, inputs| {
        let ([_, height, width, channels], from) = (inputs[0].with_rank()?, first_range(inputs)?);
        from.check_order()?;
        let (step, pixels) = (from.width() / from.steps() as f32, (height * width) as f32);
        let mut result = doubles(context, &inputs[0])?;
        let values = result.elements_mut::<f64>()?;
        for image in values.chunks_mut((height * width * channels).max(1)) {
            for channel in 0..channels {
                let own = || image[channel..].iter().step_by(channels).map(|&int| int as f32);
                let mean = own().sum::<f32>() / pixels;
                let variance = own().map(|int| (int - mean) * (int - mean)).sum::<f32>() / pixels;
                let factor = 1.0 / (step * step * variance + epsilon).sqrt();
                let own = image[channel..].iter_mut().step_by(channels);
                own.for_each(|int| *int = (step * (*int as f32 - mean) * factor).into());
            }
        }
        let floats = values.iter().map(|&x| x as f32);
        let found = || {
            [
                floats.clone().fold(f32::INFINITY, f32::min),
                floats.clone().fold(f32::NEG_INFINITY, f32::max),
            ]
        };
        let [least, greatest] = given.unwrap_or_else(found);
        let range = Range {
            least,
            greatest: if greatest - least < separation { least + separation } else { greatest },
            ..from
        };
        let quantize = range.quick_quantizer();
        values.iter_mut().for_each(|x| *x = quantize(*x as f32));
        range.outputs(context, result)
    }))
}
