//! The devices of a context, as handles and operations see them.

use std::ffi::{CStr, CString};
use std::sync::{Arc, OnceLock};

use once_cell::race::OnceBox;
use parking_lot::Mutex;
use weir_core::{Arena, DeviceName, Tensor};
use weir_op::Device;

use crate::cache::Cache;

/// The most memory that a device keeps from deleted handles, for each thread that uses it.
const MAX_SPARE_BYTES: usize = 256 << 20;

/// Where a tensor is. Its handles keep this alive, even after their context has gone.
pub struct Location {
    pub name: DeviceName,
    /// The names that it had before its context joined a cluster.
    former: Vec<DeviceName>,
    is_remote: bool,
    text: CString,
    kind: CString,
    /// Memory for outputs. `None` where no op runs, or will run again.
    spare: Mutex<Option<Vec<Arena>>>,
}

impl Location {
    pub(crate) fn new(name: DeviceName) -> Self {
        // Names come from C strings, so they hold no zero.
        let terminated = |text: &str| CString::new(text).unwrap_or_default();
        let text = terminated(&name.to_string());
        let kind = terminated(name.kind.as_deref().unwrap_or_default());
        Self { name, former: Vec::new(), is_remote: false, text, kind, spare: Mutex::new(None) }
    }

    /// A device of another task.
    pub fn remote(name: DeviceName) -> Arc<Self> {
        Arc::new(Self { is_remote: true, ..Self::new(name) })
    }

    pub fn is_remote(&self) -> bool {
        self.is_remote
    }

    /// Whether what is at `other` is here.
    #[inline]
    pub fn is_at(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
            || self.is_remote == other.is_remote
                && (self.name == other.name || self.former.contains(&other.name))
    }

    /// Where a tensor is that was made without a context. Every context takes it for its first CPU.
    pub(crate) fn host() -> &'static Arc<Self> {
        static HOST: OnceBox<Arc<Location>> = OnceBox::new();
        HOST.get_or_init(|| Box::new(Arc::new(Location::new(DeviceName::local_cpu(0)))))
    }

    /// The name, written out.
    pub fn text(&self) -> &CStr {
        &self.text
    }

    /// The type of device, such as `CPU`.
    pub fn kind(&self) -> &CStr {
        &self.kind
    }

    #[inline]
    pub(crate) fn with_arena<R>(&self, work: impl FnOnce(&mut Arena) -> R) -> R {
        let mut arena = self.spare.lock().as_mut().and_then(Vec::pop).unwrap_or_default();
        let result = work(&mut arena);
        arena.shrink_to(MAX_SPARE_BYTES);
        if let Some(spare) = &mut *self.spare.lock() {
            spare.push(arena);
        }
        result
    }

    #[inline]
    pub(crate) fn recycle(&self, tensor: Tensor) {
        // Anything else may take locks as it is dropped.
        if !(tensor.dtype().is_plain() && tensor.is_writable()) {
            return;
        }
        if let Some(arena) = self.spare.lock().as_mut().and_then(|spare| spare.last_mut()) {
            arena.recycle(tensor);
            arena.shrink_to(MAX_SPARE_BYTES);
        }
    }
}

/// A device of this process. The kernels of one that is no CPU hand their work to the compiler.
pub struct Cpu {
    pub location: Arc<Location>,
    pub device: Arc<Device>,
    pub kernels: Mutex<Cache>,
}

/// A context's first CPU, which can be read without a lock although a cluster may rename it.
pub struct FirstCpu {
    cpu: Arc<Cpu>,
    successor: OnceLock<Box<Self>>,
}

impl FirstCpu {
    pub fn new(cpu: Arc<Cpu>) -> Self {
        Self { cpu, successor: OnceLock::new() }
    }

    #[inline]
    pub fn get(&self) -> &Cpu {
        &self.latest().cpu
    }

    /// Callers must take turns.
    pub fn set(&self, cpu: Arc<Cpu>) {
        self.latest().successor.get_or_init(|| Box::new(Self::new(cpu)));
    }

    #[inline]
    fn latest(&self) -> &Self {
        let mut latest = self;
        while let Some(successor) = latest.successor.get() {
            latest = successor;
        }
        latest
    }
}

impl Cpu {
    pub fn new(device: Arc<Device>) -> Arc<Self> {
        // Tensors that were made without a context are on the first CPU, whatever its name.
        let former =
            Vec::from_iter((device.name.index == Some(0)).then(|| DeviceName::local_cpu(0)));
        Self::formerly(device, former)
    }

    fn formerly(device: Arc<Device>, former: Vec<DeviceName>) -> Arc<Self> {
        let spare = Mutex::new(Some(Vec::new()));
        let location = Arc::new(Location { spare, former, ..Location::new(device.name.clone()) });
        Arc::new(Self { location, device, kernels: Mutex::default() })
    }

    /// The same CPU in another task, with the same resources.
    pub fn moved_to(&self, task: &DeviceName) -> Arc<Self> {
        let mut former = self.location.former.clone();
        former.extend(Some(self.device.name.clone()).filter(|name| !former.contains(name)));
        self.clear_caches();
        let device = Device::new(task.or(&self.device.name), self.device.resources.clone());
        Self::formerly(device, former)
    }

    /// Whether it has every part that `name` gives.
    pub fn suits(&self, name: &DeviceName) -> bool {
        name.matches(&self.device.name)
    }

    #[inline]
    pub fn is_at(&self, location: &Location) -> bool {
        self.location.is_at(location)
    }

    /// Frees the kernels and the spare memory.
    pub fn clear_caches(&self) {
        let _kernels = std::mem::take(&mut *self.kernels.lock());
        self.location.spare.lock().iter_mut().for_each(Vec::clear);
    }

    /// Frees its kernels and spare memory for good.
    pub fn close(&self) {
        self.clear_caches();
        *self.location.spare.lock() = None;
    }
}
