//! What a running kernel can use.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use once_cell::sync::Lazy;
use weir_core::{Arena, DType, DeviceName, Element, Result, Tensor, bail};
use weir_kernels::Pool;

use crate::rendezvous::Rendezvous;
use crate::{Device, Interruptions, Resources, Task};

pub struct Context<'a> {
    pub task: &'a Task,
    /// Where the run takes place. A node that asks for another device runs there.
    pub device: &'a Device,
    /// The task's.
    pub pool: &'a Pool,
    /// The device's.
    pub resources: &'a Resources,
    pub interruptions: Interruptions<'a>,
    /// The task's, except in [`Self::for_one_plan`].
    pub has_many_plans: bool,
    /// That of the step, if the run is a part of one.
    pub rendezvous: Option<&'a dyn Rendezvous>,
    arena: RefCell<&'a mut Arena>,
    step_id: Cell<i64>,
    flops: Cell<usize>,
    label: Cell<Option<&'static str>>,
}

impl<'a> Context<'a> {
    #[inline]
    pub fn new(
        task: &'a Task,
        device: &'a Device,
        interruptions: Interruptions<'a>,
        arena: &'a mut Arena,
    ) -> Self {
        let (pool, resources) = (&*task.pool, &*device.resources);
        let (has_many_plans, arena) = (task.has_many_plans, RefCell::new(arena));
        Self {
            task,
            device,
            pool,
            resources,
            interruptions,
            has_many_plans,
            rendezvous: None,
            arena,
            step_id: Cell::new(0),
            flops: Cell::new(0),
            label: Cell::new(None),
        }
    }

    /// A context on one thread and outside any run, for kernels that use no state.
    pub fn detached(arena: &'a mut Arena) -> Self {
        static NOWHERE: Lazy<(Task, Arc<Device>)> = Lazy::new(|| {
            let device = Device::new(DeviceName::local_cpu(0), Arc::default());
            (Task::new(Arc::new(Pool::single()), device.clone()), device)
        });
        Self::new(&NOWHERE.0, &NOWHERE.1, Interruptions::default(), arena)
    }

    /// Runs `work` in this context, but on another of the task's devices.
    pub fn on<R>(&self, device: &Device, work: impl FnOnce(&Context<'_>) -> R) -> R {
        let (arena, has_many_plans) = (&mut self.arena.borrow_mut(), self.has_many_plans);
        work(&Context {
            has_many_plans,
            rendezvous: self.rendezvous,
            ..Context::new(self.task, device, self.interruptions, arena)
        })
    }

    /// Runs `work` in this context, for kernels that share their state with no others.
    pub fn for_one_plan<R>(&self, work: impl FnOnce(&Context<'_>) -> R) -> R {
        let (arena, has_many_plans) = (&mut self.arena.borrow_mut(), false);
        let context = Context::new(self.task, self.device, self.interruptions, arena);
        work(&Context { has_many_plans, rendezvous: self.rendezvous, ..context })
    }

    /// Gives `work` the rendezvous of the step, or else that of the task.
    pub fn meet<R>(&self, work: impl FnOnce(&dyn Rendezvous) -> R) -> R {
        match self.rendezvous {
            Some(rendezvous) => work(rendezvous),
            None => work(&*self.task.rendezvous()),
        }
    }

    /// Tells this run from others. The parts of a cluster's step have the same number.
    pub fn step_id(&self) -> i64 {
        static NEXT: AtomicI64 = AtomicI64::new(1);
        if self.step_id.get() == 0 {
            let shared = self.rendezvous.map(|step| step.step_id()).filter(|&id| id != 0);
            self.step_id.set(shared.unwrap_or_else(|| NEXT.fetch_add(1, Ordering::Relaxed)));
        }
        self.step_id.get()
    }

    /// Whether a kernel may go on waiting. See [`crate::Monitor::wait`].
    pub fn may_wait(&self) -> Result<()> {
        if self.task.is_ending() {
            bail!(Cancelled, "the context was deleted while the op waited");
        }
        self.interruptions.check()
    }

    /// Notes for a trace that the step computes `sums` sums of `terms` products each.
    #[inline]
    pub fn count_products(&self, sums: usize, terms: usize) {
        let more = sums.saturating_mul(terms).saturating_mul(2);
        self.flops.update(|flops| flops.saturating_add(more));
    }

    /// The multiplications and additions that have been noted since the last call.
    pub fn take_flops(&self) -> usize {
        self.flops.take()
    }

    /// Has a trace call the step `label`, for a kernel that decides in the run how to do its work.
    pub fn relabel(&self, label: &'static str) {
        self.label.set(Some(label));
    }

    /// The label that has been given since the last call.
    pub fn take_label(&self) -> Option<&'static str> {
        self.label.take()
    }

    /// A tensor to fill. Plain elements hold stale values, so every one must be written.
    #[inline]
    pub fn allocate(&self, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        self.arena.borrow_mut().allocate(dtype, dims)
    }

    pub fn zeros(&self, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        let mut tensor = self.allocate(dtype, dims)?;
        if dtype.is_plain() {
            tensor.bytes_mut()?.fill(0);
        }
        Ok(tensor)
    }

    pub fn scalar<T: Element>(&self, element: T) -> Result<Tensor> {
        let mut tensor = self.allocate(T::DTYPE, &[])?;
        tensor.elements_mut()?[0] = element;
        Ok(tensor)
    }

    /// `tensor` if nothing else can see it, and otherwise a copy.
    #[inline]
    pub fn writable(&self, tensor: Tensor) -> Result<Tensor> {
        if tensor.is_writable() {
            return Ok(tensor);
        }
        let mut copy = self.allocate(tensor.dtype(), tensor.dims())?;
        copy.copy_from(&tensor)?;
        Ok(copy)
    }

    /// Offers the memory of a temporary, or of an input that was taken, to later steps.
    #[inline]
    pub fn recycle(&self, tensor: Tensor) {
        self.arena.borrow_mut().recycle(tensor);
    }
}
