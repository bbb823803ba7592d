//! Where kernels run: the devices of one session or eager context, and what they share.

use std::any::Any;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;
use weir_core::{Bytes, DType, DeviceName, Result, Tensor};
use weir_graph::{FunctionRef, Library};
use weir_kernels::Pool;

use crate::rendezvous::{Mailbox, Rendezvous};
use crate::{Context, Resources};

/// A CPU of this process, or a device of its compiler.
pub struct Device {
    pub name: DeviceName,
    /// Tells this device from others that have had its name.
    pub incarnation: u64,
    pub resources: Arc<Resources>,
}

impl Device {
    /// What TensorFlow reports for a CPU. It limits nothing, there or here.
    pub const MEMORY_BYTES: i64 = 256 << 20;

    pub fn new(name: DeviceName, resources: Arc<Resources>) -> Arc<Self> {
        Arc::new(Self { name, incarnation: RandomState::new().hash_one(0).max(1), resources })
    }
}

/// A task's way to the others of its cluster.
pub trait Link: Any + Send + Sync {
    /// Runs a function on a device of another task, and waits for its results.
    fn call(&self, context: &Context<'_>, call: RemoteCall<'_>) -> Result<Vec<Tensor>>;

    /// For what is sent and received outside any step.
    fn rendezvous(&self) -> Option<Arc<dyn Rendezvous>>;
}

pub struct RemoteCall<'a> {
    pub device: &'a DeviceName,
    pub function: &'a FunctionRef,
    pub library: &'a Library,
    pub args: Vec<Tensor>,
    pub result_types: &'a [DType],
}

pub struct Task {
    pub pool: Arc<Pool>,
    /// The state that belongs to no one device, such as the groups of collective ops.
    pub resources: Resources,
    /// Whether a node may have several kernels, one in each plan, that must share its state by name.
    pub has_many_plans: bool,
    /// The encoded `ConfigProto` of its session or context.
    pub config: Bytes,
    /// Never empty.
    devices: RwLock<Vec<Arc<Device>>>,
    link: RwLock<Option<Arc<dyn Link>>>,
    mailbox: Arc<Mailbox>,
    is_ending: AtomicBool,
}

impl Task {
    pub fn new(pool: Arc<Pool>, first_device: Arc<Device>) -> Self {
        let (resources, link, mailbox, is_ending) = Default::default();
        Self {
            pool,
            resources,
            has_many_plans: true,
            config: Bytes::new(),
            devices: RwLock::new(vec![first_device]),
            link,
            mailbox,
            is_ending,
        }
    }

    pub fn add_device(&self, device: Arc<Device>) {
        self.devices.write().push(device);
    }

    /// Puts `devices`, of which there is at least one, in place of those that it has.
    pub fn replace_devices(&self, devices: Vec<Arc<Device>>) {
        *self.devices.write() = devices;
    }

    pub fn link(&self) -> Option<Arc<dyn Link>> {
        self.link.read().clone()
    }

    pub fn set_link(&self, link: Option<Arc<dyn Link>>) {
        let _former = std::mem::replace(&mut *self.link.write(), link);
    }

    /// For what is sent and received outside any step.
    pub fn rendezvous(&self) -> Arc<dyn Rendezvous> {
        self.link().and_then(|link| link.rendezvous()).unwrap_or_else(|| self.mailbox.clone())
    }

    pub fn devices(&self) -> Vec<Arc<Device>> {
        self.devices.read().clone()
    }

    /// The first device that has every part that `name` gives.
    pub fn find(&self, name: &DeviceName) -> Option<Arc<Device>> {
        self.devices.read().iter().find(|device| name.matches(&device.name)).cloned()
    }

    /// Fails every kernel that waits, now or later: whoever it waits for may never come.
    pub fn end(&self) {
        self.is_ending.store(true, Ordering::Relaxed);
    }

    pub fn is_ending(&self) -> bool {
        self.is_ending.load(Ordering::Relaxed)
    }
}
