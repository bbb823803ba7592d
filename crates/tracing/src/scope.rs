//! The traces and tapes that follow a thread's ops.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use weir_eager::Context;

use crate::{Tape, Tracer};

static OBSERVERS: AtomicUsize = AtomicUsize::new(0);

#[derive(Default)]
struct Scope {
    /// The innermost is last.
    traces: Vec<Weak<Tracer>>,
    tapes: Vec<Weak<Tape>>,
}

thread_local!(static SCOPE: RefCell<Scope> = RefCell::default());

/// Whether any thread has a trace or a tape. If none has, an op need not come to this crate.
#[inline]
pub fn is_observed() -> bool {
    OBSERVERS.load(Relaxed) > 0
}

/// Keeps [`is_observed`] true.
pub struct Observer {
    /// Greater than that of any before it.
    pub number: u64,
}

impl Observer {
    pub fn new() -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        OBSERVERS.fetch_add(1, Relaxed);
        Self { number: COUNT.fetch_add(1, Relaxed) }
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        OBSERVERS.fetch_sub(1, Relaxed);
    }
}

/// A thread that is ending has no scope.
fn with_scope<R: Default>(work: impl FnOnce(&mut Scope) -> R) -> R {
    SCOPE.try_with(|scope| work(&mut scope.borrow_mut())).unwrap_or_default()
}

fn enter<T>(list: &mut Vec<Weak<T>>, item: &Arc<T>) {
    list.retain(|known| known.strong_count() > 0 && known.as_ptr() != Arc::as_ptr(item));
    list.push(Arc::downgrade(item));
}

pub fn enter_trace(tracer: &Arc<Tracer>) {
    with_scope(|scope| enter(&mut scope.traces, tracer));
}

pub fn enter_tape(tape: &Arc<Tape>) {
    with_scope(|scope| enter(&mut scope.tapes, tape));
}

/// The innermost open trace of `context` on this thread.
pub fn trace(context: &Arc<Context>) -> Option<Arc<Tracer>> {
    let traces = with_scope(|scope| Vec::from_iter(scope.traces.iter().filter_map(Weak::upgrade)));
    traces.into_iter().rfind(|tracer| tracer.takes_ops_of(context))
}

/// Those that have ever recorded on this thread, the oldest first.
pub fn tapes() -> Vec<Arc<Tape>> {
    let mut tapes =
        with_scope(|scope| Vec::from_iter(scope.tapes.iter().filter_map(Weak::upgrade)));
    tapes.sort_by_key(|tape| tape.number());
    tapes
}
