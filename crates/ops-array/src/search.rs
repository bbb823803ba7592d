//! Ops that look for nonzero, distinct or missing elements.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use weir_core::{
    Bool, Bytes, Complex32, Complex64, DType, Dims, PartialShape, Result, Tensor, axis_index, bail,
    bf16, ensure, f16, try_filled, try_grow_map, with_element,
};
use weir_graph::{Fact, Node};
use weir_op::engine::gather::pick_along;
use weir_op::engine::strided::transpose;
use weir_op::{Context, Inputs, Kernel, Op};

use crate::concat::join;
use crate::facts::{edited, length, only, same_rank};
use crate::ints;

pub const OPS: &[Op] = &[
    Op::new("Where", where_shape, |_| Ok(Kernel::new(nonzero_indices))),
    Op::new("Unique", unique_shapes, unique),
    Op::new("UniqueV2", unique_shapes, unique),
    Op::new("UniqueWithCounts", unique_shapes, unique),
    Op::new("UniqueWithCountsV2", unique_shapes, unique),
    Op::new("ListDiff", list_diff_shapes, list_diff),
];

/// Marks a slice with a NaN, which equals no other.
const ALONE: i64 = -1;
/// How many flags fit in a word of bits.
const RUN: usize = 64;

/// `tensor` with one bit pattern for each value. `on_nan` hears the position of each NaN.
fn canonical(mut tensor: Tensor, on_nan: &mut dyn FnMut(usize)) -> Result<Tensor> {
    use DType::{BF16, Complex128, F16, F32, F64};
    match tensor.dtype() {
        DType::Bool => {
            tensor.elements_mut()?.iter_mut().for_each(|x: &mut Bool| *x = x.get().into())
        }
        dtype @ (F32 | F64 | F16 | BF16 | DType::Complex64 | Complex128) => {
            with_element!(dtype, T in [f32, f64, f16, bf16, Complex32, Complex64] => {
                for (at, x) in tensor.elements_mut::<T>()?.iter_mut().enumerate() {
                    // Adding zero changes nothing but a negative zero.
                    *x += T::default();
                    if x.is_nan() {
                        on_nan(at);
                    }
                }
                Ok(())
            })?;
        }
        _ => {}
    }
    Ok(tensor)
}

fn where_shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    only(PartialShape::new([None, inputs[0].shape.rank()]))
}

fn nonzero_indices(context: &Context, inputs: &mut Inputs) -> Result<Tensor> {
    ensure!(inputs[0].rank() > 0, "a scalar has no indices");
    let flags = match inputs.take(0) {
        flags if flags.dtype().width() == 1 => flags,
        numbers => nonzero_flags(context, canonical(numbers, &mut |_| {})?)?,
    };
    let (dims, flags) = (flags.dims(), flags.bytes()?);
    let (rank, width) = (dims.len(), dims[dims.len() - 1].max(1));
    let mut result = context.allocate(DType::I64, &[count_nonzero(flags), rank])?;
    let mut tuples = result.elements_mut::<i64>()?.chunks_exact_mut(rank);
    let mut place: SmallVec<[i64; 8]> = smallvec![0; rank - 1];
    for row in flags.chunks(width) {
        for (first, run) in (0..).step_by(RUN).zip(row.chunks(RUN)) {
            let mut bits = nonzero_bits(run);
            while bits != 0
                && let Some([outer @ .., last]) = tuples.next()
            {
                match (outer, &place[..]) {
                    ([], _) => {}
                    ([index], &[row]) => *index = row,
                    (outer, place) => outer.copy_from_slice(place),
                }
                *last = first + i64::from(bits.trailing_zeros());
                bits &= bits - 1;
            }
        }
        for (index, &dim) in place.iter_mut().zip(dims).rev() {
            *index = if *index + 1 < dim as i64 { *index + 1 } else { 0 };
            if *index != 0 {
                break;
            }
        }
    }
    Ok(result)
}

fn nonzero_flags(context: &Context, numbers: Tensor) -> Result<Tensor> {
    let mut flags = context.allocate(DType::Bool, numbers.dims())?;
    let elements = numbers.bytes()?.chunks_exact(numbers.dtype().width());
    for (flag, bytes) in flags.bytes_mut()?.iter_mut().zip(elements) {
        *flag = bytes.iter().fold(0, |bits, byte| bits | byte);
    }
    Ok(flags)
}

/// Counts in bytes, which vectorizes well, as long as those cannot overflow.
fn count_nonzero(flags: &[u8]) -> usize {
    let in_run = |run: &[u8]| run.iter().map(|&flag| u8::from(flag != 0)).sum::<u8>();
    flags.chunks(2 * RUN).map(|run| usize::from(in_run(run))).sum()
}

/// A bit for each of at most [`RUN`] flags. Walking bits spares a branch that no CPU can predict.
fn nonzero_bits(flags: &[u8]) -> u64 {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
    /// A product with this gathers the top bit of each byte into the top byte.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    let (words, rest) = flags.as_chunks::<8>();
    let last = rest.iter().rev().fold(0, |bits, &flag| bits << 1 | u64::from(flag != 0));
    words.iter().rev().fold(last, |bits, &word| {
        let word = u64::from_le_bytes(word);
        let tops = (((word & LOW_BITS) + LOW_BITS) | word) & !LOW_BITS;
        bits << 8 | tops.wrapping_mul(GATHER) >> 56
    })
}

/// For each slice along the first axis, the position of the first one that equals it.
fn first_occurrences(slices: Tensor) -> Result<Vec<i64>> {
    let (count, len) = (slices.dims()[0], slices.dims()[1..].iter().product::<usize>());
    let mut firsts = try_filled(0, count)?;
    let slices = canonical(slices, &mut |at| firsts[at / len] = ALONE)?;
    if slices.dtype() == DType::String {
        let strings = slices.elements::<Bytes>()?;
        return find_firsts(firsts, |at| &strings[at * len..][..len]);
    }
    let (bytes, width) = (slices.bytes()?, len.saturating_mul(slices.dtype().width()));
    match width {
        4 => find_firsts(firsts, |at| u32::from_ne_bytes(bytes.as_chunks().0[at])),
        8 => find_firsts(firsts, |at| u64::from_ne_bytes(bytes.as_chunks().0[at])),
        _ => find_firsts(firsts, |at| &bytes[at * width..][..width]),
    }
}

fn find_firsts<K: Hash + Eq>(mut firsts: Vec<i64>, key: impl Fn(usize) -> K) -> Result<Vec<i64>> {
    /// Room for this many keys spares most of the table's growth, and is cheap if they all agree.
    const EXPECTED: usize = 1 << 16;
    let mut seen = FxHashMap::<K, i64>::default();
    try_grow_map(&mut seen, firsts.len().min(EXPECTED))?;
    for (at, first) in firsts.iter_mut().enumerate() {
        try_grow_map(&mut seen, 1)?;
        *first =
            if *first == ALONE { at as i64 } else { *seen.entry(key(at)).or_insert(at as i64) };
    }
    Ok(firsts)
}

/// The axis whose slices are compared. Without one, the input must be a vector.
fn unique_axis(given: Option<&Tensor>, rank: Option<usize>) -> Result<Option<usize>> {
    match (&given.map_or(Ok(smallvec![]), |axes| ints::vector(axes, "axis"))?[..], rank) {
        ([], None | Some(1)) => Ok(Some(0)),
        ([], Some(rank)) => bail!(InvalidArgument, "expected a vector, but got rank {rank}"),
        (&[axis], rank) => rank.map(|rank| axis_index(axis, rank)).transpose(),
        (axes, _) => bail!(InvalidArgument, "expected at most one axis, but got {axes:?}"),
    }
}

fn unique_shapes(node: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    let (input, any_length) = (&inputs[0].shape, PartialShape::of_rank(1));
    let (distinct, count) = match inputs.get(1).map(|axes| axes.value()) {
        None if node.op() == "Unique" => (any_length.clone(), length(inputs[0])?),
        None => (any_length.clone(), input.dim(0)),
        Some(None) => (same_rank(input, 0), None),
        Some(axes) => match unique_axis(axes, input.rank())? {
            Some(axis) => {
                let shortened = edited(input, |dims| {
                    dims[axis] = None;
                    Ok(())
                })?;
                (shortened, input.dim(axis as i64))
            }
            None => (PartialShape::UNKNOWN, None),
        },
    };
    let shapes = [distinct, PartialShape::new([count]), any_length];
    Ok(shapes.into_iter().take(node.outputs().len()).map(Fact::from).collect())
}

fn unique(node: &Node) -> Result<Kernel> {
    let (index_type, has_counts): (DType, _) = (node.attr("out_idx")?, node.outputs().len() > 2);
    Ok(Kernel::multiple(move |context, inputs| {
        let input = &inputs[0];
        let axis = unique_axis(inputs.iter().nth(1), Some(input.rank()))?.unwrap_or(0);
        let order: Dims =
            [axis].into_iter().chain((0..input.rank()).filter(|&a| a != axis)).collect();
        let mut ids = first_occurrences(transpose(context, input, &order)?)?;
        let (mut distinct, mut counts) = (Vec::new(), Vec::new());
        for at in 0..ids.len() {
            let first = ids[at] as usize;
            if first == at {
                ids[at] = distinct.len() as i64;
                distinct.push(at as i64);
                counts.push(0);
            }
            ids[at] = ids[first];
            counts[ids[at] as usize] += 1;
        }
        let vector = |all: Vec<i64>| ints::tensor(context, index_type, &[all.len()], all);
        let picked = [pick_along(context, input, axis, &distinct), vector(ids)];
        picked.into_iter().chain(has_counts.then(|| vector(counts))).collect()
    }))
}

fn list_diff_shapes(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    inputs.iter().map(|input| length(input).map(|_| PartialShape::of_rank(1).into())).collect()
}

fn list_diff(node: &Node) -> Result<Kernel> {
    let index_type: DType = node.attr("out_idx")?;
    Ok(Kernel::multiple(move |context, inputs| {
        let [list, excluded] = inputs.first();
        let ([len], [skipped]) = (list.with_rank()?, excluded.with_rank()?);
        let firsts = first_occurrences(join(context, &[excluded, list], 0, &[skipped + len])?)?;
        let is_kept = |&at: &i64| firsts[skipped + at as usize] >= skipped as i64;
        let kept: Vec<i64> = (0..len as i64).filter(is_kept).collect();
        let values = pick_along(context, list, 0, &kept)?;
        Ok(smallvec![values, ints::tensor(context, index_type, &[kept.len()], kept)?])
    }))
}
