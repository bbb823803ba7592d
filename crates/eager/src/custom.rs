//! Devices that their users implement. No lock is held while their methods run.

use std::any::Any;
use std::sync::Arc;

use weir_core::{DType, DeviceName, Result, bail, ensure, error};

use crate::device::Location;
use crate::handle::{Content, Place};
use crate::{Context, Handle, Handles, Operation};

pub trait CustomDevice: Send + Sync {
    /// A copy of `handle` on this device.
    fn copy_to(&self, context: &Arc<Context>, handle: &Arc<Handle>) -> Result<Arc<Handle>>;

    /// A copy of one of this device's handles on the device named `target`.
    fn copy_from(
        &self,
        context: &Arc<Context>,
        handle: &Arc<Handle>,
        target: &str,
    ) -> Result<Arc<Handle>>;

    /// Gives at most `room` outputs.
    fn execute(&self, op: &Operation, room: usize) -> Result<Handles>;

    /// One handle for `parts`, of which one at least is on this device.
    fn pack(&self, context: &Arc<Context>, parts: &[Arc<Handle>]) -> Result<Arc<Handle>>;

    /// Whether it runs `op`, which has inputs on it, or `op` runs where it asks to. `None` leaves
    /// that to the usual rules.
    fn claims(&self, _op: &Operation) -> Option<bool> {
        None
    }

    /// Its context is being deleted, though its handles may keep it for longer.
    fn close(&self) {}
}

/// What a custom device keeps for one handle. Its shape is asked for only when someone needs it.
pub trait CustomTensor: Any + Send + Sync {
    fn rank(&self) -> Result<usize>;
    fn dim(&self, axis: usize) -> Result<usize>;
}

/// A device lasts as long as its context or any handle on it.
pub(crate) struct Custom {
    pub location: Arc<Location>,
    pub device: Box<dyn CustomDevice>,
}

/// The fields are dropped in this order: each may need those after it.
pub(crate) struct CustomHandle {
    pub tensor: Box<dyn CustomTensor>,
    pub owner: Arc<Custom>,
    context: Arc<Context>,
}

impl CustomHandle {
    pub fn copy_to_first_cpu(&self, handle: &Arc<Handle>) -> Result<Arc<Handle>> {
        self.copy_to_cpu(handle, &self.context.first_cpu().device.name.to_string())
    }

    /// The copy may be on another custom device, which is then asked in turn.
    pub fn copy_to_cpu(&self, handle: &Arc<Handle>, cpu: &str) -> Result<Arc<Handle>> {
        const MAX_NESTING: usize = 64;
        let mut copy = handle.clone();
        for _ in 0..MAX_NESTING {
            let Content::Custom(custom) = copy.content() else { return Ok(copy) };
            copy = custom.owner.device.copy_from(&self.context, &copy, cpu)?;
        }
        bail!(Internal, "{} does not copy its tensors to a CPU", self.owner.location.name)
    }
}

impl Context {
    /// `name` must be a full device name that no device has.
    pub fn add_custom_device(&self, name: &str, device: Box<dyn CustomDevice>) -> Result<()> {
        let parsed = name.parse().ok().filter(is_full);
        let Some(parsed) = parsed else {
            bail!(
                InvalidArgument,
                "{name} could not be parsed as a full device name, such as \
                 /job:localhost/replica:0/task:0/device:CUSTOM:0"
            );
        };
        if self.find_cpu(&parsed).is_some() {
            bail!(AlreadyExists, "{name} already registered as a physical device");
        }
        let custom = Arc::new(Custom { location: Arc::new(Location::new(parsed)), device });
        let mut customs = self.customs.write();
        if customs.iter().any(|known| known.location.name == custom.location.name) {
            bail!(AlreadyExists, "{name} already registered as a custom device");
        }
        customs.push(custom.clone());
        Ok(())
    }

    pub fn is_custom_device(&self, name: &str) -> bool {
        self.find_custom(name).is_some()
    }

    /// A handle on the custom device of this name.
    pub fn custom_handle(
        self: &Arc<Self>,
        device: &str,
        dtype: DType,
        tensor: Box<dyn CustomTensor>,
    ) -> Result<Arc<Handle>> {
        let owner = self.find_custom(device);
        let owner = owner.ok_or_else(|| error!(InvalidArgument, "{device} unknown device"))?;
        let place = Place::at(&owner.location);
        let content = Content::Custom(CustomHandle { tensor, owner, context: self.clone() });
        Ok(Handle::holding(dtype, place, content))
    }

    pub(crate) fn find_custom(&self, name: &str) -> Option<Arc<Custom>> {
        self.custom_named(&name.parse().ok()?)
    }

    fn custom_named(&self, name: &DeviceName) -> Option<Arc<Custom>> {
        self.customs.read().iter().find(|custom| custom.location.name == *name).cloned()
    }
}

impl Operation {
    /// The custom device that runs this operation, if one does.
    pub(crate) fn custom_device(&self) -> Result<Option<Arc<Custom>>> {
        let owner = |input: &Arc<Handle>| match input.content() {
            Content::Custom(custom) => Some(custom.owner.clone()),
            _ => None,
        };
        let requested = self.requested_name().and_then(|name| self.context().custom_named(name));
        let mut owners = self.inputs.iter().filter_map(owner);
        let Some(first) = owners.next() else { return Ok(requested) };
        for other in owners {
            let (op, a, b) = (self.name(), &first.location.name, &other.location.name);
            ensure!(
                Arc::ptr_eq(&first, &other),
                "{op} has inputs on two custom devices: {a} and {b}"
            );
        }
        let resource = self.inputs.iter().find(|input| input.dtype() == DType::Resource);
        let follows_inputs = first.device.claims(self).unwrap_or_else(|| {
            resource.is_some_and(|resource| owner(resource).is_some())
                || self.requested_name().is_none()
        });
        Ok(if follows_inputs { Some(first) } else { requested })
    }
}

fn is_full(name: &DeviceName) -> bool {
    let DeviceName { job, replica, task, kind, index } = name;
    job.is_some() && replica.is_some() && task.is_some() && kind.is_some() && index.is_some()
}
