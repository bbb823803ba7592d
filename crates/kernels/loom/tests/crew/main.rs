//! The pool's own `crew.rs` under loom. This crate takes the name `std`, so the file gets loom's
//! threads and atomics as it stands.

extern crate self as std;
extern crate std as real;

#[path = "../../../src/pool/crew.rs"]
#[expect(dead_code, reason = "nothing here forks")]
mod crew;
mod stand_ins;

use crew::Crew;
use loom::cell::UnsafeCell;
use real::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use real::process::Command;
use real::rc::Rc;
use stand_ins::*;

/// Tries every schedule that interrupts a thread at most `preemptions` times.
fn explore(preemptions: usize, model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(model);
}

/// Loom fails any access that is not ordered with the last write.
struct Watched(UnsafeCell<usize>);

// SAFETY: Loom runs one thread at a time.
unsafe impl Sync for Watched {}

impl Watched {
    fn add(&self, amount: usize) -> usize {
        // SAFETY: Loom runs one thread at a time.
        self.0.with_mut(|value| unsafe {
            *value += amount;
            *value
        })
    }
}

fn run_job(crew: &Crew, tasks: usize) {
    let cells = Vec::from_iter((0..tasks).map(|_| Watched(UnsafeCell::new(0))));
    crew.run(tasks, &|task| _ = cells[task].add(1));
    assert!(cells.iter().all(|cell| cell.add(0) == 1));
}

/// A caller would do all the work itself, so its first task waits for the second.
fn run_job_that_needs_a_worker(crew: &Crew) {
    let (is_done, changed) = (loom::sync::Mutex::new(false), loom::sync::Condvar::new());
    crew.run(2, &|task| {
        let mut is_done = is_done.lock().unwrap();
        *is_done |= task == 1;
        changed.notify_all();
        while !*is_done {
            is_done = changed.wait(is_done).unwrap();
        }
    });
}

#[test]
fn each_task_of_successive_jobs_runs_once() {
    explore(2, || {
        let crew = Crew::new(2);
        run_job(&crew, 3);
        run_job(&crew, 2);
    });
}

#[test]
fn workers_take_from_each_other() {
    explore(2, || run_job(&Crew::new(3), 3));
}

#[test]
fn two_callers_share_the_workers() {
    explore(1, || {
        let crew = Rc::new(Crew::new(3));
        let same = crew.clone();
        let other = loom::thread::spawn(move || run_job(&same, 2));
        run_job(&crew, 2);
        other.join().unwrap();
    });
}

#[test]
fn a_panic_reaches_the_caller() {
    explore(3, || {
        let crew = Crew::new(2);
        let task = |task| (1..=task).for_each(|task| resume_unwind(Box::new(task)));
        let panic = catch_unwind(AssertUnwindSafe(|| crew.run(2, &task)));
        assert_eq!(panic.unwrap_err().downcast_ref(), Some(&1_usize));
    });
}

#[test]
fn no_worker_sleeps_through_a_job() {
    explore(3, || {
        let crew = Crew::new(2);
        run_job_that_needs_a_worker(&crew);
        run_job_that_needs_a_worker(&crew);
    });
}

/// A failed model may abort, so it gets a process.
#[test]
fn without_the_fence_one_does() {
    let mut test = Command::new(real::env::current_exe().unwrap());
    test.args(["no_worker_sleeps_through_a_job", "--nocapture"]).env(NO_FENCE, "1");
    let outcome = test.output().unwrap();
    assert!(!outcome.status.success());
    assert!(String::from_utf8_lossy(&outcome.stderr).contains("deadlock"));
}
