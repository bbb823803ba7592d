//! The elements of resource and variant tensors.

use std::any::{Any, type_name};
use std::fmt::Debug;
use std::sync::Arc;

use crate::{Result, bail, error};

/// What a resource or variant element holds: a variable, a table, a list, packed weights.
pub trait Opaque: Any + Debug + Send + Sync {}

/// A shared [`Opaque`] value, or nothing, as in a tensor that has not been filled.
#[derive(Clone, Debug, Default)]
pub struct Object(Option<(Arc<dyn Any + Send + Sync>, &'static str)>);

impl Object {
    pub fn new<T: Opaque>(value: Arc<T>) -> Self {
        Self(Some((value, type_name::<T>())))
    }

    pub fn get<T: Opaque>(&self) -> Result<&T> {
        let value = self.0.as_ref().and_then(|(value, _)| value.downcast_ref());
        value.ok_or_else(|| self.mismatch(type_name::<T>()))
    }

    pub fn share<T: Opaque>(&self) -> Result<Arc<T>> {
        let value = self.0.clone().and_then(|(value, _)| value.downcast().ok());
        value.ok_or_else(|| self.mismatch(type_name::<T>()))
    }

    /// The value to change, cloned first if others share it.
    pub fn make_mut<T: Opaque + Clone>(&mut self) -> Result<&mut T> {
        let current: &T = self.get()?;
        if self.0.as_ref().is_some_and(|(value, _)| Arc::strong_count(value) > 1) {
            *self = Self::new(Arc::new(current.clone()));
        }
        match self.0.as_mut().and_then(|(value, _)| Arc::get_mut(value)?.downcast_mut()) {
            Some(value) => Ok(value),
            None => bail!(Internal, "a value that was just copied is still shared"),
        }
    }

    fn mismatch(&self, wanted: &str) -> crate::Error {
        fn short(name: &str) -> &str {
            name.rsplit("::").next().unwrap_or(name)
        }
        let held = self.0.as_ref().map_or("nothing", |(_, name)| short(name));
        error!(InvalidArgument, "expected a {}, but the tensor holds {held}", short(wanted))
    }
}
