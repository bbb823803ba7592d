//! Elementwise functions on slices.
//!
//! Each comes out of place, where the slices must have one length, and in place. NaN gives NaN.
//! A result does not depend on its position in the slice. Errors are in units in the last place
//! (ULP), and results below the normal range may be zero.

pub(crate) mod formulas;

use crate::simd::{Simd, for_each_vector, with_simd};

/// Applies a formula to `$len` values. `$from` and `$to` are equal or do not overlap.
macro_rules! map {
    ($vector:ty, $from:expr, $to:expr, $len:expr, |$x:ident| $formula:expr) => {{
        let (from, to, len): (*const f32, *mut f32, usize) = ($from, $to, $len);
        <$vector>::vectorize(
            #[inline(always)]
            move || {
                for_each_vector!($vector, len, |lanes| {
                    let $x = <$vector>::load_up_to(from.add(lanes.start), lanes.len());
                    <$vector>::store_up_to($formula, to.add(lanes.start), lanes.len());
                })
            },
        )
    }};
}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident, $in_place:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(input: &[f32], out: &mut [f32]) {
            assert_eq!(input.len(), out.len(), "input and output differ in length");
            let (from, to, len) = (input.as_ptr(), out.as_mut_ptr(), out.len());
            // SAFETY: Both slices have `len` values.
            unsafe { with_simd!(V => map!(V, from, to, len, |x| formulas::$name(x))) }
        }

        #[doc = concat!("[`", stringify!($name), "`] in place.")]
        pub fn $in_place(values: &mut [f32]) {
            let (len, start) = (values.len(), values.as_mut_ptr());
            // SAFETY: The slice has `len` values.
            unsafe { with_simd!(V => map!(V, start, start, len, |x| formulas::$name(x))) }
        }
    )*};
}

functions! {
    /// The exponential, within 2 ULP.
    exp, exp_in_place;
    /// The natural logarithm, within 2 ULP.
    log, log_in_place;
    /// The hyperbolic tangent, within 4 ULP.
    tanh, tanh_in_place;
    /// `1 / (1 + exp(-x))`, within 4 ULP.
    sigmoid, sigmoid_in_place;
    /// The error function, within 3 ULP.
    erf, erf_in_place;
    /// `1 - erf(x)`, within 8 ULP.
    erfc, erfc_in_place;
}

/// A function that a product or a convolution can apply to its results.
///
/// The last four are within `3e-7 * max(1, |x|)` of the truth. They multiply `x` by a gate, so
/// minus infinity gives NaN, as it does when TensorFlow evaluates their formulas.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Activation {
    /// The identity.
    #[default]
    None,
    /// Limits values to a range. NaN stays NaN.
    Clamp { min: f32, max: f32 },
    /// Multiplies values that are not positive by this slope.
    LeakyRelu(f32),
    /// See [`sigmoid`].
    Sigmoid,
    /// See [`tanh`].
    Tanh,
    /// `x * sigmoid(x)`.
    Silu,
    /// `x * relu6(x + 3) / 6`.
    HardSwish,
    /// `x * (1 + erf(x / sqrt(2))) / 2`.
    Gelu,
    /// `x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x³))) / 2`.
    GeluTanh,
}

impl Activation {
    pub const RELU: Activation = Activation::Clamp { min: 0.0, max: f32::INFINITY };
    pub const RELU6: Activation = Activation::Clamp { min: 0.0, max: 6.0 };

    /// Writes the function of each input to `out`.
    pub fn apply(self, input: &[f32], out: &mut [f32]) {
        assert_eq!(input.len(), out.len(), "input and output differ in length");
        // SAFETY: Both slices have this length.
        unsafe { with_simd!(V => self.map::<V>(input.as_ptr(), out.as_mut_ptr(), out.len())) }
    }

    /// Replaces each value with its function.
    pub fn apply_in_place(self, values: &mut [f32]) {
        let (len, start) = (values.len(), values.as_mut_ptr());
        // SAFETY: The slice has `len` values.
        unsafe { with_simd!(V => self.map::<V>(start, start, len)) }
    }

    /// # Safety
    /// `len` values are readable at `from` and writable at `to`, which are equal or do not overlap.
    #[inline(never)]
    pub(crate) unsafe fn map<V: Simd>(self, from: *const f32, to: *mut f32, len: usize) {
        // SAFETY: Each loop stays within `len` values.
        unsafe {
            match self {
                Self::None => to.copy_from(from, len),
                Self::Clamp { min, max } => {
                    map!(V, from, to, len, |x| x.at_least(V::splat(min)).at_most(V::splat(max)))
                }
                Self::LeakyRelu(slope) => {
                    map!(V, from, to, len, |x| V::select(V::zero().less(x), x, x * V::splat(slope)))
                }
                Self::Sigmoid => map!(V, from, to, len, |x| formulas::sigmoid(x)),
                Self::Tanh => map!(V, from, to, len, |x| formulas::tanh(x)),
                Self::Silu => map!(V, from, to, len, |x| x * formulas::sigmoid(x)),
                Self::HardSwish => map!(V, from, to, len, |x| formulas::hard_swish(x)),
                Self::Gelu => map!(V, from, to, len, |x| formulas::gelu(x)),
                Self::GeluTanh => map!(V, from, to, len, |x| formulas::gelu_tanh(x)),
            }
        }
    }
}
