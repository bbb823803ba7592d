//! The pool and the fork guards, as a host sees them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use weir_kernels::Pool;
use weir_kernels::fork::{Shield, generation, pause_if_forking};

/// Runs `task` on a worker, by holding the caller in its own task until that has happened.
fn on_a_worker(pool: &Pool, task: impl Fn() + Sync) {
    let (caller, started, start) = (thread::current().id(), AtomicBool::new(false), Instant::now());
    pool.run(2, |_| {
        if thread::current().id() != caller {
            started.store(true, SeqCst);
            return task();
        }
        while !started.load(SeqCst) {
            assert!(start.elapsed() < Duration::from_secs(60), "no worker came");
            thread::yield_now();
        }
    });
}

/// Says whether `test` holds in a forked child.
fn holds_in_child(test: impl FnOnce() -> bool) -> bool {
    // SAFETY: The child runs only `test`, and leaves without running destructors.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::_exit(i32::from(!catch_unwind(AssertUnwindSafe(test)).unwrap_or(false)));
        }
        let mut status = 1;
        child > 0 && libc::waitpid(child, &mut status, 0) == child && status == 0
    }
}

#[test]
fn each_task_runs_once_with_many_callers_and_nesting() {
    let pool = Pool::new(4);
    let call = || {
        for tasks in (0..2000).map(|round| round % 23) {
            let counts: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
            pool.run(tasks, |task| pool.run(2, |_| _ = counts[task].fetch_add(1, SeqCst)));
            assert!(counts.iter().all(|count| count.load(SeqCst) == 2));
        }
    };
    call();
    thread::scope(|scope| (0..6).for_each(|_| _ = scope.spawn(call)));
}

#[test]
fn rows_are_covered_and_cheap_ones_stay_on_the_caller() {
    let (pool, caller) = (Pool::new(3), thread::current().id());
    let mut out = vec![0; 1003];
    pool.for_rows(&mut out, 10, 100_000, |first, run| {
        run.iter_mut().enumerate().for_each(|(index, value)| *value += first * 10 + index);
    });
    assert!(out.iter().copied().eq(0..1003));
    pool.for_rows(&mut out, 10, 1, |_, run| {
        assert_eq!((run.len(), thread::current().id()), (1003, caller))
    });
}

#[test]
fn a_workers_panic_reaches_the_caller_and_the_pool_lives_on() {
    let pool = Pool::new(2);
    let panic = catch_unwind(AssertUnwindSafe(|| on_a_worker(&pool, || panic!("in a task"))));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"in a task"));
    // By now the worker has parked, and must be woken.
    thread::sleep(Duration::from_millis(20));
    on_a_worker(&pool, || {});
}

#[test]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
fn workers_flush_denormals() {
    on_a_worker(&Pool::new(2), || {
        assert_eq!((std::hint::black_box(f32::MIN_POSITIVE) / 2.0).to_bits(), 0)
    });
}

#[test]
fn pools_work_and_drop_in_a_forked_child() {
    let (used, idle, before) = (Pool::new(2), Pool::new(2), generation());
    on_a_worker(&used, || {});
    on_a_worker(&idle, || {});
    assert!(holds_in_child(move || {
        on_a_worker(&used, || drop(Shield::enter()));
        drop((used, idle));
        generation() != before
    }));
    assert_eq!(generation(), before);
}

#[test]
fn a_fork_waits_for_shielded_locks() {
    let (lock, locked, done) = (Mutex::new(()), Barrier::new(2), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            let _shield = Shield::enter();
            let mut guard = lock.lock();
            locked.wait();
            while !done.load(SeqCst) {
                // An inner shield neither waits for the fork nor lets it through.
                let inner = Shield::enter();
                pause_if_forking();
                drop(inner);
                thread::sleep(Duration::from_millis(2));
                drop(guard);
                pause_if_forking();
                guard = lock.lock();
            }
        });
        locked.wait();
        let shield = Shield::enter();
        let free = holds_in_child(|| lock.try_lock().is_ok());
        drop(shield);
        done.store(true, SeqCst);
        assert!(free);
    });
}
