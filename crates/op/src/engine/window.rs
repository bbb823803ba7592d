//! How the window of a convolution or a pooling slides over images with `N` spatial axes.

use std::ops::Range;

use weir_core::{Dim, Dims, PartialShape, Result, bail, element_count, ensure};
use weir_graph::Node;
use weir_kernels::conv;

/// The pixels imagined around each image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Padding<const N: usize = 2> {
    /// As many as make the output's size the input's, divided by the stride.
    Same,
    /// How many come before and after, along each axis. `VALID` is all zeros.
    Explicit([[usize; 2]; N]),
}

/// Everything about a window but its size. Arrays list the spatial axes, outermost first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry<const N: usize = 2> {
    pub strides: [usize; N],
    pub dilations: [usize; N],
    pub padding: Padding<N>,
    /// Whether images are NCHW and not NHWC.
    pub channels_first: bool,
}

/// The axes of a batch of images, in either format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageAxes<T, const N: usize> {
    pub batch: T,
    pub spatial: [T; N],
    pub channels: T,
}

impl<const N: usize> Geometry<N> {
    /// Reads a convolution's `strides` and `dilations`, and all that [`Self::unstrided`] reads.
    pub fn from_node(node: &Node) -> Result<Self> {
        let geometry = Self::unstrided(node)?;
        let steps = |name| geometry.steps(name, &node.attr::<Vec<i64>>(name)?);
        Ok(Self { strides: steps("strides")?, dilations: steps("dilations")?, ..geometry })
    }

    /// Reads `data_format`, `padding` and any `explicit_paddings`. Every step is 1.
    pub fn unstrided(node: &Node) -> Result<Self> {
        let format = node.attr("data_format").unwrap_or("NHWC");
        if format == "NCHW_VECT_C" {
            bail!(Unimplemented, "data format {format} is not supported");
        }
        let channels_first = format.starts_with("NC") || format == "CHANNELS_FIRST";
        let (strides, dilations) = ([1; N], [1; N]);
        let mut geometry = Self { strides, dilations, padding: Padding::Same, channels_first };
        let explicit: Vec<i64> = node.attr("explicit_paddings").unwrap_or_default();
        geometry.padding = match node.attr("padding")? {
            "EXPLICIT" => Padding::Explicit(geometry.margins(&explicit)?),
            _ if !explicit.is_empty() => {
                bail!(InvalidArgument, "explicit_paddings must be empty unless padding is EXPLICIT")
            }
            "SAME" => Padding::Same,
            _ => Padding::Explicit([[0; 2]; N]),
        };
        Ok(geometry)
    }

    /// Like [`Self::unstrided`], for an op that has only `padding`, which is `SAME` or `VALID`.
    pub fn plain(node: &Node) -> Result<Self> {
        let is_same = node.attr::<&str>("padding")? == "SAME";
        let padding = if is_same { Padding::Same } else { Padding::Explicit([[0; 2]; N]) };
        Ok(Self { strides: [1; N], dilations: [1; N], padding, channels_first: false })
    }

    /// Names the entries of a list with one for each axis of the images.
    pub fn axes<T: Copy>(&self, what: &str, list: &[T]) -> Result<ImageAxes<T, N>> {
        ensure!(list.len() == N + 2, "{what} must have {} dimensions, not {}", N + 2, list.len());
        let (spatial, channels) = if self.channels_first { (2, 1) } else { (1, N + 1) };
        let spatial = std::array::from_fn(|axis| list[spatial + axis]);
        Ok(ImageAxes { batch: list[0], spatial, channels: list[channels] })
    }

    /// The inverse of [`Self::axes`].
    pub fn arrange<T: Copy>(&self, axes: ImageAxes<T, N>) -> impl Iterator<Item = T> + use<T, N> {
        let channels = |first: bool| (self.channels_first == first).then_some(axes.channels);
        [axes.batch].into_iter().chain(channels(true)).chain(axes.spatial).chain(channels(false))
    }

    /// The spatial entries of a list of positive sizes or steps, whose other entries must be 1.
    pub fn steps(&self, what: &str, list: &[i64]) -> Result<[usize; N]> {
        let ImageAxes { batch, spatial, channels } = self.axes(what, list)?;
        let is_valid = |step: &i64| (1..=i32::MAX.into()).contains(step);
        ensure!(list.iter().all(is_valid), "{what} {list:?} must be positive int32 values");
        if batch != 1 || channels != 1 {
            bail!(Unimplemented, "{what} {list:?} must be 1 for the batch and the channels");
        }
        Ok(spatial.map(|step| step as usize))
    }

    fn margins(&self, list: &[i64]) -> Result<[[usize; 2]; N]> {
        let (pairs, rest) = list.as_chunks::<2>();
        let axes = self.axes("explicit_paddings", pairs)?;
        let is_valid = rest.is_empty() && list.iter().all(|&margin| margin >= 0);
        ensure!(is_valid, "explicit_paddings {list:?} must be pairs that are not negative");
        let is_spatial = axes.batch == [0; 2] && axes.channels == [0; 2];
        ensure!(is_spatial, "explicit_paddings {list:?} must be 0 for the batch and the channels");
        Ok(axes.spatial.map(|pair| pair.map(|margin| margin as usize)))
    }

    /// The axes of a partly known batch of images.
    pub fn known_axes(&self, images: &PartialShape) -> Result<ImageAxes<Dim, N>> {
        let unknown = ImageAxes { batch: None, spatial: [None; N], channels: None };
        images.dims().map_or(Ok(unknown), |dims| self.axes("the input", dims))
    }

    /// What is known of the output of a window of this `size`.
    pub fn output_shape(
        &self,
        images: &PartialShape,
        size: [Dim; N],
        channels: Dim,
    ) -> Result<PartialShape> {
        let mut axes = ImageAxes { channels, ..self.known_axes(images)? };
        for (axis, dim) in axes.spatial.iter_mut().enumerate() {
            let size = if self.padding == Padding::Same { Some(1) } else { size[axis] };
            let slide = dim.zip(size).map(|(input, size)| self.slide(axis, input, size));
            *dim = slide.transpose()?.map(|slide| slide.output);
            let fits = *dim != Some(0) || self.padding == Padding::Same;
            ensure!(fits, "the window is larger than the padded images of shape {images}");
        }
        Ok(PartialShape::new(self.arrange(axes)))
    }

    /// Sets a window of this `size` on images whose channels come last.
    pub fn place(&self, images: &[usize], size: [usize; N]) -> Result<Placement> {
        let axes = Self { channels_first: false, ..*self }.axes("the input", images)?;
        let mut slides = [Slide::NONE; 3];
        for axis in 0..N {
            slides[3 - N + axis] = self.slide(axis, axes.spatial[axis], size[axis])?;
        }
        element_count(&[axes.batch, slides[0].output, slides[1].output, slides[2].output])?;
        Ok(Placement { batch: axes.batch, channels: axes.channels, slides, rank: N })
    }

    fn slide(&self, axis: usize, input: usize, size: usize) -> Result<Slide> {
        let (stride, dilation) = (self.strides[axis], self.dilations[axis]);
        let (extent, step) = (input as i128, stride as i128);
        let span = (size as i128 - 1) * dilation as i128 + 1;
        let (output, margins) = match self.padding {
            Padding::Same => {
                let output = (extent + step - 1) / step;
                let total = ((output - 1) * step + span - extent).max(0);
                (output, [total / 2, total - total / 2])
            }
            Padding::Explicit(margins) => {
                let [before, after] = margins[axis].map(|margin| margin as i128);
                ((before + extent + after - span + step) / step, [before, after])
            }
        };
        ensure!(output >= 0, "a window that spans {span} does not fit in {input} pixels");
        let longest = (margins[0] + extent + margins[1]).max(span).max(output);
        ensure!(isize::try_from(longest).is_ok(), "the padded images are too large");
        let margins = margins.map(|margin| margin as usize);
        Ok(Slide { input, output: output as usize, size, stride, dilation, margins })
    }
}

/// A window on one axis.
#[derive(Clone, Copy, Debug)]
pub struct Slide {
    pub input: usize,
    pub output: usize,
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    /// The padding before and after.
    pub margins: [usize; 2],
}

impl Slide {
    const NONE: Self =
        Self { input: 1, output: 1, size: 1, stride: 1, dilation: 1, margins: [0; 2] };

    /// The taps of the window at `output` that are not in the padding.
    #[inline]
    fn taps(&self, output: usize) -> Range<usize> {
        let taps_before = |limit: usize| {
            let span = limit.saturating_sub(output * self.stride);
            if self.dilation <= 1 { span } else { span.div_ceil(self.dilation) }.min(self.size)
        };
        taps_before(self.margins[0])..taps_before(self.margins[0] + self.input)
    }

    #[inline]
    fn position(&self, output: usize, tap: usize) -> usize {
        output * self.stride + tap * self.dilation - self.margins[0]
    }
}

/// A window on a batch of images whose channels come last.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub batch: usize,
    /// The channels of the input.
    pub channels: usize,
    /// Depth, height and width. Flat images have a depth of 1.
    pub slides: [Slide; 3],
    /// The number of spatial axes.
    pub rank: usize,
}

impl Placement {
    pub fn output_dims(&self, channels: usize) -> Dims {
        let spatial = self.slides[3 - self.rank..].iter().map(|slide| slide.output);
        [self.batch].into_iter().chain(spatial).chain([channels]).collect()
    }

    /// The pixels of one input image.
    pub fn input_pixels(&self) -> usize {
        self.slides.iter().map(|slide| slide.input).product()
    }

    /// The pixels of one output image.
    pub fn output_pixels(&self) -> usize {
        self.slides.iter().map(|slide| slide.output).product()
    }

    /// The pixels of the window.
    pub fn taps(&self) -> usize {
        self.slides.iter().fold(1, |taps, slide| slide.size.saturating_mul(taps))
    }

    /// Calls `visit(tap, input_pixel)` for each tap of the window at `output_pixel` that is not
    /// in the padding. Pixels are numbered through the whole batch.
    #[inline(always)]
    pub fn for_taps(&self, output_pixel: usize, mut visit: impl FnMut(usize, usize)) {
        let step = self.slides[2].dilation;
        self.for_tap_rows(
            output_pixel,
            #[inline(always)]
            |tap, pixel, count| {
                for index in 0..count {
                    visit(tap.wrapping_add(index), pixel + index * step);
                }
            },
        );
    }

    /// Like [`Self::for_taps`], for only the first tap of each row, and with the row's count.
    #[inline(always)]
    pub fn for_tap_rows(&self, output_pixel: usize, mut visit: impl FnMut(usize, usize, usize)) {
        let [deep, down, across] = &self.slides;
        let (row, x) = (output_pixel / across.output, output_pixel % across.output);
        let (plane, y) = (row / down.output, row % down.output);
        let (image, z) = (plane / deep.output, plane % deep.output);
        let (taps_down, taps_across) = (down.taps(y), across.taps(x));
        if taps_across.is_empty() {
            return;
        }
        let left = across.position(x, taps_across.start);
        for i in deep.taps(z) {
            let plane = image * deep.input + deep.position(z, i);
            for j in taps_down.clone() {
                let row = (plane * down.input + down.position(y, j)) * across.input;
                // A pooling's window may have more taps than can be numbered.
                let tap = (i * down.size + j).wrapping_mul(across.size);
                visit(tap.wrapping_add(taps_across.start), row + left, taps_across.len());
            }
        }
    }

    /// Flat images as the tuned loops take them.
    pub fn planar<'a>(&self, values: &'a [f32]) -> (conv::Images<'a>, conv::Window, conv::Padding) {
        let Self { batch, channels, slides: [_, down, across], .. } = *self;
        let ([top, bottom], [left, right]) = (down.margins, across.margins);
        let window = conv::Window {
            size: [down.size, across.size],
            strides: [down.stride, across.stride],
            dilations: [down.dilation, across.dilation],
        };
        let images =
            conv::Images { values, batch, height: down.input, width: across.input, channels };
        (images, window, conv::Padding { top, left, bottom, right })
    }
}
