//! Runs the parts of a function that spans tasks, all at once and as one step.

use std::sync::Arc;

use parking_lot::Mutex;
use weir_core::{Arena, DeviceName, Dims, Error, Result, Tensor, error};
use weir_eager::{Call, Cancellation, Context, Handle, Handles};
use weir_graph::{Attrs, Function, Library, Node};
use weir_kernels::FloatMode;
use weir_op::rendezvous::Rendezvous;
use weir_op::{Interruptions, Kernel, Outputs};
use weir_rpc::wire::queue_item::Item;
use weir_rpc::wire::*;
use weir_rpc::{Promise, shielded};

use super::calls::{Component, Plan, Runner};
use super::connection::{Connection, Members, may_wait};
use super::outbox::{Audience, Entry, Failures, Message};
use super::remote::{Outcome, Remote};
use super::worker::Worker;
use crate::host::Host;
use crate::ids::fresh_id;
use crate::step::Step;
use crate::tensors::dims_of;
use crate::view::View;

/// The kernel of a part, which may call the functions of `library`.
pub fn kernel_of(
    host: &Host,
    function: &Arc<Function>,
    mut library: Library,
    device: &DeviceName,
    attrs: Attrs,
) -> Result<Kernel> {
    library.add(function.clone())?;
    let mut node = Node::new(function.name().into(), function.signature().clone(), attrs)?;
    node.device = device.to_string();
    let options = &host.options;
    weir_runtime::kernel_for(
        &Arc::new(node),
        host.registry,
        &library,
        options.optimize,
        options.compiler.as_ref(),
    )
}

/// Runs this task's part of `step`.
pub fn run_part(
    context: &Context,
    kernel: &Kernel,
    step: &Step,
    args: Vec<Tensor>,
) -> Result<Outputs> {
    let (_mode, mut arena, devices) =
        (FloatMode::enter(), Arena::default(), context.task().devices());
    let interruptions = Interruptions { is_cancelled: Some(step.cancellation()), deadline: None };
    let mut context = weir_op::Context::new(context.task(), &devices[0], interruptions, &mut arena);
    context.rendezvous = Some(step);
    kernel.call(&context, args)
}

/// One call, from its start until all parts have ended.
struct Run {
    view: Arc<View>,
    plan: Arc<Plan>,
    op_id: i64,
    step_id: i64,
    step: Arc<Step>,
    /// The first failure, which ends all parts.
    failure: Promise<()>,
    /// This task's part, if there is one.
    own_part: Promise<()>,
    /// By output.
    shapes: Mutex<Vec<Dims>>,
    outcome: Arc<Outcome>,
}

/// A part for another task, with all that it waits for.
struct Errand {
    worker: Arc<Worker>,
    request: RunComponentFunctionRequest,
    turn: Entry,
}

impl Connection {
    pub(super) fn run_components(
        &self,
        call: &Call<'_>,
        members: &Members,
        plan: Arc<Plan>,
    ) -> Result<Handles> {
        let (view, step_id, ports) = (members.view.clone(), fresh_id(), call.node.outputs());
        let (step, shapes) =
            (Step::new(&view, step_id, false), vec![Dims::new(); ports.len()].into());
        let (failure, own_part, outcome) = Default::default();
        let run = Arc::new(Run {
            view,
            plan,
            op_id: self.next_op(),
            step_id,
            step,
            failure,
            own_part,
            shapes,
            outcome,
        });

        let (mut outputs, mut made) = (Vec::new(), Vec::new());
        for (component, &(position, ref device)) in
            run.components().flat_map(|it| it.results.iter().map(move |result| (it, result)))
        {
            let dtype = ports[position].dtype;
            outputs.push(match (&component.runner, members.location(&device.name)) {
                (Runner::There(worker), Some(location)) => {
                    let remote = Arc::new(Remote::new(
                        worker,
                        device,
                        dtype,
                        (run.op_id, position as i32),
                        &run.outcome,
                    ));
                    made.push(remote.clone());
                    (position, Handle::remote(remote, dtype, location, &call.location))
                }
                _ => (
                    position,
                    Handle::promised(
                        dtype,
                        &call.context.locate(&device.name.to_string())?,
                        &call.location,
                    ),
                ),
            });
        }
        outputs.sort_by_key(|(position, _)| *position);
        let outputs = Handles::from_iter(outputs.into_iter().map(|(_, handle)| handle));

        let has_own_part = run.components().any(|it| matches!(it.runner, Runner::Here(_)));
        let is_awaited = has_own_part || self.is_served || !call.location.is_remote();
        let (context, inputs) = (call.context.clone(), call.inputs.to_vec());
        let (cancellation, failures) = (call.cancellation.cloned(), self.failures.clone());
        Self::dispatch(call.context, outputs.clone(), move |audience| {
            let audience = if is_awaited { Audience::Nobody } else { audience };
            let errands = run
                .components()
                .filter_map(|it| run.errand(&context, it, &inputs, is_awaited).transpose());
            let errands = errands.collect::<Result<_>>()?;
            run.start(errands, made, cancellation, failures, audience)?;
            let own = run.run_own_part(&context, &inputs).inspect_err(|cause| run.fail(cause));
            run.own_part.settle(Ok(()));
            if is_awaited {
                run.outcome.wait(|| may_wait(&context)).inspect_err(|cause| run.fail(cause))?;
            }
            own
        })?;
        Ok(outputs)
    }
}

impl Run {
    fn components(&self) -> impl Iterator<Item = &Component> {
        self.plan.components.iter().flatten()
    }

    fn fail(&self, cause: &Error) {
        self.failure.settle(Err(cause.clone()));
        shielded(|| self.step.mailbox().abort(cause));
    }

    /// Unless the caller waits for the call, the worker's later ops must.
    fn errand(
        &self,
        context: &Context,
        component: &Component,
        inputs: &[Arc<Handle>],
        is_awaited: bool,
    ) -> Result<Option<Errand>> {
        let Runner::There(worker) = &component.runner else { return Ok(None) };
        let mut turn =
            Entry::new(Message::Turn((!is_awaited).then(|| self.outcome.clone())), Arc::default());
        turn.needs.push(worker.teach(&component.function, Some(&component.library))?);
        let mut op_inputs = Vec::new();
        for input in component.args.iter().map(|&position| &inputs[position]) {
            op_inputs.push(match Remote::of(input).filter(|it| Arc::ptr_eq(&it.worker, worker)) {
                Some(remote) => {
                    turn.needs.push(remote.outcome.clone());
                    turn.holds.push(remote.clone());
                    remote.as_input()
                }
                None => {
                    let (tensor, home) =
                        (input.on_cpu()?.tensor()?, context.device_of(input).to_string());
                    Input {
                        item: Some(input::Item::Tensor(
                            self.view.host.customs.export(&tensor, &home)?.into(),
                        )),
                    }
                }
            });
        }
        turn.needs.iter().try_for_each(|need| need.queued.wait(|| may_wait(context)).map(drop))?;
        let operation = Operation {
            id: self.op_id,
            name: component.function.name().into(),
            device: component.device.name.to_string(),
            is_component_function: true,
            is_function: true,
            func_step_id: self.step_id,
            op_inputs,
            ..Operation::default()
        };
        let output_num = component.results.iter().map(|(position, _)| *position as i32).collect();
        let request = RunComponentFunctionRequest {
            context_id: worker.context_id,
            operation: Some(operation),
            output_num,
        };
        Ok(Some(Errand { worker: worker.clone(), request, turn }))
    }

    /// Has each part sent when its worker has run all that came before. `held` is kept to the end.
    fn start(
        self: &Arc<Self>,
        errands: Vec<Errand>,
        mut held: Vec<Arc<Remote>>,
        cancellation: Option<Arc<Cancellation>>,
        failures: Arc<Failures>,
        audience: Audience,
    ) -> Result<()> {
        // Were two calls to take their turns in different orders, each could hold up the other.
        static TAKING_TURNS: Mutex<()> = Mutex::new(());
        let (order, mut parts) = (TAKING_TURNS.lock(), Vec::new());
        for Errand { worker, request, mut turn } in errands {
            held.append(&mut turn.holds);
            parts.push((worker.submit(turn)?, worker, request));
        }
        self.outcome.queued.settle(Ok(0));
        drop(order);

        let link = cancellation.map(|cancellation| {
            let (token, run, cause) =
                (cancellation.token(), self.clone(), || error!(Cancelled, "the run was cancelled"));
            if !cancellation.register(token, move || run.fail(&cause())) {
                self.fail(&cause());
            }
            (cancellation, token)
        });
        let ending = Ending(self.clone());
        self.view.host.reactor.spawn(async move {
            let ending = ending;
            let run = &ending.0;
            let calls = parts.into_iter().map(|(turn, worker, request)| {
                tokio::spawn(run.clone().ask(turn, worker, request))
            });
            let mut results = Vec::new();
            for call in Vec::from_iter(calls) {
                results.extend(call.await);
            }
            _ = run.own_part.settled().await;
            run.end(results, &failures, &audience);
            shielded(|| {
                drop((
                    link.map(|(cancellation, token)| cancellation.try_deregister(token)),
                    held,
                    audience,
                ))
            });
        });
        Ok(())
    }

    /// Gives the worker, and the outputs that it now holds.
    async fn ask(
        self: Arc<Self>,
        turn: Arc<Outcome>,
        worker: Arc<Worker>,
        request: RunComponentFunctionRequest,
    ) -> (Arc<Worker>, Vec<i32>) {
        let outputs = request.output_num.clone();
        let call = async {
            _ = turn.shapes.settled().await;
            turn.failure().map_or(Ok(()), Err)?;
            let told = worker.peer.call(request).await?.shape;
            let told = told.iter().map(dims_of).collect::<Result<Vec<_>>>()?;
            shielded(|| {
                outputs
                    .iter()
                    .zip(told)
                    .for_each(|(&at, dims)| self.shapes.lock()[at as usize] = dims)
            });
            Ok(())
        };
        let result = tokio::select! {
            biased;
            Err(cause) = self.failure.settled() => Err(cause),
            result = call => result,
        };
        let held = result.inspect_err(|cause| self.fail(cause)).map(|()| outputs);
        (worker, held.unwrap_or_default())
    }

    fn run_own_part(&self, context: &Context, inputs: &[Arc<Handle>]) -> Result<Outputs> {
        let own = self.components().find_map(|component| match &component.runner {
            Runner::Here(kernel) => Some((component, kernel)),
            Runner::There(_) => None,
        });
        let Some((component, kernel)) = own else { return Ok(Outputs::new()) };
        let args = component.args.iter().map(|&position| inputs[position].on_cpu()?.tensor());
        self.step.conclude(run_part(context, kernel, &self.step, args.collect::<Result<_>>()?))
    }

    fn end(&self, parts: Vec<(Arc<Worker>, Vec<i32>)>, failures: &Failures, audience: &Audience) {
        let failure = self.failure.peek().and_then(Result::err);
        for (worker, outputs) in parts {
            outputs
                .into_iter()
                .filter(|_| failure.is_some())
                .for_each(|at| worker.forget((self.op_id, at)));
            let queue = vec![QueueItem {
                item: Some(Item::CleanupFunction(CleanupFunction { step_id: self.step_id })),
            }];
            tokio::spawn(async move {
                worker.peer.call(EnqueueRequest { context_id: worker.context_id, queue }).await
            });
        }
        failure.iter().for_each(|cause| failures.report(audience, &self.outcome, cause));
        self.outcome
            .settle(failure.map_or_else(|| Ok(shielded(|| self.shapes.lock().clone())), Err));
    }
}

/// Ends a run even if its task's threads have.
struct Ending(Arc<Run>);

impl Drop for Ending {
    fn drop(&mut self) {
        let Self(run) = self;
        run.outcome.settle(Err(error!(Cancelled, "the task has left its cluster")));
        shielded(|| run.view.host.steps.end(run.step_id));
    }
}
