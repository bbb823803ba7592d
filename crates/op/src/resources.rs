//! The named state of a device or a task, which outlives its runs.

use std::any::TypeId;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weir_core::{DType, Object, Opaque, Result, Tensor};

#[derive(Default)]
pub struct Resources(Mutex<FxHashMap<(TypeId, String, String), Tensor>>);

impl Resources {
    /// The handle of the `T` with this name, made by `create` if there is none yet. A handle is a
    /// resource scalar that holds the resource itself, so using one needs no lookup.
    pub fn handle<T: Opaque>(
        &self,
        container: &str,
        name: &str,
        create: impl FnOnce() -> Result<T>,
    ) -> Result<Tensor> {
        let key = (TypeId::of::<T>(), container.into(), name.into());
        let mut handles = self.0.lock();
        if let Some(handle) = handles.get(&key) {
            return Ok(handle.clone());
        }
        let handle = Tensor::from_object(DType::Resource, Arc::new(create()?))?;
        handles.insert(key, handle.clone());
        Ok(handle)
    }

    /// Every `T` that has a name, in no particular order.
    pub fn all<T: Opaque>(&self) -> Vec<Arc<T>> {
        let shared = |handle: &Tensor| handle.cells::<Object>().ok()?.first()?.share().ok();
        self.0.lock().values().filter_map(shared).collect()
    }

    /// Forgets every name. A resource lives on for as long as a handle to it does.
    pub fn clear(&self) {
        // Dropping a resource may take other locks.
        let _handles = std::mem::take(&mut *self.0.lock());
    }
}
