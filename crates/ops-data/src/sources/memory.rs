//! The datasets whose elements come from tensors or from counting.

use std::sync::Arc;

use weir_core::{Result, Tensor, ensure};
use weir_op::Op;
use weir_op::engine::rows::rows_of;

use crate::args::{Args, dataset};
use crate::cursor::{Cursor, Element, Env, Next};
use crate::dataset::{Cardinality, Dataset, Form, Origin, Recipe};
use crate::seeds::{Bits, Generator};
use crate::state::saved;

pub const OPS: &[Op] = &[
    dataset!("ListDataset", list),
    dataset!("RandomDataset", random),
    dataset!("RandomDatasetV2", random),
    dataset!("RangeDataset", range),
    dataset!("SparseTensorSliceDataset", sparse_slices),
    dataset!("TensorDataset", |args| one_each(args, args.list("components").chunks(usize::MAX))),
    dataset!("TensorSliceDataset", slices),
    dataset!("WindowOp", |args| one_each(args, args.list("inputs").chunks(1))),
];

type Item = dyn Fn(u64) -> Result<Element> + Send + Sync;

struct Counter {
    item: Arc<Item>,
    count: u64,
    position: u64,
}

saved!(Counter: position);

impl Cursor for Counter {
    fn next(&mut self, _: &Env) -> Next {
        if self.position >= self.count {
            return Ok(None);
        }
        self.position += 1;
        (self.item)(self.position - 1).map(Some)
    }
}

/// The elements that `item` makes of the numbers below `count`.
fn counting(count: u64, item: impl Fn(u64) -> Result<Element> + Send + Sync + 'static) -> Recipe {
    let item: Arc<Item> = Arc::new(item);
    Recipe::new(Cardinality::Known(count), move || Counter {
        item: item.clone(),
        count,
        position: 0,
    })
}

fn listing(elements: Arc<[Element]>) -> Recipe {
    counting(elements.len() as u64, move |at| Ok(elements[at as usize].clone()))
}

/// A dataset of these elements, as a component of another's.
pub fn window(elements: Vec<Element>, form: &Arc<Form>) -> Result<Tensor> {
    let elements: Arc<[_]> = elements.into();
    Dataset::tensor(listing(elements.clone()), Origin::Elements(elements), form.clone())
}

fn one_each<'a>(args: &Args, elements: impl Iterator<Item = &'a [Tensor]>) -> Result<Recipe> {
    let checked = elements.map(|element| args.site.form.check(element).map(|()| element.to_vec()));
    Ok(listing(checked.collect::<Result<_>>()?))
}

fn list(args: &Args) -> Result<Recipe> {
    one_each(args, args.list("tensors").chunks(args.site.form.dtypes.len()))
}

/// Row `at` of each tensor, which shares its memory.
pub fn row(tensors: &[Tensor], at: usize) -> Result<Element> {
    tensors
        .iter()
        .map(|tensor| rows_of(tensor).and_then(|(_, dims, len)| tensor.view(at * len, dims)))
        .collect()
}

/// How many rows each of the tensors has.
pub fn row_count(tensors: &[Tensor]) -> Result<usize> {
    let counts = tensors.iter().map(|tensor| Ok(rows_of(tensor)?.0)).collect::<Result<Vec<_>>>()?;
    ensure!(
        counts.windows(2).all(|pair| pair[0] == pair[1]),
        "the components have {counts:?} rows"
    );
    Ok(counts.first().copied().unwrap_or(0))
}

fn slices(args: &Args) -> Result<Recipe> {
    let tensors = args.list("components").to_vec();
    let count = row_count(&tensors)?;
    if count > 0 {
        args.site.form.check(&row(&tensors, 0)?)?;
    }
    Ok(counting(count as u64, move |at| row(&tensors, at as usize)))
}

fn range(args: &Args) -> Result<Recipe> {
    let [start, stop, step] =
        ["start", "stop", "step"].map(|name| args.scalar::<i64>(name).map(i128::from));
    let (start, stop, step, dtype) = (start?, stop?, step?, args.site.form.dtypes[0]);
    ensure!(step != 0, "step must not be zero");
    let count = ((stop - start + step - step.signum()) / step).max(0) as u64;
    let mut recipe = counting(count, move |at| {
        let number = Tensor::scalar((start + i128::from(at) * step) as i64)?;
        let mut arena = Default::default();
        Ok(vec![weir_op::engine::cast::cast(
            &weir_op::Context::detached(&mut arena),
            number,
            dtype,
        )?])
    });
    // `Dataset.counter` and `enumerate` count up to the largest number.
    if stop == i64::MAX.into() && step > 0 || stop == i64::MIN.into() && step < 0 {
        recipe.cardinality = Cardinality::Infinite;
    }
    Ok(recipe)
}

fn sparse_slices(args: &Args) -> Result<Recipe> {
    let [indices, values, shape] =
        ["indices", "values", "dense_shape"].map(|name| args.tensor(name).cloned());
    let (indices, values, shape) = (indices?, values?, shape?);
    let ([count, rank], dims) = (indices.with_rank()?, shape.to_dims()?);
    let fits = values.dims() == [count] && shape.dims() == [rank] && rank > 0;
    ensure!(
        fits,
        "indices {:?}, values {:?} and shape {dims:?} do not fit",
        indices.dims(),
        values.dims()
    );
    let rows = Vec::from_iter(indices.elements::<i64>()?.iter().step_by(rank).copied());
    if !rows.is_sorted() {
        weir_core::bail!(Unimplemented, "the sparse tensor must be ordered by its first dimension");
    }
    Ok(counting(dims[0] as u64, move |at| {
        let [start, end] =
            [at, at + 1].map(|row| rows.partition_point(|&other| other < row as i64));
        let tuples = indices.elements::<i64>()?[start * rank..end * rank].chunks(rank);
        let inner = Vec::from_iter(tuples.flat_map(|tuple| &tuple[1..]).copied());
        let len = end - start;
        Ok(vec![
            Tensor::new(&[len, rank - 1], &inner)?,
            values.view(start, &[len])?,
            shape.view(1, &[rank - 1])?,
        ])
    }))
}

struct Random(Bits);

saved!(Random: 0);

impl Cursor for Random {
    fn next(&mut self, env: &Env) -> Next {
        Ok(Some(vec![env.context.scalar(i64::from(self.0.word()))?]))
    }
}

fn random(args: &Args) -> Result<Recipe> {
    let generator = Generator::of(args, args.attr("rerandomize_each_iteration").unwrap_or(false))?;
    Ok(Recipe::new(Cardinality::Infinite, move || Random(generator.start())))
}
