//! A tensor in a formula, and arithmetic on it.

use std::cell::{OnceCell, RefCell};
use std::ops::{Add, Div, Mul, Neg, Sub};

use weir_core::{Complex32, Complex64, DType, Error, Result, Tensor, bf16, f16, with_element};
use weir_graph::{Attr, Fact};

use super::{Call, Emitter, TensorId, apply};

/// An emitter, and the first error of the formulas that use it.
pub(super) struct Latch<'a> {
    pub emitter: RefCell<&'a mut dyn Emitter>,
    error: OnceCell<Error>,
}

impl<'a> Latch<'a> {
    /// Stands for every tensor that is asked for after an error. No emitter sees it.
    pub const FAILED: TensorId = TensorId(usize::MAX);

    pub fn new(emitter: &'a mut dyn Emitter) -> Self {
        Self { emitter: RefCell::new(emitter), error: OnceCell::new() }
    }

    pub fn term(&'a self, id: TensorId) -> Term<'a> {
        Term { latch: self, id }
    }

    pub fn keep<T>(&self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.error.set(error)).ok()
    }

    pub fn attempt<T>(&self, request: impl FnOnce(&mut dyn Emitter) -> Result<T>) -> Option<T> {
        self.error.get().is_none().then(|| self.keep(request(*self.emitter.borrow_mut())))?
    }

    pub fn finish<T>(&self, value: T) -> Result<T> {
        self.error.get().cloned().map_or(Ok(value), Err)
    }
}

#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub(super) latch: &'a Latch<'a>,
    pub(super) id: TensorId,
}

/// A term, or a number that becomes a scalar: a float takes the type of the term beside it, and an
/// integer is an int32, as sizes and axes are.
pub trait Operand<'a> {
    fn beside(self, term: Term<'a>) -> Term<'a>;
}

impl<'a> Operand<'a> for Term<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, term: Term<'a>) -> Term<'a> {
        term.constant(number(term.dtype(), self))
    }
}

impl<'a> Operand<'a> for i32 {
    fn beside(self, term: Term<'a>) -> Term<'a> {
        term.constant(Tensor::scalar(self))
    }
}

pub(super) fn number(dtype: DType, value: f64) -> Result<Tensor> {
    match dtype {
        _ if value == 0.0 => Tensor::zeros(dtype, &[]),
        DType::F16 => Tensor::scalar(f16::from_f64(value)),
        DType::BF16 => Tensor::scalar(bf16::from_f64(value)),
        DType::Complex64 => Tensor::scalar(Complex32::from(value as f32)),
        DType::Complex128 => Tensor::scalar(Complex64::from(value)),
        DType::F64 => Tensor::scalar(value),
        _ => with_element!(dtype, T in [f32, i8, i16, i32, i64, u8, u16, u32, u64] => {
            Tensor::scalar(value as T)
        }),
    }
}

macro_rules! methods {
    ($($method:ident($($operand:ident),*) = $op:literal;)*) => {$(
        #[doc = concat!("The op `", $op, "`.")]
        pub fn $method(self $(, $operand: impl Operand<'a>)*) -> Self {
            apply($op, [self $(, $operand.beside(self))*])
        }
    )*};
}

impl<'a> Term<'a> {
    methods! {
        square() = "Square";
        sqrt() = "Sqrt";
        rsqrt() = "Rsqrt";
        reciprocal() = "Reciprocal";
        exp() = "Exp";
        log() = "Log";
        sin() = "Sin";
        cos() = "Cos";
        sinh() = "Sinh";
        cosh() = "Cosh";
        sign() = "Sign";
        pow(exponent) = "Pow";
        maximum(other) = "Maximum";
        div_no_nan(divisor) = "DivNoNan";
        floor_div(divisor) = "FloorDiv";
        floor_mod(divisor) = "FloorMod";
        equals(other) = "Equal";
        less(other) = "Less";
        greater(other) = "Greater";
        sum(axes) = "Sum";
        product(axes) = "Prod";
        reshape(shape) = "Reshape";
        expand_dims(axis) = "ExpandDims";
        broadcast_to(shape) = "BroadcastTo";
        transpose(permutation) = "Transpose";
        gather(indices, axis) = "GatherV2";
        segment_sum(ids, count) = "UnsortedSegmentSum";
    }

    /// What is known before anything runs.
    pub fn fact(self) -> Fact {
        self.latch.attempt(|emitter| emitter.fact(self.id).cloned()).unwrap_or_default()
    }

    pub fn dtype(self) -> DType {
        self.fact().dtype
    }

    pub fn is_complex(self) -> bool {
        self.dtype().is_complex()
    }

    /// Another term of the same formula.
    pub fn constant(self, value: Result<Tensor>) -> Self {
        let id = self.latch.attempt(|emitter| emitter.constant(&value?));
        self.latch.term(id.unwrap_or(Latch::FAILED))
    }

    /// See [`Operand`].
    pub fn scalar(self, value: impl Operand<'a>) -> Self {
        value.beside(self)
    }

    pub fn conj(self) -> Self {
        if self.is_complex() { apply("Conj", [self]) } else { self }
    }

    pub fn cast(self, dtype: DType) -> Self {
        if self.dtype() == dtype {
            return self;
        }
        Call::new("Cast", [self]).with("DstT", Attr::Type(dtype)).output()
    }

    /// This where `condition` holds and `otherwise` elsewhere, with broadcasting.
    pub fn only_if(self, condition: Self, otherwise: impl Operand<'a>) -> Self {
        apply("SelectV2", [condition, self, otherwise.beside(self)])
    }

    /// `instead` where `condition` holds and this elsewhere, with broadcasting.
    pub fn unless(self, condition: Self, instead: impl Operand<'a>) -> Self {
        instead.beside(self).only_if(condition, self)
    }

    /// A sum in which the axes stay, with size 1.
    pub fn sum_keeping(self, axes: impl Operand<'a>) -> Self {
        Call::new("Sum", [self, axes.beside(self)]).with("keep_dims", Attr::Bool(true)).output()
    }
}

impl Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        apply("Neg", [self])
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident = $op:literal;)*) => {$(
        impl<'a, R: Operand<'a>> $trait<R> for Term<'a> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                apply($op, [self, right.beside(self)])
            }
        }

        impl<'a> $trait<Term<'a>> for f64 {
            type Output = Term<'a>;

            fn $method(self, right: Term<'a>) -> Term<'a> {
                apply($op, [self.beside(right), right])
            }
        }
    )*};
}

operators! {
    Add::add = "AddV2";
    Sub::sub = "Sub";
    Mul::mul = "Mul";
    Div::div = "Div";
}
