//! Removes the work that neither a result nor an effect needs.

use super::{Action, Program, StepId, ValueId};
use crate::Effects;

enum Need {
    Value(ValueId),
    Step(StepId),
}

impl Program {
    /// Also removes unneeded outputs of branches and loops, and counts every value's uses afresh.
    pub fn prune(&mut self) {
        let order = self.order();
        let (values, steps) = self.needed(&order);
        self.values.iter_mut().for_each(|value| value.uses = 0);
        for block in &mut self.blocks {
            block.steps.retain(|id| steps[id.0]);
        }
        let mut used = self[Self::ROOT].results.clone();
        for id in order.into_iter().filter(|id| steps[id.0]) {
            let outputs = self[id].outputs.clone();
            let trim = |list: &mut Vec<ValueId>| {
                let mut is_needed = outputs.iter().map(|output| values[output.0]);
                list.retain(|_| is_needed.next() == Some(true));
            };
            match self[id].action.clone() {
                Action::Choose { branches, .. } => {
                    branches.into_iter().for_each(|branch| trim(&mut self[branch].results));
                    trim(&mut self[id].outputs);
                }
                Action::Loop { body, .. } => {
                    trim(&mut self[body].results);
                    trim(&mut self[id].inputs);
                    trim(&mut self[id].outputs);
                }
                _ => {}
            }
            used.extend(self[id].operands());
            used.extend(self[id].blocks().into_iter().flat_map(|block| &self[block].results));
        }
        used.into_iter().for_each(|value| self[value].uses += 1);
    }

    /// For each value and for each step, whether it is needed.
    fn needed(&self, order: &[StepId]) -> (Vec<bool>, Vec<bool>) {
        let mut owners = vec![None; self.blocks.len()];
        let mut positions = vec![0; self.values.len()];
        for &id in order {
            self[id].blocks().into_iter().for_each(|block| owners[block.0] = Some(id));
            self[id].outputs.iter().enumerate().for_each(|(at, output)| positions[output.0] = at);
        }
        let (mut values, mut steps) =
            (vec![false; self.values.len()], vec![false; self.steps.len()]);
        let writers = order.iter().copied().filter(|&id| self[id].effects == Effects::Writes);
        let mut pending: Vec<_> = writers.map(Need::Step).collect();
        pending.extend(self[Self::ROOT].results.iter().copied().map(Need::Value));
        while let Some(need) = pending.pop() {
            match need {
                Need::Value(value) if !std::mem::replace(&mut values[value.0], true) => {
                    let Some(id) = self[value].producer else { continue };
                    let at = positions[value.0];
                    let sources = match &self[id].action {
                        Action::Choose { branches, .. } => {
                            branches.iter().map(|&branch| self[branch].results[at]).collect()
                        }
                        Action::Loop { body, .. } => {
                            vec![self[id].inputs[at], self[*body].results[at]]
                        }
                        _ => Vec::new(),
                    };
                    pending.extend(sources.into_iter().map(Need::Value));
                    pending.push(Need::Step(id));
                }
                Need::Step(id) if !std::mem::replace(&mut steps[id.0], true) => {
                    let step = &self[id];
                    pending.extend(owners[step.block.0].map(Need::Step));
                    match step.action {
                        Action::Loop { test, .. } => {
                            pending.push(Need::Value(self[test].results[0]))
                        }
                        _ => pending.extend(step.operands().map(Need::Value)),
                    }
                }
                _ => {}
            }
        }
        (values, steps)
    }
}
