//! What the threads that work for an untrusted model may use: so much memory, one folder, and
//! so many open files.
//!
//! Every block that such a thread allocates counts. A request that can fail asks first. One that
//! cannot is granted, and the run ends at its next step if that has overdrawn the budget.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::OutOfMemory;
use crate::memory::Buffer;

/// What a thread counts as, so that a budget also bounds their number.
const THREAD_BYTES: usize = 1 << 20;

/// How many threads are in any sandbox. While none is, nobody need look at their thread's storage.
static OCCUPANTS: AtomicUsize = AtomicUsize::new(0);
// The allocator reads it, so it can have no destructor. `Inside` drops the value.
thread_local! {
    static CURRENT: ManuallyDrop<Cell<Option<Sandbox>>> =
        const { ManuallyDrop::new(Cell::new(None)) };
}

#[derive(Clone, Debug)]
pub struct Sandbox(Arc<Allowance>);

#[derive(Debug)]
struct Allowance {
    budget: usize,
    used: AtomicUsize,
    folder: Option<PathBuf>,
    open_files: AtomicUsize,
}

/// Keeps its thread in a sandbox.
#[must_use]
pub struct Inside {
    outer: Option<Sandbox>,
    same_thread: PhantomData<*const ()>,
}

/// Counts as one of a sandbox's open files.
#[derive(Debug)]
pub struct FileTicket(Sandbox);

impl Sandbox {
    /// A quarter of what a process may usually have.
    pub const MAX_OPEN_FILES: usize = 256;

    /// Room for `budget` bytes, and for reading in `folder`, which is an absolute path or a URL.
    pub fn new(budget: usize, folder: Option<&Path>) -> Self {
        let folder = folder.map(Into::into);
        Self(Arc::new(Allowance { budget, used: 0.into(), folder, open_files: 0.into() }))
    }

    /// The one that this thread is in.
    #[inline]
    pub fn current() -> Option<Self> {
        if OCCUPANTS.load(Relaxed) > 0 { Self::look_up() } else { None }
    }

    #[cold]
    fn look_up() -> Option<Self> {
        CURRENT.with(|current| {
            let sandbox = current.take();
            current.set(sandbox.clone());
            sandbox
        })
    }

    pub fn enter(&self) -> Inside {
        OCCUPANTS.fetch_add(1, Relaxed);
        let outer = CURRENT.with(|current| current.replace(Some(self.clone())));
        Inside { outer, same_thread: PhantomData }
    }

    /// Makes `work`, which a new thread is to do, take place in the sandbox of this one.
    pub fn bequeath<R>(work: impl FnOnce() -> R) -> Result<impl FnOnce() -> R, OutOfMemory> {
        let sandbox = Self::current();
        // Its pages are never touched.
        let stack = sandbox.as_ref().map(|_| Buffer::zeroed(THREAD_BYTES / size_of::<f32>()));
        let stack = stack.transpose()?;
        Ok(move || {
            let _held = (stack, sandbox.as_ref().map(Self::enter));
            work()
        })
    }

    /// Whether this thread may allocate so many more bytes. With 0, whether it is within its budget.
    #[inline]
    pub fn admits(bytes: usize) -> bool {
        Self::current()
            .is_none_or(|sandbox| sandbox.used().saturating_add(bytes) <= sandbox.budget())
    }

    pub fn budget(&self) -> usize {
        self.0.budget
    }

    pub fn used(&self) -> usize {
        self.0.used.load(Relaxed)
    }

    pub fn folder(&self) -> Option<&Path> {
        self.0.folder.as_deref()
    }

    /// None, if too many files are open.
    pub fn file_ticket(&self) -> Option<FileTicket> {
        let (before, ticket) = (self.0.open_files.fetch_add(1, Relaxed), FileTicket(self.clone()));
        (before < Self::MAX_OPEN_FILES).then_some(ticket)
    }

    pub(super) fn charge(&self, bytes: usize) {
        self.0.used.fetch_add(bytes, Relaxed);
    }

    pub(super) fn credit(&self, bytes: usize) {
        self.0.used.fetch_sub(bytes, Relaxed);
    }
}

impl Drop for FileTicket {
    fn drop(&mut self) {
        self.0.0.open_files.fetch_sub(1, Relaxed);
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        drop(CURRENT.with(|current| current.replace(self.outer.take())));
        OCCUPANTS.fetch_sub(1, Relaxed);
    }
}
