//! Sizes and positions, which may be known only in a run.

use weir_core::{DType, PartialShape, Result, Tensor, error};
use weir_graph::Edge;

use super::Terms;

/// A constant, plus perhaps an integer scalar. Sizes that are equal as values of this type are
/// equal in every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub open: Option<Edge>,
    pub offset: i64,
}

impl Size {
    pub const ZERO: Self = Self::of(0);
    pub const ONE: Self = Self::of(1);

    pub const fn of(known: i64) -> Self {
        Self { open: None, offset: known }
    }

    pub fn known(self) -> Option<i64> {
        self.open.is_none().then_some(self.offset)
    }

    pub fn plus(self, more: i64) -> Self {
        Self { offset: self.offset.saturating_add(more), ..self }
    }

    /// By how much this exceeds `other`, if that is the same in every run.
    pub fn excess(self, other: Self) -> Option<i64> {
        (self.open == other.open).then(|| self.offset.saturating_sub(other.offset))
    }

    pub fn shape(dims: &[Self]) -> PartialShape {
        PartialShape::new(dims.iter().map(|dim| dim.known()?.try_into().ok()))
    }
}

impl Terms<'_> {
    /// The size that an int32 or int64 scalar holds.
    pub fn size(&self, mut x: Edge) -> Size {
        let int = |x| self.value(x)?.to_int().ok();
        let mut offset = 0i64;
        // JAX adds no more than a few constants to a size.
        for _ in 0..8 {
            if let Some(known) = int(x) {
                return Size::of(known).plus(offset);
            }
            let cast = self.parts(x, "Cast").filter(|&[from]| self.dtype(from) == DType::I32);
            let sum = || self.parts(x, "AddV2").and_then(|[a, b]| Some((a, int(b)?)));
            let rest = || self.parts(x, "Sub").and_then(|[a, b]| Some((a, int(b)?.checked_neg()?)));
            match cast.map(|[from]| (from, 0)).or_else(sum).or_else(rest) {
                Some((inner, more)) => (x, offset) = (inner, offset.saturating_add(more)),
                None => break,
            }
        }
        Size { open: Some(x), offset }
    }

    /// An int32 scalar.
    pub fn scalar(&self, size: Size) -> Result<Edge> {
        let too_large = |_| error!(InvalidArgument, "a size of {} is too large", size.offset);
        let offset =
            self.constant(&Tensor::scalar(i32::try_from(size.offset).map_err(too_large)?)?)?;
        match size.open {
            Some(open) => self.apply("AddV2", &[self.cast(open, DType::I32)?, offset]),
            None => Ok(offset),
        }
    }

    /// An int32 vector.
    pub fn vector(&self, sizes: &[Size]) -> Result<Edge> {
        let scalars = sizes.iter().map(|&size| self.scalar(size)).collect::<Result<Vec<_>>>()?;
        if sizes.is_empty() { self.axis_list(&[]) } else { self.apply("Pack", &scalars) }
    }

    pub fn sum(&self, a: Size, b: Size) -> Result<Size> {
        match (a.known(), b.known()) {
            (_, Some(b)) => Ok(a.plus(b)),
            (Some(a), _) => Ok(b.plus(a)),
            _ => self.combined("AddV2", a, b),
        }
    }

    pub fn difference(&self, a: Size, b: Size) -> Result<Size> {
        let known = a.excess(b).map(Size::of).or_else(|| Some(a.plus(b.known()?.checked_neg()?)));
        known.map_or_else(|| self.combined("Sub", a, b), Ok)
    }

    pub fn product(&self, sizes: &[Size]) -> Result<Size> {
        sizes.iter().try_fold(Size::ONE, |a, &b| match a.known().zip(b.known()) {
            Some((a, b)) => Ok(Size::of(a.saturating_mul(b))),
            None => self.combined("Mul", a, b),
        })
    }

    pub fn at_least_zero(&self, size: Size) -> Result<Size> {
        self.combined("Maximum", size, Size::ZERO)
    }

    /// How many `starts` a window has, which are none if that is negative, and by how much the input
    /// must then grow for an ordinary op to find none too.
    pub fn window_starts(&self, starts: Size) -> Result<(Size, Size)> {
        if starts.offset >= 0 {
            return Ok((starts, Size::ZERO));
        }
        let clamped = self.at_least_zero(starts)?;
        Ok((clamped, self.difference(clamped, starts)?))
    }

    /// How many of the positions below `len` are multiples of `step`, which is positive.
    pub fn steps_in(&self, len: Size, step: Size) -> Result<Size> {
        match step {
            Size::ONE => Ok(len),
            _ => self.combined("FloorDiv", self.sum(len, step.plus(-1))?, step),
        }
    }

    /// The extent of `count` elements that lie `step` apart.
    pub fn span(&self, count: Size, step: Size) -> Result<Size> {
        match (count, step) {
            (Size::ZERO, _) | (_, Size::ONE) => Ok(count),
            _ => Ok(self.product(&[count.plus(-1), step])?.plus(1)),
        }
    }

    pub fn combined(&self, op: &'static str, a: Size, b: Size) -> Result<Size> {
        Ok(self.size(self.apply(op, &[self.scalar(a)?, self.scalar(b)?])?))
    }
}
