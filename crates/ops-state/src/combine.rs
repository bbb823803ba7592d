//! Adds to or subtracts from stored values, in place.

use weir_core::{Complex32, Complex64, DType, Result, Tensor, bf16, ensure, f16, with_element};

/// Changes the elements of the first slice by those of the second, which is as long.
pub type Combine = fn(&mut [u8], &[u8]);

#[derive(Clone, Copy)]
pub enum Sign {
    Plus,
    Minus,
}

impl Sign {
    /// The sign that an op's name spells.
    pub fn of(op: &str) -> Self {
        if op.contains("Sub") { Self::Minus } else { Self::Plus }
    }

    pub fn combine(self, dtype: DType) -> Result<Combine> {
        // Signed and unsigned integers wrap to the same bits.
        let dtype = match dtype {
            DType::I8 => DType::U8,
            DType::I16 => DType::U16,
            DType::I32 => DType::U32,
            DType::I64 => DType::U64,
            other => other,
        };
        let integers = with_element!(dtype, T in [u8, u16, u32, u64] => Ok::<Combine, _>(match self {
            Self::Plus => |target, change| zip(target, change, T::wrapping_add),
            Self::Minus => |target, change| zip(target, change, T::wrapping_sub),
        }));
        integers.or_else(|_| {
            with_element!(dtype, T in [f32, f64, f16, bf16, Complex32, Complex64] => {
                Ok::<Combine, _>(match self {
                    Self::Plus => |target, change| zip(target, change, |a: T, b| a + b),
                    Self::Minus => |target, change| zip(target, change, |a: T, b| a - b),
                })
            })
        })
    }
}

/// The sum of two gradients that a list or an optional holds.
pub fn sum(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    ensure!(a.dtype() == b.dtype() && a.dims() == b.dims(), "cannot add {a:?} and {b:?}");
    if a.dtype() == DType::Variant {
        return a.plus_variants(b);
    }
    let mut sum = a.copy()?;
    Sign::Plus.combine(a.dtype())?(sum.bytes_mut()?, b.bytes()?);
    Ok(sum)
}

fn zip<T: bytemuck::Pod>(target: &mut [u8], change: &[u8], apply: impl Fn(T, T) -> T) {
    let pairs = bytemuck::cast_slice_mut(target).iter_mut().zip(bytemuck::cast_slice(change));
    pairs.for_each(|(target, &change)| *target = apply(*target, change));
}
