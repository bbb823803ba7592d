//! Decides whether a tensor is the one that TensorFlow gave.

use weir_core::{Complex32, Complex64, DType, Element, Tensor, bf16, f16};

use crate::fixture::Tolerance;

/// The error says how they differ.
pub fn compare(ours: &Tensor, expected: &Tensor, tolerance: &Tolerance) -> Result<(), String> {
    let differ = || Err(format!("got {ours:?}, but expected {expected:?}"));
    if (ours.dtype(), ours.dims()) != (expected.dtype(), expected.dims()) {
        return differ();
    }
    if tolerance.ignores_values || ours == expected {
        return Ok(());
    }
    let (Some(got), Some(wanted)) = (as_complex(ours), as_complex(expected)) else {
        return differ().map_err(|cause| cause + &first_different_bytes(ours, expected));
    };
    let is_exact = *tolerance == Tolerance::default();
    let magnitudes = wanted.iter().map(|z| z.norm()).filter(|magnitude| magnitude.is_finite());
    let slack = tolerance.absolute + tolerance.of_largest * magnitudes.fold(0.0, f64::max);
    let agree = |(got, wanted): (&Complex64, &Complex64)| {
        let magnitude = Some(wanted.norm()).filter(|magnitude| magnitude.is_finite());
        let bound = slack + tolerance.relative * magnitude.unwrap_or(0.0);
        [(got.re, wanted.re), (got.im, wanted.im)].into_iter().all(|(got, wanted)| {
            let is_same = got.to_bits() == wanted.to_bits() || (got.is_nan() && wanted.is_nan());
            is_same || (!is_exact && (got - wanted).abs() <= bound)
        })
    };
    let shown = |z: Complex64| if z.im == 0.0 { format!("{:?}", z.re) } else { format!("{z:?}") };
    match got.iter().zip(&wanted).position(|pair| !agree(pair)) {
        Some(at) => Err(format!("element {at} is {}, not {}", shown(got[at]), shown(wanted[at]))),
        None => Ok(()),
    }
}

/// The elements of a floating-point tensor, without loss.
fn as_complex(tensor: &Tensor) -> Option<Vec<Complex64>> {
    fn map<T: Element + Copy>(
        tensor: &Tensor,
        widen: fn(T) -> Complex64,
    ) -> Option<Vec<Complex64>> {
        Some(tensor.elements().ok()?.iter().copied().map(widen).collect())
    }
    match tensor.dtype() {
        DType::F16 => map(tensor, |x: f16| x.to_f64().into()),
        DType::BF16 => map(tensor, |x: bf16| x.to_f64().into()),
        DType::F32 => map(tensor, |x: f32| f64::from(x).into()),
        DType::F64 => map(tensor, |x: f64| x.into()),
        DType::Complex64 => map(tensor, |z: Complex32| Complex64::new(z.re.into(), z.im.into())),
        _ => map(tensor, |z: Complex64| z),
    }
}

fn first_different_bytes(ours: &Tensor, expected: &Tensor) -> String {
    let element = |tensor: &Tensor, at| tensor.view(at, &[]).unwrap();
    let pairs = (0..ours.len()).map(|at| (at, element(ours, at), element(expected, at)));
    let shown = |one: &Tensor| one.bytes().map_or(format!("{one:?}"), |bytes| format!("{bytes:?}"));
    let mut different = pairs.filter(|(_, got, wanted)| got != wanted);
    different.next().map_or(String::new(), |(at, got, wanted)| {
        format!(": element {at} is {}, not {}", shown(&got), shown(&wanted))
    })
}

#[test]
fn only_what_a_tolerance_allows_is_accepted() {
    let agree = |ours: [f32; 2], expected: [f32; 2], tolerance: &Tolerance| {
        let [ours, expected] = [ours, expected].map(|values| Tensor::new(&[2], &values).unwrap());
        compare(&ours, &expected, tolerance).is_ok()
    };
    let exact = Tolerance::default();
    assert!(agree([-f32::NAN, 1.0], [f32::NAN, 1.0], &exact));
    assert!(!agree([0.0, 1.0], [-0.0, 1.0], &exact));
    assert!(!agree([0.0, 1.0f32.next_up()], [0.0, 1.0], &exact));

    let of_largest = Tolerance { of_largest: 0.01, ..exact };
    assert!(agree([0.5, 100.0], [0.0, 100.0], &of_largest));
    assert!(!agree([2.0, 100.0], [0.0, 100.0], &of_largest));
    assert!(!agree([2.0, f32::INFINITY], [1.0, f32::INFINITY], &of_largest));
    assert!(!agree([f32::NAN, 100.0], [0.0, 100.0], &of_largest));

    let relative = Tolerance { relative: 0.01, ..exact };
    assert!(agree([1.0, 100.5], [1.0, 100.0], &relative));
    assert!(!agree([1.5, 100.0], [1.0, 100.0], &relative));
    assert!(!agree([1.0, f32::MAX], [1.0, f32::INFINITY], &relative));

    let [one, two] = [1, 2].map(|int| Tensor::scalar(int).unwrap());
    assert!(compare(&one, &two, &Tolerance { absolute: 9.0, ..exact }).is_err());
}
