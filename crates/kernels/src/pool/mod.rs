//! The thread pool.

mod crew;
mod spin;

use std::cell::Cell;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::fork;
use crate::heap::Sandbox;
use crate::memory::Shared;
use crew::Crew;
use spin::spin_until;

/// The least work, in cycles, that repays handing it to another core with its data.
const MIN_TASK_CYCLES: usize = 6_000;
/// Jobs get a second task per thread at this many cycles, so that a slow thread can shed work.
const SPARE_TASK_CYCLES: usize = 400_000;
const MAX_TASKS_PER_THREAD: usize = 4;
const MAX_THREADS: usize = 1024;

thread_local!(static IN_TASK: Cell<bool> = const { Cell::new(false) });

/// The number of cores that this process may use, given its affinity and its cgroup's quota.
pub fn available_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Threads that share the tasks of a job with the caller.
///
/// They start on first need and end when the pool is dropped. They serve one job at a time: any
/// other caller works through its own tasks until they are free, and a nested job stays on its
/// thread. Workers run in [`FloatMode`](crate::FloatMode), and callers should too.
#[derive(Debug)]
pub struct Pool {
    threads: usize,
    crew: AtomicPtr<Crew>,
}

impl Pool {
    /// A pool of `threads` threads, the caller among them. Zero counts as one.
    pub fn new(threads: usize) -> Pool {
        Pool { threads: threads.clamp(1, MAX_THREADS), crew: AtomicPtr::new(null_mut()) }
    }

    /// A pool that runs everything on the caller. It costs nothing to make.
    pub const fn single() -> Pool {
        Pool { threads: 1, crew: AtomicPtr::new(null_mut()) }
    }

    /// The most threads that work on one job.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Calls `task` once with each of `0..tasks`, and returns when all are done.
    ///
    /// Thread `i` starts on the `i`-th part of the range. Tasks must not wait for each other.
    /// A panic in a task is resumed on the caller.
    pub fn run(&self, tasks: usize, task: impl Fn(usize) + Sync) {
        self.run_dyn(tasks, &task);
    }

    /// Splits `out` into runs of whole rows and calls `work(first_row, run)` on each.
    ///
    /// `row_cost` is roughly the cycles that one row takes. Small jobs stay on the caller.
    /// The last row may be short.
    pub fn for_rows<T: Send>(
        &self,
        out: &mut [T],
        row_len: usize,
        row_cost: usize,
        work: impl Fn(usize, &mut [T]) + Sync,
    ) {
        if out.is_empty() {
            return;
        }
        let (len, start) = (out.len(), Shared(out.as_mut_ptr()));
        self.for_ranges(len.div_ceil(row_len), row_cost, |rows| {
            let (from, to) = (rows.start * row_len, len.min(rows.end.saturating_mul(row_len)));
            // SAFETY: The ranges are disjoint and inside `out`, which is borrowed until all end.
            let run = unsafe { std::slice::from_raw_parts_mut(start.get().add(from), to - from) };
            work(rows.start, run);
        });
    }

    /// Splits `0..count` into ranges and calls `work` on each. An item takes about `cost` cycles.
    pub fn for_ranges(&self, count: usize, cost: usize, work: impl Fn(Range<usize>) + Sync) {
        let tasks = self.tasks_for(count.saturating_mul(cost)).min(count);
        self.run_dyn(tasks, &|task| work(share(count, tasks, task)));
    }

    /// The number of tasks that a job of this many cycles is best split into.
    pub(crate) fn tasks_for(&self, cycles: usize) -> usize {
        if self.threads == 1 || cycles < 2 * MIN_TASK_CYCLES || IN_TASK.get() {
            return 1;
        }
        let per_thread = (cycles / self.threads / SPARE_TASK_CYCLES).clamp(1, MAX_TASKS_PER_THREAD);
        (cycles / MIN_TASK_CYCLES).min(self.threads * per_thread)
    }

    fn run_dyn(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        if tasks <= 1 || self.threads == 1 || IN_TASK.get() {
            return (0..tasks).for_each(task);
        }
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                IN_TASK.set(false);
            }
        }
        // The workers are under this shield.
        let _shield = fork::Shield::enter();
        IN_TASK.set(true);
        let _leave = Leave;
        #[cfg(test)]
        let task = &crate::isa::inherited(task);
        match Sandbox::current() {
            None => self.crew().run(tasks, task),
            Some(sandbox) => self.crew().run(tasks, &|index| {
                let _inside = sandbox.enter();
                task(index);
            }),
        }
    }

    /// The crew of this process. One inherited through a fork is leaked, since its threads are gone.
    fn crew(&self) -> &Crew {
        loop {
            let current = self.crew.load(Acquire);
            // SAFETY: A published crew is freed only when the pool is dropped.
            match unsafe { current.as_ref() } {
                Some(crew) if crew.generation == fork::generation() => return crew,
                _ => {}
            }
            let fresh = Box::into_raw(Box::new(Crew::new(self.threads)));
            if self.crew.compare_exchange(current, fresh, AcqRel, Acquire).is_err() {
                // SAFETY: `fresh` came from a box, and nobody else has seen it.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let crew = *self.crew.get_mut();
        // SAFETY: The pointer is null or came from a box that only this pool owns.
        unsafe {
            if crew.as_ref().is_some_and(|crew| crew.generation == fork::generation()) {
                drop(Box::from_raw(crew));
            }
        }
    }
}

/// Part `index` of `0..count` cut into `parts` ranges whose lengths differ by at most one.
#[inline]
pub(crate) fn share(count: usize, parts: usize, index: usize) -> Range<usize> {
    let (each, extra) = (count / parts, count % parts);
    let start = index * each + index.min(extra);
    start..start + each + usize::from(index < extra)
}
