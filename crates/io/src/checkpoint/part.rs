//! Boxes cut from a partitioned tensor.

use std::ops::Range;

use weir_core::{Dims, Result, Tensor, bail, element_count, ensure, error, with_cell};
use weir_proto::TensorSliceProto;
use weir_proto::tensor_slice_proto::Extent;

/// A box inside a tensor of shape `whole`.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    whole: Dims,
    /// `None` takes all of a dimension. Keys tell that apart from a range that happens to.
    ranges: Vec<Option<Range<usize>>>,
}

impl Part {
    pub fn all(whole: &[usize]) -> Self {
        Self { whole: whole.into(), ranges: vec![None; whole.len()] }
    }

    /// Reads the whole shape, then `start,length` or `-` for each dimension: `10 4 2,3:-`.
    pub fn parse(text: &[u8]) -> Result<Self> {
        let range = |text: &str| match text.split_once(',') {
            Some((start, length)) => {
                let length = length.parse().ok().filter(|&length| length > 0)?;
                Some(Extent { start: start.parse().ok()?, length: Some(length) })
            }
            None => (text == "-").then(Extent::default),
        };
        let parse = || {
            let (whole, ranges) = str::from_utf8(text).ok()?.rsplit_once(' ')?;
            let whole = whole.split(' ').map(|size| size.parse().ok()).collect::<Option<Dims>>()?;
            let ranges = ranges.split(':').filter(|range| !range.is_empty());
            let extent = ranges.map(range).collect::<Option<_>>()?;
            element_count(&whole).ok()?;
            Some((whole, TensorSliceProto { extent }))
        };
        let text = text.escape_ascii();
        let Some((whole, slice)) = parse() else {
            bail!(InvalidArgument, "'{text}' is not a shape and a slice of it");
        };
        // The code is TensorFlow's.
        Self::from_proto(&whole, &slice).ok_or_else(|| {
            error!(Internal, "the slice in '{text}' does not fit the shape before it")
        })
    }

    pub fn whole(&self) -> &[usize] {
        &self.whole
    }

    pub fn dims(&self) -> Dims {
        self.bounds().map(|range| range.len()).collect()
    }

    /// Checks that `tensor` has the shape of this part.
    pub(super) fn check_holds(&self, tensor: &Tensor) -> Result<()> {
        let (dims, given) = (self.dims(), tensor.dims());
        ensure!(&dims[..] == given, "a tensor of shape {given:?} cannot fill a slice of {dims:?}");
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.bounds().map(|range| range.len()).product()
    }

    pub(super) fn from_proto(whole: &[usize], proto: &TensorSliceProto) -> Option<Self> {
        let range = |(extent, &size): (&Extent, &usize)| {
            let Some(length) = extent.length else { return Some(None) };
            let start = usize::try_from(extent.start).ok()?;
            let end = start.checked_add(length.try_into().ok()?)?;
            (end <= size).then_some(Some(start..end))
        };
        let ranges = proto.extent.iter().zip(whole).map(range).collect::<Option<_>>()?;
        (proto.extent.len() == whole.len()).then(|| Self { whole: whole.into(), ranges })
    }

    pub(super) fn to_proto(&self) -> TensorSliceProto {
        let extent = |range: &Option<Range<usize>>| match range {
            Some(range) => Extent { start: range.start as i64, length: Some(range.len() as i64) },
            None => Extent::default(),
        };
        TensorSliceProto { extent: self.ranges.iter().map(extent).collect() }
    }

    /// The index key of this part of tensor `name`. Its bytes sort as its fields do.
    pub(super) fn key(&self, name: &[u8]) -> Vec<u8> {
        let mut key = vec![0];
        for &byte in name {
            key.push(byte);
            if byte == 0 || byte == 0xff {
                key.push(!byte);
            }
        }
        key.extend([0, 1]);
        match self.ranges.len() {
            0 => key.push(0),
            rank => key.extend([1, rank as u8]),
        }
        for extent in self.to_proto().extent {
            append_ordered(&mut key, extent.start);
            append_ordered(&mut key, extent.length.unwrap_or(-1));
        }
        key
    }

    pub(super) fn meets(&self, other: &Self) -> bool {
        self.bounds().zip(other.bounds()).all(|(a, b)| a.start.max(b.start) < a.end.min(b.end))
    }

    /// What both parts hold, if anything.
    pub(super) fn overlap(&self, other: &Self) -> Option<Self> {
        let ranges = self.bounds().zip(other.bounds()).map(|(a, b)| {
            let shared = a.start.max(b.start)..a.end.min(b.end);
            (!shared.is_empty()).then_some(Some(shared))
        });
        Some(Self { ranges: ranges.collect::<Option<_>>()?, whole: self.whole.clone() })
    }

    /// Copies this part between two tensors, each given with the larger part that it holds.
    pub(super) fn copy(&self, from: (&Self, &Tensor), to: (&Self, &mut Tensor)) -> Result<()> {
        let row = self.dims().last().copied().unwrap_or(1);
        let starts = (0..self.len()).step_by(row);
        let starts = starts.map(|at| (self.locate(at, from.0), self.locate(at, to.0)));
        with_cell!(from.1.dtype(), T => {
            let (source, target) = (from.1.cells::<T>()?, to.1.cells_mut::<T>()?);
            starts.for_each(|(from, to)| target[to..][..row].clone_from_slice(&source[from..][..row]));
        });
        Ok(())
    }

    /// Where this part's element number `position` lies in `outer`.
    fn locate(&self, mut position: usize, outer: &Self) -> usize {
        let (mut place, mut stride) = (0, 1);
        for (inner, outer) in self.bounds().rev().zip(outer.bounds().rev()) {
            place += (inner.start - outer.start + position % inner.len()) * stride;
            position /= inner.len();
            stride *= outer.len();
        }
        place
    }

    fn bounds(&self) -> impl DoubleEndedIterator<Item = Range<usize>> {
        self.ranges.iter().zip(&self.whole).map(|(range, &size)| range.clone().unwrap_or(0..size))
    }
}

/// Appends `number` in as few bytes as hold it at seven bits each, after one flipped bit per byte.
fn append_ordered(key: &mut Vec<u8>, number: i64) {
    let bits = 65 - (number ^ (number >> 63)).leading_zeros() as usize;
    let len = bits.div_ceil(7);
    let marked = i128::from(number) ^ (((1 << len) - 1) << (7 * len));
    key.extend(&marked.to_be_bytes()[16 - len..]);
}
