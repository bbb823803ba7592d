//! The types of a tensor's elements.

use std::fmt;

use crate::{Result, error};

macro_rules! dtypes {
    ($($variant:ident = $number:literal, $name:literal, $width:literal;)*) => {
        /// An element type. The numbers are those of `TF_DataType`.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum DType {
            /// What an unset attribute holds. No tensor has it.
            #[default]
            Invalid = 0,
            $($variant = $number,)*
        }

        impl DType {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The name that op signatures use.
            pub const fn name(self) -> &'static str {
                match self {
                    Self::Invalid => "invalid",
                    $(Self::$variant => $name,)*
                }
            }

            /// The bytes of one element, or 0 if elements are not plain data.
            pub const fn width(self) -> usize {
                match self {
                    Self::Invalid => 0,
                    $(Self::$variant => $width,)*
                }
            }
        }
    };
}

dtypes! {
    F32 = 1, "float", 4;
    F64 = 2, "double", 8;
    I32 = 3, "int32", 4;
    U8 = 4, "uint8", 1;
    I16 = 5, "int16", 2;
    I8 = 6, "int8", 1;
    String = 7, "string", 0;
    Complex64 = 8, "complex64", 8;
    I64 = 9, "int64", 8;
    Bool = 10, "bool", 1;
    QI8 = 11, "qint8", 1;
    QU8 = 12, "quint8", 1;
    QI32 = 13, "qint32", 4;
    BF16 = 14, "bfloat16", 2;
    QI16 = 15, "qint16", 2;
    QU16 = 16, "quint16", 2;
    U16 = 17, "uint16", 2;
    Complex128 = 18, "complex128", 16;
    F16 = 19, "half", 2;
    Resource = 20, "resource", 0;
    Variant = 21, "variant", 0;
    U32 = 22, "uint32", 4;
    U64 = 23, "uint64", 8;
    F8E5M2 = 24, "float8_e5m2", 1;
    F8E4M3Fn = 25, "float8_e4m3fn", 1;
    F8E4M3FnUz = 26, "float8_e4m3fnuz", 1;
    F8E4M3B11FnUz = 27, "float8_e4m3b11fnuz", 1;
    F8E5M2FnUz = 28, "float8_e5m2fnuz", 1;
    I4 = 29, "int4", 1;
    U4 = 30, "uint4", 1;
    I2 = 31, "int2", 1;
    U2 = 32, "uint2", 1;
    F4E2M1Fn = 33, "float4_e2m1fn", 1;
}

impl DType {
    /// A reference to a variable has its element type's number plus this.
    pub const REFERENCE_OFFSET: i32 = 100;

    /// The type with this number. Accepts 0, which is [`DType::Invalid`].
    pub fn from_number(number: i32) -> Result<Self> {
        match usize::try_from(number) {
            Ok(0) => Some(Self::Invalid),
            Ok(number) => Self::ALL.get(number - 1).copied(),
            Err(_) => None,
        }
        .ok_or_else(|| error!(InvalidArgument, "{number} is not a data type"))
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|dtype| dtype.name() == name)
    }

    /// Whether elements are fixed-width bytes, unlike strings, resources and variants.
    pub const fn is_plain(self) -> bool {
        self.width() != 0
    }

    pub const fn is_integer(self) -> bool {
        use DType::*;
        matches!(self, I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64)
    }

    /// Whether this is a real float that kernels compute with. Those of 8 bits or fewer are not.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    pub const fn is_complex(self) -> bool {
        matches!(self, Self::Complex64 | Self::Complex128)
    }

    /// Whether this is a type that shapes and indices come in.
    pub const fn is_index(self) -> bool {
        matches!(self, Self::I32 | Self::I64)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_names_lead_back_to_their_type() {
        for &dtype in DType::ALL {
            assert_eq!(DType::from_number(dtype as i32), Ok(dtype));
            assert_eq!(DType::from_name(dtype.name()), Some(dtype));
        }
        assert!(DType::from_number(-1).is_err());
        assert!(DType::from_number(34).is_err());
    }
}
