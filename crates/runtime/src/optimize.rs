//! Finds the work that need not be repeated, then applies the registry's passes.
//!
//! A SavedModel's weights are variables, and Keras even recomputes batch normalization from them
//! in every call. So a value is steady if it depends only on constants and on variables that the
//! program does not write. That one notion gives constant folding and weight packing.

use rustc_hash::FxHashSet;
use weir_core::DType;
use weir_graph::Fact;
use weir_op::Effects;
use weir_op::program::{Action, Program, Step, StepId, ValueId};

/// A result is worth keeping if it has at most this many elements...
const SMALL_RESULT: usize = 1 << 16;
/// ...or at most this many times those of its inputs.
const MAX_GROWTH: usize = 4;

pub fn optimize(program: &mut Program) {
    program.prune();
    drop_idle_assignments(program);
    mark_steady(program);
    program.lift_steady_steps();
    program.registry.passes().iter().for_each(|pass| pass.run(program));
}

/// The container and name of a resource.
type Identity = (String, String);

/// The resources that `steps` write, or `None` if they might write any.
fn written(program: &Program, steps: &[StepId]) -> Option<FxHashSet<Identity>> {
    let writers =
        steps.iter().map(|&id| &program[id]).filter(|step| step.effects == Effects::Writes);
    let written: Option<Vec<_>> = writers.map(|step| resources(program, step)).collect();
    written.map(|all| all.into_iter().flatten().collect())
}

/// On every call, Keras on JAX assigns to each frozen weight the value that it has just read from
/// it. That changes nothing, unless something else writes the variable too.
fn drop_idle_assignments(program: &mut Program) {
    let is_idle = |&id: &StepId| {
        let step = &program[id];
        let (Some("AssignVariableOp"), &[handle, value]) = (step.op(), &step.inputs[..]) else {
            return false;
        };
        // The read must stay, since it fails if the variable has no value.
        let read = program[value].producer.filter(|_| program.uses(value) > 1);
        read.is_some_and(|id| {
            program[id].op() == Some("ReadVariableOp") && program[id].inputs == [handle]
        })
    };
    let (idle, others): (Vec<_>, Vec<_>) = program.order().into_iter().partition(is_idle);
    if idle.is_empty() {
        return;
    }
    let Some(written) = written(program, &others) else { return };
    for id in idle {
        let names = resources(program, &program[id]);
        if names.is_some_and(|names| names.iter().all(|name| !written.contains(name))) {
            program[id].effects = Effects::None;
        }
    }
    program.prune();
}

fn mark_steady(program: &mut Program) {
    let order = program.order();
    let written = written(program, &order);
    for id in order {
        let step = &program[id];
        let is_repeatable = match step.effects {
            Effects::None => true,
            Effects::ReadsVariables => (written.as_ref().zip(resources(program, step)))
                .is_some_and(|(written, read)| read.iter().all(|name| !written.contains(name))),
            Effects::Volatile | Effects::Writes => false,
        };
        let is_steady = is_repeatable
            && step.op().is_some_and(|op| program.registry.find(op).is_some())
            && step.operands().all(|value| program[value].is_steady && !program[value].may_be_dead)
            && is_worth_keeping(program, step);
        if is_steady {
            step.outputs.clone().into_iter().for_each(|output| program[output].is_steady = true);
        }
    }
}

/// The resources that a step is given, or `None` if it might reach any.
fn resources(program: &Program, step: &Step) -> Option<Vec<Identity>> {
    // Whoever else holds a mutex may write any variable, so none is read ahead of the lock.
    let is_opaque =
        |op| op == "MutexLock" || program.registry.find(op).is_some_and(|op| op.is_opaque);
    if matches!(step.action, Action::Call(_)) || step.op().is_some_and(is_opaque) {
        return None;
    }
    let ports = step.inputs.iter().zip(step.node.inputs());
    let handles = ports.filter(|(_, port)| port.is_ref || port.dtype == DType::Resource);
    let names: Option<Vec<_>> = handles.map(|(&handle, _)| identities(program, handle)).collect();
    Some(names?.concat())
}

/// Without a shared name, some ops go by their node's name and others share the empty one.
fn identities(program: &Program, handle: ValueId) -> Option<Vec<Identity>> {
    let step = &program[program[handle].producer?];
    let node = step.op().map(|_| &step.node)?;
    if node.attrs().find("shared_name").is_none() {
        // A resource that is made from plain data, as a TensorArray is, has no other handle.
        return node
            .inputs()
            .iter()
            .all(|port| port.dtype.is_plain() && !port.is_ref)
            .then(Vec::new);
    }
    let (container, shared): (&str, &str) =
        (node.attr("container").ok()?, node.attr("shared_name").ok()?);
    let names = [shared].into_iter().chain(shared.is_empty().then_some(&*node.name));
    Some(names.map(|name| (container.into(), name.into())).collect())
}

fn is_worth_keeping(program: &Program, step: &Step) -> bool {
    let size =
        |fact: &Fact| fact.handle.as_ref().map_or(&fact.shape, |held| &held.shape).element_count();
    let total = |values: &[ValueId], unknown: usize| {
        let sizes = values.iter().map(|&value| size(&program[value].fact).unwrap_or(unknown));
        sizes.fold(0, usize::saturating_add)
    };
    let allowed = total(&step.inputs, usize::MAX).saturating_mul(MAX_GROWTH).max(SMALL_RESULT);
    step.inputs.is_empty() || total(&step.outputs, 0) <= allowed
}
