//! Devices in other tasks. A [`Cluster`] reaches them, and this module decides what goes there.

use std::any::Any;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use weir_core::{DType, DeviceName, Dims, Error, Result, Tensor};
use weir_graph::{Library, Node};
use weir_op::Device;

use crate::execute::check_room;
use crate::functions::node_for;
use crate::handle::{Content, Place};
use crate::unpacking::unpacking;
use crate::{Cancellation, Context, Handle, Handles, Location, Operation};

/// A context's connection to other tasks.
pub trait Cluster: Any + Send + Sync {
    fn devices(&self) -> Arc<[RemoteDevice]>;

    /// Gives the outputs, or `None` if all of the call belongs in this task.
    fn execute(&self, call: &Call<'_>) -> Result<Option<Handles>>;

    /// The value of `handle`, on one of [`Self::devices`].
    fn copy(
        &self,
        context: &Arc<Context>,
        handle: &Arc<Handle>,
        target: &Arc<Location>,
    ) -> Result<Arc<dyn RemoteTensor>>;

    /// The context no longer has the function of this name.
    fn forget_function(&self, name: &str);

    /// Waits for all that other tasks have been given, and gives the first error that no handle has.
    fn synchronize(&self) -> Result<()>;

    /// Its context is being deleted.
    fn close(&self);
}

pub struct RemoteDevice {
    pub location: Arc<Location>,
    pub device: Arc<Device>,
}

/// An op or function that may have to do with other tasks.
pub struct Call<'a> {
    pub context: &'a Arc<Context>,
    pub node: Arc<Node>,
    pub library: Library,
    /// Where it is placed, which may be in this task if it calls functions.
    pub location: Arc<Location>,
    /// They fit the node, and each is local or remote.
    pub inputs: &'a [Arc<Handle>],
    pub cancellation: Option<&'a Arc<Cancellation>>,
    pub places_softly: bool,
}

/// A tensor that another task holds, or has yet to make.
pub trait RemoteTensor: Any + Send + Sync {
    /// Waits for the op that makes it, and gives that op's error.
    fn dims(&self) -> Result<Dims>;

    fn fetch(&self) -> Result<Tensor>;

    /// The op that makes it will never be sent.
    fn fail(&self, cause: &Error);
}

pub(crate) struct RemoteHandle {
    pub tensor: Arc<dyn RemoteTensor>,
    /// The value in this task, once it has been fetched.
    copy: OnceLock<Arc<Handle>>,
}

impl RemoteHandle {
    pub fn fetch(&self) -> Result<&Arc<Handle>> {
        match self.copy.get() {
            Some(copy) => Ok(copy),
            None => self.tensor.fetch().map(|value| self.copy.get_or_init(|| Handle::new(value))),
        }
    }
}

impl RemoteDevice {
    pub fn new(name: DeviceName, incarnation: u64) -> Self {
        let device = Device { name: name.clone(), incarnation, resources: Arc::default() };
        Self { location: Location::remote(name), device: Arc::new(device) }
    }
}

impl Handle {
    /// A handle to `tensor`, which is at `location` and comes from an op that was placed at `origin`.
    pub fn remote(
        tensor: Arc<dyn RemoteTensor>,
        dtype: DType,
        location: &Arc<Location>,
        origin: &Arc<Location>,
    ) -> Arc<Self> {
        Self::remote_at(tensor, dtype, Place::of_call(location, origin))
    }

    pub(crate) fn remote_at(tensor: Arc<dyn RemoteTensor>, dtype: DType, at: Place) -> Arc<Self> {
        let remote = RemoteHandle { tensor, copy: OnceLock::new() };
        Self::holding(dtype, at, Content::Remote(Box::new(remote)))
    }

    /// Like [`Self::remote`], for a tensor in this task that a [`crate::Job`] will give.
    pub fn promised(dtype: DType, location: &Arc<Location>, origin: &Arc<Location>) -> Arc<Self> {
        Self::pending(dtype, Place::of_call(location, origin))
    }

    pub fn remote_tensor(&self) -> Option<&Arc<dyn RemoteTensor>> {
        if let Content::Remote(remote) = self.content() { Some(&remote.tensor) } else { None }
    }
}

impl Context {
    #[inline]
    pub fn cluster(&self) -> Option<Arc<dyn Cluster>> {
        self.has_joined.load(Ordering::Relaxed).then(|| self.cluster.read().clone())?
    }

    /// Gives the cluster that it had before, which the caller must close.
    pub fn set_cluster(&self, cluster: Option<Arc<dyn Cluster>>) -> Option<Arc<dyn Cluster>> {
        self.has_joined.store(true, Ordering::Relaxed);
        std::mem::replace(&mut *self.cluster.write(), cluster)
    }

    /// The first device of another task that has every part that `name` gives.
    pub(crate) fn find_remote(&self, name: &DeviceName) -> Option<Arc<Location>> {
        let devices = self.cluster()?.devices();
        devices.iter().map(|it| &it.location).find(|it| name.matches(&it.name)).cloned()
    }
}

impl Operation {
    /// Gives the outputs, unless this task alone runs the operation.
    pub(crate) fn execute_in(
        &mut self,
        cluster: &dyn Cluster,
        room: usize,
    ) -> Result<Option<Handles>> {
        let (context, location) = (self.context.clone(), self.location()?);
        if !location.is_remote() && !self.is_function() && !self.attrs.has_function() {
            return Ok(None);
        }
        for input in &mut self.inputs {
            if let Content::Custom(custom) = input.content() {
                *input = custom.copy_to_first_cpu(input)?;
            }
        }
        let unpacked = self.has_packed_input().then(|| self.unpacked(&location));
        let op = unpacked.as_ref().unwrap_or(self);
        let node = Arc::new(node_for(&op.signature, &op.attrs, &location.name)?);
        let (node, library) = unpacking(&node, &location.name, &context.library())?;
        op.check_inputs(&node)?;
        check_room(node.outputs().len(), room)?;
        if location.is_remote() {
            op.check_policy(&location)?;
        }
        let (inputs, cancellation) = (&op.inputs[..], op.cancellation.as_ref());
        let (context, places_softly) = (&context, context.places_softly.load(Ordering::Relaxed));
        let call = Call { context, node, library, location, inputs, cancellation, places_softly };
        let outputs = cluster.execute(&call)?;
        let location = call.location;
        if outputs.is_some() {
            self.finish_at(location);
        }
        Ok(outputs)
    }

    /// Like [`Self::place`], among the devices of all tasks.
    fn location(&self) -> Result<Arc<Location>> {
        let context = self.context();
        let wanted = self.requested_name().filter(|name| context.find_cpu(name).is_none());
        let requested = || {
            let any_of_task = || context.find_remote(&wanted?.task_name());
            let is_soft = context.places_softly.load(Ordering::Relaxed)
                && wanted.is_some_and(|name| context.find_cpu(&name.task_name()).is_none());
            context.find_remote(wanted?).or_else(|| is_soft.then(any_of_task)?)
        };
        let remote = match self.pinning_resource().map(|resource| resource.home()) {
            Some(home) if home.kind() != c"COMPOSITE" => home.is_remote().then(|| home.clone()),
            _ => requested(),
        };
        remote.map_or_else(|| Ok(self.place()?.of(context).location.clone()), Ok)
    }
}
