//! Running an operation that has been described.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;
use weir_core::{Arena, Result, Tensor, ensure, error};
use weir_graph::{Node, Port};
use weir_kernels::FloatMode;
use weir_op::{Inputs, Interruptions, Outputs, Source, Value};

use crate::cache::Prepared;
use crate::device::Cpu;
use crate::executor::Job;
use crate::handle::{Content, Place};
use crate::operation::Request;
use crate::placement::Placement;
use crate::{Cancellation, Context, Handle, Handles, Location, Operation, Symbol};

/// Checks that `count` outputs fit the `room` that the caller has for them.
#[inline]
pub fn check_room(count: usize, room: usize) -> Result<()> {
    ensure!(count <= room, "Expecting {count} outputs, but *num_retvals is {room}");
    Ok(())
}

impl Operation {
    /// Gives the outputs, of which there must be at most `room`. Under an asynchronous executor
    /// they are pending. Try [`Self::execute_small`] first where speed matters. The operation keeps
    /// its attributes, and gives up its inputs once it runs.
    pub fn execute(&mut self, room: usize) -> Result<Handles> {
        self.check_description()?;
        if self.inputs.iter().any(|input| input.symbol().is_some()) {
            return Err(Symbol::misuse());
        }
        let is_local = |inputs: &Handles| inputs.iter().all(|input| input.is_local());
        let may_be_custom = !is_local(&self.inputs) || matches!(self.request, Request::Named(_));
        if may_be_custom && let Some(custom) = self.custom_device()? {
            return custom.device.execute(self, room);
        }
        if let Some(cluster) = self.context.cluster()
            && let Some(outputs) = self.execute_in(&*cluster, room)?
        {
            return Ok(outputs);
        }
        let placement = self.place()?;
        if is_local(&self.inputs) {
            return self.execute_on(placement, room);
        }
        let here = &placement.of(&self.context).location;
        let mut op = if self.has_packed_input() { self.unpacked(here) } else { self.clone() };
        if op.inputs.iter().any(|input| input.remote_tensor().is_some()) {
            op.check_copies(here)?;
        }
        for input in &mut op.inputs {
            match input.content() {
                Content::Custom(custom) => {
                    *input = custom.copy_to_cpu(input, &here.name.to_string())?;
                }
                Content::Remote(_) => *input = self.context.copy_to(input, here)?,
                _ => {}
            }
        }
        let outputs = op.execute_on(placement.clone(), room)?;
        self.finish(placement);
        Ok(outputs)
    }

    fn execute_on(&mut self, placement: Placement, room: usize) -> Result<Handles> {
        let (context, cpu) = (&*self.context, placement.of(&self.context));
        let prepared = context.prepared(cpu, &self.signature, &self.attrs)?;
        self.check_inputs(&prepared.node)?;
        check_room(prepared.node.outputs().len(), room)?;
        self.check_policy(&cpu.location)?;
        if context.collects_graphs.load(Ordering::Relaxed) {
            context.collect_graph(&prepared.node)?;
        }

        let outputs = if let Some(executor) = context.async_executor() {
            executor.check()?;
            let job = self.job(&placement, prepared);
            let outputs = job.outputs.clone();
            executor.submit(job).map(|()| outputs)
        } else {
            let run = Run { context, cpu, cancellation: self.cancellation.as_deref() };
            run.compute(&prepared, &mut self.inputs).map(|made| {
                self.remember(&prepared, &made);
                let handle = |(index, tensor)| Handle::ready(tensor, prepared.place_of(index, cpu));
                made.into_iter().enumerate().map(handle).collect()
            })
        };
        self.finish(placement);
        outputs.inspect(|outputs| self.context.steps.note(self.name(), outputs))
    }

    fn job(&mut self, placement: &Placement, prepared: Arc<Prepared>) -> Job {
        let (context, placement) = (self.context.clone(), placement.clone());
        let ports = prepared.node.outputs().iter().enumerate();
        let pending = |(index, port): (usize, &Port)| {
            Handle::pending(port.dtype, prepared.place_of(index, placement.of(&context)))
        };
        let outputs = ports.map(pending).collect();
        let (cancellation, mut inputs) =
            (self.cancellation.clone(), std::mem::take(&mut self.inputs));
        let work = move || {
            let (cpu, cancellation) = (placement.of(&context), cancellation.as_deref());
            Run { context: &context, cpu, cancellation }.compute(&prepared, &mut inputs)
        };
        Job { work: Box::new(work), outputs }
    }

    #[inline]
    pub(crate) fn finish(&mut self, placement: Placement) {
        self.inputs.clear();
        (self.request, self.next_arg) = (Request::Placed(placement), None);
    }

    pub(crate) fn finish_at(&mut self, location: Arc<Location>) {
        self.inputs.clear();
        (self.request, self.next_arg) = (Request::Named(location), None);
    }

    #[inline]
    pub(crate) fn check_inputs(&self, node: &Node) -> Result<()> {
        let (op, wanted, given) = (self.name(), node.inputs().len(), self.inputs.len());
        ensure!(wanted == given, "{op} expected {wanted} inputs, got {given}");
        for (index, (port, input)) in node.inputs().iter().zip(&self.inputs).enumerate() {
            let (wanted, given) = (port.dtype, input.dtype());
            ensure!(
                wanted == given,
                "cannot compute {op} as input #{index}(zero-based) was expected to be a {wanted} \
                 tensor but is a {given} tensor"
            );
        }
        Ok(())
    }
}

impl Prepared {
    #[inline]
    fn declares(&self, outputs: &[Tensor]) -> bool {
        let ports = self.node.outputs();
        outputs.len() == ports.len()
            && outputs.iter().zip(ports).all(|(output, port)| output.dtype() == port.dtype)
    }

    /// Where output `index` is, and where its function was called if that is elsewhere.
    #[inline]
    fn place_of(&self, index: usize, cpu: &Cpu) -> Place {
        Place::of_call(self.output_locations.get(index).unwrap_or(&cpu.location), &cpu.location)
    }
}

pub(crate) struct Run<'a> {
    pub context: &'a Context,
    pub cpu: &'a Cpu,
    pub cancellation: Option<&'a Cancellation>,
}

impl Run<'_> {
    /// Takes the values of the inputs that nothing else holds, and borrows the others.
    fn compute(&self, prepared: &Prepared, inputs: &mut Handles) -> Result<Outputs> {
        let mut sources = SmallVec::<[Source; 4]>::new();
        let mut taken = SmallVec::<[Value; 2]>::new();
        let mut lent = SmallVec::<[&Tensor; 4]>::new();
        for input in inputs {
            if let Some(tensor) = input.take_if_last() {
                sources.push(Source::LastUse(taken.len()));
                taken.push(Value::Host(tensor));
            } else {
                sources.push(Source::Shared(lent.len()));
                lent.push(input.slot()?.get(|| self.interruptions().check())?);
            }
        }
        let mut inputs = Inputs::new(&sources, &mut taken, &[]).with_lent(&lent);
        self.cpu.location.with_arena(|arena| self.call(prepared, &mut inputs, arena))
    }

    #[inline]
    pub fn call(
        &self,
        prepared: &Prepared,
        inputs: &mut Inputs,
        arena: &mut Arena,
    ) -> Result<Outputs> {
        let _mode = FloatMode::enter();
        let context = weir_op::Context::new(
            &self.context.task,
            &self.cpu.device,
            self.interruptions(),
            arena,
        );
        let mut outcome = prepared.kernel.run(&context, inputs);
        // Changed in place, because moving the outputs costs as much as checking them.
        match &outcome {
            Ok(outputs) if prepared.declares(outputs) => {}
            Ok(_) => {
                outcome = Err(error!(
                    Internal,
                    "{} gave other outputs than its signature has",
                    prepared.node.op()
                ))
            }
            Err(cause) => outcome = Err(cause.clone().within(prepared.node.op())),
        }
        outcome
    }

    #[inline]
    fn interruptions(&self) -> Interruptions<'_> {
        let is_cancelled = self.cancellation.map(|cancellation| &cancellation.is_requested);
        Interruptions { is_cancelled, deadline: None }
    }
}
