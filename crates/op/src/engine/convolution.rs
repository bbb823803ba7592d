//! The tuned convolution of `f32` NHWC images.

use std::sync::Arc;

use weir_core::{DType, Dims, Result, Tensor, element_count, ensure};
use weir_kernels::Epilogue;
use weir_kernels::conv::stack::{Stage, StageFilter};
use weir_kernels::conv::{FilterShape, PackedFilter, Window, conv2d, conv2d_unpacked};
use weir_kernels::depthwise::depthwise_conv2d;

use crate::Context;
use crate::engine::window::Geometry;

/// No memory holds images of more values. A stack never allocates its inner images, so nothing else
/// would refuse them, and it counts their bytes unchecked.
const MAX_STAGE_VALUES: usize = 1 << 40;

/// The number of groups in a convolution of images with this many `channels`, by a filter whose
/// last two dimensions are `depth` and `outputs`.
pub fn groups(channels: usize, depth: usize, outputs: usize) -> Result<usize> {
    let divides = channels > 0 && depth > 0 && channels.is_multiple_of(depth);
    ensure!(divides, "the input's depth {channels} is not a multiple of the filter's, {depth}");
    let groups = channels / depth;
    ensure!(outputs.is_multiple_of(groups), "{groups} groups do not divide {outputs} filters");
    Ok(groups)
}

/// A filter that is ready for many convolutions with one geometry.
#[derive(Clone, Debug)]
pub struct Filter {
    geometry: Geometry,
    size: [usize; 2],
    input_channels: usize,
    /// The input channels that one output reads.
    depth: usize,
    output_channels: usize,
    weights: Weights,
}

#[derive(Clone, Debug)]
enum Weights {
    Packed(Arc<PackedFilter>),
    Plain(Tensor, FilterShape),
    Depthwise(Tensor),
}

impl Filter {
    /// Packs `filter`, which is `[height, width, channels / groups, outputs]`, for images with this
    /// many `channels`. The packed form stays with the tensor's storage, so all its users share it.
    pub fn new(filter: &Tensor, geometry: Geometry, channels: usize) -> Result<Self> {
        let mut ready = Self::unpacked(filter, geometry, channels)?;
        // The host may refill an exposed tensor, so nothing that is packed from it could be kept.
        if let Weights::Plain(_, shape) = ready.weights
            && !filter.is_exposed()
        {
            ready.weights = Weights::Packed(
                filter.derived(shape, || Ok(PackedFilter::new(filter.elements()?, shape)?))?,
            );
        }
        Ok(ready)
    }

    /// Like [`Self::new`], for a filter that is used only once.
    pub fn unpacked(filter: &Tensor, geometry: Geometry, channels: usize) -> Result<Self> {
        let [height, width, depth, output_channels] = filter.with_rank()?;
        ensure!(!filter.is_empty(), "the filter of shape {:?} is empty", filter.dims());
        let groups = groups(channels, depth, output_channels)?;
        let size = [height, width];
        let weights = if depth == 1 && groups > 1 {
            Weights::Depthwise(filter.clone())
        } else {
            let window = Window { size, strides: geometry.strides, dilations: geometry.dilations };
            let shape = FilterShape { window, input_channels: channels, output_channels, groups };
            Weights::Plain(filter.clone(), shape)
        };
        Ok(Self { geometry, size, input_channels: channels, depth, output_channels, weights })
    }

    /// Takes `filter`, which is `[height, width, channels, multiplier]`, without a copy.
    pub fn depthwise(filter: &Tensor, geometry: Geometry) -> Result<Self> {
        let [height, width, input_channels, multiplier] = filter.with_rank()?;
        ensure!(height * width > 0, "the filter of shape {:?} has no taps", filter.dims());
        let (size, weights) = ([height, width], Weights::Depthwise(filter.clone()));
        let output_channels = input_channels * multiplier;
        Ok(Self { geometry, size, input_channels, depth: 1, output_channels, weights })
    }

    pub fn output_channels(&self) -> usize {
        self.output_channels
    }

    /// How many products each output sums.
    pub fn terms(&self) -> usize {
        self.size[0] * self.size[1] * self.depth
    }

    /// The shape of the result for NHWC images of shape `input`.
    pub fn output_dims(&self, input: &[usize]) -> Result<Dims> {
        Ok(self.geometry.place(input, self.size)?.output_dims(self.output_channels))
    }

    /// This filter as one of several in a row, if it fits images of shape `dims` and can take
    /// part. `dims` becomes the shape of the result.
    pub fn stage<'a>(&'a self, dims: &mut Dims, epilogue: Epilogue<'a>) -> Option<Stage<'a>> {
        let placement = self.geometry.place(dims, self.size).ok()?;
        let (_, window, padding) = placement.planar(&[]);
        let filter = match &self.weights {
            Weights::Packed(filter) => StageFilter::Packed(filter),
            Weights::Depthwise(filter) => StageFilter::Depthwise(filter.elements().ok()?, window),
            Weights::Plain(..) => return None,
        };
        *dims = placement.output_dims(self.output_channels);
        let mut per_channel = [epilogue.scale, epilogue.bias].into_iter().flatten();
        let fits = placement.channels == self.input_channels
            && element_count(dims).is_ok_and(|count| count <= MAX_STAGE_VALUES)
            && per_channel.all(|values| values.len() == self.output_channels);
        fits.then_some(Stage { filter, padding, epilogue })
    }

    /// Convolves NHWC images, whatever format the geometry names.
    pub fn convolve(
        &self,
        context: &Context,
        input: &Tensor,
        epilogue: &Epilogue,
    ) -> Result<Tensor> {
        let placement = self.geometry.place(input.dims(), self.size)?;
        let (depth, wanted) = (placement.channels, self.input_channels);
        ensure!(depth == wanted, "the input's depth is {depth}, but the filter's is {wanted}");
        let channels = self.output_channels;
        let mut output = context.allocate(DType::F32, &placement.output_dims(channels))?;
        let fits = |values: Option<&[f32]>, len| values.is_none_or(|values| values.len() == len);
        let per_channel = fits(epilogue.scale, channels) && fits(epilogue.bias, channels);
        ensure!(per_channel, "the scale and the bias must have {channels} elements");
        ensure!(fits(epilogue.residual, output.len()), "the residual must be {:?}", output.dims());
        if output.is_empty() {
            return Ok(output);
        }
        context.count_products(output.len(), self.terms());
        let (images, window, padding) = placement.planar(input.elements()?);
        let (pool, out) = (context.pool, output.elements_mut()?);
        match &self.weights {
            Weights::Packed(filter) => conv2d(pool, images, filter, padding, out, epilogue),
            Weights::Plain(filter, shape) => {
                conv2d_unpacked(pool, images, filter.elements()?, *shape, padding, out, epilogue)
            }
            Weights::Depthwise(filter) => {
                depthwise_conv2d(pool, images, filter.elements()?, &window, padding, out, epilogue)
            }
        }?;
        Ok(output)
    }
}
