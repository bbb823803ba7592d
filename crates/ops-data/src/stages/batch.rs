//! The stages that join elements along a new first dimension, and those that cut them apart again.

use std::collections::VecDeque;
use std::sync::Arc;

use weir_core::{DType, PartialShape, Result, ResultExt, Tensor, bail, ensure};
use weir_graph::{Attr, Attrs};
use weir_op::Op;
use weir_op::engine::rows::{prepend, rows_of, stack, stack_padded};

use super::map::map;
use crate::args::{Args, dataset};
use crate::cursor::{Cursor, Element, Env, Input, Next, is_interruption};
use crate::dataset::{Cardinality, Recipe};
use crate::sources::memory::{row, row_count};
use crate::state::saved;

pub const OPS: &[Op] = &[
    dataset!("BatchDataset", |args| batching(args, args.input()?, Arc::new(stacked))),
    dataset!("BatchDatasetV2", |args| batching(args, args.input()?, Arc::new(stacked))),
    dataset!("ParallelBatchDataset", |args| batching(args, args.input()?, Arc::new(stacked))),
    dataset!("MapAndBatchDataset", |args| batching(args, map(args)?, Arc::new(stacked))),
    dataset!("PaddedBatchDataset", padded),
    dataset!("PaddedBatchDatasetV2", padded),
    dataset!("DenseToSparseBatchDataset", sparse),
    dataset!("UnbatchDataset", unbatch),
    dataset!("RebatchDataset", for_replicas),
    dataset!("RebatchDatasetV2", rebatch),
];

type Join = Arc<dyn Fn(&Env, &[Element]) -> Result<Element> + Send + Sync>;

struct Batch {
    input: Input,
    /// They take turns.
    sizes: Arc<[usize]>,
    turn: usize,
    drops_remainder: bool,
    join: Join,
    pending: Vec<Element>,
}

saved!(Batch: input, turn, pending);

impl Cursor for Batch {
    fn next(&mut self, env: &Env) -> Next {
        if self.input.has_ended() {
            return Ok(None);
        }
        let size = self.sizes[self.turn % self.sizes.len()];
        while self.pending.len() < size {
            match self.input.next(env) {
                Ok(Some(element)) => self.pending.push(element),
                Ok(None) if self.drops_remainder || self.pending.is_empty() => return Ok(None),
                Ok(None) => break,
                Err(error) => {
                    // As in TensorFlow, a bad element takes the start of its batch with it.
                    self.pending.retain(|_| is_interruption(&error));
                    return Err(error);
                }
            }
        }
        self.turn = self.turn.wrapping_add(1);
        (self.join)(env, &std::mem::take(&mut self.pending)).map(Some)
    }
}

fn cycling(
    input: Recipe,
    count: Cardinality,
    sizes: Arc<[usize]>,
    drops_remainder: bool,
    join: Join,
) -> Recipe {
    input.then(count, move |input| Batch {
        input,
        sizes: sizes.clone(),
        turn: 0,
        drops_remainder,
        join: join.clone(),
        pending: Vec::new(),
    })
}

fn batching(args: &Args, input: Recipe, join: Join) -> Result<Recipe> {
    let (size, drops) = (args.positive("batch_size")?, args.flag("drop_remainder")?);
    let count = input
        .cardinality
        .map(|all| if drops { all / size as u64 } else { all.div_ceil(size as u64) });
    Ok(cycling(input, count, [size].into(), drops, join))
}

/// What `join` makes of each component's position and its tensors.
fn by_component(
    elements: &[Element],
    join: impl Fn(usize, &[&Tensor]) -> Result<Tensor>,
) -> Result<Element> {
    let width = elements.first().map_or(0, Vec::len);
    ensure!(
        elements.iter().all(|it| it.len() == width),
        "the elements have different numbers of components"
    );
    let component = |at| {
        let column = Vec::from_iter(elements.iter().map(|element| &element[at]));
        ensure!(
            column.iter().all(|it: &&Tensor| it.dtype() == column[0].dtype()),
            "the elements have different types"
        );
        join(at, &column)
    };
    (0..width).map(|at| component(at).within(|| format!("component {at} of a batch"))).collect()
}

pub fn stacked(env: &Env, elements: &[Element]) -> Result<Element> {
    by_component(elements, |_, column| {
        stack(
            env.context,
            column[0].dtype(),
            &PartialShape::UNKNOWN,
            column.iter().copied().map(Some),
        )
    })
}

fn padded(args: &Args) -> Result<Recipe> {
    let shape =
        |sizes: &Tensor| sizes.with_rank::<1>().and(PartialShape::from_signed(sizes.to_ints()?));
    let shapes = args.list("padded_shapes").iter().map(shape).collect::<Result<Vec<_>>>()?;
    let (fillers, dtypes) = (args.list("padding_values").to_vec(), &args.dataset()?.form.dtypes);
    let fits = shapes.len() == dtypes.len()
        && fillers.iter().map(|it| (it.dtype(), it.rank())).eq(dtypes.iter().map(|&it| (it, 0)));
    ensure!(fits, "each component needs a padded shape, and a scalar of its type to pad with");
    let join = move |env: &Env, elements: &[Element]| {
        by_component(elements, |at, column| match shapes.get(at).zip(fillers.get(at)) {
            Some((shape, filler)) => stack_padded(env.context, shape, filler, column),
            None => bail!(InvalidArgument, "there is no padded shape for it"),
        })
    };
    batching(args, args.input()?, Arc::new(join))
}

fn sparse(args: &Args) -> Result<Recipe> {
    let [dtype] = args.dataset()?.form.dtypes[..] else {
        bail!(InvalidArgument, "an element must be one tensor")
    };
    let limits = args.tensor("row_shape")?;
    let limits = limits.with_rank::<1>().and(limits.to_ints())?;
    let attrs =
        Attrs::from_iter([("T", Attr::Type(dtype)), ("out_type", Attr::Type(DType::Variant))]);
    let pack = args.site.functions.registry().kernel_of("SerializeSparse", attrs)?;
    let join = move |_, column: &[&Tensor], env: &Env| {
        let mut shape = Vec::from_iter(
            [column.len() as i64].into_iter().chain(limits.iter().map(|&it| it.max(0))),
        );
        let (mut indices, mut values) = (Vec::new(), Vec::new());
        for (row, tensor) in (0..).zip(column) {
            let dims = tensor.dims();
            ensure!(
                dims.len() == limits.len(),
                "shape {dims:?} does not have the rank of {limits:?}"
            );
            if dims.iter().zip(&limits).any(|(&size, &limit)| limit >= 0 && size as i64 > limit) {
                bail!(DataLoss, "shape {dims:?} is larger than {limits:?}");
            }
            shape[1..]
                .iter_mut()
                .zip(dims)
                .for_each(|(most, &size)| *most = (size as i64).max(*most));
            for at in 0..tensor.len() {
                let index =
                    |axis| (at / dims[axis + 1..].iter().product::<usize>() % dims[axis]) as i64;
                indices.extend([row].into_iter().chain((0..dims.len()).map(index)));
            }
            values.push((*tensor).clone().reshaped(&[tensor.len()])?);
        }
        let pieces = Vec::from_iter(values.iter().map(|values| (values.len(), Some(values))));
        let values =
            weir_op::engine::rows::concat(env.context, dtype, &PartialShape::scalar(), &pieces)?
                .remove(0);
        let parts = [
            Tensor::new(&[values.len(), shape.len()], &indices)?,
            values,
            Tensor::new(&[shape.len()], &shape)?,
        ];
        Ok(pack.call(env.context, parts)?.remove(0))
    };
    batching(
        args,
        args.input()?,
        Arc::new(move |env, elements| by_component(elements, |at, column| join(at, column, env))),
    )
}

struct Unbatch {
    input: Input,
    batch: Element,
    position: usize,
}

saved!(Unbatch: input, batch, position);

impl Cursor for Unbatch {
    fn next(&mut self, env: &Env) -> Next {
        while self.position >= row_count(&self.batch)? {
            let Some(batch) = self.input.next(env)? else { return Ok(None) };
            (self.batch, self.position) = (row_count(&batch).map(|_| batch)?, 0);
        }
        self.position += 1;
        row(&self.batch, self.position - 1).map(Some)
    }
}

fn unbatch(args: &Args) -> Result<Recipe> {
    let dataset = args.dataset()?;
    let count = match (
        dataset.recipe.cardinality,
        dataset.form.shapes.iter().find_map(|shape| shape.dim(0)),
    ) {
        (Cardinality::Known(_), None) => Cardinality::Unknown,
        (count, size) => count.map(|batches| batches.saturating_mul(size.unwrap_or(0) as u64)),
    };
    Ok(args.input()?.then(count, |input| Unbatch { input, batch: Vec::new(), position: 0 }))
}

fn rebatch(args: &Args) -> Result<Recipe> {
    let (sizes, form) = (args.tensor("batch_sizes")?.to_dims()?, args.site.form.clone());
    ensure!(sizes.iter().any(|&size| size > 0), "one of batch_sizes must be positive");
    let join = move |env: &Env, elements: &[Element]| {
        let empty = |(&dtype, shape): (_, &PartialShape)| {
            let inner =
                shape.dims().unwrap_or_default().iter().skip(1).map(|size| size.unwrap_or(0));
            Tensor::zeros(dtype, &prepend(0, &Vec::from_iter(inner)))
        };
        if elements.is_empty() {
            form.dtypes.iter().zip(&form.shapes).map(empty).collect()
        } else {
            stacked(env, elements)
        }
    };
    Ok(cycling(
        unbatch(args)?,
        Cardinality::Unknown,
        sizes[..].into(),
        args.flag("drop_remainder")?,
        Arc::new(join),
    ))
}

/// Cuts each batch into a part for every replica, of which the last ones may be empty.
struct Replicas {
    input: Input,
    replicas: usize,
    batch: VecDeque<Tensor>,
    given: usize,
}

saved!(Replicas: input, batch, given);

impl Cursor for Replicas {
    fn next(&mut self, env: &Env) -> Next {
        if self.given >= self.replicas {
            let Some(batch) = self.input.next(env)? else { return Ok(None) };
            batch.iter().try_for_each(|tensor| rows_of(tensor).map(drop))?;
            (self.batch, self.given) = (batch.into(), 0);
        }
        self.given += 1;
        let part = |tensor: &Tensor| {
            let (rows, dims, len) = rows_of(tensor)?;
            let [start, end] = [self.given - 1, self.given]
                .map(|at| rows.div_ceil(self.replicas).saturating_mul(at).min(rows));
            tensor.view(start * len, &prepend(end - start, dims))
        };
        self.batch.iter().map(part).collect::<Result<_>>().map(Some)
    }
}

fn for_replicas(args: &Args) -> Result<Recipe> {
    let replicas = args.positive("num_replicas")?;
    Ok(args.input()?.then(Cardinality::Unknown, move |input| Replicas {
        input,
        replicas,
        batch: VecDeque::new(),
        given: replicas,
    }))
}
