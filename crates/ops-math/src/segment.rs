//! Reductions of the rows that share a segment number.

use weir_core::{DType, Dims, PartialShape, Result, Tensor, ensure};
use weir_graph::{Fact, Node};
use weir_op::engine::cast::cast;
use weir_op::engine::number::{Complex, Number, Real};
use weir_op::shape::segment_count;
use weir_op::{Context, Kernel, Op, typed};

use crate::gradient;
use crate::limits::{greatest, least};

macro_rules! sorted {
    ($name:literal, $types:tt, $empty:ident, $combine:ident, $averages:literal) => {
        Op::new($name, sorted_shape, |node| {
            typed!(node, $types => sorted(T::$empty, |a, b| each(a, b, T::$combine), $averages))
        })
    };
}

macro_rules! unsorted {
    ($name:literal, $types:tt, |$dtype:pat_param| $empty:expr, $combine:ident) => {
        Op::new($name, unsorted_shape, |node| {
            let $dtype = node.inputs()[0].dtype;
            typed!(node, $types => unsorted::<T>($empty, |a, b| each(a, b, T::$combine)))
        })
    };
}

pub const OPS: &[Op] = &[
    sorted!("SegmentSum", [f32, f64, i32, i64, u64, Complex], ZERO, plus, false)
        .with_gradient(gradient::segment_sum),
    sorted!("SegmentMean", [f32, f64, i32, i64, u64, Complex], ZERO, plus, true)
        .with_gradient(gradient::segment_mean),
    sorted!("SegmentProd", [f32, f64, i32, i64, u64, Complex], ONE, times, false)
        .with_gradient(gradient::segment_prod),
    sorted!("SegmentMax", [f32, f64, i32, i64, u64], ZERO, larger, false)
        .with_gradient(gradient::segment_extreme),
    sorted!("SegmentMin", [f32, f64, i32, i64, u64], ZERO, smaller, false)
        .with_gradient(gradient::segment_extreme),
    unsorted!("UnsortedSegmentSum", [f32, f64, i32, i64, u64, Complex], |_| T::ZERO, plus)
        .with_gradient(gradient::segment_sum),
    unsorted!("UnsortedSegmentProd", [f32, f64, i32, i64, u64, Complex], |_| T::ONE, times)
        .with_gradient(gradient::segment_prod),
    unsorted!(
        "UnsortedSegmentMax",
        [f32, f64, i32, i64, u64],
        |dtype| least(dtype, T::LEAST_FINITE),
        larger
    )
    .with_gradient(gradient::segment_extreme),
    unsorted!(
        "UnsortedSegmentMin",
        [f32, f64, i32, i64, u64],
        |dtype| greatest(dtype, T::GREATEST_FINITE),
        smaller
    )
    .with_gradient(gradient::segment_extreme),
];

/// Takes a row into the running result of its segment.
type Absorb<T> = fn(&mut [T], &[T]);

#[inline(always)]
fn each<T: Copy>(totals: &mut [T], row: &[T], combine: impl Fn(T, T) -> T) {
    totals.iter_mut().zip(row).for_each(|(total, &x)| *total = combine(*total, x));
}

fn sorted_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[1].shape.with_rank::<1>()?;
    ensure!(inputs[0].shape.rank() != Some(0), "the data must not be a scalar");
    Ok(vec![with_rows(None, &inputs[0].shape, 1).into()])
}

fn unsorted_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs[2].shape.with_rank::<0>()?;
    let (data, ids) = (&inputs[0].shape, &inputs[1].shape);
    let Some((dims, rank)) = data.dims().zip(ids.rank()) else { return Ok(vec![Fact::default()]) };
    ids.merge(&PartialShape::new(dims.iter().copied().take(rank)))?;
    let count = inputs[2].int().map(segment_count).transpose()?;
    Ok(vec![with_rows(count, data, rank).into()])
}

/// `data` with one axis of size `count` in place of its first `replaced` ones.
fn with_rows(count: Option<usize>, data: &PartialShape, replaced: usize) -> PartialShape {
    let dims = data.dims().map(|dims| [&[count], &dims[replaced..]].concat());
    dims.map(PartialShape::new).unwrap_or_default()
}

/// An output of `count` rows that hold `empty`, and the length of a row.
fn segments<T: Number>(
    context: &Context,
    [data, ids]: [&Tensor; 2],
    count: usize,
    empty: T,
) -> Result<(Tensor, usize)> {
    let fits = data.dims().starts_with(ids.dims());
    ensure!(fits, "shape {:?} does not start with the ids' shape {:?}", data.dims(), ids.dims());
    let row = &data.dims()[ids.rank()..];
    let dims: Dims = [count].iter().chain(row).copied().collect();
    let mut output = context.allocate(T::DTYPE, &dims)?;
    output.elements_mut()?.fill(empty);
    Ok((output, row.iter().product()))
}

fn sorted<T: Number>(empty: T, absorb: Absorb<T>, averages: bool) -> Kernel {
    Kernel::new(move |context, inputs| {
        let numbers = cast(context, inputs[1].clone(), DType::I64)?;
        numbers.with_rank::<1>()?;
        let ids = numbers.elements::<i64>()?;
        ensure!(ids.is_sorted(), "segment ids are not increasing");
        ensure!(ids.first().is_none_or(|&id| id >= 0), "segment ids must be >= 0");
        let count = ids.last().map_or(0, |&id| id as usize + 1);
        let (mut output, len) = segments(context, inputs.first(), count, empty)?;
        let (mut rows, out) =
            (inputs[0].elements::<T>()?.chunks(len.max(1)), output.elements_mut()?);
        for segment in ids.chunk_by(|a, b| a == b) {
            let totals: &mut [T] = &mut out[segment[0] as usize * len..][..len];
            totals.copy_from_slice(rows.next().unwrap_or_default());
            rows.by_ref().take(segment.len() - 1).for_each(|row| absorb(totals, row));
            if averages {
                totals.iter_mut().for_each(|x| *x = x.over(T::from_count(segment.len())));
            }
        }
        Ok(output)
    })
}

/// Rows with a negative id are left out.
fn unsorted<T: Number>(empty: T, absorb: Absorb<T>) -> Kernel {
    Kernel::new(move |context, inputs| {
        inputs[2].with_rank::<0>()?;
        let count = segment_count(inputs[2].to_int()?)?;
        let (mut output, len) = segments(context, inputs.first(), count, empty)?;
        let ids = cast(context, inputs[1].clone(), DType::I64)?;
        let (rows, out) = (inputs[0].elements::<T>()?.chunks(len.max(1)), output.elements_mut()?);
        for (row, &id) in rows.zip(ids.elements::<i64>()?).filter(|(_, id)| **id >= 0) {
            ensure!((id as usize) < count, "segment id {id} is out of range [0, {count})");
            absorb(&mut out[id as usize * len..], row);
        }
        Ok(output)
    })
}
