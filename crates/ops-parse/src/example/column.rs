//! Gathers the values of one feature from every record, and lays them out as its outputs.

use weir_core::{Bytes, DType, Dims, Result, ResultExt, Tensor, bail, ensure, error, try_grow};

use super::schema::{Form, Schema, Source};
use super::wire::{self, Value};

/// What a run asks of one feature.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub key: &'a Bytes,
    /// For a dense feature that is no list: its default, or its padding.
    pub default: Option<&'a Tensor>,
    /// For a dense feature list: whether a record may lack it.
    pub is_optional: bool,
}

/// A record, and the feature in it.
pub type Found<'a> = (&'a Bytes, Option<&'a [u8]>);

struct Column<T> {
    values: Vec<T>,
    /// Where each `Feature` message's values begin, and where the last end.
    splits: Vec<i64>,
    /// For feature lists, where each record's steps begin among those messages.
    step_splits: Option<Vec<i64>>,
    /// The shape of the records: one size or none.
    batch: Dims,
}

/// The outputs of a feature of this `form`.
pub fn read<'a, T: Value>(
    schema: &Schema,
    form: &Form,
    wanted: Wanted<'_>,
    batch: &[usize],
    found: &mut dyn Iterator<Item = Found<'a>>,
) -> Result<Vec<Tensor>> {
    let has_steps = schema.source == Source::FeatureLists;
    let mut column = Column::<T> {
        values: Vec::new(),
        splits: vec![0],
        step_splits: has_steps.then(|| vec![0]),
        batch: batch.into(),
    };
    let default = wanted.default.map(|default| checked_default(default, form)).transpose()?;
    let default = default.unwrap_or_default();
    for (index, (record, feature)) in found.enumerate() {
        let added = match (feature, form) {
            _ if has_steps => column.add_steps(record, feature, form, wanted.is_optional),
            (None, Form::Fixed(_)) => column.add_default(default),
            _ => column.add(record, feature.unwrap_or_default(), form),
        };
        added.within(|| format!("record {index}"))?;
    }
    match form {
        Form::Sparse => column.into_sparse(),
        Form::Ragged(dtype) => column.into_ragged(*dtype),
        Form::Padded(row) => {
            let splits = std::mem::take(&mut column.splits);
            Ok(vec![column.into_padded(&splits, row, default.first())?])
        }
        Form::Fixed(row) => column.into_fixed(row, schema.gives_lengths),
    }
}

fn checked_default<'a, T: Value>(default: &'a Tensor, form: &Form) -> Result<&'a [T]> {
    let given = default.dims();
    match form {
        Form::Fixed(dims) => {
            let fits = default.is_empty() || given == &dims[..];
            ensure!(fits, "the default must be empty or of shape {dims:?}, not {given:?}");
        }
        _ => ensure!(default.len() == 1, "the padding must be one value, not {given:?}"),
    }
    default.elements()
}

fn lengths(splits: &[i64]) -> impl Iterator<Item = i64> {
    splits.windows(2).map(|pair| pair[1] - pair[0])
}

fn longest(splits: &[i64]) -> i64 {
    lengths(splits).max().unwrap_or(0)
}

/// Reading.
impl<T: Value> Column<T> {
    fn add(&mut self, record: &Bytes, feature: &[u8], form: &Form) -> Result<()> {
        let Some(list) = T::list(feature) else {
            bail!(InvalidArgument, "the values are not of type {}", T::DTYPE);
        };
        let start = self.values.len();
        ensure!(T::append(list, record, &mut self.values).is_some(), "the values are corrupt");
        if let Form::Fixed(row) | Form::Padded(row) = form {
            let (count, len) = (self.values.len() - start, row.iter().product());
            let fits = count == len || matches!(form, Form::Padded(_)) && count.is_multiple_of(len);
            ensure!(fits, "{count} values do not fit shape {row:?}");
        }
        self.splits.push(self.values.len() as i64);
        Ok(())
    }

    fn add_default(&mut self, default: &[T]) -> Result<()> {
        ensure!(!default.is_empty(), "a required feature is missing");
        try_grow(&mut self.values, default.len())?;
        self.values.extend_from_slice(default);
        self.splits.push(self.values.len() as i64);
        Ok(())
    }

    fn add_steps(
        &mut self,
        record: &Bytes,
        list: Option<&[u8]>,
        form: &Form,
        is_optional: bool,
    ) -> Result<()> {
        let may_lack = is_optional || !form.is_dense();
        ensure!(list.is_some() || may_lack, "a required feature list is missing");
        for step in wire::steps(list.unwrap_or_default()) {
            let step = step.ok_or_else(|| error!(InvalidArgument, "the feature list is corrupt"));
            self.add(record, step?, form)?;
        }
        let steps = self.splits.len() as i64 - 1;
        self.step_splits.iter_mut().for_each(|splits| splits.push(steps));
        Ok(())
    }
}

/// Laying out.
impl<T: Value> Column<T> {
    fn into_vector(self) -> Result<Tensor> {
        T::into_vector(self.values)
    }

    fn into_sparse(self) -> Result<Vec<Tensor>> {
        let batch = self.batch.iter().map(|&count| count as i64);
        let steps = self.step_splits.as_deref().map(longest);
        let shape: Vec<i64> = batch.chain(steps).chain([longest(&self.splits)]).collect();
        let mut indices = Tensor::zeros(DType::I64, &[self.values.len(), shape.len()])?;
        let mut rows = indices.elements_mut::<i64>()?.chunks_exact_mut(shape.len());
        let mut record = 0;
        for (at, len) in (0..).zip(lengths(&self.splits)) {
            let outer = match &self.step_splits {
                Some(splits) => {
                    record += splits[record + 1..].iter().take_while(|&&end| end <= at).count();
                    [record as i64, at - splits[record]]
                }
                None => [0, at],
            };
            for (position, index) in (0..len).zip(&mut rows) {
                index.copy_from_slice(&[outer[0], outer[1], position][3 - shape.len()..]);
            }
        }
        Ok(vec![indices, self.into_vector()?, Tensor::new(&[shape.len()], &shape)?])
    }

    fn into_ragged(self, dtype: DType) -> Result<Vec<Tensor>> {
        let levels = self.step_splits.iter().chain([&self.splits]).enumerate();
        // The splits that would divide a batch are empty if there is none.
        let levels = levels.map(|(level, splits)| {
            let len = if level == 0 && self.batch.is_empty() { 0 } else { splits.len() };
            Tensor::from_ints(dtype, &[len], &splits[..len])
        });
        let mut parts = levels.collect::<Result<Vec<_>>>()?;
        parts.insert(0, self.into_vector()?);
        Ok(parts)
    }

    fn into_fixed(mut self, row: &[usize], gives_lengths: bool) -> Result<Vec<Tensor>> {
        let Some(steps) = self.step_splits.take() else {
            let dims = [&self.batch, row].concat();
            return Ok(vec![self.into_vector()?.reshaped(&dims)?]);
        };
        let splits: Vec<i64> = steps.iter().map(|&step| self.splits[step as usize]).collect();
        let counts = Tensor::new(&self.batch, &lengths(&steps).collect::<Vec<_>>())?;
        let mut parts = vec![self.into_padded(&splits, row, None)?];
        parts.extend(gives_lengths.then_some(counts));
        Ok(parts)
    }

    /// `splits` says where each record's values begin.
    fn into_padded(self, splits: &[i64], row: &[usize], padding: Option<&T>) -> Result<Tensor> {
        let width = longest(splits) as usize;
        let rows = width.checked_div(row.iter().product()).unwrap_or(0);
        let mut tensor = Tensor::zeros(T::DTYPE, &[&self.batch, &[rows][..], row].concat())?;
        let mut values = self.values.into_iter();
        for (cells, len) in tensor.elements_mut()?.chunks_mut(width.max(1)).zip(lengths(splits)) {
            let (given, rest) = cells.split_at_mut(len as usize);
            given.iter_mut().zip(&mut values).for_each(|(cell, value)| *cell = value);
            if let Some(padding) = padding {
                rest.fill(padding.clone());
            }
        }
        Ok(tensor)
    }
}
