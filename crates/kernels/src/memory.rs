//! Aligned buffers, per-thread scratch space, and pointers that tasks share.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::cell::Cell;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::sync::OnceLock;

use crate::heap::{Sandbox, stock};

/// Scratch buffers above this many values are freed after use.
const MAX_KEPT_SCRATCH: usize = 4 << 20;
const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

/// The system, or the thread's sandbox, has refused memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory {
    /// The size asked for, or `usize::MAX` if it overflowed.
    pub bytes: usize,
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "out of memory for {} bytes", self.bytes)?;
        Sandbox::current().map_or(Ok(()), |sandbox| {
            let (used, budget) = (sandbox.used(), sandbox.budget());
            write!(formatter, ": the model holds {used} of the {budget} in its memory budget")
        })
    }
}

impl std::error::Error for OutOfMemory {}

/// The product of `sizes`, or `usize::MAX`, which no slice or allocation can match.
pub(crate) fn product<const N: usize>(sizes: [usize; N]) -> usize {
    sizes.into_iter().fold(1, usize::saturating_mul)
}

/// Panics unless a slice of `len` values contains a matrix with this shape and these strides.
#[inline]
#[track_caller]
pub(crate) fn assert_holds(len: usize, shape: [usize; 2], strides: [usize; 2]) {
    let last = |axis: usize| (shape[axis] - 1).saturating_mul(strides[axis]);
    assert!(
        shape.contains(&0) || last(0).saturating_add(last(1)) < len,
        "a slice of {len} values is too short for shape {shape:?} with strides {strides:?}"
    );
}

/// Values that start at a cache line, or at a huge page if they fill one, and are zero at first.
pub(crate) struct Buffer {
    allocation: NonNull<u8>,
    layout: Layout,
    /// Bytes from the allocation to the first value.
    offset: usize,
    len: usize,
}

// SAFETY: A buffer owns its values, as a `Vec` does.
unsafe impl Send for Buffer {}
// SAFETY: A shared buffer gives only shared access.
unsafe impl Sync for Buffer {}

impl Buffer {
    pub fn zeroed(len: usize) -> Result<Buffer, OutOfMemory> {
        let bytes = len.saturating_mul(size_of::<f32>());
        // Aligning by hand lets the allocator hand out fresh zero pages without writing to them.
        let alignment = if bytes >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE };
        let layout = Layout::array::<u8>(bytes.saturating_add(alignment))
            .ok()
            .filter(|layout| Sandbox::admits(layout.size()))
            .ok_or(OutOfMemory { bytes })?;
        // SAFETY: The layout's size is not zero.
        let allocation =
            NonNull::new(unsafe { alloc_zeroed(layout) }).ok_or(OutOfMemory { bytes })?;
        let mut buffer =
            Buffer { allocation, layout, offset: allocation.align_offset(alignment), len };
        prefer_huge_pages(&mut buffer);
        Ok(buffer)
    }

    /// A buffer that the caller fills at once.
    pub fn to_fill(len: usize) -> Result<Buffer, OutOfMemory> {
        let mut buffer = Buffer::zeroed(len)?;
        prefault(&mut buffer);
        Ok(buffer)
    }

    fn values(&self) -> NonNull<[f32]> {
        // SAFETY: The allocation has room to spare for the offset.
        NonNull::slice_from_raw_parts(unsafe { self.allocation.add(self.offset) }.cast(), self.len)
    }
}

/// Asks for huge pages behind a large, fresh buffer. They spare page faults when weights are
/// packed, and address translations when they stream.
pub fn prefer_huge_pages<T>(values: &mut [T]) {
    advise(values, Advice::HugePages);
}

/// Maps the pages behind fresh values that are about to be written. One call for them all takes
/// half as long as a fault for each.
pub fn prefault<T>(values: &mut [T]) {
    advise(values, Advice::Populate);
}

enum Advice {
    HugePages,
    Populate,
}

/// Advice that the system refuses costs only time.
#[cfg(target_os = "linux")]
#[inline]
fn advise<T>(values: &mut [T], advice: Advice) {
    // Each unit is a whole number of pages on any CPU.
    let (unit, advice) = match advice {
        Advice::HugePages => (HUGE_PAGE, libc::MADV_HUGEPAGE),
        Advice::Populate => (64 << 10, libc::MADV_POPULATE_WRITE),
    };
    let (start, bytes) = (values.as_mut_ptr().cast::<u8>(), size_of_val(values));
    let skipped = start.align_offset(unit);
    let whole = bytes.saturating_sub(skipped) / unit * unit;
    // The call may wait for a lock, and the blocks of a stock are not fresh.
    if whole > 0 && !stock::is_active() {
        // SAFETY: The range is inside `values`, and the advice does not change its contents.
        unsafe { libc::madvise(start.add(skipped).cast(), whole, advice) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise<T>(_: &mut [T], _: Advice) {}

impl Deref for Buffer {
    type Target = [f32];
    fn deref(&self) -> &[f32] {
        // SAFETY: The values are aligned, initialized and owned by `self`.
        unsafe { self.values().as_ref() }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        // SAFETY: The values are aligned, initialized and owned by `self`.
        unsafe { self.values().as_mut() }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: This is the pointer and the layout of the allocation.
        unsafe { dealloc(self.allocation.as_ptr(), self.layout) }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "[f32; {}]", self.len)
    }
}

/// Lends `len` stale values that the thread, or its stock, keeps between calls. Calls may nest.
pub(crate) fn with_scratch<R>(
    len: usize,
    work: impl FnOnce(&mut [f32]) -> Result<R, OutOfMemory>,
) -> Result<R, OutOfMemory> {
    let mut kept = None;
    edit_spare_scratch(|spare| kept = spare.pop().filter(|buffer| buffer.len >= len));
    let mut buffer = kept.map_or_else(|| Buffer::zeroed(len), Ok)?;
    let result = work(&mut buffer[..len]);
    let mut kept = Some(buffer).filter(|buffer| buffer.len <= MAX_KEPT_SCRATCH);
    edit_spare_scratch(|spare| spare.extend(kept.take()));
    result
}

fn edit_spare_scratch(mut edit: impl FnMut(&mut Vec<Buffer>)) {
    thread_local!(static SPARE: Cell<Vec<Buffer>> = const { Cell::new(Vec::new()) });
    let mut edit = |cell: &Cell<Vec<Buffer>>| {
        let mut spare = cell.take();
        edit(&mut spare);
        cell.set(spare);
    };
    if stock::with_active_scratch(&mut edit).is_none() {
        // A host may call us while its thread's locals are being destroyed.
        let _ = SPARE.try_with(edit);
    }
}

/// Keeps the first failure among the tasks of a job.
#[derive(Default)]
pub(crate) struct FirstFailure(OnceLock<OutOfMemory>);

impl FirstFailure {
    pub fn note(&self, result: Result<(), OutOfMemory>) {
        if let Err(failure) = result {
            self.0.get_or_init(|| failure);
        }
    }

    pub fn into_result(self) -> Result<(), OutOfMemory> {
        self.0.into_inner().map_or(Ok(()), Err)
    }
}

/// The start of an output that several tasks write, each to its own part.
pub(crate) struct Shared<T>(pub *mut T);

// SAFETY: The pointer only lets a thread reach values, and those may be sent to it.
unsafe impl<T: Send> Sync for Shared<T> {}

impl<T> Shared<T> {
    /// A closure that named the field would capture the bare pointer, which is not `Sync`.
    pub fn get(&self) -> *mut T {
        self.0
    }
}
