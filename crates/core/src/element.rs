//! The Rust types through which a tensor's elements are read and written.

use bytemuck::{Pod, Zeroable};
use bytes::Bytes;
pub use half::{bf16, f16};
pub use num_complex::{Complex32, Complex64};

use crate::storage::{Slice, SliceMut};
use crate::{DType, Object};

/// A boolean element. C callers may store any byte in it, which Rust's `bool` forbids.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bool(u8);

impl Bool {
    pub const fn get(self) -> bool {
        self.0 != 0
    }
}

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl PartialEq for Bool {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

/// A type that can move the elements of every dtype of its layout, whatever they mean.
/// Its default is that dtype's zero.
pub trait Cell: Clone + Default + Send + Sync + 'static {
    #[doc(hidden)]
    fn view(dtype: DType, slice: Slice<'_>) -> Option<&[Self]>;
    #[doc(hidden)]
    fn view_mut(dtype: DType, slice: SliceMut<'_>) -> Option<&mut [Self]>;
}

/// The type that gives the elements of one dtype their meaning.
pub trait Element: Cell {
    const DTYPE: DType;
}

macro_rules! plain {
    ($($type:ty => $dtype:ident),*) => {$(
        impl Cell for $type {
            #[inline]
            fn view(dtype: DType, slice: Slice<'_>) -> Option<&[Self]> {
                let Slice::Plain(bytes) = slice else { return None };
                bytemuck::try_cast_slice(bytes).ok().filter(|_| dtype.width() == size_of::<Self>())
            }

            #[inline]
            fn view_mut(dtype: DType, slice: SliceMut<'_>) -> Option<&mut [Self]> {
                let SliceMut::Plain(bytes) = slice else { return None };
                let fits = dtype.width() == size_of::<Self>();
                bytemuck::try_cast_slice_mut(bytes).ok().filter(|_| fits)
            }
        }

        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

// `num_complex` names a complex type for the width of one part, TensorFlow for that of both.
plain!(
    f32 => F32, f64 => F64, f16 => F16, bf16 => BF16, Complex32 => Complex64, Complex64 => Complex128,
    i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16, u32 => U32, u64 => U64,
    Bool => Bool
);

macro_rules! cloned {
    ($($type:ty => $variant:ident),*) => {$(
        impl Cell for $type {
            fn view(_: DType, slice: Slice<'_>) -> Option<&[Self]> {
                if let Slice::$variant(cells) = slice { Some(cells) } else { None }
            }

            fn view_mut(_: DType, slice: SliceMut<'_>) -> Option<&mut [Self]> {
                if let SliceMut::$variant(cells) = slice { Some(cells) } else { None }
            }
        }
    )*};
}

cloned!(Bytes => Strings, Object => Objects);

impl Element for Bytes {
    const DTYPE: DType = DType::String;
}

/// Evaluates `$body` with `$cell` standing for the [`Cell`] type that moves elements of `$dtype`.
/// That is seven copies of the code for every dtype there is.
#[macro_export]
macro_rules! with_cell {
    ($dtype:expr, $cell:ident => $body:expr) => {{
        let dtype: $crate::DType = $dtype;
        $crate::with_cell!(@arms (dtype.width(), dtype), $cell, $body;
            (1, _) => u8, (2, _) => u16, (4, _) => u32, (8, _) => u64, (16, _) => $crate::Complex64,
            (_, $crate::DType::String) => $crate::Bytes, _ => $crate::Object)
    }};
    (@arms $key:expr, $cell:ident, $body:expr; $($pattern:pat => $type:ty),*) => {
        match $key {
            $($pattern => {
                type $cell = $type;
                $body
            })*
        }
    };
}

/// Evaluates `$body` with `$element` standing for whichever listed [`Element`] type is `$dtype`.
/// `$body` gives a `Result`. Any other dtype is an `Unimplemented` error.
///
/// ```
/// # use weir_core::{DType, Result, with_element};
/// let width = |dtype| -> Result<usize> { with_element!(dtype, T in [f32, i64] => Ok(size_of::<T>())) };
/// assert_eq!(width(DType::I64), Ok(8));
/// assert!(width(DType::U8).is_err());
/// ```
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $element:ident in [$($type:ty),+ $(,)?] => $body:expr) => {
        match $dtype {
            $(<$type as $crate::Element>::DTYPE => {
                type $element = $type;
                $body
            })+
            other => Err($crate::error!(Unimplemented, "type {other} is not supported")),
        }
    };
}
