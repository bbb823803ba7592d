//! The elements of resource and variant tensors.

use std::any::{Any, type_name};
use std::cell::RefCell;
use std::fmt::Debug;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use crate::{Bytes, DType, Result, Tensor, bail, check_budget, error};

/// What a resource or variant element holds: a variable, a table, a list, packed weights.
pub trait Opaque: Any + Debug + Send + Sync {
    /// For a value that can be a gradient, the one of the same form that is all zeros.
    fn zeros_like(&self) -> Result<Object> {
        bail!(Unimplemented, "a {} cannot be zeros", short(type_name::<Self>()))
    }

    /// For a value that can be a gradient, its sum with another.
    fn plus(&self, _other: &Object) -> Result<Object> {
        bail!(Unimplemented, "a {} cannot be added", short(type_name::<Self>()))
    }

    /// For a value that can go to another task, what it is made of.
    fn parts(&self) -> Result<VariantParts> {
        bail!(Unimplemented, "a {} cannot leave its task", short(type_name::<Self>()))
    }

    /// For a resource, what `DestroyResourceOp` does. It fails with `NotFound` if the resource is
    /// gone already. By default a resource lasts until its last handle is dropped.
    fn destroy(&self) -> Result<()> {
        Ok(())
    }
}

/// A variant's value, taken apart as TensorFlow does it.
pub struct VariantParts {
    pub type_name: String,
    pub metadata: Bytes,
    pub tensors: Vec<Tensor>,
}

/// A value in the form that a checkpoint stores.
impl Opaque for weir_proto::VariantTensorDataProto {}

/// A shared [`Opaque`] value, or nothing, as in a tensor that has not been filled.
#[derive(Clone, Debug, Default)]
pub struct Object(Option<(Arc<dyn Opaque>, &'static str)>);

/// Leads to an [`Object`]'s value without keeping it alive.
#[derive(Clone, Debug)]
pub struct WeakObject(Weak<dyn Opaque>, &'static str);

impl WeakObject {
    pub fn upgrade(&self) -> Option<Object> {
        self.0.upgrade().map(|value| Object(Some((value, self.1))))
    }
}

impl Object {
    pub fn downgrade(&self) -> Option<WeakObject> {
        self.0.as_ref().map(|(value, name)| WeakObject(Arc::downgrade(value), name))
    }

    pub fn new<T: Opaque>(value: Arc<T>) -> Self {
        Self(Some((value, type_name::<T>())))
    }

    pub fn get<T: Opaque>(&self) -> Result<&T> {
        let value = self.0.as_ref().and_then(|(value, _)| (&**value as &dyn Any).downcast_ref());
        value.ok_or_else(|| self.mismatch(type_name::<T>()))
    }

    pub fn share<T: Opaque>(&self) -> Result<Arc<T>> {
        let value = self.0.clone().map(|(value, _)| value as Arc<dyn Any + Send + Sync>);
        let value = value.and_then(|value| value.downcast().ok());
        value.ok_or_else(|| self.mismatch(type_name::<T>()))
    }

    /// The value to change, cloned first if others share it.
    pub fn make_mut<T: Opaque + Clone>(&mut self) -> Result<&mut T> {
        let current: &T = self.get()?;
        if self.0.as_ref().is_some_and(|(value, _)| Arc::strong_count(value) > 1) {
            check_budget()?;
            *self = Self::new(Arc::new(current.clone()));
        }
        let value = self.0.as_mut().and_then(|(value, _)| Arc::get_mut(value));
        match value.and_then(|value| (value as &mut dyn Any).downcast_mut()) {
            Some(value) => Ok(value),
            None => bail!(Internal, "a value that was just copied is still shared"),
        }
    }

    /// The value, whatever its type.
    pub fn opaque(&self) -> Result<&dyn Opaque> {
        self.0.as_ref().map(|(value, _)| &**value).ok_or_else(|| self.mismatch("value"))
    }

    fn mismatch(&self, wanted: &str) -> crate::Error {
        let held = self.0.as_ref().map_or("nothing", |(_, name)| short(name));
        error!(InvalidArgument, "expected a {}, but the tensor holds {held}", short(wanted))
    }
}

/// Nested values are dropped one after another, so that their depth cannot exhaust the stack.
impl Drop for Object {
    fn drop(&mut self) {
        type Values = Vec<Arc<dyn Opaque>>;
        // It is empty between drops, and registering a destructor would allocate.
        thread_local! {
            static WAITING: ManuallyDrop<RefCell<Option<Values>>> =
                const { ManuallyDrop::new(RefCell::new(None)) };
        }
        let Some((value, _)) = self.0.take_if(|(value, _)| Arc::strong_count(value) == 1) else {
            return;
        };
        WAITING.with(|waiting| {
            if let Some(waiting) = &mut *waiting.borrow_mut() {
                return waiting.push(value);
            }
            waiting.replace(Some(Vec::new()));
            drop(value);
            std::iter::from_fn(|| waiting.borrow_mut().as_mut()?.pop()).for_each(drop);
            waiting.take();
        });
    }
}

impl Tensor {
    /// Zeros of this type and shape. A variant's are the [`Opaque::zeros_like`] of its elements.
    pub fn zeros_like(&self) -> Result<Self> {
        let mut zeros = Self::zeros(self.dtype(), self.dims())?;
        if self.dtype() == DType::Variant {
            for (zero, object) in
                zeros.cells_mut::<Object>()?.iter_mut().zip(self.cells::<Object>()?)
            {
                check_budget()?;
                *zero = object.opaque()?.zeros_like()?;
            }
        }
        Ok(zeros)
    }

    /// The [`Opaque::plus`] of the elements of two variant tensors of one shape.
    pub fn plus_variants(&self, other: &Self) -> Result<Self> {
        let mut sums = Self::zeros(DType::Variant, self.dims())?;
        let pairs = self.cells::<Object>()?.iter().zip(other.cells()?);
        for (sum, (a, b)) in sums.cells_mut::<Object>()?.iter_mut().zip(pairs) {
            check_budget()?;
            *sum = a.opaque()?.plus(b)?;
        }
        Ok(sums)
    }
}

fn short(name: &str) -> &str {
    name.rsplit("::").next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug)]
    struct Link(#[expect(dead_code)] Object, #[expect(dead_code)] Arc<()>);

    impl Opaque for Link {}

    #[test]
    fn a_long_chain_is_dropped_whole() {
        let witness = Arc::new(());
        let link = |inner, _| Object::new(Arc::new(Link(inner, witness.clone())));
        drop((0..200_000).fold(Object::default(), link));
        assert_eq!(Arc::strong_count(&witness), 1);
    }
}
