//! Collections whose size an input decides. Running out of memory, or of the budget of the thread's
//! sandbox, is an error.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash};

use bytes::Bytes;
use weir_kernels::OutOfMemory;
use weir_proto::Message;

use crate::{Result, Sandbox, bail};

/// Like `vec![value; len]`.
pub fn try_filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut cells = try_reserved(len)?;
    cells.resize(len, value);
    Ok(cells)
}

/// Like `cells.to_vec()`.
pub fn try_copied<T: Clone>(cells: &[T]) -> Result<Vec<T>> {
    let mut copy = try_reserved(cells.len())?;
    copy.extend_from_slice(cells);
    Ok(copy)
}

/// Like `Vec::with_capacity(len)`.
pub fn try_reserved<T>(len: usize) -> Result<Vec<T>> {
    let mut cells = Vec::new();
    attempt(len, size_of::<T>(), || cells.try_reserve_exact(len).ok())?;
    Ok(cells)
}

/// Like `cells.reserve(additional)`.
#[inline]
pub fn try_grow<T>(cells: &mut Vec<T>, additional: usize) -> Result<()> {
    if additional <= cells.capacity() - cells.len() {
        return Ok(());
    }
    let additional = additional.max(cells.len()).max(8);
    attempt(additional, size_of::<T>(), || cells.try_reserve_exact(additional).ok())
}

/// Like `map.reserve(additional)`.
#[inline]
pub fn try_grow_map<K: Eq + Hash, V, S: BuildHasher>(
    map: &mut HashMap<K, V, S>,
    additional: usize,
) -> Result<()> {
    if additional <= map.capacity() - map.len() {
        return Ok(());
    }
    // About half of the new table may stay empty.
    let slots = map.len().saturating_add(additional).saturating_mul(2);
    attempt(slots, size_of::<(K, V)>(), || map.try_reserve(additional).ok())
}

/// `0..len`, sorted by `compare`. Equal positions keep their order.
pub fn try_order(len: usize, compare: impl Fn(usize, usize) -> Ordering) -> Result<Vec<usize>> {
    let mut order: Vec<usize> = try_reserved(len)?;
    order.extend(0..len);
    // A stable sort takes scratch space of up to the same size.
    check_room::<usize>(len)?;
    order.sort_by(|&a, &b| compare(a, b));
    Ok(order)
}

/// Like `pieces.join(separator)`. Copies of a string share its bytes, so a small tensor may hold
/// pieces of any total length.
#[inline]
pub fn try_joined(pieces: &[impl AsRef<[u8]>], separator: &[u8]) -> Result<Bytes> {
    let Some((first, rest)) = pieces.split_first() else { return Ok(Bytes::new()) };
    let lens = rest.iter().map(|piece| separator.len() + piece.as_ref().len());
    let mut joined = try_reserved(lens.fold(first.as_ref().len(), usize::saturating_add))?;
    joined.extend_from_slice(first.as_ref());
    for piece in rest {
        joined.extend_from_slice(separator);
        joined.extend_from_slice(piece.as_ref());
    }
    Ok(joined.into())
}

/// Like `message.encode_to_vec()`.
pub fn try_encoded(message: &impl Message) -> Result<Bytes> {
    let mut encoded = try_reserved(message.encoded_len())?;
    message.encode_raw(&mut encoded);
    Ok(encoded.into())
}

/// Fails unless there is room for `len` values. Call it before code that would abort without them.
pub fn check_room<T>(len: usize) -> Result<()> {
    // The compiler may leave out an allocation that nothing uses.
    try_reserved::<T>(len).map(|room| drop(std::hint::black_box(room)))
}

/// Fails if allocations that could not fail have overdrawn the budget of the thread's sandbox. Work
/// that a model can make go on calls it at each step.
#[inline]
pub fn check_budget() -> Result<()> {
    if let Some(sandbox) = Sandbox::current().filter(|it| it.used() > it.budget()) {
        let budget = sandbox.budget();
        bail!(ResourceExhausted, "the model holds more than its memory budget of {budget} bytes");
    }
    Ok(())
}

/// What `allocate` gives, if there is room for `count` more cells of `width` bytes.
#[inline]
pub(crate) fn attempt<T>(
    count: usize,
    width: usize,
    allocate: impl FnOnce() -> Option<T>,
) -> Result<T> {
    let bytes = count.saturating_mul(width);
    let allocated = Sandbox::admits(bytes).then(allocate).flatten();
    allocated.ok_or_else(|| OutOfMemory { bytes }.into())
}
