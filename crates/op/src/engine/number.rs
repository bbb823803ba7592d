//! The arithmetic of the few types that kernels compute in.

use bytemuck::Pod;
use weir_core::Element;

/// The one complex type that kernels compute in.
pub type Complex = weir_core::Complex64;

/// Arithmetic that never panics: integers wrap, as they do in TensorFlow.
pub trait Number: Element + Pod + PartialEq {
    const ZERO: Self;
    const ONE: Self;

    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// Integers round towards zero, and give zero when divided by it.
    fn over(self, other: Self) -> Self;
    fn from_count(count: usize) -> Self;

    fn conjugate(self) -> Self {
        self
    }
}

/// A number with an order.
pub trait Real: Number + PartialOrd {
    /// Minus infinity, where there is one.
    const LEAST: Self;
    const GREATEST: Self;
    const LEAST_FINITE: Self;
    const GREATEST_FINITE: Self;

    #[inline(always)]
    fn is_unordered(self) -> bool {
        self.partial_cmp(&self).is_none()
    }

    /// NaN if either is.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if self < other || other.is_unordered() { other } else { self }
    }

    /// NaN if either is.
    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if other < self || other.is_unordered() { other } else { self }
    }
}

macro_rules! number {
    ($type:ty, $zero:expr, $one:expr, [$($name:ident: $body:expr),*] $(, $extra:item)?) => {
        impl Number for $type {
            const ZERO: Self = $zero;
            const ONE: Self = $one;

            $(#[inline(always)]
            fn $name(self, other: Self) -> Self {
                let apply: fn(Self, Self) -> Self = $body;
                apply(self, other)
            })*

            #[inline]
            fn from_count(count: usize) -> Self {
                num_traits::NumCast::from(count).unwrap_or(Self::ZERO)
            }

            $($extra)?
        }
    };
}

macro_rules! real {
    ($type:ty, $least:ident, $greatest:ident) => {
        impl Real for $type {
            const LEAST: Self = Self::$least;
            const GREATEST: Self = Self::$greatest;
            const LEAST_FINITE: Self = Self::MIN;
            const GREATEST_FINITE: Self = Self::MAX;
        }
    };
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        number!($type, 0.0, 1.0, [
            plus: |x, y| x + y, minus: |x, y| x - y, times: |x, y| x * y, over: |x, y| x / y
        ]);
        real!($type, NEG_INFINITY, INFINITY);
    )*};
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        number!($type, 0, 1, [
            plus: Self::wrapping_add, minus: Self::wrapping_sub, times: Self::wrapping_mul,
            over: |x, y| if y == 0 { 0 } else { x.wrapping_div(y) }
        ]);
        real!($type, MIN, MAX);
    )*};
}

floats!(f32, f64);
integers!(i32, i64, u64);
number!(
    Complex,
    Complex::new(0.0, 0.0),
    Complex::new(1.0, 0.0),
    [plus: |x, y| x + y, minus: |x, y| x - y, times: |x, y| x * y, over: complex_quotient],
    fn conjugate(self) -> Self {
        self.conj()
    }
);

/// Scales the divisor first, so that its squared norm neither overflows nor vanishes.
fn complex_quotient(x: Complex, y: Complex) -> Complex {
    let scale = y.re.abs().max(y.im.abs());
    if scale == 0.0 { x / scale } else { x / scale / (y / scale) }
}
