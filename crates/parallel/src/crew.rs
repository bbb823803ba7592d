//! The threads of a parallel device.

use std::sync::Arc;

use weir_core::{Error, Result, bail, without_panics};
use weir_eager::{Cancellation, Executor, Handles, Operation, Policy};
use weir_kernels::fork;
use weir_op::Monitor;

#[derive(Default)]
pub struct Crew(Monitor<Threads>);

#[derive(Default)]
struct Threads {
    /// One for each component, from the first op on.
    executors: Vec<Arc<Executor>>,
    /// The fork generation in which they started.
    generation: u64,
    is_closed: bool,
}

/// One op on its way through the components.
struct Round {
    cancellation: Arc<Cancellation>,
    tally: Monitor<Tally>,
}

struct Tally {
    outputs: Vec<Handles>,
    finished: usize,
    /// The first, which is the cause of any others.
    failure: Option<Error>,
}

impl Crew {
    /// Runs one of `shares` on each thread, and gives their outputs once all have ended.
    pub fn run(
        &self,
        shares: Vec<Operation>,
        room: usize,
        callers: Option<&Arc<Cancellation>>,
    ) -> Result<Vec<Handles>> {
        let tally =
            Tally { outputs: vec![Handles::new(); shares.len()], finished: 0, failure: None };
        let round = Arc::new(Round { cancellation: Arc::default(), tally: Monitor::new(tally) });
        let link = callers.map(|callers| {
            let (token, ours) = (callers.token(), round.cancellation.clone());
            if !callers.register(token, move || ours.cancel()) {
                round.cancellation.cancel();
            }
            (callers, token)
        });
        let mut started = 0;
        // Under one lock, so that all components take the ops of concurrent callers in one order.
        let start = self.0.with(|threads| {
            let executors = threads.executors(shares.len())?;
            shares.into_iter().zip(executors).enumerate().try_for_each(
                |(index, (share, executor))| {
                    let round = round.clone();
                    executor
                        .spawn(move || round.serve(index, share, room))
                        .inspect(|()| started += 1)
                },
            )
        });
        start.unwrap_or_else(|cause| round.fail(cause));
        let outcome = |tally: &mut Tally| {
            (tally.finished == started)
                .then(|| (tally.failure.take(), std::mem::take(&mut tally.outputs)))
        };
        let (failure, outputs) = round.tally.wait(|| Ok(()), outcome)?;
        if let Some((callers, token)) = link {
            callers.try_deregister(token);
        }
        failure.map_or(Ok(outputs), Err)
    }

    /// Ends the threads, once they have run what they were given.
    pub fn close(&self) {
        let closed = Threads { is_closed: true, ..Threads::default() };
        drop(self.0.with(|threads| std::mem::replace(threads, closed)));
    }
}

impl Threads {
    /// A forked child starts its own.
    fn executors(&mut self, count: usize) -> Result<&[Arc<Executor>]> {
        if self.is_closed {
            bail!(FailedPrecondition, "the parallel device's context has been deleted");
        }
        if self.executors.is_empty() || self.generation != fork::generation() {
            self.executors = (0..count).map(|_| Executor::asynchronous(0)).collect();
            self.generation = fork::generation();
        }
        Ok(&self.executors)
    }
}

impl Round {
    fn serve(&self, index: usize, mut share: Operation, room: usize) {
        share.set_cancellation(Some(self.cancellation.clone()));
        let result = without_panics(|| execute_here(share, room));
        let outputs = result.unwrap_or_else(|cause| {
            self.fail(cause.within(format_args!("component {index}")));
            Handles::new()
        });
        self.tally.update(|tally| {
            tally.outputs[index] = outputs;
            tally.finished += 1;
        });
    }

    /// The other components may be waiting for the one that failed.
    fn fail(&self, cause: Error) {
        self.tally.with(|tally| _ = tally.failure.get_or_insert(cause));
        self.cancellation.cancel();
    }
}

/// Runs `share` to its end on this thread, wherever its inputs were packed from.
fn execute_here(mut share: Operation, room: usize) -> Result<Handles> {
    let context = share.context();
    if context.policy() != Policy::Silent {
        context.set_policy(Policy::Silent);
    }
    // The context's own executor has one thread, on which members would never meet.
    let at_once = context.executor().is_async().then(Executor::synchronous);
    at_once.iter().for_each(|executor| context.set_executor(executor));
    share.execute(room)
}
