//! The shapes of images and of the windows that slide over them.

use std::ops::Range;

use crate::memory::product;

/// A batch of images, stored by image, row, column and channel (NHWC).
#[derive(Clone, Copy, Debug)]
pub struct Images<'a> {
    pub values: &'a [f32],
    pub batch: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

/// A sliding window. Each pair is vertical, then horizontal, and every number is at least 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub size: [usize; 2],
    pub strides: [usize; 2],
    pub dilations: [usize; 2],
}

/// The pixels imagined around each image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Padding {
    pub top: usize,
    pub left: usize,
    pub bottom: usize,
    pub right: usize,
}

impl Window {
    /// The number of places, down and across, where the window fits in a padded image.
    pub fn output_size(&self, image: [usize; 2], padding: Padding) -> [usize; 2] {
        let positive =
            [self.size, self.strides, self.dilations].iter().all(|pair| !pair.contains(&0));
        assert!(positive, "a window's size, strides and dilations must be positive");
        let margins = [[padding.top, padding.bottom], [padding.left, padding.right]];
        [0, 1].map(|axis| {
            let padded = margins[axis].into_iter().fold(image[axis], usize::saturating_add);
            // The unsafe loops rely on this: a position that wraps around is past every image.
            assert!(isize::try_from(padded).is_ok(), "the padded image is too large");
            let span = (self.size[axis] - 1).saturating_mul(self.dilations[axis]).saturating_add(1);
            padded.checked_sub(span).map_or(0, |room| room / self.strides[axis] + 1)
        })
    }
}

/// How a window slides along one axis.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub input: usize,
    pub output: usize,
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    pub padding: usize,
}

impl Axis {
    /// The input position of a tap. In the padding it wraps around, and so is not below `input`.
    #[inline(always)]
    pub fn position(&self, output: usize, tap: usize) -> usize {
        (output * self.stride + tap * self.dilation).wrapping_sub(self.padding)
    }

    /// The taps of the window at `output` that are not in the padding.
    #[inline(always)]
    pub fn taps(&self, output: usize) -> Range<usize> {
        let taps_before = |limit: usize| {
            let distance = limit.saturating_sub(output * self.stride);
            self.size.min(if self.dilation == 1 {
                distance
            } else {
                distance.div_ceil(self.dilation)
            })
        };
        taps_before(self.padding)..taps_before(self.padding + self.input)
    }
}

/// Images with a window on them, checked against the lengths of their slices.
#[derive(Clone, Copy)]
pub(crate) struct Geometry<'a> {
    pub input: Images<'a>,
    pub down: Axis,
    pub across: Axis,
}

impl<'a> Geometry<'a> {
    pub fn new(
        input: Images<'a>,
        window: &Window,
        padding: Padding,
        out: &[f32],
        out_channels: usize,
    ) -> Self {
        let Images { values, batch, height, width, channels } = input;
        assert_eq!(values.len(), product([batch, height, width, channels]), "wrong input length");
        let output = window.output_size([height, width], padding);
        assert_eq!(
            out.len(),
            product([batch, output[0], output[1], out_channels]),
            "wrong output length"
        );
        let [down, across] = [0, 1].map(|axis| Axis {
            input: [height, width][axis],
            output: output[axis],
            size: window.size[axis],
            stride: window.strides[axis],
            dilation: window.dilations[axis],
            padding: [padding.top, padding.left][axis],
        });
        Geometry { input, down, across }
    }

    /// The number of rows in all the output images.
    pub fn output_rows(&self) -> usize {
        product([self.input.batch, self.down.output])
    }

    pub fn output_pixels(&self) -> usize {
        product([self.output_rows(), self.across.output])
    }

    /// The address of an input pixel. It may be read only if the pixel is inside the image.
    #[inline(always)]
    pub fn pixel(&self, image: usize, y: usize, x: usize) -> *const f32 {
        let Images { values, height, width, channels, .. } = self.input;
        let index = (image * height).wrapping_add(y).wrapping_mul(width).wrapping_add(x);
        values.as_ptr().wrapping_add(index.wrapping_mul(channels))
    }

    #[inline(always)]
    pub fn contains(&self, y: usize, x: usize) -> bool {
        y < self.input.height && x < self.input.width
    }
}
