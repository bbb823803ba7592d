//! The threads that serve the network. They exist only while a server or a remote session does.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;
use weir_core::{Result, bail, error};
use weir_kernels::fork::{self, Shield};
use weir_kernels::{FloatMode, available_cores};
use weir_op::Monitor;

use crate::Settings;

/// Each request that computes, or waits in a kernel, has a thread. Further ones queue.
const MAX_REQUEST_THREADS: usize = 4096;
/// How long stopping waits for a kernel that has been cancelled.
const STOP_GRACE: Duration = Duration::from_secs(10);

pub struct Reactor {
    pub settings: Settings,
    handle: Handle,
    runtime: Mutex<Option<Runtime>>,
    /// The threads exist only in this fork generation.
    generation: u64,
}

/// Tells the thread that waits for a future when that is dropped, done or not.
struct Farewell<T>(Arc<Monitor<Option<Result<T>>>>);

impl<T> Drop for Farewell<T> {
    fn drop(&mut self) {
        let dropped = || Err(error!(Cancelled, "the task has left its cluster"));
        shielded(|| self.0.update(|outcome| _ = outcome.get_or_insert_with(dropped)));
    }
}

impl Reactor {
    pub fn start() -> Result<Arc<Self>> {
        let settings = Settings::from_environment()?;
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads((available_cores() / 8).clamp(1, 4)).thread_name("weir-cluster");
        let runtime = builder.max_blocking_threads(MAX_REQUEST_THREADS).enable_all().build();
        let runtime =
            runtime.map_err(|cause| error!(ResourceExhausted, "cannot start a thread: {cause}"))?;
        let (handle, generation) = (runtime.handle().clone(), fork::generation());
        Ok(Arc::new(Self { settings, handle, runtime: Mutex::new(Some(runtime)), generation }))
    }

    /// Fails in a forked child, which lacks the threads.
    pub fn check(&self) -> Result<()> {
        if fork::generation() != self.generation {
            bail!(
                FailedPrecondition,
                "the connection to the cluster was lost when the process forked"
            );
        }
        Ok(())
    }

    /// Once the reactor has stopped, and in a forked child, `work` is dropped.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) -> Option<JoinHandle<()>> {
        self.check().ok().map(|()| self.handle.spawn(work))
    }

    /// Blocks until `work` ends, or drops it once `may_wait` fails.
    pub fn wait<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
        may_wait: impl Fn() -> Result<()>,
    ) -> Result<T> {
        self.check()?;
        let slot = Arc::<Monitor<Option<Result<T>>>>::default();
        let farewell = Farewell(slot.clone());
        let running = self.handle.spawn(async move {
            let (result, farewell) = (work.await, farewell);
            shielded(|| farewell.0.with(|outcome| *outcome = Some(result)));
        });
        slot.wait(may_wait, Option::take).inspect_err(|_| running.abort())?
    }

    /// Like [`Self::wait`], for work that ends by itself.
    pub fn finish<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.wait(work, || Ok(()))
    }

    pub(crate) fn within<R>(&self, work: impl FnOnce() -> R) -> R {
        let _entered = self.handle.enter();
        work()
    }

    /// Drops every future, which closes the connections, and ends the threads.
    pub fn stop(&self) {
        let Some(runtime) = self.runtime.lock().take() else { return };
        match (self.check(), Handle::try_current()) {
            (Err(_), _) => std::mem::forget(runtime),
            (_, Ok(_)) => runtime.shutdown_background(),
            _ => fork::unshielded(|| runtime.shutdown_timeout(STOP_GRACE)),
        }
    }
}

impl Drop for Reactor {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Runs `work`, which may take locks, from a future.
pub fn shielded<R>(work: impl FnOnce() -> R) -> R {
    let _shield = Shield::enter();
    work()
}

/// Runs `work`, which may compute or block, on a thread of its own.
pub async fn compute<T: Send + 'static, E: From<weir_core::Error> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E> {
    let running = tokio::task::spawn_blocking(|| {
        let _held = (Shield::enter(), FloatMode::enter());
        work()
    });
    running.await.unwrap_or_else(|cause| match cause.is_panic() {
        true => Err(error!(Internal, "a request panicked (this is a bug in Weir)").into()),
        false => Err(error!(Unavailable, "the server is stopping").into()),
    })
}
