//! Shapes in formulas. They are int32, and constants wherever they are known.

use weir_core::{DType, PartialShape, Tensor};
use weir_graph::Attr;

use super::term::number;
use super::{Call, Operand, Term, apply};

impl<'a> Term<'a> {
    /// An int32 vector.
    pub fn ints(self, ints: &[i64]) -> Self {
        self.constant(Tensor::from_ints(DType::I32, &[ints.len()], ints))
    }

    /// A vector of these scalars.
    pub fn pack(scalars: impl AsRef<[Self]>) -> Self {
        apply("Pack", scalars)
    }

    /// The vectors, one after the other.
    pub fn join(vectors: &[Self]) -> Self {
        apply("ConcatV2", [vectors, &[vectors[0].scalar(0)]].concat())
    }

    /// The integers from 0 up to this one.
    pub fn range(self) -> Self {
        apply("Range", [self.scalar(0.0), self, self.scalar(1.0)])
    }

    /// For a variable's handle, the shape of its value.
    pub fn static_shape(self) -> PartialShape {
        let fact = self.fact();
        match fact.dtype {
            DType::Resource => fact.handle.map(|held| held.shape.clone()).unwrap_or_default(),
            _ => fact.shape,
        }
    }

    /// For a variable's handle, the shape of its value.
    pub fn shape(self) -> Self {
        let known = self.static_shape();
        match self.dtype() {
            _ if known.to_known().is_some() => self.ints(&Vec::from_iter(known.signed())),
            DType::Resource => apply("VariableShape", [self]),
            _ => apply("Shape", [self]),
        }
    }

    pub fn rank(self) -> Self {
        self.measure("Rank", self.static_shape().rank())
    }

    pub fn size(self) -> Self {
        self.measure("Size", self.static_shape().element_count())
    }

    /// The size along `axis`, which counts from the end if negative.
    pub fn dim(self, axis: i32) -> Self {
        match self.static_shape().dim(axis.into()).and_then(|size| i32::try_from(size).ok()) {
            Some(size) => self.scalar(size),
            None if axis < 0 => self.shape().gather(self.rank() + axis, 0),
            None => self.shape().gather(axis, 0),
        }
    }

    /// This vector without its elements from `end` on, which counts from the end if negative.
    pub fn before(self, end: impl Operand<'a>) -> Self {
        self.cut(end, "begin_mask")
    }

    /// This vector from `start` on, which counts from the end if negative.
    pub fn onward(self, start: impl Operand<'a>) -> Self {
        self.cut(start, "end_mask")
    }

    pub fn sum_all(self) -> Self {
        self.sum(self.rank().range())
    }

    pub fn flattened(self) -> Self {
        if self.static_shape().rank() == Some(1) { self } else { self.reshape(self.ints(&[-1])) }
    }

    /// The gradient that says that nothing depends on this.
    pub fn zeros(self) -> Self {
        let fact = self.fact();
        let held = fact.handle.filter(|_| fact.dtype == DType::Resource);
        self.zeros_of(held.map_or(fact.dtype, |held| held.dtype))
    }

    /// Like [`Self::zeros`] with a type, which a variable's handle may not tell.
    pub fn zeros_of(self, dtype: DType) -> Self {
        if dtype == DType::Variant {
            return apply("ZerosLike", [self]);
        }
        apply("Fill", [self.shape(), self.constant(number(dtype, 0.0))])
    }

    /// Sums this gradient down to the shape of `x`, which was broadcast against `others`.
    pub fn unbroadcast(self, x: Self, others: &[PartialShape]) -> Self {
        if x.static_shape().rank() == Some(0) && others.iter().any(|other| other.rank().is_none()) {
            return self.sum_all();
        }
        let Some((added, stretched)) = broadcast_axes(&x.static_shape(), others) else {
            let shape = x.shape();
            let axes = apply("BroadcastGradientArgs", [shape, self.shape()]);
            return self.sum(axes).reshape(shape);
        };
        let rest = if added.is_empty() { self } else { self.sum(self.ints(&added)) };
        if stretched.is_empty() { rest } else { rest.sum_keeping(self.ints(&stretched)) }
    }

    fn measure(self, op: &'a str, known: Option<usize>) -> Self {
        let known = known.and_then(|count| i32::try_from(count).ok());
        known.map_or_else(|| apply(op, [self]), |count| self.scalar(count))
    }

    fn cut(self, at: impl Operand<'a>, ignored_bound: &str) -> Self {
        let at = Self::pack([at.beside(self)]);
        let slice = Call::new("StridedSlice", [self, at, at, self.ints(&[1])]);
        slice.with(ignored_bound, Attr::Int(1)).output()
    }
}

/// If the shapes settle it, the leading axes that broadcasting adds to `shape`, and those of its own
/// that it may stretch.
fn broadcast_axes(shape: &PartialShape, others: &[PartialShape]) -> Option<(Vec<i64>, Vec<i64>)> {
    let others: Vec<_> = others.iter().map(PartialShape::dims).collect::<Option<_>>()?;
    let widest = others.iter().map(|other| other.len()).max().unwrap_or(0);
    if widest == 0 {
        return Some(Default::default());
    }
    let dims = shape.dims()?;
    let mut stretched = Vec::new();
    for (axis, &size) in dims.iter().enumerate() {
        let mut facing =
            others.iter().filter_map(|other| other.iter().nth_back(dims.len() - 1 - axis));
        if facing.any(|&other| other != Some(1)) && size? == 1 {
            stretched.push(axis as i64);
        }
    }
    Some(((0..widest.saturating_sub(dims.len()) as i64).collect(), stretched))
}
