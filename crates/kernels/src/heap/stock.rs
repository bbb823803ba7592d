//! Lets a job that repeats itself run without the system's allocator, which may lock or fault.
//!
//! While a thread works from a [`Stock`], each block that it frees is kept for its next request of
//! that size. All blocks are the system's, so they may come from anywhere and be freed anywhere.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::metered::Metered;
use crate::memory::Buffer;

/// How many sizes a stock has room for. Blocks of any further size go back to the system.
const BINS: usize = 2048;

/// Spares programs that never make a stock a look at their thread's storage.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);
thread_local!(static ACTIVE: Cell<Option<NonNull<Stock>>> = const { Cell::new(None) });

pub struct Stock {
    /// A hash table with open addressing.
    bins: Box<[Bin]>,
    /// What [`crate::memory::with_scratch`] would otherwise keep with the thread.
    scratch: Cell<Vec<Buffer>>,
    is_sealed: bool,
    system_calls: Cell<usize>,
}

/// Free blocks of one layout. Each starts with the address of the next.
#[derive(Default)]
struct Bin {
    layout: Cell<Option<Layout>>,
    first: Cell<*mut u8>,
    count: Cell<usize>,
    /// The most that it held before the stock was sealed.
    limit: Cell<usize>,
}

// SAFETY: A stock owns its free blocks, and only `lend` shows it to a thread.
unsafe impl Send for Stock {}

impl Default for Stock {
    fn default() -> Self {
        IS_IN_USE.store(true, Relaxed);
        let bins = (0..BINS).map(|_| Bin::default()).collect();
        Self { bins, scratch: Cell::default(), is_sealed: false, system_calls: Cell::new(0) }
    }
}

impl Stock {
    /// Runs `work` with this thread's memory coming from the stock.
    pub fn lend<R>(&mut self, work: impl FnOnce() -> R) -> R {
        struct Restore(Option<NonNull<Stock>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                ACTIVE.set(self.0);
            }
        }
        let _restore = Restore(ACTIVE.replace(Some(NonNull::from_ref(self))));
        work()
    }

    /// How often work has had to allocate from the system, or to free to it.
    pub fn system_calls(&self) -> usize {
        self.system_calls.get()
    }

    /// From now on it holds no more than it has so far, whatever sizes come.
    pub fn seal(&mut self) {
        self.is_sealed = true;
    }

    /// The bin that has this layout, or else the unused one that would get it.
    fn bin(&self, layout: Layout) -> Option<&Bin> {
        let start = (layout.size() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        let mut bins = (0..BINS).map(|step| &self.bins[(start as usize + step) % BINS]);
        bins.find(|bin| bin.layout.get().is_none_or(|own| own == layout))
    }

    pub(super) fn take(&self, layout: Layout) -> Option<*mut u8> {
        let block = self.bin(layout).and_then(Bin::pop);
        self.system_calls.update(|count| count + usize::from(block.is_none()));
        block
    }

    /// Says whether it has taken the block over.
    ///
    /// # Safety
    /// `block` is from [`Metered`], has this padded layout, and is no longer used.
    pub(super) unsafe fn keep(&self, block: *mut u8, layout: Layout) -> bool {
        let has_room = |bin: &&Bin| !self.is_sealed || bin.count.get() < bin.limit.get();
        let Some(bin) = self.bin(layout).filter(has_room) else {
            self.system_calls.update(|count| count + 1);
            return false;
        };
        bin.layout.set(Some(layout));
        // SAFETY: The caller gives up the block, and a padded one has room for an address.
        unsafe { block.cast::<*mut u8>().write_unaligned(bin.first.replace(block)) };
        bin.count.update(|count| count + 1);
        bin.limit.update(|limit| limit.max(bin.count.get()));
        true
    }
}

impl Bin {
    fn pop(&self) -> Option<*mut u8> {
        self.count.set(self.count.get().checked_sub(1)?);
        // SAFETY: The count says that there is a first block, where `keep` wrote an address.
        Some(self.first.replace(unsafe { self.first.get().cast::<*mut u8>().read_unaligned() }))
    }
}

impl Drop for Bin {
    fn drop(&mut self) {
        while let Some((block, layout)) = self.pop().zip(self.layout.get()) {
            // SAFETY: The bin owned the block, which is from `Metered` and has its layout.
            unsafe { Metered.dealloc(block, layout) };
        }
    }
}

/// What `work` makes of the stock that this thread works from, if there is one.
#[inline]
pub(super) fn with_active<R>(work: impl FnOnce(&Stock) -> Option<R>) -> Option<R> {
    if !IS_IN_USE.load(Relaxed) {
        return None;
    }
    // SAFETY: `lend` borrows the stock for as long as it is active, and on this thread.
    work(unsafe { ACTIVE.get()?.as_ref() })
}

/// Whether this thread works from a stock.
#[inline]
pub(crate) fn is_active() -> bool {
    with_active(|_| Some(())).is_some()
}

/// What `work` makes of the scratch buffers of the stock that this thread works from.
pub(crate) fn with_active_scratch<R>(work: impl FnOnce(&Cell<Vec<Buffer>>) -> R) -> Option<R> {
    with_active(|stock| Some(work(&stock.scratch)))
}
