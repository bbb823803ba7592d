//! StableHLO has no `erfc`, so an exact GELU arrives as three polynomials in some sixty ops.

use std::f32::consts::FRAC_2_SQRT_PI;

use weir_core::{DType, Result};
use weir_graph::Edge;

use super::Terms;

/// Of `erf(x) / x` in `x * x`, for `|x| < 1`. The highest power comes first.
const NEAR: &[f32] = &[
    7.8538615e-5,
    -8.0101937e-4,
    5.1883277e-3,
    -2.6853813e-2,
    0.112835854,
    -0.37612626,
    FRAC_2_SQRT_PI.next_down(),
];
/// Of `erfc(x) * x * exp(x * x)` in `1 / (x * x)`, below 2 and from there on.
const MIDDLE: &[f32] = &[
    0.0232682,
    -0.13870394,
    0.36874247,
    -0.5824733,
    0.62100047,
    -0.49445152,
    0.340488,
    -0.2741127,
    0.56382596,
];
const FAR: &[f32] =
    &[-10.477664, 12.9772, -7.4955187, 2.921019, -1.0152652, 0.42184633, -0.28207675, 0.5641895];
/// The exponential of less is zero.
const UNDERFLOW: f64 = -88.72284;

impl Terms<'_> {
    /// Equal formulas are one term, so it is enough to write the expansion out again.
    pub(super) fn erfc(&self, is_near: Edge, near: Edge, far: Edge) -> Option<Edge> {
        let x = self.argument(self.beside(is_near, "Less", 1.0)?, "Abs")?;
        self.parts::<3>(far, "SelectV2")?;
        self.erfc_branches(x).ok().filter(|&branches| branches == [near, far])?;
        self.apply("Erfc", &[x]).ok()
    }

    fn erfc_branches(&self, x: Edge) -> Result<[Edge; 2]> {
        let number = |number| self.float(DType::F32, number);
        let (one, size, square) =
            (number(1.0)?, self.apply("Abs", &[x])?, self.apply("Mul", &[x, x])?);
        let erf = self.apply("Mul", &[x, self.polynomial(NEAR, square)?])?;

        let (exponent, inverse) =
            (self.apply("Neg", &[square])?, self.apply("RealDiv", &[one, square])?);
        let factors = [self.apply("Exp", &[exponent])?, self.apply("RealDiv", &[one, size])?];
        let (middle, far) = (self.polynomial(MIDDLE, inverse)?, self.polynomial(FAR, inverse)?);
        let series = self.select(self.with_number("Less", size, 2.0)?, middle, far)?;
        let tail = self.apply("Mul", &[self.apply("Mul", &factors)?, series])?;
        let tail =
            self.select(self.with_number("Less", exponent, UNDERFLOW)?, number(0.0)?, tail)?;
        let mirrored = self.apply("Sub", &[number(2.0)?, tail])?;
        let far = self.select(self.with_number("Less", x, 0.0)?, mirrored, tail)?;
        Ok([self.apply("Sub", &[one, erf])?, far])
    }

    fn polynomial(&self, coefficients: &[f32], x: Edge) -> Result<Edge> {
        let highest = self.float(DType::F32, coefficients[0].into())?;
        coefficients[1..].iter().try_fold(highest, |sum, &next| {
            self.with_number("AddV2", self.apply("Mul", &[sum, x])?, next.into())
        })
    }
}
