//! Follows a plan, one instruction after another, on the caller's thread.
//!
//! Kernels spread their own work over the pool. Calls push a frame and never recurse, so depth
//! costs heap and not the host's stack. Only steps that may wait for each other leave the thread.

mod strands;
mod transfers;

use std::sync::Arc;
use std::time::Instant;

use smallvec::{SmallVec, smallvec};
use weir_core::{Bool, Error, Result, Tensor, bail, ensure, error};
use weir_graph::Node;
use weir_kernels::fork;
use weir_op::program::Route;
use weir_op::{Context, Inputs, Kernel, Source, Value};

use crate::callable::Callees;
use crate::plan::{Code, Instruction, Plan, Snapshot};
use crate::{Trace, TracedStep};

/// The most calls that may be open at once, besides those that were inlined.
const MAX_CALL_DEPTH: usize = 20_000;

type Values = SmallVec<[Value; 2]>;

pub struct Executor<'a, 'c> {
    pub context: &'a Context<'c>,
    pub callees: &'a Callees,
    pub trace: Option<&'a mut Trace>,
}

/// One open call.
struct Frame {
    snapshot: Arc<Snapshot>,
    /// The plan's slots. Values that are on their way elsewhere are stacked above them.
    slots: Vec<Value>,
    /// The instruction that is running.
    at: usize,
}

/// Why a frame stopped running. The inputs of its instruction are the arguments or the results.
enum Stop {
    Call(Arc<Plan>),
    Return,
}

impl Executor<'_, '_> {
    /// Runs `plan` on the arguments in `slots`, gives `take` the results, and leaves `slots` empty.
    #[inline]
    pub fn run<R>(
        &mut self,
        plan: &Plan,
        slots: &mut Vec<Value>,
        take: impl FnOnce(&mut [Value]) -> Result<R>,
    ) -> Result<R> {
        let mut main = self.enter(plan, std::mem::take(slots));
        let taken = self.run_frames(plan, &mut main).and_then(|()| {
            main.push_inputs(&plan.instructions[main.at]);
            take(&mut main.slots[plan.slot_count..])
        });
        while let Some(mut slot) = main.slots.pop() {
            self.clear(&mut slot);
        }
        *slots = main.slots;
        taken
    }

    /// Leaves `main` at the instruction that ends it.
    fn run_frames(&mut self, plan: &Plan, main: &mut Frame) -> Result<()> {
        let mut calls: Vec<(Arc<Plan>, Frame)> = Vec::new();
        loop {
            let depth = calls.len();
            let (inner, frame) = innermost(&mut calls, plan, main);
            match self.advance(inner, frame)? {
                Stop::Call(_) if depth == MAX_CALL_DEPTH => {
                    bail!(ResourceExhausted, "function calls nest more than {MAX_CALL_DEPTH} deep")
                }
                Stop::Call(callee) => {
                    frame.push_inputs(&inner.instructions[frame.at]);
                    let frame = self.enter(&callee, frame.slots.split_off(inner.slot_count));
                    calls.push((callee, frame));
                }
                Stop::Return if depth == 0 => return Ok(()),
                Stop::Return => {
                    frame.push_inputs(&inner.instructions[frame.at]);
                    let results = frame.slots.split_off(inner.slot_count);
                    calls.pop();
                    let (caller, frame) = innermost(&mut calls, plan, main);
                    self.finish(&caller.instructions[frame.at], frame, results)?;
                }
            }
        }
    }

    #[inline]
    fn enter(&self, plan: &Plan, mut slots: Vec<Value>) -> Frame {
        slots.resize_with(plan.slot_count, Value::default);
        Frame { snapshot: plan.snapshot(self.context), slots, at: 0 }
    }

    fn advance(&mut self, plan: &Plan, frame: &mut Frame) -> Result<Stop> {
        loop {
            fork::pause_if_forking();
            self.context.interruptions.check()?;
            let instruction = &plan.instructions[frame.at];
            let outputs = match &instruction.code {
                Code::Return | Code::Rejoin(_) => return Ok(Stop::Return),
                Code::Move => {
                    self.shift(instruction, frame)?;
                    continue;
                }
                Code::Jump(target) => {
                    frame.at = *target;
                    continue;
                }
                Code::Fork(strands, end) => {
                    self.fork(plan, frame, strands)?;
                    frame.at = *end;
                    continue;
                }
                Code::Send(prefix) => self.send(prefix, instruction, frame)?,
                Code::Receive(prefix, _) => self.receive(prefix, instruction, frame)?,
                Code::Route(route @ (Route::Merge | Route::AnyLive | Route::AllLive)) => {
                    self.inspect(*route, instruction, frame)?
                }
                Code::Branch(..) if frame.lacks_operand(instruction)? => {
                    return Err(instruction.blame(error!(InvalidArgument, "the condition is dead")));
                }
                _ if frame.lacks_operand(instruction)? => {
                    smallvec![Value::Dead; instruction.outputs.len()]
                }
                Code::Kernel(kernel) => {
                    self.kernel(kernel, instruction, frame)?;
                    continue;
                }
                Code::Branch(by, targets) => {
                    let taken = by.pick(&frame.inputs(instruction)[0], targets.len());
                    self.release(instruction, frame);
                    frame.at = targets[taken.map_err(|error| instruction.blame(error))?];
                    continue;
                }
                Code::Route(Route::Forward) => {
                    self.shift(instruction, frame)?;
                    continue;
                }
                Code::Route(Route::Switch) => switch(&mut frame.inputs(instruction))
                    .map_err(|error| instruction.blame(error))?,
                Code::Call(function, device) => {
                    return Ok(Stop::Call(self.callees.plan(function, device)?));
                }
                Code::Fail(error) => return Err(error.clone()),
            };
            self.finish(instruction, frame, outputs)?;
        }
    }

    #[inline]
    fn kernel(
        &mut self,
        kernel: &Kernel,
        instruction: &Instruction,
        frame: &mut Frame,
    ) -> Result<()> {
        let start = self.trace.is_some().then(Instant::now);
        let outputs = kernel.run(self.context, &mut frame.inputs(instruction));
        let mut outputs = outputs.map_err(|error| instruction.blame(error))?;
        if let (Some(trace), Some(start), Some(origin)) =
            (&mut self.trace, start, &instruction.origin)
        {
            let (node, fusion) = (origin.node.clone(), self.context.take_label().or(origin.fusion));
            let (offset, duration) = (start - trace.start, start.elapsed());
            let flops = self.context.take_flops();
            trace.steps.push(TracedStep { node, fusion, offset, duration, flops });
        }
        if outputs.len() == 1 {
            // The usual case is worth sparing the bookkeeping of a drain.
            return self.finish(instruction, frame, outputs.pop().map(Value::Host));
        }
        self.finish(instruction, frame, outputs.drain(..).map(Value::Host))
    }

    /// Makes the inputs the outputs, all at once.
    fn shift(&self, instruction: &Instruction, frame: &mut Frame) -> Result<()> {
        check_output_count(instruction.input_count, instruction.outputs.len())?;
        frame.push_inputs(instruction);
        self.release(instruction, frame);
        for slot in instruction.outputs.iter().rev() {
            let value = frame.slots.pop().unwrap_or_default();
            self.store(frame, *slot, value);
        }
        frame.at += 1;
        Ok(())
    }

    /// The routes that look at dead values.
    fn inspect(
        &self,
        route: Route,
        instruction: &Instruction,
        frame: &mut Frame,
    ) -> Result<Values> {
        let mut live =
            instruction.sources.iter().map(|&source| !matches!(frame.value(source), Value::Dead));
        let flag = |flag: bool| Ok(smallvec![Value::Host(self.context.scalar(Bool::from(flag))?)]);
        match route {
            Route::AllLive => flag(live.all(|is_live| is_live)),
            Route::AnyLive => flag(live.any(|is_live| is_live)),
            _ => Ok(match live.position(|is_live| is_live) {
                None => smallvec![Value::Dead; 2],
                Some(index) => {
                    let position = Value::Host(self.context.scalar(index as i32)?);
                    smallvec![frame.take(instruction.sources[index]), position]
                }
            }),
        }
    }

    /// Frees what `instruction` read last, stores what it made, and moves on.
    #[inline(always)]
    fn finish<I>(&self, instruction: &Instruction, frame: &mut Frame, outputs: I) -> Result<()>
    where
        I: IntoIterator<Item = Value, IntoIter: ExactSizeIterator>,
    {
        let outputs = outputs.into_iter();
        check_output_count(outputs.len(), instruction.outputs.len())
            .map_err(|error| instruction.blame(error))?;
        self.release(instruction, frame);
        for (value, slot) in outputs.zip(&instruction.outputs) {
            self.store(frame, *slot, value);
        }
        frame.at += 1;
        Ok(())
    }

    #[inline]
    fn release(&self, instruction: &Instruction, frame: &mut Frame) {
        for &slot in &instruction.releases {
            self.clear(&mut frame.slots[slot]);
        }
    }

    #[inline(always)]
    fn store(&self, frame: &mut Frame, slot: Option<usize>, mut value: Value) {
        match slot {
            Some(slot) => {
                self.clear(&mut frame.slots[slot]);
                frame.slots[slot] = value;
            }
            None => self.clear(&mut value),
        }
    }

    #[inline(always)]
    fn clear(&self, slot: &mut Value) {
        if !matches!(slot, Value::Empty)
            && let Value::Host(tensor) = std::mem::take(slot)
        {
            self.context.recycle(tensor);
        }
    }
}

#[inline]
fn innermost<'a>(
    calls: &'a mut [(Arc<Plan>, Frame)],
    plan: &'a Plan,
    main: &'a mut Frame,
) -> (&'a Plan, &'a mut Frame) {
    calls.last_mut().map_or((plan, main), |(plan, frame)| (plan, frame))
}

impl Frame {
    #[inline]
    fn value(&self, source: Source) -> &Value {
        match source {
            Source::Slot(slot) | Source::LastUse(slot) => &self.slots[slot],
            Source::Shared(index) => &self.snapshot.values[index],
        }
    }

    #[inline(always)]
    fn take(&mut self, source: Source) -> Value {
        match source {
            Source::LastUse(slot) => std::mem::take(&mut self.slots[slot]),
            _ => self.value(source).clone(),
        }
    }

    #[inline]
    fn push_inputs(&mut self, instruction: &Instruction) {
        for &source in &instruction.sources[..instruction.input_count] {
            let value = self.take(source);
            self.slots.push(value);
        }
    }

    #[inline]
    fn inputs<'a>(&'a mut self, instruction: &'a Instruction) -> Inputs<'a> {
        Inputs::new(
            &instruction.sources[..instruction.input_count],
            &mut self.slots,
            &self.snapshot.values,
        )
    }

    /// Whether `instruction` is skipped because an operand is dead.
    #[inline(always)]
    fn lacks_operand(&self, instruction: &Instruction) -> Result<bool> {
        let is_there = |&source: &Source| matches!(self.value(source), Value::Host(_));
        if instruction.sources.iter().all(is_there) {
            return Ok(false);
        }
        self.dead_or_failed(instruction)
    }

    #[cold]
    fn dead_or_failed(&self, instruction: &Instruction) -> Result<bool> {
        let mut failure = None;
        for &source in &instruction.sources {
            match self.value(source) {
                Value::Host(_) => {}
                Value::Failed(error) => failure = failure.or(Some(error)),
                Value::Dead | Value::Empty => return Ok(true),
            }
        }
        failure.map_or(Ok(false), |error| Err(error.clone()))
    }
}

impl Instruction {
    #[cold]
    fn blame(&self, error: Error) -> Error {
        match &self.origin {
            Some(origin) => error.within(&origin.node),
            None => error,
        }
    }
}

#[inline]
pub fn check_output_count(made: usize, wanted: usize) -> Result<()> {
    if made != wanted {
        bail!(Internal, "a kernel made {made} outputs in place of {wanted}");
    }
    Ok(())
}

fn switch(inputs: &mut Inputs<'_>) -> Result<Values> {
    ensure!(inputs[1].rank() == 0, "the predicate must be a scalar, not {:?}", inputs[1].dims());
    let mut outputs: Values = smallvec![Value::Dead; 2];
    let taken = usize::from(inputs[1].item::<Bool>()?.get());
    outputs[taken] = Value::Host(inputs.take(0));
    Ok(outputs)
}

/// Hands `receive` the tensors among a run's `results`, the first of which were fetched from `nodes`.
#[inline]
pub fn fetched(
    results: &mut [Value],
    nodes: &[Arc<Node>],
    mut receive: impl FnMut(Tensor) -> Result<()>,
) -> Result<()> {
    for (position, result) in results.iter_mut().enumerate() {
        match (std::mem::take(result), nodes.get(position)) {
            (Value::Failed(error), _) => return Err(error),
            (_, None) => {}
            (Value::Host(tensor), Some(_)) => receive(tensor)?,
            (Value::Dead | Value::Empty, Some(node)) => {
                bail!(InvalidArgument, "{node} has no value: it is on a branch that was not taken")
            }
        }
    }
    Ok(())
}

/// What `run` hands over, in order.
pub fn collected<C: Default + Extend<Tensor>>(
    run: impl FnOnce(&mut dyn FnMut(Tensor) -> Result<()>) -> Result<()>,
) -> Result<C> {
    let mut tensors = C::default();
    run(&mut |tensor| {
        tensors.extend([tensor]);
        Ok(())
    })?;
    Ok(tensors)
}
