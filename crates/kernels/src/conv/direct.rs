//! Convolution as a product whose rows are windows, read from the image through pointers.

use std::ops::Range;

use super::geometry::Geometry;
use crate::gemm::blocks::{Rows, Segments};
use crate::gemm::tile::{MAX_ROWS, Segment};

/// The matrix with a row for each output pixel, and a column for each tap and channel of a group.
pub(super) struct Patches<'a> {
    pub geometry: Geometry<'a>,
    /// The input channels of the group.
    pub channels: Range<usize>,
    /// Stands in for padding, and is as long as a row of the window.
    pub zeros: &'a [f32],
}

impl Patches<'_> {
    /// Handles the common case quickly: whole windows, side by side, that touch no padding.
    #[inline(always)]
    fn inner_segments(
        &self,
        [image, y, x]: [usize; 3],
        depth: &Range<usize>,
        segments: &mut Segments,
    ) -> bool {
        let Geometry { input, down, across } = &self.geometry;
        let (last, len) = (x + MAX_ROWS - 1, across.size * input.channels);
        let (top, left) = (down.position(y, 0), across.position(x, 0));
        let inner = last < across.output
            && across.dilation == 1
            && depth.len() == down.size * len
            && self.geometry.contains(top, left)
            && self
                .geometry
                .contains(down.position(y, down.size - 1), across.position(last, across.size - 1));
        if inner {
            let step = across.stride * input.channels;
            for tap in 0..down.size {
                let first = self.geometry.pixel(image, down.position(y, tap), left);
                let rows = std::array::from_fn(|pixel| first.wrapping_add(pixel * step));
                segments.push(Segment { rows, len });
            }
        }
        inner
    }
}

impl Rows for Patches<'_> {
    #[inline]
    fn segments(&self, pixels: Range<usize>, depth: Range<usize>, segments: &mut Segments) {
        if depth.is_empty() {
            return;
        }
        let Geometry { input, down, across } = &self.geometry;
        let (row, mut x) = (pixels.start / across.output, pixels.start % across.output);
        let (mut image, mut y) = (row / down.output, row % down.output);
        if self.inner_segments([image, y, x], &depth, segments) {
            return;
        }
        let (mut tops, mut lefts) = ([0; MAX_ROWS], [0; MAX_ROWS]);
        let mut corners = [self.zeros.as_ptr(); MAX_ROWS];
        let (mut inside_down, mut inside_across) = (true, true);
        for index in 0..MAX_ROWS {
            let (top, left) = (down.position(y, 0), across.position(x, 0));
            (tops[index], lefts[index]) = (top, left);
            corners[index] =
                self.geometry.pixel(image, top, left).wrapping_add(self.channels.start);
            inside_down &= top.max(down.position(y, down.size - 1)) < input.height;
            inside_across &= left.max(across.position(x, across.size - 1)) < input.width;
            // Rows past the last pixel repeat it.
            x += usize::from(index + 1 < pixels.len());
            if x == across.output {
                (image, y, x) =
                    if y + 1 == down.output { (image + 1, 0, 0) } else { (image, y + 1, 0) };
            }
        }

        // A whole row of the window is one segment when nothing interrupts it.
        let joined = inside_across && across.dilation == 1 && self.channels.len() == input.channels;
        let (run, runs_per_row) = if joined {
            (across.size * self.channels.len(), 1)
        } else {
            (self.channels.len(), across.size)
        };
        let (mut tap_down, mut tap_across, mut skipped) = (0, 0, 0);
        if depth.start > 0 {
            let index = depth.start / run;
            (tap_down, tap_across, skipped) =
                (index / runs_per_row, index % runs_per_row, depth.start % run);
        }
        let mut remaining = depth.len();
        while remaining > 0 {
            let (dy, dx) = (tap_down * down.dilation, tap_across * across.dilation);
            let offset = dy.wrapping_mul(input.width).wrapping_add(dx).wrapping_mul(input.channels);
            let mut rows = corners.map(|corner| corner.wrapping_add(offset).wrapping_add(skipped));
            if !(inside_down && inside_across) {
                for (index, row) in rows.iter_mut().enumerate() {
                    if !self
                        .geometry
                        .contains(tops[index].wrapping_add(dy), lefts[index].wrapping_add(dx))
                    {
                        *row = self.zeros.as_ptr();
                    }
                }
            }
            let len = remaining.min(run - skipped);
            segments.push(Segment { rows, len });
            (remaining, skipped, tap_across) = (remaining - len, 0, tap_across + 1);
            if tap_across == runs_per_row {
                (tap_down, tap_across) = (tap_down + 1, 0);
            }
        }
    }
}
