//! Keeps the library usable in a forked child.
//!
//! A child has only the thread that forked. [`Shield`] makes sure that no other thread held one of
//! our locks at that moment, and [`generation`] tells the owners of threads that theirs are gone.

#[cfg(unix)]
mod handlers;

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

#[cfg(unix)]
use handlers::register_handlers;

static GENERATION: AtomicU64 = AtomicU64::new(0);
/// The number of threads that hold a shield, and the bit [`FORKING`].
static STATE: AtomicUsize = AtomicUsize::new(0);
const FORKING: usize = 1 << (usize::BITS - 1);

thread_local!(static DEPTH: Cell<usize> = const { Cell::new(0) });

/// A number that changes in the child at every fork after the first call.
#[inline]
pub fn generation() -> u64 {
    register_handlers();
    GENERATION.load(Relaxed)
}

/// Makes a `fork` on any other thread wait. Hold one while a lock may be held.
#[must_use]
pub struct Shield {
    same_thread: PhantomData<*const ()>,
}

impl Shield {
    /// Waits for a fork in progress, unless this thread already holds a shield.
    #[inline]
    pub fn enter() -> Shield {
        if DEPTH.replace(DEPTH.get() + 1) == 0 {
            register_handlers();
            hold();
        }
        Shield { same_thread: PhantomData }
    }
}

/// Lets a waiting fork happen. Call it between steps, with no lock held.
///
/// It does nothing while the thread holds a second shield, whose owner may hold locks, or
/// while it shares a job with the workers of a pool.
#[inline]
pub fn pause_if_forking() {
    if STATE.load(Relaxed) & FORKING != 0 && DEPTH.get() == 1 {
        release();
        hold();
    }
}

/// Runs the host's own code, which may wait for anything, without this thread's shields. No lock
/// may be held.
pub fn unshielded<T>(work: impl FnOnce() -> T) -> T {
    /// Takes the shields up again, also if `work` panics.
    struct Restore(usize);
    impl Drop for Restore {
        fn drop(&mut self) {
            if self.0 > 0 {
                hold();
            }
            DEPTH.set(self.0);
        }
    }
    let depth = DEPTH.replace(0);
    if depth > 0 {
        release();
    }
    let _restore = Restore(depth);
    work()
}

impl Drop for Shield {
    #[inline]
    fn drop(&mut self) {
        if DEPTH.replace(DEPTH.get() - 1) == 1 {
            release();
        }
    }
}

/// Marks a thread that works only while another waits for it, and so is under that one's shield.
/// If it waited for a fork, the fork would wait for it in turn.
pub(crate) fn borrow_callers_shield() {
    // Two deep, so that it never pauses a shield that is not its own.
    DEPTH.set(2);
}

#[inline]
fn hold() {
    while STATE.fetch_add(1, Acquire) & FORKING != 0 {
        release();
        wait_until(|| STATE.load(Relaxed) & FORKING == 0);
    }
}

#[inline]
fn release() {
    STATE.fetch_sub(1, Release);
}

/// Polls, because any lock or queue here would itself have to survive the fork.
#[cold]
fn wait_until(done: impl Fn() -> bool) {
    while !done() {
        std::thread::sleep(Duration::from_micros(50));
    }
}

/// Other systems have no `fork`.
#[cfg(not(unix))]
fn register_handlers() {}
