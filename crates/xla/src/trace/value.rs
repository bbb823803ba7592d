//! What a value of a program is while it is traced.

use weir_core::{DType, PartialShape, Result, bail};

use crate::hlo::Array;

#[derive(Clone)]
pub enum Value<'m> {
    Array(Array<'m>),
    /// The handle of the variable that is this argument.
    Variable(usize),
    List(List<'m>),
    /// Whether it has a value, and the parts of that.
    Optional(Array<'m>, Vec<Value<'m>>),
}

/// A tensor list with room for a fixed number of items of one shape.
#[derive(Clone)]
pub struct List<'m> {
    pub dtype: DType,
    /// What the list was told of its items.
    pub item_shape: PartialShape,
    pub capacity: usize,
    /// The items along a first axis, with zeros for those never set. `None` while all are unset.
    pub items: Option<Array<'m>>,
    /// An int32 scalar, for a list that is pushed to. Any other is always full.
    pub length: Option<Array<'m>>,
}

impl<'m> From<Array<'m>> for Value<'m> {
    fn from(array: Array<'m>) -> Self {
        Self::Array(array)
    }
}

impl<'m> Value<'m> {
    pub fn array(&self) -> Result<Array<'m>> {
        let Self::Array(array) = self else {
            bail!(Unimplemented, "XLA needs a plain tensor here")
        };
        Ok(*array)
    }

    pub fn variable(&self) -> Result<usize> {
        let Self::Variable(index) = self else { bail!(Unimplemented, "XLA needs a variable here") };
        Ok(*index)
    }

    pub fn list(&self) -> Result<&List<'m>> {
        let Self::List(list) = self else {
            bail!(Unimplemented, "a list cannot enter compiled code")
        };
        Ok(list)
    }

    /// The arrays that it is made of.
    pub fn arrays(&self) -> Vec<Array<'m>> {
        let mut arrays = Vec::new();
        self.map(&mut |array| {
            arrays.push(array);
            array
        });
        arrays
    }

    /// The value of the same form that is made of other arrays.
    pub fn map(&self, change: &mut dyn FnMut(Array<'m>) -> Array<'m>) -> Self {
        match self {
            Self::Array(array) => Self::Array(change(*array)),
            Self::Variable(_) => self.clone(),
            Self::List(list) => {
                let (items, length) = (list.items.map(&mut *change), list.length.map(change));
                Self::List(List { items, length, ..list.clone() })
            }
            Self::Optional(is_set, parts) => {
                Self::Optional(change(*is_set), parts.iter().map(|part| part.map(change)).collect())
            }
        }
    }

    /// This value, with what `missing` gives for each array that only `other` has. Two values can
    /// meet after a branch or a loop once each has been completed by the other.
    pub fn completed(&self, other: &Self, missing: fn(Array<'m>) -> Array<'m>) -> Result<Self> {
        let agree = |a: &Array<'m>, b: &Array<'m>| a.of() == b.of();
        Ok(match (self, other) {
            (Self::Array(a), Self::Array(b)) if agree(a, b) => self.clone(),
            (Self::Variable(a), Self::Variable(b)) if a == b => self.clone(),
            (Self::List(a), Self::List(b))
                if (a.dtype, a.capacity, a.length.is_some())
                    == (b.dtype, b.capacity, b.length.is_some())
                    && a.items.zip(b.items).is_none_or(|(a, b)| agree(&a, &b)) =>
            {
                let item_shape = a.item_shape.relax(&b.item_shape);
                Self::List(List {
                    items: a.items.or_else(|| b.items.map(missing)),
                    item_shape,
                    ..a.clone()
                })
            }
            (Self::Optional(..), Self::Optional(_, parts)) if parts.is_empty() => self.clone(),
            (Self::Optional(is_set, parts), Self::Optional(_, others)) if parts.is_empty() => {
                Self::Optional(
                    *is_set,
                    others.iter().map(|other| other.map(&mut { missing })).collect(),
                )
            }
            (Self::Optional(is_set, parts), Self::Optional(_, others))
                if parts.len() == others.len() =>
            {
                let parts =
                    parts.iter().zip(others).map(|(part, other)| part.completed(other, missing));
                Self::Optional(*is_set, parts.collect::<Result<_>>()?)
            }
            _ => bail!(Unimplemented, "XLA needs a value to have one shape on every path"),
        })
    }
}
