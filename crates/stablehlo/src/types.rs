//! The types of values.

use std::sync::Arc;

use weir_core::{DType, Dim, MAX_RANK, PartialShape, Result, bail, ensure};

use crate::cursor::{Cursor, entry};
use crate::file::{Dialect, File};

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Tensor(Arc<TensorType>),
    Token,
    /// A tuple, a function, or a type of another dialect.
    Other,
    /// A tensor whose elements we cannot hold, and what they are.
    Unsupported(&'static str),
}

#[derive(Debug, PartialEq)]
pub struct TensorType {
    pub dtype: DType,
    pub shape: PartialShape,
}

const COMPLEX: usize = 1;
const RANKED: usize = 20;
const RANKED_WITH_BOUNDS: usize = 21;
const TOKEN: usize = 22;
const UNRANKED: usize = 25;

impl File {
    pub(crate) fn decode_type(&self, index: usize) -> Result<Type> {
        let Some((code, mut cursor)) = self.vhlo_type(index)? else { return Ok(Type::Other) };
        if code == RANKED_WITH_BOUNDS {
            let _bounds = cursor.number()?;
        }
        let shape = match code {
            RANKED | RANKED_WITH_BOUNDS => {
                let dims = cursor.list(dim)?;
                ensure!(dims.len() <= MAX_RANK, "a tensor has {} dimensions", dims.len());
                PartialShape::new(dims)
            }
            UNRANKED => PartialShape::UNKNOWN,
            TOKEN => return Ok(Type::Token),
            _ => return Ok(Type::Other),
        };
        Ok(match self.element_type(cursor.number()?)? {
            Ok(dtype) => Type::Tensor(Arc::new(TensorType { dtype, shape })),
            Err(kind) => Type::Unsupported(kind),
        })
    }

    /// The scalar type at `index`, or words for one that we lack.
    pub(crate) fn element_type(&self, index: usize) -> Result<Result<DType, &'static str>> {
        let Some((code, mut cursor)) = self.vhlo_type(index)? else { return Ok(Err("foreign")) };
        Ok(Ok(match code {
            0 => DType::Bool,
            COMPLEX => match self.vhlo_type(cursor.number()?)? {
                Some((4, _)) => DType::Complex64,
                Some((5, _)) => DType::Complex128,
                _ => return Ok(Err("narrow complex")),
            },
            2 => DType::BF16,
            3 => DType::F16,
            4 => DType::F32,
            5 => DType::F64,
            11 => DType::I8,
            12 => DType::I16,
            13 => DType::I32,
            // The first is the type of sizes.
            9 | 14 => DType::I64,
            16 => DType::U8,
            17 => DType::U16,
            18 => DType::U32,
            19 => DType::U64,
            6 | 7 | 27..=29 | 35..=40 => return Ok(Err("narrow floating-point")),
            10 | 15 | 31 | 32 => return Ok(Err("narrow integer")),
            24 | 30 => return Ok(Err("quantized")),
            _ => return Ok(Err("unknown")),
        }))
    }

    fn vhlo_type(&self, index: usize) -> Result<Option<(usize, Cursor)>> {
        let found = entry(&self.types, index, "types")?;
        let mut cursor = found.bytes.clone();
        if found.dialect == Dialect::Vhlo { Ok(Some((cursor.number()?, cursor))) } else { Ok(None) }
    }
}

fn dim(cursor: &mut Cursor) -> Result<Dim> {
    match cursor.signed()? {
        i64::MIN => Ok(None),
        size @ 0.. => Ok(Some(size as usize)),
        size => bail!(InvalidArgument, "a tensor has a size of {size}"),
    }
}
