//! Reuse of tensor memory from one step to the next.

use triomphe::Arc;

use crate::storage::{SMALL_BYTES, Storage};
use crate::{DType, Result, Tensor, element_count};

/// How many buffers of each kind are kept. The longest idle one goes first.
const CAPACITY: usize = 256;
/// A buffer serves requests down to this fraction of its size. Reusing one that is still in
/// cache beats an exact fit, but an output should not pin far more than it needs.
const SLACK: usize = 4;
/// More idle buffers than this are not in cache. A backward pass leaves them, and the next forward
/// pass holds what it takes for long, so an exact fit is best.
const WARM_BUFFERS: usize = 16;

/// Buffers that one run has finished with. They spare `malloc`, page faults and zeroing.
#[derive(Default)]
pub struct Arena {
    small: Vec<Arc<Storage>>,
    /// With their sizes, most recently freed last.
    large: Vec<(usize, Arc<Storage>)>,
}

impl Arena {
    /// Requests up to this many bytes are the cheapest to serve.
    pub const SMALL_BYTES: usize = SMALL_BYTES;

    /// A writable tensor whose plain elements hold stale values.
    #[inline]
    pub fn allocate(&mut self, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        if dims.is_empty() && dtype.is_plain() {
            return Ok(Tensor::over(self.take_small(), dtype, &[], 1));
        }
        self.allocate_any(dtype, dims)
    }

    fn allocate_any(&mut self, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        let len = element_count(dims)?;
        let reused = match len.checked_mul(dtype.width()).filter(|_| dtype.is_plain()) {
            None => None,
            Some(..=Self::SMALL_BYTES) => Some(self.take_small()),
            Some(bytes) => self.take_large(bytes),
        };
        match reused {
            Some(storage) => Ok(Tensor::over(storage, dtype, dims, len)),
            None => Tensor::zeros(dtype, dims).or_else(|_| {
                self.large.clear();
                Tensor::zeros(dtype, dims)
            }),
        }
    }

    #[inline]
    fn take_small(&mut self) -> Arc<Storage> {
        self.small.pop().unwrap_or_else(Storage::small)
    }

    fn take_large(&mut self, bytes: usize) -> Option<Arc<Storage>> {
        let latest =
            |low, high| self.large.iter().rposition(|(size, _)| (low..=high).contains(size));
        let exact = (self.large.len() > WARM_BUFFERS).then(|| latest(bytes, bytes)).flatten();
        if let Some(index) = exact.or_else(|| latest(bytes, bytes.saturating_mul(SLACK))) {
            return Some(self.large.remove(index).1);
        }
        // The new buffer will do this one's work too, so growing shapes leave no trail.
        if let Some(index) = latest(bytes / SLACK, bytes) {
            self.large.remove(index);
        }
        None
    }

    /// Frees the longest idle buffers until the rest hold at most `bytes`.
    #[inline]
    pub fn shrink_to(&mut self, bytes: usize) {
        let mut held: usize = self.large.iter().map(|(size, _)| size).sum();
        while held > bytes {
            held -= self.large.remove(0).0;
        }
    }

    /// Keeps the tensor's buffer if nothing else uses it.
    #[inline]
    pub fn recycle(&mut self, tensor: Tensor) {
        let mut storage = tensor.storage;
        let Some(unique) = Arc::get_mut(&mut storage) else { return };
        unique.forget_derived();
        match unique.reusable_bytes() {
            Some(Self::SMALL_BYTES) if self.small.len() < CAPACITY => self.small.push(storage),
            Some(size) if size > Self::SMALL_BYTES => {
                if self.large.len() == CAPACITY {
                    self.large.remove(0);
                }
                self.large.push((size, storage));
            }
            _ => {}
        }
    }
}
