//! Everything that would stop a request, found without running it.

use rustc_hash::FxHashSet;
use weir_core::{Error, Result, error};
use weir_graph::{Fact, FunctionRef};
use weir_op::program::{Action, Program, Step};

use super::{Request, Session};
use crate::callable::Callees;
use crate::plan::step_kernel;

pub struct Obstacle {
    pub op: String,
    pub error: Error,
    /// Whether it lies in a branch, a loop or a recursive call, which a run may not enter.
    pub is_conditional: bool,
}

impl Session {
    /// The steps of `request` that have no kernel for their op, types or attributes.
    pub fn obstacles(&self, request: &Request<'_>) -> Result<Vec<Obstacle>> {
        let (graph, _inside) = (self.graph.read(), self.confine());
        let callees = Callees::new(self.registry, graph.library().clone(), true);
        let feeds = request.feeds.iter().map(|&edge| graph.fact(edge).map(Fact::without_value));
        let feeds = feeds.collect::<Result<_>>()?;
        let main = callees.lowering().request(graph.vertices(), request, feeds)?;
        let (mut obstacles, mut called) = (Vec::new(), Vec::<FunctionRef>::new());
        let mut programs = vec![(main, false)];
        while let Some((mut program, is_called)) = programs.pop() {
            program.prune();
            let mut sure: FxHashSet<_> =
                program[Program::ROOT].steps.iter().map(|id| id.0).collect();
            for id in program.order() {
                let step = &program[id];
                if let Action::Call(function) = &step.action
                    && !called.contains(function)
                {
                    called.push(function.clone());
                    programs.push((callees.lowering().function(function, "")?, true));
                }
                if let Action::Fork(strands) = &step.action
                    && sure.contains(&id.0)
                {
                    let steps = strands.iter().flat_map(|strand| &program[strand.block].steps);
                    sure.extend(steps.map(|id| id.0));
                }
                let may_be_skipped = step.operands().any(|value| program[value].may_be_dead);
                obstacles.extend(failure(&program, step, &callees).map(|error| Obstacle {
                    op: step.node.op().into(),
                    error,
                    is_conditional: is_called || may_be_skipped || !sure.contains(&id.0),
                }));
            }
        }
        Ok(obstacles)
    }
}

fn failure(program: &Program, step: &Step, callees: &Callees) -> Option<Error> {
    match &step.action {
        Action::Fail(error) => Some(error.clone()),
        Action::Op => match step_kernel(program, step, callees) {
            Some(kernel) => kernel.err(),
            None => Some(error!(Unimplemented, "Weir has no kernel for it")),
        },
        _ => None,
    }
}
