//! The workers of a pool, and how a job reaches them.
//!
//! Each thread has a lane: one word that holds a range of unclaimed tasks. A thread takes from the
//! front of its own lane, then from the back of the others. A job ends when its tasks are done, so
//! a worker that never woke up delays nobody. `cargo xtask loom` checks this file.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, fence};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::{IN_TASK, share, spin_until};
use crate::{FloatMode, fork};

/// How many jobs stay off the workers after callers alone were seen to fill the cores.
const CROWDED_JOBS: usize = 8;

pub(super) struct Crew {
    pub generation: u64,
    board: Arc<Board>,
    workers: OnceLock<Vec<JoinHandle<()>>>,
    /// Whether a caller has the workers.
    taken: AtomicBool,
    callers: AtomicUsize,
    crowded_jobs: AtomicUsize,
}

/// What the workers share with the caller.
struct Board {
    lanes: Box<[Lane]>,
    closing: AtomicBool,
}

#[derive(Default)]
#[repr(align(128))]
struct Lane {
    /// The first unclaimed task in the low half, and the end of the range in the high half.
    tasks: AtomicU64,
    job: AtomicPtr<Job<'static>>,
    parked: AtomicBool,
}

struct Job<'a> {
    task: &'a (dyn Fn(usize) + Sync),
    first: usize,
    unfinished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Crew {
    pub fn new(threads: usize) -> Crew {
        let lanes = (0..threads).map(|_| Lane::default()).collect();
        Crew {
            generation: fork::generation(),
            board: Arc::new(Board { lanes, closing: AtomicBool::new(false) }),
            workers: OnceLock::new(),
            taken: AtomicBool::new(false),
            callers: AtomicUsize::new(0),
            crowded_jobs: AtomicUsize::new(0),
        }
    }

    pub fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        let crowded = self.admit_caller();
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            for next in 0..tasks {
                let fits_a_lane = u32::try_from(tasks - next).is_ok();
                if !crowded && fits_a_lane && !self.taken.swap(true, Acquire) {
                    let panic = self.share_out(next..tasks, task);
                    self.taken.store(false, Release);
                    return panic;
                }
                task(next);
            }
            None
        }));
        self.callers.fetch_sub(1, Relaxed);
        if let Some(panic) = outcome.unwrap_or_else(Some) {
            resume_unwind(panic);
        }
    }

    /// Counts a caller in. Says whether workers would only take cores away from callers.
    fn admit_caller(&self) -> bool {
        if self.callers.fetch_add(1, Relaxed) + 1 >= self.board.lanes.len() {
            self.crowded_jobs.store(CROWDED_JOBS, Relaxed);
        }
        self.crowded_jobs.fetch_update(Relaxed, Relaxed, |jobs| jobs.checked_sub(1)).is_ok()
    }

    fn share_out(
        &self,
        tasks: Range<usize>,
        task: &(dyn Fn(usize) + Sync),
    ) -> Option<Box<dyn Any + Send>> {
        let workers = self.workers.get_or_init(|| self.spawn());
        let unfinished = AtomicUsize::new(tasks.len());
        let job = Job { task, first: tasks.start, unfinished, panic: Mutex::new(None) };
        let lanes = &self.board.lanes[..tasks.len().min(workers.len() + 1)];
        for (index, lane) in lanes.iter().enumerate() {
            let part = share(tasks.len(), lanes.len(), index);
            lane.job.store((&raw const job).cast_mut().cast(), Relaxed);
            lane.tasks.store(part.start as u64 | (part.end as u64) << 32, Release);
        }
        // Either a worker sees its tasks before it parks, or we see that it parks.
        fence(SeqCst);
        for (lane, worker) in lanes[1..].iter().zip(workers) {
            if lane.parked.load(Relaxed) {
                worker.thread().unpark();
            }
        }
        self.board.drain(0);
        let done = || job.unfinished.load(Acquire) == 0;
        if !spin_until(done) {
            let start = Instant::now();
            while !done() {
                // Naps in proportion to the wait lose little time and burn little.
                thread::sleep((start.elapsed() / 16).min(Duration::from_millis(1)));
            }
        }
        job.panic.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts as many of the workers as the system allows.
    fn spawn(&self) -> Vec<JoinHandle<()>> {
        let spawn_one = |lane| {
            let board = Arc::clone(&self.board);
            thread::Builder::new().name("weir-worker".into()).spawn(move || board.serve(lane)).ok()
        };
        (1..self.board.lanes.len()).map_while(spawn_one).collect()
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.board.closing.store(true, SeqCst);
        let workers = self.workers.take().unwrap_or_default();
        workers.iter().for_each(|worker| worker.thread().unpark());
        // A worker catches every panic, so joining has nothing to report.
        workers.into_iter().for_each(|worker| drop(worker.join()));
    }
}

impl Board {
    /// The life of a worker.
    fn serve(&self, own: usize) {
        let _mode = FloatMode::enter();
        fork::borrow_callers_shield();
        IN_TASK.set(true);
        let lane = &self.lanes[own];
        let called = || !unpack(lane.tasks.load(SeqCst)).is_empty() || self.closing.load(SeqCst);
        while !self.closing.load(Acquire) {
            self.drain(own);
            if !spin_until(called) {
                lane.parked.store(true, SeqCst);
                if !called() {
                    thread::park();
                }
                lane.parked.store(false, Relaxed);
            }
        }
    }

    /// Runs tasks until none is left to claim.
    fn drain(&self, own: usize) {
        for index in (own..self.lanes.len()).chain(0..own) {
            let lane = &self.lanes[index];
            while let Some(task) = lane.claim(index == own) {
                // SAFETY: The job was stored before the task that we claimed. Its caller neither
                // returns nor lets another job in until we count that task as finished.
                let job = unsafe { &*lane.job.load(Relaxed) };
                let outcome = catch_unwind(AssertUnwindSafe(|| (job.task)(job.first + task)));
                if let Err(panic) = outcome {
                    job.panic.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(panic);
                }
                job.unfinished.fetch_sub(1, Release);
            }
        }
    }
}

impl Lane {
    fn claim(&self, from_front: bool) -> Option<usize> {
        let without_one = |word| {
            (!unpack(word).is_empty()).then(|| if from_front { word + 1 } else { word - (1 << 32) })
        };
        let tasks = unpack(self.tasks.fetch_update(AcqRel, Acquire, without_one).ok()?);
        Some(if from_front { tasks.start } else { tasks.end - 1 })
    }
}

fn unpack(word: u64) -> Range<usize> {
    word as u32 as usize..(word >> 32) as usize
}
