//! The Levenshtein distance between the sequences that lie along the last axes of two tensors.

use std::ops::Range;

use weir_core::{
    Bool, Bytes, DType, Dims, Element, PartialShape, Result, ensure, error, try_filled,
};
use weir_graph::{Fact, Node};
use weir_op::engine::number::Complex;
use weir_op::engine::try_for_rows;
use weir_op::{Kernel, Op, Pace, typed};

use crate::layout::{Sparse, ravel};
use crate::shape::sparse_rank;

pub const OPS: &[Op] = &[Op::new("EditDistance", shape, |node| {
    let normalizes = node.attr("normalize")?;
    typed!(node, input 1, [f32, f64, i32, i64, u64, Complex, Bool, Bytes] => kernel::<T>(normalizes))
})
.stopping_gradients()];

fn shape(_: &Node, inputs: &[&Fact]) -> Result<Vec<Fact>> {
    sparse_rank(inputs)?;
    sparse_rank(&inputs[3..])?;
    let (Some(a), Some(b)) = (inputs[2].ints(), inputs[5].ints()) else {
        return Ok(vec![Fact::default()]);
    };
    check_ranks(a.len(), b.len())?;
    let sizes = a.iter().zip(&b).take(a.len() - 1);
    Ok(vec![PartialShape::new(sizes.map(|(&a, &b)| a.max(b).try_into().ok())).into()])
}

fn check_ranks(a: usize, b: usize) -> Result<()> {
    ensure!(a == b && a >= 2, "the ranks must be equal and at least 2, but are {a} and {b}");
    Ok(())
}

fn kernel<T: Element + PartialEq>(normalizes: bool) -> Kernel {
    Kernel::new(move |context, inputs| {
        let (guess, truth) = (Sparse::new(inputs.first())?, [3, 4, 5].map(|at| &inputs[at]));
        let truth = Sparse::new(truth)?;
        let (a, b) = (guess.dims()?, truth.dims()?);
        check_ranks(a.len(), b.len())?;
        let dims: Dims = a.iter().zip(&b).take(a.len() - 1).map(|(&a, &b)| a.max(b)).collect();
        let mut output = context.allocate(DType::F32, &dims)?;
        ensure!(!output.is_empty(), "there are no sequences in shape {dims:?}");

        let (guesses, truths) = (sequences(&guess, &dims)?, sequences(&truth, &dims)?);
        let (guess, truth) = (guess.values.elements::<T>()?, truth.values.elements::<T>()?);
        let cost = (1 + guess.len() / output.len()).saturating_mul(4 + truth.len() / output.len());
        let interruptions = context.interruptions;
        try_for_rows(context.pool, output.elements_mut::<f32>()?, 1, cost, &|first, out| {
            let (mut row, mut pace) = (Vec::new(), interruptions.pace());
            for (at, result) in (first..).zip(out) {
                let (guess, truth) = (&guess[guesses[at].clone()], &truth[truths[at].clone()]);
                let edits = distance(guess, truth, &mut row, &mut pace)? as f32;
                *result =
                    if normalizes && edits > 0.0 { edits / truth.len() as f32 } else { edits };
            }
            Ok(())
        })?;
        Ok(output)
    })
}

/// Where the values of each sequence lie. Those of one sequence must be neighbours.
fn sequences(sparse: &Sparse, dims: &[usize]) -> Result<Vec<Range<usize>>> {
    let mut ranges = try_filled(0..0, dims.iter().product())?;
    for (at, index) in sparse.indices.iter().enumerate() {
        let outside = || error!(Internal, "index {index:?} is outside {dims:?}");
        let range = &mut ranges[ravel(index, dims).ok_or_else(outside)?];
        *range = if range.end == at { range.start..at + 1 } else { at..at + 1 };
    }
    Ok(ranges)
}

/// The method of Wagner and Fischer, with one `row` of their table at a time.
fn distance<T: PartialEq>(
    a: &[T],
    b: &[T],
    row: &mut Vec<usize>,
    pace: &mut Pace,
) -> Result<usize> {
    row.clear();
    row.extend(1..=b.len());
    let mut left = b.len();
    for (done, x) in a.iter().enumerate() {
        pace.step(b.len())?;
        let mut diagonal = done;
        left = done + 1;
        for (cell, y) in row.iter_mut().zip(b) {
            left = (diagonal + usize::from(x != y)).min(left.min(*cell) + 1);
            diagonal = std::mem::replace(cell, left);
        }
    }
    Ok(left)
}
