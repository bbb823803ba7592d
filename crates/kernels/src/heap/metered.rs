//! The system's allocator, with a word behind each block that says which sandbox pays for it. So
//! the block is credited to that one, whoever frees it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

use super::Sandbox;

type Payer = Option<Sandbox>;

pub(super) struct Metered;

#[inline]
fn with_payer(size: usize, align: usize) -> Option<Layout> {
    Layout::from_size_align(size.checked_add(size_of::<Payer>())?, align).ok()
}

/// Has the thread's sandbox pay for `block`, unless that is null.
///
/// # Safety
/// `block` is null, or has room for a payer behind `size` bytes and names none.
#[inline]
unsafe fn charge(block: *mut u8, size: usize) -> *mut u8 {
    if !block.is_null() {
        let payer: Payer = Sandbox::current().inspect(|sandbox| sandbox.charge(size));
        // SAFETY: The caller promises the room.
        unsafe { block.add(size).cast::<Payer>().write_unaligned(payer) };
    }
    block
}

/// # Safety
/// [`charge`] has seen `block` with this `size`. The payer may be dropped only once.
#[inline]
unsafe fn payer_of(block: *mut u8, size: usize) -> Payer {
    // SAFETY: `charge` wrote a payer there.
    unsafe { block.add(size).cast::<Payer>().read_unaligned() }
}

// SAFETY: Each block is the system's, with the layout that `with_payer` makes of the caller's.
unsafe impl GlobalAlloc for Metered {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(whole) = with_payer(layout.size(), layout.align()) else { return null_mut() };
        // SAFETY: The size is not zero, and has room for the payer.
        unsafe { charge(System.alloc(whole), layout.size()) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let Some(whole) = with_payer(layout.size(), layout.align()) else { return null_mut() };
        // SAFETY: The size is not zero, and has room for the payer.
        unsafe { charge(System.alloc_zeroed(whole), layout.size()) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: The caller gives up a block of ours, whose whole layout was valid when it was made.
        unsafe {
            payer_of(block, layout.size()).inspect(|sandbox| sandbox.credit(layout.size()));
            System.dealloc(block, with_payer(layout.size(), layout.align()).unwrap_unchecked());
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(wanted) = with_payer(size, layout.align()) else { return null_mut() };
        // SAFETY: As above. If the block stays as it was, it keeps its payer.
        unsafe {
            let payer = payer_of(block, layout.size());
            let whole = with_payer(layout.size(), layout.align()).unwrap_unchecked();
            let moved = System.realloc(block, whole, wanted.size());
            match moved.is_null() {
                true => std::mem::forget(payer),
                false => drop(payer.inspect(|sandbox| sandbox.credit(layout.size()))),
            }
            charge(moved, size)
        }
    }
}
