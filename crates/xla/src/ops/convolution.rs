//! Convolutions and their backward ops. A depthwise one has a group for each channel.

use weir_core::{Result, ensure};
use weir_op::engine::window::{Geometry, Slide};

use super::{Row, as_formatted, channels_last, has_channels_first, one};
use crate::hlo::{Array, Window};
use crate::trace::Site;

pub const ROWS: &[Row] = &[
    one("Conv2D", forward::<2>),
    one("Conv2DBackpropInput", input_slope::<2>).fixing(&[0]),
    one("Conv2DBackpropFilter", filter_slope::<2>).fixing(&[1]),
    one("Conv3D", forward::<3>),
    one("Conv3DBackpropInputV2", input_slope::<3>).fixing(&[0]),
    one("Conv3DBackpropFilterV2", filter_slope::<3>).fixing(&[1]),
    one("DepthwiseConv2dNative", forward::<2>),
    one("DepthwiseConv2dNativeBackpropInput", input_slope::<2>).fixing(&[0]),
    one("DepthwiseConv2dNativeBackpropFilter", filter_slope::<2>).fixing(&[1]),
];

/// The shapes of one convolution, with the channels last.
struct Layer {
    slides: Vec<Slide>,
    groups: usize,
    /// As XLA takes it: the window, one group's input channels, and all output channels.
    filter: Vec<usize>,
    output: Vec<usize>,
}

impl Layer {
    fn new<const N: usize>(op: &Site<'_>, images: &[usize], filter: &[usize]) -> Result<Self> {
        ensure!(filter.len() == N + 2 && !filter.contains(&0), "the filter has a wrong shape");
        let size = std::array::from_fn(|axis| filter[axis]);
        let placement = Geometry::<N>::from_node(&op.node)?.place(images, size)?;
        let (channels, mut filter) = (placement.channels, filter.to_vec());
        if op.node.op().starts_with("Depthwise") {
            ensure!(filter[N] == channels, "the filter does not fit the channels");
            (filter[N], filter[N + 1]) = (1, channels * filter[N + 1]);
        }
        let groups = channels / filter[N];
        let fits =
            groups > 0 && groups * filter[N] == channels && filter[N + 1].is_multiple_of(groups);
        ensure!(fits, "the filter does not fit the channels");
        let output = placement.output_dims(filter[N + 1]).to_vec();
        Ok(Self { slides: placement.slides[3 - N..].to_vec(), groups, filter, output })
    }

    /// The gradient of the output, which is input 2.
    fn slope<'m>(&self, op: &Site<'m>) -> Result<Array<'m>> {
        let slope = images(op, 2, self.output.len())?;
        ensure!(slope.dims() == self.output, "the gradient does not have the output's shape");
        Ok(slope)
    }

    fn windows(&self, window: fn(&Slide) -> Window) -> Vec<Window> {
        self.slides.iter().map(window).collect()
    }
}

pub fn images<'m>(op: &Site<'m>, input: usize, rank: usize) -> Result<Array<'m>> {
    let images = op.array(input)?;
    ensure!(images.rank() == rank, "the images must have rank {rank}");
    Ok(channels_last(op, images.wide()))
}

/// The shape that input 0 spells, with the channels last.
pub fn spelled_images(op: &Site<'_>, rank: usize) -> Result<Vec<usize>> {
    let mut dims = op.sizes(0)?;
    ensure!(dims.len() == rank, "the images must have rank {rank}");
    if has_channels_first(op) {
        dims[1..].rotate_left(1);
    }
    Ok(dims)
}

pub fn window(slide: &Slide) -> Window {
    let &Slide { size, stride, dilation, margins, .. } = slide;
    Window { size, stride, dilation, margins: margins.map(|margin| margin as i64), spacing: 1 }
}

/// The window that gathers, for each pixel of the input, the outputs that it went into.
pub fn transposed_window(slide: &Slide) -> Window {
    let (span, before) = ((slide.size - 1) * slide.dilation, slide.margins[0]);
    let after = (slide.input + before) as i64 - spread_output(slide) as i64;
    let margins = [span as i64 - before as i64, after];
    Window { stride: 1, spacing: slide.stride, margins, ..window(slide) }
}

/// The size of the output once its pixels lie a stride apart.
fn spread_output(slide: &Slide) -> usize {
    (slide.output * slide.stride).saturating_sub(slide.stride - 1)
}

fn forward<'m, const N: usize>(op: &Site<'m>) -> Result<Array<'m>> {
    let (x, filter) = (images(op, 0, N + 2)?, op.array(1)?.wide());
    let layer = Layer::new::<N>(op, &x.dims(), &filter.dims())?;
    let y = x.convolve(filter.reshape(&layer.filter), &layer.windows(window), [layer.groups, 1]);
    Ok(as_formatted(op, y))
}

fn input_slope<'m, const N: usize>(op: &Site<'m>) -> Result<Array<'m>> {
    let filter = op.array(1)?.wide();
    let layer = Layer::new::<N>(op, &spelled_images(op, N + 2)?, &filter.dims())?;
    let (size, groups) = (&layer.filter[..N], layer.groups);
    let (inputs, outputs) = (layer.filter[N], layer.filter[N + 1] / groups);
    let order = Vec::from_iter((0..N).chain([N + 2, N + 1, N]));
    let filter = filter.reshape(&[size, &[inputs, groups, outputs]].concat()).transpose(&order);
    let filter = filter.reshape(&[size, &[outputs, groups * inputs]].concat()).reverse(&order[..N]);
    let slope = layer.slope(op)?.convolve(filter, &layer.windows(transposed_window), [groups, 1]);
    Ok(as_formatted(op, slope))
}

/// The gradient of the output is the filter here, and the batch is summed as channels are.
fn filter_slope<'m, const N: usize>(op: &Site<'m>) -> Result<Array<'m>> {
    let (x, dims) = (images(op, 0, N + 2)?, op.sizes(1)?);
    let layer = Layer::new::<N>(op, &x.dims(), &dims)?;
    let slope = layer.slope(op)?;
    if slope.len() == 0 {
        return Ok(op.module.zeros(x.dtype(), &dims));
    }
    let windows = layer.windows(|slide| {
        let (reach, before) =
            (spread_output(slide) + (slide.size - 1) * slide.dilation, slide.margins[0]);
        let margins = [before as i64, reach as i64 - (slide.input + before) as i64];
        Window {
            size: slide.output,
            stride: slide.dilation,
            dilation: slide.stride,
            margins,
            spacing: 1,
        }
    });
    let x = x.transpose(&Vec::from_iter([N + 1].into_iter().chain(1..=N).chain([0])));
    Ok(x.convolve(slope.move_axis(0, N), &windows, [1, layer.groups])
        .move_axis(0, N)
        .reshape(&dims))
}
