//! Work on each element. Operands are broadcast as NumPy does it, and may be plain numbers.

use std::ops;

use weir_core::DType;

use super::{Array, Type};

pub fn is_signed(dtype: DType) -> bool {
    matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64)
}

/// The shape that two shapes broadcast to, if they can.
pub fn broadcast_dims(a: &[usize], b: &[usize]) -> Vec<usize> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut dims = long.to_vec();
    let shared = dims.iter_mut().rev().zip(short.iter().rev());
    shared.filter(|(size, _)| **size == 1).for_each(|(size, other)| *size = *other);
    dims
}

/// An array, or a number that takes the type of the array beside it.
pub trait Operand<'m>: Copy {
    fn beside(self, other: Array<'m>) -> Array<'m>;
}

impl<'m> Operand<'m> for Array<'m> {
    fn beside(self, _: Array<'m>) -> Array<'m> {
        self
    }
}

impl<'m> Operand<'m> for f64 {
    fn beside(self, other: Array<'m>) -> Array<'m> {
        other.module.number(other.dtype(), self)
    }
}

impl<'m> Operand<'m> for usize {
    fn beside(self, other: Array<'m>) -> Array<'m> {
        other.module.number(other.dtype(), self as u64)
    }
}

impl<'m> Array<'m> {
    pub fn unary(self, op: &str) -> Self {
        self.module.emit_one(op, &[self], "", self.of())
    }

    pub fn binary(self, op: &str, other: impl Operand<'m>) -> Self {
        self.combine(op, other, "", self.dtype())
    }

    /// `direction` is one of `EQ`, `NE`, `LT`, `LE`, `GT` and `GE`.
    pub fn compare(self, direction: &str, other: impl Operand<'m>) -> Self {
        // XLA's folder of constants takes integers for unsigned ones unless it is told.
        let order = match self.dtype() {
            dtype if is_signed(dtype) => "SIGNED",
            dtype if dtype.is_float() || dtype.is_complex() => "FLOAT",
            _ => "UNSIGNED",
        };
        let attribute = format!(
            "comparison_direction = #stablehlo<comparison_direction {direction}>, \
             compare_type = #stablehlo<comparison_type {order}>"
        );
        self.combine("compare", other, &attribute, DType::Bool)
    }

    pub fn is_nan(self) -> Self {
        self.compare("NE", self)
    }

    pub fn is_finite(self) -> Self {
        self.part("abs").compare("LT", f64::INFINITY)
    }

    /// `yes` where `self` is true, and `no` elsewhere.
    pub fn select(self, yes: Self, no: impl Operand<'m>) -> Self {
        let no = no.beside(yes);
        let dims = broadcast_dims(&self.dims(), &broadcast_dims(&yes.dims(), &no.dims()));
        let operands = [self, yes, no].map(|operand| operand.broadcast(&dims));
        self.module.emit_one("select", &operands, "", yes.shaped(&dims))
    }

    /// The same, but for `value` where `condition` is true.
    pub fn except(self, condition: Self, value: impl Operand<'m>) -> Self {
        condition.select(value.beside(self), self)
    }

    pub fn max(self, other: impl Operand<'m>) -> Self {
        self.binary("maximum", other)
    }

    pub fn min(self, other: impl Operand<'m>) -> Self {
        self.binary("minimum", other)
    }

    pub fn exp(self) -> Self {
        self.unary("exponential")
    }

    pub fn convert(self, dtype: DType) -> Self {
        match self.dtype() {
            from if from == dtype => self,
            from if from.is_complex() && !dtype.is_complex() => self.part("real").convert(dtype),
            _ if dtype == DType::Bool => self.compare("NE", 0.0),
            _ => self.module.emit_one("convert", &[self], "", Type::new(dtype, &self.dims())),
        }
    }

    /// In `f32` if it is a narrower float, which is how our kernels compute with those.
    pub fn wide(self) -> Self {
        if matches!(self.dtype(), DType::F16 | DType::BF16) {
            self.convert(DType::F32)
        } else {
            self
        }
    }

    /// Applies an op that makes real numbers of complex ones: `real`, `imag` or `abs`.
    pub fn part(self, op: &str) -> Self {
        let dtype = match self.dtype() {
            DType::Complex64 => DType::F32,
            DType::Complex128 => DType::F64,
            real => real,
        };
        self.module.emit_one(op, &[self], "", Type::new(dtype, &self.dims()))
    }

    pub fn with_imaginary(self, imaginary: Self) -> Self {
        let dtype = if self.dtype() == DType::F64 { DType::Complex128 } else { DType::Complex64 };
        self.combine("complex", imaginary, "", dtype)
    }

    pub fn conjugate(self) -> Self {
        match self.dtype().is_complex() {
            true => self.part("real").with_imaginary(-self.part("imag")),
            false => self,
        }
    }

    fn combine(self, op: &str, other: impl Operand<'m>, attributes: &str, dtype: DType) -> Self {
        let other = other.beside(self);
        let dims = broadcast_dims(&self.dims(), &other.dims());
        let operands = [self.broadcast(&dims), other.broadcast(&dims)];
        self.module.emit_one(op, &operands, attributes, Type::new(dtype, &dims))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:literal,)*) => {$(
        impl<'m, T: Operand<'m>> ops::$trait<T> for Array<'m> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary($op, other)
            }
        }

        impl<'m> ops::$trait<Array<'m>> for f64 {
            type Output = Array<'m>;

            fn $method(self, other: Array<'m>) -> Array<'m> {
                self.beside(other).binary($op, other)
            }
        }
    )*};
}

operators! {
    Add add "add",
    Sub sub "subtract",
    Mul mul "multiply",
    Div div "divide",
    Rem rem "remainder",
    BitAnd bitand "and",
    BitOr bitor "or",
    BitXor bitxor "xor",
    Shl shl "shift_left",
    Shr shr "shift_right_logical",
}

impl ops::Neg for Array<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary("negate")
    }
}

impl ops::Not for Array<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary("not")
    }
}
