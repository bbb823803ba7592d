//! A tensor on a device.

use std::sync::Arc;

use smallvec::SmallVec;
use weir_core::{DType, Dim, Dims, Error, Result, Tensor, bail, ensure, error};
use weir_graph::{Edge, Fact};
use weir_kernels::fork::Shield;

use crate::cluster::{RemoteHandle, RemoteTensor};
use crate::custom::{CustomHandle, CustomTensor};
use crate::device::Location;
use crate::slot::Slot;
use crate::small;

pub type Handles = SmallVec<[Arc<Handle>; 4]>;

/// Dropping one needs no [`Shield`].
pub struct Handle {
    dtype: DType,
    place: Place,
    content: Content,
}

/// The devices that have to do with a handle. By default, all are [`Location::host`].
#[derive(Default)]
pub(crate) struct Place {
    pub location: Option<Arc<Location>>,
    /// Where the function that made it was called, if that is another device.
    pub caller: Option<Arc<Location>>,
    /// For a copy, where the original is. A resource does not move with its handle.
    pub home: Option<Arc<Location>>,
}

impl Place {
    #[inline]
    pub fn at(location: &Arc<Location>) -> Self {
        Self { location: Some(location.clone()), ..Self::default() }
    }

    /// For an output at `location` of an op that was placed at `origin`.
    #[inline]
    pub fn of_call(location: &Arc<Location>, origin: &Arc<Location>) -> Self {
        Self { caller: (!origin.is_at(location)).then(|| origin.clone()), ..Self::at(location) }
    }
}

pub(crate) enum Content {
    Local(Slot),
    /// One handle for each of several devices.
    Packed(Vec<Arc<Handle>>),
    Custom(CustomHandle),
    Remote(Box<RemoteHandle>),
    Symbol(Box<Symbol>),
}

/// A tensor of a function that is being traced. It has no value.
pub struct Symbol {
    /// Tells the trace from every other.
    pub trace: u64,
    pub edge: Edge,
    pub fact: Fact,
}

impl Symbol {
    pub(crate) fn misuse() -> Error {
        error!(InvalidArgument, "a traced tensor has no value, and serves only inside its trace")
    }

    fn dims(&self) -> Result<&[Dim]> {
        let unknown = || error!(FailedPrecondition, "the rank of the traced tensor is not known");
        self.fact.shape.dims().ok_or_else(unknown)
    }
}

impl Handle {
    /// A handle on the first CPU of whichever context uses it.
    #[inline]
    pub fn new(tensor: Tensor) -> Arc<Self> {
        Self::ready(tensor, Place::default())
    }

    #[inline]
    pub(crate) fn ready(tensor: Tensor, place: Place) -> Arc<Self> {
        Self::holding(tensor.dtype(), place, Content::Local(Slot::ready(tensor)))
    }

    pub fn symbolic(symbol: Symbol) -> Arc<Self> {
        Self::holding(symbol.fact.dtype, Place::default(), Content::Symbol(symbol.into()))
    }

    pub(crate) fn pending(dtype: DType, place: Place) -> Arc<Self> {
        Self::holding(dtype, place, Content::Local(Slot::pending()))
    }

    #[inline]
    pub(crate) fn holding(dtype: DType, place: Place, content: Content) -> Arc<Self> {
        Arc::new(Self { dtype, place, content })
    }

    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The device that holds the elements.
    #[inline]
    pub fn location(&self) -> &Arc<Location> {
        self.place.location.as_ref().unwrap_or_else(|| Location::host())
    }

    /// For a copy of a resource's handle, the device of the resource.
    #[inline]
    pub fn home(&self) -> &Arc<Location> {
        self.place.home.as_ref().unwrap_or_else(|| self.location())
    }

    /// The device of the operation that made it.
    pub fn origin(&self) -> &Location {
        self.place.caller.as_ref().unwrap_or_else(|| self.location())
    }

    #[inline]
    pub(crate) fn content(&self) -> &Content {
        &self.content
    }

    #[inline]
    pub(crate) fn is_local(&self) -> bool {
        matches!(self.content, Content::Local(_))
    }

    #[inline]
    pub(crate) fn slot(&self) -> Result<&Slot> {
        match &self.content {
            Content::Local(slot) => Ok(slot),
            Content::Symbol(_) => Err(Symbol::misuse()),
            Content::Remote(_) => {
                bail!(InvalidArgument, "the tensor is in another task, on {}", self.location().name)
            }
            _ => {
                bail!(InvalidArgument, "the handle on {} holds no one tensor", self.location().name)
            }
        }
    }

    pub fn symbol(&self) -> Option<&Symbol> {
        if let Content::Symbol(symbol) = &self.content { Some(symbol) } else { None }
    }

    /// The value, if it is on a CPU and needs no waiting for.
    pub fn ready_value(&self) -> Option<&Tensor> {
        let Content::Local(slot) = &self.content else { return None };
        slot.get(|| bail!(Unavailable, "it is pending")).ok()
    }

    /// What a custom device keeps for this handle, if it is on one.
    pub fn custom_tensor(&self) -> Option<&dyn CustomTensor> {
        let Content::Custom(custom) = &self.content else { return None };
        Some(&*custom.tensor)
    }

    /// Waits for the op that makes it, and gives that op's error.
    pub fn wait(&self) -> Result<()> {
        match &self.content {
            Content::Local(_) => self.value().map(drop),
            Content::Remote(remote) => remote.tensor.dims().map(drop),
            _ => Ok(()),
        }
    }

    /// This handle, or a copy on the first CPU if it is on a custom device or in another task.
    pub fn on_cpu(self: &Arc<Self>) -> Result<Arc<Self>> {
        match &self.content {
            Content::Custom(custom) => custom.copy_to_first_cpu(self),
            Content::Remote(remote) => remote.fetch().cloned(),
            _ => Ok(self.clone()),
        }
    }

    /// Gives `work` the copies that other tasks hold of this local tensor. They end with the handle.
    pub fn with_copies<R>(
        &self,
        work: impl FnOnce(&mut Vec<Arc<dyn RemoteTensor>>) -> R,
    ) -> Result<R> {
        Ok(work(&mut self.slot()?.remote_copies().lock()))
    }

    pub fn tensor(&self) -> Result<Tensor> {
        self.value().cloned()
    }

    /// The value, with plain elements at an address that the host may use while the handle lasts.
    pub fn shared_with_host(&self) -> Result<Tensor> {
        self.slot()?.shared_with_host().cloned()
    }

    pub fn rank(&self) -> Result<usize> {
        match &self.content {
            Content::Custom(custom) => custom.tensor.rank(),
            Content::Packed(parts) => parts[0].rank(),
            Content::Local(_) => Ok(self.value()?.rank()),
            Content::Remote(remote) => Ok(remote.tensor.dims()?.len()),
            Content::Symbol(symbol) => Ok(symbol.dims()?.len()),
        }
    }

    pub fn dim(&self, axis: usize) -> Result<usize> {
        let rank = self.rank()?;
        ensure!(axis < rank, "there is no dimension {axis} in a tensor of rank {rank}");
        match &self.content {
            Content::Custom(custom) => custom.tensor.dim(axis),
            Content::Packed(parts) => parts[0].dim(axis),
            Content::Local(_) => Ok(self.value()?.dims()[axis]),
            Content::Remote(remote) => Ok(remote.tensor.dims()?[axis]),
            Content::Symbol(symbol) => symbol.dims()?[axis].ok_or_else(|| {
                error!(FailedPrecondition, "dimension {axis} of the traced tensor is not known")
            }),
        }
    }

    pub fn dims(&self) -> Result<Dims> {
        (0..self.rank()?).map(|axis| self.dim(axis)).collect()
    }

    /// The value, if it was there from the start and is not worth overwriting.
    #[inline(always)]
    pub(crate) fn small_value(&self) -> Option<&Tensor> {
        let Content::Local(slot) = &self.content else { return None };
        slot.unchanged().filter(|tensor| small::is_small(tensor))
    }

    /// The value for a kernel to overwrite, if this is the last reference to it.
    #[inline]
    pub(crate) fn take_if_last(self: &mut Arc<Self>) -> Option<Tensor> {
        // Reading the count is far cheaper than the exclusive check.
        if Arc::strong_count(self) == 1 { Arc::get_mut(self)?.take() } else { None }
    }

    fn value(&self) -> Result<&Tensor> {
        self.slot()?.get(|| Ok(()))
    }

    #[inline]
    pub(crate) fn has_default_place(&self) -> bool {
        self.place.location.is_none()
    }

    #[inline]
    pub(crate) fn refill(&mut self, tensor: Tensor) {
        if let Content::Local(slot) = &mut self.content {
            self.dtype = tensor.dtype();
            *slot = Slot::ready(tensor);
        }
    }

    #[inline]
    pub(crate) fn take(&mut self) -> Option<Tensor> {
        let Content::Local(slot) = &mut self.content else { return None };
        slot.take()
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        if self.small_value().is_some() {
            return small::recycle(|| self.take());
        }
        // A device's memory, a resource and a custom device all have locks.
        let _shield = Shield::enter();
        if let Some(tensor) = self.take() {
            self.location().recycle(tensor);
        }
        // Drops the content now, while the shield is still up.
        self.content = Content::Packed(Vec::new());
    }
}
