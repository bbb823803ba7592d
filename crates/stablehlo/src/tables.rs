//! Decodes types and attributes on first use. Most entries are source locations, which we skip.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use weir_core::{DType, Result, bail};

use crate::cursor::{Cursor, entry};
use crate::file::{Dialect, Entry, File};
use crate::{Attribute, Dictionary, Elements, Type};

/// Nothing that we need lies in more arrays and dictionaries than this. It also ends any cycle.
const MAX_NESTING: usize = 2;

pub struct Tables<'a> {
    pub file: &'a File,
    types: FxHashMap<usize, Type>,
    /// By index and nesting.
    attributes: FxHashMap<(usize, usize), Attribute>,
}

impl<'a> Tables<'a> {
    pub fn new(file: &'a File) -> Self {
        Self { file, types: FxHashMap::default(), attributes: FxHashMap::default() }
    }

    pub fn type_at(&mut self, index: usize) -> Result<Type> {
        if !self.types.contains_key(&index) {
            self.types.insert(index, self.file.decode_type(index)?);
        }
        Ok(self.types[&index].clone())
    }

    /// The attribute whose index is next.
    pub fn attribute(&mut self, cursor: &mut Cursor) -> Result<Attribute> {
        self.nested(cursor, 0)
    }

    fn nested(&mut self, cursor: &mut Cursor, nesting: usize) -> Result<Attribute> {
        let key = (cursor.number()?, nesting);
        if !self.attributes.contains_key(&key) {
            let encoded = entry(&self.file.attributes, key.0, "attributes")?.clone();
            let attribute = self.decode(encoded, nesting)?;
            self.attributes.insert(key, attribute);
        }
        Ok(self.attributes[&key].clone())
    }

    fn decode(&mut self, Entry { dialect, mut bytes }: Entry, nesting: usize) -> Result<Attribute> {
        use Dialect::{Builtin, Vhlo};
        let (may_nest, cursor) = (nesting < MAX_NESTING, &mut bytes);
        Ok(match (dialect, if dialect == Dialect::Other { 0 } else { cursor.number()? }) {
            (Builtin, 0) | (Vhlo, 1) if may_nest => {
                Attribute::Array(cursor.list(|cursor| self.nested(cursor, nesting + 1))?.into())
            }
            (Builtin, 1) | (Vhlo, 6) if may_nest => {
                let pairs = cursor.list(|cursor| match self.nested(cursor, MAX_NESTING)? {
                    Attribute::String(key) => Ok((key, self.nested(cursor, nesting + 1)?)),
                    _ => bail!(InvalidArgument, "a dictionary's key is not a string"),
                })?;
                Attribute::Dictionary(Dictionary(pairs.into()))
            }
            (Builtin, 2) | (Vhlo, 14) => {
                Attribute::String(self.file.string(cursor.number()?)?.clone())
            }
            // A truth value, and the enumerations.
            (Vhlo, 2..=5 | 7 | 11..=13 | 16) => Attribute::Int(cursor.unsigned()? as i64),
            (Vhlo, code @ (8 | 9)) => match (code, self.file.element_type(cursor.number()?)?) {
                (8, Ok(DType::F32)) => {
                    Attribute::Float(f32::from_bits(cursor.signed()? as u32).into())
                }
                (8, Ok(DType::F64)) => Attribute::Float(f64::from_bits(cursor.signed()? as u64)),
                (9, Ok(dtype)) if dtype.width() == 1 => Attribute::Int(cursor.byte()?.into()),
                (9, Ok(DType::I32)) => Attribute::Int((cursor.signed()? as i32).into()),
                (9, Ok(_)) => Attribute::Int(cursor.signed()?),
                _ => Attribute::Other,
            },
            (Vhlo, 15) => self.elements(cursor)?,
            _ => Attribute::Other,
        })
    }

    fn elements(&mut self, cursor: &mut Cursor) -> Result<Attribute> {
        let Type::Tensor(tensor) = self.type_at(cursor.number()?)? else {
            return Ok(Attribute::Other);
        };
        let Some(dims) = tensor.shape.to_known() else {
            bail!(InvalidArgument, "a constant has the open shape {}", tensor.shape);
        };
        let data = cursor.blob()?.rest().clone();
        Ok(Attribute::Elements(Arc::new(Elements { dtype: tensor.dtype, dims, data })))
    }
}
