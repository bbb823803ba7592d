//! Ends every slice of `f32` at an unreadable page, so that a kernel that overruns one crashes.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

/// A multiple of every page size in use.
const PAGE: usize = 64 << 10;

struct GuardPages;

#[global_allocator]
static ALLOCATOR: GuardPages = GuardPages;

/// The bytes mapped before the guard page, if this allocation gets one.
fn guarded_size(layout: Layout) -> Option<usize> {
    (layout.align() == align_of::<f32>()).then(|| layout.size().next_multiple_of(PAGE))
}

// SAFETY: A guarded block has a mapping of its own, and the others belong to the system allocator.
unsafe impl GlobalAlloc for GuardPages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The block lies in the accessible part of a fresh mapping.
        unsafe {
            let Some(size) = guarded_size(layout) else { return System.alloc(layout) };
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let start = libc::mmap(null_mut(), size + PAGE, libc::PROT_NONE, flags, -1, 0);
            if start == libc::MAP_FAILED
                || libc::mprotect(start, size, libc::PROT_READ | libc::PROT_WRITE) != 0
            {
                return null_mut();
            }
            start.cast::<u8>().add(size - layout.size())
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: This undoes what `alloc` did for the same layout.
        unsafe {
            match guarded_size(layout) {
                Some(size) => _ = libc::munmap(block.sub(size - layout.size()).cast(), size + PAGE),
                None => System.dealloc(block, layout),
            }
        }
    }
}
