//! When operations run: at once, or in order on a thread of their own.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use weir_core::{Error, Result, bail, error, without_panics};
use weir_kernels::fork::{self, Shield};
use weir_op::{Monitor, Outputs};

use crate::Handles;

pub struct Executor(Option<Arc<Queue>>);

struct Queue {
    state: Monitor<State>,
    /// The most jobs that may be unfinished.
    limit: u64,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    submitted: u64,
    finished: u64,
    /// How many [`Ticket`]s there are.
    tickets: usize,
    /// The first failure since it was last cleared.
    error: Option<Error>,
    /// With the fork generation in which it started.
    worker: Option<(JoinHandle<()>, u64)>,
    is_closed: bool,
}

pub struct Job {
    /// Gives a tensor for each of `outputs` that is in this task.
    pub work: Box<dyn FnOnce() -> Result<Outputs> + Send>,
    /// Pending until the work is done.
    pub outputs: Handles,
}

/// Work that a job has left running in another task. Its executor waits until this is dropped.
pub struct Ticket(Arc<Queue>);

impl Ticket {
    /// Makes `error` that of the executor.
    pub fn fail(&self, error: &Error) {
        self.0.state.update(|state| _ = state.error.get_or_insert_with(|| error.clone()));
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.0.state.update(|state| state.tickets -= 1);
    }
}

impl Executor {
    pub fn synchronous() -> Arc<Self> {
        Arc::new(Self(None))
    }

    /// A caller waits while `limit` operations are unfinished. 0 sets no limit.
    pub fn asynchronous(limit: u64) -> Arc<Self> {
        let limit = if limit == 0 { u64::MAX } else { limit };
        Arc::new(Self(Some(Arc::new(Queue { state: Monitor::default(), limit }))))
    }

    #[inline]
    pub fn is_async(&self) -> bool {
        self.0.is_some()
    }

    /// Waits for the operations that have been submitted so far, and gives the standing error.
    pub fn wait(&self) -> Result<()> {
        self.wait_for_jobs()?;
        self.0.as_ref().map_or(Ok(()), |queue| queue.when(|state| state.tickets == 0, |_| Ok(())))
    }

    /// An asynchronous executor gives one.
    pub fn ticket(&self) -> Option<Ticket> {
        let queue = self.0.clone()?;
        queue.state.with(|state| state.tickets += 1);
        Some(Ticket(queue))
    }

    /// Like [`Self::wait`], but not for what runs in other tasks.
    pub(crate) fn wait_for_jobs(&self) -> Result<()> {
        let Some(queue) = &self.0 else { return Ok(()) };
        let submitted = queue.state.with(|state| state.submitted);
        queue.when(|state| state.finished >= submitted, |_| Ok(()))
    }

    /// The standing error, without waiting.
    pub(crate) fn check(&self) -> Result<()> {
        self.0.as_ref().map_or(Ok(()), |queue| queue.when(|_| true, |_| Ok(())))
    }

    /// Lets operations run again after one has failed. Its outputs stay failed.
    pub fn clear_error(&self) {
        self.0.iter().for_each(|queue| queue.state.with(|state| state.error = None));
    }

    /// Runs `work` as if it were an operation that has no outputs and cannot fail.
    pub fn spawn(&self, work: impl FnOnce() + Send + 'static) -> Result<()> {
        let work = Box::new(|| {
            work();
            Ok(Outputs::new())
        });
        self.submit(Job { work, outputs: Handles::new() })
    }

    /// Runs `job` after those before it. A synchronous executor does so before it returns.
    pub fn submit(&self, job: Job) -> Result<()> {
        let Some(queue) = &self.0 else { return job.run() };
        let mut job = Some(job);
        let has_room = |state: &State| state.submitted - state.finished < queue.limit;
        queue.when(has_room, |state| {
            if state.is_closed {
                bail!(FailedPrecondition, "the executor's context has been deleted");
            }
            let worker = match &state.worker {
                Some((worker, _)) => worker,
                None => &state.worker.insert((queue.start()?, fork::generation())).0,
            };
            worker.thread().unpark();
            state.jobs.extend(job.take());
            state.submitted += 1;
            Ok(())
        })
    }

    /// Runs what is left, and ends the thread.
    pub(crate) fn close(&self) {
        let Some(queue) = &self.0 else { return };
        let worker = queue.state.with(|state| {
            state.is_closed = true;
            state.worker.take()
        });
        let Some((worker, generation)) = worker else { return };
        if generation != fork::generation() {
            return std::mem::forget(worker);
        }
        worker.thread().unpark();
        if worker.thread().id() != thread::current().id() {
            // The worker catches every panic, so joining has nothing to report.
            fork::unshielded(|| drop(worker.join()));
        }
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.close();
    }
}

impl Queue {
    /// Calls `act` once `is_due`, unless an error stands.
    fn when(
        &self,
        is_due: impl Fn(&State) -> bool,
        mut act: impl FnMut(&mut State) -> Result<()>,
    ) -> Result<()> {
        let attempt = |state: &mut State| {
            let lost = state.worker.as_ref().and_then(|(_, since)| check_generation(*since).err());
            match lost.or_else(|| state.error.clone()) {
                Some(error) => Some(Err(error)),
                None => is_due(state).then(|| act(state)),
            }
        };
        self.state.wait(|| Ok(()), attempt)?
    }

    fn start(self: &Arc<Self>) -> Result<JoinHandle<()>> {
        let queue = self.clone();
        let started = thread::Builder::new().name("weir-eager".into()).spawn(move || {
            while queue.serve() {
                thread::park();
            }
        });
        started.map_err(|cause| error!(ResourceExhausted, "cannot start a thread: {cause}"))
    }

    /// Runs jobs until there are none, and says whether more may come.
    fn serve(&self) -> bool {
        let _shield = Shield::enter();
        loop {
            let next =
                |state: &mut State| (state.jobs.pop_front(), state.is_closed, state.error.clone());
            let (job, is_closed, standing) = self.state.with(next);
            let Some(Job { work, outputs }) = job else { return !is_closed };
            let result = without_panics(|| standing.map_or_else(work, Err));
            match result {
                Ok(tensors) => {
                    fill(outputs, Ok(tensors));
                    self.state.update(|state| state.finished += 1);
                }
                Err(error) => self.fail(outputs, &error),
            }
            fork::pause_if_forking();
        }
    }

    /// The queued jobs let go of their inputs before the error stands, so whoever waits finds them
    /// freed. It stands before any output shows it, so whoever sees that can then clear it.
    fn fail(&self, outputs: Handles, error: &Error) {
        let mut failed = vec![outputs];
        loop {
            let queued = self.state.update(|state| {
                if state.jobs.is_empty() {
                    state.error = Some(error.clone());
                    state.finished = state.submitted;
                }
                std::mem::take(&mut state.jobs)
            });
            if queued.is_empty() {
                break;
            }
            failed.extend(queued.into_iter().map(|job| job.outputs));
        }
        failed.into_iter().for_each(|outputs| fill(outputs, Err(error)));
    }
}

impl Job {
    fn run(self) -> Result<()> {
        (self.work)().map(|tensors| fill(self.outputs, Ok(tensors)))
    }
}

fn fill(outputs: Handles, result: Result<Outputs, &Error>) {
    let slots = outputs.iter().filter(|it| it.is_local()).filter_map(|it| it.slot().ok());
    match result {
        Ok(tensors) => slots.zip(tensors).for_each(|(slot, tensor)| slot.fill(Ok(tensor))),
        Err(error) => {
            slots.for_each(|slot| slot.fill(Err(error.clone())));
            outputs.iter().filter_map(|it| it.remote_tensor()).for_each(|it| it.fail(error));
        }
    }
}

/// Checks that the threads of this fork generation still exist. A forked child lacks them.
pub(crate) fn check_generation(generation: u64) -> Result<()> {
    if fork::generation() != generation {
        bail!(FailedPrecondition, "the executor's thread was lost when the process forked");
    }
    Ok(())
}
