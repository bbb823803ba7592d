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

    /// The container and the name of the resource that `object` holds, if it has them here.
    pub fn name_of(&self, object: &Object) -> Option<(String, String)> {
        let address = |object: &Object| Some(std::ptr::from_ref(object.opaque().ok()?).addr());
        let held = |handle: &Tensor| address(handle.cells::<Object>().ok()?.first()?);
        let handles = self.0.lock();
        let ((_, container, name), _) = handles.iter().find(|it| held(it.1) == address(object))?;
        Some((container.clone(), name.clone()))
    }

    /// Forgets the names in one container, and gives their handles. The empty name stands for the
    /// default container, `localhost`.
    pub fn clear_container(&self, container: &str) -> Vec<Tensor> {
        let is_default = |name: &str| ["", "localhost"].contains(&name);
        let is_in = |name: &str| name == container || is_default(name) && is_default(container);
        self.0.lock().extract_if(|key, _| is_in(&key.1)).map(|(_, handle)| handle).collect()
    }

    /// Forgets every name. A resource lives on for as long as a handle to it does.
    pub fn clear(&self) {
        // Dropping a resource may take other locks.
        let _handles = std::mem::take(&mut *self.0.lock());
    }
}
