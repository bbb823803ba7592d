//! Reductions, normalizations, the LSTM cell and transposition.

use super::{Random, check, sigmoid};
use crate::normalize::*;
use crate::reduce::{self, Reduction};
use crate::{lstm_cell, transpose};

fn widen(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

fn reference(reduction: Reduction, values: impl Iterator<Item = f64> + Clone) -> f64 {
    let sum: f64 = values.clone().sum();
    match reduction {
        Reduction::Max if !sum.is_nan() => values.fold(f64::NEG_INFINITY, f64::max),
        Reduction::Min if !sum.is_nan() => values.fold(f64::INFINITY, f64::min),
        _ => sum,
    }
}

#[test]
fn reductions_along_both_axes() {
    let random = &mut Random(1);
    for [rows, len] in [[0, 3], [3, 0], [5, 1], [4, 17], [131, 83], [3, 9001]] {
        let mut input = random.values(rows * len);
        input.iter_mut().skip(20).take(1).for_each(|value| *value = f32::NAN);
        let wide = widen(&input);
        for reduction in [Reduction::Sum, Reduction::Max, Reduction::Min] {
            let along: Vec<_> = (0..rows)
                .map(|i| reference(reduction, (0..len).map(|j| wide[i * len + j])))
                .collect();
            let down: Vec<_> = (0..len)
                .map(|j| reference(reduction, (0..rows).map(|i| wide[i * len + j])))
                .collect();
            check(&along, 3e-5, "rows", |_, out| reduce::rows(reduction, &input, len, out));
            check(&down, 3e-5, "columns", |_, out| {
                reduce::columns(reduction, &input, rows, len, out)
            });
        }
    }
}

#[test]
fn long_sums_stay_accurate() {
    let tenths = vec![0.1f32; 3_000_000];
    check(&[300_000.0], 0.5, "all", |_, out| out[0] = reduce::all(Reduction::Sum, &tenths));
    check(&[100_000.0; 3], 0.2, "columns", |_, out| {
        reduce::columns(Reduction::Sum, &tenths, 1_000_000, 3, out)
    });
}

fn check_both(
    expected: &[f64],
    tolerance: f64,
    input: &[f32],
    apart: impl Fn(&mut [f32]),
    in_place: impl Fn(&mut [f32]),
) {
    check(expected, tolerance, "out of place", |_, out| apart(out));
    check(expected, tolerance, "in place", |_, out| {
        out.copy_from_slice(input);
        in_place(out);
    });
}

#[test]
fn softmax_of_large_and_masked_values() {
    let random = &mut Random(2);
    for len in [1, 5, 16, 77, 2500] {
        let mut input: Vec<f32> = random.values(4 * len).iter().map(|x| 8.0 * x + 500.0).collect();
        (input[len], input[3 * len]) = (f32::NEG_INFINITY, f32::NAN);
        let mut logs = widen(&input);
        for row in logs.chunks_mut(len) {
            let log_sum = row.iter().map(|x| x.exp()).sum::<f64>().ln();
            row.iter_mut().for_each(|x| *x -= log_sum);
        }
        let shares: Vec<_> = logs.iter().map(|x| x.exp()).collect();
        let apart = |out: &mut [f32]| softmax(&input, len, out);
        check_both(&shares, 3e-7, &input, apart, |out| softmax_in_place(out, len));
        let apart = |out: &mut [f32]| log_softmax(&input, len, out);
        check_both(&logs, 3e-6, &input, apart, |out| log_softmax_in_place(out, len));
    }
}

#[test]
fn layer_norm_with_a_large_mean() {
    let random = &mut Random(3);
    for len in [1, 7, 48, 1100] {
        let input: Vec<f32> = random.values(3 * len).iter().map(|x| x + 30.0).collect();
        let (gamma, beta, mut expected) = (random.values(len), random.values(len), widen(&input));
        for row in expected.chunks_mut(len) {
            let mean = row.iter().sum::<f64>() / len as f64;
            let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / len as f64;
            for (j, x) in row.iter_mut().enumerate() {
                *x = (*x - mean) / (variance + 1e-3).sqrt() * f64::from(gamma[j])
                    + f64::from(beta[j]);
            }
        }
        let apart = |out: &mut [f32]| layer_norm(&input, &gamma, &beta, 1e-3, out);
        check_both(&expected, 2e-5, &input, apart, |out| {
            layer_norm_in_place(out, &gamma, &beta, 1e-3)
        });
    }
}

#[test]
fn lstm_cell_follows_its_formula() {
    let (random, units, len) = (&mut Random(4), 37, 80 * 37);
    let (gates, old_cell) = (random.values(4 * len), random.values(len));
    let mut expected = vec![0.0; 2 * len];
    for index in 0..len {
        let [i, f, c, o] = [0, 1, 2, 3]
            .map(|gate| f64::from(gates[(index / units * 4 + gate) * units + index % units]));
        expected[index] = sigmoid(f) * f64::from(old_cell[index]) + sigmoid(i) * c.tanh();
        expected[len + index] = sigmoid(o) * expected[index].tanh();
    }
    check(&expected, 3e-7, "lstm", |pool, out| {
        let (cell, hidden) = out.split_at_mut(len);
        lstm_cell(pool, &gates, &old_cell, units, [cell, hidden]);
    });
}

#[test]
fn gru_cell_follows_its_formula() {
    let (random, units, len) = (&mut Random(5), 37, 80 * 37);
    let (x, h, old) = (random.values(3 * len), random.values(3 * len), random.values(len));
    let new = |index: usize| {
        let at = |gate| (index / units * 3 + gate) * units + index % units;
        let [x, h] = [&x, &h].map(|gates| [0, 1, 2].map(|gate| f64::from(gates[at(gate)])));
        let (z, r) = (sigmoid(x[0] + h[0]), sigmoid(x[1] + h[1]));
        z * f64::from(old[index]) + (1.0 - z) * (x[2] + r * h[2]).tanh()
    };
    let expected = Vec::from_iter((0..len).map(new));
    check(&expected, 4e-7, "gru", |pool, out| crate::gru_cell(pool, [&x, &h], &old, units, out));
}

#[test]
fn transposition_keeps_bits_and_gaps() {
    for [rows, columns] in [[0, 4], [1, 9], [8, 8], [16, 3], [43, 24], [75, 37]] {
        // These are denormals and signaling NaNs, which arithmetic would change.
        let pattern =
            |index: usize| index as u32 | if index.is_multiple_of(2) { 0 } else { 0x7f80_0000 };
        let input: Vec<f32> = (0..rows * (columns + 1)).map(pattern).map(f32::from_bits).collect();
        crate::isa::for_each_isa(|| {
            let mut out = vec![1.0f32; columns * (rows + 2)];
            transpose(&input, [rows, columns], columns + 1, &mut out, rows + 2);
            for (index, value) in out.iter().enumerate() {
                let (column, row) = (index / (rows + 2), index % (rows + 2));
                let expected = if row < rows { input[row * (columns + 1) + column] } else { 1.0 };
                assert_eq!(value.to_bits(), expected.to_bits());
            }
        });
    }
}
