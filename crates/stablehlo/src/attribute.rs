//! The constants that configure an operation.

use std::sync::Arc;

use weir_core::{Bool, Bytes, DType, Dims, Result, Tensor, element_count, ensure};

#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    /// Also a truth value, or the number of an enumeration's case.
    Int(i64),
    Float(f64),
    String(Bytes),
    Elements(Arc<Elements>),
    Array(Arc<[Attribute]>),
    Dictionary(Dictionary),
    /// One that changes no result, or of another dialect.
    Other,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dictionary(pub(crate) Arc<[(Bytes, Attribute)]>);

impl Dictionary {
    pub fn find(&self, name: &str) -> Option<&Attribute> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }
}

/// A tensor as the file has it. A few bytes can describe a huge one.
#[derive(Debug, PartialEq)]
pub struct Elements {
    pub dtype: DType,
    pub dims: Dims,
    pub(crate) data: Bytes,
}

impl Elements {
    /// The tensor, or a scalar if one element stands for all.
    pub fn stored(&self) -> Result<Tensor> {
        let (count, data) = (element_count(&self.dims)?, &self.data[..]);
        let is_bool = self.dtype == DType::Bool;
        let is_splat = data.len() == self.dtype.width()
            && (!is_bool || !(2..=8).contains(&count) || matches!(data[0], 0 | 0xFF));
        let (dims, count) = if is_splat { (&[][..], 1) } else { (&self.dims[..], count) };
        if is_bool && data.len() == count {
            return Tensor::new(dims, &Vec::from_iter(data.iter().map(|&x| Bool::from(x != 0))));
        }
        if is_bool && data.len() == count.div_ceil(8) {
            let bits = (0..count).map(|at| Bool::from(data[at / 8] >> (at % 8) & 1 == 1));
            return Tensor::new(dims, &Vec::from_iter(bits));
        }
        let fits = count.checked_mul(self.dtype.width()) == Some(data.len());
        ensure!(fits, "a constant of shape {:?} has {} bytes", self.dims, data.len());
        let mut tensor = Tensor::zeros(self.dtype, dims)?;
        tensor.bytes_mut()?.copy_from_slice(data);
        Ok(tensor)
    }

    /// The elements of a short list of axes, sizes or flags.
    pub fn ints(&self) -> Result<Vec<i64>> {
        let count = element_count(&self.dims)?;
        ensure!(count <= 2 * weir_core::MAX_RANK, "a list of axes or sizes has {count} elements");
        let stored = self.stored()?;
        let ints = match self.dtype {
            DType::Bool => stored.elements::<Bool>()?.iter().map(|x| x.get().into()).collect(),
            _ => stored.to_ints()?,
        };
        Ok(ints.into_iter().cycle().take(count).collect())
    }
}
