//! Runs the strands of a fork, each as soon as those before it have ended.
//!
//! A strand that may block in a kernel gets a thread and slots of its own. One that waits for a
//! parcel only leaves word where to deliver it. The others run in place.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, Scope};

use weir_core::{Arena, Result, Sandbox, bail, error, without_panics};
use weir_kernels::FloatMode;
use weir_kernels::fork::Shield;
use weir_op::program::Wait;
use weir_op::rendezvous::{Parcel, Receiver};
use weir_op::{Context, Interruptions, Monitor, Source, Value};

use super::{Executor, Frame};
use crate::Trace;
use crate::plan::{Code, Plan, Stretch};

/// For the whole process. A recursive function could otherwise ask for any number.
const MAX_THREADS: usize = 4096;
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// What a fork shares with its threads and its senders.
#[derive(Default)]
struct Crew {
    is_cancelled: AtomicBool,
    /// Each with its strand.
    reports: Monitor<VecDeque<(usize, Report)>>,
}

enum Report {
    /// The values that the strand has made, each with its slot.
    Ran(Result<Vec<(usize, Value)>>, Option<Trace>),
    Received(Result<Parcel>),
}

/// Where a strand has its parcel delivered.
struct Address(Arc<Crew>, usize);

impl Receiver for Address {
    fn deliver(&self, parcel: Result<Parcel>) {
        self.0.reports.update(|reports| reports.push_back((self.1, Report::Received(parcel))));
    }
}

/// The strands that have not started.
struct Agenda<'a> {
    strands: &'a [Stretch],
    /// For each strand, how many of those before it have not ended.
    waiting: Vec<usize>,
    /// Those that only start a wait come first.
    ready: VecDeque<usize>,
}

impl<'a> Agenda<'a> {
    fn new(strands: &'a [Stretch]) -> Self {
        let waiting = strands.iter().map(|strand| strand.source_count).collect();
        let mut agenda = Self { strands, waiting, ready: VecDeque::new() };
        (0..strands.len()).for_each(|id| agenda.consider(id));
        agenda
    }

    fn note_end(&mut self, ended: usize) {
        for &id in &self.strands[ended].followers {
            self.waiting[id] -= 1;
            self.consider(id);
        }
    }

    fn consider(&mut self, id: usize) {
        match (self.waiting[id], self.strands[id].wait) {
            (0, Wait::Never) => self.ready.push_back(id),
            (0, _) => self.ready.push_front(id),
            _ => {}
        }
    }
}

impl<'a> Executor<'a, '_> {
    /// The first failure cancels the strands that still run.
    #[cold]
    pub(super) fn fork(
        &mut self,
        plan: &Plan,
        frame: &mut Frame,
        strands: &[Stretch],
    ) -> Result<()> {
        let (crew, mut threads) = (Arc::new(Crew::default()), 0);
        thread::scope(|scope| {
            let result = without_panics(|| {
                let (mut agenda, mut addresses) = (Agenda::new(strands), Vec::new());
                for _ in strands {
                    let ended = loop {
                        let Some(id) = agenda.ready.pop_front() else {
                            let may_wait = || self.context.may_wait();
                            let (id, report) = crew.reports.wait(may_wait, VecDeque::pop_front)?;
                            threads -= usize::from(matches!(report, Report::Ran(..)));
                            break self.absorb(plan, frame, &strands[id], report).map(|()| id)?;
                        };
                        frame.at = strands[id].instructions.start;
                        match strands[id].wait {
                            Wait::Never => break self.run_frames(plan, frame).map(|()| id)?,
                            Wait::ForParcel => addresses.push(self.order(plan, frame, &crew, id)?),
                            Wait::InKernel => {
                                let branch = frame.branch_off(plan, &strands[id]);
                                self.launch(scope, &crew, plan, id, branch)?;
                                threads += 1;
                            }
                        }
                    };
                    agenda.note_end(ended);
                }
                Ok(())
            });
            crew.is_cancelled.store(true, Ordering::Relaxed);
            let have_ended = |reports: &mut VecDeque<(usize, Report)>| {
                reports.retain(|(_, report)| matches!(report, Report::Ran(..)));
                (reports.len() == threads).then_some(result.clone())
            };
            // Unlike the scope's own wait, this one lets the process fork.
            crew.reports.wait(|| Ok(()), have_ended)?
        })
    }

    /// Asks for the parcel of the instruction that `frame` is at.
    fn order(
        &self,
        plan: &Plan,
        frame: &Frame,
        crew: &Arc<Crew>,
        strand: usize,
    ) -> Result<Arc<Address>> {
        let instruction = &plan.instructions[frame.at];
        let Code::Receive(prefix, _) = &instruction.code else {
            bail!(Internal, "a strand waits for a parcel, but receives none");
        };
        let key = frame.key(prefix, &instruction.sources)?;
        let address = Arc::new(Address(crew.clone(), strand));
        self.context.meet(|rendezvous| rendezvous.receive(key, Arc::downgrade(&address) as _));
        Ok(address)
    }

    /// Takes over what `strand` has made.
    fn absorb(
        &mut self,
        plan: &Plan,
        frame: &mut Frame,
        strand: &Stretch,
        report: Report,
    ) -> Result<()> {
        match report {
            Report::Received(parcel) => {
                let instruction = &plan.instructions[strand.instructions.start];
                self.finish(instruction, frame, instruction.unwrap(parcel)?)
            }
            Report::Ran(made, trace) => {
                if let (Some(whole), Some(part)) = (&mut self.trace, trace) {
                    whole.steps.extend(part.steps);
                }
                made?.into_iter().for_each(|(slot, value)| frame.slots[slot] = value);
                Ok(())
            }
        }
    }

    fn launch<'scope>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        crew: &'scope Crew,
        plan: &'scope Plan,
        strand: usize,
        mut frame: Frame,
    ) -> Result<()>
    where
        'a: 'scope,
    {
        let (task, device, callees) = (self.context.task, self.context.device, self.callees);
        let (deadline, rendezvous) = (self.context.interruptions.deadline, self.context.rendezvous);
        let interruptions = Interruptions { is_cancelled: Some(&crew.is_cancelled), deadline };
        let mut trace =
            self.trace.as_ref().map(|whole| Trace { start: whole.start, steps: vec![] });
        let permit = Permit::take()?;
        let work = move || {
            let _held = (permit, Shield::enter(), FloatMode::enter());
            let mut arena = Arena::default();
            let mut context = Context::new(task, device, interruptions, &mut arena);
            context.rendezvous = rendezvous;
            let context = &context;
            let mut executor = Executor { context, callees, trace: trace.as_mut() };
            let start = frame.at;
            let result = without_panics(|| executor.run_frames(plan, &mut frame));
            let report = Report::Ran(result.map(|()| frame.into_made(plan, start)), trace);
            crew.reports.update(|reports| reports.push_back((strand, report)));
        };
        let work = Sandbox::bequeath(work)?;
        let started = thread::Builder::new().name("weir-strand".into()).spawn_scoped(scope, work);
        started
            .map(drop)
            .map_err(|cause| error!(ResourceExhausted, "cannot start a thread: {cause}"))
    }
}

impl Frame {
    /// A frame at the start of `strand`, with the values that it reads.
    fn branch_off(&self, plan: &Plan, strand: &Stretch) -> Self {
        let mut slots = vec![Value::Empty; self.slots.len()];
        let instructions = plan.instructions[strand.instructions.clone()].iter();
        for source in instructions.flat_map(|instruction| &instruction.sources) {
            if let Source::Slot(slot) | Source::LastUse(slot) = *source {
                slots[slot] = self.slots[slot].clone();
            }
        }
        Self { snapshot: self.snapshot.clone(), slots, at: strand.instructions.start }
    }

    /// What the instructions since `start` have left. A frame has the slots of every strand, so
    /// thousands of them are too large to wait in reports.
    fn into_made(mut self, plan: &Plan, start: usize) -> Vec<(usize, Value)> {
        let slots = plan.instructions[start..self.at].iter().flat_map(|it| &it.outputs).flatten();
        let values = slots.map(|&slot| (slot, std::mem::take(&mut self.slots[slot])));
        values.filter(|(_, value)| !matches!(value, Value::Empty)).collect()
    }
}

/// One of [`MAX_THREADS`].
struct Permit;

impl Permit {
    fn take() -> Result<Self> {
        let (taken, permit) = (THREADS.fetch_add(1, Ordering::Relaxed), Self);
        if taken >= MAX_THREADS {
            bail!(ResourceExhausted, "more than {MAX_THREADS} steps wait for each other at once");
        }
        Ok(permit)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        THREADS.fetch_sub(1, Ordering::Relaxed);
    }
}
