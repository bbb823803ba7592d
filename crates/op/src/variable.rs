//! A tensor that runs can change.
//!
//! Reference variables are the same thing: an edge of a reference type carries the variable's
//! handle, and the runtime reads it for every consumer that wants a value.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use weir_core::{Error, Opaque, PartialShape, Result, Tensor, error};

#[derive(Debug)]
pub struct Variable {
    name: String,
    declared_shape: PartialShape,
    value: Mutex<Option<Tensor>>,
    version: AtomicU64,
}

impl Opaque for Variable {}

impl Variable {
    pub fn uninitialized(name: &str) -> Self {
        Self::declared(name, PartialShape::UNKNOWN)
    }

    /// An uninitialized variable whose node gives it a shape. Only some ops enforce that.
    pub fn declared(name: &str, declared_shape: PartialShape) -> Self {
        let (value, version) = Default::default();
        Self { name: name.into(), declared_shape, value, version }
    }

    pub fn declared_shape(&self) -> &PartialShape {
        &self.declared_shape
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Grows with every write, so what was computed from the value can be kept until then.
    #[inline]
    pub fn version(&self) -> u64 {
        self.version.load(Ordering::Acquire)
    }

    pub fn is_initialized(&self) -> bool {
        self.value.lock().is_some()
    }

    /// The value now. Later writes do not change it.
    pub fn read(&self) -> Result<Tensor> {
        self.value.lock().clone().ok_or_else(|| self.not_initialized())
    }

    pub fn assign(&self, value: Tensor) -> Result<()> {
        let value = value.into_private()?;
        self.write(|slot| *slot = Some(value));
        Ok(())
    }

    /// Changes the value under the variable's lock. Writing to it copies it if a reader holds it.
    pub fn update<T>(&self, change: impl FnOnce(&mut Tensor) -> Result<T>) -> Result<T> {
        self.write(|slot| change(slot.as_mut().ok_or_else(|| self.not_initialized())?))
    }

    /// Makes the variable uninitialized again.
    pub fn clear(&self) {
        self.write(|slot| *slot = None);
    }

    fn write<T>(&self, change: impl FnOnce(&mut Option<Tensor>) -> T) -> T {
        let mut slot = self.value.lock();
        // Whoever sees the new version and then reads waits for the lock, and gets the new value.
        self.version.fetch_add(1, Ordering::Release);
        change(&mut slot)
    }

    fn not_initialized(&self) -> Error {
        error!(FailedPrecondition, "variable '{}' is uninitialized", self.name)
    }
}
