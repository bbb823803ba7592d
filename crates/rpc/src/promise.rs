//! An outcome that threads and futures can both wait for.

use std::sync::OnceLock;

use tokio::sync::Notify;
use weir_core::Result;
use weir_op::Monitor;

use crate::shielded;

pub struct Promise<T> {
    outcome: OnceLock<Result<T>>,
    threads: Monitor<()>,
    futures: Notify,
}

impl<T> Default for Promise<T> {
    fn default() -> Self {
        Self { outcome: OnceLock::new(), threads: Monitor::default(), futures: Notify::new() }
    }
}

impl<T> Promise<T> {
    /// Only the first outcome counts.
    pub fn settle(&self, outcome: Result<T>) {
        if self.outcome.set(outcome).is_ok() {
            shielded(|| self.threads.update(|()| {}));
            self.futures.notify_waiters();
        }
    }

    pub fn peek(&self) -> Option<Result<&T>> {
        self.outcome.get().map(|outcome| outcome.as_ref().map_err(Clone::clone))
    }

    /// Blocks until it is settled or `may_wait` fails.
    pub fn wait(&self, may_wait: impl Fn() -> Result<()>) -> Result<&T> {
        self.peek().unwrap_or_else(|| self.threads.wait(may_wait, |()| self.peek())?)
    }

    pub async fn settled(&self) -> Result<&T> {
        loop {
            let notified = self.futures.notified();
            if let Some(outcome) = self.peek() {
                return outcome;
            }
            notified.await;
        }
    }
}
