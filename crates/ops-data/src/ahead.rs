//! Threads that pull elements before they are asked for, and work on several at once.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle, Thread};

use weir_core::{Arena, DType, Result, Sandbox, Tensor, bail, error, without_panics};
use weir_kernels::fork::{self, Shield};
use weir_kernels::{FloatMode, Pool};
use weir_op::{Context, Interruptions, Monitor, Task};

use crate::cursor::{Cursor, Element, Env, Input, Next};
use crate::state::{Saved, State};

/// The most threads of one stage.
pub const MAX_THREADS: usize = 64;
/// A function that a stage calls may open such a stage in turn, without end.
const MAX_THREADS_IN_ALL: usize = 4096;
/// An elastic buffer may hold this many elements if they are as small as this together. Waking a
/// thread for each would take longer than the work.
const SPARE_ELEMENTS: usize = 64;
const SPARE_BYTES: usize = 1 << 20;

pub type Work = Arc<dyn Fn(&Env, Element) -> Next + Send + Sync>;

#[derive(Clone)]
pub struct Settings {
    pub work: Option<Work>,
    pub threads: usize,
    /// How many elements may be waiting or in work.
    pub capacity: usize,
    pub is_elastic: bool,
    /// Whether a finished element waits for those before it.
    pub is_ordered: bool,
}

impl Settings {
    pub fn prefetching(capacity: usize, is_elastic: bool) -> Self {
        Self { work: None, threads: 1, capacity, is_elastic, is_ordered: true }
    }
}

pub struct Ahead {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
    /// The workers exist only in this fork generation.
    generation: u64,
}

struct Shared {
    settings: Settings,
    line: Monitor<Line>,
    is_cancelled: AtomicBool,
}

#[derive(Default)]
struct Line {
    /// Absent while a worker pulls from it, or while the state is saved.
    input: Option<Input>,
    /// Each with its number, and its outcome once it has one.
    slots: VecDeque<(u64, Option<Next>)>,
    pulled: u64,
    bytes: usize,
    idle: Vec<Thread>,
}

/// One of the process's threads for datasets.
struct Seat;

static SEATS_TAKEN: AtomicUsize = AtomicUsize::new(0);

impl Seat {
    /// Half of them are kept for stages that have none yet, since one is enough to work.
    fn take(is_first: bool) -> Option<Self> {
        let limit = if is_first { MAX_THREADS_IN_ALL } else { MAX_THREADS_IN_ALL / 2 };
        let (is_free, seat) = (SEATS_TAKEN.fetch_add(1, Ordering::Relaxed) < limit, Self);
        is_free.then_some(seat)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        SEATS_TAKEN.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Ahead {
    pub fn new(input: Input, settings: &Settings) -> Self {
        let line = Monitor::new(Line { input: Some(input), ..Line::default() });
        let shared =
            Arc::new(Shared { settings: settings.clone(), line, is_cancelled: false.into() });
        Self { shared, workers: Vec::new(), generation: 0 }
    }

    pub fn start(&mut self, env: &Env) -> Result<()> {
        if !self.workers.is_empty() {
            return self.check_generation();
        }
        self.generation = fork::generation();
        let device = env.context.task.find(&env.context.device.name);
        let device = device.ok_or_else(|| error!(Internal, "the task lacks its own device"))?;
        for _ in 0..self.shared.settings.threads.min(MAX_THREADS) {
            let (shared, kernels, device) =
                (self.shared.clone(), env.kernels.clone(), device.clone());
            let seat = Seat::take(self.workers.is_empty());
            let has_seat = seat.is_some();
            let serve = move || {
                let _held = (seat, Shield::enter(), FloatMode::enter());
                // The pool is left to whoever consumes the elements.
                let (task, mut arena) =
                    (Task::new(Pool::single().into(), device.clone()), Arena::default());
                let interruptions =
                    Interruptions { is_cancelled: Some(&shared.is_cancelled), deadline: None };
                shared.serve(&Env {
                    context: &Context::new(&task, &device, interruptions, &mut arena),
                    kernels: &kernels,
                });
            };
            let builder = thread::Builder::new().name("weir-data".into());
            let serve = match has_seat {
                true => Sandbox::bequeath(serve).map_err(io::Error::other),
                false => {
                    Err(io::Error::other(format!("datasets have {MAX_THREADS_IN_ALL} already")))
                }
            };
            match serve.and_then(|serve| builder.spawn(serve)) {
                Ok(worker) => self.workers.push(worker),
                Err(cause) if self.workers.is_empty() => {
                    bail!(ResourceExhausted, "cannot start a thread: {cause}")
                }
                Err(_) => break,
            }
        }
        Ok(())
    }

    fn check_generation(&self) -> Result<()> {
        if !self.workers.is_empty() && self.generation != fork::generation() {
            bail!(FailedPrecondition, "the iterator's threads were lost when the process forked");
        }
        Ok(())
    }
}

impl Cursor for Ahead {
    fn next(&mut self, env: &Env) -> Next {
        self.start(env)?;
        let Shared { settings, line, .. } = &*self.shared;
        let attempt = |line: &mut Line| {
            if line.slots.is_empty() && line.input.as_ref().is_some_and(Input::has_ended) {
                return Some(Ok(None));
            }
            let is_due = |(at, slot): (usize, &(u64, Option<Next>))| match slot.1 {
                Some(Ok(Some(_))) => at == 0 || !settings.is_ordered,
                Some(_) => at == 0,
                None => false,
            };
            let next = line.slots.remove(line.slots.iter().enumerate().position(is_due)?)?.1?;
            line.bytes -= bytes_of(&next);
            if line.slots.len() < settings.capacity.max(SPARE_ELEMENTS / 2) {
                line.wake(settings);
            }
            Some(next)
        };
        line.wait(|| env.context.may_wait(), attempt)?
    }
}

impl Saved for Ahead {
    fn sync(&mut self, state: &mut State) -> Result<()> {
        self.check_generation()?;
        let (Shared { settings, line, .. }, context) = (&*self.shared, state.env.context);
        // With the input out of their reach, the workers soon have nothing to do.
        let mut input = line.wait(|| context.may_wait(), |line| line.input.take())?;
        let finished = |line: &mut Line| {
            line.slots.iter().map(|slot| slot.1.clone()).collect::<Option<Vec<_>>>()
        };
        let synced = line.wait(|| context.may_wait(), finished).and_then(|mut outcomes| {
            outcomes.sync(state).and_then(|()| input.sync(state)).map(|()| outcomes)
        });
        line.update(|line| {
            if let Ok(outcomes) = &synced {
                line.slots = (0..).zip(outcomes.iter().cloned().map(Some)).collect();
                (line.pulled, line.bytes) =
                    (outcomes.len() as u64, outcomes.iter().map(bytes_of).sum());
            }
            line.input = Some(input);
            line.wake(settings);
        });
        synced.map(drop)
    }
}

impl Drop for Ahead {
    fn drop(&mut self) {
        if self.check_generation().is_err() {
            return std::mem::forget(std::mem::take(&mut self.workers));
        }
        self.shared.is_cancelled.store(true, Ordering::Release);
        self.workers.iter().for_each(|worker| worker.thread().unpark());
        for worker in self.workers.drain(..).filter(|it| it.thread().id() != thread::current().id())
        {
            // A worker catches every panic, so joining has nothing to report.
            fork::unshielded(|| drop(worker.join()));
        }
    }
}

impl Shared {
    fn serve(&self, env: &Env) {
        while !self.is_cancelled.load(Ordering::Acquire) {
            let Some(mut input) = self.line.with(|line| line.take_input(&self.settings)) else {
                fork::unshielded(thread::park);
                continue;
            };
            let pulled = without_panics(|| input.next(env));
            let (outcome, job) = match (pulled, &self.settings.work) {
                (Ok(Some(element)), Some(work)) => (None, Some((element, work))),
                (pulled, _) => (Some(pulled), None),
            };
            let number = self.line.update(|line| {
                line.bytes += outcome.as_ref().map_or(0, bytes_of);
                line.pulled += 1;
                line.slots.push_back((line.pulled, outcome));
                line.input = Some(input);
                line.wake(&self.settings);
                line.pulled
            });
            if let Some((element, work)) = job {
                let outcome = without_panics(|| work(env, element));
                self.line.update(|line| {
                    line.bytes += bytes_of(&outcome);
                    if let Some(slot) = line.slots.iter_mut().rfind(|slot| slot.0 == number) {
                        slot.1 = Some(outcome);
                    }
                });
            }
            fork::pause_if_forking();
        }
        // Here, so that a long row of such stages is not dropped on one stack.
        let _input = self.line.with(|line| line.input.take());
    }
}

impl Line {
    fn wants_more(&self, settings: &Settings) -> bool {
        let is_light =
            settings.is_elastic && self.slots.len() < SPARE_ELEMENTS && self.bytes < SPARE_BYTES;
        self.input.as_ref().is_some_and(|input| !input.has_ended())
            && (self.slots.len() < settings.capacity || is_light)
    }

    /// Without the input, the calling worker counts as idle.
    fn take_input(&mut self, settings: &Settings) -> Option<Input> {
        let me = thread::current();
        self.idle.retain(|other| other.id() != me.id());
        if self.wants_more(settings) {
            return self.input.take();
        }
        self.idle.push(me);
        None
    }

    fn wake(&mut self, settings: &Settings) {
        if self.wants_more(settings) {
            self.idle.pop().iter().for_each(Thread::unpark);
        }
    }
}

fn bytes_of(next: &Next) -> usize {
    let size = |tensor: &Tensor| match tensor.dtype() {
        DType::Variant | DType::Resource => SPARE_BYTES,
        _ => tensor.byte_size(),
    };
    next.iter().flatten().flatten().map(size).sum()
}
