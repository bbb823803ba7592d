//! Threads that run the host's code.

use std::ffi::{c_int, c_void};
use std::thread::{self, JoinHandle};

use weir_core::error;

use crate::ffi::{HostData, Out, Required, Text, catch};

/// What C code gets on Linux. Rust's own default is a quarter of it.
const USUAL_STACK_BYTES: usize = 8 << 20;

/// How to start a thread.
#[repr(C)]
pub struct TF_ThreadOptions {
    /// In bytes. 0 is 8 MiB.
    pub stack_size: usize,
    /// It has no effect: the guard is the system's.
    pub guard_size: usize,
    /// It has no effect: the thread may run wherever its maker may.
    pub numa_node: c_int,
}

/// A thread that has not been joined.
pub struct TF_Thread(JoinHandle<()>);

/// Sets both sizes to 0, and the NUMA node to -1.
#[unsafe(no_mangle)]
pub extern "C" fn TF_DefaultThreadOptions(options: Out<TF_ThreadOptions>) {
    catch(None, (), || {
        options.set(TF_ThreadOptions { stack_size: 0, guard_size: 0, numa_node: -1 })
    });
}

/// Calls `work_func` with `param` on a new thread, which it must leave by returning. Returns null
/// if the system refuses. Free the result with TF_JoinThread. The options and the name may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn TF_StartThread(
    options: Option<&TF_ThreadOptions>,
    thread_name: Text,
    work_func: Option<unsafe extern "C" fn(param: *mut c_void)>,
    param: *mut c_void,
) -> Option<Box<TF_Thread>> {
    catch(None, None, || {
        let (work, param) = (work_func.required("work_func")?, HostData::new(param));
        let stack = options.map(|options| options.stack_size).filter(|&bytes| bytes > 0);
        let mut builder = thread::Builder::new().stack_size(stack.unwrap_or(USUAL_STACK_BYTES));
        if let Some(name) = thread_name.get() {
            builder = builder.name(name.to_string_lossy().into());
        }
        // SAFETY: The host gave us this function for its own `param`.
        let thread = builder.spawn(move || unsafe { work(param.get()) });
        let thread = thread.map_err(|cause| error!(ResourceExhausted, "no thread: {cause}"))?;
        Ok(Some(Box::new(TF_Thread(thread))))
    })
}

/// Waits until the thread has ended, and frees it.
#[unsafe(no_mangle)]
pub extern "C" fn TF_JoinThread(thread: Option<Box<TF_Thread>>) {
    catch(None, (), || {
        // C code does not panic, so the result says nothing.
        drop(thread.map(|thread| thread.0.join()));
        Ok(())
    });
}
