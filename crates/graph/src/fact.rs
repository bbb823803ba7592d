//! What is known about a tensor before anything runs.

use std::sync::Arc;

use weir_core::{DType, PartialShape, Tensor};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fact {
    /// Shape functions may leave this out: it comes from the node's signature.
    pub dtype: DType,
    pub shape: PartialShape,
    /// For a resource or variant, the tensors inside: a variable's value, a list's elements.
    pub handle: Option<Arc<Handle>>,
    content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Handle {
    pub dtype: DType,
    pub shape: PartialShape,
    /// The tensors after the first, if each item is a tuple, as in a queue.
    pub others: Vec<(DType, PartialShape)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
enum Content {
    #[default]
    Unknown,
    /// Some elements of an integer scalar or vector, as in the shape of a batch of any size.
    Partly(Arc<[Option<i64>]>),
    Known(Arc<Tensor>),
}

impl Fact {
    /// Larger values say nothing about shapes, so facts do not carry them.
    pub const MAX_ELEMENTS: usize = 256;

    pub fn new(dtype: DType, shape: PartialShape) -> Self {
        Self { dtype, shape, ..Self::default() }
    }

    pub fn scalar() -> Self {
        PartialShape::scalar().into()
    }

    /// The fact of a constant.
    pub fn of(tensor: &Tensor) -> Self {
        let mut fact = Self::new(tensor.dtype(), PartialShape::known(tensor.dims()));
        let is_data = !matches!(tensor.dtype(), DType::Resource | DType::Variant);
        if is_data && tensor.len() <= Self::MAX_ELEMENTS {
            fact.content = Content::Known(Arc::new(tensor.clone()));
        }
        fact
    }

    /// An int32 or int64 tensor of shape `dims` whose elements are known in part or in full.
    pub fn of_ints(dtype: DType, dims: &[usize], ints: &[Option<i64>]) -> Self {
        let all: Option<Vec<i64>> = ints.iter().copied().collect();
        if let Some(Ok(tensor)) = all.map(|all| Tensor::from_ints(dtype, dims, &all)) {
            return Self::of(&tensor);
        }
        let mut fact = Self::new(dtype, PartialShape::known(dims));
        if dims.len() <= 1 && ints.len() <= Self::MAX_ELEMENTS {
            fact.content = Content::Partly(ints.into());
        }
        fact
    }

    /// A resource or variant scalar that holds tensors of this type and shape.
    pub fn holding(dtype: DType, shape: PartialShape) -> Self {
        Self {
            handle: Some(Arc::new(Handle { dtype, shape, others: Vec::new() })),
            ..Self::scalar()
        }
    }

    /// The same type, shape and handle, for a tensor whose elements may differ.
    pub fn without_value(&self) -> Self {
        Self { content: Content::Unknown, ..self.clone() }
    }

    pub fn value(&self) -> Option<&Tensor> {
        if let Content::Known(tensor) = &self.content { Some(tensor) } else { None }
    }

    /// The elements of an int32 or int64 tensor, if all are known.
    pub fn ints(&self) -> Option<Vec<i64>> {
        Some(self.value()?.to_ints().ok()?.to_vec())
    }

    /// The only element of an int32 or int64 tensor, if it is known.
    pub fn int(&self) -> Option<i64> {
        self.value()?.to_int().ok()
    }

    /// The elements of a small int32 or int64 tensor, if at least their number is known.
    pub fn partial_ints(&self) -> Option<Vec<Option<i64>>> {
        match &self.content {
            Content::Known(_) => Some(self.ints()?.into_iter().map(Some).collect()),
            Content::Partly(ints) => Some(ints.to_vec()),
            Content::Unknown => {
                let count = self.shape.element_count().filter(|&count| count <= Self::MAX_ELEMENTS);
                count.filter(|_| self.dtype.is_index()).map(|count| vec![None; count])
            }
        }
    }

    /// The shape that this integer vector spells. -1 is an unknown size, and a scalar an unknown rank.
    pub fn as_shape(&self) -> weir_core::Result<PartialShape> {
        match self.partial_ints() {
            Some(sizes) if self.shape.rank() != Some(0) => {
                PartialShape::from_signed(sizes.into_iter().map(|size| size.unwrap_or(-1)))
            }
            _ => Ok(PartialShape::UNKNOWN),
        }
    }

    /// What holds for a tensor that either fact describes.
    pub fn relax(&self, other: &Self) -> Self {
        let handle = match (&self.handle, &other.handle) {
            (Some(a), Some(b)) if a.dtype == b.dtype && a.others == b.others => {
                Some(Arc::new(Handle { shape: a.shape.relax(&b.shape), ..Handle::clone(a) }))
            }
            _ => None,
        };
        let same = self.content == other.content && self.shape == other.shape;
        let content = if same { self.content.clone() } else { Content::Unknown };
        Self { dtype: self.dtype, shape: self.shape.relax(&other.shape), handle, content }
    }
}

impl From<PartialShape> for Fact {
    fn from(shape: PartialShape) -> Self {
        Self { shape, ..Self::default() }
    }
}
