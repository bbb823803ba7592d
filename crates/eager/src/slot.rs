//! A tensor that may not have been computed yet. Reading one that is there takes no lock.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use weir_core::{Result, Tensor, bail};
use weir_kernels::fork;
use weir_op::Monitor;

use crate::RemoteTensor;
use crate::executor::check_generation;

pub struct Slot {
    state: State,
    /// Few slots have any.
    copies: OnceLock<Box<Copies>>,
}

#[derive(Default)]
struct Copies {
    /// Stands in for elements that others shared when the host asked for their address.
    for_host: OnceLock<Tensor>,
    remote: Mutex<Vec<Arc<dyn RemoteTensor>>>,
}

enum State {
    Ready(Tensor),
    Promised(Box<Promise>),
    Taken,
}

struct Promise {
    outcome: OnceLock<Result<Tensor>>,
    kept: Monitor<()>,
    /// The executor that will keep it exists only in this fork generation.
    generation: u64,
}

impl Slot {
    #[inline]
    pub fn ready(tensor: Tensor) -> Self {
        Self { state: State::Ready(tensor), copies: OnceLock::new() }
    }

    pub fn pending() -> Self {
        let promise = Promise {
            outcome: OnceLock::new(),
            kept: Monitor::default(),
            generation: fork::generation(),
        };
        Self { state: State::Promised(Box::new(promise)), copies: OnceLock::new() }
    }

    /// Only the first outcome counts.
    pub fn fill(&self, outcome: Result<Tensor>) {
        if let State::Promised(promise) = &self.state {
            let _refused = promise.outcome.set(outcome);
            promise.kept.update(|()| {});
        }
    }

    /// The tensor that it was made with, unless there are copies of that.
    #[inline]
    pub fn unchanged(&self) -> Option<&Tensor> {
        let State::Ready(tensor) = &self.state else { return None };
        self.copies.get().is_none().then_some(tensor)
    }

    /// Waits for the tensor until `may_wait` fails.
    #[inline]
    pub fn get(&self, may_wait: impl Fn() -> Result<()>) -> Result<&Tensor> {
        match (self.hosts_copy(), &self.state) {
            (Some(copy), _) => Ok(copy),
            (None, State::Ready(tensor)) => Ok(tensor),
            (None, State::Promised(promise)) => promise.wait(&may_wait),
            (None, State::Taken) => bail!(Internal, "a handle was read after its last use"),
        }
    }

    /// The tensor, with plain elements at an address that the host may use while the slot lasts.
    pub fn shared_with_host(&self) -> Result<&Tensor> {
        let tensor = self.get(|| Ok(()))?;
        if !tensor.dtype().is_plain() || tensor.expose_in_place() {
            return Ok(tensor);
        }
        let mut copy = tensor.copy()?;
        copy.expose()?;
        Ok(self.copies.get_or_init(Box::default).for_host.get_or_init(|| copy))
    }

    pub fn remote_copies(&self) -> &Mutex<Vec<Arc<dyn RemoteTensor>>> {
        &self.copies.get_or_init(Box::default).remote
    }

    #[inline]
    fn hosts_copy(&self) -> Option<&Tensor> {
        self.copies.get()?.for_host.get()
    }

    /// The tensor, if it is there. The host has let the slot go, and with it the address.
    #[inline]
    pub fn take(&mut self) -> Option<Tensor> {
        if self.unchanged().is_none() {
            self.settle()?;
        }
        let State::Ready(tensor) = &mut self.state else { return None };
        tensor.reclaim();
        match std::mem::replace(&mut self.state, State::Taken) {
            State::Ready(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// Makes it as if it had been made with the tensor that it has by now.
    fn settle(&mut self) -> Option<()> {
        let tensor = match (self.hosts_copy(), &self.state) {
            (Some(tensor), _) | (None, State::Ready(tensor)) => tensor,
            (None, State::Promised(promise)) => promise.outcome.get()?.as_ref().ok()?,
            (None, State::Taken) => return None,
        };
        *self = Self::ready(tensor.clone());
        Some(())
    }
}

impl Promise {
    fn wait(&self, may_wait: &dyn Fn() -> Result<()>) -> Result<&Tensor> {
        let may_wait = || check_generation(self.generation).and_then(|()| may_wait());
        self.kept.wait(may_wait, |()| self.outcome.get())?.as_ref().map_err(Clone::clone)
    }
}
