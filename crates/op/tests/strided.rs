//! Strided copies against index arithmetic, on layouts large enough to be shared by threads.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use weir_core::{DType, Tensor};
use weir_kernels::Pool;
use weir_op::engine::strided::{Layout, copy};

/// One axis of a copy: its length, and the margin and step with which each side holds it.
type Span = (usize, [(usize, isize); 2]);

fn spans() -> impl Strategy<Value = Vec<Span>> {
    let side = || (prop::sample::select(&[0, 0, 2]), prop::sample::select(&[1, 1, 1, 2, -1, -2]));
    let len = prop::sample::select(&[0, 1, 2, 3, 9, 17, 33, 70]);
    prop::collection::vec((len, [side(), side()]), 0..5).prop_filter("small", |spans| {
        spans.iter().map(|span| span.0.max(1)).product::<usize>() < 30_000
    })
}

/// The shape of one side's tensor, the layout in it, and the position of each element.
/// Axis `i` of the copy is the tensor's axis `order[i]`.
fn side(spans: &[Span], side: usize, order: &[usize]) -> (Vec<usize>, Layout, Vec<usize>) {
    let mut dims = vec![0; spans.len()];
    for (&(len, sides), &axis) in spans.iter().zip(order) {
        dims[axis] = sides[side].0 + len * sides[side].1.unsigned_abs();
    }
    let (mut layout, mut positions) = (Layout::of(&dims), vec![0]);
    for (&(len, sides), &axis) in spans.iter().zip(order) {
        let (margin, step) = sides[side];
        let start = if step > 0 { margin } else { dims[axis].saturating_sub(1) };
        layout.select(axis, start, len, step);
        let stride: usize = dims[axis + 1..].iter().product();
        let offsets = (0..len).map(|index| start.strict_add_signed(index as isize * step) * stride);
        positions =
            positions.iter().flat_map(|at| offsets.clone().map(move |by| at + by)).collect();
    }
    (dims, layout.permuted(order), positions)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_copy_moves_the_chosen_elements_and_no_others(
        spans in spans(),
        order in Just(vec![0, 1, 2, 3]).prop_shuffle(),
        dtype in prop::sample::select(&[DType::I32, DType::I64]),
        threads in 1..=3usize,
    ) {
        let order: Vec<usize> = order.into_iter().filter(|&axis| axis < spans.len()).collect();
        let (source_dims, from, sources) = side(&spans, 0, &order);
        let (target_dims, to, targets) = side(&spans, 1, &Vec::from_iter(0..spans.len()));
        let numbers = Vec::from_iter(1..=source_dims.iter().product::<usize>() as i64);
        let source = Tensor::from_ints(dtype, &source_dims, &numbers).unwrap();
        let mut target = Tensor::zeros(dtype, &target_dims).unwrap();
        copy(&Pool::new(threads), &source, &from, &mut target, &to).unwrap();

        let mut expected = vec![0; target.len()];
        sources.iter().zip(targets).for_each(|(&from, to)| expected[to] = numbers[from]);
        prop_assert!(target == Tensor::from_ints(dtype, &target_dims, &expected).unwrap());
    }
}
