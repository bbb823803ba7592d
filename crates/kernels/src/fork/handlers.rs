//! What the C library calls around a `fork`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::{DEPTH, FORKING, GENERATION, STATE, release, wait_until};

#[inline]
pub fn register_handlers() {
    static REGISTERED: AtomicBool = AtomicBool::new(false);
    static mut ONCE: libc::pthread_once_t = libc::PTHREAD_ONCE_INIT;
    extern "C" fn register() {
        // SAFETY: The handlers are plain functions, and the C library drops them on `dlclose`.
        unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
        REGISTERED.store(true, Release);
    }
    if !REGISTERED.load(Acquire) {
        #[cfg(target_vendor = "apple")]
        let register = Some(register as unsafe extern "C" fn());
        // SAFETY: Only `pthread_once` touches `ONCE`. Unlike Rust's `Once`, it survives a fork.
        unsafe { libc::pthread_once(&raw mut ONCE, register) };
    }
}

extern "C" fn before_fork() {
    // Two shielded threads that fork at once must not wait for each other.
    if DEPTH.get() > 0 {
        release();
    }
    wait_until(|| STATE.fetch_or(FORKING, AcqRel) & FORKING == 0);
    wait_until(|| STATE.load(Acquire) == FORKING);
}

extern "C" fn in_parent() {
    STATE.fetch_add(usize::from(DEPTH.get() > 0), Relaxed);
    STATE.fetch_and(!FORKING, Release);
}

extern "C" fn in_child() {
    GENERATION.fetch_add(1, Relaxed);
    STATE.store(usize::from(DEPTH.get() > 0), Release);
}
