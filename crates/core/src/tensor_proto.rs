//! Tensors to and from `TensorProto`.

use bytes::Bytes;
use weir_proto::{Message, TensorProto, wire};

use crate::{
    Bool, Cell, Complex32, Complex64, DType, PartialShape, Result, Tensor, bail, element_count,
    ensure, error, try_copied,
};

impl Tensor {
    pub fn from_proto(proto: &TensorProto) -> Result<Self> {
        let dtype = DType::from_number(proto.dtype)?;
        let shape = PartialShape::from_proto(&proto.tensor_shape.clone().unwrap_or_default())?;
        let Some(dims) = shape.to_known() else {
            bail!(InvalidArgument, "a constant cannot have the unknown shape {shape}");
        };
        let content = &proto.tensor_content;
        if content.is_empty() {
            let mut tensor = Self::zeros(dtype, &dims)?;
            tensor.fill_from_values(proto)?;
            return Ok(tensor);
        }
        // Checked before allocating, so that a small file cannot claim a huge tensor.
        let count = element_count(&dims)?;
        if dtype == DType::String {
            return Self::new(&dims, &split_strings(content, count)?);
        }
        let fits = count.checked_mul(dtype.width()) == Some(content.len());
        ensure!(fits, "{} bytes do not fill a {dtype} constant of shape {shape}", content.len());
        let mut tensor = Self::zeros(dtype, &dims)?;
        tensor.bytes_mut()?.copy_from_slice(content);
        Ok(tensor)
    }

    /// Like [`Self::from_proto`], where no writer lets one value stand for a large tensor.
    pub fn from_full_proto(proto: &TensorProto) -> Result<Self> {
        const SMALL: usize = 256;
        let shape = PartialShape::from_proto(&proto.tensor_shape.clone().unwrap_or_default())?;
        let fits = shape.element_count() <= Some(proto.encoded_len().max(SMALL));
        ensure!(fits, "a tensor of shape {shape} lacks most of its elements");
        Self::from_proto(proto)
    }

    pub fn to_proto(&self) -> Result<TensorProto> {
        let mut proto = TensorProto {
            dtype: self.dtype() as i32,
            tensor_shape: Some(PartialShape::known(self.dims()).to_proto()),
            ..Default::default()
        };
        match self.dtype() {
            DType::String => proto.string_val = try_copied(self.elements()?)?,
            _ => proto.tensor_content = try_copied(self.bytes()?)?.into(),
        }
        Ok(proto)
    }

    /// Like [`Self::to_proto`], with the elements in the field for their type where there is one.
    pub fn to_spelled_proto(&self) -> Result<TensorProto> {
        use DType as D;
        fn widened<T: Cell + Copy + Into<i32>>(tensor: &Tensor) -> Result<Vec<i32>> {
            Ok(tensor.cells::<T>()?.iter().map(|&cell| cell.into()).collect())
        }
        let mut proto = self.to_proto()?;
        match self.dtype() {
            D::F32 => proto.float_val = self.cells()?.to_vec(),
            D::F64 => proto.double_val = self.cells()?.to_vec(),
            D::F16 | D::BF16 => proto.half_val = widened::<u16>(self)?,
            D::I8 | D::QI8 => proto.int_val = widened::<i8>(self)?,
            D::U8 | D::QU8 => proto.int_val = widened::<u8>(self)?,
            D::I16 | D::QI16 => proto.int_val = widened::<i16>(self)?,
            D::U16 | D::QU16 => proto.int_val = widened::<u16>(self)?,
            D::I32 | D::QI32 => proto.int_val = self.cells()?.to_vec(),
            D::I64 => proto.int64_val = self.cells()?.to_vec(),
            D::U32 => proto.uint32_val = self.cells()?.to_vec(),
            D::U64 => proto.uint64_val = self.cells()?.to_vec(),
            D::Bool => proto.bool_val = self.bytes()?.iter().map(|&byte| byte != 0).collect(),
            D::Complex64 => proto.scomplex_val = bytemuck::pod_collect_to_vec(self.bytes()?),
            D::Complex128 => proto.dcomplex_val = bytemuck::pod_collect_to_vec(self.bytes()?),
            _ => return Ok(proto),
        }
        proto.tensor_content.clear();
        Ok(proto)
    }

    fn fill_from_values(&mut self, proto: &TensorProto) -> Result<()> {
        use DType as D;
        let ints = proto.int_val.iter();
        match self.dtype() {
            D::F32 => self.fill(proto.float_val.iter().copied()),
            D::F64 => self.fill(proto.double_val.iter().copied()),
            D::F16 | D::BF16 => self.fill(proto.half_val.iter().map(|&bits| bits as u16)),
            D::I8 | D::U8 | D::QI8 | D::QU8 | D::I4 | D::U4 | D::I2 | D::U2 => {
                self.fill(ints.map(|&int| int as u8))
            }
            D::I16 | D::U16 | D::QI16 | D::QU16 => self.fill(ints.map(|&int| int as u16)),
            D::I32 | D::QI32 => self.fill(ints.copied()),
            D::I64 => self.fill(proto.int64_val.iter().copied()),
            D::U32 => self.fill(proto.uint32_val.iter().copied()),
            D::U64 => self.fill(proto.uint64_val.iter().copied()),
            D::Bool => self.fill(proto.bool_val.iter().map(|&value| Bool::from(value))),
            D::String => self.fill(proto.string_val.iter().cloned()),
            D::Complex64 => {
                self.fill(proto.scomplex_val.chunks_exact(2).map(|z| Complex32::new(z[0], z[1])))
            }
            D::Complex128 => {
                self.fill(proto.dcomplex_val.chunks_exact(2).map(|z| Complex64::new(z[0], z[1])))
            }
            D::Resource | D::Variant | D::Invalid if self.is_empty() => Ok(()),
            D::Resource | D::Variant | D::Invalid => {
                bail!(Unimplemented, "constants of type {} are not supported", self.dtype())
            }
            D::F8E5M2
            | D::F8E4M3Fn
            | D::F8E4M3FnUz
            | D::F8E4M3B11FnUz
            | D::F8E5M2FnUz
            | D::F4E2M1Fn => self.fill(proto.float8_val.iter().copied()),
        }
    }

    /// Writers leave out a tail of equal values, so the last one repeats.
    fn fill<T: Cell>(&mut self, values: impl ExactSizeIterator<Item = T>) -> Result<()> {
        let cells = self.cells_mut()?;
        let (given, rest) = cells.split_at_mut(values.len().min(cells.len()));
        given.iter_mut().zip(values).for_each(|(cell, value)| *cell = value);
        if let Some(last) = given.last() {
            rest.fill(last.clone());
        }
        Ok(())
    }
}

/// Packed strings are all their lengths, then all their bytes.
fn split_strings(content: &Bytes, count: usize) -> Result<Vec<Bytes>> {
    let corrupt = || error!(InvalidArgument, "the bytes of a string constant are corrupt");
    let mut rest = content.clone();
    let lengths = (0..count).map(|_| wire::decode_varint(&mut rest).map_err(|_| corrupt()));
    let lengths = lengths.collect::<Result<Vec<_>>>()?;
    let take = |length: u64| match usize::try_from(length) {
        Ok(length) if length <= rest.len() => Ok(rest.split_to(length)),
        _ => Err(corrupt()),
    };
    lengths.into_iter().map(take).collect()
}
