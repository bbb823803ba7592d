//! The error bounds of the elementwise functions.

use super::{ACTIVATIONS, activate, assert_close, sigmoid};
use crate::isa::for_each_isa;
use crate::vecmath;

/// Floats of every magnitude, many of moderate size, and the special ones.
fn arguments() -> Vec<f32> {
    let spread = (0..u32::MAX).step_by(40_009).map(f32::from_bits);
    let dense =
        (-110_000..110_000).map(|step| step as f32 * if step % 2 == 0 { 1e-3 } else { 5e-5 });
    let special = [0.0, -0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX, f32::MIN];
    spread.chain(dense).chain(special).collect()
}

fn check_ulps(
    name: &str,
    bound: f64,
    exact: fn(f64) -> f64,
    function: fn(&[f32], &mut [f32]),
    in_place: fn(&mut [f32]),
) {
    let input = arguments();
    for_each_isa(|| {
        let (mut out, mut replaced) = (vec![0.0; input.len()], input.clone());
        function(&input, &mut out);
        in_place(&mut replaced);
        for ((&x, y), replaced) in input.iter().zip(out).zip(replaced) {
            let exact = exact(x.into());
            let rounded = (exact as f32).abs();
            let tolerance = match rounded {
                f32::INFINITY => 0.0,
                ..f32::MIN_POSITIVE => f32::MIN_POSITIVE.into(),
                _ => bound * f64::from(rounded.next_up() - rounded),
            };
            if !(y == exact as f32 || (f64::from(y) - exact).abs() <= tolerance) {
                assert_close(&[y], &[exact], tolerance, &format!("{name}({x:e})"));
            }
            assert!(y == replaced || y.is_nan() && replaced.is_nan());
        }
    });
}

#[test]
fn functions_keep_their_bounds() {
    check_ulps("exp", 2.0, f64::exp, vecmath::exp, vecmath::exp_in_place);
    check_ulps("log", 2.0, f64::ln, vecmath::log, vecmath::log_in_place);
    check_ulps("tanh", 4.0, f64::tanh, vecmath::tanh, vecmath::tanh_in_place);
    check_ulps("sigmoid", 4.0, sigmoid, vecmath::sigmoid, vecmath::sigmoid_in_place);
    check_ulps("erf", 3.0, libm::erf, vecmath::erf, vecmath::erf_in_place);
    check_ulps("erfc", 8.0, libm::erfc, vecmath::erfc, vecmath::erfc_in_place);
}

#[test]
fn activations_keep_their_bounds() {
    let input = arguments();
    for activation in ACTIVATIONS {
        let (expected, name): (Vec<_>, _) = (
            input.iter().map(|&x| activate(activation, x.into())).collect(),
            format!("{activation:?}"),
        );
        for_each_isa(|| {
            let mut out = vec![0.0; input.len()];
            activation.apply(&input, &mut out);
            for ((&x, &y), &exact) in input.iter().zip(&out).zip(&expected) {
                let tolerance =
                    if x.is_finite() { 3e-7 * f64::from(x.abs().max(1.0)) } else { 0.0 };
                assert_close(&[y], &[exact], tolerance, &name);
            }
        });
    }
}
