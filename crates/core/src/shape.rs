//! Shapes, whole and partly known.

use std::fmt;

use smallvec::SmallVec;
use weir_proto::{TensorShapeProto, tensor_shape_proto};

use crate::{Result, bail, ensure, error};

/// The most dimensions that a tensor may have, as in TensorFlow.
pub const MAX_RANK: usize = 254;

/// The sizes of a tensor's dimensions.
pub type Dims = SmallVec<[usize; 4]>;

/// `Dims::from_slice` without its call of `memcpy`, which would be most of a scalar step.
#[inline(always)]
pub fn copy_dims(dims: &[usize]) -> Dims {
    if dims.len() > 4 {
        return Dims::from_slice(dims);
    }
    let sizes = std::array::from_fn(|axis| dims.get(axis).copied().unwrap_or(0));
    Dims::from_buf_and_len(sizes, dims.len())
}

/// The size of one dimension, if it is known.
pub type Dim = Option<usize>;

/// The product of `dims`. Like TensorFlow, refuses sizes that overflow even beside a zero, so
/// the product of any part of a tensor's shape fits too.
#[inline]
pub fn element_count(dims: &[usize]) -> Result<usize> {
    ensure!(dims.len() <= MAX_RANK, "rank {} is above the limit of {MAX_RANK}", dims.len());
    let product = dims.iter().try_fold(1usize, |product, &dim| product.checked_mul(dim.max(1)));
    match product {
        Some(product) if isize::try_from(product).is_ok() => {
            Ok(if dims.contains(&0) { 0 } else { product })
        }
        _ => bail!(InvalidArgument, "shape {dims:?} has too many elements"),
    }
}

/// The position of `axis`, which counts from the end if negative, among `rank` dimensions.
pub fn axis_index(axis: i64, rank: usize) -> Result<usize> {
    let signed = rank as i64;
    ensure!((-signed..signed).contains(&axis), "axis {axis} is outside [{}, {rank})", -signed);
    Ok(if axis < 0 { axis + signed } else { axis } as usize)
}

/// What two views of one dimension say together.
pub fn merge_dims(a: Dim, b: Dim) -> Result<Dim> {
    if let (Some(a), Some(b)) = (a, b) {
        ensure!(a == b, "dimensions must be equal, but are {a} and {b}");
    }
    Ok(a.or(b))
}

/// A shape whose rank or sizes may be unknown. The default knows nothing.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct PartialShape(Option<SmallVec<[Dim; 4]>>);

impl PartialShape {
    pub const UNKNOWN: Self = Self(None);

    pub fn new(dims: impl IntoIterator<Item = Dim>) -> Self {
        Self(Some(dims.into_iter().collect()))
    }

    pub fn known(dims: &[usize]) -> Self {
        Self::new(dims.iter().copied().map(Some))
    }

    pub fn scalar() -> Self {
        Self::new([])
    }

    /// `rank` may be a length that a graph only claims. One too high for any tensor stays too high.
    pub fn of_rank(rank: usize) -> Self {
        Self::new(std::iter::repeat_n(None, rank.min(MAX_RANK + 1)))
    }

    /// Reads sizes in which -1 means unknown.
    pub fn from_signed(sizes: impl IntoIterator<Item = i64>) -> Result<Self> {
        let dims = sizes.into_iter().map(|size| {
            ensure!(size >= -1, "a dimension cannot have size {size}");
            Ok(usize::try_from(size).ok())
        });
        let dims: SmallVec<[Dim; 4]> = dims.collect::<Result<_>>()?;
        ensure!(dims.len() <= MAX_RANK, "rank {} is above the limit of {MAX_RANK}", dims.len());
        Ok(Self(Some(dims)))
    }

    pub fn from_proto(proto: &TensorShapeProto) -> Result<Self> {
        if proto.unknown_rank {
            return Ok(Self::UNKNOWN);
        }
        Self::from_signed(proto.dim.iter().map(|dim| dim.size))
    }

    pub fn to_proto(&self) -> TensorShapeProto {
        let dim = |size| tensor_shape_proto::Dim { size, name: String::new() };
        TensorShapeProto { dim: self.signed().map(dim).collect(), unknown_rank: self.0.is_none() }
    }

    /// The sizes, with -1 for unknown ones. Empty if the rank is unknown.
    pub fn signed(&self) -> impl Iterator<Item = i64> + '_ {
        self.0.iter().flatten().map(|dim| dim.map_or(-1, |size| size as i64))
    }

    pub fn rank(&self) -> Option<usize> {
        self.dims().map(<[Dim]>::len)
    }

    pub fn dims(&self) -> Option<&[Dim]> {
        self.0.as_deref()
    }

    /// The size along `axis`, which counts from the end if negative. Unknown if there is none.
    pub fn dim(&self, axis: i64) -> Dim {
        let dims = self.dims()?;
        let index = if axis < 0 { axis + dims.len() as i64 } else { axis };
        *dims.get(usize::try_from(index).ok()?)?
    }

    /// The sizes, if all are known.
    pub fn to_known(&self) -> Option<Dims> {
        self.dims()?.iter().copied().collect()
    }

    pub fn element_count(&self) -> Option<usize> {
        element_count(&self.to_known()?).ok()
    }

    /// The dimensions of a shape that must have rank `N`.
    pub fn with_rank<const N: usize>(&self) -> Result<[Dim; N]> {
        self.dims().map_or(Ok([None; N]), |dims| {
            dims.try_into().map_err(|_| error!(InvalidArgument, "shape {self} must have rank {N}"))
        })
    }

    /// Whether a tensor of shape `dims` is one that this shape describes.
    #[inline]
    pub fn admits(&self, dims: &[usize]) -> bool {
        self.dims().is_none_or(|known| {
            known.len() == dims.len()
                && known.iter().zip(dims).all(|(known, &dim)| known.is_none_or(|size| size == dim))
        })
    }

    /// What two views of one tensor say together.
    pub fn merge(&self, other: &Self) -> Result<Self> {
        let (Some(a), Some(b)) = (self.dims(), other.dims()) else {
            return Ok(if self.0.is_some() { self } else { other }.clone());
        };
        let merged = a.iter().zip(b).map(|(&a, &b)| merge_dims(a, b)).collect::<Result<_>>();
        match merged {
            Ok(merged) if a.len() == b.len() => Ok(Self(Some(merged))),
            _ => bail!(InvalidArgument, "shapes {self} and {other} must be equal"),
        }
    }

    /// What holds for a tensor that has either shape.
    pub fn relax(&self, other: &Self) -> Self {
        match (self.dims(), other.dims()) {
            (Some(a), Some(b)) if a.len() == b.len() => {
                Self::new(a.iter().zip(b).map(|(&a, &b)| a.filter(|_| a == b)))
            }
            _ => Self::UNKNOWN,
        }
    }
}

impl fmt::Display for PartialShape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(dims) = self.dims() else { return formatter.write_str("<unknown>") };
        let sizes = dims.iter().map(|dim| dim.map_or("?".into(), |size| size.to_string()));
        write!(formatter, "[{}]", sizes.collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Debug for PartialShape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(sizes: &[i64]) -> PartialShape {
        PartialShape::from_signed(sizes.iter().copied()).unwrap()
    }

    #[test]
    fn merging_adds_knowledge_and_relaxing_drops_it() {
        assert_eq!(shape(&[-1, 3]).merge(&shape(&[2, -1])), Ok(shape(&[2, 3])));
        assert_eq!(PartialShape::UNKNOWN.merge(&shape(&[2])), Ok(shape(&[2])));
        assert!(shape(&[2]).merge(&shape(&[3])).is_err());
        assert!(shape(&[2]).merge(&shape(&[2, 1])).is_err());
        assert_eq!(shape(&[2, 3]).relax(&shape(&[2, 4])), shape(&[2, -1]));
        assert_eq!(shape(&[2]).relax(&shape(&[2, 4])), PartialShape::UNKNOWN);
    }

    #[test]
    fn counts_that_overflow_are_refused_even_beside_a_zero() {
        assert_eq!(element_count(&[2, 0, 3]), Ok(0));
        assert_eq!(element_count(&[]), Ok(1));
        assert!(element_count(&[0, usize::MAX / 2, 4]).is_err());
        assert!(element_count(&[1; MAX_RANK + 1]).is_err());
    }
}
