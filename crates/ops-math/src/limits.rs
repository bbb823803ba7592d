//! The extremes of narrow types, which are the results of reducing nothing.

use num_traits::NumCast;
use weir_core::{DType, bf16, f16};

/// The least finite value of `dtype` in its compute type, or `wide` if `dtype` is not narrow.
pub fn least<T: NumCast>(dtype: DType, wide: T) -> T {
    finite_range(dtype).and_then(|[least, _]| T::from(least)).unwrap_or(wide)
}

/// See [`least`].
pub fn greatest<T: NumCast>(dtype: DType, wide: T) -> T {
    finite_range(dtype).and_then(|[_, greatest]| T::from(greatest)).unwrap_or(wide)
}

fn finite_range(dtype: DType) -> Option<[f64; 2]> {
    macro_rules! range {
        ($type:ty) => {
            Some([<$type>::MIN.into(), <$type>::MAX.into()])
        };
    }
    match dtype {
        DType::F16 => range!(f16),
        DType::BF16 => range!(bf16),
        DType::I8 | DType::QI8 => range!(i8),
        DType::I16 | DType::QI16 => range!(i16),
        DType::U8 | DType::QU8 => range!(u8),
        DType::U16 | DType::QU16 => range!(u16),
        DType::U32 => range!(u32),
        _ => None,
    }
}
