//! Feature crosses: every way to take one value from each column, as a hash or as a joined string.

use std::iter::from_fn;

use siphasher::sip::SipHasher24;
use smallvec::smallvec;
use weir_core::{
    Bool, Bytes, DType, Element, Result, Tensor, bail, ensure, error, merge_dims, try_filled,
    try_joined,
};
use weir_graph::{Fact, Node};
use weir_op::engine::splits::row_ranges;
use weir_op::{Context, Inputs, Kernel, Op, Outputs};

use crate::layout::Sparse;
use crate::shape::{facts, sparse_facts};

pub const OPS: &[Op] = &[
    Op::new("SparseCross", |_, _| sparse_facts(Some(2)), by_attributes),
    Op::new("SparseCrossV2", |_, _| sparse_facts(Some(2)), with_separator),
    Op::new("SparseCrossHashed", |_, _| sparse_facts(Some(2)), with_salt),
    Op::new("RaggedCross", ragged_shape, by_attributes),
];

/// The inputs that make one column.
#[derive(Clone, Copy)]
enum Source {
    Ragged { values: usize, splits: usize },
    Sparse { parts: [usize; 3], keeps_late: bool },
    Dense(usize),
}

/// A column's values, and where each row's begin and end among them.
struct Column<T> {
    values: Vec<T>,
    bounds: Vec<usize>,
}

/// The crosses of all rows, and where each row's begin and end among them.
struct Crosses {
    values: Tensor,
    bounds: Vec<i64>,
}

/// Each part of the ragged columns comes first, then each part of the sparse ones, then the dense.
fn sources(node: &Node) -> Result<Vec<Source>> {
    let listed = |name| node.attr::<Vec<DType>>(name).map(|types| types.len());
    let is_ragged = node.op() == "RaggedCross";
    let (ragged, splits, sparse, values): (_, _, usize, _) = if is_ragged {
        let (ragged, splits) = (listed("ragged_values_types")?, listed("ragged_splits_types")?);
        (ragged, splits, node.attr("Nsparse")?, listed("sparse_values_types")?)
    } else {
        (0, 0, node.attr("N")?, listed("sparse_types")?)
    };
    ensure!(splits == ragged, "{ragged} ragged columns cannot have {splits} tensors of splits");
    ensure!(values == sparse, "{sparse} sparse columns cannot have {values} tensors of values");
    let first_dense = 2 * ragged + 3 * sparse;
    let mut dense = (first_dense..first_dense + listed("dense_types")?).map(Source::Dense);
    let mut sparse = (0..sparse).map(|at| Source::Sparse {
        parts: [0, 1, 2].map(|part| 2 * ragged + part * sparse + at),
        keeps_late: is_ragged,
    });
    let mut ragged = (0..ragged).map(|at| Source::Ragged { values: at, splits: ragged + at });
    if !is_ragged {
        return Ok(sparse.chain(dense).collect());
    }
    let order: &str = node.attr("input_order")?;
    let sources = order.chars().map(|kind| match kind {
        'R' => ragged.next(),
        'S' => sparse.next(),
        'D' => dense.next(),
        _ => None,
    });
    match sources.collect::<Option<Vec<_>>>() {
        Some(sources) if ragged.len() + sparse.len() + dense.len() == 0 => Ok(sources),
        _ => bail!(InvalidArgument, "the order '{order}' must have an R, S or D for each column"),
    }
}

fn ragged_shape(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let mut bounds = None;
    // TensorFlow reports a bad order only when the op runs.
    for source in sources(node).unwrap_or_default() {
        let own = match source {
            Source::Ragged { splits, .. } => inputs[splits].shape.with_rank::<1>()?[0],
            Source::Dense(at) => inputs[at].shape.with_rank::<2>()?[0].map(|rows| rows + 1),
            Source::Sparse { .. } => None,
        };
        bounds = merge_dims(bounds, own)?;
    }
    facts([&[None], &[bounds]])
}

fn by_attributes(node: &Node) -> Result<Kernel> {
    let (sources, splits_type) = (sources(node)?, node.attr("out_row_splits_type").ok());
    let is_text = node.outputs().iter().any(|port| port.dtype == DType::String);
    let (key, buckets) = (node.attr::<i64>("hash_key")? as u64, node.attr("num_buckets")?);
    if node.attr("internal_type").is_ok_and(|dtype: DType| dtype == DType::String) {
        let mut types: Vec<DType> = node.attr("sparse_types")?;
        types.extend(node.attr::<Vec<DType>>("dense_types")?);
        ensure!(!types.contains(&DType::I64), "integer columns need the internal type int64");
    }
    Ok(Kernel::multiple(move |context, inputs| {
        let crosses = if is_text {
            as_text(context, inputs, &sources, b"_X_")?
        } else {
            let columns = columns(inputs, &sources, &fingerprint, &|_, int| int as u64)?;
            cross(context, &columns, |parts| {
                Ok(bucket(parts.iter().copied().fold(key, chain_hashes), buckets))
            })?
        };
        let Some(dtype) = splits_type else { return crosses.into_sparse(context) };
        let splits = Tensor::from_ints(dtype, &[crosses.bounds.len()], &crosses.bounds)?;
        Ok(smallvec![crosses.values, splits])
    }))
}

fn with_separator(node: &Node) -> Result<Kernel> {
    let sources = sources(node)?;
    Ok(Kernel::multiple(move |context, inputs| {
        let separator = &inputs[inputs.len() - 1];
        separator.with_rank::<0>()?;
        as_text(context, inputs, &sources, separator.item::<Bytes>()?)?.into_sparse(context)
    }))
}

fn with_salt(node: &Node) -> Result<Kernel> {
    let sources = sources(node)?;
    Ok(Kernel::multiple(move |context, inputs| {
        let [buckets, is_strong, salt] = [3, 2, 1].map(|back| &inputs[inputs.len() - back]);
        let (buckets, is_strong) = (buckets.to_int()?, is_strong.item::<Bool>()?.get());
        let &[first, second] = salt.elements::<i64>()? else {
            bail!(InvalidArgument, "the salt must be two numbers, not {}", salt.len());
        };
        let hasher = SipHasher24::new_with_keys(first as u64, second as u64);
        let hash = |bytes: &[u8]| {
            if is_strong { hasher.hash(bytes) } else { farmhash2::fingerprint64(bytes) }
        };
        // TensorFlow hashes only the low half of an integer, and a dense one only with the salt.
        let of_int = |source, int: i64| match source {
            Source::Dense(_) if !is_strong => int as u64,
            _ => hash(&int.to_le_bytes()[..4]),
        };
        let columns = columns(inputs, &sources, &|text| hash(text), &of_int)?;
        let chained = |parts: &[u64]| parts[1..].iter().copied().fold(parts[0], chain_hashes);
        cross(context, &columns, |parts| Ok(bucket(chained(parts), buckets)))?.into_sparse(context)
    }))
}

fn as_text(context: &Context, inputs: &Inputs, sources: &[Source], glue: &[u8]) -> Result<Crosses> {
    let columns = columns(inputs, sources, &Bytes::clone, &|_, int| int.to_string().into())?;
    cross(context, &columns, |parts| try_joined(parts, glue))
}

fn fingerprint(text: &Bytes) -> u64 {
    farmhash2::fingerprint64(text)
}

fn bucket(hash: u64, buckets: i64) -> i64 {
    (hash % if buckets > 0 { buckets } else { i64::MAX } as u64) as i64
}

/// One fingerprint for two in order. Trained weights depend on every bit of it.
fn chain_hashes(first: u64, second: u64) -> u64 {
    const FACTOR: u64 = 0xc6a4_a793_5bd1_e995;
    let fold = |bits: u64| bits ^ (bits >> 47);
    let mixed = first ^ FACTOR ^ fold(second.wrapping_mul(FACTOR)).wrapping_mul(FACTOR);
    fold(fold(mixed.wrapping_mul(FACTOR)).wrapping_mul(FACTOR))
}

fn columns<T>(
    inputs: &Inputs,
    sources: &[Source],
    of_string: &dyn Fn(&Bytes) -> T,
    of_int: &dyn Fn(Source, i64) -> T,
) -> Result<Vec<Column<T>>> {
    let column = |&source: &Source| {
        let (values, bounds) = rows(inputs, source)?;
        let values = match values.dtype() {
            DType::String => values.elements()?.iter().map(of_string).collect(),
            _ => values.elements()?.iter().map(|&int| of_int(source, int)).collect(),
        };
        Ok(Column { values, bounds })
    };
    let columns = sources.iter().map(column).collect::<Result<Vec<_>>>()?;
    let agree = columns.iter().all(|column| column.bounds.len() == columns[0].bounds.len());
    ensure!(agree, "all columns must have the same number of rows");
    Ok(columns)
}

/// A column's values, and the bounds of its rows.
fn rows<'a>(inputs: &'a Inputs, source: Source) -> Result<(&'a Tensor, Vec<usize>)> {
    match source {
        Source::Ragged { values, splits } => {
            let [count] = inputs[values].with_rank()?;
            let ends = row_ranges(&inputs[splits], count)?.into_iter().map(|row| row.end);
            Ok((&inputs[values], [0].into_iter().chain(ends).collect()))
        }
        Source::Sparse { parts, keeps_late } => {
            let matrix = Sparse::new(parts.map(|at| &inputs[at]))?;
            ensure!(matrix.rank() == 2, "a column of shape {:?} is no matrix", matrix.shape);
            let mut bounds = try_filled(0, matrix.row_count()? + 1)?;
            let mut owners = matrix.indices.iter().map(|index| index[0]).peekable();
            // As in TensorFlow, a value after its row's end joins a later row or ends the column.
            for row in 0..bounds.len() - 1 {
                let belongs =
                    |&owner: &i64| owner == row as i64 || keeps_late && owner < row as i64;
                bounds[row + 1] = bounds[row] + from_fn(|| owners.next_if(belongs)).count();
            }
            Ok((matrix.values, bounds))
        }
        Source::Dense(at) => {
            let [rows, width] = inputs[at].with_rank()?;
            let mut bounds = try_filled(0, rows + 1)?;
            bounds.iter_mut().enumerate().for_each(|(row, bound)| *bound = row * width);
            Ok((&inputs[at], bounds))
        }
    }
}

fn cross<T: Clone, U: Element>(
    context: &Context,
    columns: &[Column<T>],
    combine: impl Fn(&[T]) -> Result<U>,
) -> Result<Crosses> {
    let rows = columns.first().map_or(0, |column| column.bounds.len() - 1);
    let choices =
        |row: usize| columns.iter().map(move |c| &c.values[c.bounds[row]..c.bounds[row + 1]]);
    let width = |row| choices(row).fold(1usize, |count, values| count.saturating_mul(values.len()));
    let mut bounds = try_filled(0i64, rows + 1)?;
    for row in 0..rows {
        let end = bounds[row].checked_add_unsigned(width(row) as u64);
        bounds[row + 1] =
            end.ok_or_else(|| error!(InvalidArgument, "there are too many crosses"))?;
    }
    let mut values = context.allocate(U::DTYPE, &[bounds[rows] as usize])?;
    let places = (0..rows).flat_map(|row| (0..width(row)).map(move |column| (row, column)));
    let mut parts = Vec::new();
    for ((row, mut rest), value) in places.zip(values.elements_mut()?) {
        parts.clear();
        for values in choices(row).rev() {
            parts.push(values[rest % values.len()].clone());
            rest /= values.len();
        }
        parts.reverse();
        *value = combine(&parts)?;
    }
    Ok(Crosses { values, bounds })
}

impl Crosses {
    fn into_sparse(self, context: &Context) -> Result<Outputs> {
        let widths = self.bounds.windows(2).map(|pair| pair[1] - pair[0]);
        let shape = [widths.len() as i64, widths.clone().max().unwrap_or(0)];
        let places = (0..).zip(widths).flat_map(|(row, width)| (0..width).map(move |at| [row, at]));
        let mut indices = context.allocate(DType::I64, &[self.values.len(), 2])?;
        let slots = indices.elements_mut::<i64>()?.as_chunks_mut::<2>().0;
        slots.iter_mut().zip(places).for_each(|(slot, place)| *slot = place);
        Ok(smallvec![indices, self.values, Tensor::new(&[2], &shape)?])
    }
}
