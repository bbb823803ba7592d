//! Stopping a run early, and waiting in a way that can be stopped.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use weir_core::{Result, bail, check_budget};
use weir_kernels::fork;

/// How often a waiting thread looks for an interruption or a fork. Changes wake it at once.
const PATROL: Duration = Duration::from_millis(5);

/// What may stop a run before its end.
#[derive(Clone, Copy, Default)]
pub struct Interruptions<'a> {
    pub is_cancelled: Option<&'a AtomicBool>,
    pub deadline: Option<Instant>,
}

impl<'a> Interruptions<'a> {
    pub fn pace(self) -> Pace<'a> {
        Pace { interruptions: self, unchecked: 0 }
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled.is_some_and(|flag| flag.load(Ordering::Relaxed)) {
            bail!(Cancelled, "the run was cancelled");
        }
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            bail!(DeadlineExceeded, "the run did not end within its timeout");
        }
        check_budget()
    }
}

/// Looks for interruptions now and then, for a loop that may take far longer than its tensors are
/// large.
pub struct Pace<'a> {
    interruptions: Interruptions<'a>,
    unchecked: usize,
}

impl Pace<'_> {
    /// Counts one turn of the loop, which deals with so many bytes or numbers.
    #[inline]
    pub fn step(&mut self, work: usize) -> Result<()> {
        const WORK_BETWEEN_CHECKS: usize = 1 << 16;
        self.unchecked = self.unchecked.saturating_add(work.max(1));
        if self.unchecked < WORK_BETWEEN_CHECKS {
            return Ok(());
        }
        self.unchecked = 0;
        self.interruptions.check()
    }
}

/// State that threads change and wait on.
#[derive(Debug, Default)]
pub struct Monitor<T> {
    state: Mutex<T>,
    changed: Condvar,
}

impl<T> Monitor<T> {
    pub fn new(state: T) -> Self {
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Uses the state in a way that no one waits for.
    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.state.lock())
    }

    /// Changes the state, and wakes those who wait.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let mut state = self.state.lock();
        let result = change(&mut state);
        // Under the lock, since whoever sees the change may free the monitor.
        self.changed.notify_all();
        result
    }

    /// Waits until `attempt` gives a value or `may_go_on` fails. The caller must hold no lock.
    #[inline]
    pub fn wait<R>(
        &self,
        may_go_on: impl Fn() -> Result<()>,
        mut attempt: impl FnMut(&mut T) -> Option<R>,
    ) -> Result<R> {
        loop {
            let mut state = self.state.lock();
            if let Some(result) = attempt(&mut state) {
                return Ok(result);
            }
            may_go_on()?;
            self.changed.wait_for(&mut state, PATROL);
            drop(state);
            fork::pause_if_forking();
        }
    }

    pub fn get_mut(&mut self) -> &mut T {
        self.state.get_mut()
    }
}
