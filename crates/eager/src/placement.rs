//! Which CPU runs an operation, and whether its inputs may come from others.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use weir_core::{DType, DeviceName, Result, bail, error, log};

use crate::device::Cpu;
use crate::operation::Request;
use crate::{Context, Handle, Location, Operation};

/// What happens to an input that is on another device than its op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Policy {
    /// It is an error.
    Explicit,
    /// It is copied, with a line in the log.
    Warn,
    #[default]
    Silent,
    /// An int32 tensor is copied, and any other is an error.
    SilentForInt32,
}

/// One of a context's CPUs.
#[derive(Clone)]
pub(crate) enum Placement {
    /// The usual one, named without the cost of a reference count.
    FirstCpu,
    Cpu(Arc<Cpu>),
}

impl Placement {
    #[inline]
    pub fn of<'a>(&'a self, context: &'a Context) -> &'a Cpu {
        match self {
            Self::FirstCpu => context.first_cpu(),
            Self::Cpu(cpu) => cpu,
        }
    }
}

impl Context {
    /// The first CPU that `name` describes. Placed softly, an op may get any of the same task.
    pub(crate) fn select(&self, name: &DeviceName, op: &str, is_soft: bool) -> Result<Arc<Cpu>> {
        let any_of_task = || {
            let is_soft = is_soft || self.places_softly.load(Ordering::Relaxed);
            self.find_cpu(&name.task_name()).filter(|_| is_soft)
        };
        self.find_cpu(name).or_else(any_of_task).ok_or_else(|| {
            let available = self.describe();
            error!(
                InvalidArgument,
                "Could not satisfy device specification '{name}' for {op}. {available}"
            )
        })
    }
}

impl Operation {
    /// An op goes to its resources, wherever it asks to be. A function's nodes go to theirs.
    #[inline]
    pub(crate) fn place(&self) -> Result<Placement> {
        let context = self.context();
        if let Some(home) = self.pinning_resource().map(|resource| resource.home()) {
            if context.first_cpu().is_at(home) {
                return Ok(Placement::FirstCpu);
            }
            if let Some(cpu) = context.cpus.read().iter().find(|cpu| cpu.is_at(home)) {
                return Ok(Placement::Cpu(cpu.clone()));
            }
        }
        match &self.request {
            Request::Any => Ok(Placement::FirstCpu),
            Request::Placed(placement) => Ok(placement.clone()),
            Request::Named(wanted) => {
                context.select(&wanted.name, self.name(), false).map(Placement::Cpu)
            }
        }
    }

    /// The input that decides where it runs, if one does.
    #[inline]
    pub(crate) fn pinning_resource(&self) -> Option<&Arc<Handle>> {
        let resource = self.inputs.iter().find(|input| input.dtype() == DType::Resource);
        resource.filter(|_| !self.is_call())
    }

    /// It is about to run at `here`.
    #[inline]
    pub(crate) fn check_policy(&self, here: &Location) -> Result<()> {
        if self.context().logs_placement.load(Ordering::Relaxed) {
            log::write_requested(format_args!(
                "Executing op {} in device {}",
                self.name(),
                here.name
            ));
        }
        self.check_copies(here)
    }

    #[inline]
    pub(crate) fn check_copies(&self, here: &Location) -> Result<()> {
        let policy = self.context().policy();
        let is_copy = || ["Identity", "IdentityN", "_EagerConst"].contains(&self.name());
        if policy == Policy::Silent || self.is_call() || is_copy() {
            return Ok(());
        }
        for (index, input) in self.inputs.iter().enumerate() {
            let is_exempt = policy == Policy::SilentForInt32 && input.dtype() == DType::I32;
            if is_exempt || here.is_at(input.location()) {
                continue;
            }
            let (op, here, there) = (self.name(), &here.name, &input.location().name);
            let conflict = format!("{op} runs on {here}, but its input #{index} is on {there}");
            match policy {
                Policy::Warn => log::write_requested(format_args!("Copying a tensor: {conflict}")),
                _ => bail!(InvalidArgument, "Tensors on conflicting devices: {conflict}"),
            }
        }
        Ok(())
    }
}
