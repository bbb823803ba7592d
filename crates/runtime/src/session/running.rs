//! Runs a request: finds its plan, checks its feeds, and lends the executor the session's memory.

use std::sync::Arc;
use std::time::Instant;

use weir_core::{Arena, Code, Error, Result, Sandbox, Tensor, bail};
use weir_graph::edits_so_far;
use weir_kernels::FloatMode;
use weir_op::rendezvous::{Mailbox, Rendezvous};
use weir_op::{Context, Interruptions, Value};

use super::compiled::{Compiled, Effort};
use super::{Request, RunOptions, Session};
use crate::Trace;
use crate::callable::Callees;
use crate::executor::{Executor, collected, fetched};
use crate::plan::Plan;

#[derive(Default)]
pub(super) struct Workspace {
    pub arena: Arena,
    slots: Vec<Value>,
}

/// What a caller keeps from one run for its next.
#[derive(Default)]
pub(super) struct Desk {
    pub workspace: Workspace,
    /// Most callers repeat one request. This spares them the shared list of plans, and the graph's
    /// lock for as long as the count of edits stays the same.
    latest: Option<(Arc<Compiled>, u64)>,
}

pub(super) struct Run<'a> {
    pub callees: &'a Callees,
    pub plan: &'a Plan,
    pub values: &'a [Tensor],
    pub options: &'a RunOptions,
}

impl Session {
    /// Gives the fetched tensors. `values` holds a tensor for each feed.
    pub fn run(
        &self,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
    ) -> Result<Vec<Tensor>> {
        collected(|receive| self.run_into(request, values, options, receive))
    }

    /// Like [`Self::run`], but hands the tensors to `receive`. It may fail after some of them.
    #[inline]
    pub fn run_into(
        &self,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
        receive: impl FnMut(Tensor) -> Result<()>,
    ) -> Result<()> {
        self.run_with(request, values, options, None, receive)
    }

    /// Like [`Self::run`], and times each step.
    pub fn run_traced(
        &self,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
        trace: &mut Trace,
    ) -> Result<Vec<Tensor>> {
        collected(|receive| self.run_with(request, values, options, Some(trace), receive))
    }

    /// Like [`Self::run`], for a request that will not come again and so is not worth optimizing.
    pub fn run_once(
        &self,
        request: &Request<'_>,
        values: &[Tensor],
        options: &RunOptions,
    ) -> Result<Vec<Tensor>> {
        self.check_open()?;
        if self.master().is_some() {
            return self.run(request, values, options);
        }
        let _mode = FloatMode::enter();
        let compiled = self.compile(request, Effort::Plain, &[])?;
        let (values, suspect) = self.inspect(&compiled, values)?;
        let outputs = self.at_desk(|Desk { workspace, .. }| {
            collected(|receive| self.follow(&compiled, &values, options, workspace, None, receive))
        });
        outputs.map_err(|error| blame(suspect, error))
    }

    #[inline]
    fn run_with(
        &self,
        request: &Request<'_>,
        given: &[Tensor],
        options: &RunOptions,
        trace: Option<&mut Trace>,
        receive: impl FnMut(Tensor) -> Result<()>,
    ) -> Result<()> {
        self.check_open()?;
        if let Some(master) = self.master() {
            let (outputs, _) = master.run(&self.graph, request, given, options, None)?;
            return outputs.into_iter().try_for_each(receive);
        }
        let _mode = FloatMode::enter();
        self.at_desk(|Desk { workspace, latest }| {
            let (usual, edits) = (self.effort(Effort::DeclaredShapes), edits_so_far());
            let mut compiled = match latest {
                Some((latest, then)) if *then == edits && latest.serves(request, usual) => &*latest,
                _ => &latest.insert((self.cached(request, usual)?, edits)).0,
            };
            let (mut values, mut suspect, checked, lenient);
            (values, suspect) = (given, None);
            if !compiled.admits(given) {
                (checked, suspect) = self.inspect(compiled, given)?;
                values = &checked;
            }
            if suspect.is_some() {
                lenient = self.cached(request, self.effort(Effort::AnyShape))?;
                compiled = &lenient;
            }
            self.follow(compiled, values, options, workspace, trace, receive)
                .map_err(|error| blame(suspect, error))
        })
    }

    /// The values to feed, and what is wrong with the first whose shape is not the declared one,
    /// but may be tried.
    fn inspect(
        &self,
        compiled: &Compiled,
        values: &[Tensor],
    ) -> Result<(Vec<Tensor>, Option<Error>)> {
        let (values, misfits) = compiled.misfits(values)?;
        match misfits.iter().find(|(edge, _)| self.enforced.contains(edge)) {
            Some((_, error)) => Err(error.clone()),
            None => Ok((values, misfits.into_iter().next().map(|(_, error)| error))),
        }
    }

    #[inline]
    pub(super) fn at_desk<R>(&self, work: impl FnOnce(&mut Desk) -> R) -> R {
        let (mut first, mut spare) = (self.first_desk.try_lock(), None);
        let result = work(match &mut first {
            Some(desk) => desk,
            None => spare.insert(self.desks.lock().pop().unwrap_or_default()),
        });
        if let Some(desk) = spare {
            self.desks.lock().push(desk);
        }
        result
    }

    /// Runs the plan of `compiled`, and hands `receive` the fetched tensors.
    #[inline]
    pub(super) fn follow(
        &self,
        compiled: &Compiled,
        values: &[Tensor],
        options: &RunOptions,
        workspace: &mut Workspace,
        trace: Option<&mut Trace>,
        receive: impl FnMut(Tensor) -> Result<()>,
    ) -> Result<()> {
        let run = Run { callees: &compiled.callees, plan: &compiled.plan, values, options };
        let take = |results: &mut _| fetched(results, &compiled.fetched_nodes, receive);
        self.execute(run, workspace, trace, take)
    }

    #[inline]
    pub(super) fn execute<R>(
        &self,
        Run { callees, plan, values, options }: Run<'_>,
        Workspace { arena, slots }: &mut Workspace,
        trace: Option<&mut Trace>,
        take: impl FnOnce(&mut [Value]) -> Result<R>,
    ) -> Result<R> {
        let _inside = self.confine();
        values.iter().for_each(|value| slots.push(Value::Host(value.clone())));
        let timeout = options.timeout.or(self.options.timeout);
        let (step, own) = (options.rendezvous.as_deref(), plan.sends.then(Box::<Mailbox>::default));
        let interruptions = Interruptions {
            is_cancelled: Some(step.map_or(&*self.is_closed, Rendezvous::cancellation)),
            deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        };
        let mut context = Context::new(&self.task, &self.devices[0], interruptions, arena);
        context.rendezvous = step.or(own.as_deref().map(|own| own as _));
        let take = |results: &mut [Value]| {
            self.sandbox.as_ref().map_or(Ok(()), |sandbox| check_copies_fit(results, sandbox))?;
            take(results)
        };
        let outcome = Executor { context: &context, callees, trace }.run(plan, slots, take);
        if outcome.as_ref().is_err_and(|error| error.code() == Code::ResourceExhausted) {
            // Others may need the memory, and a next run must not start over its budget.
            *arena = Arena::default();
        }
        outcome
    }
}

/// Results, and the strings in them, may share memory. The host gets a copy of each.
#[cold]
fn check_copies_fit(results: &[Value], sandbox: &Sandbox) -> Result<()> {
    let size = |result: &Value| if let Value::Host(it) = result { it.byte_size() } else { 0 };
    let (bytes, budget) =
        (results.iter().map(size).fold(0, usize::saturating_add), sandbox.budget());
    if bytes > budget {
        bail!(
            ResourceExhausted,
            "the outputs have {bytes} bytes, but the memory budget is {budget}"
        );
    }
    Ok(())
}

/// Puts a feed's strange shape first, as the likely cause of `error`.
fn blame(suspect: Option<Error>, error: Error) -> Error {
    match suspect {
        Some(suspect) => Error::new(error.code(), format_args!("{suspect}: {error}")),
        None => error,
    }
}
