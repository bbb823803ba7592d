//! The loops that several families of ops share.

pub mod broadcast;
pub mod cast;
pub mod combine;
pub mod convolution;
pub mod gather;
pub mod gather_nd;
pub mod mirror;
pub mod number;
pub mod philox;
pub mod product;
pub mod reduce;
pub mod resize;
pub mod rows;
pub mod scatter;
pub mod splits;
pub mod strided;
pub mod window;

use parking_lot::Mutex;
use weir_core::Result;
use weir_kernels::Pool;

/// Splits `out` among the threads if that pays, and calls `work(start, chunk)` on each part.
/// `cost` is the work for one element, where a vectorized addition counts as 1.
#[inline]
pub fn for_chunks<T: Send>(
    pool: &Pool,
    out: &mut [T],
    cost: usize,
    work: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    const GRAIN: usize = 64;
    const ADDITIONS_PER_CYCLE: usize = 4;
    if out.len() <= GRAIN || pool.threads() == 1 {
        return work(0, out);
    }
    let cycles = cost.saturating_mul(GRAIN / ADDITIONS_PER_CYCLE);
    pool.for_rows(out, GRAIN, cycles, |first, chunk| work(first * GRAIN, chunk));
}

/// [`Pool::for_rows`] for work that may fail. The error is that of the earliest rows.
pub fn try_for_rows<T: Send>(
    pool: &Pool,
    out: &mut [T],
    row_len: usize,
    row_cycles: usize,
    work: &(impl Fn(usize, &mut [T]) -> Result<()> + Sync),
) -> Result<()> {
    let failures = Mutex::new(Vec::new());
    pool.for_rows(out, row_len, row_cycles, |first, rows| {
        if let Err(error) = work(first, rows) {
            failures.lock().push((first, error));
        }
    });
    let earliest = failures.into_inner().into_iter().min_by_key(|failure| failure.0);
    earliest.map_or(Ok(()), |(_, error)| Err(error))
}
