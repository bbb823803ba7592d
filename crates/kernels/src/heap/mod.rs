//! The library's allocator: the system's, behind the calling thread's [`Stock`] and [`Sandbox`].
//! Neither keeps or counts a block unless [`Allocator`] is the global allocator.

mod metered;
mod sandbox;
pub(crate) mod stock;

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;

use metered::Metered;
pub use sandbox::{FileTicket, Inside, Sandbox};
pub use stock::Stock;
use stock::with_active;

pub struct Allocator;

/// Every block has room for an address.
#[inline]
fn padded(layout: Layout) -> Layout {
    Layout::from_size_align(layout.size().max(size_of::<usize>()), layout.align()).unwrap_or(layout)
}

// SAFETY: Each block comes from `Metered` with its padded layout, and has one owner at a time: a
// caller, or the bin of that layout.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let layout = padded(layout);
        // SAFETY: The size is not zero.
        with_active(|stock| stock.take(layout)).unwrap_or_else(|| unsafe { Metered.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let layout = padded(layout);
        // SAFETY: A kept block has `layout.size()` bytes, which is not zero.
        unsafe {
            with_active(|stock| stock.take(layout))
                .inspect(|block| block.write_bytes(0, layout.size()))
                .unwrap_or_else(|| Metered.alloc_zeroed(layout))
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let layout = padded(layout);
        // SAFETY: The caller gives up a block of ours that has this layout.
        unsafe {
            if with_active(|stock| stock.keep(block, layout).then_some(())).is_none() {
                Metered.dealloc(block, layout);
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: The caller promises a block of ours, and a size that suits its alignment.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            if !stock::is_active() {
                return Metered.realloc(block, padded(layout), padded(wanted).size());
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
