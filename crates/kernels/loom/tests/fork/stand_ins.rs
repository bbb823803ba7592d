//! What the shield imports from `std` and `libc`.

#![expect(non_camel_case_types)]

use real::sync::OnceLock;
pub use real::{cell, marker, time};

pub mod sync {
    pub mod atomic {
        use loom::sync::atomic as model;
        pub use real::sync::atomic::{AtomicBool, AtomicU64, Ordering};

        loom::lazy_static! {
            static ref STATE: model::AtomicUsize = model::AtomicUsize::new(0);
        }

        /// The shield has only one, a static, which loom must make anew for each schedule.
        pub struct AtomicUsize;

        impl AtomicUsize {
            pub const fn new(value: usize) -> Self {
                assert!(value == 0);
                Self
            }
        }

        impl real::ops::Deref for AtomicUsize {
            type Target = model::AtomicUsize;

            fn deref(&self) -> &Self::Target {
                &STATE
            }
        }
    }
}

pub mod thread {
    pub fn sleep(_: real::time::Duration) {
        loom::thread::yield_now();
    }
}

/// Loom's thread-locals lack the methods for cells.
pub struct LocalCell(pub &'static loom::thread::LocalKey<cell::Cell<usize>>);

impl LocalCell {
    pub fn get(&self) -> usize {
        self.0.with(cell::Cell::get)
    }

    pub fn set(&self, value: usize) {
        self.replace(value);
    }

    pub fn replace(&self, value: usize) -> usize {
        self.0.with(|cell| cell.replace(value))
    }
}

macro_rules! thread_local {
    (static $name:ident: $type:ty = const $start:block) => {
        loom::thread_local!(static KEY: $type = $start);
        static $name: crate::LocalCell = crate::LocalCell(&KEY);
    };
}

type Handler = extern "C" fn();

pub static HANDLERS: OnceLock<[Handler; 3]> = OnceLock::new();

pub unsafe fn pthread_atfork(
    before: Option<Handler>,
    parent: Option<Handler>,
    child: Option<Handler>,
) {
    HANDLERS.get_or_init(|| [before, parent, child].map(Option::unwrap));
}

pub type pthread_once_t = ();
pub const PTHREAD_ONCE_INIT: pthread_once_t = ();

pub unsafe fn pthread_once(_: *mut pthread_once_t, work: Handler) {
    work();
}
