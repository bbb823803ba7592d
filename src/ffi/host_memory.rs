//! A buffer that the host lent us, and when its deallocator may run.
//!
//! Deallocators call into Go, Node.js or Python. They must run on a thread of the host's, with none
//! of our locks held. So a buffer that a call drops waits for the end of that call, and one that a
//! thread of ours drops waits for the end of anyone's.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{ptr, slice};

use parking_lot::Mutex;
use weir_core::{Result, ensure};
use weir_kernels::fork::Shield;

type Deallocator = unsafe extern "C" fn(data: *mut c_void, len: usize, arg: *mut c_void);

pub struct HostMemory(Loan);

#[derive(Clone, Copy)]
struct Loan {
    data: *mut c_void,
    len: usize,
    deallocator: Option<Deallocator>,
    arg: *mut c_void,
}

// SAFETY: The API lets any thread of the host's read a tensor and delete it.
unsafe impl Send for Loan {}
// SAFETY: We only read the bytes.
unsafe impl Sync for Loan {}

static WAITING: Mutex<Vec<Loan>> = Mutex::new(Vec::new());
static ANY_WAITING: AtomicBool = AtomicBool::new(false);
thread_local! {
    static MAY_CALL_HOST: Cell<bool> = const { Cell::new(false) };
    /// What the innermost call on this thread has dropped, or null outside any.
    static DROPPED: Cell<*const RefCell<Vec<Loan>>> = const { Cell::new(ptr::null()) };
}

impl HostMemory {
    /// A failure gives the buffer back.
    ///
    /// # Safety
    /// `data` is null or has `len` bytes, if anything can have that many. They last until
    /// `deallocator` is called.
    pub unsafe fn new(
        data: *mut c_void,
        len: usize,
        deallocator: Option<Deallocator>,
        arg: *mut c_void,
    ) -> Result<Self> {
        let memory = Self(Loan { data, len, deallocator, arg });
        ensure!(isize::try_from(len).is_ok(), "data cannot have length {len}");
        Ok(memory)
    }

    /// Runs `work`, which holds no lock, and lets the buffers that it drops go back at once.
    #[inline]
    pub fn releasing<T>(work: impl FnOnce() -> T) -> T {
        struct Restore(bool);
        impl Drop for Restore {
            fn drop(&mut self) {
                MAY_CALL_HOST.set(self.0);
            }
        }
        let _restore = Restore(MAY_CALL_HOST.replace(true));
        work()
    }

    /// Runs the body of a call, and then gives back the buffers that wait.
    #[inline]
    pub fn releasing_after<T>(body: impl FnOnce() -> T) -> T {
        struct Restore(*const RefCell<Vec<Loan>>);
        impl Drop for Restore {
            #[inline]
            fn drop(&mut self) {
                DROPPED.set(self.0);
            }
        }
        let dropped = RefCell::new(Vec::new());
        let value = {
            let _restore = Restore(DROPPED.replace(&dropped));
            body()
        };
        if !dropped.borrow().is_empty() || ANY_WAITING.load(Relaxed) {
            Self::release(dropped.into_inner());
        }
        value
    }

    #[cold]
    fn release(mut loans: Vec<Loan>) {
        if ANY_WAITING.load(Relaxed) {
            let _shield = Shield::enter();
            let mut waiting = WAITING.lock();
            ANY_WAITING.store(false, Relaxed);
            loans.append(&mut waiting);
        }
        loans.into_iter().for_each(Loan::give_back);
    }
}

impl Loan {
    fn give_back(self) {
        if let Some(deallocator) = self.deallocator {
            // The deallocator may call us, and that call may lock.
            let before = MAY_CALL_HOST.replace(false);
            // SAFETY: These are the host's own arguments, and `HostMemory` is dropped only once.
            unsafe { deallocator(self.data, self.len, self.arg) };
            MAY_CALL_HOST.set(before);
        }
    }
}

impl AsRef<[u8]> for HostMemory {
    fn as_ref(&self) -> &[u8] {
        if self.0.data.is_null() {
            return &[];
        }
        // SAFETY: The caller of `new` promised these bytes until we give them back.
        unsafe { slice::from_raw_parts(self.0.data.cast(), self.0.len) }
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        if MAY_CALL_HOST.get() {
            return self.0.give_back();
        }
        // SAFETY: `releasing_after` keeps the list on its stack for as long as it is set.
        if let Some(dropped) = unsafe { DROPPED.get().as_ref() } {
            return dropped.borrow_mut().push(self.0);
        }
        let _shield = Shield::enter();
        let mut waiting = WAITING.lock();
        waiting.push(self.0);
        ANY_WAITING.store(true, Relaxed);
    }
}
