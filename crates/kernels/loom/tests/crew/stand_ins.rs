//! What `crew.rs` imports from `std` and from its own crate.

use real::ops::Range;
pub use real::{any, ops, panic, time};

/// With this variable set, the file's fence does nothing.
pub const NO_FENCE: &str = "WEIR_NO_FENCE";

pub mod sync {
    pub use loom::sync::{Arc, Mutex};
    pub use real::sync::{OnceLock, PoisonError};

    pub mod atomic {
        use loom::sync::atomic as model;
        pub use model::{AtomicPtr, AtomicU64, AtomicUsize, Ordering};

        pub fn fence(order: Ordering) {
            if real::env::var_os(crate::NO_FENCE).is_none() {
                model::fence(order);
            }
        }

        #[derive(Default)]
        pub struct AtomicBool(model::AtomicBool);

        impl AtomicBool {
            pub fn new(value: bool) -> Self {
                Self(model::AtomicBool::new(value))
            }

            /// Loom knows `SeqCst` only in fences. The file's loads after such a store are `SeqCst`
            /// too, and so cannot pass it either.
            pub fn store(&self, value: bool, order: Ordering) {
                self.0.store(value, order);
                if order == Ordering::SeqCst {
                    model::fence(order);
                }
            }
        }

        impl real::ops::Deref for AtomicBool {
            type Target = model::AtomicBool;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    }
}

pub mod thread {
    pub use loom::thread::{Builder, JoinHandle, park};

    pub fn sleep(_: real::time::Duration) {
        loom::thread::yield_now();
    }
}

/// A later look that succeeds is only a first one in another schedule.
pub fn spin_until(done: impl Fn() -> bool) -> bool {
    done()
}

pub fn share(count: usize, parts: usize, index: usize) -> Range<usize> {
    count * index / parts..count * (index + 1) / parts
}

thread_local!(pub static IN_TASK: real::cell::Cell<bool> = Default::default());

pub struct FloatMode;

impl FloatMode {
    pub fn enter() -> Self {
        Self
    }
}

pub mod fork {
    pub fn generation() -> u64 {
        0
    }

    pub fn borrow_callers_shield() {}
}
