//! Batch normalization as one op, and its gradient. Narrow floats are computed in `f32`.

use weir_core::{DType, PartialShape, Result, Tensor, axis_index, ensure, merge_dims};
use weir_graph::{Fact, Node};
use weir_kernels::dispatch;
use weir_op::engine::broadcast::binary::apply;
use weir_op::engine::reduce::{Axes, sum};
use weir_op::{Context, Inputs, Kernel, Op, Outputs, typed};

use crate::format::Format;
use crate::gradient;

pub const OPS: &[Op] = &[
    Op::new("FusedBatchNorm", shape, kernel)
        .with_gradient(|op| gradient::batch_norm(op, "FusedBatchNormGrad")),
    Op::new("FusedBatchNormV2", shape, kernel)
        .with_gradient(|op| gradient::batch_norm(op, "FusedBatchNormGradV2")),
    Op::new("FusedBatchNormV3", shape, kernel)
        .with_gradient(|op| gradient::batch_norm(op, "FusedBatchNormGradV3")),
    Op::new("FusedBatchNormGrad", slopes_shape, slopes_kernel)
        .with_gradient(gradient::batch_norm_slope),
    Op::new("FusedBatchNormGradV2", slopes_shape, slopes_kernel)
        .with_gradient(gradient::batch_norm_slope),
    Op::new("FusedBatchNormGradV3", slopes_shape, slopes_kernel)
        .with_gradient(gradient::batch_norm_slope),
];

#[derive(Clone, Copy)]
struct BatchNorm {
    format: Format,
    rank: usize,
    epsilon: f32,
    is_training: bool,
    /// The batch's share in the running statistics.
    weight: f32,
}

impl BatchNorm {
    fn new(node: &Node) -> Result<Self> {
        Ok(Self {
            format: Format::of(node),
            rank: rank(node)?,
            epsilon: node.attr("epsilon")?,
            is_training: node.attr("is_training")?,
            weight: node.attr("exponential_avg_factor").unwrap_or(1.0),
        })
    }

    /// How many inputs, from the scale on, are read. Old statistics may have no weight.
    fn vectors(self) -> usize {
        if self.is_training && self.weight == 1.0 { 2 } else { 4 }
    }

    /// The images with their channels last, once the `vectors` are known to fit them.
    fn enter<'a>(
        self,
        context: &Context,
        images: Tensor,
        vectors: impl Iterator<Item = &'a Tensor>,
    ) -> Result<Tensor> {
        let (dims, rank) = (images.dims(), self.rank);
        ensure!(dims.len() == rank, "shape {dims:?} must have the rank of data_format, {rank}");
        let images = self.format.enter(context, images)?;
        let channels = images.dims()[images.rank() - 1];
        for dims in vectors.map(Tensor::dims) {
            ensure!(dims == [channels], "shape {dims:?} does not fit {channels} channels");
        }
        Ok(images)
    }

    /// `scale / sqrt(variance + epsilon)`.
    fn normalized(self, context: &Context, scale: Tensor, variance: &Tensor) -> Result<Tensor> {
        apply(context, scale, variance, move |scale, variance| {
            scale / (variance + self.epsilon).sqrt()
        })
    }

    fn forward(self, context: &Context, inputs: &mut Inputs, outputs: usize) -> Result<Outputs> {
        let images = inputs.take(0);
        let images =
            self.enter(context, images, (1..=self.vectors()).map(|index| &inputs[index]))?;
        let [scale, offset, old_mean, old_variance] =
            [1, 2, 3, 4].map(|index| inputs[index].clone());
        // Even statistics that have no weight are vectors.
        old_mean.with_rank::<1>().and(old_variance.with_rank::<1>())?;
        let (mut running, mut used) =
            ([old_mean.clone(), old_variance.clone()], [old_mean, old_variance]);
        if self.is_training {
            let (used_mean, count) = (mean(context, images.clone())?, pixels(&images));
            let squares =
                apply(context, images.clone(), &used_mean, |x, mean| (x - mean) * (x - mean))?;
            used = [used_mean, mean(context, squares)?];
            // The running variance estimates that of the population.
            let corrections = [1.0, count / (count - 1.0).max(1.0)];
            for ((running, batch), correction) in running.iter_mut().zip(&used).zip(corrections) {
                let (share, kept) = (self.weight * correction, 1.0 - self.weight);
                *running = match self.weight {
                    1.0 => apply(context, batch.clone(), batch, move |new: f32, _| share * new),
                    _ => apply(context, batch.clone(), running, move |new, old| {
                        share * new + kept * old
                    }),
                }?;
            }
        } else if images.is_empty() {
            // Even so, TensorFlow gives the statistics of no pixels.
            let unknown = apply(context, scale.clone(), &scale, |_: f32, _| f32::NAN)?;
            running = [unknown.clone(), unknown];
        }
        let factor = self.normalized(context, scale, &used[1])?;
        let y = affine(context, images, [&used[0], &factor, &offset])?;
        let mut results: Outputs =
            [self.format.leave(context, y)?].into_iter().chain(running).chain(used).collect();
        if outputs > results.len() {
            results.push(context.scalar(0f32)?);
        }
        Ok(results)
    }

    fn backward(self, context: &Context, inputs: &mut Inputs) -> Result<Outputs> {
        let [slope, images, scale, center, variance] = inputs.first();
        ensure!(slope.dims() == images.dims(), "y_backprop and x must have one shape");
        let enter = |images: &Tensor| {
            self.enter(context, images.clone(), [scale, center, variance].into_iter())
        };
        let (mut slope, centered) =
            (enter(slope)?, apply(context, enter(images)?, center, |x, mean| x - mean)?);
        let offset_slope = total(context, slope.clone())?;
        let moment = total(context, apply(context, slope.clone(), &centered, |a, b| a * b)?)?;
        if self.is_training {
            // Each value also moves the batch's mean and variance.
            let count = pixels(&slope);
            let tilt = apply(context, moment.clone(), variance, move |moment, variance| {
                moment / count / (variance + self.epsilon)
            })?;
            let drift = apply(context, centered, &tilt, |a, b| a * b)?;
            let drift =
                apply(context, drift, &offset_slope, move |drift, total| drift + total / count)?;
            slope = apply(context, drift, &slope, |drift, slope| slope - drift)?;
        }
        let factor = self.normalized(context, scale.clone(), variance)?;
        let x_slope = self.format.leave(context, apply(context, slope, &factor, |a, b| a * b)?)?;
        let (scale_slope, unused) =
            (self.normalized(context, moment, variance)?, context.zeros(DType::F32, &[0])?);
        Ok([x_slope, scale_slope, offset_slope, unused.clone(), unused].into_iter().collect())
    }
}

/// The name of a format has a letter for each axis.
fn rank(node: &Node) -> Result<usize> {
    node.attr::<&str>("data_format").map(str::len)
}

fn pixels(images: &Tensor) -> f32 {
    images.dims()[..images.rank() - 1].iter().product::<usize>() as f32
}

/// The sum of each channel.
fn total(context: &Context, images: Tensor) -> Result<Tensor> {
    let axes: Axes = (1..=images.rank()).map(|axis| axis < images.rank()).collect();
    let totals = sum::<f32>(context, &images, &axes, false);
    context.recycle(images);
    totals
}

fn mean(context: &Context, images: Tensor) -> Result<Tensor> {
    let count = context.scalar(pixels(&images))?;
    apply(context, total(context, images)?, &count, |total, count| total / count)
}

/// `(x - center) * factor + offset`, in one pass.
fn affine(context: &Context, images: Tensor, vectors: [&Tensor; 3]) -> Result<Tensor> {
    let [center, factor, offset] = vectors.map(Tensor::elements::<f32>);
    let (center, factor, offset) = (center?, factor?, offset?);
    let (shared, mut result) = match images.is_writable() {
        true => (None, images),
        false => (Some(&images), context.allocate(DType::F32, images.dims())?),
    };
    let (source, width) = (shared.map(Tensor::elements::<f32>).transpose()?, center.len());
    context.pool.for_rows(result.elements_mut::<f32>()?, width, width / 4 + 1, |first, rows| {
        dispatch(
            #[inline(always)]
            || {
                for (at, row) in (first..).zip(rows.chunks_mut(width)) {
                    let terms = center.iter().zip(factor).zip(offset);
                    let map = |x: f32, ((center, factor), offset): ((&f32, &f32), &f32)| {
                        (x - center) * factor + offset
                    };
                    match source {
                        Some(source) => (row.iter_mut().zip(&source[at * width..]).zip(terms))
                            .for_each(|((out, &x), terms)| *out = map(x, terms)),
                        None => {
                            row.iter_mut().zip(terms).for_each(|(x, terms)| *x = map(*x, terms))
                        }
                    }
                }
            },
        )
    });
    Ok(result)
}

fn kernel(node: &Node) -> Result<Kernel> {
    let (norm, outputs) = (BatchNorm::new(node)?, node.outputs().len());
    typed!(node, [f32] => {
        Kernel::multiple(move |context, inputs| norm.forward(context, inputs, outputs))
    })
}

fn slopes_kernel(node: &Node) -> Result<Kernel> {
    let norm = BatchNorm::new(node)?;
    typed!(node, [f32] => Kernel::multiple(move |context, inputs| norm.backward(context, inputs)))
}

/// What the `images` and the `vectors` say of the first images' shape, and of their channels.
fn known(node: &Node, images: &[&Fact], vectors: &[&Fact]) -> Result<(Fact, Fact)> {
    let rank = rank(node)?;
    let (axis, mut channels) = (axis_index(Format::of(node).channel_axis(), rank)?, None);
    for fact in images {
        channels =
            merge_dims(channels, fact.shape.merge(&PartialShape::of_rank(rank))?.dim(axis as i64))?;
    }
    for fact in vectors {
        channels = merge_dims(channels, fact.shape.with_rank::<1>()?[0])?;
    }
    let dim =
        |index: usize| if index == axis { channels } else { images[0].shape.dim(index as i64) };
    Ok((PartialShape::new((0..rank).map(dim)).into(), PartialShape::new([channels]).into()))
}

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (images, vector) =
        known(node, &inputs[..1], &inputs[1..][..BatchNorm::new(node)?.vectors()])?;
    let mut facts = vec![images];
    facts.resize(5, vector);
    facts.resize(node.outputs().len(), Fact::scalar());
    Ok(facts)
}

fn slopes_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (images, vector) = known(node, &inputs[..2], &inputs[2..5])?;
    let unused = Fact::from(PartialShape::known(&[0]));
    Ok(vec![images, vector.clone(), vector, unused.clone(), unused])
}
