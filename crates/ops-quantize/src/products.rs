//! Convolutions and matrix products of small integers. They are computed in `f64`, which is exact.

use weir_core::{DType, Result, Tensor, element_count};
use weir_op::Context;
use weir_op::engine::product::{Matrix, multiply_into};
use weir_op::engine::window::Slide;

/// How many values are gathered for one product.
const PATCH_VALUES: usize = 1 << 16;

/// Like a [`Slide`], with `spread - 1` zeros imagined between neighbouring inputs.
#[derive(Clone, Copy)]
pub struct Axis {
    pub slide: Slide,
    pub spread: usize,
}

impl Axis {
    /// The input that a tap of the window at `output` meets.
    fn input(&self, output: usize, tap: usize) -> Option<usize> {
        let Slide { input, stride, dilation, margins, .. } = self.slide;
        let at = (output * stride + tap * dilation).checked_sub(margins[0])?;
        (at % self.spread == 0 && at / self.spread < input).then_some(at / self.spread)
    }
}

/// Convolves `images` of shape [batch, axes..., channels] with a `filter` of shape
/// [axes..., depth, outputs]. The outputs fall into as many groups as the channels or the batch do.
pub fn convolve(
    context: &Context,
    images: &Tensor,
    filter: &Tensor,
    axes: &[Axis],
    [feature_groups, batch_groups]: [usize; 2],
) -> Result<Tensor> {
    let (batch, channels) = (images.dims()[0] / batch_groups, images.dims()[images.rank() - 1]);
    let (depth, outputs) = (filter.dims()[filter.rank() - 2], filter.dims()[filter.rank() - 1]);
    let sizes = Vec::from_iter(axes.iter().map(|axis| axis.slide.output));
    let mut result = context.zeros(DType::F64, &[&[batch], &sizes[..], &[outputs]].concat())?;
    if result.is_empty() || filter.is_empty() {
        return Ok(result);
    }
    let (pixels, width, groups) =
        (element_count(&sizes)?, filter.len() / outputs, feature_groups * batch_groups);
    let (values, weights, own) =
        (images.elements::<f64>()?, filter.elements::<f64>()?, outputs / groups);
    let source = |image: usize, mut pixel: usize, mut tap: usize| {
        let (mut start, mut stride) = (0, channels);
        for axis in axes.iter().rev() {
            let Slide { input, output, size, .. } = axis.slide;
            start += axis.input(pixel % output, tap % size)? * stride;
            (pixel, tap, stride) = (pixel / output, tap / size, stride * input);
        }
        Some(image * stride + start)
    };
    let rows = PATCH_VALUES.div_ceil(width);
    let mut patches = vec![0.0; rows * width];
    for (block, out) in result.elements_mut::<f64>()?.chunks_mut(rows * outputs).enumerate() {
        let count = out.len() / outputs;
        for group in 0..groups {
            for (row, patch) in (block * rows..).zip(patches.chunks_mut(width).take(count)) {
                let image = group % batch_groups * batch + row / pixels;
                for (tap, part) in patch.chunks_mut(depth).enumerate() {
                    match source(image, row % pixels, tap) {
                        Some(at) => part.copy_from_slice(
                            &values[at + group % feature_groups * depth..][..depth],
                        ),
                        None => part.fill(0.0),
                    }
                }
            }
            let weights = Matrix {
                values: &weights[group * own..],
                dims: [width, own],
                strides: [outputs, 1],
            };
            let patches = Matrix::new(&patches, count, width);
            multiply_into(context.pool, patches, weights, &mut out[group * own..], outputs)?;
        }
    }
    Ok(result)
}
