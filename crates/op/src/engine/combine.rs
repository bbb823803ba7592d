//! Writes slices into a tensor by index, or combines them with what is there.

use std::cell::OnceCell;

use weir_core::{
    Bool, Bytes, Cell, Complex32, Complex64, DType, Result, Tensor, bf16, ensure, f16, try_joined,
    with_cell, with_element,
};
use weir_kernels::{Pool, dispatch};

use super::for_chunks;
use super::gather::Slices;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Combine {
    Assign,
    Add,
    Subtract,
    Multiply,
    /// An integer that is divided by zero becomes zero.
    Divide,
    Min,
    Max,
}

impl Combine {
    /// The arithmetic that ends the name of an op such as `ScatterSub` or `AssignAddVariableOp`.
    pub fn of(op: &str) -> Self {
        match op.trim_end_matches("VariableOp") {
            op if op.ends_with("Add") => Self::Add,
            op if op.ends_with("Sub") => Self::Subtract,
            op if op.ends_with("Mul") => Self::Multiply,
            op if op.ends_with("Div") => Self::Divide,
            op if op.ends_with("Min") => Self::Min,
            op if op.ends_with("Max") => Self::Max,
            _ => Self::Assign,
        }
    }

    /// Combines all of `change` with `target`, which has the same type and shape.
    pub fn apply(self, target: &mut Tensor, change: &Tensor) -> Result<()> {
        let fits = target.dtype() == change.dtype() && target.dims() == change.dims();
        ensure!(fits, "cannot combine {target:?} and {change:?}");
        place(self, target, Slices::new(change.dims(), 0..0), &[0], change)
    }

    /// [`Self::apply`] for tensors that may be large, such as a model's weights.
    pub fn apply_on(self, pool: &Pool, target: &mut Tensor, change: &Tensor) -> Result<()> {
        let are_floats = [target.dtype(), change.dtype()] == [DType::F32; 2];
        let sign: f32 = match self {
            Self::Add => 1.0,
            Self::Subtract => -1.0,
            _ => return self.apply(target, change),
        };
        if !are_floats || target.dims() != change.dims() {
            return self.apply(target, change);
        }
        let terms = change.elements::<f32>()?;
        for_chunks(pool, target.cells_mut::<f32>()?, 1, &|start, sums| {
            dispatch(
                #[inline(always)]
                move || {
                    for (sum, term) in sums.iter_mut().zip(&terms[start..]) {
                        *sum += sign * term;
                    }
                },
            )
        });
        Ok(())
    }
}

/// Combines each slice of `updates` with the one of `target` at its position, in order.
/// A negative position is skipped.
pub fn place(
    combine: Combine,
    target: &mut Tensor,
    slices: Slices,
    positions: &[i64],
    updates: &Tensor,
) -> Result<()> {
    use Combine::*;
    if target.is_empty() || updates.is_empty() {
        return Ok(());
    }
    let (dtype, mut placing) = (target.dtype(), Placing { target, slices, positions, updates });
    match (combine, dtype) {
        (Assign, _) => with_cell!(dtype, T => placing.run::<T>(|_, new| T::clone(new))),
        (Add, DType::String) => placing.append(),
        (Add, DType::Bool) => placing.run::<Bool>(|a, b| (a.get() || b.get()).into()),
        (Subtract, DType::Bool) => placing.run::<Bool>(|a, b| (a != b).into()),
        (Min | Max, _) => with_element!(dtype, T in [
            f32, f64, f16, bf16, i8, i16, i32, i64, u8, u16, u32, u64
        ] => placing.run::<T>(|a, b| {
            let wins = if combine == Min { b < a } else { a < b };
            if wins { *b } else { *a }
        })),
        _ if dtype.is_float() || dtype.is_complex() => {
            with_element!(dtype, T in [f32, f64, f16, bf16, Complex32, Complex64] => {
                match combine {
                    Multiply | Divide => {
                        placing.run::<T>(|a, b| if combine == Multiply { *a * *b } else { *a / *b })
                    }
                    _ => placing.run::<T>(|a, b| if combine == Add { *a + *b } else { *a - *b }),
                }
            })
        }
        _ => with_element!(dtype, T in [i8, i16, i32, i64, u8, u16, u32, u64] => {
            match combine {
                Multiply | Divide => placing.run::<T>(|a, &b| match b {
                    0 => 0,
                    _ if combine == Multiply => a.wrapping_mul(b),
                    _ => a.wrapping_div(b),
                }),
                _ => placing.run::<T>(|a, &b| {
                    if combine == Add { a.wrapping_add(b) } else { a.wrapping_sub(b) }
                }),
            }
        }),
    }
}

struct Placing<'a> {
    target: &'a mut Tensor,
    slices: Slices,
    positions: &'a [i64],
    updates: &'a Tensor,
}

impl Placing<'_> {
    fn append(&mut self) -> Result<()> {
        let failure = OnceCell::new();
        self.run::<Bytes>(|a, b| match failure.get() {
            None => {
                try_joined(&[a, b], b"").map_err(|error| failure.set(error)).unwrap_or(a.clone())
            }
            Some(_) => a.clone(),
        })?;
        failure.into_inner().map_or(Ok(()), Err)
    }

    fn run<T: Cell>(&mut self, combine: impl Fn(&T, &T) -> T) -> Result<()> {
        let Slices { choices, inner, .. } = self.slices;
        let mut updates = self.updates.cells::<T>()?.chunks_exact(inner);
        for block in self.target.cells_mut::<T>()?.chunks_exact_mut(choices * inner) {
            for (&position, update) in self.positions.iter().zip(&mut updates) {
                if let Ok(position) = usize::try_from(position) {
                    let pairs = block[position * inner..][..inner].iter_mut().zip(update);
                    pairs.for_each(|(cell, new)| *cell = combine(cell, new));
                }
            }
        }
        Ok(())
    }
}
