//! The steady part of a plan, which runs again only after one of its variables has changed.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use weir_core::{Error, Object, Result, Tensor, bail};
use weir_graph::Node;
use weir_op::program::{Step, ValueId};
use weir_op::{Context, Effects, Kernel, Outputs, Value, Variable};

use super::may_pass;
use crate::executor::check_output_count;

#[derive(Default)]
pub struct Prelude {
    constants: Vec<(ValueId, Value)>,
    steps: Vec<SteadyStep>,
    /// The values that instructions read, with their places in a snapshot.
    shared: FxHashMap<ValueId, usize>,
    latest: Mutex<Option<Arc<Snapshot>>>,
    /// One that has read no variable, and so needs no lock.
    lasting: OnceLock<Arc<Snapshot>>,
}

struct SteadyStep {
    kernel: Result<Kernel>,
    node: Arc<Node>,
    reads_variables: bool,
    inputs: Vec<ValueId>,
    outputs: Vec<ValueId>,
}

/// The steady values for one state of the variables. A run uses one from start to end.
pub struct Snapshot {
    pub values: Vec<Value>,
    versions: Vec<(Arc<Variable>, u64)>,
}

impl Prelude {
    pub fn add_constant(&mut self, id: ValueId, value: Value) {
        self.constants.push((id, value));
    }

    pub fn add_step(&mut self, step: &Step, kernel: Result<Kernel>) {
        self.steps.push(SteadyStep {
            kernel,
            node: step.node.clone(),
            reads_variables: step.effects == Effects::ReadsVariables,
            inputs: step.inputs.clone(),
            outputs: step.outputs.clone(),
        });
    }

    /// Those of the constants and kernels that could not be made.
    pub fn failures(&self) -> impl Iterator<Item = &Error> {
        let constants = self.constants.iter().filter_map(|(_, value)| failure_of(value));
        constants.chain(self.steps.iter().filter_map(|step| step.kernel.as_ref().err()))
    }

    /// The place of `value` in every snapshot.
    pub fn share(&mut self, value: ValueId) -> usize {
        let next = self.shared.len();
        *self.shared.entry(value).or_insert(next)
    }

    #[inline]
    pub fn snapshot(&self, context: &Context<'_>) -> Arc<Snapshot> {
        self.lasting.get().cloned().unwrap_or_else(|| self.current(context))
    }

    fn current(&self, context: &Context<'_>) -> Arc<Snapshot> {
        let mut latest = self.latest.lock();
        if let Some(snapshot) = &*latest
            && snapshot.versions.iter().all(|(variable, version)| variable.version() == *version)
        {
            return snapshot.clone();
        }
        // The old values go first, so that both sets of weights are never held at once.
        *latest = None;
        let snapshot = Arc::new(self.evaluate(context));
        let is_passing = snapshot.values.iter().filter_map(failure_of).any(may_pass);
        *latest = (!is_passing).then(|| snapshot.clone());
        if latest.is_some() && snapshot.versions.is_empty() {
            _ = self.lasting.set(snapshot.clone());
        }
        snapshot
    }

    /// A failure becomes a value, so that it is reported only if the run would have met it.
    fn evaluate(&self, context: &Context<'_>) -> Snapshot {
        let mut known: FxHashMap<_, _> = self.constants.iter().cloned().collect();
        let mut versions = Vec::new();
        for step in &self.steps {
            let input = |id| match known.get(id) {
                Some(Value::Host(tensor)) => Ok(tensor.clone()),
                Some(Value::Failed(error)) => Err(error.clone()),
                _ => bail!(Internal, "an input of {} is not steady", step.node),
            };
            let inputs = step.inputs.iter().map(input).collect::<Result<Vec<_>>>();
            match inputs.and_then(|inputs| step.run(context, inputs, &mut versions)) {
                Ok(outputs) => known
                    .extend(step.outputs.iter().copied().zip(outputs.into_iter().map(Value::Host))),
                Err(error) => {
                    known.extend(step.outputs.iter().map(|&id| (id, Value::Failed(error.clone()))))
                }
            }
        }
        let mut values = vec![Value::Empty; self.shared.len()];
        for (id, &place) in &self.shared {
            values[place] = known.remove(id).unwrap_or_default();
        }
        Snapshot { values, versions }
    }
}

fn failure_of(value: &Value) -> Option<&Error> {
    if let Value::Failed(error) = value { Some(error) } else { None }
}

impl SteadyStep {
    fn run(
        &self,
        context: &Context<'_>,
        inputs: Vec<Tensor>,
        versions: &mut Vec<(Arc<Variable>, u64)>,
    ) -> Result<Outputs> {
        context.interruptions.check()?;
        if self.reads_variables {
            // Noted before the read: a write in between then costs a repeat, not a stale value.
            let handles = inputs.iter().filter_map(|input| input.cells::<Object>().ok()).flatten();
            for variable in handles.filter_map(|handle| handle.share::<Variable>().ok()) {
                let version = variable.version();
                versions.push((variable, version));
            }
        }
        let outputs = self.kernel.clone()?.call(context, inputs);
        let outputs = outputs.map_err(|error| error.within(&self.node))?;
        check_output_count(outputs.len(), self.outputs.len())?;
        Ok(outputs)
    }
}
