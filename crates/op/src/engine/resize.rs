//! Where the pixels of a resized image lie among those of the original.

use weir_core::{Result, ensure, try_filled};
use weir_graph::Node;

/// Which points of the two grids coincide.
#[derive(Clone, Copy, PartialEq)]
pub enum Alignment {
    FirstPixels,
    CornerPixels,
    Edges,
}

impl Alignment {
    /// Reads `align_corners` and `half_pixel_centers`.
    pub fn of(node: &Node) -> Result<Self> {
        let (corners, edges): (bool, bool) =
            (node.attr("align_corners")?, node.attr("half_pixel_centers")?);
        ensure!(!(corners && edges), "If half_pixel_centers is True, align_corners must be False");
        Ok(if edges { Self::Edges } else { Self::of_pixels(corners) })
    }

    /// For an op that has no `half_pixel_centers`.
    pub fn of_pixels(aligns_corners: bool) -> Self {
        if aligns_corners { Self::CornerPixels } else { Self::FirstPixels }
    }

    /// How many pixels of the original one of the output spans. Neither size may be zero.
    #[inline]
    pub fn ratio(self, from: usize, to: usize) -> f32 {
        let spare = usize::from(self == Self::CornerPixels && to > 1);
        (from - spare) as f32 / (to - spare) as f32
    }
}

/// The resampling of one axis. It is computed in `f32`, whose rounding decides between pixels.
#[derive(Clone, Copy)]
pub struct Scale {
    pub from: usize,
    pub to: usize,
    ratio: f32,
    alignment: Alignment,
}

impl Scale {
    pub fn new(from: usize, to: usize, alignment: Alignment) -> Self {
        Self { from, to, ratio: alignment.ratio(from, to), alignment }
    }

    #[inline]
    fn clamp(self, position: f32) -> usize {
        (position as usize).min(self.from - 1)
    }

    #[inline]
    pub fn nearest(self, index: usize) -> usize {
        self.clamp(match self.alignment {
            Alignment::FirstPixels => index as f32 * self.ratio,
            Alignment::CornerPixels => (index as f32 * self.ratio).round(),
            Alignment::Edges => (index as f32 + 0.5) * self.ratio,
        })
    }

    /// The two pixels around this one of the output, and the weight of the second.
    #[inline]
    pub fn between(self, index: usize) -> (usize, usize, f32) {
        let shift = if self.alignment == Alignment::Edges { 0.5 } else { 0.0 };
        let position = (index as f32 + shift) * self.ratio - shift;
        (self.clamp(position), self.clamp(position.ceil()), position - position.floor())
    }

    /// What `entry` says of each pixel of the output.
    pub fn table<T: Clone + Default>(self, entry: fn(Self, usize) -> T) -> Result<Vec<T>> {
        let mut table = try_filled(T::default(), self.to)?;
        table.iter_mut().enumerate().for_each(|(index, slot)| *slot = entry(self, index));
        Ok(table)
    }
}
