//! Lets a job that repeats itself run without the system's allocator, which may lock or fault.
//!
//! While a thread works from a [`Stock`], each block that it frees is kept for its next request of
//! that size. All blocks are the system's, so they may come from anywhere and be freed anywhere.
//! Nothing is kept unless [`Allocator`] is the global allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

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

    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let block = self.bin(layout).and_then(Bin::pop);
        self.system_calls.update(|count| count + usize::from(block.is_none()));
        block
    }

    /// Says whether it has taken the block over.
    ///
    /// # Safety
    /// `block` is the system's, has this padded layout, and is no longer used.
    unsafe fn keep(&self, block: *mut u8, layout: Layout) -> bool {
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
            // SAFETY: The bin owned the block, which is the system's and has its layout.
            unsafe { System.dealloc(block, layout) };
        }
    }
}

/// What `work` makes of the stock that this thread works from, if there is one.
#[inline]
fn with_active<R>(work: impl FnOnce(&Stock) -> Option<R>) -> Option<R> {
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

/// The system's allocator, behind the calling thread's [`Stock`].
pub struct Allocator;

/// Every block has room for an address.
#[inline]
fn padded(layout: Layout) -> Layout {
    Layout::from_size_align(layout.size().max(size_of::<usize>()), layout.align()).unwrap_or(layout)
}

// SAFETY: Each block comes from `System` with its padded layout, and has one owner at a time: a
// caller, or the bin of that layout.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let layout = padded(layout);
        // SAFETY: The size is not zero.
        with_active(|stock| stock.take(layout)).unwrap_or_else(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let layout = padded(layout);
        // SAFETY: A kept block has `layout.size()` bytes, which is not zero.
        unsafe {
            with_active(|stock| stock.take(layout))
                .inspect(|block| block.write_bytes(0, layout.size()))
                .unwrap_or_else(|| System.alloc_zeroed(layout))
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let layout = padded(layout);
        // SAFETY: The caller gives up a block of ours that has this layout.
        unsafe {
            if with_active(|stock| stock.keep(block, layout).then_some(())).is_none() {
                System.dealloc(block, layout);
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: The caller promises a block of ours, and a size that suits its alignment.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            if !is_active() {
                return System.realloc(block, padded(layout), padded(wanted).size());
            }
            let moved = self.alloc(wanted);
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
