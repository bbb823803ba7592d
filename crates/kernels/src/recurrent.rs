//! The elementwise half of an LSTM step.

use crate::simd::{Pair, Simd, for_each_vector, vectorized, with_simd};
use crate::vecmath::formulas::{sigmoid, tanh};

/// Computes the next `cell` and `hidden` states, each with rows of `units` values.
///
/// A row of `gates` holds the pre-activations `i`, `f`, `c` and `o`, each `units` long:
/// `cell = sigmoid(f) * old_cell + sigmoid(i) * tanh(c)` and `hidden = sigmoid(o) * tanh(cell)`.
pub fn lstm_cell(
    gates: &[f32],
    old_cell: &[f32],
    units: usize,
    cell: &mut [f32],
    hidden: &mut [f32],
) {
    let len = old_cell.len();
    assert!(len.is_multiple_of(units), "the state is not whole rows");
    assert_eq!([gates.len(), cell.len(), hidden.len()], [4 * len, len, len], "lengths differ");
    for start in (0..len).step_by(units.max(1)) {
        let (gates, row) = (&gates[4 * start..][..4 * units], start..start + units);
        let (cell, hidden) = (&mut cell[row.clone()], &mut hidden[row.clone()]);
        with_simd!(V => vectorized!(V, step::<Pair<V>>(gates, &old_cell[row], cell, hidden)));
    }
}

#[inline(always)]
fn step<V: Simd>(gates: &[f32], old_cell: &[f32], cell: &mut [f32], hidden: &mut [f32]) {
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
