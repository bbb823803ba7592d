//! Mutexes, which keep the critical sections of different runs apart.
//!
//! Within a run, the schedule ends one section before it begins the next.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use weir_core::{Object, Opaque, Result, ensure};
use weir_graph::Node;
use weir_op::state::{handle_effects, handle_op, variant};
use weir_op::{Kernel, Monitor, Op, shape};

pub const OPS: &[Op] = &[
    Op::new("MutexV2", shape::scalars, mutex).with_effects_of(handle_effects),
    Op::new("MutexLock", shape::scalars, lock),
    Op::new("ConsumeMutexLock", shape::unknown, consume),
];

/// Whether it is locked.
#[derive(Debug, Default)]
struct Mutex(Monitor<bool>);

impl Opaque for Mutex {}

/// Holds a mutex until it is consumed or dropped, as it is when its run fails.
#[derive(Debug)]
struct Lock {
    mutex: Arc<Mutex>,
    is_held: AtomicBool,
}

impl Opaque for Lock {}

impl Lock {
    fn release(&self) {
        if self.is_held.swap(false, Ordering::Relaxed) {
            self.mutex.0.update(|is_locked| *is_locked = false);
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.release();
    }
}

fn mutex(node: &Node) -> Result<Kernel> {
    handle_op(node, |_| Ok(Mutex::default()))
}

fn lock(_: &Node) -> Result<Kernel> {
    Ok(Kernel::new(|context, inputs| {
        inputs[0].object::<Mutex>()?;
        let mutex = inputs[0].cells::<Object>()?[0].share::<Mutex>()?;
        let acquire = |is_locked: &mut bool| (!std::mem::replace(is_locked, true)).then_some(());
        mutex.0.wait(|| context.may_wait(), acquire)?;
        variant(Lock { mutex, is_held: true.into() })
    }))
}

fn consume(_: &Node) -> Result<Kernel> {
    Ok(Kernel::action(|_, inputs| {
        ensure!(inputs[0].rank() == 0, "a lock must be a scalar, not {:?}", inputs[0].dims());
        inputs[0].object().map(Lock::release)
    }))
}
