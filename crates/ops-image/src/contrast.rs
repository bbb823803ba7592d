//! Moves each channel of an image away from its mean, or towards it.

use weir_core::{DType, Result, ensure, try_filled};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::gradient::Backward;
use weir_op::shape::require_scalars;
use weir_op::{Kernel, Op};

use crate::setting;

pub const OPS: &[Op] = &[
    Op::new("AdjustContrast", shape, kernel),
    Op::new("AdjustContrastv2", shape, kernel).with_gradient(gradient),
];

fn shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    require_scalars(&inputs[1..])?;
    images_shape(node, inputs)
}

pub fn images_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let rank = inputs[0].shape.rank().unwrap_or(3);
    ensure!(rank >= 3, "images must have rank 3 or more, not {rank}");
    Ok(vec![inputs[0].shape.clone().into()])
}

/// The first version also has bounds for its results.
fn kernel(node: &Node) -> Result<Kernel> {
    let dtype = node.outputs()[0].dtype;
    Ok(Kernel::new(move |context, inputs| {
        let rank = inputs[0].rank();
        ensure!(rank >= 3, "images must have rank 3 or more, not {rank}");
        let optional = |at: usize, default| inputs.iter().nth(at).map_or(Ok(default), setting);
        let factor = setting(&inputs[1])?;
        let (least, greatest) = (optional(2, f32::NEG_INFINITY)?, optional(3, f32::INFINITY)?);
        let mut images = context.writable(cast(context, inputs.take(0), DType::F32)?)?;
        if images.is_empty() {
            return cast(context, images, dtype);
        }
        let [height, width, channels] = std::array::from_fn(|at| images.dims()[rank - 3 + at]);
        // Whole rows are summed and changed at once, which vectorizes for any number of channels.
        let row_len = width * channels;
        let (mut sums, mut means) = (try_filled(0.0, row_len)?, try_filled(0.0, row_len)?);
        for image in images.elements_mut::<f32>()?.chunks_mut(height * row_len) {
            sums.fill(0.0);
            for row in image.chunks(row_len) {
                sums.iter_mut().zip(row).for_each(|(sum, &x)| *sum += f64::from(x));
            }
            for channel in 0..channels {
                let sum: f64 = sums[channel..].iter().step_by(channels).sum();
                let mean = (sum / (height * width) as f64) as f32;
                means[channel..].iter_mut().step_by(channels).for_each(|slot| *slot = mean);
            }
            for row in image.chunks_mut(row_len) {
                for (x, mean) in row.iter_mut().zip(&means) {
                    let moved = (*x - mean) * factor + mean;
                    let capped = if moved > greatest { greatest } else { moved };
                    *x = if capped < least { least } else { capped };
                }
            }
        }
        cast(context, images, dtype)
    }))
}

fn gradient(op: &Backward<'_>) {
    let ([images, factor], dy) = (op.xs(), op.dy());
    let (images, slope) = (images.cast(DType::F32), dy.cast(DType::F32));
    let (axes, area) = (dy.ints(&[-3, -2]), (images.dim(-3) * images.dim(-2)).cast(DType::F32));
    op.give(0, || {
        let mean = slope.sum_keeping(axes) / area;
        ((slope - mean) * factor + mean).cast(dy.dtype())
    });
    op.give(1, || (slope * (images - images.sum_keeping(axes) / area)).sum_all());
}
