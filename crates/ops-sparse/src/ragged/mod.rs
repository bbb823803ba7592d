//! Ragged tensors: values, and for each ragged axis the splits that cut the next level into rows.

pub mod convert;
pub mod gather;
pub mod range;
pub mod variant;

use std::ops::Range;

use weir_core::{DType, Result, Tensor, ensure, try_filled, try_grow};

/// The splits of each ragged axis, outermost first. Each rises, and stays within the next level.
struct Levels(Vec<Vec<i64>>);

impl Levels {
    /// Levels that have no rows yet.
    fn empty(count: usize) -> Self {
        Self(vec![vec![0]; count])
    }

    /// The levels of dense axes with sizes `dims`.
    fn uniform(dims: &[usize]) -> Result<Self> {
        let level = |axis: usize| {
            let mut splits = try_filled(0, dims[..axis].iter().product::<usize>() + 1)?;
            (0..).zip(&mut splits).for_each(|(row, split)| *split = row * dims[axis] as i64);
            Ok(splits)
        };
        (1..dims.len()).map(level).collect::<Result<_>>().map(Self)
    }

    fn new(splits: &[Tensor], values: &Tensor) -> Result<Self> {
        ensure!(values.rank() > 0, "the values must not be a scalar");
        let level = |(axis, level): (usize, &Tensor)| {
            let (level, [_]) = (level.to_ints()?.into_vec(), level.with_rank()?);
            let next = splits.get(axis + 1);
            let items = next.map_or(values.dims()[0] as i64, |next| next.len() as i64 - 1);
            let is_inside = level.first() >= Some(&0) && level.last() <= Some(&items);
            ensure!(is_inside && level.is_sorted(), "row splits must rise within [0, {items}]");
            Ok(level)
        };
        splits.iter().enumerate().map(level).collect::<Result<_>>().map(Self)
    }

    /// Appends `rows` of the `source`, which has as many levels, and says which values they hold.
    fn append(&mut self, source: &[Vec<i64>], mut rows: Range<usize>) -> Result<Range<usize>> {
        for (own, splits) in self.0.iter_mut().zip(source) {
            let shift = own[own.len() - 1] - splits[rows.start];
            ensure!(splits[rows.end].checked_add(shift).is_some(), "the rows hold too many values");
            try_grow(own, rows.len())?;
            own.extend(splits[rows.start + 1..=rows.end].iter().map(|split| split + shift));
            rows = splits[rows.start] as usize..splits[rows.end] as usize;
        }
        Ok(rows)
    }

    fn tensors(&self, dtype: DType) -> impl Iterator<Item = Result<Tensor>> {
        self.0.iter().map(move |splits| Tensor::from_ints(dtype, &[splits.len()], splits))
    }
}
