//! Makes a program of its own of some steps of another.

use rustc_hash::{FxHashMap, FxHashSet};
use weir_op::Value;
use weir_op::program::{Action, BlockId, Program, StepId, ValueId};

use super::nested;

/// The values that some steps share with the rest of their program.
pub struct Outline {
    pub inputs: Vec<ValueId>,
    pub outputs: Vec<ValueId>,
    /// Outer constants, which the copy gets for itself.
    constants: Vec<StepId>,
}

impl Outline {
    /// The program's counts of uses must be true.
    pub fn of(program: &Program, steps: &[StepId]) -> Self {
        let defined =
            Vec::from_iter(nested(program, steps).flat_map(|step| &step.outputs).copied());
        let mut seen = FxHashSet::from_iter(defined.iter().copied());
        let (mut uses, mut inputs, mut constants) = (FxHashMap::default(), Vec::new(), Vec::new());
        for step in nested(program, steps) {
            let results =
                step.blocks().into_iter().flat_map(|block| program[block].results.clone());
            for value in step.operands().chain(results) {
                *uses.entry(value).or_insert(0) += 1;
                let is_constant =
                    |&id: &StepId| matches!(program[id].action, Action::Constant(Value::Host(_)));
                match program[value].producer.filter(is_constant) {
                    _ if !seen.insert(value) => {}
                    Some(constant) => constants.push(constant),
                    None => inputs.push(value),
                }
            }
        }
        let escapes =
            |value: &ValueId| program.uses(*value) > uses.get(value).copied().unwrap_or(0);
        Self { inputs, outputs: defined.into_iter().filter(escapes).collect(), constants }
    }

    /// That of a whole program.
    pub fn whole(program: &Program) -> Self {
        Self {
            inputs: program.inputs.clone(),
            outputs: program[Program::ROOT].results.clone(),
            constants: Vec::new(),
        }
    }

    pub fn copy(&self, source: &Program, steps: &[StepId]) -> Program {
        let mut copier =
            Copier { source, copy: Program::new(source.registry), values: FxHashMap::default() };
        copier.copy.inputs = copier.declare(&self.inputs);
        self.constants.iter().chain(steps).for_each(|&id| copier.step(id));
        copier.copy[Program::ROOT].results = copier.find(&self.outputs);
        copier.copy
    }
}

struct Copier<'a> {
    source: &'a Program,
    copy: Program,
    values: FxHashMap<ValueId, ValueId>,
}

impl Copier<'_> {
    fn declare(&mut self, values: &[ValueId]) -> Vec<ValueId> {
        for &value in values {
            self.values.insert(value, self.copy.declare(self.source[value].fact.clone()));
        }
        self.find(values)
    }

    fn find(&self, values: &[ValueId]) -> Vec<ValueId> {
        values.iter().map(|value| self.values[value]).collect()
    }

    /// Lowering has bounded how deep blocks nest.
    fn step(&mut self, id: StepId) {
        let step = &self.source[id];
        let (inputs, outputs) = (self.find(&step.inputs), self.declare(&step.outputs));
        let mut action = step.action.clone();
        match &mut action {
            Action::Choose { branches, .. } => {
                branches.iter_mut().for_each(|branch| *branch = self.block(*branch))
            }
            Action::Loop { test, body } => (*test, *body) = (self.block(*test), self.block(*body)),
            Action::Constant(_) => self.copy[outputs[0]].is_steady = true,
            _ => {}
        }
        self.copy.push(action, step.node.clone(), step.effects, inputs, outputs);
    }

    fn block(&mut self, original: BlockId) -> BlockId {
        let block = self.copy.add_block();
        let outer = std::mem::replace(&mut self.copy.cursor, block);
        self.source[original].steps.iter().for_each(|&id| self.step(id));
        self.copy[block].results = self.find(&self.source[original].results);
        self.copy.cursor = outer;
        block
    }
}
