//! A tensor that runs can change.
//!
//! Reference variables are the same thing: an edge of a reference type carries the variable's
//! handle, and the runtime reads it for every consumer that wants a value.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;
use weir_core::{DType, Opaque, PartialShape, Result, Tensor, bail, error};

#[derive(Debug)]
pub struct Variable {
    name: String,
    declared_shape: PartialShape,
    value: Mutex<Option<Tensor>>,
    /// What an anonymous variable holds until it is assigned. A named one holds nothing.
    blank: Option<Tensor>,
    version: AtomicU64,
}

impl Opaque for Variable {
    /// An anonymous variable lasts as long as its handles.
    fn destroy(&self) -> Result<()> {
        if self.blank.is_none() {
            self.require_existence()?;
            self.clear();
        }
        Ok(())
    }
}

impl Variable {
    pub fn uninitialized(name: &str) -> Self {
        Self::declared(name, PartialShape::UNKNOWN)
    }

    /// An uninitialized variable whose node gives it a shape. Only some ops enforce that.
    pub fn declared(name: &str, declared_shape: PartialShape) -> Self {
        let (value, blank, version) = Default::default();
        Self { name: name.into(), declared_shape, value, blank, version }
    }

    /// A variable that only its handles reach. As in TensorFlow, it starts as an empty vector.
    pub fn anonymous(name: &str, dtype: DType) -> Result<Self> {
        Ok(Self { blank: Some(Tensor::zeros(dtype, &[0])?), ..Self::uninitialized(name) })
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

    /// To TensorFlow, a named resource variable that has no value does not exist.
    pub fn require_existence(&self) -> Result<()> {
        if self.blank.is_none() && !self.is_initialized() {
            bail!(NotFound, "variable '{}' is uninitialized", self.name);
        }
        Ok(())
    }

    /// The value now. Later writes do not change it.
    pub fn read(&self) -> Result<Tensor> {
        self.value.lock().clone().map_or_else(|| self.blank(), Ok)
    }

    pub fn assign(&self, value: Tensor) -> Result<()> {
        let value = value.into_private()?;
        self.write(|slot| *slot = Some(value));
        Ok(())
    }

    /// Changes the value under the variable's lock. Writing to it copies it if a reader holds it.
    pub fn update<T>(&self, change: impl FnOnce(&mut Tensor) -> Result<T>) -> Result<T> {
        self.write(|slot| match slot {
            Some(value) => change(value),
            None => change(&mut self.blank()?),
        })
    }

    /// Like [`Self::update`], for several at once. A variable that comes again is given as a
    /// copy, and changes to that are lost.
    pub fn update_all<T>(
        variables: &[&Self],
        change: impl FnOnce(&mut [&mut Tensor]) -> Result<T>,
    ) -> Result<T> {
        // Locking in the order of addresses cannot deadlock.
        let mut order: SmallVec<[usize; 4]> = (0..variables.len()).collect();
        order.sort_by_key(|&at| std::ptr::from_ref(variables[at]));
        type Slot<'a> = (Option<MutexGuard<'a, Option<Tensor>>>, Option<Tensor>);
        let mut slots: SmallVec<[Slot<'_>; 4]> = variables.iter().map(|_| (None, None)).collect();
        let mut latest: Option<usize> = None;
        for at in order {
            let variable = variables[at];
            match latest.filter(|&other| std::ptr::eq(variables[other], variable)) {
                Some(other) => slots[at].1 = slots[other].0.as_deref().cloned().flatten(),
                None => (slots[at].0, latest) = (Some(variable.lock_for_writing()), Some(at)),
            }
        }
        let mut values = SmallVec::<[_; 4]>::new();
        for ((locked, spare), variable) in slots.iter_mut().zip(variables) {
            values.push(match (locked.as_deref_mut(), spare) {
                (Some(Some(value)), _) | (_, Some(value)) => value,
                (_, spare) => spare.insert(variable.blank()?),
            });
        }
        change(&mut values)
    }

    /// Makes the variable uninitialized again.
    pub fn clear(&self) {
        self.write(|slot| *slot = None);
    }

    fn write<T>(&self, change: impl FnOnce(&mut Option<Tensor>) -> T) -> T {
        change(&mut self.lock_for_writing())
    }

    /// For a plugin's kernel, which holds the lock from one of its calls to another.
    pub fn lock_for_writing(&self) -> MutexGuard<'_, Option<Tensor>> {
        let slot = self.value.lock();
        // Whoever sees the new version and then reads waits for the lock, and gets the new value.
        self.version.fetch_add(1, Ordering::Release);
        slot
    }

    fn blank(&self) -> Result<Tensor> {
        let missing = || error!(FailedPrecondition, "variable '{}' is uninitialized", self.name);
        self.blank.clone().ok_or_else(missing)
    }
}
