//! The elementwise halves of LSTM and GRU steps.

use crate::memory::Shared;
use crate::pool::Pool;
use crate::simd::{Pair, Simd, for_each_vector, vectorized, with_simd};
use crate::vecmath::formulas::{sigmoid, tanh};

/// Roughly the cycles that a gate of one unit takes.
const GATE_CYCLES: usize = 2;

/// Computes the next cell and hidden states, each with rows of `units` values.
///
/// A row of `gates` holds the pre-activations `i`, `f`, `c` and `o`, each `units` long:
/// `cell = sigmoid(f) * old_cell + sigmoid(i) * tanh(c)` and `hidden = sigmoid(o) * tanh(cell)`.
pub fn lstm_cell(
    pool: &Pool,
    gates: &[f32],
    old_cell: &[f32],
    units: usize,
    [cell, hidden]: [&mut [f32]; 2],
) {
    let len = old_cell.len();
    assert!(len.is_multiple_of(units), "the state is not whole rows");
    assert_eq!([gates.len(), cell.len(), hidden.len()], [4 * len, len, len], "lengths differ");
    let cells = Shared(cell.as_mut_ptr());
    pool.for_rows(hidden, units, 5 * GATE_CYCLES * units, |first, hidden| {
        for (hidden, start) in hidden.chunks_mut(units).zip((first * units..).step_by(units)) {
            let (gates, old) = (&gates[4 * start..][..4 * units], &old_cell[start..][..units]);
            // SAFETY: `cell` is as long as `hidden`, whose same row only this task has.
            let cell = unsafe { std::slice::from_raw_parts_mut(cells.get().add(start), units) };
            with_simd!(V => vectorized!(V, lstm_row::<Pair<V>>(gates, old, cell, hidden)));
        }
    });
}

#[inline(always)]
fn lstm_row<V: Simd>(gates: &[f32], old_cell: &[f32], cell: &mut [f32], hidden: &mut [f32]) {
    let units = old_cell.len();
    let [i, f, c, o] = [0, 1, 2, 3].map(|gate| &gates[gate * units..][..units]);
    // Two passes keep each chain of dependent instructions short enough to overlap the next.
    for_each_vector!(V, units, |lanes| {
        let added = sigmoid(V::read(&i[lanes.clone()])) * tanh(V::read(&c[lanes.clone()]));
        let kept = sigmoid(V::read(&f[lanes.clone()]));
        kept.mul_add(V::read(&old_cell[lanes.clone()]), added).write(&mut cell[lanes]);
    });
    for_each_vector!(V, units, |lanes| {
        let shown = sigmoid(V::read(&o[lanes.clone()]));
        (shown * tanh(V::read(&cell[lanes.clone()]))).write(&mut hidden[lanes]);
    });
}

/// Computes the next state, which has rows of `units` values.
///
/// A row of the input's gates `x` and of the state's gates `h` holds three parts, each `units` long.
/// With `z = sigmoid(x0 + h0)` and `r = sigmoid(x1 + h1)`, `new = z * old + (1 - z) * tanh(x2 + r * h2)`.
pub fn gru_cell(pool: &Pool, gates: [&[f32]; 2], old: &[f32], units: usize, new: &mut [f32]) {
    let len = old.len();
    assert!(len.is_multiple_of(units), "the state is not whole rows");
    assert!(gates.map(<[f32]>::len) == [3 * len; 2] && new.len() == len, "lengths differ");
    pool.for_rows(new, units, 3 * GATE_CYCLES * units, |first, new| {
        for (new, start) in new.chunks_mut(units).zip((first * units..).step_by(units)) {
            let (gates, old) = (gates.map(|gates| &gates[3 * start..]), &old[start..][..units]);
            with_simd!(V => vectorized!(V, gru_row::<Pair<V>>(gates, old, new)));
        }
    });
}

#[inline(always)]
fn gru_row<V: Simd>(gates: [&[f32]; 2], old: &[f32], new: &mut [f32]) {
    let units = old.len();
    let [x, h] = gates.map(|gates| [0, 1, 2].map(|gate| &gates[gate * units..][..units]));
    for_each_vector!(V, units, |lanes| {
        let reset = sigmoid(V::read(&x[1][lanes.clone()]) + V::read(&h[1][lanes.clone()]));
        let sum = reset.mul_add(V::read(&h[2][lanes.clone()]), V::read(&x[2][lanes.clone()]));
        sum.write(&mut new[lanes]);
    });
    for_each_vector!(V, units, |lanes| {
        let kept = sigmoid(V::read(&x[0][lanes.clone()]) + V::read(&h[0][lanes.clone()]));
        let added = (V::splat(1.0) - kept) * tanh(V::read(&new[lanes.clone()]));
        kept.mul_add(V::read(&old[lanes.clone()]), added).write(&mut new[lanes]);
    });
}
